"""Every heap metric, to the byte, on small programs whose answer is known."""

import json
import re
import time

import pytest

from harness import PROGRAMS, ROOT, cairn, compile_program, record

SCENARIOS = ROOT / "tests" / "scenarios"


def build_and_record(folder, source):
    return record(folder, compile_program(source, folder / source.stem))


def by_function(profile, metric):
    return {name: value for name, value in profile.top("--metric", metric).items() if value}


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return build_and_record(tmp_path_factory.mktemp("known"), PROGRAMS / "known_heap.c")


ONCE = {"hold_early": 1000, "start_small": 3000, "grow": 200000, "make_peak": 5000}
ONCE |= {"nearly_peak": 204999}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("metric", "key", "expected"),
    [
        ("peak", "peak_bytes", {"hold_early": 1000, "grow": 200000, "make_peak": 5000}),
        ("leaked", "leaked_bytes", {"hold_early": 1000, "nearly_peak": 204999}),
        ("allocs", "allocations", dict.fromkeys(ONCE, 1) | {"churn": 50, "interleave": 20}),
        ("bytes", "allocated_bytes", ONCE | {"churn": 3200, "interleave": 170}),
        (
            "temporary",
            "temporary_allocations",
            {"churn": 50, "interleave": 10, "start_small": 1, "make_peak": 1},
        ),
    ],
)
def test_metric(known, metric, key, expected):
    assert by_function(known, metric) == expected
    assert known.report()[key] == sum(expected.values())


@pytest.mark.quick
def test_nothing_to_warn_of(known):
    assert known.warnings() == []


@pytest.mark.quick
def test_histograms(known):
    histograms = known.report()["histograms"]
    assert {(row["min"], row["max"]): row["count"] for row in histograms["sizes"]} == {
        (0, 8): 10,
        (9, 16): 10,
        (33, 64): 50,
        (513, 1024): 1,
        (2049, 4096): 1,
        (4097, 8192): 1,
        (131073, 262144): 2,
    }
    assert sum(row["count"] for row in histograms["lifetimes"]) == 73  # the blocks freed


def timed(folder, name):
    """The profile, and a number of milliseconds that no block can have outlived."""
    program = compile_program(SCENARIOS / f"{name}.c", folder / name)
    start = time.monotonic()
    return record(folder, program), (time.monotonic() - start) * 1000


# Cairn's clock is calibrated against the system's, which may be slewed meanwhile.
SECOND_AT_LEAST = 990


def test_spacetime(tmp_path):
    profile, elapsed = timed(tmp_path, "spacetime")
    assert 64 * SECOND_AT_LEAST <= profile.total("spacetime", "held_long") <= 64 * elapsed
    assert profile.total("spacetime", "held_to_exit") <= 200 * (elapsed - SECOND_AT_LEAST)
    assert profile.total("spacetime", "held_briefly") <= 100 * (elapsed - SECOND_AT_LEAST)


def test_phases(tmp_path):
    profile, elapsed = timed(tmp_path, "phases")
    assert by_function(profile, "peak") == {"load": 10_000_000, "spike": 50_000_000}
    assert 3 * SECOND_AT_LEAST <= profile.total("spacetime", "load") / 10_000_000 <= elapsed
    assert profile.total("spacetime", "spike") / 50_000_000 <= elapsed - 3 * SECOND_AT_LEAST
    peak_at = profile.report()["peak_seconds"] * 1000
    assert SECOND_AT_LEAST <= peak_at <= elapsed - 2 * SECOND_AT_LEAST
    lifetimes = profile.report("--focus", "^load$")["histograms"]["lifetimes"]
    assert sum(row["count"] for row in lifetimes if row["min"] > 10**9) == 1000


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return build_and_record(tmp_path_factory.mktemp("edges"), PROGRAMS / "entry_edges.cpp")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("function", "allocs", "size"),
    [
        ("c_functions", 9, 111_111_111),
        ("copied_text", 2, 16),
        ("no_bytes", 4, 0),
        ("over_aligned", 3, 111),
        ("refused", 0, 0),
        ("failed_realloc", 1, 70),
        ("make_reserve", 1, 300),
        ("free_reserve", 1, 5),
        ("after_bad_alloc", 1, 33),
    ],
)
def test_entry_point(edges, function, allocs, size):
    assert edges.totals(function) == (allocs, size, 0)


def test_failed_new_counts_only_its_exceptions_and_handler(edges):
    assert edges.total("allocs", "__cxa_allocate_exception") == 2
    assert edges.total("allocs", "failed_new") == 3
    assert edges.total("leaked", "failed_new") == 0


def test_thread_names(tmp_path):
    profile = build_and_record(tmp_path, PROGRAMS / "named_threads.c")
    for name in ("io", "parser", "two words", "first"):
        assert profile.total("bytes", "work", "--thread", name) == 1000 * len(name)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    query = "SELECT group_concat(hex(value)) FROM generate_series(1, 5000) GROUP BY value % 50"
    return record(tmp_path_factory.mktemp("real"), "sqlite3", ":memory:", query)


def count_balanced(node):
    assert node["value"] == node["self"] + sum(child["value"] for child in node["children"])
    return 1 + sum(map(count_balanced, node["children"]))


@pytest.mark.parametrize("metric", ["peak", "leaked", "allocs", "bytes", "temporary", "spacetime"])
@pytest.mark.parametrize("options", ["", "--callers", "--threshold 0 --lines", "--depth 3"])
def test_children_and_self_make_the_parent(real, metric, options):
    words = ["tree", "--json", "--metric", metric, *options.split(), real.path]
    tree = json.loads(cairn(*words).stdout)
    assert count_balanced(tree["root"]) > 3
    assert tree["root"]["value"] == tree["total"] == sum(real.stacks(metric).values())


def test_counts_hold_in_a_ledger_large_enough_to_be_prefetched(tmp_path):
    stacks, passes = 70_000, 3
    program = compile_program(ROOT / "bench/workloads/branch.c", tmp_path / "branch")
    profile = record(tmp_path, program, str(stacks), str(passes))
    assert by_function(profile, "allocs") == {"descend": stacks * passes}
    assert by_function(profile, "temporary") == {"descend": stacks * passes}
    assert by_function(profile, "peak") == {"descend": 32}
    by_address = cairn("export", "--format", "gperftools-heap", profile.path).stdout
    assert re.findall(r"(?m)^ *0: +0 \[ *(\d+):", by_address) == [str(passes)] * stacks
