"""`cairn record -p PID --heap`: joins a running process, leaves it, and never harms it.

CAIRN_ATTACH_CYCLES=2000 makes the test of many cycles a long one.
"""

import contextlib
import itertools
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from attaching import Recorder, Target, children_of, is_joined, maps_of, watch
from harness import (
    ALLOCATORS,
    CAIRN,
    PROGRAMS,
    STATIC_ALLOCATORS,
    Profile,
    cairn,
    compile_program,
    run,
)
from live import Live, state_of, wait_until
from machine import require

pytestmark = pytest.mark.needs("ptrace", "sibling")

SOURCE = PROGRAMS / "attach_target.c"
MIB = 1 << 20
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
HEAP_ALONE = ("--heap", "exact", "--cpu", "off", "--wall", "off")
# One order to plant: 100 blocks of 1,000 bytes in each of two threads and a child. Half stay.
PLANTED, PLANTED_LIVE = 300, 100_000


@pytest.fixture(scope="module")
def program(public_folder):
    return compile_program(SOURCE, public_folder / "target")


@pytest.fixture(scope="module")
def with_own_malloc(public_folder):
    return compile_program(SOURCE, public_folder / "own_malloc", "-DOWN_MALLOC")


def footprint_of(pid):
    """Mappings, descriptors, timers and KiB of address space."""
    size = re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    timers = Path(f"/proc/{pid}/timers")
    return (
        maps_of(pid).count("\n"),
        len(os.listdir(f"/proc/{pid}/fd")),
        timers.read_text().count("ID:") if timers.exists() else 0,
        int(size),
    )


def refusal(folder, pid, *, launcher=(), command=CAIRN):
    """The message, once it is sure that the process and the folder are as they were."""
    before = maps_of(pid)
    output = Path(folder) / "refused.cairn"
    words = ("record", "-o", output, "-p", pid, *HEAP_ALONE)
    message = run(*launcher, command, *words, status=125).stderr
    assert message.count("\n") == 1
    assert maps_of(pid) == before
    assert not output.exists()
    return message


def check_planted(profile):
    assert profile.total("allocs", "plant") == PLANTED
    assert profile.total("bytes", "plant") == PLANTED * 1000
    assert profile.total("live", "plant") == PLANTED_LIVE


@pytest.mark.quick
def test_what_grew_while_it_was_watched(program, tmp_path):
    with Target(program, "serve") as target:
        target.order("leak")
        profile = watch(tmp_path, target, "leak", "leak", "free", "free", "free")
        assert not is_joined(target.pid)
    assert profile.top() == {"leak": 2 * MIB}
    report = profile.report()
    assert report["attached"]
    assert report["command"] == [str(program), "serve"]
    assert report["ending"] == "running"
    (process,) = report["processes"]
    attached = process["attached"]
    assert attached["earlier_frees"] == 3
    assert 17 * MIB < attached["earlier_bytes"] < 18 * MIB
    assert 2 * MIB <= attached["last_rss_bytes"] - attached["first_rss_bytes"] < 4 * MIB
    assert "since the attach: 2.0 MiB live now" in profile.recording
    assert re.search(r"Before 17\.\d MiB was resident already.* 3 of its blocks", profile.recording)
    assert profile.warnings() == [
        "Cairn joined a running process, so the heap's figures and stacks cover only what was "
        "allocated since."
    ]
    verdict = cairn("check", "--max", "live=1G", profile.path, status=None)
    assert verdict.returncode != 0
    assert "joined a running process" in verdict.stdout
    cairn("check", "--max", "live=1G", "--allow-incomplete", profile.path)


def test_earlier_memory_is_a_part_of_the_rss(program, tmp_path):
    snapshot = Profile(tmp_path / "now.cairn")

    def read_parts():
        cairn("snapshot", target.pid, "-o", snapshot.path)
        return snapshot.report()["processes"][0]["resident"]

    with Target(program, "serve") as target, Recorder(tmp_path, target.pid, *HEAP_ALONE) as first:
        first.await_start()
        wait_until(read_parts)
        parts = read_parts()
    assert parts["inherited_bytes"] == pytest.approx(16.5 * MIB, abs=MIB / 2)
    assert parts["allocator_bytes"] + parts["unexplained_bytes"] < MIB
    assert "from before the attach 16." in cairn("report", "--full", snapshot.path).stdout


