"""Whether contention goes to the holder that was planted, and what finding that out costs."""

import json
import subprocess

from estimate import ratio
from process import find_number, run
from tables import print_table
from tools import CAIRN, CairnDefault

LEAST_SHARE = 0.9
COST_LIMIT = 1.05

# The arguments of the workload: threads, microseconds for each hold, and rounds.
HOLDERS = {
    "Asleep for 5 ms": ["4", "-5000", "40"],
    "Busy for 5 ms": ["4", "5000", "30"],
    "Busy for 100 µs": ["4", "100", "1200"],
    "Busy for 5 µs": ["4", "5", "20000"],
}
COSTS = {"One thread": ["1", "0", "6000000"], "Busy for 100 µs": HOLDERS["Busy for 100 µs"]}


def measure_holder(source: str, arguments: list[str]) -> list[str]:
    cairn = CairnDefault(["--cpu", source])
    cairn.clear()
    waited = find_number(r"waited (\d+)", run(cairn.command(["./contended", *arguments])).output)
    command = [CAIRN, "top", "--json", "--cum", "-n", "0", "--metric", "contention", cairn.profile]
    table = json.loads(subprocess.check_output(command))
    shares = {row["name"]: row["value"] / table["total"] for row in table["rows"]}
    culprit, innocent = shares.get("culprit", 0), shares.get("innocent", 0)
    verdict = "met" if culprit >= LEAST_SHARE and not innocent else "MISSED"
    return [f"{culprit:.0%}", f"{innocent:.0%}", verdict, f"{table['total'] / waited:.0%}"]


def time_recording(wall: str, arguments: list[str]) -> float:
    cairn = CairnDefault(["--wall", wall])
    cairn.clear()
    return run(cairn.command(["./contended", *arguments])).wall_seconds


def measure(rounds: int) -> None:
    print_table(
        "A planted holder of a lock",
        ["Holder", "Source", "Its share", "The innocent's", "At least 90%, and 0", "Of the waits"],
        (
            [name, source, *measure_holder(source, arguments)]
            for name, arguments in HOLDERS.items()
            for source in ("perf", "timer")
        ),
    )
    rows = []
    for name, arguments in COSTS.items():
        added = ratio(
            (time_recording("on", arguments), time_recording("off", arguments))
            for _ in range(2 * rounds)
        )
        rows.append([name, added.text(".3f", "×"), added.verdict(COST_LIMIT)])
    print_table(
        "Wall time and contention, in a program that takes a lock all the time",
        ["Workload", "Time over --wall off", f"At most {COST_LIMIT}×"],
        rows,
    )
