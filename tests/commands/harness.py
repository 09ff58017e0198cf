"""Runs cairn and builds test programs."""

import ctypes.util
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CAIRN_BUILD", ROOT / "build/debug")).resolve()
CAIRN = BUILD / "cairn"
PROGRAMS = ROOT / "tests" / "programs"
TIMEOUT_SECONDS = 120

ALLOCATORS = {
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "jemalloc": "libjemalloc.so.2",
    "mimalloc": ctypes.util.find_library("mimalloc"),
}
# The flags that link them into a program.
STATIC_ALLOCATORS = {
    "jemalloc": ["-l:libjemalloc_pic.a", "-lm"],
    "tcmalloc": ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"],
}
# These leave the corpus's own_malloc.c a `free` of one byte, with no room for a jump.
UNPATCHABLE = ["-Os", "-fcf-protection=none"]
# These depend on what is installed, where samples fall, and how soon the samplers get a CPU.
CHANCE_WARNINGS = re.compile("without symbols|^CPU samples lost|from few polls")


def unless_sanitized(reason):
    return pytest.mark.needs("unsanitized_build", because=reason)


def sources_by_invariants(build):
    """Maps True to the files that a build compiles with invariants checked, False to the others."""
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        is_checked = "-DCAIRN_CHECK_INVARIANTS" in entry["command"].split()
        sources.setdefault(is_checked, []).append(entry["file"])
    return sources


def run(*command, status=0, **options):
    """Runs a command and checks its exit status, unless `status` is None."""
    options.setdefault("timeout", TIMEOUT_SECONDS)
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
        **options,
    )
    assert status is None or result.returncode == status, (
        command,
        result.returncode,
        result.stderr,
    )
    return result


def cairn(*arguments, **options):
    return run(CAIRN, *arguments, **options)


def compile_program(source, output, *flags, compiler=None):
    """Builds at -O2 with debug information and no frame pointers; later flags override that."""
    compiler = compiler or ("gcc" if Path(source).suffix == ".c" else "g++")
    run(compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-o", output, source, *flags)
    return output


class Profile:
    """A profile, read through cairn's own commands. `recording` is the finished `cairn record`."""

    def __init__(self, path, recording=None):
        self.path = path
        self.recording = recording

    def report(self, *options):
        return json.loads(cairn("report", "--json", *options, self.path).stdout)

    def warnings(self):
        """Those of the report, but for the ones that any recording may get by chance."""
        return [text for text in self.report()["warnings"] if not CHANCE_WARNINGS.search(text)]

    def stacks(self, metric, *options):
        """Maps each stack, a tuple of names from the root, to its value."""
        text = cairn("export", "--format", "folded", "--metric", metric, *options, self.path).stdout
        lines = (line.rpartition(" ") for line in text.splitlines())
        return {tuple(names.split(";")): int(value) for names, _, value in lines}

    def total(self, metric, function, *options):
        """The sum over the stacks that contain `function`."""
        stacks = self.stacks(metric, *options)
        return sum(value for names, value in stacks.items() if function in names)

    def totals(self, function):
        """The allocs, bytes and leaked of the stacks that contain `function`."""
        return tuple(self.total(metric, function) for metric in ("allocs", "bytes", "leaked"))

    def top(self, *options):
        """Maps each place's name to its value."""
        rows = json.loads(cairn("top", "--json", "-n", 0, *options, self.path).stdout)["rows"]
        return {row["name"]: row["value"] for row in rows}


def record(folder, *command, flags=(), **options):
    path = Path(folder) / "test.cairn"
    return Profile(path, cairn("record", "-o", path, *flags, "--", *command, **options))


def share(profile, function, *options, metric="cpu"):
    stacks = profile.stacks(metric, *options)
    return sum(value for names, value in stacks.items() if function in names) / sum(stacks.values())


def check_total(report):
    cpu = report["cpu"]
    total = cpu["seconds"] + cpu["overhead_seconds"]
    assert total == pytest.approx(report["cpu_seconds"], rel=0.05)
