"""Tells lost blocks from reachable ones. The program states what it has lost."""

import json
import os
import re

import pytest

from harness import (
    ALLOCATORS,
    CAIRN,
    PROGRAMS,
    ROOT,
    Profile,
    cairn,
    compile_program,
    record,
    run,
)
from live import LiveRecording, public_copies

ALONE = [
    *("single", "chain", "cycle", "cycle_with_head", "interior", "large", "freed_holder"),
    *("in_tls", "in_key", "in_mappings", "in_environment", "ended_thread", "last_in_heap"),
]
IN_THREADS = ["single", "in_waiting_thread", "in_register", "in_realloc"]
STORIES = {
    "alone": ALONE,
    "exit from a function": ["chain", "wipe_stack", "in_local_at_exit"],
    "exit on a local signal stack": ["below_signal_stack"],
    "exit on a local coroutine": ["below_coroutine"],
    "forked": ["in_inherited", "single", "chain", "cycle"],
    "threads": IN_THREADS,
}
SCAN = ("-q", "--scan", "on")
HOLDERS = ("-q", "--holders")

needs_ptrace = pytest.mark.needs("ptrace", "child")


@pytest.fixture(scope="module")
def losing(tmp_path_factory):
    output = tmp_path_factory.mktemp("losing") / "losing"
    return compile_program(PROGRAMS / "losing.c", output, f"-I{ROOT}/include")


def stated(output):
    return tuple(map(int, re.search(r"lost (\d+) heads (\d+)", output).groups()))


def found(profile):
    report = profile.report()
    return report["lost_bytes"], report["lost_direct_bytes"]


def under(allocator):
    return os.environ | {"LD_PRELOAD": ALLOCATORS.get(allocator, "")}


def holders_total(path, *options):
    return json.loads(cairn("holders", "--json", *options, path).stdout)["total"]


@needs_ptrace
@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
@pytest.mark.parametrize("story", STORIES)
def test_lost_is_what_the_program_lost(tmp_path, losing, story, allocator):
    profile = record(tmp_path, losing, *STORIES[story], flags=SCAN, env=under(allocator))
    assert "interrupted" not in profile.recording.stdout
    report = profile.report()
    assert found(profile) == stated(profile.recording.stdout)
    assert report["lost_bytes"] + report["reachable_bytes"] == report["leaked_bytes"]


@pytest.mark.parametrize("story", ["alone", "threads"])
def test_memcheck_agrees_with_the_program(losing, story):
    steps = [step for step in STORIES[story] if step != "in_realloc"]  # it would starve the rest
    # Its usual heap is so low that any 32-bit number may point into a large block by chance.
    result = run("valgrind", "--aspace-minaddr=0x200000000", losing, *steps)
    definitely, indirectly = (
        int(re.search(rf"{kind} lost: ([\d,]+)", result.stderr)[1].replace(",", ""))
        for kind in ("definitely", "indirectly")
    )
    assert definitely + indirectly == stated(result.stdout)[0]


@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc"])
def test_hooks_leave_no_address_on_the_stack(tmp_path, allocator):
    """These two allocators leave none of their own, except in realloc."""
    program = compile_program(PROGRAMS / "stale_words.c", tmp_path / "stale")
    output = record(tmp_path, program, env=under(allocator)).recording.stdout
    copies = {name: int(count) for name, count in map(str.split, output.splitlines())}
    assert max(copies[name] for name in ("malloc", "calloc", "aligned_alloc")) < 10


@pytest.mark.quick
def test_a_default_recording_leads_with_what_is_lost(tmp_path, losing):
    profile = record(tmp_path, losing, "chain")
    assert found(profile) == (48064, 64)
    headline, row = profile.recording.stderr.strip().splitlines()[2:4]
    assert re.match(r"Lost +46.9 KiB .*heads 64 B · hanging from them 46.9 KiB", headline)
    assert "[46.9 KiB indirect] make" in row
    assert profile.total("lost", "make_tail") == 48000
    assert profile.total("lost_by_head", "make_tail") == 0
    assert profile.total("lost_by_head", "chain") == 48064
    assert profile.total("reachable", "chain") == 24064


def test_the_summary_says_that_nothing_is_lost_or_names_the_option(tmp_path, losing):
    assert "none of it lost" in record(tmp_path, losing, "interior").recording.stderr
    unscanned = record(tmp_path, losing, "interior", flags=("--scan", "off"))
    assert "record with --holders" in unscanned.recording.stderr
    assert found(unscanned) == (None, None)
    assert "--holders" in cairn("top", "--metric", "lost", unscanned.path, status=1).stderr


def test_a_scan_that_would_cost_too_much_is_left_out(tmp_path):
    source = tmp_path / "full.c"
    source.write_text(
        "#include <stdlib.h>\n"
        "void *volatile kept;\n"
        "int main(void) { for (int i = 0; i < 3000000; i++) kept = malloc(8); }\n"
    )
    profile = record(tmp_path, compile_program(source, tmp_path / "full"))
    report = profile.report()
    # The budget grows with the run, which a busy machine can draw out.
    assert report["lost_bytes"] is None or report["duration_seconds"] > 2
    assert ("record with --holders" in profile.recording.stderr) == (report["lost_bytes"] is None)


