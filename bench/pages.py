"""How long it takes to count the pages of a heap."""

import subprocess
import time
from statistics import median

from scans import record_linked
from tables import print_table
from tools import CAIRN, Cairn

BLOCKS = 2 * 10**6

HEAPS = {
    "A list of 2 M nodes": ("list", BLOCKS),
    "A hash table of 2 M nodes": ("table", BLOCKS),
    "512 MiB in blocks of 4 KiB": ("pages", 2**17),
}


def time_snapshot(scan: str, shape: str, blocks: int, rounds: int) -> float:
    with record_linked(Cairn(["--scan", scan]), shape, blocks) as front:
        assert front.stdout
        command = [CAIRN, "snapshot", "-o", "pages.cairn", front.stdout.readline().strip()]
        times = []
        for _ in range(1 + rounds):
            time.sleep(0.4)  # the recorder rests after each
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
    return median(times[1:])


def measure(rounds: int) -> None:
    rows = []
    for name, heap in HEAPS.items():
        seconds = time_snapshot("on", *heap, rounds) - time_snapshot("off", *heap, rounds)
        rows.append([name, f"{1000 * seconds:.0f} ms", f"{1e9 * seconds / heap[1]:.0f} ns"])
    print_table("Counting pages for a snapshot", ["Heap", "Time", "For each block"], rows)
