"""Most events have no time stamp. Figures must be those of a ledger with one order for all."""

import json

import pytest

from harness import PROGRAMS, cairn, compile_program, record

LARGE = 1 << 20
RACE_BYTES = 16 << 10
METRICS = ("allocs", "bytes", "leaked", "temporary", "peak")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("order") / "own_ledger"
    return compile_program(PROGRAMS / "own_ledger.c", output, "-pthread")


def assert_own_account(profile, metrics):
    lines = [line.split() for line in profile.recording.stdout.splitlines()]
    assert len(lines) == 4
    for index, metric in enumerate(metrics):
        stacks = profile.stacks(metric)
        for function, *figures in lines:
            found = sum(value for stack, value in stacks.items() if function in stack)
            assert (function, metric, found) == (function, metric, int(figures[index]))


@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.quick), 12])
def test_threads_that_take_turns_have_an_exact_peak(program, tmp_path, threads):
    profile = record(tmp_path, program, "turns", threads, threads)
    assert_own_account(profile, METRICS)
    report = profile.report()
    assert (report["peak_exact"], report["peak_margin_bytes"]) == (True, 0)
    assert report["spacetime_margin"] <= sum(profile.stacks("spacetime").values()) / 100


@pytest.mark.parametrize(("threads", "cpu"), [(2, "auto"), (3, "timer"), (40, "off")])
def test_threads_that_race_have_exact_totals(program, tmp_path, threads, cpu):
    profile = record(tmp_path, program, "race", threads, threads, flags=["--cpu", cpu])
    assert_own_account(profile, METRICS[:-1])
    assert profile.warnings() == []


@pytest.mark.parametrize(("mode", "blocks"), [("phases", 1), ("overlap", 2)])
@pytest.mark.parametrize("threads", [2, 4])
def test_only_what_overlaps_adds_up(program, tmp_path, mode, blocks, threads):
    profile = record(tmp_path, program, mode, threads, 1)
    assert profile.total("peak", "take_large") == blocks * LARGE
    report = profile.report()
    margin = report["peak_margin_bytes"]
    assert margin <= (threads + 1) * RACE_BYTES
    assert report["peak_exact"] == (margin == 0)

    def verdict(limit):
        checked = cairn("check", "--json", f"--max=peak={limit}", profile.path, status=None)
        return json.loads(checked.stdout)["verdict"]

    peak = report["peak_bytes"]
    assert [verdict(peak - margin - 1), verdict(peak + margin)] == ["broken", "kept"]
    assert verdict(peak) == ("unproven" if margin else "kept")
    # Both sides have the margin, and the allowed share of the base has its share of it.
    growth = f"--max-growth=peak={200.1 * margin / peak:.6f}%"
    checked = cairn("check", "--json", "--base", profile.path, growth, profile.path, status=None)
    assert json.loads(checked.stdout)["verdict"] == ("unproven" if margin else "kept")
    assert ("±" in cairn("top", profile.path).stdout) == (margin > 0)
