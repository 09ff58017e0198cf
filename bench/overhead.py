"""How much slower each tool makes each workload.

Machines are noisy, so a round runs the workload once alone and once under each tool, in an order
that rotates, and each run is divided by the run alone of its own round. A tool takes part until
its figure is known well enough, or the workload's time is up.
"""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from estimate import CONFIDENCE, Estimate, geometric_mean, quotient, ratio
from process import BenchError, Run, own_usage, run
from suite import CLIENTS, ONLY_FOR_CAIRN, REAL_WORKLOADS, WORKLOADS
from tables import print_table, size, verdict
from tools import Cairn, CairnDefault, CairnSampled, Heaptrack, Recording, Tool

# Times the run alone.
MEAN_LIMIT = 1.17  # for the default command, over the real workloads
WORST_LIMIT = 1.30  # for each of them, and for a server
CHURN_LIMITS = {"churn1": 1.9, "churn2": 2.6}
SAMPLED_LIMIT = 1.02

ADDED_TIME_LIMIT = 0.08  # of the time that heaptrack adds
CLANG_MEMORY_LIMIT = 70 << 20  # the recorder's, for the default command

# The margin that each tool's figure needs, in multiples of the one asked for. The sampled heap's
# target is close to 1. A peer is slow, and only a small share of its time is at stake.
SAMPLED_MARGIN, PEER_MARGIN = 0.5, 3


@dataclass(frozen=True)
class Effort:
    least_rounds: int
    margin: float  # of a figure, as a share of it
    seconds: float  # for each workload, after which no further round begins


@dataclass(frozen=True)
class Round:
    native: Run
    recordings: dict[str, Recording]  # by tool

    def added_seconds(self, tool: str) -> float:
        return self.recordings[tool].run.wall_seconds - self.native.wall_seconds


def run_round(
    workload: Sequence[str], tools: Sequence[Tool], number: int, client: Sequence[str] = ()
) -> Round:
    split = number % (len(tools) + 1)
    recordings = {tool.name: tool.record(workload, client) for tool in tools[split:]}
    native = run(workload, client=client)
    recordings |= {tool.name: tool.record(workload, client) for tool in tools[:split]}
    for name, recording in recordings.items():
        if native.output not in recording.run.output:
            raise BenchError(f"{workload[0]} printed something else under {name}")
    return Round(native, recordings)


def pairs_of(tool: str, rounds: Sequence[Round]) -> list[tuple[Run, Run]]:
    return [(each.recordings[tool].run, each.native) for each in rounds if tool in each.recordings]


def slowdown(tool: str, rounds: Sequence[Round]) -> Estimate:
    return ratio((ours.wall_seconds, alone.wall_seconds) for ours, alone in pairs_of(tool, rounds))


def is_resolved(tool: Tool, rounds: Sequence[Round], margin: float) -> bool:
    if isinstance(tool, CairnSampled):
        margin *= SAMPLED_MARGIN
    elif not isinstance(tool, Cairn):
        margin *= PEER_MARGIN
    figure = slowdown(tool.name, rounds)
    return figure.margin <= margin * figure.value


def time_workload(name: str, tools: Sequence[Tool], effort: Effort) -> list[Round]:
    client = CLIENTS.get(name, ())
    run(WORKLOADS[name], client=client)  # fills the page cache
    deadline = time.monotonic() + effort.seconds
    rounds: list[Round] = []
    while tools and (len(rounds) < effort.least_rounds or time.monotonic() < deadline):
        rounds.append(run_round(WORKLOADS[name], tools, len(rounds), client))
        if len(rounds) >= effort.least_rounds:
            tools = [tool for tool in tools if not is_resolved(tool, rounds, effort.margin)]
    return rounds


def recorder_memory(workload: str, cairn: Cairn) -> int:
    """From a run of its own, so that it cannot disturb the timing."""
    return own_usage(cairn.command(WORKLOADS[workload]), CLIENTS.get(workload, ())).peak_bytes


