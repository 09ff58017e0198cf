"""cairn-pprof, beside gperftools' own pprof on gperftools' own profiles."""

import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

import pytest

from harness import BUILD, ROOT, compile_program, record, run

FIXTURES = ROOT / "tests" / "fixtures" / "source"
MIB = 1 << 20
BEFORE, AFTER = "heap.0001.heap", "heap.0002.heap"


def pprof(folder, *arguments, **options):
    return run(BUILD / "cairn-pprof", *arguments, cwd=folder, **options)


def read_rows(text):
    """Maps each name to its flat and cumulative values."""
    rows = (line.split(None, 5) for line in text.splitlines() if not line.startswith("Total:"))
    return {row[5]: (float(row[0]), float(row[3])) for row in rows}


def check_against_original(folder, *arguments):
    """Every byte must agree, but for libc's frames and the names of inlined calls, which the
    original takes from binutils."""

    def comparable(text):
        lines = (line for line in text.splitlines() if not re.search(r" _\w+( \S+)?$", line))
        return [re.sub(r"\S+ \(inline\)", "(inline)", line) for line in lines]

    original = run("google-pprof", "--text", "--no-auto-signal-frm", *arguments, cwd=folder).stdout
    ours = pprof(folder, "--text", *arguments).stdout
    assert comparable(ours) == comparable(original)
    return ours


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    # google-pprof misreads a source path with spaces, which the checkout's may have.
    source = shutil.copy(ROOT / "tests" / "scenarios" / "split.cpp", folder)
    program = compile_program(source, folder / "split", "-Wl,--no-as-needed", "-lprofiler")
    run(program, cwd=folder, env={**os.environ, "CPUPROFILE": "p", "CPUPROFILE_FREQUENCY": "1000"})
    return folder


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heap")
    source = shutil.copy(FIXTURES / "two_dumps.cpp", folder)
    program = compile_program(source, folder / "app", "-ltcmalloc")
    run(program, cwd=folder, env={**os.environ, "HEAPPROFILE": "heap"})
    return folder


def test_a_focus_on_cpu_samples_agrees_with_the_original(split):
    text = check_against_original(split, "--focus", "demo::Pipeline::end", "./split", "p")
    rows, total = read_rows(text), int(text.split()[1])
    assert "demo::Pipeline::process" not in rows
    assert rows["demo::Pipeline::end"][1] == rows["main"][1] > 0
    everything = read_rows(pprof(split, "./split", "p").stdout)
    assert rows["demo::Pipeline::end"] == everything["demo::Pipeline::end"]
    assert sum(flat for flat, _ in everything.values()) == total


def write_raw(folder, *arguments):
    with (folder / "raw").open("wb") as file:
        command = [BUILD / "cairn-pprof", "--raw", "--test_stride", "3", *arguments]
        subprocess.run(command, cwd=folder, stdout=file, check=True)


def test_raw_samples_need_no_program(split):
    write_raw(split, "./split", "p")
    expected = pprof(split, "./split", "p").stdout
    assert pprof(split, "raw").stdout == expected
    original = run("google-pprof", "--text", "--no-auto-signal-frm", "raw", cwd=split).stdout
    assert original.splitlines()[0] == expected.splitlines()[0]
    assert read_rows(original)["main"] == read_rows(expected)["main"]


def test_a_raw_heap_keeps_its_four_figures(heap):
    write_raw(heap, "app", AFTER)
    for flag in ("--inuse_space", "--inuse_objects", "--alloc_space", "--alloc_objects"):
        expected = pprof(heap, flag, "--show_bytes", "app", AFTER).stdout
        assert pprof(heap, flag, "--show_bytes", "raw").stdout == expected
    original = run("google-pprof", "--text", "--alloc_objects", "raw", cwd=heap).stdout
    assert read_rows(original)["main"] == read_rows(expected)["main"]


def test_a_unit_of_time_gives_time(split):
    samples = read_rows(pprof(split, "./split", "p").stdout)["main"][1]
    for unit, figure in [("ms", samples), ("us", 1000 * samples)]:
        text = pprof(split, f"--unit={unit}", "./split", "p").stdout
        assert re.search(rf" {figure:.0f}{unit} +\S+% main$", text, re.M), text


def test_hidden_functions_give_their_cost_to_their_callers(tmp_path):
    (tmp_path / "stacks").write_text("main;a;new 3\nmain;new;b 4\nmain;c 5\nnew 1\n")
    text = pprof(tmp_path, "--hide=^new$", "stacks").stdout
    assert read_rows(text) == {"a": (3, 3), "b": (4, 4), "c": (5, 5), "main": (0, 12)}
    assert text.startswith("Total: 13 ")
    text = pprof(tmp_path, "--hide=^new$", "--focus=^new$", "stacks").stdout
    assert read_rows(text) == {"a": (3, 3), "b": (4, 4), "main": (0, 7)}
    assert len(read_rows(pprof(tmp_path, "--hide=absent", "stacks").stdout)) == 5


def test_a_sum_of_cpu_profiles_agrees_with_the_original(split):
    """The focus leaves out a chance sample in libc, as the profiler starts or stops."""
    filters = ("--focus=Pipeline", "--ignore=Pipeline::end")
    assert "Pipeline::process" in check_against_original(split, *filters, "./split", "p", "p")


