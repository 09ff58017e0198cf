"""How long a user waits for a recording that does next to nothing, and for a snapshot."""

import subprocess
import time
from statistics import median

from estimate import centre
from process import ENVIRONMENT, BenchError, run
from suite import WORKLOADS
from tables import print_table, verdict
from tools import CAIRN, Cairn, Heaptrack

START_LIMIT = 0.1  # of heaptrack's time
SNAPSHOT_LIMIT_SECONDS = 1
PROCESSES = 400
PROCESS_LIMIT_MS = 0.3


def measure_start(cairn: Cairn, heaptrack: Heaptrack, rounds: int) -> None:
    times = []
    for _ in range(5 * rounds):
        cairn.clear()
        heaptrack.clear()
        times.append([run(tool.command(["/bin/true"])).wall_seconds for tool in (cairn, heaptrack)])
    ratio = median(ours / theirs for ours, theirs in times)
    cells = [f"{median(column) * 1000:.1f} ms" for column in zip(*times, strict=True)]
    print_table(
        "Recording `true`",
        ["Cairn", "heaptrack", "Ratio", f"At most {START_LIMIT}"],
        [[*cells, f"{ratio:.3f}", verdict(ratio, START_LIMIT)]],
    )


def time_loop(cairn: Cairn, count: int) -> tuple[float, float]:
    """A shell that starts so many programs, alone and recorded."""
    loop = ["sh", "-c", f"i=0; while [ $i -lt {count} ]; do /bin/true; i=$((i + 1)); done"]
    cairn.clear()
    return run(loop).wall_seconds, run(cairn.command(loop)).wall_seconds


def measure_processes(cairn: Cairn, rounds: int) -> None:
    """The difference between two loops leaves out what a recording takes in any case."""
    alone, added = [], []
    for _ in range(2 * rounds):
        few, many = time_loop(cairn, PROCESSES // 4), time_loop(cairn, PROCESSES // 4 + PROCESSES)
        native, ours = ((b - a) * 1000 / PROCESSES for a, b in zip(few, many, strict=True))
        alone.append(native)
        added.append(ours - native)
    figure = centre(added)
    print_table(
        "Each process of a shell loop",
        ["Alone", "Added", f"At most {PROCESS_LIMIT_MS} ms"],
        [[f"{median(alone):.2f} ms", figure.text(".2f", " ms"), figure.verdict(PROCESS_LIMIT_MS)]],
    )


def time_snapshot(cairn: Cairn, after_seconds: float) -> float:
    cairn.clear()
    command = cairn.command(WORKLOADS["clang"])
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(after_seconds)
        start = time.perf_counter()
        snapshot = [CAIRN, "snapshot", "-o", "snapshot.cairn", str(recorder.pid)]
        if subprocess.call(snapshot, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            raise BenchError("the snapshot failed; clang may have ended before it")
        return time.perf_counter() - start


def measure_snapshot(cairn: Cairn, rounds: int) -> None:
    """Late in the run, when there are most stacks."""
    late = 0.85 * run(WORKLOADS["clang"]).wall_seconds
    times = [time_snapshot(cairn, late) for _ in range(rounds)]
    print_table(
        "A snapshot of clang",
        ["Median", "Longest", f"At most {SNAPSHOT_LIMIT_SECONDS} s"],
        [
            [
                f"{median(times):.2f} s",
                f"{max(times):.2f} s",
                verdict(max(times), SNAPSHOT_LIMIT_SECONDS),
            ]
        ],
    )
