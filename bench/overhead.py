"""How much slower each tool makes each workload.

Machines are noisy, so a round runs the workload once alone and once under each tool, in an order
that rotates, and a figure is the median of the ratios within rounds.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from process import BenchError, Run, own_usage, run
from suite import REAL_WORKLOADS, WORKLOADS
from tables import print_table, size, verdict
from tools import Cairn, CairnDefault, CairnSampled, Heaptrack, Recording, Tool

ADDED_TIME_LIMIT = 0.1  # of the time that heaptrack adds
CHURN_LIMIT = 2.5  # times native, for churn1
DEFAULT_LIMIT = 1.35  # times native, as the geometric mean of the real workloads
SAMPLED_LIMITS = {"clang": 1.03, "python": 1.03, "sqlite": 1.03, "churn1": 1.15, "churn2": 1.15}


@dataclass(frozen=True)
class Round:
    native: Run
    recordings: dict[str, Recording]  # by tool

    def added_seconds(self, tool: str) -> float:
        return self.recordings[tool].run.wall_seconds - self.native.wall_seconds


def run_round(workload: Sequence[str], tools: Sequence[Tool], number: int) -> Round:
    split = number % (len(tools) + 1)
    recordings = {tool.name: tool.record(workload) for tool in tools[:split]}
    native = run(workload)
    recordings |= {tool.name: tool.record(workload) for tool in tools[split:]}
    for name, recording in recordings.items():
        if native.output not in recording.run.output:
            raise BenchError(f"{workload[0]} printed something else under {name}")
    return Round(native, recordings)


def slowdown(tool: str, rounds: Sequence[Round]) -> float:
    return median(
        each.recordings[tool].run.wall_seconds / each.native.wall_seconds for each in rounds
    )


def cost_row(workload: str, tool: Tool, rounds: Sequence[Round]) -> list[str]:
    pairs = [(each.recordings[tool.name].run, each.native) for each in rounds]
    last = rounds[-1].recordings[tool.name]
    return [
        workload,
        tool.name,
        f"{median(native.wall_seconds for _, native in pairs):.2f} s",
        f"{slowdown(tool.name, rounds):.2f}×",
        f"{median(ours.cpu_seconds / native.cpu_seconds for ours, native in pairs):.2f}×",
        "–" if last.allocations is None else f"{last.allocations:,}",
        # Measured in a run of its own, so that it cannot disturb the timing.
        size(own_usage(tool.command(WORKLOADS[workload])).peak_bytes)
        if isinstance(tool, Cairn)
        else "–",
        size(last.file_bytes),
    ]


def target_row(workload: str, rounds: Sequence[Round]) -> list[str]:
    ours = [each.added_seconds(Cairn.name) for each in rounds]
    theirs = [each.added_seconds(Heaptrack.name) for each in rounds]
    if min(theirs) <= 0:
        raise BenchError(f"heaptrack added no time to {workload}: the machine is too busy")
    shares = [a / b for a, b in zip(ours, theirs, strict=True)]
    return [
        workload,
        f"{median(ours):.2f} s",
        f"{median(theirs):.2f} s",
        f"{median(shares):.1%}",
        f"{min(shares):.0%} to {max(shares):.0%}",
        verdict(median(shares), ADDED_TIME_LIMIT),
    ]


def slowdown_rows(slowdowns: Mapping[tuple[str, str], float]) -> list[list[str]]:
    """`slowdowns` is by tool and workload."""
    limits = {(CairnSampled.name, name): limit for name, limit in SAMPLED_LIMITS.items()}
    limits[Cairn.name, "churn1"] = CHURN_LIMIT
    cases = [
        (" on ".join(key), slowdowns[key], limit)
        for key, limit in limits.items()
        if key in slowdowns
    ]
    real = [(CairnDefault.name, name) for name in REAL_WORKLOADS]
    if all(key in slowdowns for key in real):
        mean = geometric_mean(slowdowns[key] for key in real)
        cases.append((f"{CairnDefault.name} on real workloads", mean, DEFAULT_LIMIT))
    return [
        [name, f"{value:.3f}×", f"{limit}×", verdict(value, limit)] for name, value, limit in cases
    ]


def measure(workloads: Sequence[str], tools: Sequence[Tool], round_count: int) -> None:
    costs, targets = [], []
    slowdowns: dict[tuple[str, str], float] = {}
    for name in workloads:
        print(f"Timing {name}", file=sys.stderr)
        run(WORKLOADS[name])  # fills the page cache
        rounds = [run_round(WORKLOADS[name], tools, number) for number in range(round_count)]
        costs += [cost_row(name, tool, rounds) for tool in tools]
        slowdowns |= {(tool.name, name): slowdown(tool.name, rounds) for tool in tools}
        if {Cairn.name, Heaptrack.name} <= rounds[0].recordings.keys():
            targets.append(target_row(name, rounds))

    print_table(
        "Cost of recording",
        ["Workload", "Tool", "Alone", "Wall", "CPU", "Allocations", "Recorder memory", "File"],
        costs,
    )
    if targets:
        print_table(
            "Time added by recording the heap alone (--cpu off)",
            ["Workload", "Cairn", "heaptrack", "Share", "Range", f"At most {ADDED_TIME_LIMIT:.0%}"],
            targets,
        )
    if rows := slowdown_rows(slowdowns):
        print_table("Wall time against native", ["", "Measured", "At most", "Target"], rows)