def cost_row(workload: str, tool: Tool, rounds: Sequence[Round], memory: int | None) -> list[str]:
    pairs = pairs_of(tool.name, rounds)
    first = rounds[0].recordings[tool.name]
    return [
        workload,
        tool.name,
        str(len(pairs)),
        f"{median(native.wall_seconds for _, native in pairs):.2f} s",
        slowdown(tool.name, rounds).text(".2f", "×"),
        ratio((ours.cpu_seconds, native.cpu_seconds) for ours, native in pairs).text(".2f", "×"),
        "–" if first.allocations is None else f"{first.allocations:,}",
        "–" if memory is None else size(memory),
        size(first.file_bytes),
    ]


def share_row(workload: str, rounds: Sequence[Round]) -> list[str]:
    ours, theirs = (
        Estimate(each.value - 1, each.low - 1, each.high - 1)
        for each in (slowdown(Cairn.name, rounds), slowdown(Heaptrack.name, rounds))
    )
    if theirs.value <= 0:
        raise BenchError(f"heaptrack added no time to {workload}: the machine is too busy")
    share = quotient(ours, theirs)
    cells = ours.text(".0%"), theirs.text(".0%"), share.text(".1%")
    return [workload, *cells, share.verdict(ADDED_TIME_LIMIT)]


def list_targets(
    slowdowns: Mapping[tuple[str, str], Estimate],
) -> Iterator[tuple[str, Estimate, float]]:
    """`slowdowns` is by tool and workload."""
    real = [*REAL_WORKLOADS, *CLIENTS]
    for tool, mean_limit, limits in (
        (CairnDefault.name, MEAN_LIMIT, dict.fromkeys(real, WORST_LIMIT) | CHURN_LIMITS),
        (CairnSampled.name, SAMPLED_LIMIT, dict.fromkeys(real, SAMPLED_LIMIT)),
    ):
        for name, limit in limits.items():
            if (tool, name) in slowdowns:
                yield f"{tool} on {name}", slowdowns[tool, name], limit
        if all((tool, name) in slowdowns for name in REAL_WORKLOADS):
            mean = geometric_mean([slowdowns[tool, name] for name in REAL_WORKLOADS])
            yield f"{tool}, geometric mean of {', '.join(REAL_WORKLOADS)}", mean, mean_limit


def measure(workloads: Sequence[str], tools: Sequence[Tool], effort: Effort) -> None:
    costs, shares = [], []
    slowdowns: dict[tuple[str, str], Estimate] = {}
    memories: dict[tuple[str, str], int] = {}
    for name in workloads:
        print(f"Timing {name}", file=sys.stderr)
        able = [tool for tool in tools if isinstance(tool, Cairn) or name not in ONLY_FOR_CAIRN]
        if not able:
            continue
        rounds = time_workload(name, able, effort)
        for tool in able:
            if isinstance(tool, Cairn):
                memories[tool.name, name] = recorder_memory(name, tool)
            slowdowns[tool.name, name] = slowdown(tool.name, rounds)
            costs.append(cost_row(name, tool, rounds, memories.get((tool.name, name))))
        # A server that seldom calls malloc costs neither tool enough to compare.
        if {Cairn.name, Heaptrack.name} <= rounds[0].recordings.keys() and name not in CLIENTS:
            shares.append(share_row(name, rounds))

    print_table(
        f"Cost of recording (± is the {CONFIDENCE:.0%} confidence interval)",
        ["Workload", "Tool", "Rounds", "Alone", "Wall", "CPU", "Allocations", "Recorder", "File"],
        costs,
    )
    if shares:
        print_table(
            "Time added by recording the heap alone (--cpu off)",
            ["Workload", "Cairn", "heaptrack", "Share", f"At most {ADDED_TIME_LIMIT:.0%}"],
            shares,
        )
    targets = [
        [name, figure.text(".3f", "×"), f"{limit:.2f}×", figure.verdict(limit)]
        for name, figure, limit in list_targets(slowdowns)
    ]
    if memory := memories.get((CairnDefault.name, "clang")):
        cells = size(memory), size(CLANG_MEMORY_LIMIT), verdict(memory, CLANG_MEMORY_LIMIT)
        targets.append(["The recorder's memory on clang", *cells])
    if targets:
        print_table("Targets", ["", "Measured", "At most", "Target"], targets)
