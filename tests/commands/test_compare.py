"""cairn compare. No test needs elapsed times to differ. Those of causes rest on counts of page
faults that are several times apart, and on the kernel's CPU time that follows from them."""

import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from harness import (
    ALLOCATORS,
    CAIRN,
    PROGRAMS,
    ROOT,
    STATIC_ALLOCATORS,
    cairn,
    compile_program,
    run,
)
from live import Live, public_copies, wait_until

SOURCE = PROGRAMS / "slow_for.c"
QUICK = ("--runs", 2, "--warmup", 0)
TWO = ("--allocators", "glibc,tcmalloc")


@pytest.fixture(scope="module")
def slow_for(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("compare") / "slow_for")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compare(*arguments, launcher=(CAIRN,), **options):
    result = json.loads(run(*launcher, "compare", "--json", *arguments, **options).stdout)
    for contrast in result["comparisons"]:
        for side in ("old", "new"):
            parts = contrast["parts"].values()
            assert sum(part[side] for part in parts) == contrast["elapsed"][side]
            for part in parts:
                places = [*part["sites"]["rows"], part["sites"]["other"]]
                assert sum(place[side] for place in places) == part[side]
    return result


def statuses(result):
    return [variant["status"] for variant in result["variants"]]


def causes(result):
    return [cause["cause"] for cause in result["comparisons"][0]["causes"]]


def costliest(breakdown):
    return max(breakdown["rows"], key=lambda row: row["old"])


def is_gone(pid):
    return not Path(f"/proc/{int(pid)}").exists()


def test_the_faults_of_trim_are_counted_and_placed():
    # Fewer rounds say as much.
    text = (ROOT / "tests/scenarios/trim.cpp").read_text()
    Path("trim.cpp").write_text(text.replace("round < 40", "round < 8"))
    contrast = compare(*QUICK, *TWO, compile_program("trim.cpp", "./trim"))["comparisons"][0]
    faults = contrast["page_faults"]
    assert faults["old"] > 8 * 5 * 1000 > 8 * faults["new"]
    for sites in (faults["sites"], contrast["parts"]["kernel"]["sites"]):
        site = costliest(sites)
        assert site["name"] == "scratch"
        assert max(site["lines"], key=lambda line: line["old"])["line"] == 33


def test_trimming_is_explained_and_the_next_commands_work(slow_for):
    shown = cairn("compare", "--runs", 5, *TWO, "--", slow_for, "trimming", 50).stdout
    words = " ".join(shown.split())
    assert re.search(r" kernel .*\n +−.* touch  slow_for.c:\d+", shown)
    assert re.search(r"page faults \d\d,\d{3} → \d,\d{3}, −[\d,]+ under touch slow_for.c:", words)
    assert "Cause Heap trimming. glibc returns" in words
    assert "Measured glibc with MALLOC_TRIM_THRESHOLD_=1073741824 takes" in words

    commands = re.findall(r"^  cairn (.*)", shown, re.MULTILINE)
    assert [command.split()[0] for command in commands] == ["diff", "list", "html"]
    for command in commands[:2]:
        assert "touch" in cairn(*shlex.split(command)).stdout
    assert sorted(os.listdir("cairn-compare")) == [
        f"{name}{kind}.cairn" for name in ("glibc", "tcmalloc") for kind in ("", ".heap")
    ]


def test_large_blocks_are_told_from_trimming_without_perf_events(slow_for):
    deny = compile_program(PROGRAMS / "deny_perf.c", Path("deny_perf").resolve())
    result = compare("--runs", 5, *TWO, slow_for, "mapping", 8, launcher=(deny, CAIRN))
    assert causes(result) == ["mmap_large_blocks"]
    contrast = result["comparisons"][0]
    assert contrast["page_faults"]["sites"]["rows"] == []
    assert costliest(contrast["parts"]["kernel"]["sites"])["name"] in ("touch", "fill_and_drop")
    assert any("Perf events are not allowed" in text for text in result["warnings"])
    (trial,) = contrast["trials"]
    assert trial["setting"].startswith("MALLOC_MMAP_MAX_=0 ")
    assert 5 * trial["with"]["typical"]["page_faults"] < trial["without"]["typical"]["page_faults"]


def test_large_blocks_from_the_heap_are_trimming_for_an_ordinary_user(slow_for):
    as_nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    with public_copies(slow_for) as (command, program):
        command.parent.chmod(0o777)
        launcher = (*(as_nobody if os.getuid() == 0 else ()), command)
        arguments = ("--runs", 5, *TWO, program, "trimming-large", 30)
        result = compare(*arguments, launcher=launcher, cwd=command.parent)
    assert causes(result) == ["heap_trimming"]
    assert "MALLOC_MMAP_THRESHOLD_=33554432" in result["comparisons"][0]["trials"][0]["setting"]


