"""Every program in tests/corpus behaves as it does alone, and is counted to the byte."""

import functools
import itertools
import os
import pwd
import re
import tempfile
from pathlib import Path

import pytest

from harness import (
    ALLOCATORS,
    CAIRN,
    ROOT,
    STATIC_ALLOCATORS,
    Profile,
    compile_program,
    record,
    run,
)

CORPUS = ROOT / "tests" / "corpus"
SOURCES = {path.stem: path for path in sorted([*CORPUS.glob("*.c"), *CORPUS.glob("*.cpp")])}
RUNS = int(os.environ.get("CAIRN_CORPUS_RUNS", "20"))
SITE = "marked_site"
# How far tiny blocks may move a total of a sampled heap.
TINY = 8
# A ring has 1 MiB, so it cannot be full with fewer allocations, unless other calls fill it.
FEWEST_IN_A_FULL_RING = 2000
FLOOD_WITH_MPROTECT = {"signal_fork", "signal_timer_jumps"}

# Where an allocator really does something else.
DIFFERENT_TOTALS = {
    # realloc(p, 0) returns a block of no bytes.
    ("realloc_edges", "mimalloc"): {"allocs": "7"},
}
if ALLOCATORS["mimalloc"] == "libmimalloc.so.2":
    # Each 16 MiB block takes 32 MiB of address space, so the eighth is refused.
    DIFFERENT_TOTALS["address_limit", "mimalloc"] = {"allocs": "7", "bytes": str(7 << 24)}
# It hands one allocator's blocks to another, and so aborts even alone.
NEEDS_GLIBC_MALLOC = {"plugin_deepbind"}
DEFINES_MALLOC = {"own_malloc"}
BUILDS = list(
    itertools.product(
        ["gcc", "clang"],
        ["-fno-lto", "-flto"],
        ["-fcf-protection=none", "-fcf-protection=full"],
        STATIC_ALLOCATORS,
    )
)
CANNOT_BE_LINKED = {("own_new", "tcmalloc")}  # both define operator new
LINKED_BUILDS = int(os.environ.get("CAIRN_CORPUS_BUILDS", "1"))
QUICK = ["entry_points", "cxx_new_forms", "fork_threads", "plugin_reload", "signal_altstack"]


def for_cxx(compiler):
    return compiler.replace("gcc", "g++").replace("clang", "clang++")


class Program:
    """A corpus program, built as its first lines ask. tests/corpus/README.md explains them."""

    def __init__(self, source, folder, compiler="gcc", own_flags=()):
        lines = dict(re.findall(r"^// (\w+): *(.*)$", source.read_text(), re.MULTILINE))
        self.name = source.stem
        self.expected = dict(word.split("=") for word in lines["expect"].split())
        standard = "-std=c11" if source.suffix == ".c" else "-std=c++17"
        flags = [standard, *lines["build"].split()]
        plugin_compiler = compiler if compiler.endswith("gcc") else "gcc"
        if source.suffix != ".c":
            compiler, plugin_compiler = for_cxx(compiler), for_cxx(plugin_compiler)
        self.path = compile_program(
            source, folder / self.name, *flags, *own_flags, compiler=compiler
        )
        for variant in lines.get("plugins", "").split():
            plugin = folder / f"{self.name}.{variant}.so"
            options = ["-shared", "-fPIC", f"-DPLUGIN={variant}", *flags]
            compile_program(source, plugin, *options, compiler=plugin_compiler)

    def check(self, folder, runs, command=CAIRN, differences=(), flags=(), **options):
        """Runs it alone, then records it `runs` times. Returns the last report."""
        expected = self.expected | dict(differences)
        alone = run(self.path, status=None, cwd=folder, **options)
        status = alone.returncode
        assert int(expected.get("exit", 0)) == (128 - status if status < 0 else status)

        for number in range(runs):
            profile = Profile(folder / f"{number}.cairn")
            words = [command, "record", "-q", "-o", profile.path, *flags, "--", self.path]
            assert run(*words, status=status, cwd=folder, **options).stdout == alone.stdout
            report = profile.report()
            assert report["lost_events"] == 0
            if "--heap=off" in flags:
                assert not any("heap" in warning for warning in report["warnings"]), report
            else:
                check_totals(profile, expected)
        return report


