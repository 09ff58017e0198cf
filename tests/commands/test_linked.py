"""Allocators that are linked into the program are seen, or Cairn says why not."""

import functools
import os
import signal

import pytest

from harness import (
    CAIRN,
    PROGRAMS,
    ROOT,
    STATIC_ALLOCATORS,
    UNPATCHABLE,
    Profile,
    cairn,
    compile_program,
    record,
    run,
)
from live import Live, recorder_behind, state_of, wait_until

CALLS = PROGRAMS / "linked_calls.c"
OWN_MALLOC = ROOT / "tests/corpus/own_malloc.c"
LINKED_SITE = (100, 4000, 400)
ARENA = [
    *("--pool", "arena_take(pool, size)"),
    *("--pool", "arena_take_zeroed(pool, count, size)"),
    *("--pool", "arena_take_tagged(pool, size)"),
    *("--pool", "arena_give(block)"),
    *("--pool", "arena_clear(pool)"),
]


@functools.cache
def prefixed_jemalloc(prefix, folder):
    """An object file whose only global names are PREFIXmalloc and PREFIXfree."""
    archive = run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    output = folder / f"{prefix}.o"
    run("ld", "-r", "-S", "-u", "malloc", archive, "-o", output)
    lines = run("nm", "-g", "--defined-only", output).stdout.splitlines()
    names = [name for *_, name in map(str.split, lines) if not name.startswith("je_")]
    run("objcopy", *(f"--redefine-sym={name}={prefix}{name}" for name in names), output)
    run("objcopy", "-G", f"{prefix}malloc", "-G", f"{prefix}free", output)
    return output


@pytest.fixture(scope="module")
def calling(tmp_path_factory):
    """Gives the flags that link linked_calls.c with a jemalloc of this prefix."""
    folder = tmp_path_factory.mktemp("jemalloc")
    return lambda prefix: [
        f"-DALLOCATE={prefix}malloc",
        f"-DRELEASE={prefix}free",
        prefixed_jemalloc(prefix, folder),
        "-lm",
    ]


def check_whole(profile, allocator):
    report = profile.report()
    assert profile.warnings() == []
    assert report["heap_seen"]
    assert {row["allocator"] for row in report["processes"]} == {allocator}


@pytest.mark.quick
@pytest.mark.parametrize("flags", [[], ["--sample-bytes=1"]], ids=["exact", "sampled"])
def test_a_prefixed_allocator_beside_glibc(calling, tmp_path, flags):
    program = compile_program(CALLS, tmp_path / "program", *calling("any_"))
    profile = record(tmp_path, program, "fork", flags=flags)
    assert profile.totals("linked_site") == tuple(2 * value for value in LINKED_SITE)
    assert profile.totals("malloc_site") == (2, 2 * 777, 2 * 777)
    assert {row["allocator"] for row in profile.report()["processes"]} == {"jemalloc+glibc"}
    if not flags:
        check_whole(profile, "jemalloc+glibc")
        assert profile.top("--metric", "mapped") == {}


def test_the_allocators_own_count_is_checked(tmp_path):
    flags = ["-DALLOCATE=malloc", "-DRELEASE=free", "-fno-builtin", *STATIC_ALLOCATORS["jemalloc"]]
    program = compile_program(CALLS, tmp_path / "program", "-no-pie", *flags)
    profile = record(tmp_path, program)
    check_whole(profile, "jemalloc")
    check = profile.report()["processes"][0]["cross_check"]
    assert 400 + 777 <= check["counted_bytes"] <= check["allocator_bytes"]


