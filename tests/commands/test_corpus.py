"""Every program in tests/corpus behaves as it does alone, and is counted to the byte."""

import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import ALLOCATORS, BUILD, CAIRN, ROOT, Profile, compile_program, record, run

CORPUS = ROOT / "tests" / "corpus"
SOURCES = sorted([*CORPUS.glob("*.c"), *CORPUS.glob("*.cpp")])
RUNS = int(os.environ.get("CAIRN_CORPUS_RUNS", "20"))
SITE = "marked_site"

# Where an allocator really does something else.
DIFFERENT_TOTALS = {
    # realloc(p, 0) returns a block of no bytes.
    ("realloc_edges", "mimalloc"): {"allocs": "7"},
    # Each 16 MiB block takes 32 MiB of address space, so the eighth is refused.
    ("address_limit", "mimalloc"): {"allocs": "7", "bytes": str(7 << 24)},
}
NEEDS_GLIBC_MALLOC = {
    "plugin_deepbind": "hands one allocator's blocks to another, and so aborts even alone",
}


class Program:
    """A corpus program, built as its first lines ask. tests/corpus/README.md explains them."""

    def __init__(self, source, folder):
        lines = dict(re.findall(r"^// (\w+): *(.*)$", source.read_text(), re.MULTILINE))
        self.name = source.stem
        self.expected = dict(word.split("=") for word in lines["expect"].split())
        self.warning = lines.get("warning")
        standard = "-std=c11" if source.suffix == ".c" else "-std=c++17"
        flags = [standard, *lines["build"].split()]
        self.path = compile_program(source, folder / self.name, *flags)
        for variant in lines.get("plugins", "").split():
            plugin = folder / f"{self.name}.{variant}.so"
            compile_program(source, plugin, "-shared", "-fPIC", f"-DPLUGIN={variant}", *flags)

    def check(self, folder, runs, command=CAIRN, differences=(), flags=(), **options):
        """Runs it alone, then records it `runs` times. Returns the last report."""
        expected = self.expected | dict(differences)
        status = int(expected.get("exit", 0))
        alone = run(self.path, status=None, cwd=folder, **options)
        assert status == (128 - alone.returncode if alone.returncode < 0 else alone.returncode)

        for number in range(runs):
            profile = Profile(folder / f"{number}.cairn")
            words = [command, "record", "-q", "-o", profile.path, *flags, "--", self.path]
            assert run(*words, status=status, cwd=folder, **options).stdout == alone.stdout
            report = profile.report()
            assert report["lost_events"] == 0
            if "--heap=off" in flags:
                assert not any("heap" in warning for warning in report["warnings"]), report
            elif self.warning:
                assert any(self.warning in warning for warning in report["warnings"]), report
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


@pytest.fixture(scope="module")
def public_folder():
    """A folder that every user can read, unlike pytest's own, with a copy of Cairn in it."""
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="cairn-corpus-") as name:
        folder = Path(name)
        shutil.copy(CAIRN, folder)
        shutil.copytree(BUILD / "lib", folder / "lib")
        run("chmod", "-R", "a+rX", folder)
        yield folder
    os.umask(mask)


@pytest.fixture(scope="module", params=SOURCES, ids=lambda source: source.stem)
def program(request, public_folder):
    return Program(request.param, public_folder)


def test_as_this_user(program, tmp_path):
    program.check(tmp_path, RUNS)


@pytest.mark.parametrize("heap", ["exact", "off"])
def test_with_timers(program, heap, tmp_path):
    program.check(tmp_path, max(1, RUNS // 10), flags=["--cpu=timer", f"--heap={heap}"])


def test_with_a_sampled_heap(program, tmp_path):
    """At a gap of one byte, a block is left out only if it is tiny or its ring is full."""
    alone = run(program.path, status=None, cwd=tmp_path)
    status = int(program.expected.get("exit", 0))
    flags = ["-q", "--sample-bytes=1", "--sample-seed=1"]
    profile = record(tmp_path, program.path, flags=flags, status=status, cwd=tmp_path)
    assert profile.recording.stdout == alone.stdout
    report = profile.report()
    assert not any("overwrote" in warning for warning in report["warnings"]), report
    if not program.warning and not report["lost_events"]:
        wanted = [int(program.expected[key]) for key in ("allocs", "bytes", "leaked")]
        assert profile.totals(SITE) == pytest.approx(wanted, abs=8)


@pytest.mark.skipif(os.geteuid() != 0, reason="this user is already an ordinary one")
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
def test_under_preloaded_allocator(program, allocator, tmp_path):
    if program.name in NEEDS_GLIBC_MALLOC:
        pytest.skip(f"{program.name} {NEEDS_GLIBC_MALLOC[program.name]}")
    report = program.check(
        tmp_path,
        1,
        differences=DIFFERENT_TOTALS.get((program.name, allocator), ()),
        env=os.environ | {"LD_PRELOAD": ALLOCATORS[allocator]},
    )
    if not program.warning:
        assert report["processes"][0]["allocator"] == allocator


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
def test_preload_replaced_by_a_launcher(allocator, tmp_path):
    program = Program(CORPUS / "entry_points.c", tmp_path)
    profile = record(tmp_path, "env", f"LD_PRELOAD={ALLOCATORS.get(allocator, '')}", program.path)
    check_totals(profile, program.expected)
    allocators = {row["name"]: row["allocator"] for row in profile.report()["processes"]}
    assert allocators == {"env": "glibc", program.name: allocator}
