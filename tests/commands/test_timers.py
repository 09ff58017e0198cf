"""CPU samples from the agent's timers, and the program's view of their signal."""

import os
import resource
import shutil
import sys

import pytest

from harness import PROGRAMS, ROOT, check_total, compile_program, record, run, share
from machine import require

TIMER = ("--cpu", "timer")
WORK = PROGRAMS / "cpu_work.c"
BUILT = ("-fno-builtin", "-DONCE_PER_TICK")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return compile_program(WORK, tmp_path_factory.mktemp("work") / "work", *BUILT)


@pytest.fixture(scope="module")
def signaller(tmp_path_factory):
    output = tmp_path_factory.mktemp("signaller") / "signaller"
    return compile_program(PROGRAMS / "timer_signal.c", output, *BUILT)


def record_unnoticed(folder, *command, flags=()):
    alone = run(*command, status=None)
    profile = record(folder, *command, flags=(*TIMER, *flags), status=alone.returncode)
    assert alone.stdout
    assert profile.recording.stdout == alone.stdout
    return profile


def warnings_of(profile):
    return " ".join(profile.report()["warnings"])


def test_split(tmp_path):
    program = compile_program(ROOT / "tests/scenarios/split.cpp", tmp_path / "split")
    profile = record(tmp_path, program, flags=TIMER)
    assert share(profile, "demo::Pipeline::process") == pytest.approx(0.75, abs=0.08)
    assert share(profile, "demo::Pipeline::end") == pytest.approx(0.25, abs=0.08)
    hottest = max(profile.stacks("cpu").items(), key=lambda item: item[1])[0]
    assert hottest[0] == "_start"
    assert hottest[-4:] == ("main", "demo::Pipeline::process", "demo::fit", "demo::spin")
    cpu = profile.report()["cpu"]
    assert cpu["source"] == "timer"
    assert cpu["seconds"] == pytest.approx(float(profile.recording.stdout), rel=0.05)
    assert share(profile, "[unsampled]") < 0.05


@pytest.mark.parametrize("heap", ["exact", "off"])
@pytest.mark.parametrize("way", ["threads", "children"])
def test_late_threads_and_forked_children(work, tmp_path, way, heap):
    profile = record(tmp_path, work, way, flags=(*TIMER, "--heap", heap))
    report = profile.report()
    check_total(report)
    workers = [("--thread", "first"), ("--thread", "second")]
    if way == "children":
        workers = [("--process", process["pid"]) for process in report["processes"][1:]]
    assert len(workers) == 2
    for worker in workers:
        assert share(profile, "three_quarters", *worker) == pytest.approx(0.75, abs=0.08)
        assert share(profile, "one_quarter", *worker) == pytest.approx(0.25, abs=0.08)
        assert 380_000 < sum(profile.stacks("cpu", *worker).values()) < 440_000


@pytest.mark.parametrize(
    ("way", "flags"), [("handler", ()), ("deep", ()), ("stubs", ()), ("stubs", ("-fuse-ld=lld",))]
)
def test_stacks_reach_the_root(tmp_path, way, flags):
    program = compile_program(WORK, tmp_path / "work", *BUILT, *flags)
    profile = record(tmp_path, program, way, flags=TIMER)
    assert profile.report()["cpu"]["complete_stacks"] >= 0.99
    assert share(profile, "main", metric="samples") > 0.9


def test_kernel_time_is_a_leaf_under_its_caller(work, tmp_path):
    profile = record(tmp_path, work, "kernel", flags=TIMER)
    stacks = profile.stacks("cpu")
    leaves = [names for names in stacks if "in_kernel" in names and names[-1] == "[kernel]"]
    assert sum(stacks[names] for names in leaves) > 0.7 * sum(stacks.values())


@pytest.mark.quick
def test_time_in_the_hooks_is_apart(work, tmp_path):
    profile = record(tmp_path, work, "malloc", flags=TIMER)
    report = profile.report()
    check_total(report)
    assert report["lost_events"] == 0
    assert report["cpu"]["overhead_seconds"] > 0.1 * report["cpu_seconds"]
    assert share(profile, "in_malloc", metric="overhead") > 0.9
    allocs, size, leaked = profile.totals("in_malloc")
    assert (allocs % 10000, size, leaked) == (0, 32 * allocs, 0)


