"""How long a scan for lost blocks holds a program, and what the default scans add to a command."""

import os
import select
import subprocess
import time
from statistics import median

from estimate import ratio
from process import ENVIRONMENT, BenchError, run
from tables import print_table, verdict
from tools import CAIRN, Cairn, CairnDefault

BLOCKS = 10**7
SECONDS_LIMIT = 1
GROWTH_LIMIT = 12  # for ten times the blocks
DEFAULT_LIMIT = 1.03

HEAPS = {
    "A list of 10 M nodes": ("list", BLOCKS),
    "The same in random order": ("shuffled", BLOCKS),
    "A hash table of 10 M nodes": ("table", BLOCKS),
    "1 GiB in blocks of 4 KiB": ("pages", 2**18),
}
PROCESSES = ["sh", "-c", "for i in $(seq 600); do ls / >/dev/null; done"]


def record_linked(cairn: Cairn, shape: str, blocks: int) -> subprocess.Popen[str]:
    """Starts a program that builds a heap, prints its pid, and exits when its input ends."""
    cairn.clear()
    return subprocess.Popen(
        cairn.command(["./linked", shape, str(blocks)]),
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


def time_exit(scan: str, shape: str, blocks: int) -> float:
    """From when the program is told to exit until it is gone."""
    cairn = Cairn(["--scan", scan])
    with record_linked(cairn, shape, blocks) as front:
        assert front.stdin
        assert front.stdout
        pid = int(front.stdout.readline())
        # This returns once the recorder has caught up.
        subprocess.run([CAIRN, "mark", str(pid), "built"], check=True, capture_output=True)
        pidfd = os.pidfd_open(pid)
        start = time.perf_counter()
        front.stdin.close()
        select.select([pidfd], [], [])
        seconds = time.perf_counter() - start
        os.close(pidfd)
    report = cairn.report()
    if scan == "on" and (report["lost_bytes"], report["unscanned_bytes"]) != (0, 0):
        raise BenchError(f"the scan of the {shape} gave {report['lost_bytes']} bytes lost")
    return seconds


def time_hold(shape: str, blocks: int) -> float:
    return time_exit("on", shape, blocks) - time_exit("off", shape, blocks)


def measure_holds(rounds: int) -> None:
    rows = []
    for name, (shape, blocks) in HEAPS.items():
        small = median(time_hold(shape, blocks // 10) for _ in range(rounds))
        large = time_hold(shape, blocks)
        growth = [f"{large / small:.1f}×", verdict(large / small, GROWTH_LIMIT)]
        rows.append([name, f"{large:.2f} s", verdict(large, SECONDS_LIMIT), *growth])
    print_table(
        "A scan for lost blocks at exit",
        [
            "Heap",
            "Held for",
            f"At most {SECONDS_LIMIT} s",
            "Over a tenth of the heap",
            f"At most {GROWTH_LIMIT}×",
        ],
        rows,
    )


def time_processes(scan: str) -> float:
    cairn = CairnDefault(["--scan", scan])
    cairn.clear()
    return run(cairn.command(PROCESSES)).wall_seconds


def measure(rounds: int) -> None:
    measure_holds(rounds)
    added = ratio((time_processes("auto"), time_processes("off")) for _ in range(2 * rounds))
    print_table(
        "The default scans, in a script of 600 short processes",
        ["Time over --scan off", f"At most {DEFAULT_LIMIT}×"],
        [[added.text(".3f", "×"), added.verdict(DEFAULT_LIMIT)]],
    )