def test_the_allocator_is_recognised_without_debug_symbols(slow_for):
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, "libc.so.6")
    environment = os.environ | {"LD_LIBRARY_PATH": os.getcwd()}
    result = compare(*QUICK, *TWO, slow_for, "small-blocks", 5000, env=environment)
    parts = result["comparisons"][0]["parts"]
    assert parts["allocator"]["old"] > 2 * parts["program"]["old"]
    names = [row["name"] for row in parts["allocator"]["functions"]["rows"]]
    assert {"malloc", "free"} <= set(names)
    assert "_int_malloc" not in names
    assert costliest(parts["allocator"]["sites"])["name"] == "small_blocks"


@pytest.mark.quick
def test_every_allocator_is_found_verified_and_compared_with_the_first(slow_for):
    library = run("gcc", f"-print-file-name={ALLOCATORS['jemalloc']}").stdout.strip()
    shutil.copy(library, "libmine.so.1")
    names = ",".join(["glibc", *ALLOCATORS, "./libmine.so.1", "glibc"])
    result = compare(*QUICK, "--allocators", names, "-o", "kept", slow_for, "small-blocks", 2)
    variants = result["variants"]
    assert [each["allocator"] for each in variants] == ["glibc", *ALLOCATORS, "jemalloc", "glibc"]
    assert [(each["old"], each["new"]) for each in result["comparisons"]] == [
        ("glibc", name) for name in (*ALLOCATORS, "mine", "glibc-2")
    ]
    for variant in variants:
        assert len(variant["runs"]) == 2
        assert variant["profile"] == f"kept/{variant['name']}.cairn"
        report = json.loads(cairn("report", "--json", variant["heap_profile"]).stdout)
        assert report["allocations"] == variant["allocations"] >= 512


def make_unserved(kind, slow_for):
    if kind == "static":
        return compile_program(SOURCE, "./program", "-static")
    if kind == "own":
        return compile_program(ROOT / "tests/corpus/own_malloc.c", "./program")
    if kind == "static jemalloc":
        return compile_program(SOURCE, "./program", *STATIC_ALLOCATORS["jemalloc"])
    if kind == "linked":
        return compile_program(SOURCE, "./program", f"-l:{ALLOCATORS['jemalloc']}")
    Path("program").write_text(f'#!/bin/sh\nunset LD_PRELOAD\n{slow_for} "$@"\n')
    Path("program").chmod(0o755)
    return "./program"


@pytest.mark.parametrize(
    ("kind", "index", "reason"),
    [
        ("static", 1, "it is static"),
        ("own", 1, "has an allocator linked in, and used program"),
        ("static jemalloc", 1, "has an allocator linked in, and used jemalloc"),
        ("wrapper", 1, "slow_for used glibc, so something changed LD_PRELOAD"),
        ("linked", 0, "used jemalloc, which is linked"),
    ],
)
def test_an_allocator_that_did_not_serve_is_not_compared(slow_for, kind, index, reason):
    result = compare(*QUICK, *TWO, make_unserved(kind, slow_for), "trimming", 2, status=1)
    assert statuses(result)[index] == "not_served"
    assert reason in result["variants"][index]["problem"]
    assert result["comparisons"] == []


def test_failures_and_other_output_are_never_speed_ups():
    commands = {
        "echo one; echo two": "ok",
        "echo one; echo 2": "different_output",
        "echo one": "different_output",
        "echo sorry >&2; exit 3": "failed",
        "kill -SEGV $$": "failed",
        "echo 'unfinished": "failed",
        "test -e ran && exit 1; touch ran; echo one; echo two": "failed",
        "printf 'one\\ntwo\\n'": "ok",
    }
    result = compare(*QUICK, *commands, status=1)
    assert statuses(result) == list(commands.values())
    assert [contrast["new"] for contrast in result["comparisons"]] == ["H"]
    problems = [variant["problem"] for variant in result["variants"]]
    assert problems[1].endswith("in line 2:\nA: two\nB: 2")
    assert problems[2].endswith("C: (no such line)")
    assert problems[3] == "exited with status 3:\nsorry"
    assert "signal 11" in problems[4]
    assert all(each["typical"] is None for each in result["variants"][1:-1])

    shown = cairn("compare", "echo a", "printf '\\033[2J'", status=1).stdout
    assert "B prints different output than A" in shown
    assert "faster" not in shown
    assert "\033" not in shown


