"""Starts a program by itself, and then has `cairn record -p` join it."""

import signal
from pathlib import Path

from harness import CAIRN, Profile
from live import Live


class Target(Live):
    def __init__(self, *command, **options):
        super().__init__(*command, **options)
        self.await_line("ready")

    def await_line(self, line):
        answer = self.expect(rf"({line}|fault.*)\n")[1]
        assert answer == line, answer

    def order(self, *orders):
        for order in orders:
            self.send(f"{order}\n")
            self.await_line("done")


class Recorder(Live):
    def __init__(self, folder, pid, *flags, launcher=(), command=CAIRN):
        self.profile = Profile(Path(folder) / "test.cairn")
        super().__init__(*launcher, command, "record", "-o", self.profile.path, "-p", pid, *flags)

    def await_start(self):
        assert self.expect(r"cairn: .*\n")[0].startswith("cairn: recording. ")

    def stop(self):
        """Returns the summary."""
        self.process.send_signal(signal.SIGINT)
        text = self.finish()
        assert "cairn: " not in text
        return text


def watch(folder, target, *orders, flags=("--heap", "exact"), pid=None, **options):
    """Records while the target follows the orders. The summary is the profile's `recording`."""
    with Recorder(folder, pid or target.pid, *flags, **options) as recorder:
        recorder.await_start()
        target.order(*orders)
        return Profile(recorder.profile.path, recorder.stop())


def maps_of(pid):
    return Path(f"/proc/{pid}/maps").read_text()


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_joined(pid):
    return "memfd:cairn-" in maps_of(pid)