@pytest.mark.parametrize(("way", "status"), [("write", 7), ("abort", 7), ("stuck", -11)])
def test_a_thread_that_faults_in_the_wait_at_exit_leaves_the_status(tmp_path, way, status):
    program = compile_program(PROGRAMS / "late_fault.c", tmp_path / "late_fault")
    for flags in (SCAN, ("--heap", "sampled")):
        assert record(tmp_path, program, way, flags=flags, status=status).report()["processes"]


def test_an_exec_is_an_end_and_a_failed_one_is_not(tmp_path, losing):
    profile = record(tmp_path, losing, "cycle", "become_true", flags=SCAN)
    assert found(profile) == (240, 80)
    profile = record(tmp_path, losing, "cycle", "fail_to_exec", "abort", flags=SCAN, status=-6)
    assert found(profile) == (None, None)
    assert any("it was killed" in text for text in profile.warnings())


def test_blocks_that_a_librarys_destructor_drops_are_lost(tmp_path):
    library, main = tmp_path / "library.c", tmp_path / "main.c"
    library.write_text(
        "#include <stdlib.h>\n"
        "static void *volatile *table;\n"
        "void fill(void) { table = calloc(8, 8); table[5] = malloc(777); }\n"
        "__attribute__((destructor)) static void end(void) { free((void *)table); }\n"
    )
    main.write_text("void fill(void);\nint main(void) { fill(); }\n")
    shared = compile_program(library, tmp_path / "library.so", "-shared", "-fPIC")
    program = compile_program(main, tmp_path / "main", shared)
    assert found(record(tmp_path, program, flags=SCAN)) == (777, 777)


def test_what_was_not_scanned_is_in_neither_metric(tmp_path, losing):
    script = f"{losing} cycle; {losing} chain abort; true"
    profile = record(tmp_path, "sh", "-c", script, flags=SCAN)
    report = profile.report("--process", "losing")
    assert (report["lost_bytes"], report["unscanned_bytes"]) == (240, 48064 + 24064)
    verdict = cairn("check", profile.path, "--max", "lost=1M", status=1).stdout
    assert "UNPROVEN" in verdict
    assert "72128 bytes are neither" in " ".join(verdict.split())


def test_lost_is_in_exports_diffs_and_merges(tmp_path, losing):
    paths = [tmp_path / f"{name}.cairn" for name in ("old", "new", "unscanned", "sum")]
    cairn("record", "-o", paths[0], *SCAN, losing, "cycle")
    cairn("record", "-o", paths[1], *SCAN, losing, "cycle", "single")
    cairn("record", "-o", paths[2], "--scan", "off", losing, "chain")
    diff = json.loads(cairn("diff", "--json", "--metric", "lost", *paths[:2]).stdout)
    assert sum(row["change"] for row in diff["rows"]) == 112
    cairn("check", paths[1], "--base", paths[0], "--max-growth", "lost=111", status=1)
    cairn("check", paths[1], "--base", paths[0], "--max-growth", "lost=112")
    for form in ("pprof", "callgrind"):
        exported = tmp_path / form
        cairn("export", "--format", form, "--metric", "lost", "-o", exported, paths[1])
        assert sum(Profile(exported).top("--metric", "lost").values()) == 352
    cairn("merge", "-o", paths[3], *paths[:3])
    report = Profile(paths[3]).report()
    assert (report["lost_bytes"], report["unscanned_bytes"]) == (240 + 352, 48064 + 24064)
    cairn("check", paths[3], "--max", "peak=1G")
    cairn("check", paths[3], "--max", "resident=1G", status=1)


def test_a_rule_for_a_head_excuses_what_hangs_from_it(tmp_path, losing):
    profile = record(tmp_path, losing, "handed_tail", "single", flags=SCAN)

    def remains(pattern):
        (tmp_path / "rules").write_text(f"leak:^{pattern}$\n")
        options = ("--max", "lost=1M", "--suppressions", tmp_path / "rules", "--json")
        return json.loads(cairn("check", profile.path, *options).stdout)["budgets"][0]["value"]

    assert remains("make_head") == 112
    assert remains("make_tail") == 112 + 64
    assert remains("nothing") == 112 + 64 + 480


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", "-O0"), ("gcc", "-O2 -fno-pic -no-pie"), ("gcc", "-fPIC"), ("clang", "-O0")],
)
@pytest.mark.parametrize("result", ['"leak:known"', "array", "pointer"])
def test_a_programs_own_suppressions_apply(tmp_path, compiler, flags, result):
    source = PROGRAMS / "own_suppressions.c"
    options = [*flags.split(), f"-DRESULT={result}"]
    program = compile_program(source, tmp_path / "own", *options, compiler=compiler)
    profile = record(tmp_path, program, flags=SCAN)
    text = cairn("check", profile.path, "--max", "leaked=9", "--max", "lost=9").stdout
    assert "7 B  leak:known  built into own" in text
    cairn("check", profile.path, "--max", "lost=8", status=1)