def test_libraries_that_come_and_go(calling, tmp_path):
    plugin = ["-shared", "-fPIC", "-DPLUGIN"]
    own = ["-DALLOCATE=malloc", "-DRELEASE=free", "-fno-builtin", OWN_MALLOC, "-Dmain=unused"]
    script = tmp_path / "exports"
    script.write_text("{ global: work; local: *; };")
    libraries = [
        # jemalloc cannot be unloaded.
        compile_program(CALLS, tmp_path / "je.so", *plugin, "-Wl,-z,nodelete", *calling("je_")),
        compile_program(
            CALLS, tmp_path / "own.so", *plugin, *own, f"-Wl,--version-script={script}"
        ),
    ]
    host = compile_program(CALLS, tmp_path / "host", "-DHOST")
    room = os.environ | {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=8192"}  # for jemalloc
    profile = record(tmp_path, host, *libraries, env=room)
    assert profile.totals("linked_site")[:2] == (4 * 100, 4 * 4000)
    assert profile.totals("malloc_site")[:2] == (4, 4 * 777)


def test_a_stripped_file_needs_its_debug_file(calling, tmp_path):
    program = compile_program(CALLS, tmp_path / "program", *calling("any_"))
    run("objcopy", "--only-keep-debug", program, tmp_path / "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program, cwd=tmp_path)
    assert record(tmp_path, program).totals("linked_site") == LINKED_SITE


def test_a_stripped_malloc_is_found_by_its_dynamic_symbols(tmp_path):
    program = compile_program(OWN_MALLOC, tmp_path / "program", "-fno-builtin", "-s", "-rdynamic")
    assert record(tmp_path, program).totals("marked_site") == (101, 6900, 500)


def test_a_malloc_that_passes_calls_on_through_a_table_counts_once(tmp_path):
    program = compile_program(PROGRAMS / "dispatching_malloc.c", tmp_path / "own", "-fno-builtin")
    assert record(tmp_path, program).totals("main") == (100, 100_000, 10_000)


def test_a_file_that_the_recorder_could_not_look_at_is_told_of(calling, tmp_path):
    flags = ["-shared", "-fPIC", "-DPLUGIN", "-Wl,-z,nodelete", *calling("je_")]
    plugin = compile_program(CALLS, tmp_path / "je.so", *flags)
    source = tmp_path / "host.c"
    source.write_text(
        "#include <dlfcn.h>\n#include <stdio.h>\n"
        "int main(int count, char **words) {\n"
        '    dprintf(1, "ready\\n"); getchar();\n'
        '    dprintf(1, "loaded %d\\n", dlopen(words[1], RTLD_NOW) != NULL); getchar();\n'
        "}\n"
    )
    room = ("env", "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192")
    host, profile = compile_program(source, tmp_path / "host"), Profile(tmp_path / "test.cairn")
    command = (CAIRN, "record", "-q", "--heap", "sampled", "-o", profile.path, host, plugin)
    with Live(*room, *command) as live:
        live.expect("ready")
        recorder = recorder_behind(live.pid)
        os.kill(recorder, signal.SIGSTOP)
        try:
            wait_until(lambda: state_of(recorder) == "T")
            live.send()
            live.expect("loaded 1")
        finally:
            os.kill(recorder, signal.SIGCONT)
        live.send()
        live.finish()
    assert any("stopped or too busy" in text for text in profile.warnings())


@pytest.mark.parametrize(
    "allocator",
    [STATIC_ALLOCATORS["jemalloc"], [], ["-ljemalloc"], ["-ltcmalloc_minimal"], ["-lmimalloc"]],
    ids=["linked", "glibc", "jemalloc", "tcmalloc", "mimalloc"],
)
def test_a_pointer_in_a_blocks_usable_size_keeps_its_target(tmp_path, allocator):
    source = tmp_path / "slack.c"
    source.write_text(
        "#include <malloc.h>\n"
        "void *volatile *volatile kept[5];\n"
        "int main(void) {\n"
        "    for (size_t i = 0, size = 9; i < 5; i++, size *= 9) {\n"
        "        kept[i] = malloc(size);\n"
        "        kept[i][malloc_usable_size((void *)kept[i]) / 8 - 1] = malloc(1000);\n"
        "    }\n"
        "}\n"
    )
    program = compile_program(source, tmp_path / "program", "-fno-builtin", *allocator)
    assert record(tmp_path, program, flags=["--scan", "on"]).total("reachable", "main") == 71429


def test_each_process_of_a_loop_is_seen(tmp_path):
    program = compile_program(
        OWN_MALLOC, tmp_path / "program", "-fno-builtin", "-Wl,--build-id=none"
    )
    profile = record(tmp_path, "sh", "-c", "for i in 1 2 3 4; do $0 & done; wait; $0", program)
    assert profile.totals("marked_site") == (5 * 101, 5 * 6900, 5 * 500)


def test_a_function_that_is_too_short_is_left_alone_and_the_remedy_works(tmp_path):
    flags = ["-fno-builtin", *UNPATCHABLE]
    profile = record(tmp_path, compile_program(OWN_MALLOC, tmp_path / "program", *flags))
    assert profile.totals("marked_site") == (0, 0, 0)
    assert not profile.report()["heap_seen"]
    assert any("-fpatchable-function-entry=5" in text for text in profile.warnings())
    program = compile_program(
        OWN_MALLOC, tmp_path / "program", *flags, "-fpatchable-function-entry=5"
    )
    assert record(tmp_path, program).totals("marked_site") == (101, 6900, 500)


def test_a_layer_that_has_the_fast_paths_is_hooked(tmp_path):
    program = compile_program(PROGRAMS / "split_allocator.c", tmp_path / "program")
    profile = record(tmp_path, program)
    assert profile.totals("marked_site") == (31, 307, 7)
    check_whole(profile, "jemalloc+glibc")


def test_an_inlined_fast_path_is_told_of_and_the_remedy_works(tmp_path):
    program = compile_program(PROGRAMS / "split_allocator.c", tmp_path / "program", "-DSTRAY")
    profile = record(tmp_path, program, flags=["--scan", "on"])
    assert profile.report()["heap_partly_seen"]
    assert profile.report()["lost_bytes"] is None
    assert any("inlined" in text and "--allocator" in text for text in profile.warnings())
    profile = record(tmp_path, program, flags=["--allocator", "stray_take(size)"])
    assert profile.totals("marked_site") == (32, 407, 107)
    assert profile.warnings() == []


def test_a_rust_allocator_is_folded_into_its_caller(calling, tmp_path):
    jemalloc, program = calling("_rjem_")[2], tmp_path / "program"
    links = [f"-Clink-arg={word}" for word in (jemalloc, "-lm", "-lc")]
    run("rustc", "-O", "-g", "-o", program, *links, PROGRAMS / "global_allocator.rs")
    assert record(tmp_path, program).top()["global_allocator::make_buffer"] == 1_000_000


@pytest.fixture(scope="module", params=["gcc -O2", "gcc -O0", "clang -O2"])
def pools(request, tmp_path_factory):
    compiler, flag = request.param.split()
    output = tmp_path_factory.mktemp("pools") / "program"
    return compile_program(PROGRAMS / "own_pool.c", output, flag, compiler=compiler)


def pool_totals(profile, pool, function):
    metrics = ("allocs", "bytes", "leaked")
    return tuple(profile.total(metric, function, "--pool", pool) for metric in metrics)


def test_a_named_pool(pools, tmp_path):
    slots = ["--pool", "slots=slot_take(size)", "--pool", "slots=slot_give(block)"]
    profile = record(tmp_path, pools, flags=[*ARENA, *slots])
    assert profile.recording.stdout == run(pools).stdout
    assert pool_totals(profile, "arena_take", "use_first_arena") == (11, 1200, 0)
    assert pool_totals(profile, "arena_take", "use_second_arena") == (2, 1064, 64)
    assert pool_totals(profile, "slots", "use_slots") == (20, 2000, 500)
    assert profile.totals("arena_take") == (2, 2 << 16, 1 << 16)
    check_whole(profile, "glibc")


def test_a_named_allocator(pools, tmp_path):
    flags = ["--allocator", "slot_take(size)", "--allocator", "slot_give(block)"]
    profile = record(tmp_path, pools, flags=flags)
    assert profile.recording.stdout == run(pools).stdout
    assert profile.totals("use_slots") == (20, 2000, 500)
    check_whole(profile, "program+glibc")


@pytest.mark.parametrize("build", ["gcc -O0", "gcc -O2", "clang -O2"])
def test_requests_to_valgrind(build, tmp_path):
    compiler, flag = build.split()
    source, program = PROGRAMS / "own_pool.c", tmp_path / "program"
    compile_program(source, program, "-DVALGRIND", flag, compiler=compiler)
    profile = record(tmp_path, program)
    assert profile.recording.stdout == run(program).stdout
    assert pool_totals(profile, "valgrind", "use_first_arena") == (11, 1200, 0)
    assert pool_totals(profile, "valgrind", "use_second_arena") == (2, 1064, 64)
    assert pool_totals(profile, "valgrind", "slot_take")[2] == 500
    assert profile.warnings() == []


def test_named_functions_that_cannot_be_seen(tmp_path):
    inline = "-DMAYBE_INLINE=extern inline __attribute__((always_inline))"
    program = compile_program(PROGRAMS / "own_pool.c", tmp_path / "program", inline)
    profile = record(tmp_path, program, flags=[*ARENA, "--pool", "arena_tkae(pool, size)"])
    warnings = "\n".join(profile.warnings())
    assert "No function was found by the name of arena_tkae." in warnings
    assert "calls of arena_take were not seen: the compiler has inlined" in warnings


def test_methods_and_overloads(tmp_path):
    source = tmp_path / "methods.cpp"
    source.write_text("""
        struct Arena {
            char memory[4096]; unsigned used;
            [[gnu::noipa]] void *take(unsigned size) { return memory + (used += size); }
            [[gnu::noipa]] void *get(unsigned size) { return memory + (used += size); }
            [[gnu::noipa]] void *get(char tag, unsigned size) { return memory + size + tag; }
        } arena;
        int main() { return !arena.take(24) + !arena.get(1) + !arena.get(2, 3); }
    """)
    flags = ["--pool", "a=Arena::take(_, size)", "--pool", "a=Arena::get(_, size)"]
    profile = record(tmp_path, compile_program(source, tmp_path / "program"), flags=flags)
    assert pool_totals(profile, "a", "main") == (1, 24, 24)
    assert any("Several functions go by the name of Arena::get" in w for w in profile.warnings())


def test_arguments_that_the_compiler_has_dropped(tmp_path):
    source = tmp_path / "dropped.c"
    source.write_text("""
        static struct arena { char memory[4096]; unsigned long used; } arena;
        static __attribute__((noinline)) void *take(struct arena *from, unsigned long size)
        { return from->memory + (from->used += size); }
        void *volatile latest;
        int main(int n, char **words) { latest = take(&arena, n); latest = take(&arena, 8); }
    """)
    program = compile_program(source, tmp_path / "program", compiler="clang")
    profile = record(tmp_path, program, flags=["--pool", "take(pool, size)"])
    assert any("changed its arguments" in text for text in profile.warnings())


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--pool", "take"], "with its arguments"),
        (["--pool", "take(length)"], "not 'length'"),
        (["--pool", "take(size, size)"], "only one argument"),
        (["--pool", "take(_,_,_,_,_,_,size)"], "first 6"),
        (["--pool", "give(block)"], "only frees"),
        (["--pool", "take(size)", "--pool", "clear(pool)"], "which argument of take"),
        (["--allocator", "clear(pool)"], "use --pool"),
        (["--allocator", "take(size)", "--heap", "off"], "need the heap"),
    ],
)
def test_mistakes_in_the_options(words, complaint, tmp_path):
    assert complaint in cairn("record", *words, "true", status=2, cwd=tmp_path).stderr