def check_totals(profile, expected):
    stacks = {names: count for names, count in profile.stacks("allocs").items() if SITE in names}
    assert sum(stacks.values()) == int(expected["allocs"])
    assert profile.total("bytes", SITE) == int(expected["bytes"])
    assert profile.total("leaked", SITE) == int(expected["leaked"])
    if "via" in expected:
        assert [names for names in stacks if expected["via"] not in names] == []


@functools.cache
def build(name, folder):
    return Program(SOURCES[name], folder)


@pytest.fixture(
    params=[
        *(pytest.param(name, marks=pytest.mark.quick) for name in QUICK),
        *(name for name in SOURCES if name not in QUICK),
    ]
)
def program(request, public_folder):
    return build(request.param, public_folder)


def test_as_this_user(program, tmp_path):
    program.check(tmp_path, RUNS)


@pytest.mark.parametrize("heap", ["exact", "off"])
def test_with_timers(program, heap, tmp_path):
    program.check(tmp_path, max(1, RUNS // 10), flags=["--cpu=timer", f"--heap={heap}"])


def test_with_a_sampled_heap(program, tmp_path):
    """At a gap of one byte, a block is left out only if it is tiny or its ring is full."""
    alone = run(program.path, status=None, cwd=tmp_path)
    flags = ["-q", "--sample-bytes=1", "--sample-seed=1"]
    profile = record(tmp_path, program.path, flags=flags, status=alone.returncode, cwd=tmp_path)
    assert profile.recording.stdout == alone.stdout
    report = profile.report()
    assert not any("overwrote" in warning for warning in report["warnings"]), report
    found = profile.totals(SITE)
    wanted = [int(program.expected[key]) for key in ("allocs", "bytes", "leaked")]
    if lost := report["lost_events"]:
        assert report["allocations"] > FEWEST_IN_A_FULL_RING or program.name in FLOOD_WITH_MPROTECT
        assert found[0] >= max(1, wanted[0] - lost - TINY)
        excess = [value - most for value, most in zip(found, wanted, strict=True)]
        assert max(excess) <= TINY, (found, wanted, lost)
        assert any("never waits" in warning for warning in report["warnings"]), report
    else:
        assert found == pytest.approx(wanted, abs=TINY)


@pytest.mark.needs("root")
def test_as_ordinary_user(program, public_folder):
    nobody = pwd.getpwnam("nobody")
    home = Path(tempfile.mkdtemp(dir=public_folder))
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    program.check(
        home,
        RUNS,
        command=public_folder / "cairn",
        env={"PATH": os.defpath, "HOME": str(home)},
        user=nobody.pw_uid,
        group=nobody.pw_gid,
        extra_groups=[],
    )


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("name", sorted(SOURCES.keys() - NEEDS_GLIBC_MALLOC))
def test_under_preloaded_allocator(name, allocator, public_folder, tmp_path):
    program = build(name, public_folder)
    report = program.check(
        tmp_path,
        1,
        differences=DIFFERENT_TOTALS.get((program.name, allocator), ()),
        env=os.environ | {"LD_PRELOAD": ALLOCATORS[allocator]},
    )
    expected = name if name in DEFINES_MALLOC else allocator
    assert report["processes"][0]["allocator"] == expected


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - NEEDS_GLIBC_MALLOC - DEFINES_MALLOC))
def test_with_a_linked_allocator(name, tmp_path):
    builds = [build for build in BUILDS if (name, build[-1]) not in CANNOT_BE_LINKED]
    first = sorted(SOURCES).index(name)
    for compiler, *options, allocator in (2 * builds)[first % len(builds) :][:LINKED_BUILDS]:
        flags = [*options, "-Wl,-u,malloc", *STATIC_ALLOCATORS[allocator]]
        flags += ["-fsized-deallocation"] if SOURCES[name].suffix == ".cpp" else []
        report = Program(SOURCES[name], tmp_path, compiler, flags).check(tmp_path, 1)
        assert report["processes"][0]["allocator"] == allocator
        assert [text for text in report["warnings"] if "not seen" in text] == []


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
def test_preload_replaced_by_a_launcher(allocator, tmp_path):
    program = Program(CORPUS / "entry_points.c", tmp_path)
    profile = record(tmp_path, "env", f"LD_PRELOAD={ALLOCATORS.get(allocator, '')}", program.path)
    check_totals(profile, program.expected)
    allocators = {row["name"]: row["allocator"] for row in profile.report()["processes"]}
    assert allocators == {"env": "glibc", program.name: allocator}
