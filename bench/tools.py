"""The profilers that are compared: how to run each, and how to tell that it really profiled."""

import json
import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from process import BenchError, Run, find_number, run
from suite import LEAST_ALLOCATIONS, LEAST_SERVER_ALLOCATIONS, ROOT

CAIRN = str(Path(os.environ.get("CAIRN_BUILD", ROOT / "build")).resolve() / "cairn")
SAMPLING_HZ = 997


@dataclass(frozen=True)
class Recording:
    run: Run
    file_bytes: int
    allocations: int | None  # None if the tool does not count them


class Tool(ABC):
    """Writes into a folder of its own name, which keeps its latest profile."""

    name: str

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def command(self, workload: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def count_allocations(self, finished: Run) -> int | None:
        """Raises BenchError if the profile is not a whole one."""

    def files(self) -> list[Path]:
        return sorted(Path(self.name).iterdir())

    def clear(self) -> None:
        shutil.rmtree(self.name, ignore_errors=True)
        os.mkdir(self.name)

    def record(self, workload: Sequence[str], client: Sequence[str] = ()) -> Recording:
        self.clear()
        finished = run(self.command(workload), client=client)
        if not self.files():
            raise BenchError(f"{self.name} wrote no profile:\n{finished.output}")
        allocations = self.count_allocations(finished)
        least = LEAST_SERVER_ALLOCATIONS if client else LEAST_ALLOCATIONS
        if allocations is not None and allocations < least:
            raise BenchError(f"{self.name} saw only {allocations} allocations of {workload[0]}")
        return Recording(finished, sum(file.stat().st_size for file in self.files()), allocations)


class Cairn(Tool):
    """Records the heap alone, as its peers do."""

    name = "cairn"
    mode: Sequence[str] = ("--cpu", "off")

    def __init__(self, options: Sequence[str] = ()) -> None:
        self.options = [*self.mode, *options]

    @property
    def profile(self) -> str:
        return f"{self.name}/profile.cairn"

    def version(self) -> str:
        return run([CAIRN, "--version"]).output.strip()

    def command(self, workload: Sequence[str]) -> list[str]:
        return [CAIRN, "record", "-o", self.profile, *self.options, "--", *workload]

    def report_command(self) -> list[str]:
        return [CAIRN, "report", self.profile]

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(
            subprocess.check_output([CAIRN, "report", "--json", self.profile])
        )
        if report["lost_events"]:
            raise BenchError(f"cairn lost {report['lost_events']} events")
        return report

    def count_allocations(self, finished: Run) -> int | None:
        return int(self.report()["allocations"])


class CairnDefault(Cairn):
    """Records the heap, CPU time and wall time."""

    name = "cairn-default"
    mode = ()


class CairnSampled(Cairn):
    name = "cairn-sampled"
    mode = ("--heap", "sampled", "--cpu", "off")

    def count_allocations(self, finished: Run) -> int:
        """The top of the estimate's range, as that rests on a few hundred samples or fewer."""
        return int(self.report()["heap_sampling"]["intervals"]["allocs"]["high"])


class CairnSampler(Cairn):
    def __init__(self, source: str) -> None:
        self.name, self.source = f"cairn-{source}", source
        self.mode = ("--heap", "off", "--cpu", source, "--hz", str(SAMPLING_HZ))
        super().__init__()

    def count_allocations(self, finished: Run) -> None:
        cpu = self.report()["cpu"]
        if not cpu["samples"] or cpu["lost_samples"]:
            raise BenchError(f"{self.name} took no samples, or lost some: {cpu}")


class Perf(Tool):
    name = "perf"

    def version(self) -> str:
        return run(["perf", "--version"]).output.strip()

    def command(self, workload: Sequence[str]) -> list[str]:
        options = ["-F", str(SAMPLING_HZ), "--call-graph", "dwarf", "--no-buildid-cache"]
        return ["perf", "record", *options, "-o", "perf/profile", "--", *workload]

    def count_allocations(self, finished: Run) -> None:
        find_number(r"\(([1-9]\d*) samples\)", finished.output)


class Heaptrack(Tool):
    name = "heaptrack"

    @cached_property
    def program(self) -> str:
        """Version 1.5, since Debian's 1.4 is slower."""
        if named := os.environ.get("HEAPTRACK"):
            return named
        script = ROOT / "scripts" / "conda-tool.sh"
        found = subprocess.run(
            [script, "heaptrack", "1.5"], stdout=subprocess.PIPE, text=True, check=False
        )
        if found.returncode != 0:
            raise BenchError("heaptrack is missing; '--tools cairn' measures without it")
        return found.stdout.strip()

    def version(self) -> str:
        return run([self.program, "--version"]).output.strip()

    def command(self, workload: Sequence[str]) -> list[str]:
        return [self.program, "--record-only", "-o", "heaptrack/profile", *workload]

    def report_command(self) -> list[str]:
        return [f"{self.program}_print", str(self.files()[0])]

    def count_allocations(self, finished: Run) -> int:
        return find_number(r"^\tallocations:\s*(\d+)", finished.output)


class Massif(Tool):
    name = "massif"

    def version(self) -> str:
        return "Massif of " + run(["valgrind", "--version"]).output.strip()

    def command(self, workload: Sequence[str]) -> list[str]:
        return ["valgrind", "--tool=massif", "--massif-out-file=massif/profile", *workload]

    def count_allocations(self, finished: Run) -> None:
        if not re.search(r"^mem_heap_B=[1-9]", self.files()[0].read_text(), re.MULTILINE):
            raise BenchError("massif saw no heap")


class Gperftools(Tool):
    name = "gperftools"

    def version(self) -> str:
        query = ["dpkg-query", "--show", "--showformat=${Version}", "google-perftools"]
        return "gperftools " + run(query).output

    def command(self, workload: Sequence[str]) -> list[str]:
        return ["env", "LD_PRELOAD=libtcmalloc.so.4", "HEAPPROFILE=gperftools/profile", *workload]

    def count_allocations(self, finished: Run) -> int:
        return find_number(r"^heap profile:.*\[ *(\d+):", self.files()[-1].read_text())
