"""cairn timeline, and --at, --from, --to and --pool in the other reading commands."""

import json
import os
import pty
import re
import subprocess

import pytest

from harness import CAIRN, PROGRAMS, ROOT, cairn, compile_program, record

SCENARIOS = ROOT / "tests" / "scenarios"
OLD_PROFILE = ROOT / "tests/fixtures/profiles/version-1.cairn"


def as_json(command, profile, *options):
    return json.loads(cairn(command, "--json", *options, profile.path).stdout)


def as_text(command, profile, *options, width=80):
    return cairn(command, *options, profile.path, env={**os.environ, "COLUMNS": str(width)}).stdout


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("chapters") / "chapters"
    return compile_program(PROGRAMS / "chapters.c", output, "-I", ROOT / "include")


@pytest.fixture(scope="module")
def chapters(program):
    return record(program.parent, program)


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def phases(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phases")
    return record(folder, compile_program(SCENARIOS / "phases.c", folder / "phases", request.param))


def test_space_time_follows_the_clock(tmp_path):
    profile = record(tmp_path, compile_program(SCENARIOS / "spacetime.c", tmp_path / "spacetime"))
    places = profile.top("--metric", "spacetime")
    assert places["held_long"] > 0.95 * sum(places.values())
    # The block lives from the first allocation to the end: a second, and more on a busy machine.
    points = as_json("timeline", profile)["points"]
    allocated = next(point["seconds"] for point in points if point["heap_bytes"])
    seconds = profile.report()["processes"][0]["end_seconds"] - allocated
    assert seconds > 0.99
    assert places["held_long"] == pytest.approx(64_000 * seconds, rel=0.05)

    part = as_json(
        "top",
        profile,
        "--metric",
        "spacetime",
        "--from",
        allocated + 0.25,
        "--to",
        allocated + 0.75,
    )
    length = part["span"]["to_seconds"] - part["span"]["from_seconds"]
    assert part["total"] == pytest.approx(64_000 * length, rel=0.001)


def test_the_peak_of_an_instant_is_kept_with_its_stack(phases):
    timeline = as_json("timeline", phases)
    (point,) = (point for point in timeline["points"] if point["peak"])
    assert point["heap_bytes"] == timeline["peak"]["bytes"] == 60_000_000
    assert point["where"][-2:] == timeline["peak"]["where"][-2:] == ["main", "spike"]
    assert phases.top("--at", "peak") == {"spike": 50_000_000, "load": 10_000_000}
    assert "↑ peak, in spike" in phases.recording.stderr


def test_a_sleep_is_a_phase(phases):
    timeline = as_json("timeline", phases)
    names = [phase["function"] for phase in timeline["phases"]]
    # A busy machine can hold the program up in the other two for long enough to make a phase.
    assert [name for name in names if name not in ("main", "spike")] == ["load", "idle"]
    asleep = timeline["peak"]["seconds"] + 1
    assert "idle" in min(timeline["points"], key=lambda p: abs(p["seconds"] - asleep))["where"]
    assert phases.top("--at", asleep) == {"load": 10_000_000}
    (thread,) = as_json("timeline", phases, "--at", asleep)["at"]["threads"]
    assert thread["state"] == "blocked" and "idle" in thread["where"]
    assert re.search(
        r"blocked +phases.*\n.*← idle ← main",
        as_text("timeline", phases, "--at", asleep, width=120),
    )

    wall = as_json(
        "top",
        phases,
        "--metric",
        "wall",
        "--focus",
        "^idle$",
        "--from",
        asleep - 0.5,
        "--to",
        asleep + 0.5,
    )
    assert wall["total"] == wall["unfiltered_total"] > 0


@pytest.mark.parametrize("width", [60, 80, 200])
def test_the_chart_fits_and_never_hides_the_spike(phases, width):
    lines = as_text("timeline", phases, "--at", "peak", width=width).splitlines()
    assert max(map(len, lines)) <= width
    assert re.fullmatch(r" +57\.2 MiB ┤ +█+", next(line for line in lines if "┤" in line))
    assert any(re.match(r"  ██ +47\.7 MiB .* spike", line) for line in lines)
    assert any(re.match(r"  ▒▒ +9\.5 MiB .* load", line) for line in lines)


def test_the_chart_has_colour_on_a_terminal(chapters):
    controller, terminal = pty.openpty()
    command = [CAIRN, "timeline", "--height", "4", chapters.path]
    with subprocess.Popen(command, stdout=terminal, env={"TERM": "xterm"}):
        os.close(terminal)
        text = b""
        while b"Marks" not in text:
            text += os.read(controller, 65536)
    os.close(controller)
    assert "\033[36m█".encode() in text and "\033[33m▒".encode() in text


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--at loaded", {"load": 1_000_000}),
        ("--at round", {"load": 1_000_000, "grow": 100_000}),
        ("--at round#3", {"load": 1_000_000, "grow": 300_000}),
        ("--at round#2 --focus grow", {"grow": 200_000}),
        ("--at peak --process chapters", {"spike": 5_000_000, "load": 1_000_000, "grow": 300_000}),
        ("--at end", {"grow": 300_000}),
        ("--at 0", {}),
        ("--at round#2 --metric allocs", {"load": 1000, "grow": 2}),
        ("--from round --to spiked --metric bytes", {"grow": 200_000, "spike": 5_000_000}),
        ("--from round#3 --to spiked", {"spike": 5_000_000, "load": 1_000_000, "grow": 300_000}),
        ("--from loaded --to round#2", {"load": 1_000_000, "grow": 200_000}),
        ("--from spiked --to released --metric live", {"grow": 300_000}),
        ("--pool nodes", {"grow": 19_200}),
        ("--pool nodes --at round#2", {"grow": 12_800}),
        ("--pool nodes --at peak", {"grow": 19_200}),
        ("--pool nodes --from round --metric allocs", {"grow": 200}),
        ("--time-unit bytes --at 7.3M --focus grow", {"grow": 300_000}),
    ],
)
def test_instants_and_ranges(chapters, options, expected):
    assert chapters.top(*options.split()) == expected
    tree = as_json("tree", chapters, *options.split())
    assert tree["total"] == sum(expected.values())