@pytest.mark.needs("perf_events")
def test_without_the_heap_nothing_is_loaded(program, tmp_path):
    with Target(program, "serve") as target:
        with Recorder(tmp_path, target.pid) as recorder:
            recorder.await_start()
            target.order(*["leak"] * 40)
            snapshot = Profile(tmp_path / "now.cairn")

            def has_seen_growth():
                cairn("snapshot", target.pid, "-o", snapshot.path)
                rss = snapshot.report()["processes"][0]["attached"]
                return rss["last_rss_bytes"] - rss["first_rss_bytes"] >= 39 * MIB

            wait_until(has_seen_growth)
            summary = recorder.stop()
        assert "cairn" not in maps_of(target.pid).replace(str(program), "")
    assert f"{program} serve" in summary
    assert re.search(r"RSS +grew by (39|40)\.\d MiB", summary)
    assert re.search(r"new pages were touched.*\n.*% +leak ", summary)
    assert f"cairn record -p {target.pid} --heap exact" in summary


def test_the_highest_rss_is_that_of_the_recording(tmp_path):
    script = "x = b'x' * (200 << 20); del x; print('ready', flush=True); input()"
    with Target("/usr/bin/python3", "-c", script) as target:
        profile = watch(tmp_path, target, flags=HEAP_ALONE)
    assert 0 < profile.report()["processes"][0]["max_rss_bytes"] < 50 * MIB


def test_many_cycles(program, tmp_path):
    cycles = int(os.environ.get("CAIRN_ATTACH_CYCLES", "24"))
    modes = [HEAP_ALONE, HEAP_ALONE, ("--heap", "exact", "--cpu", "timer"), ("--heap", "exact")]
    footprints = []
    with Target(program, "all") as target:
        for cycle in range(cycles):
            flags = modes[cycle % len(modes)]
            if cycle % 8 == 4:
                watch(tmp_path, target, "check", flags=("--heap", "sampled", "--cpu", "off"))
            profile = watch(tmp_path, target, "plant", "check", flags=flags)
            assert profile.total("allocs", "plant") == PLANTED, cycle
            assert profile.total("live", "plant") == PLANTED_LIVE, cycle
            footprints.append(footprint_of(target.pid))
        target.order("check")
    # Each thread gets a signal stack once, and a library may be loaded just at a reading.
    # So there are a few late highs, but no more for more cycles.
    for figures in zip(*footprints, strict=True):
        highs = set(list(itertools.accumulate(figures, max))[8:])
        assert len(highs) <= 8, figures


@pytest.mark.parametrize("cpu", ["off", "timer"])
def test_a_thread_that_only_computes(program, tmp_path, cpu):
    with Target(program, "compute") as target:
        for _ in range(4):
            watch(tmp_path, target, flags=("--heap", "exact", "--cpu", cpu, "--wall", "off"))
        target.process.send_signal(signal.SIGUSR1)
        target.await_line("done")


@pytest.mark.parametrize("cpu", ["off", "timer"])
@pytest.mark.parametrize("call", ["epoll_wait", "poll", "ppoll", "read"])
def test_a_wait_is_not_interrupted(program, tmp_path, call, cpu):
    with Target(program, "wait", call) as target:
        watch(tmp_path, target, flags=("--heap", "exact", "--cpu", cpu, "--wall", "off"))
        target.send()
        assert target.expect(r".*signals\n")[0] == "input after 0 signals\n"


@pytest.mark.parametrize("call", ["epoll_wait", "poll", "ppoll", "read", "restarted_read"])
def test_a_signal_during_the_call_has_its_usual_effect(with_own_malloc, tmp_path, call):
    with Target("env", "IN_MALLOC=signal", with_own_malloc, "wait", call) as target:
        wait_until(lambda: state_of(target.pid) == "S")
        watch(tmp_path, target, flags=HEAP_ALONE)
        target.send()
        ending = "input" if call == "restarted_read" else "EINTR"
        assert target.expect(r".*signals\n")[0] == f"{ending} after 1 signals\n"


