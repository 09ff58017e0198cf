"""The metrics mapped and mapped_files."""

import os
from collections import Counter

import pytest

from harness import ALLOCATORS, PROGRAMS, compile_program, record

MIB = 1 << 20


@pytest.fixture(scope="module")
def mapper(tmp_path_factory):
    output = tmp_path_factory.mktemp("mapper") / "mapper"
    return compile_program(PROGRAMS / "mapper.c", output, "-O0")


def holders(profile, metric):
    """The MiB that each function holds, apart from the mapping that makes the highest point."""
    found = Counter()
    for names, size in profile.stacks(metric).items():
        found[names[-1]] += size / MIB
    assert found.pop("last") == 100
    return found


@pytest.mark.quick
@pytest.mark.parametrize(
    ("way", "anonymous", "files"),
    [
        ("plain", {"first": 8}, {}),
        ("unmap", {}, {}),
        ("unmap_parts", {"first": 5}, {}),
        ("grow", {"remap": 20}, {}),
        ("shrink", {"remap": 3}, {}),
        ("fail", {"first": 8}, {}),
        ("reserve", {"protect": 3}, {}),
        ("forbid", {"first": 6}, {}),
        ("fixed", {"first": 5, "second": 2}, {}),
        ("file", {"first": 5}, {"second": 2}),
        ("break", {"first": 8, "move_break": 4}, {}),
    ],
)
def test_mappings(way, anonymous, files, mapper, tmp_path):
    profile = record(tmp_path, mapper, way)
    assert holders(profile, "mapped") == anonymous
    assert holders(profile, "mapped_files") == files
    report = profile.report()
    assert report["mapped_peak_bytes"] == (sum(anonymous.values()) + 100) * MIB
    assert (report["peak_bytes"], profile.warnings()) == (0, [])


@pytest.mark.parametrize("library", ["", *ALLOCATORS.values()])
def test_an_allocators_mappings_count_only_as_heap(library, mapper, tmp_path):
    profile = record(tmp_path, mapper, "heap", env=os.environ | {"LD_PRELOAD": library})
    assert holders(profile, "mapped") == {"first": 8}
    assert profile.total("peak", "use_heap") == (200 + 3 * 64) * MIB + 996 * 50000
