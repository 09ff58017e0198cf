"""A program that restricts itself runs unharmed, and what could not be seen is said."""

import os
import re
import shutil
import sys

import pytest

from harness import BUILD, CAIRN, PROGRAMS, ROOT, Profile, compile_program, record, run
from machine import require

BEFORE, AFTER, IN_CHILD = 7, 50000, 1
ROUNDS = 2000


def record_sandboxed(folder, way, *flags):
    program = compile_program(PROGRAMS / "sandboxed.c", folder / "sandboxed", *flags)
    require("restriction", program, way)
    profile = record(folder, program, way)
    assert profile.recording.stdout == "alive\n"
    return profile


@pytest.mark.parametrize("way", ["strict", "counter", "allow-list"])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_recording_ends_before_it_would_be_fatal(tmp_path, way, binding):
    profile = record_sandboxed(tmp_path, way, f"-Wl,-z,{binding}")
    assert profile.totals("allocate") == (BEFORE, 10 * BEFORE, 0)
    assert profile.report()["lost_events"] > 2 * AFTER
    cause = "PR_SET_TSC" if way == "counter" else "seccomp"
    assert any(cause in warning for warning in profile.report()["warnings"])


@pytest.mark.quick
def test_recording_goes_on_under_a_deny_list(tmp_path):
    profile = record_sandboxed(tmp_path, "deny-list")
    assert profile.total("allocs", "allocate") == BEFORE + AFTER + IN_CHILD
    assert profile.report()["lost_events"] == 0


def test_refused_calls_lose_nothing(tmp_path):
    profile = record_sandboxed(tmp_path, "errors")
    assert profile.total("allocs", "allocate") == BEFORE + AFTER + IN_CHILD
    assert profile.report()["lost_events"] == 0


