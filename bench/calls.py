"""What `cairn record --count` adds to a call, and how it compares with Callgrind on SQLite."""

import json
from pathlib import Path

from estimate import centre, ratio
from process import run
from suite import ROOT
from tables import print_table, verdict
from tools import CAIRN

MILLIONS = "100"
CALL_LIMIT_NS = 5
LEAST_SPEEDUP = 10
PROFILE = "calls.cairn"


def counting(pattern: str, *options: str) -> list[str]:
    return [CAIRN, "record", "-q", "-o", PROFILE, "--count", pattern, *options, "--"]


def measure_call(threads: int, rounds: int) -> list[str]:
    command = ["./calls", MILLIONS, str(threads)]
    added = centre(
        [
            float(run([*counting("^counted$"), *command]).output) - float(run(command).output)
            for _ in range(2 * rounds)
        ]
    )
    return [str(threads), added.text(".1f", " ns"), added.verdict(CALL_LIMIT_NS)]


def measure_sqlite(rounds: int) -> list[list[str]]:
    """The static library has the names of its local functions too. Callgrind runs once."""
    source = str(ROOT / "tests" / "programs" / "run_sql.c")
    run(["gcc", "-O2", "-o", "run_sql", source, "-l:libsqlite3.a", "-lm"])
    Path("calls.sql").write_text(Path("index.sql").read_text().replace("400000", "150000"))
    command = ["./run_sql", "calls.sql"]
    alone = centre([run(command).wall_seconds for _ in range(rounds)]).value
    peer = run(["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null", *command])
    rows = []
    for options in map(str.split, ("--heap off", "")):
        times = [run([*counting(".", *options), *command]).wall_seconds for _ in range(rounds)]
        top = run([CAIRN, "top", "--json", "--metric", "calls", PROFILE]).output
        speedup = ratio([(peer.wall_seconds, seconds) for seconds in times])
        rows.append(
            [
                " ".join(options) or "the defaults",
                f"{json.loads(top)['total']:,}",
                f"{alone:.2f} s",
                centre(times).text(".2f", " s"),
                f"{peer.wall_seconds:.1f} s",
                speedup.text(".1f", "×"),
                verdict(LEAST_SPEEDUP, speedup.value),
            ]
        )
    return rows


def measure(rounds: int) -> None:
    print_table(
        "Time added to each counted call",
        ["Threads", "Added", f"At most {CALL_LIMIT_NS} ns"],
        [measure_call(threads, rounds) for threads in (1, 2)],
    )
    print_table(
        "SQLite and libc with every function counted",
        ["Options", "Calls", "Alone", "Cairn", "Callgrind", "Faster", f"At least {LEAST_SPEEDUP}×"],
        measure_sqlite(rounds),
    )
