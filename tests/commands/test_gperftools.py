"""The drop-in for gperftools: libprofiler.so, with no `cairn record`."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import ALLOCATORS, BUILD, CAIRN, PROGRAMS, ROOT, Profile, cairn, compile_program, run
from live import Live, install, state_of, wait_until
from machine import require

FOLDER = BUILD / "lib/cairn"
LIBRARY = FOLDER / "libprofiler.so"
USER = PROGRAMS / "gperftools_user.c"
WORK_SECONDS = 0.06


def flags_of_package():
    environment = os.environ | {"PKG_CONFIG_PATH": str(FOLDER / "pkgconfig")}
    text = run("pkg-config", "--cflags", "--libs", "libprofiler", env=environment).stdout
    return ["-Wl,--as-needed", *shlex.split(text)]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return compile_program(USER, tmp_path_factory.mktemp("user") / "user", *flags_of_package())


@pytest.fixture(scope="module")
def built_for_gperftools(tmp_path_factory):
    program = tmp_path_factory.mktemp("real") / "user"
    return compile_program(USER, program, "-DREAL_GPERFTOOLS", "-lprofiler", "-ltcmalloc")


@pytest.fixture(scope="module")
def deny_perf(tmp_path_factory):
    return compile_program(PROGRAMS / "deny_perf.c", tmp_path_factory.mktemp("deny") / "deny_perf")


@pytest.fixture(params=["any source", "timers"])
def launcher(request, deny_perf):
    return [deny_perf] if request.param == "timers" else []


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CPUPROFILE_FREQUENCY", "1000")  # the work is short


def words(*command, steps="", **variables):
    return ["env", *(f"{k}={v}" for k, v in variables.items()), *command, *steps.split()]


def play(*command, status=0, **variables):
    return run(*words(*command, **variables), status=status)


def files():
    return sorted(path.name for path in Path().iterdir() if path.suffix != ".cairn")


def beside(name):
    return Profile(f"{name}.cairn")


def check_work(name, *expected):
    """The profile has one spell of each of these functions, and none of the others."""
    stacks = beside(name).stacks("cpu")
    for function in ("first_work", "second_work", "thread_work"):
        seconds = sum(value for names, value in stacks.items() if function in names) / 1e6
        if function in expected:
            assert WORK_SECONDS / 3 < seconds < WORK_SECONDS * 1.9, (function, stacks)
        else:
            assert seconds == 0, (function, stacks)


def heap_totals(name):
    """Live blocks and bytes, then all blocks and bytes."""
    return tuple(map(int, re.findall(r"\d+", Path(name).read_text().partition("\n")[0])))


def recorder_of(pid):
    """The process that shares that one's mailbox, or None."""

    def mailboxes(process):
        """A stranger may end at any moment, or map a file whose name is not UTF-8."""
        try:
            maps = Path(f"/proc/{process}/maps").read_bytes()
        except OSError:
            return set()
        return set(re.findall(rb"(\d+) +/memfd:cairn-mailbox", maps))

    own = mailboxes(pid)
    others = (int(name) for name in os.listdir("/proc") if name.isdigit() and name != str(pid))
    return next((other for other in others if own and own & mailboxes(other)), None)


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except OSError:
        return True


def paused(live):
    return int(live.expect(r"paused (\d+)\n")[1])


def test_split_has_the_right_answer_in_every_pprof():
    """The program calls nothing in the library, so this shows that --as-needed kept it."""
    compile_program(ROOT / "tests/scenarios/split.cpp", "split", *flags_of_package())
    result = play("./split", CPUPROFILE="p", CPUPROFILE_FREQUENCY=1000)
    assert re.fullmatch(r"PROFILE: interrupts/evictions/bytes = \d+/0/\d+\n", result.stderr)
    seconds = beside("p").report()["cpu"]["seconds"]
    assert seconds == pytest.approx(float(result.stdout), rel=0.1)

    focus = ("--text", "--focus", "demo::Pipeline::end", "./split", "p")
    for pprof in (BUILD / "cairn-pprof", "google-pprof"):
        text = run(pprof, *focus).stdout
        total = int(re.search(r"Total: (\d+) samples", text)[1])
        assert total == pytest.approx(seconds * 1000, abs=1)
        inside = int(re.search(r"(\d+) +100.0% demo::Pipeline::end", text)[1])
        assert inside / total == pytest.approx(0.25, abs=0.06)
        assert "Pipeline::process" not in text

    text = run("go", "tool", "pprof", "-top", "-unit=ms", "./split", "p").stdout
    assert int(re.search(r"of (\d+)ms total", text)[1]) == pytest.approx(seconds * 1000, abs=1)