def test_a_call_that_waits_for_a_signal_gets_it(with_own_malloc, tmp_path):
    """As under a collector that stops the world."""
    with Target("env", "IN_MALLOC=await", with_own_malloc, "wait", "restarted_read") as target:
        watch(tmp_path, target, flags=HEAP_ALONE)
        target.send()
        assert target.expect(r".*signals\n")[0] == "input after 1 signals\n"


def test_the_first_thread_has_ended(program, tmp_path):
    with Target(program, "orphan") as target:
        wait_until(lambda: state_of(target.pid) == "Z")
        profile = watch(tmp_path, target, "plant")
    check_planted(profile)
    assert profile.report()["attached"]


def test_who_holds_the_new_memory(program, tmp_path):
    with Target(program, "serve") as target:
        profile = watch(tmp_path, target, "leak", "plant", flags=("--holders",))
    assert profile.total("lost", "plant") in (0, 50_000)  # the child's, if it was scanned
    assert profile.total("reachable", "plant") >= PLANTED_LIVE
    assert profile.total("lost", "leak") >= MIB // 2


def kill_with_helper(recorder):
    for pid in (*children_of(recorder.pid), recorder.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    recorder.process.wait()


def test_killed_in_the_middle_of_dlopen(with_own_malloc, tmp_path):
    with Target("env", "IN_MALLOC=pause", with_own_malloc, "wait", "epoll_wait") as target:
        with Recorder(tmp_path, target.pid, *HEAP_ALONE) as recorder:
            target.await_line("paused")
            kill_with_helper(recorder)
        target.send()
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/fd")) == 4)
        watch(tmp_path, target, flags=HEAP_ALONE)
        target.send()
        assert target.expect(r".*signals\n")[0] == "input after 0 signals\n"


def test_killed_at_any_moment(program, tmp_path):
    """The helper then has the process leave."""
    choices = random.Random(1)
    with Target(program, "all") as target:
        for _ in range(12):
            with Recorder(tmp_path, target.pid, "--heap", "exact", "--cpu", "timer") as recorder:
                wait_until(lambda: children_of(recorder.pid))
                helpers = children_of(recorder.pid)
                time.sleep(choices.uniform(0, 0.03))
            for helper in helpers:
                wait_until(lambda pid=helper: has_ended(pid))
            assert not is_joined(target.pid)
            target.order("check")
        check_planted(watch(tmp_path, target, "plant"))


@pytest.mark.parametrize("stack", ["large", "small"])
def test_ignored_signals_interrupt_no_other_thread(program, tmp_path, stack):
    with Target(program, "poll", stack) as target:
        tasks = Path(f"/proc/{target.pid}/task")
        wait_until(lambda: all(state_of(task.name) == "S" for task in tasks.iterdir()))
        with Live("sh", "-c", f"while kill -WINCH {target.pid}; do :; done"):
            for _ in range(5):
                watch(tmp_path, target, "check", flags=HEAP_ALONE)
        target.order("check")


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except OSError:
        return True


def test_killed_with_its_helper_at_any_moment(program, tmp_path):
    choices = random.Random(2)
    with Target(program, "compute") as target:
        for _ in range(12):
            with Recorder(tmp_path, target.pid, *HEAP_ALONE) as recorder:
                time.sleep(choices.uniform(0.02, 0.08))
                kill_with_helper(recorder)
        watch(tmp_path, target, flags=HEAP_ALONE)
        target.process.send_signal(signal.SIGUSR1)
        target.await_line("done")


def test_new_children_and_programs_are_followed(program, tmp_path):
    with Target(program, "serve") as target:
        profile = watch(tmp_path, target, "worker", "leak", "run", "plant")
        assert not any(map(is_joined, children_of(target.pid)))
        alone = watch(tmp_path / "..", target, "plant", flags=(*HEAP_ALONE, "--no-children"))
        target.order("run")
    check_planted(profile)
    seen = {row["name"] for row in profile.report()["processes"] if row["heap_seen"]}
    assert seen >= {"target", "sort"}
    assert alone.total("allocs", "plant") == 200


@pytest.mark.parametrize(("flags", "processes"), [((), 1), (("--children",), 3)])
def test_earlier_children(program, tmp_path, flags, processes):
    with Target(program, "serve") as target:
        target.order("worker", "worker")
        with Recorder(tmp_path, target.pid, "--heap", "exact", *flags) as recorder:
            recorder.await_start()
            target.send("leak\n")
            for _ in range(3):
                target.expect("done|worker leaked")
            recorder.stop()
        assert not any(map(is_joined, children_of(target.pid)))
    assert recorder.profile.top() == {"leak": processes * MIB}
    rows = recorder.profile.report()["processes"]
    assert [row["parent_image"] for row in rows] == [None, 0, 0][:processes]
    assert all(row["attached"] for row in rows)


def test_the_process_ends(program, tmp_path):
    with (
        Target(program, "serve") as target,
        Recorder(tmp_path, target.pid, *HEAP_ALONE) as recorder,
    ):
        recorder.await_start()
        target.order("leak")
        target.send("quit\n")
        target.finish(7)
        assert "since the attach: 1.0 MiB live at exit" in recorder.finish()


def test_snapshots_marks_and_intervals(program, tmp_path):
    snapshot = Profile(tmp_path / "now.cairn")
    flags = ("--heap", "exact", "--every", "1s")
    with Target(program, "serve") as target, Recorder(tmp_path, target.pid, *flags) as recorder:
        recorder.await_start()
        target.order("leak")
        cairn("mark", target.pid, "between")
        target.order("leak")
        cairn("snapshot", target.pid, "-o", snapshot.path)
        recorder.stop()
    assert snapshot.top() == {"leak": 2 * MIB}
    assert snapshot.total("live", "leak", "--at", "between") == MIB
    last = Profile(max(tmp_path.glob("test.*Z.cairn")))
    assert last.report()["attached"]
    assert last.top() == {"leak": 2 * MIB}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_other_allocators(program, tmp_path, allocator):
    with Target("env", f"LD_PRELOAD={ALLOCATORS[allocator]}", program, "all") as target:
        for _ in range(2):
            profile = watch(tmp_path, target, "plant", "check", flags=HEAP_ALONE)
            check_planted(profile)
            assert profile.report()["processes"][0]["allocator"] == allocator


@pytest.fixture(scope="module", params=STATIC_ALLOCATORS)
def linked(request, public_folder):
    """The name of an allocator, and a program that has it linked in."""
    flags = STATIC_ALLOCATORS[request.param]
    return request.param, compile_program(SOURCE, public_folder / request.param, *flags)


def test_a_linked_allocator(linked, tmp_path):
    allocator, executable = linked
    with Target(executable, "all") as target:
        for _ in range(2):
            profile = watch(tmp_path, target, "plant", "check", flags=HEAP_ALONE)
            check_planted(profile)
            assert profile.report()["processes"][0]["allocator"] == allocator
            target.order("unpatched")


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_that_hardly_leave_a_linked_allocator(linked, tmp_path, threads):
    with Target(linked[1], "churn", threads) as target:
        for _ in range(int(os.environ.get("CAIRN_ATTACH_CYCLES", "2"))):
            with Recorder(tmp_path, target.pid, *HEAP_ALONE) as recorder:
                recorder.await_start()
                target.process.send_signal(signal.SIGUSR1)
                target.await_line("done")
                recorder.stop()
            assert recorder.profile.total("allocs", "plant") == 100


def test_after_leaving_calls_reach_the_allocator_directly(program, tmp_path):
    with Target(program, "serve") as target:
        for _ in range(2):
            watch(tmp_path, target, "hooked", flags=HEAP_ALONE)
            target.order("unhooked")


def test_after_an_earlier_recording_from_the_start(program, tmp_path):
    first = tmp_path / "first.cairn"
    with Target(CAIRN, "record", "-q", "-o", first, "--duration", "10ms", program) as target:
        wait_until(first.exists)
        pid = Profile(first).report()["processes"][0]["pid"]
        check_planted(watch(tmp_path, target, "plant", pid=pid))
        assert "memfd:libcairn" not in maps_of(pid)


@pytest.mark.needs("root")
@pytest.mark.parametrize("recorder", [(), NOBODY])
def test_another_users_process(program, public_folder, tmp_path, recorder):
    """Root's own copy of Cairn may be where that user cannot read it."""
    folder = public_folder / "output"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    (folder / "test.cairn").unlink(missing_ok=True)
    private = tmp_path / "private"
    shutil.copytree(public_folder / "lib/cairn", private / "lib/cairn")
    shutil.copy(CAIRN, private)
    private.chmod(0o700)
    command = (public_folder if recorder else private) / "cairn"
    with Target(*NOBODY, program, "all") as target:
        check_planted(watch(folder, target, "plant", launcher=recorder, command=command))
        target.order("run", "check")


def test_from_the_host_into_a_container(program, tmp_path):
    spaces = ("--user", "--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc")
    require("namespaces", *spaces)
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    script = (
        'mount -t tmpfs none "$1" && cp "$2" "$1" && mount -t tmpfs none "$3" && exec "$1/target"'
    )
    words = ("unshare", *spaces, "sh", "-c", script, "sh", hidden, program, CAIRN.parent / "lib")
    with Target(*words) as target:
        (pid,) = children_of(target.pid)
        profile = watch(tmp_path, target, "plant", pid=pid)
        assert os.listdir(f"/proc/{pid}/root{hidden}") == ["target"]
        target.order("run")
    check_planted(profile)
    assert profile.report()["processes"][0]["pid"] == pid


@pytest.mark.needs("root")
def test_a_process_in_an_empty_root(program, tmp_path):
    (tmp_path / "empty").mkdir()
    with Target(program, "serve", cwd=tmp_path / "empty") as target:
        target.order("chroot")
        descriptors = os.listdir(f"/proc/{target.pid}/fd")
        check_planted(watch(tmp_path, target, "plant"))
        assert os.listdir(f"/proc/{target.pid}/fd") == descriptors
    assert not os.listdir(tmp_path / "empty")


def test_a_program_whose_file_has_been_replaced(program, tmp_path):
    copy = Path(shutil.copy(program, tmp_path))
    with Target(copy, "serve") as target:
        copy.unlink()
        shutil.copy(shutil.which("true"), copy)
        check_planted(watch(tmp_path, target, "plant"))


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("handler", "in a signal handler"),
        ("fork", "a function of libc"),
        ("stack", "stack|callers"),
    ],
)
def test_no_safe_point(program, tmp_path, how, cause):
    with Target(program, "stuck", how) as target:
        assert re.search(f"safe point.*({cause})", refusal(tmp_path, target.pid))
        target.order("go on")


