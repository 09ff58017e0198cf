"""The agent joins recordings and leaves them while the program's threads run."""

import contextlib
from pathlib import Path

import pytest

from harness import ALLOCATORS, BUILD, PROGRAMS, Profile, compile_program, run
from live import Live, LiveRecording

LIBRARY = BUILD / "lib/cairn-joining/libcairn.so"
ROUNDS = 20_000
ALLOCS, BYTES, KEPT = 4 * ROUNDS, 460 * ROUNDS, 100 * ROUNDS
THREADS = ("in_main_thread", "in_old_thread")
EXACT = ("--cpu", "off")


def sampled(gap):
    return ("--cpu", "off", "--sample-bytes", gap, "--sample-seed", 1)


class Program(Live):
    def order(self, line):
        self.send(f"{line}\n")
        return self.expect(r"(.*)done\n")[1]

    @contextlib.contextmanager
    def recorded(self, folder, flags):
        """Joins the recording of a shell, which tells its ticket and waits."""
        folder.mkdir()
        script = "echo $CAIRN_RECORDING; read line"
        flags = ["-q", "--wall", "off", *flags]
        with LiveRecording(folder, "sh", "-c", script, flags=flags) as recording:
            self.order("call join_recording " + recording.expect(r"\w{96}")[0])
            yield recording.profile
            self.order("call leave_recording -")
            recording.send()
            recording.finish()
        assert recording.profile.report()["lost_events"] == 0

    def malloc_hook(self, library=LIBRARY):
        """The function that malloc jumps to: the first entry of the agent's table."""
        lines = run("nm", "--defined-only", library).stdout.splitlines()
        symbols = [line.split() for line in lines]
        (table,) = (int(offset, 16) for offset, _, name in symbols if name == "full_hooks")
        bound = int(self.order(f"read {table}"))
        return next(name for offset, _, name in symbols if int(offset, 16) == bound)


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("late")
    return compile_program(PROGRAMS / "joins_late.cpp", folder / "joins_late", "-pthread")


@pytest.fixture(params=["", ALLOCATORS["jemalloc"]], ids=["glibc", "jemalloc"])
def program(request, executable):
    with Program("env", f"LD_PRELOAD={request.param}", executable, LIBRARY) as started:
        yield started


def check_exact(profile):
    for function in THREADS:
        assert profile.total("allocs", function) == ALLOCS
        assert profile.total("bytes", function) == BYTES
        assert profile.total("live", function) == KEPT


def check_sampled(profile):
    """The margins are five standard deviations, for samples 8K apart."""
    for function in THREADS:
        assert profile.total("bytes", function) == pytest.approx(BYTES, rel=0.15)
        assert profile.total("bytes", function) != BYTES
        assert profile.total("live", function) == pytest.approx(KEPT, rel=0.3)


@pytest.mark.quick
def test_each_recording_has_just_its_own_work(program, tmp_path):
    """A gap of a gigabyte outlasts its recording, and must hide nothing from the next."""
    steps = [
        (sampled("1G"), None),
        (EXACT, check_exact),
        (sampled("8K"), check_sampled),
        (sampled("1G"), None),
        (sampled("8K"), check_sampled),
        (EXACT, check_exact),
    ]
    for number, (flags, check) in enumerate(steps):
        if check is not check_sampled:  # which so begins with the gaps as they were left
            program.order("work")
        with program.recorded(tmp_path / str(number), flags) as profile:
            program.order("work")
        if check:
            check(profile)


def test_the_first_join_may_be_sampled(program, tmp_path):
    with program.recorded(tmp_path / "first", sampled("8K")) as profile:
        program.order("work")
    check_sampled(profile)


def test_an_exact_heap_on_glibc_gets_the_direct_hooks(executable, tmp_path):
    with Program(executable, LIBRARY) as program:
        for name in ("first", "second"):
            assert program.malloc_hook() == "standard_malloc_hook"
            with program.recorded(tmp_path / name, EXACT):
                assert program.malloc_hook() == "direct_malloc_hook"


def test_so_does_the_drop_in(executable, tmp_path):
    library = BUILD / "lib/cairn/libprofiler.so"
    with Program(executable, library, cwd=tmp_path) as program:
        program.order("call HeapProfilerStart late")
        assert program.malloc_hook(library) == "direct_malloc_hook"
        program.order("work")
        program.order("call HeapProfilerDump asked")
        program.order("call HeapProfilerStop -")
        assert program.malloc_hook(library) == "standard_malloc_hook"
    check_exact(Profile(tmp_path / "late.0001.heap.cairn"))


def test_timers_reach_a_thread_that_was_running(executable, tmp_path):
    with Program(executable, LIBRARY) as program:
        for name in ("first", "second"):
            with program.recorded(tmp_path / name, ["--cpu", "timer", "--heap", "off"]) as profile:
                for _ in range(40):
                    program.order("work")
            assert all(profile.total("cpu", function) > 0 for function in THREADS)


def test_joining_again_takes_no_more_address_space(program, tmp_path):
    sizes = []
    for number in range(5):
        with program.recorded(tmp_path / str(number), EXACT):
            pass
        sizes.append(Path(f"/proc/{program.process.pid}/statm").read_text().split()[0])
    assert len(set(sizes[1:])) == 1


def test_threads_may_be_inside_the_hooks(program, tmp_path):
    for _ in range(3):
        program.order("churn")
    for number in range(12):
        flags, check = (EXACT, check_exact) if number % 2 else (sampled("8K"), check_sampled)
        with program.recorded(tmp_path / str(number), flags) as profile:
            program.order("work")
        check(profile)
        assert check is check_sampled or profile.total("live", "churn") <= 3 * 32
