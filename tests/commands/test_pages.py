"""The metrics resident, pinned and rss, and the findings that rest on them."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import ALLOCATORS, PROGRAMS, Profile, cairn, compile_program, record
from live import LiveRecording, children_of, wait_until

MIB = 1 << 20
PRELOADS = {"glibc": ""} | ALLOCATORS
# Or else these would return memory by themselves, while a slow machine takes its snapshot.
STEADY = {
    "MALLOC_CONF": "dirty_decay_ms:-1",
    "TCMALLOC_RELEASE_RATE": "0",
    "MIMALLOC_DECOMMIT_DELAY": "1000000",
    "MIMALLOC_PURGE_DELAY": "1000000",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("pages") / "pins_pages"
    return compile_program(PROGRAMS / "pins_pages.c", output, "-pthread")


def take_snapshot(live, folder):
    cairn("snapshot", "-q", "-o", folder / "now.cairn", live.pid)
    return Profile(folder / "now.cairn")


def observe(folder, program, habit, **variables):
    """A snapshot of it once it has freed, and its RSS then and after the allocator's release."""
    folder.mkdir(exist_ok=True)
    environment = os.environ | STEADY | variables
    flags = ["-q", "--scan", "on", "--cpu", "off"]
    with LiveRecording(folder, program, habit, flags=flags, env=environment) as live:
        before = int(live.expect(r"freed (\d+)\n")[1])
        snapshot = take_snapshot(live, folder)
        live.send()
        after = int(live.expect(r"released (\d+)\n")[1])
        live.send()
        live.finish()
    return snapshot, before, after


def only_finding(profile):
    (finding,) = (each for each in profile.report()["findings"] if "remedy" in each)
    return finding


@pytest.mark.parametrize("allocator", [pytest.param("glibc", marks=pytest.mark.quick), *ALLOCATORS])
def test_the_pinning_line_is_named_and_remedies_return_what_was_said(program, tmp_path, allocator):
    preload = {"LD_PRELOAD": PRELOADS[allocator]}
    mixed, mixed_rss, mixed_released = observe(tmp_path / "mixed", program, "mixed", **preload)
    pinned = mixed.top("--metric", "pinned")
    assert pinned["make_session"] > 0.97 * sum(pinned.values()) > 40 * MIB
    assert pinned.get("make_table", 0) < 0.01 * sum(pinned.values())
    resident = mixed.top("--metric", "resident")
    assert resident["make_table"] == 20_000_000
    assert resident["make_session"] == 17778 * 400
    assert mixed_rss - mixed_released < 4 * MIB

    apart, apart_rss, apart_released = observe(tmp_path / "apart", program, "apart", **preload)
    if allocator == "mimalloc":  # whose remedy is a setting
        eager = {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_DECOMMIT_DELAY": "0"}
        _, apart_released, _ = observe(tmp_path / "eager", program, "apart", **preload, **eager)
    moving, releasing = only_finding(mixed), only_finding(apart)
    assert (moving["kind"], moving["name"]) == ("pinned", "make_session")
    assert moving["remedy"] == "move_line"
    assert moving["gain_bytes"] == pytest.approx(mixed_rss - apart_released, rel=0.1)
    assert (releasing["kind"], releasing["name"]) == ("retained", "make_scratch")
    assert releasing["remedy"] == "release"
    assert releasing["gain_bytes"] == pytest.approx(apart_rss - apart_released, rel=0.1)
    calls = {"glibc": "malloc_trim", "jemalloc": "purge", "tcmalloc": "ReleaseFree"}
    assert calls.get(allocator, "PURGE_DELAY") in releasing["text"]

    now = mixed.report()["processes"][0]["resident_at"]["end"]
    parts = ("pinned_bytes", "returnable_bytes", "padding_bytes", "huge_page_slack_bytes")
    assert sum(now[part] for part in parts) == now["allocator_bytes"]
    assert now["rss_bytes"] == pytest.approx(mixed_rss, rel=0.02)
    assert now["pinned_bytes"] == sum(pinned.values())


def test_one_arena_is_advised_where_a_trim_alone_returns_nothing(program, tmp_path):
    snapshot, before, after = observe(tmp_path / "many", program, "arenas")
    finding = only_finding(snapshot)
    assert finding["remedy"] == "one_arena"
    assert before - after < 4 * MIB
    _, _, after = observe(tmp_path / "one", program, "arenas", MALLOC_ARENA_MAX="1")
    assert finding["gain_bytes"] == pytest.approx(before - after, rel=0.1)


def test_untouched_memory_is_not_resident(program, tmp_path):
    profile = record(tmp_path, program, "untouched", flags=["--holders"], input="")
    assert max(profile.top().items(), key=lambda row: row[1])[0] == "reserve_block"
    for moment in ([], ["--at", "peak"], ["--at", "end"]):
        resident = profile.top("--metric", "resident", *moment)
        assert resident["make_table"] == 16 * MIB
        assert resident["map_sparsely"] == 8 * MIB
        assert resident["reserve_block"] <= 2 * MIB


def test_at_chooses_among_the_moments(program, tmp_path):
    profile = record(tmp_path, program, "mixed", flags=["--holders"], input="")
    at_peak = profile.top("--metric", "resident", "--at", "peak")
    assert at_peak["make_scratch"] > 0.85 * 142222 * 400
    assert "make_scratch" not in profile.top("--metric", "resident", "--at", "end")
    assert sum(profile.top("--metric", "pinned", "--at", "peak").values()) < MIB
    assert profile.top("--metric", "pinned")["make_session"] > 40 * MIB
    assert "near the highest RSS" in cairn("top", "--metric", "resident", profile.path).stdout
    refusal = cairn("top", "--metric", "pinned", "--from", "peak", profile.path, status=1)
    assert "--at can be peak" in refusal.stderr

    twice = Profile(tmp_path / "twice.cairn")
    cairn("merge", "-o", twice.path, profile.path, profile.path)
    doubled = twice.top("--metric", "resident", "--at", "peak")
    assert doubled["make_table"] == 2 * at_peak["make_table"]


def test_what_was_not_counted_proves_no_budget(program, tmp_path):
    profile = record(tmp_path, program, "mixed", flags=["--scan", "off"], input="")
    verdict = cairn("check", "--max", "pinned=1GiB", profile.path, status=1)
    assert "no pages were counted" in " ".join(verdict.stdout.split())


@pytest.mark.parametrize("heap", ["exact", "sampled", "off"])
def test_rss_has_budgets_in_every_mode(program, tmp_path, heap):
    profile = record(tmp_path, program, "mixed", flags=["--heap", heap], input="")
    own = int(re.match(r"freed (\d+)", profile.recording.stdout)[1])
    assert profile.top("--metric", "rss") == {"[pins_pages]": pytest.approx(own, rel=0.03)}
    cairn("check", "--max", "rss=120MiB", profile.path)
    cairn("check", "--max", "rss=60MiB", profile.path, status=1)
    cairn("check", "--base", profile.path, "--max-growth", "rss=1%", profile.path)
    assert "[pins_pages]" not in cairn("export", "--format", "folded", profile.path).stdout


def read_pss(pid):
    return 1024 * int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])