@pytest.fixture(scope="module")
def kill_on_call(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filter")
    sandboxed = compile_program(PROGRAMS / "sandboxed.c", folder / "sandboxed")
    require("restriction", sandboxed, "deny-list")
    return compile_program(PROGRAMS / "kill_on_call.c", folder / "kill_on_call")


@pytest.mark.parametrize("way", ["direct", "libc"])
@pytest.mark.parametrize("call", ["remap_file_pages", "mremap"])
def test_threads_and_children_need_no_unusual_call(kill_on_call, tmp_path, way, call):
    profile = record(tmp_path, kill_on_call, way, call, 200)
    assert profile.total("allocs", "allocate") == 201 * ROUNDS
    assert profile.report()["lost_events"] == 0


def test_a_refused_ring_is_blamed_on_the_filter_and_its_events_are_counted(kill_on_call, tmp_path):
    limited = ["prlimit", f"--as={1 << 40}"]  # under which the agent maps no rings in advance
    profile = record(tmp_path, *limited, kill_on_call, "libc", "mremap", 100)
    report = profile.report()
    missing = 101 * ROUNDS - profile.total("allocs", "allocate")
    assert missing > ROUNDS
    # Threads also free what glibc gave them, and one may get a ring between a malloc and its free.
    assert report["lost_events"] == pytest.approx(2 * missing, abs=200)
    assert any("seccomp" in warning for warning in report["warnings"])
    assert not any("ulimit" in warning for warning in profile.warnings())


@pytest.mark.parametrize("call", ["socket", "prctl", "mremap", "clone", "readlinkat"])
def test_a_new_program_survives_a_filter_that_nobody_has_read(kill_on_call, tmp_path, call):
    program = compile_program(PROGRAMS / "near_limits.c", tmp_path / "near_limits")
    steps = ["busy", 2 * ROUNDS] if call == "clone" else ["threads", 2, ROUNDS, 0]
    profile = record(tmp_path, kill_on_call, "direct", call, "exec", program, *steps)
    assert profile.total("allocs", "allocate") == 2 * ROUNDS


def test_forks_are_noticed_under_such_a_filter(kill_on_call, puppet, tmp_path):
    steps = ["hold", 3, "fork", "hold 50"]
    profile = record(tmp_path, kill_on_call, "direct", "madvise", "exec", puppet, *steps)
    assert profile.total("bytes", "marked_site") == 53
    assert [row["name"] for row in profile.report()["processes"]].count("puppet") == 2


@pytest.mark.parametrize("heap", ["--heap=exact", "--sample-bytes=1"])
def test_every_fork_is_noticed_where_the_kernel_wipes_nothing(tmp_path, heap):
    as_gvisor = ["-DDENIED=SYS_madvise", "-DREFUSAL=EINVAL"]
    deny = compile_program(PROGRAMS / "deny_perf.c", tmp_path / "deny", *as_gvisor)
    program = compile_program(ROOT / "tests/corpus/fork_raw.c", tmp_path / "fork_raw")
    profile = record(tmp_path, deny, program, flags=[heap])
    assert profile.recording.stdout == run(program).stdout
    assert profile.totals("marked_site") == pytest.approx((9, 1440, 1440), abs=0.5)
    assert profile.report()["lost_events"] == 0


def test_a_filter_that_allows_forks_is_probed(kill_on_call, tmp_path):
    """So the new program may have timers."""
    work = compile_program(PROGRAMS / "cpu_work.c", tmp_path / "work")
    command = [kill_on_call, "direct", "munlock", "exec", "sh", "-c", f"{work} malloc; :"]
    assert record(tmp_path, *command, flags=["--cpu=timer"]).total("samples", "in_malloc") > 0


@pytest.mark.parametrize(
    "call",
    [
        "mremap",
        "perf_event_open",
        "pidfd_open",
        "process_vm_readv",
        "prctl",
        "setsid",
        "close_range",
    ],
)
def test_the_recorder_probes_the_filter_that_it_inherits(kill_on_call, tmp_path, call):
    profile = Profile(tmp_path / "test.cairn")
    command = [compile_program(PROGRAMS / "near_limits.c", tmp_path / "near_limits")]
    command += ["threads", 3, ROUNDS, 0]
    run(kill_on_call, "libc", call, "exec", CAIRN, "record", "-o", profile.path, "--", *command)
    assert profile.total("allocs", "allocate") == 3 * ROUNDS


def test_the_drop_in_probes_an_earlier_filter(kill_on_call, tmp_path):
    library = BUILD / "lib" / "cairn" / "libprofiler.so"
    command = ["env", f"LD_PRELOAD={library}", f"CPUPROFILE={tmp_path / 'p'}", "echo", "alive"]
    result = run(kill_on_call, "libc", "memfd_create", "exec", *command)
    assert result.stdout == "alive\n"
    assert "seccomp filter" in result.stderr


def test_shell_is_not_given_an_agent_that_it_cannot_read(tmp_path):
    agent = shutil.copy(BUILD / "lib" / "cairn" / "libcairn.so", tmp_path)
    script = "import os; os.unlink(os.environ['CAIRN_AGENT']); os.system('echo ran')"
    environment = os.environ | {"CAIRN_AGENT": agent}
    profile = record(tmp_path, sys.executable, "-c", script, flags=["-q"], env=environment)
    assert profile.recording.stdout == "ran\n"
    assert "preloaded" not in profile.recording.stderr
    assert profile.report()["lost_events"] == 1


@pytest.mark.quick
def test_filters_are_judged_by_every_call_that_the_agent_makes():
    listing = ROOT / "src" / "wire" / "seccomp" / "rules.c"
    sources = [*ROOT.glob("src/agent/**/*.[ch]"), *ROOT.glob("src/wire/*.[ch]")]
    text = "".join(source.read_text() for source in sources)
    made = set(re.findall(r"SYSTEM_CALL\(\s*(SYS_\w+)", text))
    # The other two are made through libc.
    assert made | {"SYS_rt_sigaction", "SYS_rt_sigreturn"} == set(
        re.findall(r"SYS_\w+", listing.read_text())
    )