def test_google_pprof_prints_the_totals_of_the_heap(user):
    play(user, steps="keep 3000 keep 500 free keep 4000", HEAPPROFILE="h")
    assert files() == ["h.0001.heap"]
    assert beside("h.0001.heap").totals("keep") == (3, 7500, 7000)
    for flags, total in {
        "--inuse_space --show_bytes": "7000 B",
        "--alloc_space --show_bytes": "7500 B",
        "--inuse_objects": "2 objects",
        "--alloc_objects": "3 objects",
    }.items():
        text = run("google-pprof", "--text", *flags.split(), user, "h.0001.heap").stdout
        assert re.match(rf"Total: {total}\n *\d+ 100.0% .* keep\n", text)


def test_it_does_nothing_until_it_is_asked(user):
    with Live(*words(user, steps="state stop flush dump heap-text stack-trace pause")) as live:
        live.expect("cpu 0 '' sampled 0 heap 0\n")
        pid = paused(live)
        assert "memfd" not in Path(f"/proc/{pid}/maps").read_text()
        live.send()
        assert live.finish() == ""
    assert files() == []


@pytest.mark.parametrize("first", ["", "adopt-orphans"])
def test_the_program_sees_no_child_signal_or_descriptor(user, first):
    steps = f"{first} start a heap-start h relatives stop heap-stop relatives start b relatives"
    assert play(user, steps=steps).stdout.count("child 0 signals 0 descriptors 3\n") == 3


def test_the_recorder_is_apart_from_the_program_and_ends_with_it(user):
    with Live(*words(user, steps="pause", CPUPROFILE="p"), terminal=True) as live:
        pid = paused(live)
        recorder = recorder_of(pid)
        assert os.getsid(recorder) != os.getsid(pid)
        assert os.readlink(f"/proc/{recorder}/cwd") == "/"
        assert {os.readlink(f"/proc/{recorder}/fd/{n}") for n in range(3)} == {"/dev/null"}
        live.send("\x03")
        live.finish(-signal.SIGINT)
    wait_until(lambda: has_ended(recorder))
    assert not beside("p").warnings()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_fatal_signal_leaves_good_profiles(user, launcher, number):
    command = words(*launcher, user, steps="first keep 900 pause", CPUPROFILE="p", HEAPPROFILE="h")
    with Live(*command) as live:
        pid = paused(live)
        recorder = recorder_of(pid)
        os.kill(recorder, signal.SIGTERM)  # as a service manager would
        os.kill(pid, number)
        live.finish(-number)
    wait_until(lambda: has_ended(recorder))
    check_work("p", "first_work")
    assert not beside("p").warnings()
    assert "first_work" in run("google-pprof", "--text", user, "p").stdout
    assert heap_totals("h.0001.heap") == (1, 900, 1, 900)


@pytest.mark.parametrize("name", ["p", "p.cairn"])
def test_a_reader_that_comes_right_after_a_fatal_signal_gets_the_last_file(user, launcher, name):
    """The recorder is held up until the reader has come."""
    require("leases", os.getcwd())

    def leases(state):
        inodes = "|".join(str(os.stat(name).st_ino) for name in ("p", "p.cairn"))
        pattern = rf"LEASE +{state} +\w+ +{recorder} \w+:\w+:(?:{inodes}) "
        return re.findall(pattern, Path("/proc/locks").read_text())

    def is_held_with_both_leases():
        os.kill(recorder, signal.SIGSTOP)
        wait_until(lambda: state_of(recorder) == "T")
        return len(leases("ACTIVE")) == 2 or os.kill(recorder, signal.SIGCONT)

    with Live(*words(*launcher, user, steps="start p pause first pause")) as live:
        pid = paused(live)
        recorder = recorder_of(pid)
        early = Path(name).read_bytes()  # while the program lives, a reader is let in
        live.send()
        paused(live)
        wait_until(is_held_with_both_leases)
        try:
            os.kill(pid, signal.SIGTERM)
            live.finish(-signal.SIGTERM)
            reader = subprocess.Popen(["cat", name], stdout=subprocess.PIPE)
            wait_until(lambda: leases("BREAKING"))
        finally:
            os.kill(recorder, signal.SIGCONT)
    late = reader.communicate()[0]
    wait_until(lambda: has_ended(recorder))
    assert early != late == Path(name).read_bytes()
    check_work("p", "first_work")


