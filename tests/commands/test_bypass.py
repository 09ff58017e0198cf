"""Cairn says so when memory goes past its hooks, and only then."""

import json
import os
import subprocess

import pytest

from harness import CAIRN, PROGRAMS, Profile, cairn, compile_program, record, run
from live import wait_until

MIB = 1 << 20


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """It contains a jemalloc whose only public name is one that Cairn does not know."""
    folder = tmp_path_factory.mktemp("bypass")
    archive = run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    jemalloc = folder / "jemalloc.o"
    run("ld", "-r", "-u", "mallocx", archive, "-o", jemalloc)
    run("objcopy", "--redefine-sym", "mallocx=private_take", "-G", "private_take", jemalloc)
    run("objcopy", "--discard-all", jemalloc)
    return compile_program(PROGRAMS / "bypass.c", folder / "bypass", jemalloc, "-lm")


def check(profile, *options):
    result = cairn("check", "--json", profile.path, *options, status=None)
    return json.loads(result.stdout)["budgets"][0]


def check_told(profile, allocator):
    report = profile.report()
    assert (report["heap_seen"], report["heap_partly_seen"]) == (False, True)
    process = report["processes"][-1]
    assert not process["heap_seen"]
    assert process["unseen"]["allocator"] == allocator
    assert 12 * MIB < process["unseen"]["bytes"] < 42 * MIB
    assert report["findings"] == []
    assert check(profile, "--max", "peak=1MiB")["verdict"] == "unproven"
    assert check(profile, "--max", "peak=1")["verdict"] == "broken"
    summary = cairn("report", profile.path).stdout
    assert "was not seen" in summary[: summary.index("Heap")]


@pytest.mark.quick
@pytest.mark.parametrize("is_stripped", [False, True])
def test_a_linked_in_allocator_is_named(program, tmp_path, is_stripped):
    if is_stripped:
        run("strip", "-o", tmp_path / "stripped", program)
    profile = record(tmp_path, tmp_path / "stripped" if is_stripped else program, "jemalloc")
    check_told(profile, "jemalloc")
    assert profile.report()["processes"][0]["resident"]["unseen_bytes"] > 32 * MIB
    assert check(profile, "--max", "mapped=1GiB")["verdict"] == "kept"


@pytest.mark.parametrize("way", ["mmap-call", "brk-call", "spike", "worker"])
def test_direct_system_calls(program, tmp_path, way):
    profile = record(tmp_path, program, way)
    check_told(profile, None)
    assert check(profile, "--max", "mapped=1GiB")["verdict"] == "unproven"


@pytest.mark.parametrize("mixed", [{}, {"MIXED": "1"}], ids=["alone", "among seen blocks"])
def test_direct_calls_into_glibc(program, tmp_path, mixed):
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    lines = run("nm", "-D", "--defined-only", "--without-symbol-versions", libc).stdout
    symbols = {name: value for value, _, name in map(str.split, lines.splitlines())}
    offsets = {"GETPID_OFFSET": symbols["getpid"], "MALLOC_OFFSET": symbols["malloc"]}
    check_told(record(tmp_path, program, "glibc", env={**os.environ, **offsets, **mixed}), None)


@pytest.mark.parametrize("heap", ["exact", "sampled"])
@pytest.mark.parametrize("way", ["jemalloc", "mmap-call", "aligned-call"])
def test_a_snapshot_says_so_too(program, tmp_path, way, heap):
    command = [CAIRN, "record", "-q", "--heap", heap, "-o", tmp_path / "end.cairn"]
    command += [program, way, "wait"]
    snapshot = Profile(tmp_path / "snapshot.cairn")

    def is_told():
        cairn("snapshot", "-o", snapshot.path, recorder.pid)
        return not snapshot.report()["heap_seen"]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == b"ready\n"
        wait_until(is_told)
    assert check(snapshot, "--max", "live=1MiB")["verdict"] == "unproven"


def test_merges_diffs_and_selections_agree(program, tmp_path):
    profile = record(tmp_path, program, "worker")
    parent = profile.report()["processes"][0]["pid"]
    assert profile.report("--process", parent)["heap_seen"]
    assert check(profile, "--process", parent, "--max", "peak=1MiB")["verdict"] == "kept"
    merged = Profile(tmp_path / "merged.cairn")
    cairn("merge", "-o", merged.path, profile.path, profile.path)
    assert check(merged, "--max", "peak=1MiB")["verdict"] == "unproven"
    assert "was not seen" in cairn("diff", profile.path, profile.path).stdout


@pytest.mark.parametrize("is_stripped", [False, True])
def test_own_mappings_beside_an_idle_allocator_leave_budgets_provable(
    program, tmp_path, is_stripped
):
    if is_stripped:
        run("strip", "-o", tmp_path / "stripped", program)
    profile = record(tmp_path, tmp_path / "stripped" if is_stripped else program, "own-mapping")
    budget = check(profile, "--max", "peak=1MiB")
    assert budget["verdict"] == "kept"
    assert budget["outside_bytes"] == pytest.approx(32 * MIB, rel=0.02)
    assert "Outside the heap: 32" in cairn("check", profile.path, "--max", "peak=1MiB").stdout


@pytest.mark.parametrize("way", ["thread-data", "fast-bins", "churn"])
def test_ordinary_memory_raises_no_alarm(program, tmp_path, way):
    assert record(tmp_path, program, way).report()["heap_seen"]


@pytest.mark.needs("perf_events")
def test_a_sanitizers_shadow_and_helper_raise_no_alarm(tmp_path):
    program = compile_program(PROGRAMS / "bypass.c", tmp_path / "asan", "-fsanitize=address")
    environment = {**os.environ, "ASAN_OPTIONS": "exitcode=0"}
    profile = record(tmp_path, program, "own-mapping", flags=["--cpu", "perf"], env=environment)
    assert profile.report()["heap_seen"]
