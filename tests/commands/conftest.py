"""Keeps the tests independent of the user's environment, and lets none be skipped unnoticed."""

import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

import machine  # noqa: E402
from harness import BUILD, CAIRN, PROGRAMS, compile_program, run  # noqa: E402

# Some distributions set this for everyone; tests must not reach the network.
os.environ.pop("DEBUGINFOD_URLS", None)

# Python's readline exports the terminal's size, but not to os.environ.
for name in "COLUMNS", "LINES":
    os.environ.pop(name, None)
    os.unsetenv(name)

# Several test programs crash on purpose.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        machine.require(*mark.args, **mark.kwargs)


def fail_unlisted_skip(report):
    """pytest also reports an expected failure, and a test without parameters, as skipped."""
    if not report.skipped:
        return
    reason = vars(report).pop("wasxfail", None)
    if reason is None:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if reason not in machine.granted_skips:
        report.outcome = "failed"
        report.longrepr = f"This skip does not come from a probe in machine.py: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_unlisted_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_unlisted_skip((yield).get_result())


@pytest.fixture(scope="session")
def puppet(tmp_path_factory):
    """A program that does what its arguments say; its source lists the steps."""
    output = tmp_path_factory.mktemp("puppet") / "puppet"
    return compile_program(PROGRAMS / "puppet.c", output)


@pytest.fixture(scope="module")
def public_folder():
    """A folder that every user can read, unlike pytest's own, with a copy of Cairn in it."""
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="cairn-public-") as name:
        folder = Path(name)
        shutil.copy(CAIRN, folder)
        shutil.copytree(BUILD / "lib", folder / "lib")
        run("chmod", "-R", "a+rX", folder)
        yield folder
    os.umask(mask)
