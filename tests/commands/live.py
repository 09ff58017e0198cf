"""Talks to commands while they run, through pipes or on a terminal."""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, CAIRN, TIMEOUT_SECONDS, Profile, run


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def state_of(pid):
    """As ps shows it: T is stopped."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def recorder_behind(pid):
    """The process that does the work for `cairn record PROGRAM`, once that has started."""
    while Path(f"/proc/{pid}/comm").read_text() != "cairn-recorder\n":
        pid = children_of(pid)[-1]
    return pid


class Live:
    """A command in a session of its own. Its stdout and stderr are read as one."""

    def __init__(self, *command, terminal=False, **options):
        words = [str(word) for word in command]
        if terminal:
            self.output, far_output = os.openpty()
            self.input, far_input = os.dup(self.output), os.dup(far_output)
            words = ["setsid", "--ctty", *words]
        else:
            far_input, self.input = os.pipe()
            self.output, far_output = os.pipe()
        streams = {"stdin": far_input, "stdout": far_output, "stderr": far_output}
        self.process = subprocess.Popen(
            ["env", "--default-signal", *words],
            start_new_session=not terminal and "process_group" not in options,
            **streams | options,
        )
        os.close(far_input)
        os.close(far_output)
        self.pid = self.process.pid
        self.unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self.input)
        os.close(self.output)

    def send(self, text="\n"):
        os.write(self.input, text.encode())

    def read_more(self):
        assert select.select([self.output], [], [], TIMEOUT_SECONDS)[0], self.unread
        data = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            data = os.read(self.output, 65536)
        self.unread += data.decode(errors="replace").replace("\r\n", "\n")
        return bool(data)

    def expect(self, pattern):
        """Reads up to and including the first match, and returns it."""
        while not (match := re.search(pattern, self.unread)):
            assert self.read_more(), (pattern, self.unread)
        self.unread = self.unread[match.end() :]
        return match

    def pids(self):
        """What the puppet says: its pid and its parent's."""
        return tuple(map(int, self.expect(r"(\d+) (\d+)\n").groups()))

    def finish(self, status=0):
        """Waits for the command and all that share its output. Returns what was left to read."""
        while self.read_more():
            pass
        assert self.process.wait(TIMEOUT_SECONDS) == status, self.unread
        return self.unread


class LiveRecording(Live):
    def __init__(self, folder, *command, flags=("-q",), launcher=(), cairn=CAIRN, **options):
        self.profile = Profile(Path(folder) / "test.cairn")
        words = [cairn, "record", "-o", self.profile.path, *flags, "--", *command]
        super().__init__(*launcher, *words, **options)

    @property
    def recorder(self):
        return recorder_behind(self.pid)


def install(folder):
    """Copies Cairn to a folder, and returns the command."""
    shutil.copytree(BUILD / "lib/cairn", folder / "lib/cairn")
    return Path(shutil.copy(CAIRN, folder))


@contextlib.contextmanager
def public_copies(program):
    """Cairn and a program, where every user can run them."""
    with tempfile.TemporaryDirectory() as name:
        copies = install(Path(name)), Path(shutil.copy(program, name))
        run("chmod", "-R", "a+rX", name)
        yield copies
