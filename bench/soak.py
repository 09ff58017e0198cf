"""Leaves a service recorded with --heap sampled, --every and --listen, and scrapes it all the time.

The service keeps starting threads and programs, and has a small leak beside a cache that only
turns over. The recorder's memory must stay flat, and the leak must be the one site that grows.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from process import ENVIRONMENT, BenchError, find_recorder, run
from tables import print_table
from tools import CAIRN

SERVICE = Path(__file__).resolve().parents[1] / "tests" / "programs" / "leaky_service.c"
LEAKING_SITE = "remember_client"
PAUSE_MICROSECONDS, LEAK_BYTES = 3000, 256
FULL_SECONDS, FULL_SAMPLE_BYTES = 600, 512 << 10
INTERVALS, KEEP, STRETCHES = 60, 10, 10
# The tables of processes and the timeline fill up to their limits at first.
SETTLED_STRETCH = STRETCHES // 2
MOST_GROWTH = 0.05
MIB = 1 << 20


def build(folder: Path) -> list[str]:
    """The service's command. One helper is static, so it is started and never reports."""
    service, helper, source = (str(folder / name) for name in ("service", "helper", "helper.c"))
    Path(source).write_text("int main(void) { return 0; }\n")
    run(["gcc", "-O2", "-g", "-pthread", "-o", service, str(SERVICE)])
    run(["gcc", "-O2", "-static", "-o", helper, source])
    return [service, "0", str(PAUSE_MICROSECONDS), str(LEAK_BYTES), "/bin/true", helper]


def read_footprint(pid: int) -> tuple[int, int]:
    """Resident bytes and open descriptors."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * 4096, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def scrape(recorder: subprocess.Popen[str], seconds: int) -> list[list[tuple[int, int]]]:
    """Returns the recorder's footprints in each stretch of the run."""
    assert recorder.stderr
    first_line = recorder.stderr.readline()
    if not (url := re.search(r"http://\S+", first_line)):
        raise BenchError(f"cairn record said: {first_line}")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    stretches: list[list[tuple[int, int]]] = [[] for _ in range(STRETCHES)]
    pid, start = find_recorder(recorder), time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        for page in ("allocs", f"profile?seconds={max(1, seconds // 120)}"):
            with opener.open(url[0] + page, timeout=60 + seconds) as reply:
                reply.read()
        stretches[int(elapsed / seconds * STRETCHES)].append(read_footprint(pid))
    return stretches


def report(path: Path) -> Any:
    return json.loads(run([CAIRN, "report", "--json", str(path)]).output)


def check_growth(label: str, path: Path) -> tuple[str, str, bool]:
    found = [finding for finding in report(path)["findings"] if finding["kind"] == "growth"]
    figures = [f"{f['name']}, {f['gained_bytes'] / f['seconds'] / 1024:.0f} KiB/s" for f in found]
    is_right = [finding["name"] for finding in found] == [LEAKING_SITE]
    return f"Growing, {label}", "; ".join(figures) or "nothing", is_right


def soak(folder: Path, seconds: int, flags: list[str]) -> bool:
    whole, merged = folder / "soak.cairn", folder / "merged.cairn"
    # A shorter run leaks less, so it samples more often.
    sample_bytes = FULL_SAMPLE_BYTES * min(seconds, FULL_SECONDS) // FULL_SECONDS
    command = [CAIRN, "record", "-q", "-o", str(whole), "--sample-bytes", str(sample_bytes)]
    command += ["--every", f"{seconds / INTERVALS}s", "--keep", str(KEEP), "--listen", "0"]
    with subprocess.Popen(
        [*command, *flags, "--", *build(folder)],
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as recorder:
        stretches = scrape(recorder, seconds)
        _, complaints = recorder.communicate()
    if recorder.returncode or complaints:
        raise BenchError(f"cairn record ended with {recorder.returncode}: {complaints}")

    sizes = [statistics.median(size for size, _ in stretch) / MIB for stretch in stretches]
    files = [min(count for _, count in stretch) for stretch in stretches]
    print("The recorder's RSS in each tenth, in MiB:", *(f"{size:.1f}" for size in sizes))
    intervals = sorted(folder.glob("soak.*Z.cairn"))
    run([CAIRN, "merge", "-o", str(merged), *map(str, intervals)])
    growth, totals = sizes[-1] / sizes[SETTLED_STRETCH] - 1, report(whole)
    disk = sum(path.stat().st_size for path in intervals) / 1024
    checks = [
        ("RSS, over the second half", f"{growth:+.1%}", growth < MOST_GROWTH),
        ("Descriptors", f"{files[0]} → {files[-1]}", files[-1] <= max(files[:-1]) + 2),
        ("Intervals kept", f"{len(intervals)}, {disk:.0f} KiB", len(intervals) == KEEP),
        ("Events lost", str(totals["lost_events"]), not totals["lost_events"]),
        check_growth("whole run", whole),
        check_growth("last interval", intervals[-1]),
        check_growth("merged intervals", merged),
    ]
    rows = [[name, text, "met" if ok else "MISSED"] for name, text, ok in checks]
    print_table(f"{seconds} s", ["Check", "Found", ""], rows)
    return all(ok for _, _, ok in checks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=FULL_SECONDS, help="the length of the run")
    parser.add_argument("--cpu", default="auto", help="as for cairn record")
    arguments = parser.parse_args()
    if arguments.seconds < 3 * STRETCHES:
        parser.error(f"--seconds takes {3 * STRETCHES} or more")
    try:
        with tempfile.TemporaryDirectory() as folder:
            return 0 if soak(Path(folder), arguments.seconds, ["--cpu", arguments.cpu]) else 1
    except (BenchError, OSError) as error:
        print(f"soak: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