def test_the_program_outlives_its_recorder(user, launcher):
    steps = "start a heap-start h pause first branch stop state start b second"
    with Live(*words(*launcher, user, steps=steps)) as live:
        os.kill(recorder_of(paused(live)), signal.SIGKILL)
        live.send()
        assert re.match("cairn: the recorder has died.*\ncpu 0 .* heap 0\n", live.finish())
    check_work("b", "second_work")


def test_profiles_start_and_stop_while_a_thread_runs(user, launcher):
    steps = (
        "thread second start a start x first let-thread-work state stop let-thread-work "
        "start b second let-thread-work stop first start c first _exit"
    )
    result = play(*launcher, user, steps=steps)
    assert result.stdout.startswith("started 1\nstarted 0\ncpu 1 'a' sampled 1 heap 0\n")
    assert files() == ["a", "b", "c"]
    check_work("a", "first_work", "thread_work")
    check_work("b", "second_work", "thread_work")
    check_work("c", "first_work")
    assert not beside("b").warnings()


def test_a_profile_may_start_after_the_main_thread_has_ended(user, launcher):
    play(*launcher, user, steps="profile-after-main")
    check_work("p", "first_work")
    assert beside("p").report()["command"] == [f"{user} profile-after-main"]


def test_the_recorder_keeps_nothing_of_profiles_that_have_stopped(user):
    """Each is stopped while its symbols are still being read."""
    steps = "start p " + "heap-start h branch heap-stop " * 12 + "pause"
    with Live(*words(user, steps=steps)) as live:
        maps = Path(f"/proc/{recorder_of(paused(live))}/maps")

        def most_mappings_of_a_file():
            return max(Counter(re.findall(r"(?m) /(?!memfd:).*$", maps.read_text())).values())

        wait_until(lambda: most_mappings_of_a_file() < 10)
        live.send()
        live.finish()


@pytest.mark.quick
def test_the_two_profiles_overlap_in_any_order(user, launcher):
    steps = (
        "thread keep 1 heap-start h free keep 20 start a first stop second let-thread-work dump "
        "start b second heap-stop keep 300 stop heap-start g keep 4000 let-thread-work"
    )
    play(*launcher, user, steps=steps)
    check_work("a", "first_work")
    check_work("b", "second_work")
    assert heap_totals("h.0001.heap") == (2, 797, 2, 797)
    assert heap_totals("g.0002.heap") == (2, 4777, 2, 4777)
    stacks = beside("g.0002.heap").stacks("leaked")
    assert [names[-2:] for names, value in stacks.items() if value == 777] == [
        ("serve", "keep_in_thread")
    ]
    assert not beside("h.0001.heap").warnings()


def test_the_time_of_the_hooks_is_not_the_programs(user, launcher):
    play(*launcher, user, steps="branch " * 1200, CPUPROFILE="p", HEAPPROFILE="h")
    assert beside("p").report()["cpu"]["overhead_seconds"] > 0
    assert not [name for name in beside("p").top("--by", "module") if "libprofiler" in name]


@pytest.mark.quick
def test_files_are_complete_when_a_call_returns(user):
    steps = "start p heap-start h chdir / first keep 70 flush dump pause"
    with Live(*words(user, steps=steps)) as live:
        live.expect(r"Dumping heap profile to h.0001.heap \(asked\)\n")
        paused(live)
        check_work("p", "first_work")
        assert heap_totals("h.0001.heap") == (1, 70, 1, 70)
        live.send()
        live.finish()


def test_the_text_of_the_heap_is_that_of_a_dump(user):
    text = play(user, steps="heap-start h branch dump heap-text heap-stop").stdout
    assert len(text) > 100_000
    assert text == Path("h.0001.heap").read_text()
    assert files() == ["h.0001.heap"]


