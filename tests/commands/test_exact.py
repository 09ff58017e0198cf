"""Figures that are called exact, where that is hardest."""

import json
import mmap
import os
import signal

import pytest

from harness import PROGRAMS, ROOT, Profile, cairn, compile_program, record
from live import LiveRecording, state_of, wait_until

MEGABYTE = 1000000
THREADS = 2500
PERF = pytest.mark.needs("perf_events")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("exact") / "exact_figures"
    return compile_program(PROGRAMS / "exact_figures.c", output, f"-I{ROOT}/include")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("death", "cpu"),
    [("kill", "off"), ("group", "timer"), pytest.param("crash", "perf", marks=PERF)],
)
def test_a_child_counts_until_it_dies(program, tmp_path, death, cpu):
    profile = record(tmp_path, program, "together", death, flags=["--cpu", cpu])
    assert profile.total("peak", "take") == 2 * MEGABYTE


@pytest.mark.parametrize("cpu", ["off", "auto"])
def test_processes_in_turn_never_add_up(program, tmp_path, cpu):
    profile = record(tmp_path, program, "in-turn", flags=["--cpu", cpu])
    assert profile.total("peak", "take") == MEGABYTE


@pytest.mark.parametrize("flags", [[], ["--every", "100ms"]])
def test_threads_that_share_rows(program, tmp_path, flags):
    profile = record(tmp_path, program, "threads", flags=flags)
    assert profile.total("temporary", "result") == THREADS
    assert profile.total("temporary", "take") == 0
    assert profile.total("leaked", "result") == 0
    assert profile.total("peak", "take") == MEGABYTE + 100 * (THREADS - 1)
    assert profile.total("leaked", "take", "--thread", "big") == MEGABYTE
    assert profile.total("mapped", "work") == THREADS * mmap.PAGESIZE
    assert profile.total("peak", "work", "--pool", "nodes") == 10 * THREADS
    assert profile.total("leaked", "work", "--pool", "nodes") == 0
    assert len(profile.top("--by", "thread", "--metric", "leaked")) < 1400


def peaks(profile, *options):
    """In pages: those of the heap, the mappings and the pool, or None where one is not exact."""
    found = []
    for choice in (["--focus", "^take$"], ["--metric", "mapped"], ["--pool", "nodes"]):
        top = json.loads(cairn("top", "--json", *choice, *options, profile.path).stdout)
        pages = sum(row["value"] for row in top["rows"]) // mmap.PAGESIZE
        found.append(pages if top.get("instant_exact", True) else None)
    return found


def test_peaks_of_intervals_and_ranges(program, tmp_path):
    def intervals():
        return sorted(tmp_path.glob("test.*Z.cairn"))

    counts, ends = [300, 900, 200, 500], [0]
    flags = ["-q", "--every", "100ms", "--keep", 0]
    with LiveRecording(tmp_path, program, "spikes", flags=flags) as live:
        for count in counts[:-1]:
            live.send(f"{count}\n")
            live.expect("done")
            goal = len(intervals()) + 2
            wait_until(lambda goal=goal: len(intervals()) >= goal)
            ends.append(goal)
        live.send(f"{counts[-1]}\nend\n")
        live.finish()
    for count, first, last in zip(counts, ends, [*ends[1:], None], strict=True):
        cairn("merge", "-o", tmp_path / "part", *intervals()[first:last])
        assert peaks(Profile(tmp_path / "part")) == [count] * 3
    assert peaks(live.profile) == [900] * 3
    assert peaks(live.profile, "--from", "step#3", "--to", "step#4")[2] == 200
    assert peaks(live.profile, "--from", "step#3")[2] == 500
    assert peaks(live.profile, "--to", "step#2")[2] == 300


def test_one_thread_uses_one_cpu_at_most(tmp_path):
    script = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    profile = record(tmp_path, "sh", "-c", script)
    points = json.loads(cairn("timeline", "--json", profile.path).stdout)["points"]
    for before, point in zip([{"seconds": 0}, *points], points, strict=False):
        assert point["cpu_seconds"] <= point["seconds"] - before["seconds"] + 2e-6
    assert sum(point["cpu_seconds"] for point in points) > profile.report()["cpu_seconds"] / 2
    readings = [point["rss_bytes"] for point in points if point["rss_bytes"] is not None]
    assert min(readings) > 0


@PERF
def test_lost_samples_are_samples(tmp_path):
    """While the recorder is stopped, the kernel drops far more switches than samples."""
    script = """if 1:
        import os, time
        print("ready", flush=True)
        input()
        while time.process_time() < 0.4:
            time.sleep(1e-6)
        print("done", flush=True)
        input()
    """
    flags = ["-q", "--heap", "off"]
    with LiveRecording(tmp_path, "/usr/bin/python3", "-c", script, flags=flags) as live:
        live.expect("ready")
        os.kill(live.recorder, signal.SIGSTOP)
        wait_until(lambda: state_of(live.recorder) == "T")
        live.send()
        live.expect("done")
        os.kill(live.recorder, signal.SIGCONT)
        live.send()
        live.finish()
    report = live.profile.report()
    assert 0 < report["cpu"]["lost_samples"] <= 1000 * report["cpu_seconds"] * 1.5


def test_addresses_do_not_depend_on_the_other_stacks(program, tmp_path):
    profile = record(tmp_path, "sh", "-c", '"$0" in-turn; true', program)

    def mappings(*options):
        text = cairn("export", "--format", "gperftools-heap", *options, profile.path).stdout
        return {line for line in text.splitlines() if " r-xp " in line}

    assert mappings("--process", program.name) < mappings()
    assert mappings("--process", "sh") < mappings()


@PERF
def test_the_faults_in_a_ring_are_not_the_programs(puppet, tmp_path):
    def faults(count):
        return record(tmp_path, puppet, "churn", count).report()["cpu"]["faults"]

    assert faults(1000000) < faults(1) + 100  # the ring has 256 pages of 4 KiB
