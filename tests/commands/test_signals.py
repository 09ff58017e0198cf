"""Any ending loses no event, signals arrive once, and job control works."""

import os
import shlex
import signal

import pytest

from harness import CAIRN, Profile, record
from live import Live, LiveRecording, state_of, wait_until

SITE = "marked_site"
CHURN = 100_000  # several rings full
WORK = ["churn", CHURN, "hold", 5]


def check_whole(profile, ending, status):
    report = profile.report()
    assert (report["ending"], report["status"], report["warnings"]) == (ending, status, [])
    assert profile.total("allocs", SITE) == CHURN + 1
    assert profile.total("leaked", SITE) == 5


@pytest.mark.parametrize("step", ["exit", "_exit"])
def test_exit(step, puppet, tmp_path):
    check_whole(record(tmp_path, puppet, *WORK, step, 9, status=9), "exit", 9)


@pytest.mark.parametrize(("step", "number"), [("abort", 6), ("crash", 11), ("kill", 9)])
def test_sudden_death(step, number, puppet, tmp_path):
    check_whole(record(tmp_path, puppet, *WORK, step, status=128 + number), "signal", number)


@pytest.mark.parametrize(
    ("target", "number"),
    [("program", 9), ("program", 15), ("cairn", 15), ("group", 15), ("cairn", 1), ("group", 3)],
)
def test_killed_from_outside(target, number, puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "say", "wait") as live:
        os.kill({"program": live.pids()[0], "cairn": live.pid, "group": -live.pid}[target], number)
        assert live.finish(128 + number) == ""
    check_whole(live.profile, "signal", number)


def test_ctrl_c(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "say", "wait", terminal=True, flags=()) as live:
        live.pids()
        live.send("\x03")
        assert "Saved" in live.finish(130)
    check_whole(live.profile, "signal", 2)


def check_arrives_once(live, recorder, number):
    """Cairn passes signals on in order, so a second one would come before the last there is."""
    assert int(live.expect(r"(\d+)\n")[1]) == number
    os.kill(recorder, signal.SIGRTMAX)
    assert int(live.expect(r"(\d+)\n")[1]) == signal.SIGRTMAX


@pytest.mark.parametrize("own_group", [[], ["setsid"]], ids=["same_group", "own_group"])
def test_signals_arrive_once(own_group, puppet, tmp_path):
    names = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGWINCH", "SIGRTMIN"]
    with LiveRecording(tmp_path, *own_group, puppet, "catch", "say", "wait") as live:
        program, _ = live.pids()
        for number in (getattr(signal, name) for name in names):
            for target in (live.pid, -live.pid, program):
                os.kill(target, number)
                check_arrives_once(live, live.pid, number)
        live.send()
        assert live.finish() == ""


def test_keys_arrive_once(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "catch", "say", "wait", terminal=True) as live:
        live.pids()
        for key, number in [("\x03", signal.SIGINT), ("\x1c", signal.SIGQUIT)] * 3:
            live.send(key)
            check_arrives_once(live, live.pid, number)
        live.send()
        live.finish()


def test_timeouts_signal_arrives_once(puppet, tmp_path):
    """timeout signals Cairn and then the group. Cairn is held until both are sent, since even a
    program alone gets two if timeout is slow between them."""
    launcher = ["timeout", "1000"]
    with LiveRecording(tmp_path, puppet, "catch", "say", "wait", launcher=launcher) as live:
        _, recorder = live.pids()
        os.kill(recorder, signal.SIGSTOP)
        wait_until(lambda: state_of(recorder) == "T")
        os.kill(live.pid, signal.SIGALRM)
        check_arrives_once(live, recorder, signal.SIGTERM)
        live.send()
        assert live.finish(124) == ""


BASH = ["bash", "--norc", "--noprofile", "--noediting", "-i"]


def shell_environment():
    return {"PATH": os.defpath, "PS1": "ready> ", "TERM": "dumb", "HISTFILE": ""}


def stop_and_continue(live, command):
    """Takes a puppet through Ctrl-Z, bg and fg in an interactive shell, and leaves that."""
    live.expect("ready> ")
    live.send(f"set -b; {command} churn {CHURN} say wait say wait hold 5 exit 9\n")
    program, _ = live.pids()
    live.send("\x1a")
    live.expect("(?s)Stopped.*ready> ")
    assert state_of(program) == "T"
    live.send("bg\n")
    live.expect("Stopped")  # by reading from the terminal
    live.send("fg\n\n")
    live.pids()
    live.send("\x1a")
    live.expect("(?s)Stopped.*ready> ")
    live.send("fg; exit $?\n\n")
    live.finish(9)


def test_job_control_of_cairn(puppet, tmp_path):
    profile = Profile(tmp_path / "x.cairn")
    with Live(*BASH, terminal=True, env=shell_environment()) as live:
        stop_and_continue(live, f"{shlex.quote(str(CAIRN))} record -o {profile.path} {puppet}")
    check_whole(profile, "exit", 9)


def test_job_control_in_a_recorded_shell(puppet, tmp_path):
    with LiveRecording(tmp_path, *BASH, terminal=True, env=shell_environment()) as live:
        stop_and_continue(live, puppet)
    assert live.profile.total("allocs", SITE) == CHURN + 1


@pytest.mark.parametrize("full_ring", [False, True])
@pytest.mark.parametrize("way", ["fork", "spawn", "system", "exec"])
def test_program_outlives_a_killed_recorder(way, full_ring, puppet, tmp_path):
    steps = ["say", "wait", "say", "churn", CHURN, way, f"churn {CHURN} say"]
    with LiveRecording(tmp_path, puppet, *steps) as live:
        program, _ = live.pids()
        os.kill(live.pid, signal.SIGSTOP if full_ring else signal.SIGKILL)
        wait_until(lambda: state_of(live.pid) in "TZ")
        live.send()
        live.pids()
        if full_ring:
            wait_until(lambda: state_of(program) == "S")
            os.kill(live.pid, signal.SIGKILL)
        live.pids()
        assert live.finish(-signal.SIGKILL) == ""
    assert list(tmp_path.iterdir()) == []


def test_checkpoint_survives_a_killed_recorder(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "wait", flags=["--checkpoint", "200ms"]) as live:
        profile = live.profile
        wait_until(lambda: profile.path.exists() and profile.total("allocs", SITE) == CHURN + 1)
        os.kill(live.pid, signal.SIGKILL)
        live.send()
        live.finish(-signal.SIGKILL)
    report = profile.report()
    assert report["ending"] == "running"
    assert any("checkpoint" in warning for warning in report["warnings"])
    assert (profile.total("live", SITE), profile.total("leaked", SITE)) == (5, 0)
