"""Deep recursion and huge names stay within limits on CPU time and memory."""

import resource

import pytest

from harness import CAIRN, PROGRAMS, Profile, compile_program, run, unless_sanitized

pytestmark = unless_sanitized("the limits are for the ordinary build")

LEVELS = 100000
MIB = 1 << 20


def limited(*arguments, seconds=10, memory=512 * MIB):
    """Runs cairn, which the kernel stops at the limits. Time in the square would be minutes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

    return run(CAIRN, *arguments, preexec_fn=limit)


@pytest.fixture(scope="module")
def recursion(tmp_path_factory):
    return compile_program(PROGRAMS / "recursion.c", tmp_path_factory.mktemp("deep") / "recursion")


@pytest.fixture(scope="module")
def deep(recursion):
    path = recursion.with_name("deep.cairn")
    limited("record", "-o", path, recursion, LEVELS)
    return Profile(path)


@pytest.mark.quick
def test_a_deep_recursion_is_counted_exactly(deep):
    places = deep.top("--metric", "bytes", "--cum")
    assert places["descend"] == 24 * LEVELS
    assert 0 < places["[truncated]"] < 24 * (LEVELS - 8000)
    assert any("thousands of frames deep" in note for note in deep.report()["warnings"])


def test_a_stack_of_ordinary_depth_is_whole_afterwards(deep):
    (names,) = deep.stacks("bytes", "--focus", "afterwards")
    assert (names[0], names.count("afterwards")) == ("_start", 1000)


def test_an_irregular_recursion(recursion, tmp_path):
    limited("record", "-o", tmp_path / "p.cairn", recursion, LEVELS // 4, "irregular")
    assert Profile(tmp_path / "p.cairn").top("--metric", "allocs")["descend"] == LEVELS // 2


@pytest.mark.parametrize(
    "command",
    ["report", "top --cum", "tree", "tree --callers", "list descend", "graph", "timeline"],
)
def test_views_of_a_deep_recursion(deep, command):
    limited(*command.split(), deep.path, seconds=3)


def test_diff_and_page_of_a_deep_recursion(deep, tmp_path):
    limited("diff", deep.path, deep.path, seconds=3)
    limited("html", "-o", tmp_path / "page.html", deep.path, seconds=3)


@pytest.mark.parametrize(
    "form", ["folded", "pprof", "callgrind", "massif", "gperftools-heap", "svg"]
)
def test_exports_of_a_deep_recursion(deep, tmp_path, form):
    output = tmp_path / "exported"
    limited("export", "--format", form, "--metric", "live", "-o", output, deep.path, seconds=3)
    assert output.stat().st_size < 64 * MIB
    if form in ("folded", "pprof"):
        places = Profile(output).top("--cum")
        whole = deep.top("--metric", "live", "--cum")
        assert (places["descend"], places["main"]) == (whole["descend"], whole["main"])
        assert places["[frames left out]"] > 0


def test_a_name_that_doubles_at_every_level(tmp_path):
    levels = "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    flag = f"-Ddescend=_Z1fI1PIiiE{levels}Evv"
    program = compile_program(PROGRAMS / "deep_stack.c", tmp_path / "long_name", flag)
    limited("record", "-o", tmp_path / "p.cairn", program, seconds=3)
    (name,) = Profile(tmp_path / "p.cairn").top("--metric", "bytes")
    assert name.startswith("f<P<int, int>, ")
    assert len(name) <= 8192
