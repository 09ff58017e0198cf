"""record --every and --keep, and what the other commands make of intervals."""

import json
from pathlib import Path

import pytest

from harness import CAIRN, PROGRAMS, Profile, cairn, compile_program, record
from live import Live, LiveRecording, wait_until
from machine import require

SITE = "marked_site"
EVERY = ("--every", "100ms")


def intervals_in(folder):
    return [Profile(path) for path in sorted(folder.glob("test.*Z.cairn"))]


def merge(folder, *profiles):
    cairn("merge", "-o", folder / "sum.merged", *(profile.path for profile in profiles))
    return Profile(folder / "sum.merged")


def has_warning(profile, words):
    return any(words in warning for warning in profile.report()["warnings"])


def growing(profile):
    return [found["name"] for found in profile.report()["findings"] if found["kind"] == "growth"]


def await_intervals(folder, count):
    """Waits for that many new ones. The second began after this call."""
    seen = set(folder.glob("test.*Z.cairn"))
    goal = len(seen) + count

    def has_enough():
        seen.update(folder.glob("test.*Z.cairn"))
        return len(seen) >= goal

    wait_until(has_enough)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return compile_program(PROGRAMS / "leaky_service.c", tmp_path_factory.mktemp("leaky") / "leaky")


@pytest.fixture(scope="module")
def steps(puppet, tmp_path_factory):
    """A recording in four steps, and by step the intervals that have it."""
    folder = tmp_path_factory.mktemp("steps")
    pause = ["say", "wait"]
    script = ["hold", 1000, "churn", 500, *pause, "fork", "hold 900000", *pause]
    script += ["hold", 30, "churn", 70, *pause, "hold", 4, "exit", 3]
    ends = []
    with LiveRecording(folder, puppet, *script, flags=(*EVERY, "--keep", 0)) as live:
        for _ in range(3):
            live.pids()
            await_intervals(folder, 2)
            ends.append(len(intervals_in(folder)))
            live.send()
        output = live.finish(3)
    found = intervals_in(folder)
    assert f"Kept {len(found)} intervals" in output
    return live.profile, [found[a:b] for a, b in zip([0, *ends], [*ends, None], strict=True)]


@pytest.mark.quick
def test_an_interval_has_what_happened_in_it(steps):
    _, parts = steps
    allocs = [sum(interval.total("allocs", SITE) for interval in part) for part in parts]
    assert allocs == [501, 1, 71, 1]
    assert [part[-1].total("live", SITE) for part in parts] == [1000, 1000, 1030, 1034]
    assert [sum(i.total("leaked", SITE) for i in part) for part in parts] == [0, 900000, 0, 1034]


def test_a_peak_is_the_intervals_own(steps):
    _, parts = steps
    assert max(interval.total("peak", SITE) for interval in parts[1]) == 901000
    assert 1030 <= parts[2][-1].total("peak", SITE) <= 1054
    assert len(parts[2][-1].report()["processes"]) == 1


@pytest.mark.quick
def test_intervals_add_up_to_the_whole_in_any_order(steps, tmp_path):
    whole, parts = steps
    merged = merge(tmp_path, *reversed([interval for part in parts for interval in part]))
    for metric in ("allocs", "bytes", "temporary", "leaked", "live", "peak", "samples"):
        assert merged.stacks(metric) == whole.stacks(metric), metric
    wall, expected = (sum(profile.stacks("wall").values()) for profile in (merged, whole))
    assert wall == pytest.approx(expected, rel=0.05)
    got, wanted = merged.report(), whole.report()
    for key in ("duration_seconds", "ending", "status", "peak_bytes", "peak_seconds"):
        assert got[key] == wanted[key], key
    assert [p["pid"] for p in got["processes"]] == [p["pid"] for p in wanted["processes"]]
    assert not has_warning(merged, "interval")


def test_a_merge_says_what_is_missing_or_repeated(steps, tmp_path):
    whole, parts = steps
    first, later = parts[0][-1], parts[2][-1]
    assert has_warning(merge(tmp_path, first, later), "are missing")
    assert merge(tmp_path, first, later).total("live", SITE) == 1030
    assert has_warning(merge(tmp_path, later, later), "more than once")
    assert has_warning(merge(tmp_path, later, whole), "more than once")


def test_intervals_of_two_runs_are_two_heaps(steps, puppet, tmp_path):
    record(tmp_path, puppet, "hold", 5, flags=EVERY)
    _, parts = steps
    assert merge(tmp_path, *parts[0], *intervals_in(tmp_path)).total("live", SITE) == 1005


