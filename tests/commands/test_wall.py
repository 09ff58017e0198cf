"""The metric wall, and where each thread was."""

import contextlib
import ctypes
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, Profile, cairn, compile_program, record, share
from live import Live, LiveRecording, public_copies, state_of, wait_until
from machine import has, require

SOURCES = ["perf", "timer", "off"]
LEVELS = ["-O0", "-O2"]
WALL_ALONE = ("-q", "--heap", "off", "--cpu", "off", "--wall", "on")
FOR_CPU = "[waiting for a CPU]"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
WAITS = PROGRAMS / "waits.c"


@pytest.fixture(scope="module")
def allowed_sources():
    return SOURCES if has("perf_events") else SOURCES[1:]


@pytest.fixture(params=SOURCES)
def source(request):
    if request.param == "perf":
        require("perf_events")
    return request.param


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return compile_program(WAITS, tmp_path_factory.mktemp("waits") / "waits")


def record_together(tmp_path_factory, runs):
    """They mostly sleep. `runs` maps a key to a CPU source and a command."""
    with ThreadPoolExecutor(len(runs)) as pool:
        futures = {
            key: pool.submit(
                record, tmp_path_factory.mktemp("run"), *command, flags=("-q", "--cpu", source)
            )
            for key, (source, *command) in runs.items()
        }
    return {key: future.result() for key, future in futures.items()}


@pytest.fixture(scope="module")
def phases(tmp_path_factory, allowed_sources):
    folder = tmp_path_factory.mktemp("phases")
    runs = {}
    for level in LEVELS:
        program = compile_program(ROOT / "tests/scenarios/phases.c", folder / f"p{level}", level)
        runs |= {(level, source): (source, program) for source in allowed_sources}
    return record_together(tmp_path_factory, runs)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, allowed_sources, waits):
    runs = {source: (source, waits, "mixed") for source in allowed_sources}
    return record_together(tmp_path_factory, runs)


def timeline_of(profile, *options):
    return json.loads(cairn("timeline", "--json", *options, profile.path).stdout)


def asleep(stacks, function):
    """Microseconds under a function, less those that a busy machine added."""
    return sum(
        value for names, value in stacks.items() if function in names and FOR_CPU not in names
    )


def await_stacks(recording, condition):
    """Takes snapshots until the wall time's stacks meet a condition."""
    profile = Profile(recording.profile.path.with_name("snapshot.cairn"))

    def is_met():
        cairn("snapshot", "-q", "-o", profile.path, recording.pid)
        return condition(profile.stacks("wall"))

    wait_until(is_met)
    return profile


def having(*functions):
    return lambda stacks: any(set(functions) <= set(names) for names in stacks)


def end_input(recording):
    os.close(recording.input)
    recording.input = os.open(os.devnull, os.O_WRONLY)
    recording.finish()


@pytest.mark.parametrize("level", LEVELS)
def test_phases(phases, level, source):
    profile = phases[level, source]  # its status was 0, so no sleep was cut short
    stacks = profile.stacks("wall")
    idle, load = asleep(stacks, "idle"), asleep(stacks, "load")
    assert idle / (idle + load) == pytest.approx(2 / 3, abs=0.04)
    longest = max(stacks, key=stacks.get)
    assert longest[0] == "_start"
    assert longest[longest.index("main") :][:3] == ("main", "idle", "sleep")

    timeline = timeline_of(profile)
    points = timeline["points"]
    peak = next(point for point in points if point["peak"])
    at_two = next(point for point in points if point["seconds"] >= peak["seconds"] + 1)
    assert at_two["where"] == list(longest)
    start, end = (f"{peak['seconds'] + later:.3f}s" for later in (0.5, 1.5))
    window = profile.stacks("wall", "--from", start, "--to", end)
    assert window == {longest: pytest.approx(1e6, rel=0.05)}


def test_a_threads_wall_is_its_life(mixed, source):
    profile = mixed[source]
    lives = dict(line.split() for line in profile.recording.stdout.splitlines())
    assert set(lives) == {"first", "second"}
    for name, seconds in lives.items():
        stacks = profile.stacks("wall", "--thread", name)
        assert sum(stacks.values()) == pytest.approx(float(seconds) * 1e6, rel=0.1)
        assert asleep(stacks, "nap") == pytest.approx(800_000, rel=0.15)
        assert asleep(stacks, "[running]" if source == "off" else "compute") > 200_000
    places = {name for point in timeline_of(profile)["points"] for name in point["where"]}
    assert {"nap", "[running]" if source == "off" else "compute"} <= places
    if source != "off":
        wall = profile.stacks("wall")
        sampled = {
            names: value for names, value in profile.stacks("cpu").items() if "compute" in names
        }
        assert all(wall[names] >= value - 2 for names, value in sampled.items())


