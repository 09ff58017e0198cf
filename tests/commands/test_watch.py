"""`cairn watch`, in a tmux server of the test's own."""

import os
import re
import shlex
import signal
import tempfile
import time

import pytest

from harness import CAIRN, TIMEOUT_SECONDS, Profile, cairn, compile_program, run
from live import Live, LiveRecording

PROGRAM = r"""
#include <stdlib.h>
#include <unistd.h>
#define APART __attribute__((noipa))
void *volatile block;
APART void table(void) { block = malloc(8 << 20); }
APART void node(int size) { block = malloc(size); }
APART void parse(void) { node(3 << 20); }
APART void copy(void) { node(1 << 20); }
int main(void) {
    char line;
    table();
    parse();
    write(1, "ready\n", 6);
    while (read(0, &line, 1) == 1 && line == '\n')
        copy();
}
"""


class Tmux:
    def __init__(self, folder, socket_folder):
        self.socket, self.folder = f"{socket_folder}/socket", folder

    def do(self, *words):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words).stdout

    def watch(self, *words):
        """In a shell that then says how it ended, and whether the terminal is as it was."""
        command = shlex.join(map(str, [CAIRN, "watch", "--interval", "50ms", *words]))
        script = f"echo before; trap : INT; modes=$(stty -g); {command}; status=$?; "
        script += '[ "$modes" = "$(stty -g)" ] && echo restored $status; read line'
        self.do("new-session", "-d", "-x", 100, "-y", 30, "-c", self.folder, "sh", "-c", script)

    def press(self, *keys):
        self.do("send-keys", *keys)

    def resize(self, width, height):
        self.do("resize-window", "-x", width, "-y", height)

    def expect(self, *patterns):
        """Waits for a screen that has them all, and returns it."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            screen = self.do("capture-pane", "-p")
            if all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns):
                return screen
            assert time.monotonic() < deadline, f"{patterns}\n{screen}"
            time.sleep(0.03)


@pytest.fixture
def tmux(tmp_path):
    with tempfile.TemporaryDirectory() as socket_folder:  # a socket's path must be short
        server = Tmux(tmp_path, socket_folder)
        yield server
        server.do("kill-server")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    (folder / "app.c").write_text(PROGRAM)
    return compile_program(folder / "app.c", folder / "app", "-O0")


@pytest.fixture
def live(program, tmp_path):
    with LiveRecording(tmp_path, program) as recording:
        recording.expect("ready")
        yield recording


@pytest.mark.quick
def test_a_session(live, tmux, tmp_path):
    tmux.watch(live.pid)
    tmux.expect(r"^11\.0 MiB live · 11\.0 MiB peak", r"11\.0 MiB ┤", "█ table +▒ node", "^q quit")
    tmux.expect(r"8\.0 MiB +72\.7% +table +app\.c\n +3\.0 MiB +27\.3% +node")

    live.send("\n\n")
    tmux.expect(r"Live now: 13\.0 MiB · \+2\.0 MiB since", r"5\.0 MiB +38\.5% +\+2\.0 MiB +node")
    tmux.press("s")
    tmux.expect(r"▼growth +function\n.* node .*\n.* table ")
    tmux.press("Enter")
    tmux.expect("· in node$", r"2\.0 MiB +40\.0% +\+2\.0 MiB +copy.*\n +3\.0 MiB +60\.0% +parse")
    tmux.press("Down", "Right")
    tmux.expect("· in node ← parse$", r"3\.0 MiB +100% +main")
    tmux.press("Left", "BSpace", "g")
    tmux.expect(r"Live now: 13\.0 MiB · 0 B since [\d.]+ m?s$")
    live.send()
    tmux.expect(r"6\.0 MiB +42\.9% +\+1\.0 MiB +node")

    tmux.press("m", "b")
    tmux.expect(r"Allocations: 5 · \+1 since", r"4 +80\.0% +\+1 +node +app\.c:7")
    tmux.press("?")
    tmux.expect("count growth from now")
    tmux.press("w")
    saved = re.search(r"Saved (\S+)\.$", tmux.expect("Saved"), re.MULTILINE)[1]
    assert Profile(tmp_path / saved).top("--metric", "live") == {"table": 8 << 20, "node": 6 << 20}

    live.send("q")
    live.finish()
    tmux.expect("· ended$", "The recording has ended", "Allocations: 5")
    tmux.press("q")
    tmux.expect(r"\Abefore\nrestored 0$")
    assert live.profile.report()["allocations"] == 5


def test_resizing(live, tmux):
    tmux.watch(live.pid)
    tmux.expect("┤", "^q quit")
    for width, height, pattern in [
        (60, 12, r"\A.*\n.*\nLive now(.*\n){9}q quit"),
        (30, 2, r"\ALive now: 11\.0 MiB.*\n +8\.0 MiB"),
        (5, 1, r"\A +8\.0"),
        (200, 60, r"┤(.*\n){57}q quit.* select$"),
    ]:
        tmux.resize(width, height)
        tmux.expect(pattern)
        tmux.press("End", "NPage", "PPage", "Home")
    tmux.press("C-c")
    tmux.expect("^restored 0$")


def test_filter_that_matches_later(live, tmux):
    tmux.watch(live.pid, "--focus", "^copy$")
    tmux.expect(r"\^copy\$")
    tmux.press("Enter", "Down", "s", "b", "m", "M")
    live.send()
    tmux.expect(r"Live now: 1\.0 MiB · \+1\.0 MiB since .* · filtered")
    os.killpg(live.pid, signal.SIGSTOP)
    tmux.expect("· stopped$")
    os.killpg(live.pid, signal.SIGCONT)
    tmux.expect("· every ")


def test_refusals(live):
    assert "needs a terminal" in cairn("watch", live.pid, status=1, input="").stderr
    assert "no metric 'cpus'" in cairn("watch", live.pid, "--metric=cpus", status=1).stderr
    assert "--focus" in cairn("watch", live.pid, "--focus=(", status=2).stderr
    for name in "dumb", "unheard-of":
        with Live(
            CAIRN, "watch", live.pid, terminal=True, env=os.environ | {"TERM": name}
        ) as watch:
            assert "try TERM=xterm" in watch.finish(1)