def test_a_late_difference_in_long_output_is_found():
    result = compare("seq 100000", "seq 100000 | sed 's/^99999$/x/'", status=1)
    assert "line 99999:" in result["variants"][1]["problem"]


def test_varying_output_needs_the_users_word():
    assert statuses(compare("echo $$", "echo $$", "--ignore-output", *QUICK)) == ["ok", "ok"]
    result = compare("echo >>count; wc -l <count", "echo 1", status=1)
    assert statuses(result)[0] == "varying_output"
    assert result["comparisons"] == []


def test_commands_are_the_shells_and_take_turns():
    first, second = (f"""NAME='{name} x' sh -c 'echo "$NAME"' | cat >>log""" for name in "ab")
    compare(first, second, "--runs", 4, "--warmup", 2)
    order = Path("log").read_text().replace(" x\n", "")
    warmup, heap, timed = "abab", "ab", "abbabaab"
    assert order.startswith(warmup + heap + timed)


def test_the_shells_start_is_not_counted():
    variant = compare(*QUICK, ":", ":")["variants"][0]
    started = json.loads(cairn("report", "--json", variant["profile"]).stdout)
    assert started["command"] == ["/bin/sh", "-c", ":"]
    assert variant["typical"]["page_faults"] < 25  # loading one takes over 50


@pytest.mark.parametrize("source", ["data", "-"])
def test_every_run_reads_the_input(source):
    Path("data").write_text("hello\n")
    check = 'read word && test "$word" = hello'
    result = compare(*QUICK, "--input", source, check, check, input="hello\n")
    assert statuses(result) == ["ok", "ok"]
    assert all(variant["profile"] and variant["heap_profile"] for variant in result["variants"])


def test_without_input_stdin_is_empty():
    assert statuses(compare(*QUICK, "cat", "true", input="not for them")) == ["ok", "ok"]


def test_leftovers_are_killed_and_noted():
    stubborn = "trap '' TERM; setsid sleep 1000 & echo $! >>pids"
    result = compare("--runs", 2, stubborn, "true")
    assert any("A left processes running" in text for text in result["warnings"])
    pids = Path("pids").read_text().split()
    assert len(pids) > 3
    assert all(map(is_gone, pids))


# It hangs in its sixth run, which is the fourth that is timed.
HANGS = "echo >>count; test $(wc -l <count) -lt 6 || { sleep 1000 & echo $! >p; mv p pid; wait; }"


def test_ctrl_c_ends_the_run_and_reports_what_there_is():
    with Live(CAIRN, "compare", HANGS, "true", terminal=True) as live:
        live.expect(r"[█░]{20} timing, run \d+ of \d+")
        wait_until(Path("pid").exists)
        live.send("\x03")
        shown = live.finish(status=-signal.SIGINT)
    assert "3 interleaved runs" in shown
    assert "cairn: interrupted" in shown
    assert is_gone(Path("pid").read_text())


def test_a_run_does_not_outlive_a_killed_cairn():
    with Live(CAIRN, "compare", HANGS, "true") as live:
        wait_until(Path("pid").exists)
        os.kill(live.pid, signal.SIGKILL)
        wait_until(lambda: is_gone(Path("pid").read_text()))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["true"], 2, "needs two commands"),
        (["--allocators", "glibc", "true"], 2, "from 2 to 26"),
        (["--allocators", "glibc,tcmaloc", "true"], 2, "did you mean 'tcmalloc'"),
        (["true", "true", "--runs", "1"], 2, "--runs takes a number from 2"),
        (["true", "true", "--rnus", "3"], 2, "did you mean '--runs'"),
        ([*TWO, "./absent"], 1, "cannot run ./absent"),
        (["--allocators", "glibc,./absent.so", "true"], 1, "cannot read ./absent.so"),
        (["--allocators", "glibc,libm.so.6", "true"], 1, "defines no malloc"),
        (["--input", "absent", "true", "true"], 1, "cannot read absent"),
        (["--input", ".", "true", "true"], 1, "Is a directory"),
        (["-o", "absent/folder", "true", "true"], 1, "choose another with -o"),
    ],
)
def test_mistakes_are_named(arguments, status, message):
    result = cairn("compare", *arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""
    assert os.listdir() == []


def test_a_missing_allocator_names_its_package():
    # The loader takes the first file of a name, and this one is no allocator.
    Path("empty.c").touch()
    compile_program("empty.c", ALLOCATORS["jemalloc"], "-shared")
    environment = os.environ | {"LD_LIBRARY_PATH": os.getcwd()}
    result = cairn("compare", "--allocators", "glibc,jemalloc", "true", env=environment, status=1)
    assert "its package is libjemalloc2" in result.stderr