def test_signals_toggle_the_cpu_profile_and_dump_the_heap(user, launcher):
    steps = "second raise 12 first raise 12 keep 5 raise 10 first raise 12 second"
    variables = {"CPUPROFILESIGNAL": 12, "HEAPPROFILESIGNAL": 10}
    play(*launcher, user, steps=steps, CPUPROFILE="p", HEAPPROFILE="h", **variables)
    assert files() == ["h.0001.heap", "h.0002.heap", "p.0", "p.1"]
    check_work("p.0", "first_work")
    check_work("p.1", "second_work")
    assert heap_totals("h.0001.heap") == (1, 5, 1, 5)


def test_a_handler_may_stop_the_profile(user, launcher):
    play(*launcher, user, steps="stop-on-sigterm start p first raise 15")
    check_work("p", "first_work")


@pytest.mark.parametrize(
    ("variable", "dumps"),
    [
        ("ALLOCATION", [(2, 1200, 2, 1200), (2, 1200, 4, 2400)]),
        ("DEALLOCATION", [(1, 600, 3, 1800)]),
        ("INUSE", [(2, 1200, 2, 1200), (4, 2400, 6, 3600)]),
    ],
)
def test_intervals_of_bytes_dump_at_the_very_event(user, variable, dumps):
    steps = "keep 600 keep 600 free keep 600 free keep 600 keep 600 "
    steps += "keep 600" if variable == "INUSE" else ""
    play(user, steps=steps, HEAPPROFILE="h", **{f"HEAP_PROFILE_{variable}_INTERVAL": 1000})
    assert [heap_totals(name) for name in files()[:-1]] == dumps


def stderr_through(kind, command):
    if kind == "pipe":
        return run(*command).stderr
    if kind == "file":
        with Path("log").open("w") as log:
            subprocess.run(command, stderr=log, check=True)
        return Path("log").read_text()
    ours, theirs = socket.socketpair()
    with ours, ours.makefile() as reader:
        with theirs:
            subprocess.run(command, stderr=theirs, check=True)
        return reader.read()


@pytest.mark.parametrize("kind", ["pipe", "file", "socket"])
def test_intervals_print_the_lines_of_gperftools(user, built_for_gperftools, kind):
    if kind == "socket":
        require("ptrace", "sibling")
    megabytes = {"ALLOCATION": 7, "DEALLOCATION": 2, "INUSE": 4}
    variables = {f"HEAP_PROFILE_{name}_INTERVAL": size << 20 for name, size in megabytes.items()}
    steps = "keep 5300000 free keep 3200000 keep 4300000"
    ours, theirs = (
        stderr_through(kind, words(str(program), steps=steps, HEAPPROFILE="h", **variables))
        for program in (user, built_for_gperftools)
    )
    assert ours == theirs
    assert ours.count("currently in use") == 3 and ours.count("cumulatively") == 2, ours


def test_a_glob_counts_each_profile_once(user):
    play(user, steps="keep 600", HEAPPROFILE="h")
    both = sorted(Path().glob("h*"))
    assert len(both) == 2
    result = run(BUILD / "cairn-pprof", "--show_bytes", user, *both)
    assert result.stdout.startswith("Total: 600 B\n") and "same profile" in result.stderr
    assert "Merged 1 profile" in cairn("merge", *both, "-o", "sum.cairn").stderr
    assert Profile("sum.cairn").report()["allocated_bytes"] == 600


def test_the_interval_of_time_dumps(user):
    command = words(user, steps="keep 8 pause", HEAPPROFILE="h", HEAP_PROFILE_TIME_INTERVAL=1)
    with Live(*command) as live:
        paused(live)
        live.expect(r"Dumping heap profile to h.0001.heap \(1 sec since the last dump\)\n")
        assert Path("h.0001.heap").exists()
        live.send()
        live.finish()
    assert heap_totals(files()[-2]) == (1, 8, 1, 8)


def test_old_dumps_are_removed_and_nothing_else(user):
    for name in ("h.0007.heap", "h.0007.heap.cairn", "h.notes.heap", "h2.0007.heap"):
        Path(name).touch()
    play(user, HEAPPROFILE="h", HEAP_PROFILE_CLEANUP="0")
    assert "h.0007.heap" in files()
    play(user, HEAPPROFILE="h")
    assert files() == ["h.0001.heap", "h.notes.heap", "h2.0007.heap"]
    assert not Path("h.0007.heap.cairn").exists()


