"""Measures Cairn against its peers and its targets, and prints the results as Markdown."""

import argparse
import os
import platform
import re
import shlex
from pathlib import Path

import attach
import calls
import compare
import cpu
import footprint
import holders
import latency
import linked
import locks
import overhead
import page
import pages
import scaling
import scans
import symbols
from suite import WORKLOADS, run_in_scratch_folder
from tools import Cairn, CairnDefault, CairnSampled, Gperftools, Heaptrack, Massif

PARTS = [
    "time",
    "profile",
    "growth",
    "blocks",
    "scaling",
    "start",
    "linked",
    "calls",
    "symbols",
    "snapshot",
    "lost",
    "holders",
    "pages",
    "attach",
    "locks",
    "cpu",
    "page",
    "compare",
]
QUICK_TOOLS = [Cairn.name, CairnDefault.name, CairnSampled.name, Heaptrack.name]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="HEAPTRACK is the full path of a heaptrack to use in place of conda-forge's 1.5. "
        "CAIRN_BUILD names another build folder.",
    )
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        help="time: the cost of recording; profile: the clang profile's size and time to report; "
        "growth: ten times the allocations; blocks: recorder memory per live block; "
        "scaling: more threads, blocks and stacks; start: recording `true`, and many processes; "
        "linked: allocators that are linked in, against shared ones; "
        "calls: counting them, against Callgrind; "
        "symbols: naming the addresses of a large C++ library; snapshot: one of clang; "
        "holders: the time and memory for the tree of holders; "
        "pages: counting them for resident and pinned; "
        "attach: joining a running process, and leaving it; "
        "locks: who is blamed for a contended lock, and what that costs; "
        "lost: how long a scan holds the program, and what the default scans add; "
        "cpu: the time and file size of sampling the CPU alone; "
        "compare: the time, verdicts and causes of cairn compare; "
        "page: the size and speed of the clang profile's page "
        "(default: all, or time alone if --workloads or --tools is given)",
    )
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, help="to time (default: all)")
    parser.add_argument(
        "--tools",
        nargs="+",
        choices=[*QUICK_TOOLS, Massif.name, Gperftools.name],
        help="to time; cairn is the heap alone (default: the first four; the others are slow)",
    )
    parser.add_argument(
        "--rounds", type=int, default=6, help="of each part; time takes more as needed (default: 6)"
    )
    parser.add_argument(
        "--within",
        type=float,
        default=3,
        metavar="PERCENT",
        help="time a workload until its figures are known this well (default: 3)",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=180,
        help="or for this long, once it has had its rounds (default: 180)",
    )
    parser.add_argument(
        "--record-options", type=shlex.split, default=[], help="more options for cairn record"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.parts = options.parts or (["time"] if options.workloads or options.tools else PARTS)
    options.workloads = options.workloads or list(WORKLOADS)
    options.tools = options.tools or QUICK_TOOLS
    return options


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Linux {platform.release()}, {' '.join(platform.libc_ver())}"
    )


def main(options: argparse.Namespace) -> int:
    cairn, heaptrack = Cairn(options.record_options), Heaptrack()
    default = CairnDefault(options.record_options)
    tools = (
        cairn,
        default,
        CairnSampled(options.record_options),
        heaptrack,
        Massif(),
        Gperftools(),
    )
    timed = [tool for tool in tools if tool.name in options.tools and "time" in options.parts]
    used = [
        cairn,
        *timed,
        *([heaptrack] if {"profile", "start", "symbols"} & {*options.parts} else []),
    ]
    versions = ", ".join(dict.fromkeys(tool.version() for tool in used))
    print(f"{describe_machine()}.\n{versions}. Rounds: {options.rounds}.", flush=True)

    if "time" in options.parts:
        effort = overhead.Effort(options.rounds, options.within / 100, options.seconds)
        overhead.measure(options.workloads, timed, effort)
    if "profile" in options.parts:
        footprint.compare_profiles(cairn, heaptrack, options.rounds)
    if "growth" in options.parts:
        footprint.measure_growth(cairn)
    if "blocks" in options.parts:
        footprint.measure_blocks(cairn)
    if "scaling" in options.parts:
        scaling.measure(cairn, options.rounds)
    if "start" in options.parts:
        latency.measure_start(default, heaptrack, options.rounds)
        latency.measure_processes(default, options.rounds)
    if "linked" in options.parts:
        linked.measure(cairn, options.rounds)
    if "calls" in options.parts:
        calls.measure(options.rounds)
    if "symbols" in options.parts:
        symbols.measure(default, heaptrack, options.rounds)
    if "snapshot" in options.parts:
        latency.measure_snapshot(default, options.rounds)
    if "holders" in options.parts:
        holders.measure(cairn, options.rounds)
    if "pages" in options.parts:
        pages.measure(options.rounds)
    if "attach" in options.parts:
        attach.measure(options.rounds)
    if "locks" in options.parts:
        locks.measure(options.rounds)
    if "lost" in options.parts:
        scans.measure(options.rounds)
    if "cpu" in options.parts:
        cpu.measure(options.rounds)
    if "page" in options.parts:
        page.measure(options.rounds)
    if "compare" in options.parts:
        compare.measure()
    return 0


if __name__ == "__main__":
    parsed = parse_options()
    run_in_scratch_folder(lambda: main(parsed))
