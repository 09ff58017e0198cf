"""A program is followed however it is started, and a start that fails leaves no process."""

import pytest

from harness import PROGRAMS, cairn, compile_program, record
from machine import require


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    return compile_program(PROGRAMS / "launches.c", tmp_path_factory.mktemp("launch") / "launches")


@pytest.mark.quick
@pytest.mark.parametrize(
    "way", ["SYS_execve", "SYS_execveat", "libc_handle", "wordexp", "pidfd_spawn", "pidfd_spawnp"]
)
def test_with_an_empty_environment(way, launches, tmp_path):
    if way.startswith("pidfd_"):
        require("libc_function", way)
    report = record(tmp_path, launches, way).report()
    assert all(row["heap_seen"] for row in report["processes"])
    assert [row["peak_bytes"] for row in report["processes"]].count(5_000_000) == 1


@pytest.fixture(scope="module")
def second_libc(tmp_path_factory):
    return compile_program(PROGRAMS / "second_libc.c", tmp_path_factory.mktemp("libc") / "second")


@pytest.mark.parametrize(
    "way", ["execve", "execvp", "execl", "execle", "fexecve", "posix_spawn", "system", "popen"]
)
def test_through_a_second_libc(way, second_libc, tmp_path):
    report = record(tmp_path, second_libc, way, flags=["--cpu=off"]).report()
    assert [row["peak_bytes"] for row in report["processes"]].count(5_000_000) == 1


@pytest.mark.needs("perf_events")
@pytest.mark.parametrize("way", ["failed_spawn", "failed_vfork", "failed_helper"])
def test_no_phantom_process(way, launches, tmp_path):
    profile = record(tmp_path, launches, way, flags=["--cpu=perf"])
    report = profile.report()
    assert [row["heap_seen"] for row in report["processes"]] == [True]
    assert not any("not seen" in text for text in report["warnings"])
    cairn("check", profile.path, "--max", "peak=1MiB")


def test_mappings_through_syscall(launches, tmp_path):
    assert record(tmp_path, launches, "maps").report()["mapped_peak_bytes"] == 3 << 20