@pytest.mark.parametrize("then", ["", "exec {user}"], ids=["fork", "exec"])
def test_a_child_has_files_of_its_own(user, launcher, then):
    steps = f"keep 1 fork {then.format(user='./user')} second keep 20"
    os.symlink(user, "user")
    result = play(*launcher, user, steps=steps, CPUPROFILE="p", HEAPPROFILE="h")
    pid = re.search(r"forked (\d+)", result.stdout)[1]
    assert files() == ["h.0001.heap", f"h_{pid}.0001.heap", "p", f"p_{pid}", "user"]
    check_work("p", "first_work")
    check_work(f"p_{pid}", "second_work")
    assert heap_totals("h.0001.heap") == (1, 1, 1, 1)
    assert heap_totals(f"h_{pid}.0001.heap") == (1, 20, 1, 20)


def test_a_fork_that_only_calls_exec_leaves_no_files(user, launcher):
    play(*launcher, user, steps="fork exec /bin/true", CPUPROFILE="p", HEAPPROFILE="h")
    assert files() == ["h.0001.heap", "p"]


def test_a_forked_child_may_start_its_own_profile(user, launcher):
    result = play(*launcher, user, steps="start a fork state stop start b second")
    assert "cpu 0" in result.stdout
    check_work("a", "first_work")
    check_work("b", "second_work")


def test_exec_completes_the_profile(user, launcher):
    play(*launcher, user, steps="exec /no/such first exec /bin/true", CPUPROFILE="p")
    check_work("p", "first_work")


@pytest.mark.parametrize(
    ("variables", "pattern"),
    [
        ({"CPUPROFILE": "é"}, "é"),
        ({"CPUPROFILE": "\udcf0rof"}, r"prof_\d+"),
        ({"CPUPROFILE": "p", "PMIX_RANK": 3, "CPUPROFILE_USE_PID": "yes"}, r"p\.rank-3_\d+"),
        ({"CPUPROFILE": "p", "SLURM_JOB_ID": 1, "SLURM_PROCID": 4}, r"p\.slurmid-4"),
    ],
)
def test_names_follow_gperftools(user, variables, pattern):
    play(user, **variables)
    (name,) = files()
    assert re.fullmatch(pattern, name)


def test_what_is_not_honoured_is_said(user, deny_perf):
    steps = "deaf-thread start-filtered p heap-start h heap-stop heap-start h let-thread-work"
    result = play(deny_perf, user, steps=steps, CPUPROFILE_REALTIME=1, HEAP_PROFILE_MMAP=1)
    assert "filter_in_thread" in result.stderr
    cpu, heap = (" ".join(beside(name).warnings()) for name in ("p", "h.0001.heap"))
    for text in ("filter_in_thread", "CPUPROFILE_REALTIME", "block signals"):
        assert text in cpu
    assert "HEAP_PROFILE_MMAP" in heap
    assert beside("p").total("cpu", "[unsampled]") > WORK_SECONDS * 0.8e6


def test_a_second_heap_profile_on_timers_starts_afresh(user, deny_perf):
    steps = "start p heap-start h keep 5000 heap-stop keep 300 heap-start h keep 70"
    play(deny_perf, user, steps=steps)
    heap = beside("h.0001.heap")
    assert [heap.total(metric, "keep") for metric in ("allocs", "bytes", "peak")] == [1, 70, 70]


def test_failures_are_explained_and_the_program_runs_on(user, tmp_path):
    result = play(user, steps="start no/such/p start /dev/null", CPUPROFILE_FREQUENCY="fast")
    assert result.stdout == "started 0\nstarted 1\n"
    assert "no/such/p" in result.stderr
    assert " -o" not in result.stderr
    assert "CPUPROFILE_FREQUENCY=fast" in result.stderr
    assert "name a file" in play(user, CPUPROFILE="/dev/stdout").stderr
    assert "is ignored" in play(user, CPUPROFILE="p", CPUPROFILESIGNAL=9).stderr
    assert "ulimit -f" in play("prlimit", "--fsize=100", user, CPUPROFILE="p").stderr
    assert files() == []
    shutil.copy(LIBRARY, tmp_path)
    result = play("true", CPUPROFILE="p", LD_PRELOAD="./libprofiler.so")
    assert "the cairn command is not where" in result.stderr


