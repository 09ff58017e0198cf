"""The program's own allocator stays in use, is named, and is counted like any other."""

import os

import pytest

from harness import ALLOCATORS, PROGRAMS, compile_program, record, run

SOURCE = PROGRAMS / "allocator_calls.cpp"


def check(folder, allocator, *flags, preload=""):
    program = compile_program(SOURCE, folder / SOURCE.stem, *flags)
    environment = os.environ | {"LD_PRELOAD": preload}
    profile = record(folder, program, env=environment)
    assert profile.recording.stdout == run(program, env=environment).stdout == f"{allocator}\n"
    assert allocator in profile.recording.stderr

    report = profile.report()
    assert [row["allocator"] for row in report["processes"]] == [allocator]
    assert report["warnings"] == []
    assert report["mapped_peak_bytes"] == 0
    assert profile.totals("standard_calls") == (7, 7_654_321, 7_600_000)
    if allocator != "glibc":
        assert profile.totals(f"{allocator}_calls") == (5, 54321, 50000)
    if allocator == "jemalloc":
        assert profile.totals("resize_in_place") == (2, 210, 110)


def test_glibc(tmp_path):
    check(tmp_path, "glibc")


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_preloaded(tmp_path, allocator):
    check(tmp_path, allocator, preload=ALLOCATORS[allocator])


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-pie -no-pie"])
def test_linked(tmp_path, allocator, flags):
    check(tmp_path, allocator, "-Wl,--no-as-needed", f"-l:{ALLOCATORS[allocator]}", *flags.split())