def test_suppressions_that_are_computed_are_not_guessed(tmp_path):
    source = PROGRAMS / "own_suppressions.c"
    program = compile_program(source, tmp_path / "own", '-DRESULT=getenv("RULES")')
    profile = record(tmp_path, program, flags=SCAN)
    text = cairn("check", profile.path, "--max", "lost=9", status=1).stdout
    assert "more than return a constant" in " ".join(text.split())


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_holders_are_found_at_every_moment(tmp_path, losing, allocator):
    steps = ("cycle", "mark", "spike", "chain", "wipe_stack", "snapshot", "single")
    profile = record(tmp_path, losing, *steps, flags=HOLDERS, env=under(allocator))
    report = profile.report()
    assert holders_total(profile.path, "--at", "peak") >= 0.9 * report["peak_bytes"]
    assert holders_total(profile.path, "--at", "end") == report["leaked_bytes"]
    before = report["leaked_bytes"] - 48064 - 24064 - 3 * 112
    assert holders_total(profile.path, "--at", "here") == before
    asked = Profile(tmp_path / "test.asked.cairn")
    assert found(asked) == (240 + 48064, 80 + 64)
    assert holders_total(asked.path, "--at", "end") == asked.report()["live_bytes"]


def memory_of(pid):
    with open(f"/proc/{pid}/smaps_rollup") as lines:
        return [line for line in lines if line.startswith(("Anonymous", "Private_Dirty"))]


@needs_ptrace
@pytest.mark.parametrize("first", [[], ["in_inherited"]])
def test_a_snapshot_scans_without_touching_memory(tmp_path, losing, first):
    """A forked child shares its pages, and must go on doing so."""
    # The pages of a new file are dirty, and private until the recorder maps it too.
    run("sync", losing, CAIRN.parent / "lib/cairn/libcairn.so")
    steps = ["large", "in_mappings", *first, "chain", "in_waiting_thread", "wait_for_line"]
    plain, scanned = Profile(tmp_path / "plain.cairn"), Profile(tmp_path / "scanned.cairn")
    with LiveRecording(tmp_path, losing, *steps) as live:
        pid, *expected = map(int, live.expect(r"(\d+) lost (\d+) heads (\d+)\n").groups())
        cairn("snapshot", "-o", plain.path, pid)
        before = memory_of(pid)
        cairn("snapshot", "--holders", "-o", scanned.path, pid)
        assert memory_of(pid) == before
        assert found(plain) == (None, None)
        assert found(scanned) == tuple(expected)
        report = scanned.report()
        assert report["lost_bytes"] + report["reachable_bytes"] == report["live_bytes"]
        cairn("snapshot", "-o", plain.path, pid)
        assert found(plain) == (None, None)
        live.send()
        assert "interrupted" not in live.finish()


def test_a_heap_that_is_not_all_known_is_refused(tmp_path, losing):
    for flags in (("--heap", "sampled"), ("--heap", "off")):
        assert "every block" in cairn("record", "--holders", *flags, losing, status=2).stderr
    paused = record(tmp_path, losing, "chain", "pause_briefly", flags=HOLDERS)
    assert found(paused) == (None, None)
    assert any("not scanned" in text and "cairn_pause" in text for text in paused.warnings())
    with LiveRecording(tmp_path, losing, "wait_for_line", flags=("--heap", "sampled")) as live:
        pid = live.expect(r"(\d+) lost")[1]
        refusal = cairn("snapshot", "--holders", pid, cwd=tmp_path, status=1).stderr
        assert "the heap is sampled" in refusal
        live.send()
        live.finish()
    assert not list(tmp_path.glob("*snapshot*"))


def test_without_ptrace_only_a_lone_thread_is_scanned(tmp_path, losing):
    deny = compile_program(PROGRAMS / "kill_on_call.c", tmp_path / "deny")
    profile = Profile(tmp_path / "test.cairn")
    words = [deny, "libc", "ptrace", "exec", CAIRN, "record", "-o", profile.path, *SCAN, losing]
    run(*words, "cycle")
    assert found(profile) == (240, 80)
    run(*words, "cycle", "in_waiting_thread")
    assert found(profile) == (None, None)
    assert any("not scanned" in text and "ptrace" in text for text in profile.warnings())


@needs_ptrace
@pytest.mark.needs("root")
def test_an_ordinary_user_can_scan(losing):
    with public_copies(losing) as (tool, program):
        tool.parent.chmod(0o777)
        profile = Profile(tool.parent / "test.cairn")
        nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
        result = run(*nobody, tool, "record", "-o", profile.path, *SCAN, program, *IN_THREADS)
        assert found(profile) == stated(result.stdout)
