"""Holds Cairn's stacks against libgcc's, and its peak and allocation count against Valgrind's DHAT.
What it calls lost is held against Memcheck.

DHAT counts as Cairn does: sizes are those asked for, and a realloc is one allocation whose old
and new blocks are never live together. Two things differ. It takes a block of no bytes for one of
one byte. And it replaces the allocator, so malloc_usable_size gives a program no room to spare.
"""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from process import ENVIRONMENT, BenchError, find_number, run
from suite import SYSTEM_RUSTC, WORKLOADS, run_in_scratch_folder
from tables import print_table, verdict
from tools import CAIRN, Cairn

TOLERANCE = 0.001
REAL_PROGRAMS = ["clang", "python", "sqlite"]
CHECKING_AGENT = Path(CAIRN).parent / "lib" / "cairn-checking" / "libcairn.so"

DHAT = [
    "valgrind",
    "--tool=dhat",
    "--dhat-out-file=dhat.json",
    "--num-callers=2",  # only totals are read
    # Valgrind would make the C and C++ libraries clean up at exit, which they otherwise skip.
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
]

LOST_TOLERANCE = 0.05
# Each leaves something lost, but for the last.
LOSERS = {
    "perl": ["perl", "-e", "my %table; $table{$_} = [1 .. 5] for 1 .. 2000"],
    "as": ["as", "churn.s", "-o", "churn.o"],
    "ld": ["ld", "-r", "churn.o", "-o", "linked.o"],
    "gcc": ["gcc", "-###", "churn.c"],
    "sort": ["sort", "churn.s"],
    "tar": ["tar", "cf", "churn.tar", "churn.s"],
    "python": ["/usr/bin/python3", "-c", "pass"],
}
# The other tools see only an allocator that is shared.
COMMANDS = WORKLOADS | {"rustc": [SYSTEM_RUSTC, *WORKLOADS["rustc"][1:]]}


def environment_under_valgrind() -> dict[str, str]:
    """Programs copy their environment, so Cairn's run gets the variables that Valgrind adds."""
    listing = run(["valgrind", "--quiet", "--tool=none", "env", "--null"]).output
    variables = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    del variables["LD_PRELOAD"]
    return variables


def measure_dhat(workload: Sequence[str]) -> dict[str, int]:
    run([*DHAT, *workload])
    points = json.loads(Path("dhat.json").read_text())["pps"]
    return {
        "peak_bytes": sum(point["gb"] for point in points),
        "allocations": sum(point["tbk"] for point in points),
    }


def check_stacks(workloads: Sequence[str]) -> bool:
    """The checking agent aborts the workload at the first stack that differs."""
    cairn, rows, checked_all = Cairn(), [], True
    for name in workloads:
        print(f"Checking the stacks of {name}", file=sys.stderr)
        cairn.clear()
        environment = ENVIRONMENT | {"CAIRN_AGENT": str(CHECKING_AGENT)}
        output = run(cairn.command(COMMANDS[name]), environment).output
        checked = find_number(r"^stacks checked: (\d+)$", output)
        allocations = cairn.report()["allocations"]
        checked_all &= checked == allocations
        rows.append([name, f"{allocations:,}", f"{checked:,}"])
    print_table("Cairn against libgcc's unwinder", ["Workload", "Allocations", "Same stack"], rows)
    return checked_all


def check_totals(workloads: Sequence[str]) -> bool:
    cairn, environment = Cairn(), environment_under_valgrind()
    print(f"{cairn.version()}, {run(['valgrind', '--version']).output.strip()}.")
    rows, worst = [], 0.0
    for name in workloads:
        print(f"Validating {name}", file=sys.stderr)
        cairn.clear()
        run(cairn.command(COMMANDS[name]), environment)
        report = cairn.report()
        if len(report["processes"]) != 1:
            raise BenchError(f"{name} ran several processes, and DHAT would see only the first")
        for key, theirs in measure_dhat(COMMANDS[name]).items():
            difference = report[key] / theirs - 1
            worst = max(worst, abs(difference))
            figures = [f"{report[key]:,}", f"{theirs:,}", f"{difference:+.4%}"]
            rows.append([name, key, *figures, verdict(abs(difference), TOLERANCE)])
    print_table(
        "Cairn against DHAT",
        ["Workload", "Figure", "Cairn", "DHAT", "Difference", f"Within {TOLERANCE:.1%}"],
        rows,
    )
    return worst <= TOLERANCE


def check_lost(_: Sequence[str]) -> bool:
    """Valgrind's cleaning up of libc would clear the environment, and so lose what putenv got."""
    cairn, environment = Cairn(["--scan", "on"]), environment_under_valgrind()
    run(["gcc", "-O2", "-S", "churn.c"])
    rows, are_all_close = [], True
    for name, command in LOSERS.items():
        print(f"Looking for what {name} loses", file=sys.stderr)
        output = run(["valgrind", "--run-libc-freeres=no", *command]).output
        figures = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+)", output)
        theirs = sum(int(figure.replace(",", "")) for figure in figures)
        cairn.clear()
        run(cairn.command(command), environment)
        report = cairn.report()
        ours = report["lost_bytes"]
        is_close = (1 - LOST_TOLERANCE) * theirs <= ours <= theirs
        are_all_close &= is_close
        counts = (f"{count:,}" for count in (report["leaked_bytes"], ours, theirs))
        rows.append([name, *counts, "met" if is_close else "MISSED"])
    print_table(
        "Cairn against Memcheck",
        ["Program", "Leaked", "Lost", "Memcheck's", f"Within {LOST_TOLERANCE:.0%}, and no more"],
        rows,
    )
    return are_all_close


CHECKS = {"stacks": check_stacks, "totals": check_totals, "lost": check_lost}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=REAL_PROGRAMS, default=REAL_PROGRAMS)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    chosen = parser.parse_args()
    run_in_scratch_folder(lambda: sum(not CHECKS[name](chosen.workloads) for name in chosen.checks))
