"""Any ending loses no event, signals arrive once, and job control works."""

import contextlib
import fcntl
import itertools
import os
import select
import shlex
import signal

import pytest

from harness import CAIRN, PROGRAMS, TIMEOUT_SECONDS, Profile, compile_program, record
from live import Live, LiveRecording, children_of, state_of, wait_until

SITE = "marked_site"
CHURN = 100_000  # several rings full
WORK = ["churn", CHURN, "hold", 5]


def check_whole(profile, ending, status):
    report = profile.report()
    assert (report["ending"], report["status"], profile.warnings()) == (ending, status, [])
    assert profile.total("allocs", SITE) == CHURN + 1
    assert profile.total("leaked", SITE) == 5


@pytest.mark.quick
@pytest.mark.parametrize("step", ["exit", "_exit"])
def test_exit(step, puppet, tmp_path):
    check_whole(record(tmp_path, puppet, *WORK, step, 9, status=9), "exit", 9)


@pytest.mark.quick
@pytest.mark.parametrize(("step", "number"), [("abort", 6), ("crash", 11), ("kill", 9)])
def test_sudden_death(step, number, puppet, tmp_path):
    check_whole(record(tmp_path, puppet, *WORK, step, status=-number), "signal", number)


@pytest.mark.parametrize(
    ("target", "number"),
    [(target, number) for target in ("program", "cairn", "group") for number in (9, 15)]
    + [("cairn", 1), ("group", 3), ("recorder", 15)],
)
def test_killed_from_outside(target, number, puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "say", "wait") as live:
        targets = {"program": live.pids()[0], "cairn": live.pid, "group": -live.pid}
        os.kill((targets | {"recorder": live.recorder})[target], number)
        assert live.finish(-number) == ""
    check_whole(live.profile, "signal", number)


@pytest.mark.parametrize("leaving", [["setsid"], ["timeout", "1000"]], ids=["session", "group"])
def test_killing_the_job_reaches_a_program_that_has_left_it(leaving, puppet, tmp_path):
    with LiveRecording(tmp_path, *leaving, puppet, *WORK, "fork", "say wait") as live:
        live.pids()
        os.killpg(live.pid, signal.SIGKILL)
        assert live.finish(-signal.SIGKILL) == ""  # and no process holds the output any more
    assert live.profile.report()["status"] == signal.SIGKILL


def test_killing_cairn_does_not_wait_for_descendants(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "hold", 5, "fork", "say wait") as live:
        child, _ = live.pids()
        recorder = os.pidfd_open(live.recorder)
        os.kill(live.pid, signal.SIGKILL)
        assert select.select([recorder], [], [], TIMEOUT_SECONDS)[0]
        os.close(recorder)
        wait_until(lambda: state_of(child) == "S")  # it may not have come to its read yet
        live.send()
        live.finish(-signal.SIGKILL)
    assert live.profile.report()["status"] == signal.SIGKILL


@pytest.mark.quick
def test_ctrl_c(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "say", "wait", terminal=True, flags=()) as live:
        live.pids()
        live.send("\x03")
        assert "Saved" in live.finish(-signal.SIGINT)
    check_whole(live.profile, "signal", 2)


def check_arrives_once(live, front, number):
    """Cairn passes signals on in order, so a second one would come before the last there is."""
    assert int(live.expect(r"(\d+)\n")[1]) == number
    os.kill(front, signal.SIGRTMAX)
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


def test_a_signal_by_name_arrives_once(puppet, tmp_path):
    """As from `pkill cairn`."""
    with LiveRecording(tmp_path, puppet, "catch", "say", "wait") as live:
        live.pids()
        for target in live.pid, live.recorder:
            os.kill(target, signal.SIGTERM)
        check_arrives_once(live, live.pid, signal.SIGTERM)
        live.send()
        assert live.finish() == ""


def test_ctrl_z_does_nothing_where_no_shell_could_undo_it(puppet, tmp_path):
    """The kernel drops it in an orphaned process group, which the recorder must leave so."""
    with LiveRecording(tmp_path, puppet, "say", "wait", terminal=True) as live:
        live.pids()
        live.send("\x1a\n")
        live.finish()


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
        live.pids()
        (front,) = children_of(live.pid)
        os.kill(front, signal.SIGSTOP)
        wait_until(lambda: state_of(front) == "T")
        os.kill(live.pid, signal.SIGALRM)
        check_arrives_once(live, front, signal.SIGTERM)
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


def recorded(tmp_path, command):
    return f"{shlex.quote(str(CAIRN))} record -q -o {tmp_path / 'x.cairn'} {command}"


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return compile_program(PROGRAMS / "parent.c", tmp_path_factory.mktemp("parent") / "parent")


