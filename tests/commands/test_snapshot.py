"""`cairn snapshot` and `cairn mark`, on recordings that are going on."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import CAIRN, ROOT, TIMEOUT_SECONDS, Profile, cairn, compile_program, run
from live import Live, LiveRecording, public_copies, state_of, wait_until

SITE = "marked_site"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}

as_root = pytest.mark.needs("root")


def snapshot(pid, folder):
    profile = Profile(folder / "snapshot.cairn")
    cairn("snapshot", "-q", "-o", profile.path, pid)
    return profile


def connect(recorder):
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.settimeout(TIMEOUT_SECONDS)
    client.connect("\0" + re.search(rf"@(cairn-control-{recorder}-\S+)", sockets)[1])
    return client


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_snapshot_of_an_idle_program(level, tmp_path):
    # Each sleep lasts until a line comes, so that idle cannot be missed.
    (tmp_path / "sleep.c").write_text(
        "#include <unistd.h>\n"
        'unsigned sleep(unsigned seconds) { char c; write(1, "asleep\\n", 7);'
        " return read(0, &c, 1) != 1; }"
    )
    source = ROOT / "tests/scenarios/phases.c"
    program = compile_program(source, tmp_path / "phases", level, tmp_path / "sleep.c")
    with LiveRecording(tmp_path, program) as live:
        live.expect("asleep")
        live.send()
        live.expect("asleep")
        idle = snapshot(live.pid, tmp_path)
        live.send()
        live.finish()
    assert idle.top("--metric", "live") == {"load": 10_000_000}
    assert idle.report()["peak_bytes"] == live.profile.report()["peak_bytes"] == 60_000_000
    assert idle.report()["leaked_bytes"] == live.profile.report()["leaked_bytes"] == 0
    assert idle.warnings() == []


def test_snapshots_leave_the_totals_as_they_were(puppet, tmp_path):
    steps = ["hold", 700, "say", "wait", "churn", 2_000_000, "fork", "hold 9000", "say", "wait"]
    metrics = ["peak", "live", "leaked", "allocs", "bytes", "temporary"]
    results = []
    for is_asked in False, True:
        with LiveRecording(tmp_path, puppet, *steps) as live:
            live.pids()
            live.send()
            words = [CAIRN, "snapshot", "-q", "-o", "/dev/null", str(live.pid)]
            clients = [subprocess.Popen(words) for _ in range(8 * is_asked)]
            assert not any(client.wait(TIMEOUT_SECONDS) for client in clients)
            live.pids()
            live.send()
            live.finish()
        results.append([live.profile.stacks(metric) for metric in metrics])
    assert results[0] == results[1]
    assert live.profile.total("allocs", SITE) == 2_000_002


def test_any_recorded_process_leads_to_the_recording(puppet, tmp_path):
    steps = ["hold", 100, "detach", "hold 20 say wait"]
    with LiveRecording(tmp_path, puppet, *steps) as live:
        orphan, _ = live.pids()
        folder = tmp_path / "the client's"
        folder.mkdir()
        said = [cairn("snapshot", pid, cwd=folder).stderr for pid in (orphan, live.pid)]
        live.send()
        live.finish()
    first = live.profile.report()["processes"][0]["pid"]
    names = [f"puppet.{first}.snapshot-{number}.cairn" for number in (1, 2)]
    assert sorted(path.name for path in folder.iterdir()) == names
    for name, text in zip(names, said, strict=True):
        assert text.startswith(f"Saved {name}, ")
        assert Profile(folder / name).total("bytes", SITE) == 120
    assert sorted(tmp_path.iterdir()) == [live.profile.path, folder]


def test_what_ended_processes_left_is_not_live(puppet, tmp_path):
    steps = ["hold", 100, "spawn", "hold 20", "say", "wait"]
    with LiveRecording(tmp_path, puppet, *steps) as live:
        profile = snapshot(live.pids()[0], tmp_path)
    assert (profile.total("live", SITE), profile.total("leaked", SITE)) == (100, 20)


def test_snapshot_right_after_the_start(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "wait") as live:
        path = snapshot(live.pid, tmp_path).path
    assert " · still running · " in cairn("report", path).stdout
    assert cairn("top", "--metric", "live", path).stdout.startswith("Live now: ")


@pytest.mark.quick
def test_snapshot_of_a_stopped_program(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "hold", 5000, "say", "wait") as live:
        program, _ = live.pids()
        os.kill(program, signal.SIGSTOP)
        wait_until(lambda: state_of(program) == "T")
        assert snapshot(program, tmp_path).total("live", SITE) == 5000
        assert state_of(program) == "T"


def test_snapshot_after_ctrl_z_leaves_the_job_stopped(puppet, tmp_path):
    words = [CAIRN, "record", "-q", "-o", tmp_path / "x.cairn", puppet]
    with Live("bash", "--norc", "--noediting", "+o", "history", "-i", terminal=True) as shell:
        shell.send(shlex.join(map(str, words)) + " hold 5000 say wait say wait exit 7\n")
        program, relay = shell.pids()
        shell.send("\x1a")
        shell.expect("Stopped")
        assert snapshot(program, tmp_path).total("live", SITE) == 5000
        assert state_of(program) == "T"
        shell.send("until jobs | grep -q Stopped; do :; done; fg; echo status $?\n\n")
        shell.expect(rf"{program} {relay}\n")
        shell.send()
        shell.expect("status 7")


@pytest.mark.needs("perf_events")
def test_snapshot_of_a_process_recorded_by_pid(puppet, tmp_path):
    with Live(puppet, "say", "wait") as program:
        program.pids()
        with Live(CAIRN, "record", "-p", program.pid, "-o", tmp_path / "x.cairn") as recorder:
            recorder.expect("recording")
            assert snapshot(program.pid, tmp_path).report()["cpu"]["source"] == "perf"


@pytest.mark.parametrize("how", [[], ["--in-place"]])
@pytest.mark.needs("perf_events")
def test_the_recorder_with_the_heap_comes_before_a_sampler(puppet, tmp_path, how):
    record = [CAIRN, "record", "-o", tmp_path / "heap.cairn", *how]
    with Live(*record, puppet, "hold", 5000, "say", "wait") as program:
        pid, _ = program.pids()
        with Live(CAIRN, "record", "-p", pid, "-o", tmp_path / "cpu.cairn") as sampler:
            sampler.expect("recording")
            assert snapshot(pid, tmp_path).total("live", SITE) == 5000
            assert not snapshot(sampler.pid, tmp_path).report()["heap_seen"]


def test_silent_and_foolish_clients_hold_nothing_up(puppet, tmp_path):
    with (
        LiveRecording(tmp_path, puppet, "hold", 5000, "say", "wait") as live,
        contextlib.ExitStack() as clients,
    ):
        live.pids()
        for _ in range(100):
            clients.enter_context(connect(live.recorder))
        for junk in b"x", b"\xff" * 268, b"\1\0\0\0" + b"\xff" * 5000:
            with connect(live.recorder) as client:
                client.send(junk)
                assert b"it is recorded by Cairn" in client.recv(4096)
        assert snapshot(live.pid, tmp_path).total("live", SITE) == 5000
        live.send()
        assert live.finish() == ""
    assert live.profile.total("leaked", SITE) == 5000


@as_root
def test_only_the_owner_and_root_are_served(puppet, tmp_path):
    with public_copies(puppet) as (command, program):
        with LiveRecording(tmp_path, program, "say", "wait", cairn=command) as live:
            pid, _ = live.pids()
            for words in ["snapshot", "-o", "/dev/null", pid], ["mark", live.pid, "theirs"]:
                refusal = run(command, *words, status=1, **NOBODY).stderr
                assert "the recording is another user's" in refusal
        words = [command, "record", "-q", "-o", "/dev/null", program, "hold", 9, "say", "wait"]
        with Live(*words, **NOBODY) as live:
            pid, _ = live.pids()
            run(command, "snapshot", "-o", "/dev/null", pid, **NOBODY)
            theirs = snapshot(pid, tmp_path)
    assert theirs.total("live", SITE) == 9
    assert theirs.path.stat().st_uid == 0


def test_a_name_does_not_make_a_recorder(puppet):
    with (
        Live(puppet, "say", "wait") as program,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor,
    ):
        impostor.bind(f"\0cairn-control-{program.pid}-0-0")
        impostor.listen()
        message = cairn("snapshot", program.pid, status=1).stderr
    assert f"process {program.pid} is not being recorded" in message
    assert "'cairn record PROGRAM'" in message


def test_process_that_was_left_out(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "fork", "say wait", flags=["--no-children"]) as live:
        child, parent = live.pids()
        assert "--no-children left it out" in cairn("snapshot", child, status=1).stderr
        snapshot(parent, tmp_path)
        unwritable = cairn("snapshot", "-o", tmp_path / "absent/x", parent, status=1)
    assert "cannot write" in unwritable.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["snapshot", "server"], 2, "PID is the number of a process, not 'server'"),
        (["snapshot", "0"], 2, "PID is the number of a process"),
        (["watch", "4294967297"], 2, "PID is the number of a process"),
        (["snapshot", "2147483647"], 1, "there is no process 2147483647"),
        (["mark", "2147483647", ""], 2, "from 1 to 255 bytes, not 0"),
        (["mark", "2147483647", "x" * 256], 2, "from 1 to 255 bytes, not 256"),
    ],
)
def test_bad_arguments(words, status, message):
    assert message in cairn(*words, status=status).stderr


@pytest.mark.quick
def test_marks_name_instants(puppet, tmp_path):
    steps = ["hold", 100, "say", "wait", "hold", 20, "say", "wait", "hold", 3]
    names = ["first", 'it\'s "the" second']
    with LiveRecording(tmp_path, puppet, *steps) as live:
        for name in names:
            result = cairn("mark", live.pids()[0], name)
            assert result.stdout + result.stderr == ""
            live.send()
        live.finish()
    assert [live.profile.total("live", SITE, "--at", name) for name in names] == [100, 120]
    assert live.profile.total("bytes", SITE, "--from", names[0], "--to", names[1]) == 20
