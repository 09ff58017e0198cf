"""Names and stacks are right in code that has no file, no index or no unwind tables."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import PROGRAMS, Profile, compile_program, record, run, share

TRUNCATED = "[truncated]"
SOURCES = ["timer", pytest.param("perf", marks=pytest.mark.needs("perf_events"))]


@pytest.fixture(scope="module")
def odd_code(tmp_path_factory):
    return compile_program(PROGRAMS / "odd_code.c", tmp_path_factory.mktemp("odd") / "odd_code")


def marked_stack(profile):
    """The stack of the one block of 123 bytes."""
    (names,) = (names for names, size in profile.stacks("bytes").items() if size == 123)
    return names


def share_under(profile, leaf, *callers, ignore=()):
    """Of the CPU time in `leaf`, the share in whole stacks that pass through the callers."""
    stacks = {
        names: time
        for names, time in profile.stacks("cpu").items()
        if leaf in names and set(ignore).isdisjoint(names)
    }
    whole = (names for names in stacks if TRUNCATED not in names and set(callers) <= set(names))
    return sum(stacks[names] for names in whole) / sum(stacks.values())


@pytest.mark.parametrize("source", SOURCES)
def test_a_trampoline_keeps_its_callers(odd_code, tmp_path, source):
    profile = record(tmp_path, odd_code, "trampoline", flags=["--cpu", source])
    names = marked_stack(profile)
    assert (names[0], *names[-3:]) == ("_start", "main", "[generated code]", "work")
    assert share_under(profile, "count", "main", "[generated code]") == 1


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("way", "depth"), [("null_root", 2), ("exit_root", 3)])
def test_a_fiber_is_whole_at_its_root(odd_code, tmp_path, source, way, depth):
    profile = record(tmp_path, odd_code, way, flags=["--cpu", source])
    names = marked_stack(profile)
    assert (names[-2:], len(names), TRUNCATED in names) == (("fiber", "work"), depth, False)
    assert share_under(profile, "count", "fiber") == 1
    assert not [note for note in profile.report()["warnings"] if "unwind" in note]


@pytest.mark.needs("perf_events")
def test_code_that_moved_to_anonymous_memory_keeps_its_names(odd_code, tmp_path):
    profile = record(tmp_path, odd_code, "moved", flags=["--cpu", "perf"])
    assert share(profile, "count") > share(profile, "[generated code]")
    assert share_under(profile, "count", "main") == 1


@pytest.mark.needs("kernel_perf_events")
def test_a_sample_in_sigreturn_has_its_callers(odd_code, tmp_path):
    profile = record(tmp_path, odd_code, "sigreturn", flags=["--cpu", "perf"])
    assert share(profile, TRUNCATED) < 0.03


@pytest.mark.quick
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_tables_without_an_index(tmp_path, linker):
    flags = [f"-fuse-ld={linker}", "-Wl,--no-eh-frame-hdr"]
    program = compile_program(PROGRAMS / "odd_code.c", tmp_path / "no_index", *flags)
    names = marked_stack(record(tmp_path, program))
    assert (names[0], *names[-2:]) == ("_start", "main", "work")


@pytest.mark.needs("perf_events")
@pytest.mark.parametrize("way", ["memfd", "closed", "deleted"])
@pytest.mark.parametrize("heap", ["exact", "off"])
def test_a_plugin_without_a_file(public_folder, way, heap):
    """Root could open it through /proc/PID/map_files, so root runs this as nobody."""
    home = Path(tempfile.mkdtemp(dir=public_folder))
    home.chmod(0o777)
    source = PROGRAMS / "fleeting_plugin.c"
    plugin = compile_program(source, home / "plugin.so", "-DPLUGIN", "-shared", "-fPIC")
    command = [compile_program(source, home / "host"), plugin, way]
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    flags = ["--cpu", "perf", "--heap", heap, "-o", home / "test.cairn"]
    run(public_folder / "cairn", "record", *flags, *command, env={"PATH": os.defpath}, **user)
    profile = Profile(home / "test.cairn")
    assert share_under(profile, "plugin_work", "main") == 1
    if heap == "exact":
        assert marked_stack(profile)[-3:] == ("main", "plugin_work", "not_exported")
    if heap == "exact" or way == "memfd":
        assert share_under(profile, "not_exported", "main") == 1


@pytest.fixture(scope="module")
def calls_c(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    environment = os.environ | {"CGO_ENABLED": "1", "GOCACHE": str(folder / "cache")}
    run("go", "build", shutil.copy(PROGRAMS / "calls_c.go", folder), cwd=folder, env=environment)
    return folder / "calls_c"


@pytest.mark.parametrize("source", SOURCES)
def test_go_is_whole_at_goexit(calls_c, tmp_path, source):
    profile = record(tmp_path, calls_c, flags=["--cpu", source])
    # A sample in Go's signal handler has a copy of the signal stack, and none of the goroutine's.
    handler = ["__restore_rt"] if source == "perf" else []
    assert share_under(profile, "main.spin", "main.worker", "runtime.main", ignore=handler) == 1
    names = [name.removesuffix(".abi0") for name in marked_stack(profile)]
    assert "runtime.asmcgocall" in names
    if os.uname().machine == "x86_64":
        assert names[:4] == ["runtime.goexit", "runtime.main", "main.main", "main.worker"]


def test_a_cancellable_wait_is_charged_to_the_call(tmp_path):
    flags = ["-static", "-fno-toplevel-reorder"]
    program = compile_program(PROGRAMS / "cancel_points.c", tmp_path / "waits", *flags)
    stacks = record(tmp_path, program).stacks("wall")
    assert {("main", "own_poll"), ("main", "own_sleep")} <= {names[-2:] for names in stacks}
    assert not [name for names in stacks for name in names if name.startswith("cancel_")]


@pytest.mark.parametrize("flags", ["-g", "-Copt-level=1", "-g -Csymbol-mangling-version=v0"])
def test_rusts_standard_library_is_folded(tmp_path, flags):
    run("rustc", "--edition=2021", *flags.split(), "-o", tmp_path / "p", PROGRAMS / "uses_std.rs")
    places = record(tmp_path, tmp_path / "p").top("--metric", "allocs", "--focus", "::build$")
    assert set(places) == {"uses_std::build", "<uses_std::Own as core::clone::Clone>::clone"}
