"""What `cairn record -p PID --heap exact` costs a process, while it is joined and afterwards."""

import contextlib
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from statistics import median

from estimate import ratio
from process import ENVIRONMENT, BenchError, run
from tables import print_table, verdict
from tools import CAIRN

HOLD_LIMIT_MS = 10
JOINED_LIMIT = 1.05  # of a launched recording's time
LEFT_LIMIT = 1.01
BATCHES = 12
SERVICE = [sys.executable, "service.py"]
RECORD = [CAIRN, "record", "-o", "attach.cairn"]


class Server:
    """A process that answers with one number on a line."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.read()

    def read(self) -> float:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"{self.process.args!r} has ended")
        return float(line)

    def time_batch(self) -> float:
        assert self.process.stdin
        print(file=self.process.stdin, flush=True)
        return self.read()

    def longest_gap_ms(self) -> float:
        self.process.send_signal(signal.SIGUSR1)
        return self.read() / 1e6


@contextlib.contextmanager
def serving(command: Sequence[str]) -> Iterator[Server]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=ENVIRONMENT, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


@contextlib.contextmanager
def joined(server: Server) -> Iterator[None]:
    command = [*RECORD, "--heap", "exact", "-p", str(server.process.pid)]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as recorder:
        assert recorder.stderr
        if "recording" not in (message := recorder.stderr.readline()):
            raise BenchError(message.strip())
        try:
            yield
        finally:
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()


def clang_libraries() -> list[str]:
    listing = run(["ldd", shutil.which("clang++") or "clang++"]).output
    return re.findall(r"=> (\S*(?:LLVM|clang)\S*)", listing)


def measure_holds(rounds: int) -> None:
    rows = []
    run(["gcc", "-O2", "-o", "je_gaps", "gaps.c", "-u", "malloc", "-l:libjemalloc_pic.a", "-lm"])
    for name, command in (
        ("A small program", ["./gaps"]),
        ("With clang's libraries", ["./gaps", *clang_libraries()]),
        ("With jemalloc linked in", ["./je_gaps"]),
    ):
        joining, leaving = [], []
        for _ in range(2 * rounds):
            with serving(command) as server:
                with joined(server):
                    joining.append(server.longest_gap_ms())
                leaving.append(server.longest_gap_ms())
        longest = max(joining + leaving)
        cells = [f"{value:.1f} ms" for value in (median(joining), median(leaving), longest)]
        rows.append([name, *cells, verdict(longest, HOLD_LIMIT_MS)])
    header = ["", "Joining", "Leaving", "Longest of all", f"At most {HOLD_LIMIT_MS} ms"]
    print_table("The longest gap in the work of a process's only thread", header, rows)


def compare(first: Server, second: Server) -> float:
    """The ratio of their times, from batches that take turns."""
    for _ in range(BATCHES // 2):  # while a recorder reads symbols
        first.time_batch()
        second.time_batch()
    return median(first.time_batch() / second.time_batch() for _ in range(BATCHES))


def measure_costs(rounds: int) -> None:
    """Two processes differ by their addresses. So a twin's time is taken out before and after."""
    while_joined, after_leaving = [], []
    for _ in range(2 * rounds):
        with serving(SERVICE) as server, serving(SERVICE) as twin:
            before = compare(server, twin)
            with joined(server):
                server.time_batch()
            after_leaving.append((compare(server, twin), before))
        with (
            serving(SERVICE) as server,
            serving([*RECORD, "-q", *SERVICE]) as launched,
            joined(server),
        ):
            while_joined.append((compare(server, launched), 1.0))
    rows = [
        [name, (figure := ratio(pairs)).text(".3f", "×"), str(limit), figure.verdict(limit)]
        for name, pairs, limit in (
            ("While joined, against a launched recording", while_joined, JOINED_LIMIT),
            ("After leaving, against before", after_leaving, LEFT_LIMIT),
        )
    ]
    print_table("A Python service that is attached to", ["", "Time", "At most", ""], rows)


def measure(rounds: int) -> None:
    measure_holds(rounds)
    measure_costs(rounds)
