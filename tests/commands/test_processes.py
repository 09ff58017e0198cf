"""Process trees: who is followed, who started whom, and what adds up."""

import os
import signal
import sys
from pathlib import Path

import pytest

from harness import CAIRN, Profile, record, run, unless_sanitized
from live import LiveRecording, public_copies

SITE = "marked_site"
WAYS = ["fork", "vfork", "spawn", "system", "popen", "exec"]
MIB = 1 << 20

as_root = pytest.mark.needs("root")


def ancestry(rows, row):
    """The names from the first image down to this one."""
    parent = row["parent_image"]
    return [*([] if parent is None else ancestry(rows, rows[parent])), row["name"]]


@pytest.mark.quick
@pytest.mark.parametrize("first", [[], ["clearenv"]], ids=["kept", "cleared"])
@pytest.mark.parametrize("way", WAYS)
def test_child_is_followed(way, first, puppet, tmp_path):
    profile = record(tmp_path, puppet, *first, "hold", MIB, "say", way, f"hold {2 * MIB} say")
    parent_pid, _, child_pid, _ = map(int, profile.recording.stdout.split())
    report = profile.report()
    assert profile.warnings() == []
    rows = {row["image"]: row for row in report["processes"]}
    parent, child = (row for row in rows.values() if row["name"] == "puppet")
    assert (parent["pid"], child["pid"]) == (parent_pid, child_pid)
    shells = ["sh"] if way in ("system", "popen") else []
    assert ancestry(rows, child) == ["puppet", *shells, "puppet"]
    assert parent["ending"] == ("exec" if way == "exec" else "exit")
    assert (parent["peak_bytes"] // MIB, child["peak_bytes"]) == (1, 2 * MIB)
    assert profile.total("leaked", SITE) == 3 * MIB
    assert profile.total("peak", SITE) == (2 if way == "exec" else 3) * MIB


@pytest.mark.parametrize("way", WAYS)
def test_no_children(way, puppet, tmp_path):
    """The program is still followed through its own exec."""
    profile = record(tmp_path, puppet, "hold", 1, way, "hold 10 say", flags=["--no-children"])
    assert profile.recording.stdout
    assert profile.total("bytes", SITE) == (11 if way == "exec" else 1)
    assert len(profile.report()["processes"]) == (2 if way == "exec" else 1)
    assert profile.warnings() == []


@pytest.mark.parametrize("ending", ["exit 0", "_exit 0", "abort", "kill"])
@pytest.mark.parametrize("way", ["fork", "spawn"])
def test_children_in_turn_do_not_add_up(way, ending, puppet, tmp_path):
    sizes = range(1000, 1030)
    steps = [word for size in sizes for word in (way, f"hold {size} {ending}")]
    report = record(tmp_path, puppet, *steps).report()
    assert report["peak_bytes"] == max(sizes)
    assert [row["peak_bytes"] for row in report["processes"]] == [0, *sizes]


def test_children_at_once_add_up(puppet, tmp_path):
    os.mkfifo(tmp_path / "back")
    script = '"$0" hold 1000000 say wait 0<> back | "$0" wait hold 2000000 say > back'
    profile = record(tmp_path, "sh", "-c", script, puppet, cwd=tmp_path)
    assert profile.total("peak", SITE) == 3_000_000


def test_process_option_gives_that_ones_own_peak(puppet, tmp_path):
    profile = record(tmp_path, "sh", "-c", '"$0" hold 1000000 say; "$0" hold 2000000; :', puppet)
    smaller = profile.recording.stdout.split()[0]
    assert profile.total("peak", SITE) == 2_000_000
    assert profile.total("peak", SITE, "--process", smaller) == 1_000_000
    assert profile.total("bytes", SITE, "--process", "puppet") == 3_000_000
    assert profile.total("bytes", SITE, "--process", "sh") == 0


@unless_sanitized("that sampler is too slow to keep every sample")
def test_many_short_processes_are_folded(puppet, tmp_path):
    count = 1200
    script = f'for i in $(seq {count}); do "$0" churn 2 hold $(({MIB} + i)); done'
    profile = record(tmp_path, "sh", "-c", script, puppet)
    report = profile.report()
    assert profile.warnings() == []
    rows = [row for row in report["processes"] if row["name"] == "puppet"]
    assert len(rows) < sum(row["count"] for row in rows) == count
    assert max(row["peak_bytes"] for row in rows) == profile.total("peak", SITE) == MIB + count
    assert profile.total("allocs", SITE) == 3 * count
    assert profile.total("leaked", SITE) == sum(range(MIB + 1, MIB + 1 + count))


def test_waits_for_a_descendant(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "detach", "wait hold 5", "exit", 3) as live:
        live.expect("waiting for the processes.*Ctrl-C.*\n")
        live.send()
        assert live.finish(3) == ""
    assert live.profile.total("leaked", SITE) == 5
    assert live.profile.warnings() == []


def test_ctrl_c_ends_the_wait(puppet, tmp_path):
    steps = ["detach", "hold 5 say wait"]
    reader, writer = os.pipe()
    script = f'exec "$@" < /dev/fd/{reader}'
    command = ["sh", "-c", script, "sh", puppet, *steps]
    with LiveRecording(tmp_path, *command, terminal=True, pass_fds=[reader]) as live:
        live.expect(r"(?s)(?=.*\d+ \d+\n)(?=.*waiting for)")
        live.send("\x03")
        assert live.process.wait() == 0
        os.close(reader)
        os.close(writer)
    report = live.profile.report()
    assert report["processes"][-1]["ending"] == "running"
    assert any("still running" in warning for warning in report["warnings"])
    assert (live.profile.total("live", SITE), live.profile.total("leaked", SITE)) == (5, 0)


def test_nohup_keeps_the_wait_going(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "detach", "wait hold 5", launcher=["nohup"]) as live:
        live.expect("waiting for")
        os.kill(live.pid, signal.SIGHUP)
        live.send()
        live.finish()
    assert live.profile.total("leaked", SITE) == 5


def test_does_not_wait_for_the_shells_own_processes(puppet, tmp_path):
    """The `cat` is a child of Cairn from the start, and ends only after it."""
    script = 'exec "$0" record -q -o x.cairn "$1" detach "hold 5" 2> >(cat)'
    run("bash", "-c", script, CAIRN, puppet, cwd=tmp_path)
    profile = Profile(tmp_path / "x.cairn")
    assert profile.total("leaked", SITE) == 5
    assert profile.warnings() == []


@as_root
@pytest.mark.parametrize("way", WAYS)
def test_descendant_that_changed_user_is_followed(way, puppet, tmp_path):
    with public_copies(puppet) as (cairn, program):
        profile = Profile(tmp_path / "x.cairn")
        run(cairn, "record", "-o", profile.path, program, "nobody", way, "hold 5", cwd="/")
    assert profile.total("leaked", SITE) == 5


@as_root
def test_another_user_gets_nothing(puppet, tmp_path):
    knock = """
import socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
    caller.connect("\\0cairn-" + sys.argv[1])
    data, descriptors, *_ = socket.recv_fds(caller, 100, 1)
    print(len(data), len(descriptors))
"""
    nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
    with (
        public_copies(puppet) as (cairn, program),
        LiveRecording(tmp_path, program, "say", "wait", "hold", 5, cairn=cairn) as live,
    ):
        entries = Path(f"/proc/{live.pids()[0]}/environ").read_text().split("\0")
        environment = dict(entry.split("=", 1) for entry in entries if entry)
        name = environment["CAIRN_RECORDING"][:16]
        assert run(sys.executable, "-c", knock, name).stdout == "16 1\n"
        assert run(sys.executable, "-c", knock, name, **nobody).stdout == "0 0\n"
        run(program, "hold", 1000, env=environment, **nobody)
        live.send()
        live.finish()
    assert live.profile.total("bytes", SITE) == 5
