"""How long each tool takes to give files, lines and inlined calls in a large C++ library.

The workload is brief, so most of the time that a tool adds goes into Ceph's debug information.
"""

import re
from statistics import median

from process import BenchError, run
from tables import print_table, verdict
from tools import CAIRN, CairnDefault, Heaptrack, Perf

WORKLOAD = ["./rados", "100"]
LEAST_LINES = 20  # of Ceph's sources, which show that a tool has read its debug information


def check_lines(tool: str, text: str) -> None:
    if len(set(re.findall(r"\w+\.cc:[1-9]\d*", text))) < LEAST_LINES:
        raise BenchError(f"{tool} found few lines of Ceph's sources; install librados2-dbg")


def time_cairn(cairn: CairnDefault) -> float:
    cairn.clear()
    seconds = run(cairn.command(WORKLOAD)).wall_seconds
    view = [CAIRN, "top", "--metric", "allocs", "--by", "line", "-n", "0", cairn.profile]
    check_lines("cairn", run(view).output)
    return seconds


def time_heaptrack(heaptrack: Heaptrack) -> float:
    heaptrack.clear()
    seconds = run(heaptrack.command(WORKLOAD)).wall_seconds
    check_lines("heaptrack", run(heaptrack.report_command()).output)
    return seconds


def time_perf(perf: Perf) -> float:
    """Unlike the others, it resolves addresses only when its file is read."""
    perf.clear()
    recording = run(perf.command(WORKLOAD))
    reading = run(["perf", "script", "-i", "perf/profile", "--inline", "-F", "ip,sym,srcline"])
    check_lines("perf", reading.output)
    return recording.wall_seconds + reading.wall_seconds


def measure(cairn: CairnDefault, heaptrack: Heaptrack, rounds: int) -> None:
    time_cairn(cairn)  # fills the page cache
    added = []
    for _ in range(rounds):
        alone = run(WORKLOAD).wall_seconds
        times = time_cairn(cairn), time_heaptrack(heaptrack), time_perf(Perf())
        added.append([seconds - alone for seconds in times])
    rows = [["cairn", f"{median(each[0] for each in added):.2f} s", "–", "–"]]
    for column, name in enumerate(["heaptrack", "perf"], 1):
        ratio = median(each[0] / each[column] for each in added)
        seconds = median(each[column] for each in added)
        rows.append([name, f"{seconds:.2f} s", f"{ratio:.2f}", verdict(ratio, 1)])
    print_table(
        "Symbols of a large C++ library", ["Tool", "Time added", "Cairn's share", "Under 1"], rows
    )
