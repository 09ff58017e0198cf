"""How small the profile and the recorder are."""

from statistics import mean, median

from process import BenchError, own_usage, run
from suite import WORKLOADS
from tables import print_table, size, verdict
from tools import Cairn, Heaptrack

FILE_LIMIT = 0.5  # of heaptrack's file
REPORT_TIME_LIMIT = 0.1  # of heaptrack_print's time
GROWTH_LIMIT = 1.25  # what "about the same" means for ten times the allocations

BLOCK_SIZES = {
    **{f"{each:,} B": [each] for each in (16, 64, 256, 512, 1024, 4096, 65536)},
    "mixed, 16 to 4,096 B": [16, 32, 48, 64, 128, 256, 512, 1024, 4096],
}


def ratio_cells(ratio: float, limit: float) -> list[str]:
    return [f"{ratio:.3f}", f"{limit}", verdict(ratio, limit)]


def compare_profiles(cairn: Cairn, heaptrack: Heaptrack, rounds: int) -> None:
    tools: list[Cairn | Heaptrack] = [cairn, heaptrack]
    ours, theirs = (tool.record(WORKLOADS["clang"]).file_bytes for tool in tools)
    times = [[run(tool.report_command()).wall_seconds for tool in tools] for _ in range(rounds)]
    print_table(
        "The clang profile",
        ["", "Cairn", "heaptrack", "Ratio", "At most", "Target"],
        [
            ["File", size(ours), size(theirs), *ratio_cells(ours / theirs, FILE_LIMIT)],
            [
                "Time to report",
                *(f"{median(column):.3f} s" for column in zip(*times, strict=True)),
                *ratio_cells(median(a / b for a, b in times), REPORT_TIME_LIMIT),
            ],
        ],
    )


def recorder_memory(cairn: Cairn, workload: list[str], allocations: int) -> int:
    cairn.clear()
    memory = own_usage(cairn.command(workload)).peak_bytes
    if cairn.report()["allocations"] < allocations:
        raise BenchError(f"cairn missed allocations of {' '.join(workload)}")
    return memory


def measure_growth(cairn: Cairn) -> None:
    """The timeline fills during the first second or so, and is thinned from then on."""
    counts = (2_000_000, 20_000_000, 200_000_000)
    memories, files = [], []
    for count in counts:
        memories.append(recorder_memory(cairn, ["./churn", "1", str(count)], count))
        files.append(cairn.files()[0].stat().st_size)
    print_table(
        "Ten times the allocations from the same stacks",
        ["churn", "From", "Before", "After", "Ratio", "At most", "Target"],
        [
            [name, f"{count:,}", size(few), size(many), *ratio_cells(many / few, GROWTH_LIMIT)]
            for name, sizes in {"File": files, "Recorder memory": memories}.items()
            for count, few, many in zip(counts, sizes, sizes[1:], strict=False)
        ],
    )


def allowed_bytes(block_size: int) -> float:
    return 48 if block_size <= 256 else 0.03 * block_size


def measure_blocks(cairn: Cairn) -> None:
    """The difference between two block counts leaves out what the recorder needs in any case."""
    rows = []
    for name, sizes in BLOCK_SIZES.items():
        few = min(1_000_000, int(2**29 / mean(sizes)))
        low, high = (
            recorder_memory(cairn, ["./hold", *map(str, [count, *sizes])], count)
            for count in (few, 2 * few)
        )
        cost, limit = (high - low) / few, mean(map(allowed_bytes, sizes))
        rows.append(
            [
                name,
                f"{few:,} → {2 * few:,}",
                f"{size(low)} → {size(high)}",
                f"{cost:.1f} B",
                f"{cost / mean(sizes):.1%}",
                f"{limit:.1f} B",
                verdict(cost, limit),
            ]
        )
    print_table(
        "Recorder memory per live block",
        ["Block size", "Blocks", "Recorder", "Per block", "Of the heap", "At most", "Target"],
        rows,
    )