@pytest.mark.parametrize(
    "heap", ["exact", pytest.param("off", marks=pytest.mark.needs("perf_events"))]
)
def test_shared_pages_count_once(program, tmp_path, heap):
    with LiveRecording(tmp_path, program, "workers", flags=["-q", "--heap", heap]) as live:
        live.expect("shared")
        parent = live.recorder
        while Path(f"/proc/{parent}/comm").read_text() != "pins_pages\n":
            (parent,) = children_of(parent)
        kernels = sum(map(read_pss, [parent, *children_of(parent)]))

        def has_read_all():
            rows = take_snapshot(live, tmp_path).report()["processes"]
            points = json.loads(cairn("timeline", "--json", tmp_path / "now.cairn").stdout)[
                "points"
            ]
            return len(rows) == 5 and (points[-1]["rss_bytes"] or 0) > 0.97 * kernels

        wait_until(has_read_all)
        live.send()
        live.finish()
    top = json.loads(
        cairn("top", "--json", "--by", "process", "--metric", "rss", live.profile.path).stdout
    )
    assert 64 * MIB < kernels < 80 * MIB
    assert top["total"] == pytest.approx(kernels, rel=0.05)
    assert len(top["rows"]) == 5
    assert sum(row["max_rss_bytes"] for row in live.profile.report()["processes"]) > 250 * MIB
    chart = json.loads(cairn("timeline", "--json", "--metric", "rss", live.profile.path).stdout)
    parts = {band["name"]: max(band["values"]) for band in chart["holders"]}
    assert parts["[shared memory]"] == pytest.approx(32 * MIB, abs=4 * MIB)
    text = cairn("timeline", "--metric", "rss", live.profile.path).stdout
    assert "RSS over time · by part" in text


def test_rss_is_known_where_the_heap_is_not_seen(tmp_path):
    source, output = PROGRAMS / "pins_pages.c", tmp_path / "static"
    static = compile_program(source, output, "-static", "-pthread")
    with LiveRecording(tmp_path, "sh", "-c", f"{static} mixed; true") as live:
        own = int(live.expect(r"freed (\d+)\n")[1])

        def has_read_it():
            rows = take_snapshot(live, tmp_path).report()["processes"]
            return max(row["max_rss_bytes"] for row in rows) > 0.98 * own

        wait_until(has_read_it)
        live.send("\n\n")
        live.finish()
    assert live.profile.top("--metric", "rss")["[static]"] == pytest.approx(own, rel=0.03)
