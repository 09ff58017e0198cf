"""Stacks are whole, and the same as libgcc's unwinder finds."""

import os
import re
import sys

import pytest

from harness import ALLOCATORS, BUILD, PROGRAMS, compile_program, record

CHECKING_AGENT = BUILD / "lib" / "cairn-checking" / "libcairn.so"
MAX_DEPTH = 32768
CUT_DEPTH = 64
TRUNCATED = "[truncated]"


def record_checked(folder, *command, **variables):
    """The checking agent aborts at the first stack that differs."""
    environment = os.environ | {"CAIRN_AGENT": str(CHECKING_AGENT)} | variables
    profile = record(folder, *command, flags=["-q"], env=environment, cwd=folder)
    (checked,) = re.findall(r"^stacks checked: (\d+)$", profile.recording.stderr, re.MULTILINE)
    assert int(checked) == profile.report()["allocations"] > 1000
    return profile


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
def test_call_shapes(tmp_path, compiler, flags):
    library = compile_program(PROGRAMS / "lazy_ifunc.c", tmp_path / "lazy.so", "-shared", "-fPIC")
    program = tmp_path / "call_shapes"
    options = ["-std=c++17", *flags.split(), library, "-Wl,-z,lazy"]
    compile_program(PROGRAMS / "call_shapes.cpp", program, *options, compiler=compiler)
    for seed in (1, 2):
        profile = record_checked(tmp_path, program, seed)
    stacks = profile.stacks("bytes", "--focus", "resolve_lazily|chosen_on|construct_library")
    assert {size: "main" in names for names, size in stacks.items()} == {40: True, 56: False}


def test_clang(tmp_path):
    (tmp_path / "small.cpp").write_text("#include <vector>\nstd::vector<int> numbers(3);\n")
    record_checked(tmp_path, "clang++", "-O1", "-c", "small.cpp")


def test_python(tmp_path):
    script = "import json; json.loads(json.dumps([{'id': [str(i)]} for i in range(2000)]))"
    record_checked(tmp_path, sys.executable, "-c", script, PYTHONMALLOC="malloc")


@pytest.mark.quick
def test_sqlite(tmp_path):
    script = """
        CREATE TABLE t AS SELECT value, hex(value * value) AS text FROM generate_series(1, 10000);
        CREATE INDEX by_text ON t(text);
        SELECT group_concat(lower(text)) FROM t GROUP BY substr(text, 1, 4);
    """
    record_checked(tmp_path, "sqlite3", ":memory:", script)


@pytest.fixture(scope="module")
def stack_of_depth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    program = compile_program(PROGRAMS / "deep_stack.c", folder / "deep_stack")

    def stack_under(levels):
        ((names, size),) = record(folder, program, levels).stacks("bytes").items()
        assert size == 30
        return names

    outer_frames = len(stack_under(1)) - 1
    return lambda depth: stack_under(depth - outer_frames)


@pytest.mark.parametrize("depth", [16384, 16385, 20000, MAX_DEPTH])
def test_deep_stack_is_whole(stack_of_depth, depth):
    names = stack_of_depth(depth)
    assert (names[0], len(names)) == ("_start", depth)


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 50000])
def test_deeper_stack_is_marked(stack_of_depth, depth):
    names = stack_of_depth(depth)
    assert (names[0], names[-1], len(names)) == (TRUNCATED, "descend", CUT_DEPTH + 1)


@pytest.mark.parametrize("preload", ["", ALLOCATORS["tcmalloc"], ALLOCATORS["jemalloc"]])
def test_no_frame_is_cairns(tmp_path, preload):
    program = compile_program(PROGRAMS / "under_hooks.cpp", tmp_path / "under_hooks")
    profile = record(tmp_path, program, env=os.environ | {"LD_PRELOAD": preload})
    assert profile.total("bytes", "in_thread") == 20
    assert profile.total("bytes", "on_failure") == 10
    rows = profile.top("--metric", "allocs", "--by", "module", "--cum")
    assert str(program) in rows
    assert [name for name in rows if "libcairn" in name] == []