def test_a_write_is_not_cut_short(program, tmp_path):
    with Target(program, "write") as target:
        wait_until(lambda: state_of(target.pid) == "S")
        assert "a stop would cut short" in refusal(tmp_path, target.pid)
        while len(target.unread) < 2 * MIB:
            assert target.read_more()


@pytest.mark.parametrize("device", ["zero", "urandom"])
def test_a_read_that_never_waits_is_not_cut_short(tmp_path, device):
    with Live("env", "LC_ALL=C", "dd", f"if=/dev/{device}", "of=/dev/null", "bs=16M") as dd:
        wait_until(lambda: os.readlink(f"/proc/{dd.pid}/fd/0") == f"/dev/{device}")
        with Recorder(tmp_path, dd.pid, *HEAP_ALONE) as recorder:
            recorder.await_start()
            recorder.stop()
        dd.process.send_signal(signal.SIGUSR1)  # which may cut one short itself
        assert int(dd.expect(r"\d+\+(\d+) records in")[1]) <= 1


def test_a_thread_in_an_unknown_call_is_not_stopped(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with Live("cat", tmp_path / "fifo") as target:
        folder = Path(f"/proc/{target.pid}")
        wait_until(lambda: (folder / "comm").read_text() == "cat\n" and state_of(target.pid) == "S")
        switches = re.search(r"\nvoluntary_ctxt.*\n", (folder / "status").read_text())[0]
        assert "a stop could disturb" in refusal(tmp_path, target.pid)
        assert switches in (folder / "status").read_text()


def test_ctrl_z_does_not_leave_the_process_waiting(program, tmp_path):
    with Target(program, "churn", 1) as target:
        words = (CAIRN, "record", "-o", tmp_path / "test.cairn", "-p", target.pid, *HEAP_ALONE)
        # The kernel would not stop a group that has no parent in its session.
        with Live(*words, process_group=0) as recorder:
            recorder.expect("cairn: recording")
            for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
                recorder.process.send_signal(number)
            target.process.send_signal(signal.SIGUSR1)
            target.await_line("done")
            recorder.process.send_signal(signal.SIGINT)
            recorder.finish()


def test_a_child_that_cannot_be_joined_is_noted(program, tmp_path):
    with Target(program, "serve") as target:
        target.order("worker")
        os.kill(worker := children_of(target.pid)[0], signal.SIGSTOP)
        wait_until(lambda: state_of(worker) == "T")
        with Recorder(tmp_path, target.pid, *HEAP_ALONE, "--children") as recorder:
            recorder.expect("without the heap of a child.*\n")
            recorder.await_start()
            assert "could not join it" in " ".join(recorder.stop().split())


def test_a_stopped_process(program, tmp_path):
    with Target(program, "serve") as target:
        target.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(target.pid) == "T")
        assert f"kill -CONT {target.pid}" in refusal(tmp_path, target.pid)
        assert state_of(target.pid) == "T"


