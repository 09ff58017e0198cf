"""The program's own allocator stays in use, is named, and is counted like any other."""

import os

import pytest

from harness import ALLOCATORS, PROGRAMS, compile_program, record, run

SOURCE = PROGRAMS / "allocator_calls.cpp"


def check(folder, allocator, *flags, preload=""):
    program = compile_program(SOURCE, folder / SOURCE.stem, *flags)
    environment = os.environ | {"LD_PRELOAD": preload}
    profile = record(folder, program, flags=["--cpu=off"], env=environment)
    assert profile.recording.stdout == run(program, env=environment).stdout == f"{allocator}\n"
    assert allocator in profile.recording.stderr

    report = profile.report()
    assert [row["allocator"] for row in report["processes"]] == [allocator]
    assert report["warnings"] == []
    assert report["mapped_peak_bytes"] == 0
    assert profile.totals("standard_calls") == (7, 7_654_321, 7_600_000)
    if allocator != "glibc":
        assert profile.totals(f"{allocator}_calls") == (5, 54321, 50000)
    if allocator == "jemalloc":
        assert profile.totals("resize_in_place") == (2, 210, 110)


@pytest.mark.quick
def test_glibc(tmp_path):
    check(tmp_path, "glibc")


@pytest.mark.quick
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_preloaded(tmp_path, allocator):
    check(tmp_path, allocator, preload=ALLOCATORS[allocator])


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-pie -no-pie"])
def test_linked(tmp_path, allocator, flags):
    check(tmp_path, allocator, "-Wl,--no-as-needed", f"-l:{ALLOCATORS[allocator]}", *flags.split())


def record_cleanly(folder, *command, **options):
    profile = record(folder, *command, flags=["--cpu=off"], **options)
    assert profile.warnings() == []
    return profile


@pytest.mark.parametrize("hooks_first", [0, 1])
@pytest.mark.parametrize("place", ["library", "program"])
def test_resolver_that_runs_before_the_agent_is_ready(tmp_path, place, hooks_first):
    source = PROGRAMS / "early_caller.c"
    flags = ["-DLIBRARY", f"-DHOOKS_FIRST={hooks_first}", "-Wl,-z,now"]
    if place == "library":
        flags = [compile_program(source, tmp_path / "early.so", "-shared", "-fPIC", *flags)]
    program = compile_program(source, tmp_path / "early", "-DPROGRAM", *flags)
    profile = record_cleanly(tmp_path, program)
    assert profile.recording.stdout == "42\n"
    assert profile.totals("allocate_early") == (8, 255_000, 124_000)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_program(
        PROGRAMS / "plugin_allocator.c", tmp_path_factory.mktemp("host") / "host"
    )


PLUGINS = {
    "glibc": ("malloc", "free"),
    "own": ("malloc", "free", "-DOWN_MALLOC", "-fno-builtin"),
    **{name: ("malloc", "free", f"-l:{library}") for name, library in ALLOCATORS.items()},
    "mi_malloc": ("mi_malloc", "mi_free", f"-l:{ALLOCATORS['mimalloc']}"),
    "tc_malloc": ("tc_malloc", "tc_free", f"-l:{ALLOCATORS['tcmalloc']}"),
}


@pytest.mark.parametrize(
    ("way", "rounds", "names"),
    [
        ("deepbind", 1, ["tcmalloc", "jemalloc", "mimalloc", "own", "glibc"]),
        ("local", 1, ["mi_malloc", "tc_malloc", "own"]),
        ("deepbind", 300, ["own"]),
        ("namespace", 1, ["glibc", "glibc", "own"]),
        ("namespace", 1, ["mimalloc"]),
        ("namespace", 5, ["glibc"]),
    ],
)
def test_plugins_with_allocators_of_their_own(tmp_path, host, way, rounds, names):
    plugins = []
    for name in names:
        allocate, release, *flags = PLUGINS[name]
        flags += ["-shared", "-fPIC", "-DPLUGIN", f"-DALLOCATE={allocate}", f"-DRELEASE={release}"]
        source = PROGRAMS / "plugin_allocator.c"
        plugins.append(compile_program(source, tmp_path / f"{name}.so", *flags))
    # jemalloc's thread-local variables need more room than dlopen has by default.
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}
    profile = record_cleanly(tmp_path, host, way, rounds, *plugins, env=environment)
    loads = rounds * len(names)
    assert profile.totals("in_plugin") == (200 * loads, 200_000 * loads, 20_000 * loads)
    assert profile.totals("in_constructor") == (loads, 77 * loads, 0)
    assert profile.totals("in_host") == (loads, 500 * loads, 0)
    assert profile.total("mapped", "map_in_plugin") == 65536 * (loads + 1)


@pytest.mark.parametrize("flags", [[], ["--sample-bytes=1"]])
def test_mimalloc_heaps(tmp_path, flags):
    program = compile_program(PROGRAMS / "mimalloc_heaps.c", tmp_path / "heaps", "-lmimalloc")
    profile = record(tmp_path, program, flags=["--cpu=off", *flags])
    assert profile.totals("fill") == (3 * 1003, 3 * 41_005_100, 0)
    assert profile.total("peak", "fill") == 41_005_100
    assert profile.totals("outlive") == (2, 3200, 3000)
    assert flags or profile.warnings() == []


def test_newer_mimalloc_that_does_not_define_malloc(tmp_path):
    source = PROGRAMS / "mimalloc_calls.c"
    library = compile_program(source, tmp_path / "libmimalloc.so", "-shared", "-fPIC", "-DLIBRARY")
    profile = record_cleanly(tmp_path, compile_program(source, tmp_path / "calls", library))
    assert profile.totals("main") == (5, 54321, 54000)


@pytest.mark.parametrize(("way", "binding"), [("protect", "now"), ("forward", "lazy")])
def test_program_that_rewrites_its_slots(tmp_path, way, binding):
    flags = ["-fPIE", "-pie", f"-Wl,-z,{binding}"]
    program = compile_program(PROGRAMS / "rewrites_slots.c", tmp_path / "rewrites", *flags)
    assert record_cleanly(tmp_path, program, way).totals("marked_site") == (1001, 64064, 64)


def test_slots_that_are_rewritten_unnoticed_get_a_note(tmp_path):
    flags = ["-fPIE", "-pie", "-Wl,-z,lazy"]
    program = compile_program(PROGRAMS / "rewrites_slots.c", tmp_path / "rewrites", *flags)
    warnings = record(tmp_path, program, "quiet").report()["warnings"]
    assert any("pointed its calls of malloc at another function" in text for text in warnings)