def test_an_export_takes_an_instant(chapters):
    assert sum(chapters.stacks("live", "--at", "round#2").values()) == 1_200_000


def test_cpu_time_is_split_at_an_instant(chapters):
    before = as_json("top", chapters, "--metric", "cpu", "--to", "released")
    after = as_json("top", chapters, "--metric", "cpu", "--from", "released")
    assert before["span"]["to_seconds"] == after["span"]["from_seconds"]
    assert before["total"] + after["total"] <= as_json("top", chapters, "--metric", "cpu")["total"]
    assert (
        chapters.total("cpu", "compute", "--from", "released")
        > 0.8 * chapters.total("cpu", "compute")
        > 0
    )


def test_a_report_of_a_range_is_coherent(chapters):
    options = ("--from", "loaded", "--to", "round#3")
    report = chapters.report(*options)
    span, (process,) = report["span"], report["processes"]
    assert report["duration_seconds"] == pytest.approx(
        span["to_seconds"] - span["from_seconds"], abs=2e-6
    )
    assert span["from_seconds"] <= report["peak_seconds"] <= span["to_seconds"]
    assert (report["peak_bytes"], report["peak_exact"]) == (1_300_000, True)
    assert (report["allocations"], report["allocated_bytes"], report["live_bytes"]) == (
        3,
        300_000,
        1_300_000,
    )
    for key in ("peak_bytes", "peak_seconds", "allocations", "allocated_bytes", "leaked_bytes"):
        assert process[key] == report[key]
    assert (report["leaked_bytes"], report["histograms"], process["cross_check"]) == (
        None,
        {},
        None,
    )
    text = as_text("report", chapters, *options)
    assert "the nearest stored instants" in text and "peak 1.2 MiB" in text
    assert "at exit" not in text.lower()


def test_a_range_names_the_allocation_at_the_peak_only_if_that_lies_in_it(chapters):
    for end, is_named in ("round#3", False), ("released", True):
        options = ("--from", "loaded", "--to", end)
        assert ("peak, in spike" in as_text("report", chapters, *options)) == is_named
        assert ("reached by" in as_text("timeline", chapters, *options)) == is_named