@pytest.mark.parametrize(
    "flags",
    [
        ("--cum",),
        ("--alloc_objects", "--lines", "--focus=grow|shrink"),
        ("--show_bytes", "--base", BEFORE),
        ("--inuse_objects", "--drop_negative", f"--base={BEFORE}"),
    ],
    ids=" ".join,
)
def test_heap_profiles_agree_with_the_original(heap, flags):
    assert "grow" in check_against_original(heap, *flags, "./app", AFTER)


def test_values_and_granularities(heap):
    def rows(*flags):
        return read_rows(pprof(heap, *flags, "./app", AFTER).stdout)

    assert rows()["Store::keep"] == (3, 3)
    assert rows("--no_strip_temp")["Store<long>::keep"] == (2, 2)
    assert rows("--alloc_space", "--show_bytes")["shrink"] == (MIB, MIB)
    assert rows("--files")[str(heap / "two_dumps.cpp")] == (6, 6)
    assert rows("--base", BEFORE)["shrink"] == (-1, -1)
    assert rows("-ignore", "absent") == rows()
    sites = [name for name in rows("--addresses") if re.fullmatch(r"[0-9a-f]{16} grow \S+", name)]
    assert len(sites) == 2


def test_list_has_the_original_columns(heap):
    lines = pprof(heap, "--list=grow", "./app", AFTER).stdout.splitlines()
    assert lines[0] == f"ROUTINE ====================== grow in {heap / 'two_dumps.cpp'}"
    assert lines[1] == "   3.0    3.0 Total MB (flat / cumulative)"
    assert "   3.0    3.0   19:     kept = std::malloc(1 << 20);" in lines
    assert "     .    2.0   21:         grow(depth - 1);" in lines


def test_exports_reach_their_readers(heap, tmp_path):
    folded = pprof(heap, "--collapsed", "--base", BEFORE, "./app", AFTER).stdout
    assert f";main;shrink {-MIB}\n" in folded
    (tmp_path / "out").write_text(pprof(heap, "--callgrind", "--focus=grow", "app", AFTER).stdout)
    assert re.search(r"3,145,728 .*:grow", run("callgrind_annotate", tmp_path / "out").stdout)
    refusal = pprof(heap, "--callgrind", "--base", BEFORE, "./app", AFTER, status=1)
    assert "--drop_negative" in refusal.stderr


def test_graphs(heap):
    def texts(*arguments):
        picture = ET.fromstring(pprof(heap, "--svg", *arguments).stdout)
        return [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]

    shrunk = texts("--base", AFTER, "./app", BEFORE)
    assert {"self −3.0 MiB (150.0%)", "self 1.0 MiB (−50.0%)"} <= set(shrunk)
    assert any("−2.0 MiB · call graph" in text for text in shrunk)
    assert "shrink" not in texts("--alloc_space", "--nodefraction=0.2", "./app", AFTER)
    assert pprof(heap, "--dot", "--nodecount=2", "./app", AFTER).stdout.count("fillcolor") == 2
    assert pprof(heap, "--pdf", "./app", AFTER).stdout.startswith("%PDF")


@pytest.mark.parametrize(("flag", "start"), [("--gv", b"%!PS"), ("--web", b"<?xml")])
def test_viewers_get_a_file(heap, tmp_path, flag, start):
    os.mkfifo(tmp_path / "shown")
    reader = os.open(tmp_path / "shown", os.O_RDWR)
    viewer = tmp_path / "gv"
    viewer.write_text('#!/bin/sh\nhead -c 8 "$1" > "$TMPDIR/shown"\n')
    viewer.chmod(0o755)
    paths = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path), "BROWSER": "gv"}
    pprof(heap, flag, "./app", AFTER, env={**os.environ, **paths})
    assert os.read(reader, 8).startswith(start)
    os.close(reader)


@pytest.mark.quick
def test_recordings_are_read_too(tmp_path):
    profile = record(tmp_path, compile_program(FIXTURES / "shop.c", tmp_path / "shop")).path
    assert read_rows(pprof(tmp_path, "--inuse_objects", "shop", profile).stdout)["descend"] == (
        4,
        4,
    )
    peak = read_rows(pprof(tmp_path, "--metric=peak", "--show_bytes", profile).stdout)
    assert peak["label (inline)"] == (2000, 2000)
    assert "These are CPU samples" in pprof(tmp_path, profile).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (("--disasm=grow", "app", AFTER), 2, "--disasm is not supported; use --list"),
        (("--unit=feet", "app", AFTER), 2, "--unit takes ns"),
        (("--txet", "app", AFTER), 2, "did you mean '--text'"),
        (("--text", "--svg", "app", AFTER), 2, "exclude each other"),
        (("--nodefraction=5", "app", AFTER), 2, "from 0 to 1"),
        (("app", AFTER, "--focus"), 2, "needs a value"),
        ((), 2, "a profile is missing"),
        (("--focus=grwo", "app", AFTER), 1, "did you mean 'grow'"),
        ((BEFORE, AFTER), 1, "must be the program"),
        (("app", "server.invalid:80/pprof/heap"), 1, "servers are not asked"),
    ],
)
def test_mistakes_get_advice(heap, arguments, status, advice):
    result = pprof(heap, *arguments, status=status)
    assert advice in result.stderr
    assert not result.stdout
