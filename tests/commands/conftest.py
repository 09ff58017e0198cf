"""Keeps the tests independent of the user's environment."""

import os
import resource

import pytest

pytest.register_assert_rewrite("harness")

# Some distributions set this for everyone; tests must not reach the network.
os.environ.pop("DEBUGINFOD_URLS", None)

# Several test programs crash on purpose.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