@pytest.mark.needs("root")
def test_a_recorder_lends_no_rights_that_the_program_gave_up(user):
    result = play(user, steps="heap-start h become 65534 start p")
    assert result.stdout == "started 0\n"
    assert "changed its user" in result.stderr
    assert files() == ["h.0001.heap"]


def test_a_sandbox_is_not_provoked(user, launcher):
    with Live(*words(*launcher, user, steps="start p first pause strict")) as live:
        recorder = recorder_of(paused(live))
        live.send()
        live.finish()
    wait_until(lambda: has_ended(recorder))
    check_work("p", "first_work")


def test_an_installed_library_finds_its_command(tmp_path):
    (tmp_path / "bin").mkdir()
    install(tmp_path).rename("bin/cairn")
    os.symlink("lib/cairn/libprofiler.so.0", "link.so")
    play("true", CPUPROFILE="p", LD_PRELOAD="./link.so")
    assert beside("p").report()["command"] == ["true"]


def test_the_command_is_not_taken_from_a_folder_that_is_open_to_all(tmp_path):
    Path("open").mkdir()
    install(tmp_path / "open")
    os.chmod("open", 0o1777)
    result = play("true", CPUPROFILE="p", LD_PRELOAD="open/lib/cairn/libprofiler.so")
    assert "not open to all" in result.stderr
    assert files() == ["open"]


def test_a_command_that_ends_at_once_is_not_waited_for(user, tmp_path):
    """The shell adopts it, and reaps nothing while it is `sleep`."""
    shutil.copy(shutil.which("false"), install(tmp_path))
    script = '(read go; "$@"; echo over) <&3 & exec sleep 1000'
    command = words(user, steps="start p", LD_PRELOAD="lib/cairn/libprofiler.so.0")
    with Live(
        user, "adopt-orphans", "exec", "/bin/sh", "-c", f"exec 3<&0; {script}", "sh", *command
    ) as live:
        live.send("\n")
        live.expect("the recorder ended at once.*\nstarted 0\nover")


@pytest.mark.needs("root")
def test_a_set_uid_program_takes_nothing_from_its_environment(user):
    os.chown(shutil.copy(user, "user"), -1, 65534)
    os.chmod("user", 0o2755)
    require("set_id_files", os.getcwd())
    variables = {"HEAPPROFILE": "h", "XDG_CACHE_HOME": "/chosen", "CAIRN_RECORDING": "1"}
    with Live(*words("./user", steps="start p first pause", **variables)) as live:
        assert Path(f"/proc/{recorder_of(paused(live))}/environ").read_text() == ""
        live.send()
        live.finish()
    assert files() == ["p", "user"]
    check_work("p", "first_work")


def test_a_dump_that_failed_unasked_is_told_at_the_stop(user):
    Path("h.0002.heap").symlink_to("/dev/full")
    steps = "heap-start h keep 2000 keep 2000 heap-stop"
    result = play(user, steps=steps, HEAP_PROFILE_ALLOCATION_INTERVAL=1000)
    assert "h.0002.heap: No space left on device" in result.stderr


def test_a_filter_is_respected_when_there_is_a_recorder_already(user):
    result = play(user, steps="start p forbid-sockets heap-start h state")
    assert "seccomp filter could kill it" in result.stderr
    assert "heap 0" in result.stdout


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    source = PROGRAMS / "gperftools_host.c"
    plugin = compile_program(source, folder / "plugin.so", "-DPLUGIN", "-shared", "-fPIC")
    return compile_program(source, folder / "host", "-rdynamic"), LIBRARY, plugin


@pytest.mark.parametrize("case", ["during-dlopen", "during-fork", "in-child-of-lock-holder"])
def test_the_first_start_gets_along_with_the_loader(host, case):
    run(*host, case)
    assert beside("h.0001.heap").totals("allocate_in_plugin") == (1, 4321, 4321)


def test_a_timer_does_not_allocate_in_a_program_with_many_thread_keys(host, deny_perf):
    run(deny_perf, *host, "many-keys")
    assert beside("p").total("cpu", "spin") > 0


