"""cairn record as a container's entry point: process 1, and no perf events."""

import os
import signal

import pytest

from harness import PROGRAMS, compile_program
from live import LiveRecording, children_of, wait_until
from machine import require

CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    require("namespaces", *CONTAINER[1:])
    deny = compile_program(PROGRAMS / "deny_perf.c", tmp_path_factory.mktemp("deny") / "deny")
    return [*CONTAINER, deny]


def test_it_reaps_orphans_and_passes_signals_on(launcher, tmp_path):
    script = "(true &); (true &); trap 'exit 7' TERM; echo ready; while sleep 0.05; do :; done"
    flags = ["-q", "--heap", "sampled", "--every", "1h"]
    with LiveRecording(tmp_path, "sh", "-c", script, flags=flags, launcher=launcher) as live:
        live.expect("ready")
        (init,) = children_of(live.pid)
        wait_until(lambda: len(children_of(live.recorder)) == 1)  # the relay
        os.kill(init, signal.SIGTERM)
        live.finish(7)
    assert live.profile.report()["cpu"]["source"] == "timer"
    assert len(list(tmp_path.glob("test.*Z.cairn"))) == 1


@pytest.mark.quick
@pytest.mark.parametrize(
    ("script", "status"), [("sleep 1000 & exit 4", 4), ("kill 1; read line", 143)]
)
def test_it_ends_with_the_program(launcher, tmp_path, script, status):
    with LiveRecording(tmp_path, "sh", "-c", script, launcher=launcher) as live:
        live.finish(status)
    assert live.profile.report()["ending"] != "running"
