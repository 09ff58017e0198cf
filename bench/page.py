"""How large and how quick the page of the clang profile is."""

import json
import os
from pathlib import Path
from statistics import median

from process import ENVIRONMENT, run
from suite import ROOT, WORKLOADS
from tables import print_table, verdict
from tools import CAIRN

LIMIT_MB = 5
LIMITS_MS = {"Open": 2000, "Zoom": 100}


def measure(rounds: int) -> None:
    run([CAIRN, "record", "-q", "-o", "page.cairn", "--", *WORKLOADS["clang"]])
    writing = run([CAIRN, "html", "page.cairn"])
    megabytes = Path("page.html").stat().st_size / 1e6
    driver = [ROOT / "scripts" / "node-tool.sh", "node", ROOT / "bench" / "page.mjs"]
    run([*map(str, driver), "page.html", str(rounds), "page.json"], {**os.environ, **ENVIRONMENT})
    times: dict[str, list[float]] = json.loads(Path("page.json").read_text())

    rows = [
        ["File", f"{megabytes:.1f} MB", "", f"{LIMIT_MB} MB", verdict(megabytes, LIMIT_MB)],
        ["Write", f"{1000 * writing.wall_seconds:.0f} ms", "", "", ""],
    ]
    for name, values in times.items():
        limit = LIMITS_MS.get(name.split(",")[0])
        target = [f"{limit} ms", verdict(median(values), limit)] if limit else ["", ""]
        rows.append([name, f"{median(values):.0f} ms", f"{max(values):.0f} ms", *target])
    print_table(
        "The clang profile's page, in Chromium without a GPU",
        ["", "Median", "Slowest", "At most", "Target"],
        rows,
    )