def watched(parent, tmp_path, *command, **options):
    """Under a parent that prints what it sees of its child."""
    return LiveRecording(tmp_path, *command, launcher=[parent], **options)


@pytest.mark.parametrize("number", [2, 11, 13, 32, 64])
def test_cairn_dies_as_the_program_did_but_dumps_no_core(number, parent, tmp_path):
    script = 'ulimit -c "$(ulimit -Hc)"; trap "" INT PIPE; exec "$@"'
    launcher = [parent, "sh", "-c", script, "sh"]
    with LiveRecording(tmp_path, parent, "--die", number, launcher=launcher, cwd=tmp_path) as live:
        assert live.finish() == f"killed by {number}, core 0\n"
    assert live.profile.report()["status"] == number


@pytest.mark.needs("core_files")
def test_the_parent_learns_of_the_programs_core(parent, puppet, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    launcher = [parent, "env", f"TMPDIR={temporary}", "sh", "-c", 'ulimit -c 1000; exec "$@"', "sh"]
    with LiveRecording(tmp_path, puppet, "abort", launcher=launcher, cwd=tmp_path) as live:
        assert live.finish() == "killed by 6, core 1\n"
    wait_until(lambda: not any(temporary.iterdir()))
    (core,) = set(tmp_path.iterdir()) - {temporary, live.profile.path}
    assert b"puppet\0" in core.read_bytes()


def test_ctrl_c_ends_a_script(puppet, tmp_path):
    script = f"for i in 1 2; do {recorded(tmp_path, puppet)} say wait; echo went on; done"
    with Live("bash", "-c", script, terminal=True) as live:
        live.pids()
        live.send("\x03")
        assert "went on" not in live.finish(-signal.SIGINT)


def test_ctrl_c_while_the_profile_is_saved_ends_a_script(puppet, tmp_path):
    os.mkfifo(tmp_path / "test.cairn")
    with (
        open(tmp_path / "test.cairn", "r+b", buffering=0) as pipe,
        LiveRecording(tmp_path, puppet, "wait", "say") as live,
    ):
        size = pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))  # holds the saving up
        live.send()
        program, _ = live.pids()
        wait_until(lambda: not os.path.exists(f"/proc/{program}"))
        os.killpg(live.pid, signal.SIGINT)
        wait_until(lambda: state_of(live.pid) in "SZ")  # so it has passed the signal on
        pipe.read(size)
        live.finish(-signal.SIGINT)


def test_ctrl_c_before_the_program_starts_is_not_lost(puppet, tmp_path):
    launcher = ["env", "--block-signal=INT", "sh", "-c", 'kill -INT 0; exec "$@"', "sh"]
    with LiveRecording(tmp_path, "grep", "Pnd", "/proc/self/status", launcher=launcher) as live:
        assert "0000000000000002" in live.finish()


@pytest.mark.parametrize("name", ["STOP", "TSTP", "TTIN", "TTOU"])
def test_a_program_that_stops_itself_gives_the_shell_back(name, tmp_path):
    with Live(*BASH, terminal=True, env=shell_environment()) as live:
        live.send(recorded(tmp_path, f"sh -c 'kill -{name} $$; exit 9'; echo status $?\n"))
        live.expect(f"(?s)Stopped.*status {128 + getattr(signal, 'SIG' + name)}")
        live.send("fg; exit $?\n")
        live.finish(9)


@pytest.mark.parametrize("own_group", [[], ["setsid"]], ids=["same_group", "own_group"])
def test_the_parent_sees_a_stop_and_its_end(own_group, parent, puppet, tmp_path):
    with watched(parent, tmp_path, *own_group, puppet, "catch", "say", "wait") as live:
        program, _ = live.pids()
        (front,) = children_of(live.pid)
        for stopped, continued in itertools.product([program, front, -front], repeat=2):
            os.kill(stopped, signal.SIGSTOP)
            live.expect("^stopped by 19\n")
            wait_until(lambda: state_of(program) == "T")
            os.kill(continued, signal.SIGCONT)
            live.expect("^continued\n")
            wait_until(lambda: state_of(program) != "T")
            os.killpg(front, signal.SIGUSR1)
            check_arrives_once(live, front, signal.SIGUSR1)
        live.send()
        assert live.finish() == "exited with 0\n"


