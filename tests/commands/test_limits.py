"""The agent stays within the limits that a program has alone: its stack, memory and mappings."""

import os
import pwd
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, CAIRN, PROGRAMS, ROOT, Profile, compile_program, record, run

MIB = 1 << 20
MOST_STACK_BYTES = 768


@pytest.fixture(scope="module")
def folder():
    """Every user can read it, and it has a copy of Cairn."""
    with tempfile.TemporaryDirectory(prefix="cairn-limits-") as name:
        shutil.copy(CAIRN, name)
        shutil.copytree(BUILD / "lib", Path(name) / "lib")
        for program in ("stack_use", "near_limits"):
            flags = [f"-I{ROOT / 'include'}", "-Wl,-z,now"]
            compile_program(PROGRAMS / f"{program}.c", Path(name) / program, *flags)
        run("chmod", "-R", "a+rwX", name)
        yield Path(name)


def usage(result):
    return [int(word) for word in result.stdout.split()]


def check_exact(profile, allocations):
    assert profile.totals("allocate") == (allocations, 10 * allocations, 0)
    assert profile.report()["lost_events"] == 0


@pytest.mark.parametrize(
    ("action", "place"),
    [
        pytest.param("allocate", "main", marks=pytest.mark.quick),
        ("allocate", "thread"),
        ("allocate", "child"),
        *((action, "child") for action in ("map", "annotate", "spawn", "exec", "start", "filter")),
    ],
)
def test_hooks_need_little_of_the_stack(folder, tmp_path, action, place):
    command = [folder / "stack_use", action, place]
    (alone,) = usage(run(*command))
    profile = record(tmp_path, *command, flags=["--cpu=off"])
    assert usage(profile.recording)[0] <= alone + MOST_STACK_BYTES
    if action == "allocate":
        assert profile.total("allocs", "allocate") == 40000


def test_a_quiet_thread_costs_little_address_space_and_no_mapping(folder, tmp_path):
    threads = 1000
    command = [folder / "near_limits", "threads", threads, 1, 0, "usage"]
    mappings, kib, _ = usage(run(*command))
    profile = record(tmp_path, *command, flags=["--cpu=off"])
    more_mappings, more_kib, _ = usage(profile.recording)
    assert more_mappings - mappings < 64
    assert more_kib - kib < 4096 + 28 * threads
    check_exact(profile, threads)


def test_a_limit_that_the_program_sets_finds_the_agent_small(tmp_path):
    script = "ulimit -v 10000000; while read -r a b _; do [ $a = VmSize: ] && echo $b; done"
    command = ["sh", "-c", script + " </proc/$$/status; :"]
    (alone,) = usage(run(*command))
    assert usage(record(tmp_path, *command, flags=["--cpu=off"]).recording)[0] < alone + 4096


@pytest.mark.parametrize("way", ["malloc", "mmap", "stack"])
def test_the_agent_gives_way_and_stays_exact(folder, tmp_path, way):
    """The threads' rings have grown, and the program then needs more than is left beside them."""
    steps = ["threads", 12, 20000, 0, "room", 2, way, 6, "busy", 20000]
    check_exact(record(tmp_path, folder / "near_limits", *steps), 13 * 20000)


@pytest.mark.parametrize("spare_mib", [8, 16])
def test_a_growing_ring_takes_no_room_from_another_thread(folder, tmp_path, spare_mib):
    steps = ["room", 1024 + spare_mib, "contend", 1024, 24]
    check_exact(record(tmp_path, folder / "near_limits", *steps), 24 * 20000)


def test_deep_stacks_pass_through_a_ring_that_cannot_grow(folder, tmp_path):
    profile = record(tmp_path, folder / "near_limits", "room", 8, "threads", 1, 100, 3000)
    check_exact(profile, 100)
    stacks = [names for names in profile.stacks("allocs") if "allocate" in names]
    assert [(names.count("allocate"), "work" in names) for names in stacks] == [(3001, True)]


def as_ordinary_user(limit):
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))}
    if os.getuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return options


@pytest.mark.parametrize("limit", [4 * MIB, 8 * MIB])
def test_mlockall_locks_only_the_programs_memory(folder, limit):
    """Under the lower limit, the program fits and the program with the agent does not."""
    limit = min(limit, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1])
    options = as_ordinary_user(limit) | {"env": {"PATH": os.defpath}}
    command = [folder / "near_limits", "lock", "threads", 4, 20000, 0, "usage", "malloc", 1]
    _, _, locked = usage(run(*command, **options))
    profile = Profile(folder / f"{limit}.cairn")
    result = run(folder / "cairn", "record", "-o", profile.path, "--", *command, **options)
    assert usage(result)[2] == pytest.approx(locked, abs=64)
    check_exact(profile, 4 * 20000)
