"""Runs commands in the current folder and measures them."""

import contextlib
import ctypes
import os
import re
import resource
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import AnyStr

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LC_ALL": "C",
    "PYTHONMALLOC": "malloc",
    "PYTHONHASHSEED": "0",
}

PR_SET_CHILD_SUBREAPER = 36
PTRACE_CONT, PTRACE_DETACH, PTRACE_SEIZE = 7, 17, 0x4206
PTRACE_EVENT_EXIT = 6

libc = ctypes.CDLL(None, use_errno=True)


class BenchError(Exception):
    """A measurement could not be made, or would mean nothing."""


@dataclass(frozen=True)
class Run:
    wall_seconds: float
    cpu_seconds: float  # user and system, of the whole process tree and any client
    output: str  # stdout and stderr


def call_libc(name: str, *arguments: int) -> None:
    if getattr(libc, name)(*map(ctypes.c_long, arguments)) == -1:
        raise BenchError(f"{name}: {os.strerror(ctypes.get_errno())}")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def under_load(client: Sequence[str]) -> Iterator[None]:
    """Runs a client, if there is one, beside the server that the body runs to its end."""
    if not client:
        yield
        return
    with subprocess.Popen(client, env=ENVIRONMENT, stdin=subprocess.DEVNULL) as process:
        yield
    if process.returncode != 0:
        raise BenchError(f"{shlex.join(client)} ended with status {process.returncode}")


def run(
    command: Sequence[str], environment: Mapping[str, str] = ENVIRONMENT, client: Sequence[str] = ()
) -> Run:
    """Times a command until its last descendant has ended, orphans included."""
    call_libc("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        cpu_before, start = children_cpu_seconds(), time.perf_counter()
        with under_load(client):
            status = subprocess.call(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        wall, cpu = time.perf_counter() - start, children_cpu_seconds() - cpu_before
        log.seek(0)
        output = log.read()
    if status != 0:
        raise BenchError(f"{shlex.join(command)} ended with status {status}:\n{output}")
    return Run(wall, cpu, output)


@dataclass(frozen=True)
class Usage:
    peak_bytes: int  # resident
    cpu_seconds: float


def own_usage(command: Sequence[str], client: Sequence[str] = ()) -> Usage:
    """What the recorder of a `cairn record` command used, without its children."""
    null = subprocess.DEVNULL
    with (
        under_load(client),
        subprocess.Popen(command, env=ENVIRONMENT, stdin=null, stdout=null, stderr=null) as front,
    ):
        usage = trace_usage(find_recorder(front))
    if front.returncode != 0:
        raise BenchError(f"{shlex.join(command)} ended with status {front.returncode}")
    return usage


def find_recorder(front: subprocess.Popen[AnyStr]) -> int:
    children = Path(f"/proc/{front.pid}/task/{front.pid}/children")
    while front.poll() is None:
        for child in children.read_text().split():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{child}/comm").read_text() == "cairn-recorder\n":
                    return int(child)
        time.sleep(0.001)
    raise BenchError("cairn ended before its recorder was found")


def trace_usage(pid: int) -> Usage:
    """ru_maxrss would include the children, and polling would miss a last rise. So the process is
    traced, which stops it as it exits while its VmHWM can still be read.
    """
    call_libc("ptrace", PTRACE_SEIZE, pid, 0, 1 << PTRACE_EVENT_EXIT)
    while (status := os.waitpid(pid, 0)[1]) >> 16 != PTRACE_EVENT_EXIT:
        call_libc("ptrace", PTRACE_CONT, pid, 0, 0 if status >> 16 else os.WSTOPSIG(status))
    kibibytes = find_number(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    call_libc("ptrace", PTRACE_DETACH, pid, 0, 0)
    return Usage(kibibytes * 1024, cpu_seconds)


def find_number(pattern: str, text: str) -> int:
    match = re.search(pattern, text, re.MULTILINE)
    if not match:
        raise BenchError(f"expected {pattern} in:\n{text[-2000:]}")
    return int(match[1])
