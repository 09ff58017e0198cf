"""How long a snapshot with holders takes, and how much memory it needs."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from process import BenchError, find_number, find_recorder, run
from scans import record_linked
from tables import print_table, verdict
from tools import CAIRN, Cairn

BLOCKS = 10**7
SECONDS_LIMIT = 5
BYTES_PER_BLOCK_LIMIT = 64
GROWTH_LIMIT = 12  # for ten times the blocks
SNAPSHOT = "holders.cairn"

HEAPS = {
    "A list of 10 M nodes": ("list", BLOCKS),
    "The same in random order": ("shuffled", BLOCKS),
    "The same doubly linked, in order": ("doubly", BLOCKS),
    "A hash table of 10 M nodes": ("table", BLOCKS),
    "1 GiB in blocks of 4 KiB": ("pages", 2**18),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    added_bytes: float  # to the recorder's highest RSS


def read_status(pid: int, field: str) -> int:
    return 1024 * find_number(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())


def measure_heap(cairn: Cairn, shape: str, blocks: int) -> Cost:
    with record_linked(cairn, shape, blocks) as front:
        assert front.stdout
        pid = front.stdout.readline().strip()
        recorder = find_recorder(front)
        subprocess.run([CAIRN, "snapshot", "-o", SNAPSHOT, pid], check=True, capture_output=True)
        Path(f"/proc/{recorder}/clear_refs").write_text("5")  # starts its VmHWM again
        before = read_status(recorder, "VmRSS")
        command = [CAIRN, "snapshot", "--holders", "-o", SNAPSHOT, pid]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        cost = Cost(time.perf_counter() - start, read_status(recorder, "VmHWM") - before)
    top = json.loads(run([CAIRN, "holders", "--json", SNAPSHOT]).output)["root"]["children"][0]
    if top["blocks"] < blocks:
        raise BenchError(f"the top holder of the {shape} has only {top['blocks']} blocks")
    return cost


def measure(cairn: Cairn, rounds: int) -> None:
    rows = []
    for name, (shape, blocks) in HEAPS.items():
        # The largest heaps take long to build, and their times vary little.
        small = median(measure_heap(cairn, shape, blocks // 10).seconds for _ in range(rounds))
        large = measure_heap(cairn, shape, blocks)
        per_block = large.added_bytes / blocks
        rows.append(
            [
                name,
                f"{large.seconds:.2f} s",
                verdict(large.seconds, SECONDS_LIMIT),
                f"{per_block:.0f} B",
                verdict(per_block, BYTES_PER_BLOCK_LIMIT) if blocks == BLOCKS else "",
                f"{large.seconds / small:.1f}×",
                verdict(large.seconds / small, GROWTH_LIMIT),
            ]
        )
    print_table(
        "A snapshot with holders",
        [
            "Heap",
            "Time",
            f"At most {SECONDS_LIMIT} s",
            "Memory a block",
            f"At most {BYTES_PER_BLOCK_LIMIT} B",
            "Over a tenth of the heap",
            f"At most {GROWTH_LIMIT}×",
        ],
        rows,
    )
