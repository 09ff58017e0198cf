"""What an allocator costs to record when it is linked in, and when it is a shared library."""

from pathlib import Path

from estimate import centre, ratio
from process import run
from suite import ROOT
from tables import print_table
from tools import Cairn

# How each is linked: statically, and as a shared library.
ALLOCATORS = {
    "jemalloc": (["-l:libjemalloc_pic.a", "-lm"], ["-ljemalloc"]),
    "tcmalloc": (["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"], ["-ltcmalloc_minimal"]),
}
CALLS = 5_000_000
ADDED_LIMIT = 1.1  # of the shared library's added time
START_LIMIT_MS = 20


def build(name: str, flags: list[str]) -> str:
    source = str(ROOT / "bench" / "workloads" / "churn.c")
    run(["gcc", "-O2", "-g", "-pthread", "-o", name, source, *flags])
    return str(Path(name).resolve())


def added_seconds(cairn: Cairn, program: str, calls: int) -> float:
    command = [program, "1", str(calls)]
    cairn.clear()
    return run(cairn.command(command)).wall_seconds - run(command).wall_seconds


def measure_allocator(cairn: Cairn, name: str, rounds: int) -> list[str]:
    """A run of one call gives the cost of starting, which is taken off that of a long run."""
    programs = [build(f"{name}-{i}", flags) for i, flags in enumerate(ALLOCATORS[name])]
    starts, calls = [], []
    for _ in range(3 * rounds):
        linked, shared = (added_seconds(cairn, program, 1) for program in programs)
        starts.append((linked - shared) * 1000)
        long_linked, long_shared = (added_seconds(cairn, program, CALLS) for program in programs)
        calls.append((long_linked - linked, long_shared - shared))
    added, start = ratio(calls), centre(starts)
    each = [centre(side).value * 1e9 / CALLS for side in zip(*calls, strict=True)]
    return [
        name,
        *(f"{nanoseconds:.1f} ns" for nanoseconds in each),
        added.text(".2f"),
        added.verdict(ADDED_LIMIT),
        start.text(".1f", " ms"),
        start.verdict(START_LIMIT_MS),
    ]


def measure(cairn: Cairn, rounds: int) -> None:
    print_table(
        "Time added to each allocation and its free",
        [
            "Allocator",
            "Linked in",
            "Shared",
            "Ratio",
            f"At most {ADDED_LIMIT}",
            "Longer start",
            f"At most {START_LIMIT_MS} ms",
        ],
        [measure_allocator(cairn, name, rounds) for name in ALLOCATORS],
    )
