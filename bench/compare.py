"""Whether `cairn compare` is quick, finds no difference where there is none, and names causes."""

import json
from typing import Any

from process import ENVIRONMENT, run
from suite import ROOT
from tables import print_table, verdict
from tools import CAIRN

MOST_SECONDS = 60
SELF_TRIES, MOST_FALSE_ALARMS = 20, 2
TWO = ["--allocators", "glibc,tcmalloc", "--"]

# The cause that each must get, its arguments and its environment.
CASES: list[tuple[str, list[str], dict[str, str]]] = [
    ("heap_trimming", [*TWO, "./slow_for", "trimming", "100"], {}),
    ("heap_trimming", [*TWO, "./slow_for", "trimming-large", "50"], {}),
    ("mmap_large_blocks", [*TWO, "./slow_for", "mapping", "10"], {}),
    ("fast_path", [*TWO, "./slow_for", "small-blocks", "20000"], {}),
    ("lock_contention", [*TWO, "./slow_for", "arena", "1000000"], {"MALLOC_ARENA_MAX": "1"}),
    ("lock_contention", ["./slow_for naps-in-turn 40", "./slow_for naps 40"], {}),
    ("fewer_allocations", ["./slow_for small-blocks 20000", "./slow_for small-blocks 2000"], {}),
    ("none", ["./slow_for arithmetic 4000", "./slow_for arithmetic 2000"], {}),
]


def compare(
    arguments: list[str], settings: dict[str, str] | None = None
) -> tuple[dict[str, Any], float]:
    """The first comparison, and the seconds that the whole command took."""
    result = run([CAIRN, "compare", "--json", *arguments], ENVIRONMENT | (settings or {}))
    return json.loads(result.output)["comparisons"][0], result.wall_seconds


def causes_of(comparison: dict[str, Any]) -> str:
    return ", ".join(cause["cause"] for cause in comparison["causes"]) or "none"


def notable_sites(part: dict[str, Any]) -> list[str]:
    return [row["name"] for row in part["sites"]["rows"] if not row["within_noise"]]


def met(condition: bool) -> str:
    return verdict(not condition, 0)


def measure_trim() -> None:
    run(["g++", "-O2", "-g", "-o", "trim", str(ROOT / "tests/scenarios/trim.cpp")])
    found, seconds = compare([*TWO, "./trim"])
    kernel, faults = found["parts"]["kernel"], found["page_faults"]
    blamed = sorted({name for part in found["parts"].values() for name in notable_sites(part)})
    speed = f"{found['speedup']:.2f}× ({found['speedup_low']:.2f}–{found['speedup_high']:.2f})"
    saving = f"{-kernel['change'] / 1000:.0f} of {-found['elapsed']['change'] / 1000:.0f} ms"
    rows = [
        ["Whole command", f"{seconds:.1f} s", verdict(seconds, MOST_SECONDS)],
        ["tcmalloc", f"{found['verdict']}, {speed}", met(found["verdict"] == "faster")],
        ["Saved in the kernel", saving, met(notable_sites(kernel)[:1] == ["scratch"])],
        ["Page faults", f"{faults['old']:,} → {faults['new']:,}", met(not faults["within_noise"])],
        ["Functions named", ", ".join(blamed), met("compute" not in blamed)],
        ["Cause", causes_of(found), met(causes_of(found) == "heap_trimming")],
    ]
    print_table("cairn compare on trim.cpp", ["", "Found", "Target"], rows)


def measure_causes() -> None:
    rows = []
    for expected, arguments, settings in CASES:
        found = causes_of(compare(arguments, settings)[0])
        name = " ".join(arguments[-2:]).replace("./slow_for ", "")
        rows.append([name, found, met(found == expected)])
    print_table("Causes", ["slow_for", "Found", "Target"], rows)


def measure_false_alarms() -> None:
    command = "./slow_for trimming 30"
    tries = [compare(["--runs", "10", command, command])[0] for _ in range(SELF_TRIES)]
    alarms = sum(found["verdict"] != "same" for found in tries)
    row = [str(SELF_TRIES), str(SELF_TRIES - alarms), verdict(alarms, MOST_FALSE_ALARMS)]
    print_table("A program against itself", ["Tries", "No different", "Target"], [row])


def measure() -> None:
    run(["gcc", "-O2", "-g", "-pthread", "-o", "slow_for", str(ROOT / "tests/programs/slow_for.c")])
    measure_trim()
    measure_causes()
    measure_false_alarms()
