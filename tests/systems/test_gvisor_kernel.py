"""The corpus under gVisor, which imitates Linux for Google Cloud Run and other sandboxes."""

import os

import guest
import pytest

from harness import BUILD, PROGRAMS, compile_program, run, share
from test_corpus import SOURCES, Program, check_totals

MORE = """
record sampled --sample-bytes=1 -- {fork_raw}
record timers --cpu timer -- {work} threads
record other_user -- setpriv --reuid=65534 {entry_points}
mkfifo /tmp/input
cairn record -q -o /tmp/live.cairn -- sh -c 'echo >/tmp/ready; read line' 0<>/tmp/input &
until [ -e /tmp/ready ]; do sleep 0.1; done
try snapshot cairn snapshot -o snapshot.cairn $!
try stranger setpriv --reuid=65534 cairn snapshot -o /tmp/stolen.cairn $!
echo >/tmp/input; wait
"""


@pytest.fixture(scope="module")
def programs():
    """In a folder that every user can read, and that the guest's /tmp does not hide."""
    folder = BUILD / "gvisor"
    folder.mkdir(exist_ok=True)
    return {name: Program(source, folder) for name, source in SOURCES.items()}


@pytest.fixture(scope="module")
def results(programs, tmp_path_factory):
    paths = {name: program.path for name, program in programs.items()}
    work = compile_program(PROGRAMS / "cpu_work.c", BUILD / "gvisor/work", "-fno-builtin")
    script = "cd $(mktemp -d)" + guest.script(paths, MORE.format(work=work, **paths))
    runsc = ["runsc", f"--root={tmp_path_factory.mktemp('state')}", "--network=none"]
    command = [*runsc, "--ignore-cgroups", "do", "sh", "-c", script]
    console = run(*command, env={"PATH": f"{BUILD}:{os.environ['PATH']}"}, timeout=3600).stdout
    return guest.Results(console, tmp_path_factory.mktemp("results"))


@pytest.mark.parametrize("name", SOURCES)
def test_corpus(results, programs, name):
    results.check(programs[name])


def test_a_sampled_heap_follows_forks(results, programs):
    check_totals(results.profile("sampled"), programs["fork_raw"].expected)


def test_timers_take_samples_only_when_asked(results):
    assert any("--cpu timer" in text for text in results.profile("no_eintr").report()["warnings"])
    assert share(results.profile("timers"), "three_quarters") > 0.5


def test_a_program_may_change_its_user(results, programs):
    check_totals(results.profile("other_user"), programs["entry_points"].expected)


def test_only_the_owner_gets_a_snapshot(results):
    assert results.profile("snapshot").report()["allocations"] > 0
    assert "another user's" in results.read("stranger.err")
