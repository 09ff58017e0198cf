"""Whether the cost of recording grows faster than the work, and where one recorder saturates."""

from collections.abc import Sequence
from statistics import median

from process import own_usage, run
from tables import print_table, size, verdict
from tools import Cairn

ALLOCATIONS = 6_400_000
GROWTH_LIMIT = 10  # for ten times the work


def added(cairn: Cairn, workload: Sequence[str], rounds: int) -> tuple[float, float]:
    """The wall and CPU seconds that recording adds."""
    pairs = [(cairn.record(workload).run, run(workload)) for _ in range(rounds)]
    return (
        median(ours.wall_seconds - native.wall_seconds for ours, native in pairs),
        median(ours.cpu_seconds - native.cpu_seconds for ours, native in pairs),
    )


def measure_threads(cairn: Cairn, rounds: int) -> None:
    rows = []
    events = 2 * ALLOCATIONS
    for threads in (1, 2, 8, 64):
        workload = ["./churn", str(threads), str(ALLOCATIONS // threads)]
        _, cpu = added(cairn, workload, rounds)
        recorder = median(own_usage(cairn.command(workload)).cpu_seconds for _ in range(rounds))
        rows.append(
            [
                str(threads),
                f"{cpu / events * 1e9:.0f} ns",
                f"{recorder / events * 1e9:.0f} ns",
                f"{events / recorder / 1e6:.0f} M/s",
            ]
        )
    print_table(
        "CPU time added for each allocation or free",
        ["Threads", "In all", "In the recorder", "One recorder saturates at"],
        rows,
    )


def measure_work(cairn: Cairn, rounds: int) -> None:
    cases = {
        "1 M → 10 M live blocks": [["./hold", str(count), "32"] for count in (10**6, 10**7)],
        "100,000 → 1 M stacks": [["./branch", str(count), "10"] for count in (10**5, 10**6)],
    }
    rows = []
    for name, workloads in cases.items():
        short, long = (added(cairn, workload, rounds)[0] for workload in workloads)
        small, large = (own_usage(cairn.command(workload)).peak_bytes for workload in workloads)
        rows.append(
            [
                name,
                f"{short:.2f} → {long:.2f} s",
                f"{long / short:.1f}×",
                f"{size(small)} → {size(large)}",
                f"{large / small:.1f}×",
                verdict(max(long / short, large / small), GROWTH_LIMIT),
            ]
        )
    print_table(
        "Ten times the work",
        ["", "Time added", "Ratio", "Recorder memory", "Ratio", f"At most {GROWTH_LIMIT}×"],
        rows,
    )


def measure(cairn: Cairn, rounds: int) -> None:
    measure_threads(cairn, rounds)
    measure_work(cairn, rounds)