def test_diff_of_intervals_shows_growth(steps):
    _, parts = steps
    diff = json.loads(cairn("diff", "--json", parts[0][-1].path, parts[2][-1].path).stdout)
    assert diff["metric"] == "live"
    assert [(row["name"], row["change"]) for row in diff["rows"]] == [(SITE, 30)]


def test_an_interval_suits_the_other_commands(steps):
    path = steps[1][1][0].path
    for command in (["report"], ["top"], ["tree"], ["export", "--format", "callgrind"]):
        assert "interval:" not in cairn(*command, path).stdout
    assert "interval:" not in cairn("top", "--metric", "nothing", path, status=1).stderr


def test_folded_processes_count_once(service, tmp_path):
    """Past 1,000 images, what a process has cost moves to its namesakes' row when it ends."""
    loop = f"for i in $(seq 1100); do /bin/true; done; for i in 1 2 3; do {service} 40 4000 9; done"
    whole = record(tmp_path, "sh", "-c", loop, flags=("--every", "150ms", "--keep", 0))
    merged = merge(tmp_path, *intervals_in(tmp_path))
    for metric in ("allocs", "bytes", "leaked", "live"):
        assert merged.stacks(metric) == whole.stacks(metric), metric


def test_only_its_own_files_are_deleted(puppet, tmp_path):
    older = tmp_path / "test.20200101T000000.000Z.cairn"
    older.write_text("an earlier run's")
    with LiveRecording(tmp_path, puppet, "wait", flags=(*EVERY, "--keep", 3)) as live:
        await_intervals(tmp_path, 2)
        replaced = intervals_in(tmp_path)[-2].path
        replaced.unlink(missing_ok=True)
        replaced.write_text("the user's")
        await_intervals(tmp_path, 5)
        live.send()
        assert "Kept 3 of " in live.finish()
    assert (older.read_text(), replaced.read_text()) == ("an earlier run's", "the user's")
    assert len(intervals_in(tmp_path)) == 3 + 2


def test_full_disk_is_told_once_and_loses_nothing(puppet, tmp_path):
    namespace = ["unshare", "--map-root-user", "--mount"]
    require("namespaces", *namespace[1:])
    script = """
        mount -t tmpfs -o size=4m none "$1" && cd "$1" && cat /dev/zero > filler 2> /dev/null
        "$0" record -q -o test.cairn --every 100ms --keep 0 --checkpoint 30ms "$2" churn 9 wait &&
        "$0" merge -o sum test.*Z.cairn && "$0" export --format folded --metric allocs sum
    """
    with Live(*namespace, "sh", "-c", script, CAIRN, tmp_path, puppet) as live:
        live.expect(r"cairn: cannot write .*No space left on device\. The program runs on")
        folder = Path(f"/proc/{live.pid}/root{tmp_path}")
        # Each try makes a file and removes it, which changes the folder's time.
        times = set()
        wait_until(lambda: times.add(folder.stat().st_mtime_ns) or len(times) > 12)
        (folder / "filler").unlink()
        await_intervals(folder, 1)
        live.send()
        output = live.finish()
    assert "cannot write" not in output
    assert f"{SITE} 9\n" in output


@pytest.mark.parametrize("heap", [["--heap", "exact"], ["--sample-bytes", "4K"]], ids=str)
def test_a_leak_is_named_and_a_cache_is_not(service, tmp_path, heap):
    flags = ("-q", *heap, "--cpu", "off", "--every", "500ms", "--keep", 0)
    with LiveRecording(tmp_path, service, 0, 2000, 8192, flags=flags) as live:
        # On a busy machine the leak is uneven at first.
        wait_until(lambda: (found := intervals_in(tmp_path)) and growing(found[-1]))
        live.send()
        live.finish()
    found = intervals_in(tmp_path)
    last = max(i for i, interval in enumerate(found) if growing(interval))
    assert growing(found[last]) == ["remember_client"]
    assert growing(merge(tmp_path, *found[: last + 1])) == ["remember_client"]
    assert growing(found[-1]) == growing(live.profile)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--keep", 3], 2, "--keep goes with --every"),
        (["--every", 0], 2, "100ms or more"),
        (["--every", "often"], 2, "--every"),
        (["--every", "1s", "-o", "/dev/null"], 125, "not a file in a folder"),
    ],
)
def test_refusals(flags, status, message, tmp_path):
    result = cairn("record", *flags, "echo", "ran", status=status, cwd=tmp_path)
    assert message in result.stderr
    assert not result.stdout
