"""CPU samples from perf events: of a program, of a running process and of the whole system."""

import contextlib
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (
    BUILD,
    CAIRN,
    ROOT,
    Profile,
    cairn,
    check_total,
    compile_program,
    record,
    run,
    share,
)
from machine import require

PERF = ("--cpu", "perf")
WORK = ROOT / "tests/programs/cpu_work.c"
DENY = ROOT / "tests/programs/deny_perf.c"
CPUS = Path("/sys/devices/system/cpu")

pytestmark = pytest.mark.needs("perf_events")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return compile_program(WORK, tmp_path_factory.mktemp("work") / "work", "-fno-builtin")


@contextlib.contextmanager
def serving(*command):
    """Runs the program in its `serve` mode, and gives its pid."""
    with subprocess.Popen([*command, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
        assert it.stdout.readline() == b"ready\n"
        yield it.pid


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_split(tmp_path, flags):
    program = compile_program(ROOT / "tests/scenarios/split.cpp", tmp_path / "split", *flags)
    profile = record(tmp_path, program, flags=(*PERF, "--hz", "1000"))
    assert share(profile, "demo::Pipeline::process") == pytest.approx(0.75, abs=0.03)
    assert share(profile, "demo::Pipeline::end") == pytest.approx(0.25, abs=0.03)
    hottest = max(profile.stacks("cpu").items(), key=lambda item: item[1])[0]
    assert hottest[0] == "_start"
    assert hottest[-4:] == ("main", "demo::Pipeline::process", "demo::fit", "demo::spin")
    report = profile.report()
    assert [process["name"] for process in report["processes"]] == ["split"]
    assert report["cpu"]["source"] == "perf"
    assert report["cpu"]["hz"] >= 950
    assert report["cpu"]["complete_stacks"] >= 0.99
    assert report["cpu"]["seconds"] == pytest.approx(float(profile.recording.stdout), rel=0.05)


@pytest.mark.quick
@pytest.mark.parametrize("heap", ["exact", "off"])
@pytest.mark.parametrize("way", ["threads", "children"])
def test_late_threads_and_forked_children(work, tmp_path, way, heap):
    profile = record(tmp_path, work, way, flags=(*PERF, "--hz", "1000", "--heap", heap))
    report = profile.report()
    check_total(report)
    assert report["cpu"]["hz"] >= 950
    workers = [("--thread", "first"), ("--thread", "second")]
    if way == "children":
        workers = [("--process", process["pid"]) for process in report["processes"][1:]]
    assert len(workers) == 2
    for worker in workers:
        assert share(profile, "three_quarters", *worker) == pytest.approx(0.75, abs=0.03)
        assert share(profile, "one_quarter", *worker) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("way", "flags"),
    [("handler", ()), ("stubs", ()), ("stubs", ("-fuse-ld=lld",)), ("stubs", ("-fuse-ld=mold",))],
)
def test_stacks_reach_the_root(tmp_path, way, flags):
    program = compile_program(WORK, tmp_path / "work", "-fno-builtin", *flags)
    profile = record(tmp_path, program, way, flags=PERF)
    assert profile.report()["cpu"]["complete_stacks"] >= 0.99
    assert share(profile, f"in_{way}", metric="samples") > 0.95


def test_a_stack_deeper_than_the_copy_is_completed_or_marked(work, tmp_path):
    profile = record(tmp_path, work, "deep", flags=PERF)
    deep = [names for names in profile.stacks("cpu") if "compute" in names]
    whole = [names for names in deep if names[0] != "[truncated]"]
    assert {(names[0], names.count("descend")) for names in whole} == {("_start", 201)}
    assert any("deeper than the kernel" in warning for warning in profile.report()["warnings"])


@pytest.mark.needs("kernel_perf_events")
def test_kernel_frames_follow_the_programs(work, tmp_path):
    profile = record(tmp_path, work, "kernel", flags=PERF)
    stacks = profile.stacks("cpu")
    both = sum(value for names, value in stacks.items() if {"in_kernel", "vfs_read"} <= {*names})
    assert both > 0.7 * sum(stacks.values())
    check_total(profile.report())


@pytest.mark.needs("root")
@pytest.mark.needs("perf_paranoia", 2)
def test_without_privilege_kernel_time_is_one_entry(work):
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(prefix="cairn-perf-") as name:
        folder = Path(name)
        shutil.copy(CAIRN, folder)
        shutil.copy(work, folder)
        shutil.copytree(BUILD / "lib", folder / "lib")
        run("chmod", "-R", "a+rwX", folder)
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": folder}
        run("./cairn", "record", *PERF, "-o", "user.cairn", "./work", "kernel", **user)
        profile = Profile(folder / "user.cairn")
        assert share(profile, "[kernel]") > 0.9
        check_total(profile.report())

        refusal = run("./cairn", "record", "--system", "--duration", "1ms", status=125, **user)
        assert "kernel.perf_event_paranoid is 2" in refusal.stderr
        assert "CAP_PERFMON" in refusal.stderr
        with serving(work) as pid:
            refusal = run("./cairn", "record", "-p", pid, status=125, **user)
        assert "run as its user" in refusal.stderr


@pytest.mark.quick
def test_page_faults_have_stacks_and_the_kernels_total(work, tmp_path):
    profile = record(tmp_path, work, "faults", flags=(*PERF, "--heap", "off"))
    assert 100_000 <= profile.report()["cpu"]["faults"] < 101_000
    assert share(profile, "touch_pages", metric="faults") > 0.9


def test_time_in_the_hooks_is_apart(work, tmp_path):
    profile = record(tmp_path, work, "malloc", flags=PERF)
    report = profile.report()
    check_total(report)
    assert report["cpu"]["overhead_seconds"] > 0.1 * report["cpu_seconds"]
    assert share(profile, "in_malloc", metric="overhead") > 0.9
    names = {name for names in profile.stacks("cpu") for name in names}
    assert not {name for name in names if "report_" in name or "libcairn" in name}


def test_each_side_can_be_left_out(tmp_path):
    script = "grep -c libcairn /proc/$$/maps; true"
    # At this rate no sample falls by chance into the stripped shell, which would earn a note.
    no_heap = record(tmp_path, "sh", "-c", script, flags=(*PERF, "--heap", "off", "--hz", 1))
    assert no_heap.recording.stdout == "0\n"
    assert not no_heap.report()["heap_seen"]
    assert not no_heap.report()["warnings"]
    script = "ls -l /proc/$(($(ps -o ppid= $PPID)))/fd | grep -c perf_event; true"
    no_cpu = record(tmp_path, "sh", "-c", script, flags=("--cpu", "off"))
    assert no_cpu.recording.stdout == "0\n"
    assert no_cpu.report()["cpu"] is None


def test_the_agents_page_faults_are_left_out(tmp_path):
    def count(*flags):
        return sum(record(tmp_path, "ls", "/", flags=(*PERF, *flags)).stacks("faults").values())

    assert count() < count("--heap", "off") + 60


def test_many_short_processes_add_up(tmp_path):
    script = "i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done"
    report = record(tmp_path, "sh", "-c", script, flags=PERF).report()
    check_total(report)
    assert sum(row["count"] for row in report["processes"] if row["name"] == "true") == 300
    assert all(row["heap_seen"] for row in report["processes"])


def check_server(profile, pid):
    for thread in ("first", "second"):
        stacks = profile.stacks("samples", "--process", pid, "--thread", thread)
        whole = [names for names in stacks if "start_thread" in names and "one_quarter" in names]
        assert sum(stacks[names] for names in whole) > 0.9 * sum(stacks.values())


@pytest.mark.quick
def test_a_running_process(work, tmp_path):
    with serving(work) as pid:
        cairn("record", "-p", pid, "--duration", "500ms", cwd=tmp_path)
    profile = Profile(tmp_path / f"work.{pid}.cairn")
    check_server(profile, pid)
    assert [process["pid"] for process in profile.report()["processes"]] == [pid]


@pytest.mark.needs("namespaces", "--mount")
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_process_in_another_mount_namespace(tmp_path, build_id):
    """Its path leads to another program for the recorder."""
    program = compile_program(WORK, tmp_path / "work", f"-Wl,--build-id={build_id}")
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    shutil.copy(shutil.which("true"), hidden / "work")
    script = 'mount -t tmpfs none "$1" && cp "$2" "$1" && exec "$1/work" "$3"'
    profile = Profile(tmp_path / "test.cairn")
    with serving("unshare", "--mount", "sh", "-c", script, "sh", hidden, program) as pid:
        cairn("record", "-p", pid, "--duration", "500ms", "-o", profile.path)
    check_server(profile, pid)


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_attaching_ends_with_a_profile(work, tmp_path, ending):
    profile = Profile(tmp_path / "test.cairn")
    with serving(work) as pid:
        words = [CAIRN, "record", "-o", profile.path, "-p", str(pid)]
        recorder = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
        assert "Ctrl-C" in recorder.stderr.readline()
        if ending == "interrupt":
            recorder.send_signal(signal.SIGINT)
            recorder.wait(60)
    assert "Saved" in recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0
    assert profile.report()["cpu"]["source"] == "perf"


@pytest.mark.needs("system_perf_events")
def test_the_whole_system(work, tmp_path):
    with serving(work) as pid:
        profile = record(tmp_path, work, "handler", flags=("--system",))
    check_server(profile, pid)
    assert profile.total("samples", "in_handler", "--process", "work") > 100


def test_duration_ends_the_recording_but_not_the_program(tmp_path):
    script = 'while [ ! -e "$0" ]; do sleep 0.05; done; exit 7'
    flags = ("--duration", "200ms")
    profile = record(tmp_path, "sh", "-c", script, tmp_path / "test.cairn", flags=flags, status=7)
    assert profile.report()["ending"] == "running"


def test_when_denied(work, tmp_path):
    deny = compile_program(DENY, tmp_path / "deny")
    profile = Profile(tmp_path / "test.cairn")
    for flags in ((*PERF, "true"), ("-p", os.getpid()), ("--system",)):
        refusal = run(deny, CAIRN, "record", "-o", profile.path, *flags, status=125).stderr
        assert "seccomp" in refusal
        assert "grant the capability CAP_" in refusal
        assert refusal.count("\n") == 1
    assert not profile.path.exists()
    run(deny, CAIRN, "record", "-o", profile.path, work, "handler")
    assert profile.report()["cpu"]["source"] == "timer"
    assert share(profile, "in_handler") > 0.8


def seeing(folder, files):
    """A launcher under which each of the kernel's files has the given text."""
    options = ["--map-root-user", "--mount"]
    require("namespaces", *options)
    script = ""
    for path, text in files.items():
        (folder / Path(path).name).write_text(f"{text}\n")
        script += f"mount --bind {shlex.quote(str(folder / Path(path).name))} {path} && "
    return ["unshare", *options, "sh", "-c", script + 'exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("level", "capability"), [(2, "PERFMON"), (3, "SYS_ADMIN"), (4, "SYS_ADMIN")]
)
def test_the_advice_names_the_capability_that_would_help(tmp_path, level, capability):
    deny = compile_program(DENY, tmp_path / "deny", "-DREFUSAL=EACCES")
    launcher = seeing(tmp_path, {"/proc/sys/kernel/perf_event_paranoid": level})
    refusal = run(*launcher, deny, CAIRN, "record", *PERF, "true", status=125, cwd=tmp_path).stderr
    assert re.findall(r"CAP_(\w+)", refusal) == [capability], refusal


@pytest.mark.parametrize("claim", [{"possible": "0-1023"}, {"online": "0"}], ids=["spare", "lxcfs"])
def test_events_are_opened_for_the_cpus_that_exist(work, tmp_path, claim):
    launcher = seeing(tmp_path, {CPUS / name: text for name, text in claim.items()})
    profile = Profile(tmp_path / "test.cairn")
    command = ["taskset", "-c", max(os.sched_getaffinity(0)), work, "handler"]
    run(*launcher, CAIRN, "record", *PERF, "-o", profile.path, "--", *command)
    assert share(profile, "in_handler") > 0.8
    assert not any("came online" in text for text in profile.report()["warnings"])


def test_a_cpu_that_comes_online_later_is_a_gap(tmp_path):
    first = min(os.sched_getaffinity(0))
    launcher = [*seeing(tmp_path, {CPUS / "online": first}), "taskset", "-c", first]
    profile = Profile(tmp_path / "test.cairn")
    script = f"echo {first},{first + 2}-{first + 3} 1<>online"
    run(*launcher, CAIRN, "record", *PERF, "-o", profile.path, "sh", "-c", script, cwd=tmp_path)
    assert any("came online" in text for text in profile.report()["warnings"])
    verdict = cairn("check", "--max", "cpu=1h", profile.path, status=None)
    assert "unproven" in verdict.stdout.lower(), verdict


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ((), 2, "needs a program"),
        (("-p", "1", "true"), 2, "neither a program"),
        (("-p", "0"), 2, "number of a process"),
        (("--system", "--heap", "exact"), 2, "CPU time only"),
        (("--system", "--cpu", "timer"), 2, "needs perf events"),
        (("--hz", "0", "true"), 2, "from 1 to"),
        (("--heap", "off", "--cpu", "off", "true"), 2, "nothing to record"),
        (("-p", "2000000000"), 125, "no process 2000000000"),
    ],
)
def test_wrong_requests(tmp_path, words, status, message):
    assert message in cairn("record", *words, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_large_fork_finishes(tmp_path):
    program = compile_program(ROOT / "tests/programs/timer_signal.c", tmp_path / "forker")
    profile = record(tmp_path, program, "large-fork", flags=(*PERF, "--hz", "10000"))
    assert profile.recording.stdout == run(program, "large-fork").stdout


def test_a_second_recording_of_a_process_keeps_the_first(work, tmp_path):
    with serving(work) as pid:
        for _ in range(2):
            cairn("record", "-p", pid, "--duration", "10ms", cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        f"work.{pid}.cairn",
        f"work.{pid}.2.cairn",
    }


def test_a_small_stack_limit_is_the_programs_alone(work, tmp_path):
    profile = Profile(tmp_path / "test.cairn")
    script = 'ulimit -s 128 && exec "$@"'
    run("sh", "-c", script, "sh", CAIRN, "record", "-o", profile.path, work, "handler")
    assert share(profile, "in_handler") > 0.9


def test_a_program_that_loads_slowly_is_not_taken_for_its_launcher_of_the_same_name(tmp_path):
    source = ROOT / "tests/programs/slow_loader.c"
    (tmp_path / "real").mkdir()
    launcher = compile_program(source, tmp_path / "tool", "-DLAUNCHER")
    real = compile_program(source, tmp_path / "real/tool")
    first, second = record(tmp_path, launcher, real, flags=PERF).report()["processes"]
    assert second["cpu_seconds"] > 3 * first["cpu_seconds"]


def test_a_sample_in_the_agent_does_not_take_the_faults_of_a_short_run(tmp_path):
    program = compile_program(ROOT / "examples/word_count.c", tmp_path / "word_count")
    for _ in range(5):
        report = record(tmp_path, program, flags=PERF).report()
        assert report["cpu"]["faults"] > report["peak_bytes"] / 4096 / 2