SHARED = ["dispositions", "fatal", "masks", "children", "raw-reset", "large-handlers"]


@pytest.mark.parametrize(
    "way",
    [
        *SHARED,
        "late-use",
        "masked-waits",
        "raw-handler",
        "inline-handler",
        "own-profiler",
        "own-profiler 60",
        "signal-file",
        "tight-stacks",
        *(f"{w} 60" for w in SHARED),
    ],
)
def test_the_signal_stays_the_programs_and_sampling_goes_on(signaller, tmp_path, way):
    profile = record_unnoticed(tmp_path, signaller, *way.split())
    assert "[unsampled] in" not in warnings_of(profile)
    assert share(profile, "compute") + share(profile, "count_down") > 0.5


@pytest.mark.needs("numbered_waits")
def test_an_ignored_signal_ends_no_wait(signaller, tmp_path):
    printed = record_unnoticed(tmp_path, signaller, "stray-signals").recording.stdout
    assert printed.count("whole 1") == 7


def test_a_thread_that_glibc_starts_is_sampled(signaller, tmp_path):
    profile = record_unnoticed(tmp_path, signaller, "libcs-thread")
    assert profile.total("cpu", "notified") > 150_000


def test_go_is_charged_where_it_was_preempted(tmp_path):
    source = shutil.copy(PROGRAMS / "preempted.go", tmp_path)
    environment = os.environ | {"GOCACHE": str(tmp_path / "cache"), "CGO_ENABLED": "1"}
    run("go", "build", source, cwd=tmp_path, env=environment)
    # On one CPU, threads are often switched out at the tick that raises their timer's signal.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    profile = record(tmp_path, *pinned, tmp_path / "preempted", flags=TIMER)
    stacks = profile.stacks("cpu")
    in_spin = sum(value for names, value in stacks.items() if names[-1] == "main.spin")
    assert in_spin > 0.9 * profile.total("cpu", "main.spin") > 0


def test_a_sample_needs_no_room_on_the_programs_stack(signaller, tmp_path):
    profile = record_unnoticed(tmp_path, signaller, "tiny-stacks")
    assert "[unsampled] in" not in warnings_of(profile)
    assert share(profile, "count_down") + share(profile, "compute") > 0.7


@pytest.mark.parametrize("way", ["waiting 60", "inline-reset", "small-signal-stack"])
def test_time_without_a_timer_is_counted_and_told(signaller, tmp_path, way):
    profile = record_unnoticed(tmp_path, signaller, *way.split())
    assert "stopped a timer" in warnings_of(profile)
    assert profile.total("cpu", "[unsampled]") > 45_000
    check_total(profile.report())


def test_children_that_are_not_followed_inherit_the_programs_view(signaller, tmp_path):
    record_unnoticed(tmp_path, signaller, "children", flags=["--no-children"])


def test_a_handler_with_a_full_mask_is_sampled(signaller, tmp_path):
    profile = record_unnoticed(tmp_path, signaller, "masked-handler")
    stacks = profile.stacks("cpu")
    whole = [names for names in stacks if {"main", "compute_in_handler"} <= set(names)]
    assert sum(stacks[names] for names in whole) > 150_000


def test_time_on_a_signal_stack_is_not_charged_to_what_follows(signaller, tmp_path):
    profile = record_unnoticed(tmp_path, signaller, "short-handlers")
    assert profile.total("cpu", "[unsampled]") > 200_000


def test_a_large_fork_finishes(signaller, tmp_path):
    record_unnoticed(tmp_path, signaller, "large-fork", flags=["--hz", "50000"])


def test_a_refused_timer_is_counted(work, tmp_path):
    def forbid_timers():
        resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0))

    profile = record(tmp_path, work, "threads", flags=TIMER, preexec_fn=forbid_timers)
    assert "work (threads: 3): the system refused a timer" in warnings_of(profile)
    assert share(profile, "[unsampled]", "--thread", "first") == 1
    check_total(profile.report())