def test_descendants_of_a_stopped_program_go_on(puppet, tmp_path):
    steps = ["fork", f"say wait spawn say churn {CHURN} say"]
    with LiveRecording(tmp_path, puppet, *steps) as live:
        _, program = live.pids()
        os.kill(program, signal.SIGSTOP)
        wait_until(lambda: state_of(live.pid) == "T")
        live.send()
        live.pids()
        live.pids()
        assert state_of(live.pid) == "T"
        os.kill(program, signal.SIGCONT)
        live.finish()
    assert live.profile.total("allocs", SITE) == CHURN


def test_a_program_with_a_group_of_its_own_keeps_the_terminal(puppet, tmp_path):
    with Live(*BASH, terminal=True, env=shell_environment()) as live:
        live.send(recorded(tmp_path, f"timeout 1000 {puppet} say wait say wait exit 9\n"))
        live.pids()
        live.send()
        reader, _ = live.pids()
        live.send("\x1a")
        live.expect("(?s)Stopped.*ready> ")
        wait_until(lambda: state_of(reader) == "T")  # or its read could take the next key
        live.send("fg; exit $?\n\n")
        live.finish(9)


@pytest.mark.parametrize(
    ("command", "seen"),
    [
        (["sh", "-c", "kill -USR1 $PPID"], "signal 10 from the child, value 0"),
        (["sh", "-c", "kill -TERM $PPID"], "signal 15 from the child, value 0"),
        (["sh", "-c", "(kill -USR2 $PPID; read line); :"], "signal 12 from the child, value 0"),
        (["sh", "-c", "exec /bin/kill -q 7 -s 40 $PPID"], "signal 40 from the child, value 7"),
    ],
)
def test_signals_reach_the_real_parent(command, seen, parent, tmp_path):
    with watched(parent, tmp_path, *command) as live:
        live.expect(f"^{seen}\n")
        with contextlib.suppress(BrokenPipeError):
            live.send()
        assert live.finish() == "exited with 0\n"


@pytest.mark.parametrize("name", ["KILL", "TERM"])
@pytest.mark.parametrize("is_inherited", [False, True])
def test_a_death_signal_ends_the_program(name, is_inherited, parent, puppet, tmp_path):
    asking = ["setpriv", "--pdeathsig", name]
    before, after = (asking, []) if is_inherited else ([], asking)
    with LiveRecording(tmp_path, *after, puppet, "say", "wait", launcher=[parent, *before]) as live:
        live.pids()
        os.kill(live.pid, signal.SIGKILL)
        assert live.finish(-signal.SIGKILL) == ""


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
        recorder = live.recorder
        os.kill(recorder, signal.SIGSTOP if full_ring else signal.SIGKILL)
        wait_until(lambda: state_of(recorder) == "T" if full_ring else live.expect("runs on\n"))
        live.send()
        live.pids()
        if full_ring:
            wait_until(lambda: state_of(program) == "S")
            os.kill(recorder, signal.SIGKILL)
        live.pids()
        live.finish(125)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_signals_outlive_a_killed_recorder(number, puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "say", "wait") as live:
        live.pids()
        os.kill(live.recorder, signal.SIGKILL)
        live.expect("cairn: the recorder has died .Killed.*; the program runs on\n")
        os.kill(live.pid, number)
        assert live.finish(-number) == ""


def test_the_news_of_a_killed_recorder_has_no_reader(puppet, tmp_path):
    """The SIGPIPE for that message is not the program's."""
    near, far = os.pipe()
    with LiveRecording(tmp_path, puppet, "say", "wait", stderr=far) as live:
        _, relay = live.pids()
        os.close(near)
        os.close(far)
        os.kill(live.recorder, signal.SIGKILL)
        wait_until(lambda: children_of(live.pid) == [relay] and state_of(live.pid) == "S")
        os.kill(live.pid, signal.SIGTERM)
        live.finish(-signal.SIGTERM)


def test_program_outlives_a_killed_relay(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "say", "wait") as live:
        program, relay = live.pids()
        os.kill(relay, signal.SIGKILL)
        wait_until(lambda: children_of(live.recorder) == [program])
        os.kill(live.pid, signal.SIGTERM)
        live.finish(-signal.SIGTERM)
    check_whole(live.profile, "signal", 15)


def test_checkpoint_survives_a_killed_recorder(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, *WORK, "wait", flags=["--checkpoint", "200ms"]) as live:
        profile = live.profile
        wait_until(lambda: profile.path.exists() and profile.total("allocs", SITE) == CHURN + 1)
        os.kill(live.recorder, signal.SIGKILL)
        live.send()
        live.finish(125)
    report = profile.report()
    assert report["ending"] == "running"
    assert any("checkpoint" in warning for warning in report["warnings"])
    assert (profile.total("live", SITE), profile.total("leaked", SITE)) == (5, 0)
