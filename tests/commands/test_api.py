"""include/cairn.h."""

import pytest

from harness import PROGRAMS, ROOT, Profile, cairn, compile_program, record, run

SOURCE = PROGRAMS / "api_user.c"
INCLUDE = f"-I{ROOT / 'include'}"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
ALONE, RECORDED = 10, 11


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("api") / "api_user", INCLUDE)


@pytest.mark.parametrize(
    "command", ["gcc -std=c89 -xc", "clang -std=c17 -xc", "g++ -std=c++98 -xc++", "clang++ -xc++"]
)
@pytest.mark.parametrize("define", ["-DANYTHING", "-DCAIRN_DISABLE"])
def test_the_header_is_clean_in_every_dialect(command, define):
    text = """#include <cairn.h>
        static cairn_pool pool = CAIRN_POOL_INIT("p");
        int main(void) { cairn_pool_alloc(&pool, &pool, 1); return 0; }\n"""
    run(*command.split(), *STRICT, INCLUDE, define, "-fsyntax-only", "-", input=text)


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("-no-pie -fno-pie -Wl,-z,now -D_FORTIFY_SOURCE=2 -flto", RECORDED),
        ("-static", ALONE),
        ("-DCAIRN_DISABLE", ALONE),
    ],
)
def test_it_needs_no_linking(tmp_path, flags, status):
    program = compile_program(SOURCE, tmp_path / "user", INCLUDE, *flags.split())
    run(program, status=ALONE)
    record(tmp_path, program, status=status)


def test_it_links_where_declarations_are_hidden(tmp_path):
    source = tmp_path / "hidden.c"
    source.write_text("""#include <errno.h>
        #pragma GCC visibility push(hidden)
        #include <cairn.h>
        #pragma GCC visibility pop
        int main(void) { return 10 + cairn_is_recording(); }\n""")
    record(tmp_path, compile_program(source, tmp_path / "hidden", INCLUDE), status=RECORDED)


def test_it_works_from_cxx(tmp_path):
    program = tmp_path / "user"
    run("g++", "-O2", "-g", "-pthread", INCLUDE, "-o", program, "-xc++", SOURCE)
    assert record(tmp_path, program, "pools").total("pool:nodes:allocs", "carve") == 2001


@pytest.mark.parametrize("use", ["marks", "snapshots", "pools", "misuse"])
def test_it_does_nothing_alone(tmp_path, program, use):
    assert run(program, use, cwd=tmp_path).stdout == ("0\n" if use == "snapshots" else "")
    assert not list(tmp_path.iterdir())


@pytest.mark.quick
def test_snapshots_are_written_beside_the_profile(tmp_path, program):
    assert record(tmp_path, program, "snapshots").recording.stdout == "3\n"
    assert {path.name for path in tmp_path.iterdir()} == {
        *("test.cairn", "test.___after_load.cairn", "test.snapshot.cairn", "test.snapshot.2.cairn")
    }
    assert Profile(tmp_path / "test.___after_load.cairn").total("live", "take") == 3000
    assert Profile(tmp_path / "test.snapshot.cairn").total("live", "take") == 3700


def test_a_snapshot_that_cannot_be_written_is_told(tmp_path, program):
    (tmp_path / "test.snapshot.cairn").mkdir()
    profile = record(tmp_path, program, "snapshots")
    assert profile.recording.stdout == "2\n"
    assert any("test.snapshot.cairn" in warning for warning in profile.report()["warnings"])


@pytest.mark.parametrize("source", ["auto", "timer"])
def test_a_pause_leaves_out_allocations_and_cpu_time(tmp_path, program, source):
    profile = record(tmp_path, program, "pauses", flags=["--cpu", source])
    assert profile.totals("take") == (1 + 2 * 101, 4000 + 2 * 864, 0)
    assert profile.total("cpu", "unwanted") < profile.total("cpu", "burn") / 2
    report = profile.report()
    assert report["cpu"]["seconds"] < 0.75 * report["cpu_seconds"]
    assert any("cairn_pause" in warning for warning in report["warnings"])
    for budget in ("allocs=1000000", "cpu=100s"):
        assert "cairn_pause" in cairn("check", "--max", budget, profile.path, status=1).stdout
        cairn("check", "--max", budget, "--allow-incomplete", profile.path)
    assert not any("too low" in warning for warning in report["warnings"])


@pytest.mark.quick
def test_pools_are_shown_apart_and_not_counted_twice(tmp_path, program):
    profile = record(tmp_path, program, "pools")
    assert profile.totals("take") == (4, 220_000, 20_000)
    assert profile.total("allocs", "carve") == 0
    metrics = ["peak", "allocs", "bytes", "leaked"]
    assert [profile.total(f"pool:nodes:{m}", "carve") for m in metrics] == [48_005, 2001, 96_005, 5]
    assert [profile.total(f"pool:strings:{m}", "carve") for m in metrics] == [500, 3, 501, 200]
    assert all(stack[-1] == "carve" for stack in profile.stacks("pool:nodes:allocs"))
    assert not any("pool" in warning for warning in profile.report()["warnings"])


def test_a_pools_chart_never_contradicts_its_peak(tmp_path, program):
    text = cairn("report", "--pool", "strings", record(tmp_path, program, "pools").path).stdout
    assert "peak 500 B" in text
    assert all(line.split()[0] == "500" for line in text.splitlines() if "┤" in line)


def test_misused_pools_are_told(tmp_path, program):
    profile = record(tmp_path, program, "misuse")
    assert profile.total("pool:(others):bytes", "main") == 12 * 10
    warnings = " ".join(profile.report()["warnings"])
    assert "(frees: 40)" in warnings
    assert "(blocks: 40)" in warnings