@pytest.mark.parametrize("way", ["strict", "counter", "allow-list", "deny-list", "errors"])
def test_sandboxed_programs_survive(tmp_path, way):
    program = compile_program(PROGRAMS / "sandboxed.c", tmp_path / "sandboxed")
    require("restriction", program, way)
    profile = record_unnoticed(tmp_path, program, way)
    assert ("stopped a timer" in warnings_of(profile)) == (way != "deny-list")


@pytest.mark.parametrize("heap", ["exact", "off"])
def test_plugins_that_share_an_address_in_turn(tmp_path, heap):
    source, names = PROGRAMS / "busy_plugins.c", ("first", "later")
    plugins = [
        compile_program(
            source, tmp_path / f"{name}.so", *BUILT, "-shared", "-fPIC", f"-DNAME={name}"
        )
        for name in names
    ]
    program = compile_program(source, tmp_path / "host")
    profile = record(tmp_path, program, *plugins, flags=(*TIMER, "--heap", heap))
    for name in names:
        assert share(profile, name) > 0.3


@pytest.mark.quick
def test_without_the_heap(work, tmp_path):
    profile = record(tmp_path, work, "malloc", flags=(*TIMER, "--heap", "off"))
    report = profile.report()
    assert not report["heap_seen"]
    assert not profile.warnings()
    assert "RSS" not in profile.recording.stderr.replace("max RSS", "")
    assert share(profile, "in_malloc") > 0.8


@pytest.mark.parametrize(
    ("heap", "warning"),
    [
        ("exact", "The heap of static was not seen, nor its CPU time sampled: it is statically"),
        ("off", "The CPU time of static was not sampled: it is statically"),
    ],
)
def test_a_program_that_is_not_followed(tmp_path, heap, warning):
    program = compile_program(WORK, tmp_path / "static", "-static")
    warnings = warnings_of(record(tmp_path, program, flags=(*TIMER, "--heap", heap)))
    assert warning in warnings
    assert ("heap" in warnings) == (heap == "exact")


SCRIPTS = {
    "bash": (
        "-c",
        "trap 'echo caught' 60; for ((i = 0; i < 30000; i++)); do :; done; kill -60 $$;"
        "(echo $i) | cat; trap - 60; trap; sleep 0.01 & wait $!",
    ),
    sys.executable: (
        "-c",
        "import signal, subprocess;"
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals());"
        "print(sum(range(5_000_000)), signal.getsignal(60), signal.sigpending(), flush=True);"
        "subprocess.run(['echo', 'child']); print(signal.pthread_sigmask(signal.SIG_BLOCK, []))",
    ),
    "node": (
        "-e",
        "let x = 0; for (let i = 0; i < 1e8; i++) x ^= i;"
        "console.log(x, require('child_process').execSync('echo child').toString())",
    ),
}


@pytest.mark.parametrize("interpreter", SCRIPTS, ids=["bash", "python", "node"])
def test_interpreters_behave_the_same(tmp_path, interpreter):
    profile = record_unnoticed(tmp_path, interpreter, *SCRIPTS[interpreter])
    assert "stopped a timer" not in warnings_of(profile)
    assert profile.report()["cpu"]["samples"] > 0


def test_java_behaves_the_same(tmp_path):
    """It handles faults and signals of its own, and here overflows its stack on purpose."""
    source = tmp_path / "Deep.java"
    source.write_text("""class Deep {
        static int descend(int n) { return descend(n + 1) + 1; }
        public static void main(String[] arguments) throws Exception {
            for (int i = 0; i < 100; i++)
                try { descend(0); } catch (StackOverflowError error) { System.out.print(i); }
            new ProcessBuilder("echo", "child").inheritIO().start().waitFor();
        }
    }""")
    profile = record_unnoticed(tmp_path, "java", source)
    assert "stopped a timer" not in warnings_of(profile)
    assert share(profile, "[unsampled]") < 0.5
