"""A program that restricts itself runs unharmed, and what could not be seen is said."""

import os
import re
import shutil
import sys

import pytest

from harness import BUILD, PROGRAMS, ROOT, compile_program, record, run

NOT_PERMITTED = 77
BEFORE, AFTER, IN_CHILD = 7, 50000, 1


def record_sandboxed(folder, way, *flags):
    program = compile_program(PROGRAMS / "sandboxed.c", folder / "sandboxed", *flags)
    if run(program, way, status=None).returncode == NOT_PERMITTED:
        pytest.skip(f"this system refuses the restriction '{way}'")
    profile = record(folder, program, way)
    assert profile.recording.stdout == "alive\n"
    return profile


@pytest.mark.parametrize("way", ["strict", "counter", "allow-list"])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_recording_ends_before_it_would_be_fatal(tmp_path, way, binding):
    profile = record_sandboxed(tmp_path, way, f"-Wl,-z,{binding}")
    assert profile.totals("allocate") == (BEFORE, 10 * BEFORE, 0)
    assert profile.report()["lost_events"] > 2 * AFTER
    assert profile.report()["warnings"]


def test_recording_goes_on_under_a_deny_list(tmp_path):
    profile = record_sandboxed(tmp_path, "deny-list")
    assert profile.total("allocs", "allocate") == BEFORE + AFTER + IN_CHILD
    assert profile.report()["lost_events"] == 0


def test_refused_calls_lose_only_the_child(tmp_path):
    profile = record_sandboxed(tmp_path, "errors")
    assert profile.total("allocs", "allocate") == BEFORE + AFTER
    assert profile.report()["lost_events"] > 0


def test_shell_is_not_given_an_agent_that_it_cannot_read(tmp_path):
    agent = shutil.copy(BUILD / "lib" / "cairn" / "libcairn.so", tmp_path)
    script = "import os; os.unlink(os.environ['CAIRN_AGENT']); os.system('echo ran')"
    environment = os.environ | {"CAIRN_AGENT": agent}
    profile = record(tmp_path, sys.executable, "-c", script, flags=["-q"], env=environment)
    assert profile.recording.stdout == "ran\n"
    assert "preloaded" not in profile.recording.stderr
    assert profile.report()["lost_events"] == 1


def test_filters_are_judged_by_every_call_that_the_agent_makes():
    listing = ROOT / "src" / "agent" / "seccomp_filter.c"
    sources = [*ROOT.glob("src/agent/*.[ch]"), *ROOT.glob("src/wire/*.[ch]")]
    text = "".join(source.read_text() for source in sources)
    made = set(re.findall(r"SYSTEM_CALL\(\s*(SYS_\w+)", text))
    # The other two are made through libc.
    assert made | {"SYS_rt_sigaction", "SYS_rt_sigreturn"} == set(
        re.findall(r"SYS_\w+", listing.read_text())
    )