# Each thread's frames from run_shape on. Optimised, jump_to_array leaves no frame.
SHAPES = {
    "on_mutex": ("on_mutex", "pthread_mutex_lock"),
    "on_read": ("on_read", "read"),
    "on_poll": ("on_poll", "poll"),
    "over_buffer": ("over_buffer", "with_buffer", "pause"),
    "over_pointer": ("over_pointer", "with_buffer", "pause"),
    "over_array": ("over_array", "with_array", "pause"),
    "over_aligned": ("over_aligned", "with_alignment", "pause"),
    "over_jump": ("over_jump", "with_array", "pause"),
    "in_handler": ("in_handler", "handler", "pause"),
}
HARDENED = ("-fno-omit-frame-pointer", "-fstack-clash-protection", "-fcf-protection")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ("-O0",)),
        ("gcc", ()),
        ("gcc", HARDENED),
        ("gcc", ("-O0", "-static")),
        ("clang", ("-O0", "-w")),
        ("clang", ("-w",)),
    ],
)
def test_blocked_stacks_are_exact(tmp_path, compiler, flags):
    program = compile_program(WAITS, tmp_path / "waits", *flags, compiler=compiler)
    with LiveRecording(tmp_path, program, "shapes", flags=WALL_ALONE) as recording:
        recording.pids()
        await_stacks(
            recording,
            lambda stacks: all(having(names[0], names[-1])(stacks) for names in SHAPES.values()),
        )
        end_input(recording)
    own = {name for names in SHAPES.values() for name in names} | {"run_shape", "litter"}
    for thread, expected in SHAPES.items():
        stacks = recording.profile.stacks("wall", "--thread", thread)
        found = [names for names in stacks if expected[-1] in names]
        assert found
        for names in found:
            assert "start_thread" in names[:2]
            assert tuple(dict.fromkeys(name for name in names if name in own)) == (
                "run_shape",
                *expected,
            )


@pytest.mark.quick
def test_stopped_program(waits, tmp_path):
    with LiveRecording(tmp_path, waits, "flood", flags=WALL_ALONE) as recording:
        pid, _ = recording.pids()
        await_stacks(recording, having("[running]"))
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: state_of(pid) == "T")
        await_stacks(recording, having("start_thread", "flood", "[stopped]"))
        await_stacks(recording, having("main", "await_end", "[stopped]"))
        os.kill(pid, signal.SIGCONT)
        end_input(recording)


@contextlib.contextmanager
def holding(pid, name):
    """Stops one thread of a process, as a debugger does."""
    seize, interrupt, detach, every_kind = 0x4206, 0x4207, 17, 0x40000000
    tasks = Path(f"/proc/{pid}/task").iterdir()
    tid = next(int(task.name) for task in tasks if (task / "comm").read_text() == f"{name}\n")
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, tid, None, None) == 0
    assert ptrace(interrupt, tid, None, None) == 0
    os.waitpid(tid, every_kind)
    try:
        yield tid
    finally:
        ptrace(detach, tid, None, None)


@pytest.mark.needs("ptrace", "child")
def test_thread_held_by_a_debugger(waits, tmp_path):
    with LiveRecording(tmp_path, waits, "shapes", flags=WALL_ALONE) as recording:
        pid, _ = recording.pids()
        await_stacks(recording, having("on_mutex"))
        with holding(pid, "on_mutex"):
            profile = await_stacks(recording, having("on_mutex", "[stopped]"))
        assert not having("on_read", "[stopped]")(profile.stacks("wall"))
        end_input(recording)


@pytest.mark.needs("ptrace", "child")
def test_waiting_for_cairn_is_labelled(puppet, tmp_path):
    """At its exit a program waits for the recorder, for a second at most."""
    with LiveRecording(tmp_path, puppet, "say", "wait", flags=("-q", "--cpu", "off")) as recording:
        pid, _ = recording.pids()
        await_stacks(recording, having("read"))
        cairn("mark", pid, "started")  # it has waited for the recorder at its start too
        with holding(recording.recorder, "cairn-monitor"):
            recording.send()
            wait_until(lambda: not Path(f"/proc/{pid}").exists())
        recording.finish()
    profile = recording.profile
    later = profile.stacks("wall", "--from", "started")
    waiting = [names for names in later if "[waiting for Cairn]" in names]
    assert waiting
    assert all("exit" in names for names in waiting)
    assert not any(
        "cairn" in name for name in profile.top("--metric", "wall", "--by", "module", "--cum")
    )


@pytest.mark.quick
def test_process_tree(waits, tmp_path, source):
    script = '(exec 3<&0; "$0" headless <&3 &) ; "$0" idle 1; :'
    flags = ("-q", "--cpu", source)
    with LiveRecording(tmp_path, "sh", "-c", script, waits, flags=flags) as recording:
        pids = {recording.pids()[0] for _ in range(2)}
        for functions in [("start_thread", "await_end", "read"), ("on_poll",), ("wait4",)]:
            await_stacks(recording, having(*functions))
        end_input(recording)
    profile = recording.profile
    assert all(profile.total("wall", "await_end", "--process", pid) for pid in pids)
    assert profile.total("wall", "wait4", "--process", "sh") == profile.total("wall", "wait4")
    assert not [text for text in profile.warnings() if "sample" not in text]


