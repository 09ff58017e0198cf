"""The workloads, and the scratch folder in which they run."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from process import BenchError, run

ROOT = Path(__file__).resolve().parents[1]
SYSTEM_RUSTC = "/usr/bin/rustc"


def find_rustc() -> str:
    """rustup's, which has jemalloc linked in, or else the distribution's. Not rustup's proxy."""
    rustup = shutil.which("rustup")
    if not rustup:
        return SYSTEM_RUSTC
    found = subprocess.run([rustup, "which", "rustc"], capture_output=True, text=True, check=False)
    return found.stdout.strip() if found.returncode == 0 else SYSTEM_RUSTC


WORKLOADS = {
    "clang": ["clang++", "-O1", "-c", "words.cpp", "-o", "words.o"],
    # Not whatever is on PATH, which may be a version manager's wrapper script.
    "python": ["/usr/bin/python3", "roundtrip.py"],
    "sqlite": ["sqlite3", ":memory:", ".read index.sql"],
    "perl": ["perl", "anagrams.pl"],
    "rustc": [find_rustc(), "-O", "-Ccodegen-units=4", "--crate-type=lib", "words.rs"],
    # -u counts only for root, as whom it would otherwise refuse to run.
    "memcached": ["memcached", "-t", "4", "-A", "-u", "root", "-s", "cache.socket"],
    "churn1": ["./churn", "1", "10000000"],
    "churn2": ["./churn", "2", "5000000"],
    "idle1000": ["./churn", "1", "10000000", "1000"],
}
REAL_WORKLOADS = ["clang", "python", "sqlite", "perl", "rustc"]
# Those with an allocator linked in, of which the peers see nothing.
ONLY_FOR_CAIRN = [] if WORKLOADS["rustc"][0] == SYSTEM_RUSTC else ["rustc"]

# The servers among the workloads, and what loads and then stops each. No tool records a client.
CLIENTS = {"memcached": ["./cache_client", "cache.socket"]}

# Every workload makes more. A tool that reports fewer watched the wrong process, or gave up.
LEAST_ALLOCATIONS = 1_000_000
LEAST_SERVER_ALLOCATIONS = 1  # memcached keeps its items in slabs


def run_in_scratch_folder(main: Callable[[], int]) -> NoReturn:
    """Calls `main` in a folder with the workloads built, and exits with its status."""
    with tempfile.TemporaryDirectory(prefix="cairn-bench-") as folder:
        shutil.copytree(ROOT / "bench" / "workloads", folder, dirs_exist_ok=True)
        os.chdir(folder)
        try:
            for source in Path().glob("*.c"):
                run(["gcc", "-O2", "-g", "-pthread", "-o", source.stem, source.name])
            sys.exit(main())
        except (BenchError, OSError) as error:
            sys.exit(f"{Path(sys.argv[0]).name}: {error}")
