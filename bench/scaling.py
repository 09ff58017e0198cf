"""Whether the cost of recording grows faster than the work."""

import json
from collections.abc import Sequence
from statistics import median

from estimate import centre
from process import own_usage, run
from tables import print_table, size, verdict
from tools import Cairn

ALLOCATIONS = 6_400_000
GROWTH_LIMIT = 10  # for ten times the work
EVENT_LIMITS_NS = {1: 25, 2: 30, 8: 30, 64: 30}  # by the number of threads
SERIAL_LIMIT_NS = 3  # of the part that no further thread of the recorder could take over
MILLION_STACKS_LIMIT = 350 << 20  # of the recorder's memory


def added(cairn: Cairn, workload: Sequence[str], rounds: int) -> list[tuple[float, float]]:
    """The wall and CPU seconds that recording adds, in each round."""
    pairs = [(cairn.record(workload).run, run(workload)) for _ in range(rounds)]
    return [(a.wall_seconds - b.wall_seconds, a.cpu_seconds - b.cpu_seconds) for a, b in pairs]


def serial_seconds(cairn: Cairn, workload: Sequence[str]) -> float:
    """The draining thread's CPU time outside the lanes, by a recording of the recorder."""
    cairn.clear()
    command = Cairn([*cairn.options, "--scan", "off"]).command(workload)
    outer = [command[0], "record", "--heap", "off", "--wall", "off", "-o", "recorder.cairn"]
    run([*outer, "--", *command])

    def seconds(*selection: str) -> float:
        options = ["--json", "--metric", "cpu", "--thread", "cairn-drain", *selection]
        top = run([command[0], "top", *options, "recorder.cairn"])
        return int(json.loads(top.output)["total"]) / 1e6

    # Many threads on few cores cost samples, so time without one is divided as the rest is.
    sampled = ("--focus", "^start_thread$")
    return seconds() * seconds(*sampled, "--ignore", "^run_lane$") / seconds(*sampled)


def measure_serial_part(cairn: Cairn, rounds: int) -> None:
    """Each thread gets an arena, as it would on a machine with as many cores."""
    rows = []
    for threads in (2, 8, 64):
        workload = [
            "env",
            "MALLOC_ARENA_MAX=64",
            "./churn",
            str(threads),
            str(ALLOCATIONS // threads),
        ]
        cost = centre(serial_seconds(cairn, workload) / ALLOCATIONS / 2e-9 for _ in range(rounds))
        rows.append([str(threads), cost.text(".1f", " ns"), cost.verdict(SERIAL_LIMIT_NS)])
    print_table(
        "The part of that which only one thread of the recorder can do",
        ["Threads", "For each event", f"At most {SERIAL_LIMIT_NS} ns"],
        rows,
    )


def measure_threads(cairn: Cairn, rounds: int) -> None:
    rows = []
    events = 2 * ALLOCATIONS
    for threads, limit in EVENT_LIMITS_NS.items():
        workload = ["./churn", str(threads), str(ALLOCATIONS // threads)]
        cost = centre(cpu / events * 1e9 for _, cpu in added(cairn, workload, rounds))
        recorder = median(own_usage(cairn.command(workload)).cpu_seconds for _ in range(rounds))
        rows.append(
            [
                str(threads),
                cost.text(".0f", " ns"),
                f"{recorder / events * 1e9:.0f} ns",
                f"{limit} ns",
                cost.verdict(limit),
            ]
        )
    print_table(
        "CPU time added for each allocation or free",
        ["Threads", "In all", "In the recorder", "In all, at most", "Target"],
        rows,
    )


def measure_work(cairn: Cairn, rounds: int) -> None:
    cases = {
        "1 M → 10 M live blocks": [["./hold", str(count), "32"] for count in (10**6, 10**7)],
        "100,000 → 1 M stacks": [["./branch", str(count), "10"] for count in (10**5, 10**6)],
    }
    rows = []
    for name, workloads in cases.items():
        short, long = (median(wall for wall, _ in added(cairn, each, rounds)) for each in workloads)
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


def measure_million_stacks(cairn: Cairn) -> None:
    memory = own_usage(cairn.command(["./branch", str(10**6), "10"])).peak_bytes
    print_table(
        "The recorder's memory for a million stacks",
        ["Measured", f"At most {size(MILLION_STACKS_LIMIT)}"],
        [[size(memory), verdict(memory, MILLION_STACKS_LIMIT)]],
    )


def measure(cairn: Cairn, rounds: int) -> None:
    measure_threads(cairn, rounds)
    measure_serial_part(cairn, rounds)
    measure_work(cairn, rounds)
    measure_million_stacks(cairn)