def test_exec_divides_a_life(tmp_path):
    """Also when another thread than the first calls it."""
    script = (
        "import os, threading, time\n"
        "time.sleep(0.4)\n"
        "threading.Thread(target=os.execlp, args=('sleep', 'sleep', '0.8')).start()"
    )
    profile = record(tmp_path, sys.executable, "-S", "-c", script, flags=("-q",))
    assert len(profile.report()["processes"]) == 2
    later = asleep(profile.stacks("wall", "--process", "sleep"), "clock_nanosleep")
    assert later == pytest.approx(800_000, rel=0.2)
    assert asleep(profile.stacks("wall"), "clock_nanosleep") - later == pytest.approx(
        400_000, rel=0.4
    )


def test_children_can_be_left_out(tmp_path):
    flags = (*WALL_ALONE, "--no-children")
    profile = record(tmp_path, "sh", "-c", "sleep 0.3; :", flags=flags)
    assert [process["name"] for process in profile.report()["processes"]] == ["sh"]
    assert not having("clock_nanosleep")(profile.stacks("wall"))


def test_running_time_of_a_program_without_timers(tmp_path):
    program = compile_program(WAITS, tmp_path / "waits", "-static")
    profile = record(tmp_path, program, "mixed", flags=("-q", "--cpu", "timer"))
    cpu = profile.report()["cpu_seconds"] * 1e6
    assert profile.total("wall", "[running]") == pytest.approx(cpu, rel=0.2)
    assert profile.total("wall", "[unsampled]") < cpu / 2


@pytest.mark.parametrize("flags", [(), ("--cpu", "off", "--wall", "on")], ids=["perf", "alone"])
@pytest.mark.needs("ptrace", "sibling")
def test_running_process(waits, tmp_path, flags):
    if not flags:
        require("perf_events")
    with Live(waits, "idle", 1) as program:
        pid, _ = program.pids()
        wait_until(lambda: all(state_of(tid) == "S" for tid in os.listdir(f"/proc/{pid}/task")))
        profile = Profile(tmp_path / "test.cairn")
        cairn("record", "-q", "-p", pid, "--duration", "0.5s", *flags, "-o", profile.path)
    assert share(profile, "on_poll", metric="wall") == pytest.approx(0.5, abs=0.1)
    assert share(profile, "await_end", metric="wall") == pytest.approx(0.5, abs=0.1)


def test_refusal_is_told(waits):
    user = NOBODY if os.geteuid() == 0 else {}
    with public_copies(waits) as (tool, program):
        folder = program.parent
        folder.chmod(0o777)
        with LiveRecording(folder, program, "secret", cairn=tool, **user) as recording:
            recording.pids()
            await_stacks(recording, lambda stacks: stacks.get(("[blocked]",), 0) > 100_000)
            end_input(recording)
        assert any(
            "Blocked threads of waits have no stacks" in text and "ptrace_scope" in text
            for text in recording.profile.warnings()
        )


def test_a_thousand_idle_threads(waits, tmp_path):
    with LiveRecording(tmp_path, waits, "idle", 1000, flags=WALL_ALONE) as recording:
        recording.pids()
        snapshot = Profile(tmp_path / "snapshot.cairn")

        def all_are_seen():
            await_stacks(recording, having("on_poll"))
            top = cairn(
                "top",
                "--json",
                "-n",
                0,
                "--metric",
                "wall",
                "--focus",
                "on_poll",
                "--by",
                "thread",
                snapshot.path,
            )
            return len(json.loads(top.stdout)["rows"]) == 1000

        wait_until(all_are_seen)
        end_input(recording)
    assert recording.profile.path.stat().st_size < 200_000


def test_wall_can_be_left_out(tmp_path):
    profile = record(tmp_path, "sleep", "0.1", flags=("-q", "--wall", "off"))
    assert "no metric 'wall'" in cairn("top", "--metric", "wall", profile.path, status=None).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--heap", "off", "--cpu", "off", "true"), "add --wall on"),
        (("--heap", "off", "--cpu", "off", "--wall", "off", "true"), "nothing to record"),
        (("--system", "--wall", "on"), "-p PID"),
        (("--wall", "yes", "true"), "on"),
    ],
)
def test_bad_arguments(words, message):
    assert message in cairn("record", *words, status=2).stderr


def test_a_stretch_with_the_recorder_stopped_is_told(tmp_path):
    script = "sleep .2; r=$(ps -o ppid= $PPID); kill -STOP $r; sleep 3; kill -CONT $r"
    profile = record(tmp_path, "sh", "-c", script, flags=["--heap=off", "--cpu=off", "--wall=on"])
    assert any("recorder was stopped" in warning for warning in profile.report()["warnings"])