def test_a_program_built_for_gperftools_needs_no_change(built_for_gperftools):
    """Its heap profiler is in libtcmalloc, which reads HEAPPROFILE too."""
    os.symlink(LIBRARY, "link.so")  # LD_PRELOAD cannot hold a path with spaces
    steps = "start p first state stop keep 900 dump"
    for variable, value in {"LD_PRELOAD": "../link.so", "LD_LIBRARY_PATH": FOLDER}.items():
        Path(variable).mkdir()
        command = words(built_for_gperftools, steps=steps, HEAPPROFILE="h", **{variable: value})
        assert "cpu 1 'p' sampled 1 heap 1" in run(*command, cwd=variable).stdout
        check_work(f"{variable}/p", "first_work")
        assert beside(f"{variable}/h.0001.heap").totals("keep") == (1, 900, 0)
        assert {path.name[:2] for path in Path(variable).glob("h*")} == {"h."}


@pytest.mark.parametrize(
    ("steps", "variables"),
    [
        ("heap-start h dump heap-stop heap-start h dump heap-stop heap-start g keep 5000000", {}),
        ("keep 5 raise 10 keep 4000", {"HEAPPROFILE": "h", "HEAPPROFILESIGNAL": 10}),
        ("raise 12 raise 12 raise 12", {"CPUPROFILE": "p", "CPUPROFILESIGNAL": 12}),
    ],
)
def test_files_and_messages_are_those_of_gperftools(built_for_gperftools, steps, variables):
    os.symlink(LIBRARY, "link.so")
    outcomes = []
    for folder, preload in {"theirs": "", "ours": "../link.so"}.items():
        Path(folder).mkdir()
        command = words(built_for_gperftools, steps=steps, LD_PRELOAD=preload, **variables)
        messages = re.sub(r"\d+/\d+/\d+", "", run(*command, cwd=folder).stderr)
        names = {path.name for path in Path(folder).iterdir() if path.suffix != ".cairn"}
        outcomes.append((messages, names))
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][1]) > 1


@pytest.mark.parametrize("name", ALLOCATORS)
def test_an_allocator_may_come_before_the_library(user, name):
    play(user, steps="heap-start h keep 30 keep 500 free", LD_PRELOAD=ALLOCATORS[name])
    assert heap_totals("h.0001.heap") == (1, 30, 2, 530)
    assert not beside("h.0001.heap").warnings()


PYTHON_PROGRAM = """
import ctypes, os, sys, threading, time, zlib
library = ctypes.CDLL(sys.argv[1])
def work():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        zlib.compress(bytes(1 << 20))
library.ProfilerStart(b"p")
library.HeapProfilerStart(b"h")
thread = threading.Thread(target=work)
thread.start()
thread.join()
kept = bytearray(5_000_000)
os.execv("/bin/true", ["true"])
"""


def test_the_library_may_come_by_dlopen(launcher):
    run(*launcher, sys.executable, "-c", PYTHON_PROGRAM, LIBRARY)
    assert beside("p").total("cpu", "deflate") > 30_000
    assert 5_000_000 < heap_totals("h.0001.heap")[1] < 5_200_000


def test_under_cairn_record_it_stands_aside(user):
    command = words(user, steps="keep 900 start q first keep 50 stop keep 7", HEAPPROFILE="h")
    result = cairn("record", "-q", "-o", "r.cairn", "--", *command)
    assert result.stdout == "started 1\n"
    assert "not writing h, since `cairn record`" in result.stderr
    assert files() == []
    check_work("r", "first_work")
    assert beside("r").totals("keep") == (3, 957, 957)
    marked = ("--from", "ProfilerStart", "--to", "ProfilerStop")
    assert beside("r").total("bytes", "keep", *marked) == 50
    assert beside("r").report()["processes"][-1]["allocator"] == "glibc"


def test_the_recorder_is_not_a_command_for_users():
    assert "gperftools-recorder" not in cairn("--help").stdout
    assert "only for" in run(CAIRN, "--gperftools-recorder", status=1).stderr


def test_a_storm_of_starts_and_stops_harms_nothing(launcher):
    compile_program(PROGRAMS / "gperftools_storm.cpp", "storm", "-O1", *flags_of_package())
    result = run(*launcher, "./storm", 6)
    assert "cairn:" not in result.stderr
    assert result.stderr.count("PROFILE: ") == result.stderr.count("Dumping ") == 6
    assert files() == [*(f"h.000{number}.heap" for number in range(1, 7)), "p", "storm"]
    assert beside("h.0006.heap").report()["lost_events"] == 0