def test_a_debugger_is_in_the_way(program, tmp_path):
    with Target(program, "serve") as target, Live("gdb", "-nx", "-q", "-p", target.pid) as gdb:
        gdb.expect(r"\(gdb\) ")
        assert "traced by gdb" in refusal(tmp_path, target.pid)


def test_another_recording_is_in_the_way(program, tmp_path):
    with Target(program, "serve") as target, Recorder(tmp_path, target.pid, *HEAP_ALONE) as first:
        first.await_start()
        assert "another cairn is recording" in refusal(tmp_path, target.pid)
        target.order("plant")
        first.stop()
    check_planted(first.profile)


def test_a_static_program(tmp_path):
    static = compile_program(PROGRAMS / "puppet.c", tmp_path / "static", "-static")
    with Live(static, "say", "wait") as target:
        assert "linked statically" in refusal(tmp_path, target.pids()[0])


@pytest.mark.needs("root")
def test_no_permission(program, public_folder):
    with Target(program, "serve") as target:
        command = public_folder / "cairn"
        message = refusal("/tmp", target.pid, launcher=NOBODY, command=command)
    assert "no permission" in message
    assert "sudo" in message


@pytest.fixture(scope="module")
def confine(public_folder):
    return compile_program(PROGRAMS / "kill_on_call.c", public_folder / "confine")