def test_samples_in_trampolines_have_their_stacks(tmp_path):
    """With timers, since the last perf samples are read when the trampolines are gone."""
    program = compile_program(
        ROOT / "bench/workloads/churn.c", tmp_path / "churn", *STATIC_ALLOCATORS["tcmalloc"]
    )
    flags = ["--heap=sampled", "--cpu=timer", "--hz=10000"]
    stacks = record(tmp_path, program, 1, 20_000_000, flags=flags).stacks("cpu")
    assert len(stacks) > 1
    assert [names for names in stacks if any("generated" in name for name in names)] == []


@pytest.mark.parametrize("way", ["linked in", "shared"])
def test_the_operators_of_googles_tcmalloc_are_followed(way, tmp_path):
    source = PROGRAMS / "google_tcmalloc.cpp"
    allocator = "-DALLOCATOR"
    if way == "shared":
        allocator = compile_program(source, tmp_path / "libheap.so", allocator, "-shared", "-fPIC")
    program = compile_program(source, tmp_path / "program", "-DCALLER", allocator)
    profile = record(tmp_path, program, flags=("--scan", "on", "--cpu", "off"))
    assert profile.recording.stdout == f"{12 * 128}\n"
    assert profile.totals("use_hinted") == (8, 800, 800)
    assert profile.totals("use_sized") == (13, 13 * 128, 12 * 128)
    assert profile.total("lost", "use_sized") == 0
    assert profile.report()["processes"][0]["allocator"] == "tcmalloc"
