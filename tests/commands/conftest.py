"""Keeps the tests independent of the user's environment."""

import os
import resource

import pytest

pytest.register_assert_rewrite("harness")

# Some distributions set this for everyone; tests must not reach the network.
os.environ.pop("DEBUGINFOD_URLS", None)

# Several test programs crash on purpose.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


@pytest.fixture(scope="session")
def puppet(tmp_path_factory):
    """A program that does what its arguments say; its source lists the steps."""
    from harness import PROGRAMS, compile_program

    output = tmp_path_factory.mktemp("puppet") / "puppet"
    return compile_program(PROGRAMS / "puppet.c", output)