def test_a_filter_that_would_kill(program, confine, tmp_path):
    with Target(confine, "direct", "socket", "exec", program) as target:
        assert "seccomp filter" in refusal(tmp_path, target.pid)
        target.order("plant")


@pytest.mark.needs("seccomp_reading")
def test_a_filter_that_is_harmless(program, confine, tmp_path):
    with Target(confine, "direct", "remap_file_pages", "exec", program) as target:
        check_planted(watch(tmp_path, target, "plant"))


def test_a_filter_that_both_have(program, public_folder, tmp_path):
    """As in a container, where perf events are denied too."""
    deny = compile_program(PROGRAMS / "deny_perf.c", public_folder / "deny")
    profile = Profile(tmp_path / "test.cairn")
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    script = 'exec 3<&0; "$1" <&3 & : <"$5"; "$2" record -q -p $! -o "$3" $4; echo done; wait'
    words = (program, CAIRN, profile.path, "--heap exact --duration 50ms", gate)
    with Target(deny, "sh", "-c", script, "sh", *words) as shell:
        gate.write_text("")  # now that the program is ready
        shell.await_line("done")
    report = profile.report()
    assert report["heap_seen"]
    assert report["cpu"]["source"] == "timer"


def test_no_descriptor_is_left(program, tmp_path):
    with Target(program, "serve") as target:
        run("prlimit", "--pid", target.pid, "--nofile=3:")
        assert "prlimit --nofile" in refusal(tmp_path, target.pid)
        run("prlimit", "--pid", target.pid, "--nofile=4:")
        assert "prlimit --nofile" in refusal(tmp_path, target.pid)
        run("prlimit", "--pid", target.pid, "--nofile=5:")
        assert "prlimit --nofile" in refusal(tmp_path, target.pid)
        target.order("plant")


def test_a_second_recording_is_told_that_the_first_ones_patches_stay(linked, tmp_path):
    with Target(linked[1], "serve") as target:
        for flags in ([], [], ["--pool", "plant(size)"]):
            profile = watch(tmp_path, target, flags=(*HEAP_ALONE, *flags))
            assert any("first recording" in text for text in profile.warnings()) == bool(flags)
