"""A recording is not lost when the recorder lacks memory, threads, descriptors or disk space."""

import os
import re

import pytest

from harness import BUILD, CAIRN, PROGRAMS, Profile, cairn, compile_program, run, unless_sanitized
from live import public_copies
from machine import require

LIMITS_MEMORY = unless_sanitized("a sanitizer needs terabytes of address space")


@pytest.fixture(scope="module")
def many_stacks(tmp_path_factory):
    output = tmp_path_factory.mktemp("resources") / "many_stacks"
    return compile_program(PROGRAMS / "many_stacks.c", output, "-O0")


def under_limit(limit, *command, **options):
    return run("bash", "-c", f'ulimit {limit} && exec "$@"', "bash", *command, **options)


@LIMITS_MEMORY
@pytest.mark.parametrize("limit", ["-v 100000", "-d 20000"])
def test_out_of_memory(many_stacks, tmp_path, limit):
    profile = Profile(tmp_path / "p.cairn")
    result = under_limit(limit, CAIRN, "record", "-o", profile.path, many_stacks, 300000, status=7)
    assert result.stdout == "finished\n"
    assert "cairn: the recorder ran out of memory" in result.stderr
    assert 1000 < profile.total("allocs", "descend") < 300000
    verdict = cairn("check", "--max", "peak=1GiB", profile.path, status=None)
    assert verdict.returncode != 0
    assert "UNPROVEN" in verdict.stdout


@LIMITS_MEMORY
@pytest.mark.parametrize("limit", ["-v 100000", "-d 20000", "-S -d 4000", "-S -n 8"])
def test_small_recording_is_whole(many_stacks, tmp_path, limit):
    profile = Profile(tmp_path / "p.cairn")
    under_limit(limit, CAIRN, "record", "-o", profile.path, many_stacks, 500, status=7)
    assert profile.total("allocs", "descend") == 500
    cairn("check", "--max", "peak=1GiB", profile.path)


@pytest.mark.quick
@pytest.mark.parametrize("flags", [[], ["--in-place"]])
def test_program_keeps_its_limits(tmp_path, flags):
    command = [CAIRN, "record", "-q", *flags, "-o", tmp_path / "p", "sh", "-c", "ulimit -n"]
    assert under_limit("-S -n 50", *command).stdout == "50\n"


@pytest.mark.parametrize("limit", ["-n 16", pytest.param("-d 6000", marks=LIMITS_MEMORY)])
def test_refusal_comes_first_and_names_the_limit(tmp_path, limit):
    result = under_limit(limit, CAIRN, "record", "-o", tmp_path / "p", "echo", "ran", status=125)
    assert f"`ulimit {limit[:2]}`" in result.stderr
    assert result.stdout == ""


def test_more_processes_than_descriptors(tmp_path):
    profile = Profile(tmp_path / "p.cairn")
    # All the children wait at once, for the lock that the shell holds.
    script = (
        "exec 3< .; flock 3; for i in $(seq 60); do flock -s . true 3<&- & done; exec 3<&-; wait"
    )
    command = [CAIRN, "record", "--cpu", "off", "-o", profile.path, "bash", "-c", script]
    under_limit("-n 40", *command, cwd=tmp_path)
    cairn("check", "--max", "peak=1GiB", profile.path)


@pytest.mark.needs("root")
@unless_sanitized("a sanitizer starts threads of its own")
def test_few_threads(many_stacks):
    user = 3000000000 + os.getpid()  # who has no other processes
    switch = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    with public_copies(many_stacks) as (command, program):
        folder = command.parent
        folder.chmod(0o777)
        profile = Profile(folder / "p.cairn")
        words = [command, "record", "-o", profile.path, program, 10]
        refused = run(*switch, "prlimit", "--nproc=4", *words, status=125)
        assert "`ulimit -u`" in refused.stderr
        assert refused.stdout == ""
        assert "few threads" in run(*switch, "prlimit", "--nproc=8", *words, status=7).stderr
        assert profile.total("allocs", "descend") == 10


@LIMITS_MEMORY
def test_drop_in_out_of_memory(many_stacks, tmp_path):
    settings = [f"LD_PRELOAD={BUILD}/lib/cairn/libprofiler.so", f"HEAPPROFILE={tmp_path}/h"]
    result = under_limit("-d 30000", "env", *settings, many_stacks, 300000, status=7)
    assert "cairn: the recorder ran out of memory" in result.stderr
    assert 1000 < Profile(tmp_path / "h.0001.heap.cairn").total("allocs", "descend") < 300000


def rescued(result, cause):
    """The profile that went elsewhere, after the summary was printed."""
    assert "Heap   peak" in result.stderr
    message = re.search(rf"cairn: .*{cause}.*; saved the profile as (.*) instead", result.stderr)
    return Profile(message[1])


@pytest.mark.parametrize(("program_status", "status"), [(0, 125), (3, 3)])
def test_full_device(tmp_path, program_status, status):
    command = ["record", "-o", "/dev/full", "sh", "-c", f"exit {program_status}"]
    result = cairn(*command, status=status, env={**os.environ, "TMPDIR": tmp_path})
    profile = rescued(result, "No space left")
    assert os.path.dirname(profile.path) == str(tmp_path)
    assert profile.report()["status"] == program_status


def test_full_disk(tmp_path):
    namespace = ["unshare", "--map-root-user", "--mount"]
    require("namespaces", *namespace[1:])
    script = """
        mkdir "$1/full" && mount -t tmpfs -o size=4k none "$1/full" && cd "$1/full" || exit
        echo older > old.cairn
        TMPDIR=$1 "$0" record -o old.cairn true; echo $?; ls -A; cat old.cairn
    """
    result = run(*namespace, "sh", "-c", script, CAIRN, tmp_path)
    assert rescued(result, "No space left").report()["status"] == 0
    assert result.stdout == "125\nold.cairn\nolder\n"


def test_soft_limit_on_file_size(tmp_path):
    command = ["env", f"TMPDIR={tmp_path}", CAIRN, "record", "-o", tmp_path / "p", "true"]
    result = under_limit("-S -f 0", *command, status=125)
    assert rescued(result, "too large").report()["status"] == 0
