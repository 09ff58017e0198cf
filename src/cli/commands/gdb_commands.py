"""Cairn's commands in gdb. The build puts this file beside the agent, where gdb looks for it.

The recorder holds all the state, so nothing here reads or calls into the inferior.
"""

import contextlib
import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gdb

SCRIPT = Path(__file__).resolve()
TIMER_SIGNAL = "SIG60"
READING_COMMANDS = {
    "top": "List what the program holds now, by function.",
    "tree": "Show what the program holds now, as a tree of calls.",
    "list": "Show what the program holds now, beside the source of a function.",
    "graph": "Draw what the program holds now, as a call graph.",
    "report": "Summarise the recording so far.",
    "timeline": "Chart the program's memory so far.",
    "html": "Write the recording so far as a web page.",
    "export": "Write the recording so far in another format.",
}
ABOUT_THE_PRESENT = {"top", "tree", "list", "graph"}


def find_cairn() -> str:
    """The lib folder is beside the command in a build, and beside its folder when installed."""
    root = SCRIPT.parents[2]
    for candidate in f"{root}/cairn", f"{root}/bin/cairn", "cairn":
        if found := shutil.which(candidate):
            return found
    raise gdb.GdbError(f"The cairn command is neither in {root} nor on the PATH.")


def run_cairn(*words: str) -> "subprocess.CompletedProcess[str]":
    width = gdb.parameter("width")
    return subprocess.run(
        [find_cairn(), *words],
        env=os.environ | ({"COLUMNS": str(width)} if width else {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def encodable(text: str) -> str:
    """gdb refuses what its host character set lacks."""
    charset = sys.getfilesystemencoding() if gdb.host_charset() == "UTF-8" else "ascii"
    return text.replace("\0", "?").encode(charset, "replace").decode(charset)


def show(result: "subprocess.CompletedProcess[str]") -> None:
    """Through gdb, for its pager, its logs and its front ends."""
    gdb.write(encodable(result.stdout))
    if result.returncode:
        raise gdb.GdbError(encodable(result.stderr.strip()) or "cairn failed.")
    gdb.write(encodable(result.stderr))


def inferior_pid() -> str:
    inferior = gdb.selected_inferior()
    if not inferior.pid:
        raise gdb.GdbError("The program is not being run.")
    if "(native)" not in str(gdb.execute(f"info inferiors {inferior.num}", to_string=True)):
        raise gdb.GdbError("Cairn's commands need a live process on this machine.")
    return str(inferior.pid)


@contextlib.contextmanager
def snapshot() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="cairn-") as folder:
        path = os.path.join(folder, "snapshot.cairn")
        show(run_cairn("snapshot", "--quiet", "--output", path, inferior_pid()))
        yield path


class Cairn(gdb.Command):
    """Look at the memory and CPU time of a program that Cairn is recording.
    Each command takes the options that it has in the shell; --help lists them."""

    def __init__(self) -> None:
        super().__init__("cairn", gdb.COMMAND_DATA, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f'Undefined cairn command: "{argument}".  Try "help cairn".')
        gdb.execute("help cairn")


class Subcommand(gdb.Command):
    def __init__(self, name: str, summary: str, operands: str = "") -> None:
        self.name = name
        self.__doc__ = f"{summary}\nUsage: cairn {name} [OPTIONS] {operands}".strip()
        super().__init__(f"cairn {name}", gdb.COMMAND_DATA, gdb.COMPLETE_SYMBOL)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            words = shlex.split(argument)
        except ValueError as error:
            raise gdb.GdbError(f"{error}.") from None
        if "--help" in words or "-h" in words:
            show(run_cairn(self.name, "--help"))
        else:
            self.run(words)

    def run(self, words: list[str]) -> None:
        show(run_cairn(self.name, inferior_pid(), *words))


class ReadingCommand(Subcommand):
    def run(self, words: list[str]) -> None:
        with snapshot() as path:
            if self.name in ABOUT_THE_PRESENT and has_heap(path):
                words = ["--metric=live", *words]  # a later one counts instead
            show(run_cairn(self.name, *words, path))


def has_heap(path: str) -> bool:
    return run_cairn("top", "--metric=live", "--by=process", path).returncode == 0


class Recorders:
    """Lets the recorder of a run save it and print its summary before gdb goes on."""

    def __init__(self) -> None:
        self.pids: dict[int, tuple[int, int]] = {}  # by inferior: its pid, and the recorder's pidfd
        gdb.events.cont.connect(self.find)
        gdb.events.exited.connect(self.wait)

    def find(self, _: object) -> None:
        inferior = gdb.selected_inferior()
        if inferior.num in self.pids or "--in-place" not in str(gdb.parameter("exec-wrapper")):
            return
        with contextlib.suppress(OSError):
            sockets = Path("/proc/net/unix").read_bytes()
            if match := re.search(rb" @cairn-control-(\d+)-%d-" % inferior.pid, sockets):
                self.pids[inferior.num] = inferior.pid, os.pidfd_open(int(match[1]))

    def wait(self, event: "gdb.events.ExitedEvent") -> None:
        if event.inferior.num not in self.pids:
            return
        pid, recorder = self.pids.pop(event.inferior.num)
        if not os.path.exists(f"/proc/{pid}"):  # or gdb has only detached
            with contextlib.suppress(KeyboardInterrupt):
                select.select([recorder], [], [])
        os.close(recorder)


def register() -> None:
    Cairn()
    Subcommand("snapshot", "Save the profile so far; -o FILE names the file.")
    Subcommand("mark", "Name this instant, for --at, --from and --to.", "NAME")
    for name, summary in READING_COMMANDS.items():
        ReadingCommand(name, summary, "REGEX" if name == "list" else "")
    Recorders()
    gdb.execute(f"handle {TIMER_SIGNAL} nostop noprint pass", to_string=True)
    # Or gdb would warn of this very file at each run.
    gdb.execute(f"add-auto-load-safe-path {SCRIPT}")


# gdb reads this file again whenever a program loads the agent.
if not hasattr(sys, "cairn_is_registered"):
    vars(sys)["cairn_is_registered"] = True
    register()
