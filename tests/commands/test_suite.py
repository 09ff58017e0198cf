"""The tests themselves: the build that they run, what may be skipped, and the quick tier."""

import os
import re
import sys
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, cairn, compile_program, run, sources_by_invariants
from machine import has

HERE = Path(__file__).parent
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
# These build Cairn again before their first test.
NEVER_QUICK = {"test_aarch64.py", "test_install.py"}
# A quick test that runs each command.
QUICK_BY_COMMAND = {
    "record": "test_default_name_and_summary",
    "report": "test_record_prints_the_summary_of_report_and_full_adds_to_it",
    "top": "test_instants_and_ranges",
    "tree": "test_all_views_agree",
    "holders": "test_each_moment_has_its_holders",
    "locks": "test_waiters_are_paired_with_the_holder_of_a_named_lock",
    "list": "test_lines_have_their_own_and_cumulative_costs",
    "graph": "test_nodes_and_edges_have_their_costs",
    "timeline": "test_marks_and_counters_are_on_the_timeline",
    "html": "test_the_markup_has_a_strict_policy_and_nothing_of_the_profile",
    "diff": "test_functions_are_matched_across_a_rebuild",
    "compare": "test_every_allocator_is_found_verified_and_compared_with_the_first",
    "check": "test_a_budget_holds_up_to_its_last_byte",
    "merge": "test_a_merged_profile_has_the_sum_of_every_stack",
    "symbolize": "test_the_result_equals_a_recording_with_symbols",
    "export": "test_cairn_reads_its_exports_back",
    "snapshot": "test_snapshot_of_a_stopped_program",
    "watch": "test_a_session",
    "mark": "test_marks_name_instants",
    "help": "test_the_reference_has_the_commands_and_options_that_exist",
}


@pytest.mark.quick
def test_the_build_under_test_checks_invariants():
    agents_build = (BUILD / "lib").resolve().parent  # the sanitized build borrows its agent
    for build in BUILD, agents_build:
        assert sources_by_invariants(build).keys() == {True}, "set CAIRN_CHECK_INVARIANTS=ON"


SKIPS = """
import pytest, machine

@machine.probe
def absent():
    "no machine has it"

@pytest.fixture(scope="module")
def shared():
    machine.require("absent")

@pytest.mark.needs("absent")
def test_allowed_by_mark(): pass
def test_allowed_in_a_fixture(shared): pass
def test_allowed_in_that_fixture_again(shared): pass

def test_plain(): pytest.skip("needs perf_events: perf_event_open is denied")
@pytest.mark.skipif(True, reason="why not")
def test_marked(): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
@pytest.mark.parametrize("value", [])
def test_without_parameters(value): pass
"""


def test_only_a_probe_can_skip_a_test(tmp_path):
    (tmp_path / "test_some.py").write_text(SKIPS)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('absent')\n")
    options = ["-p", "conftest", "-rfE", "--continue-on-collection-errors"]
    environment = os.environ | {"PYTHONPATH": str(HERE), "CAIRN_BUILD": str(BUILD)}
    output = run(*PYTEST, *options, cwd=tmp_path, env=environment, status=1).stdout
    assert set(re.findall(r"^(?:FAILED|ERROR) (?:\S+::)?(\w+)", output, re.MULTILINE)) == {
        *("test_plain", "test_marked", "test_expected_to_fail", "test_without_parameters"),
        "test_whole",
    }
    assert "3 skipped" in output


def test_the_probe_of_perf_events_is_right(tmp_path):
    """If it failed where Cairn succeeds, tests would be skipped for no reason."""
    words = ["record", "-q", "--cpu", "perf", "-o", os.devnull, "true"]
    cairn(*words, status=0 if has("perf_events") else 125)
    deny = compile_program(PROGRAMS / "deny_perf.c", tmp_path / "deny")
    script = "import machine; print(machine.has('perf_events'))"
    assert run(deny, sys.executable, "-c", script, cwd=HERE).stdout == "False\n"


@pytest.fixture(scope="module")
def quick_tests():
    listing = run(*PYTEST, "--collect-only", "-m", "quick", cwd=ROOT).stdout
    return set(re.findall(r"(test_\w+\.py)::(\w+)", listing))


@pytest.mark.quick
def test_every_file_has_a_quick_test(quick_tests):
    files = {path.name for path in HERE.glob("test_*.py")} - NEVER_QUICK
    assert files - {file for file, _ in quick_tests} == set(), "add @pytest.mark.quick to a test"


@pytest.mark.quick
def test_every_command_has_a_quick_test(quick_tests):
    commands = re.findall(r"^  ([a-z]+)  ", cairn("--help").stdout, re.MULTILINE)
    assert QUICK_BY_COMMAND.keys() == set(commands)
    assert set(QUICK_BY_COMMAND.values()) <= {name for _, name in quick_tests}