def test_a_range_has_the_peaks_that_fall_between_its_instants(tmp_path):
    (tmp_path / "spikes.c").write_text("""
        #include <cairn.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        static void *volatile block;
        __attribute__((noipa)) static void spike(size_t size) {
            free(block = malloc(size));
            munmap(mmap(0, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
        }
        int main(void) {
            for (int i = 0; i < 300; i++) spike(1 << 24);
            cairn_mark("before");
            spike(8192);
            cairn_mark("after");
        }""")
    program = compile_program(tmp_path / "spikes.c", tmp_path / "spikes", f"-I{ROOT}/include")
    profile, span = record(tmp_path, program), ("--from", "before", "--to", "after")
    assert profile.total("mapped", "spike", *span) == 8192
    cairn("check", *span, "--max", "mapped=8192", "--max", "peak=8192", profile.path)
    verdict = cairn("check", *span, "--max", "peak=8191", profile.path, status=1).stdout
    assert "UNPROVEN" not in verdict


def test_pools_are_in_the_summary(chapters):
    assert chapters.report()["pools"] == [
        {
            "name": "nodes",
            "peak_bytes": 19_200,
            "allocations": 300,
            "allocated_bytes": 19_200,
            "live_bytes": 0,
        }
    ]
    assert "Pools  nodes: peak 18.8 KiB · 300 allocations" in chapters.recording.stderr
    assert chapters.report("--pool", "nodes")["peak_bytes"] == 19_200


@pytest.mark.quick
def test_marks_and_counters_are_on_the_timeline(chapters):
    timeline = as_json("timeline", chapters)
    names = ["loaded", "round", "round#2", "round#3", "spiked", "released", "computed"]
    assert [mark["name"] for mark in timeline["marks"]] == names
    (counter,) = timeline["counters"]
    assert (counter["name"], counter["values"][0], counter["values"][-1]) == ("rounds", None, 3)
    for index, instant in enumerate(timeline["instants"]):
        assert sum(holder["values"][index] for holder in timeline["holders"]) == instant["total"]
    text = as_text("timeline", chapters)
    assert re.search(r"^rounds +3 ┤", text, re.MULTILINE) and "round#2 at " in text


def test_the_axis_of_bytes_repeats(chapters, program, tmp_path):
    again = record(tmp_path, program)
    for options in (["--time-unit", "bytes"], ["--time-unit", "bytes", "--json"]):
        assert as_text("timeline", again, *options) == as_text("timeline", chapters, *options)


def test_a_tree_can_be_by_line(chapters):
    assert (
        as_json("tree", chapters, "--by", "line")
        == as_json("tree", chapters, "--lines")
        != as_json("tree", chapters)
    )


def test_a_focus_shows_both_shares(chapters):
    assert re.search(
        r"977 KiB +76\.9% +15\.9% +load", as_text("top", chapters, "--focus", "load|grow")
    )


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        ("top --at laoded", 1, "did you mean 'loaded'?"),
        ("top --at round#4", 1, "the last of that name is 'round#3'"),
        ("top --at 2h", 1, "after the end of the run"),
        ("top --at 5MiB", 1, "sizes need --time-unit bytes"),
        ("top --from spiked --to loaded", 1, "the range is empty"),
        ("top --to spiked --metric leaked", 1, "for the whole run only"),
        ("top --pool node", 1, "did you mean 'nodes'?"),
        ("top --pool nodes --metric cpu", 1, "a pool has no metric 'cpu'"),
        ("top --metric alloc", 1, "did you mean 'allocs'?"),
        ("top --process chapter", 1, "did you mean 'chapters'?"),
        ("top --thread chapter", 1, "did you mean 'chapters'?"),
        ("timeline --metric leaked", 1, "has no chart"),
        ("top --at 1s --from 0s", 2, "one or the other"),
        ("report --to spiked --histograms", 2, "whole run"),
        ("tree --by thread", 2, "a tree follows calls"),
        ("timeline --height 0", 2, "from 1 to"),
    ],
)
def test_what_cannot_be_answered_is_refused(chapters, arguments, status, advice):
    result = cairn(*arguments.split(), chapters.path, status=status)
    assert advice in result.stderr and not result.stdout


def test_an_older_profile_has_a_peak_and_an_end_but_no_timeline():
    for arguments in (["timeline"], ["top", "--at", "1ms"], ["report", "--from", "peak"]):
        assert "has no timeline" in cairn(*arguments, OLD_PROFILE, status=1).stderr
    for at, metric in (("peak", "peak"), ("end", "live")):
        assert (
            cairn("top", "--at", at, OLD_PROFILE).stdout
            == cairn("top", "--metric", metric, OLD_PROFILE).stdout
        )
