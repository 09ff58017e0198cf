"""cairn check: budgets, suppressions and the runtime's own blocks."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import (
    ALLOCATORS,
    CAIRN,
    PROGRAMS,
    ROOT,
    UNPATCHABLE,
    cairn,
    compile_program,
    record,
    run,
    unless_sanitized,
)

CLEAN_STEPS = ["stdio", "threads", "loader", "databases"]
# Without symbols, localtime and setenv leave no name on the stack.
ENDS_IN_A_JUMP = ["locale", "registries"]
LEAKS = [
    "strdup",
    "fopen",
    "getline",
    "asprintf",
    "opendir",
    "newlocale",
    "iconv",
    "in-handler",
    "in-thread",
]


def record_in(folder, name, *command, **options):
    (folder / name).mkdir()
    return record(folder / name, *command, stdin=subprocess.DEVNULL, **options).path


def check(*arguments, status=0):
    return json.loads(cairn("check", "--json", *arguments, status=status).stdout)


def check_one(*arguments, status=0):
    (budget,) = check(*arguments, status=status)["budgets"]
    return budget


def names(culprit):
    return [frame["name"] for frame in culprit["frames"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("check")


@pytest.fixture(scope="module")
def old(folder):
    return record_in(folder, "old", compile_program(PROGRAMS / "two_versions.c", folder / "v1"))


@pytest.fixture(scope="module")
def new(folder):
    program = compile_program(PROGRAMS / "two_versions.c", folder / "v2", "-DNEW")
    return record_in(folder, "new", program)


@pytest.fixture(scope="module")
def without_symbols(folder):
    """Flags that link a program to copies of libc and its loader that lead to no debug file."""
    found = re.findall(r"/\S*/(?:libc\.so|ld-linux)\S*", run("ldd", "/bin/true").stdout)
    for path in map(Path, found):
        build_id = bytes.fromhex(
            re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]
        )
        content = path.read_bytes().replace(build_id, build_id[::-1])
        (folder / path.name).write_bytes(content.replace(b".gnu_debuglink", b".gnu_debugnone"))
        (folder / path.name).chmod(0o755)
    loader = next(folder.glob("ld-linux*"))
    return [f"-Wl,--dynamic-linker={loader},-rpath,{folder},--disable-new-dtags"]


@pytest.fixture(scope="module", params=["system libc", "libc without symbols"])
def link_flags(request, without_symbols):
    return without_symbols if "without" in request.param else []


def test_the_c_librarys_own_blocks_are_no_leaks_and_what_it_hands_out_is(link_flags, tmp_path):
    program = compile_program(PROGRAMS / "runtime_blocks.c", tmp_path / "c", *link_flags)
    clean = record_in(tmp_path, "clean", program, *CLEAN_STEPS)
    budget = check_one("--max", "leaked=0", clean)
    kinds = {entry["kind"] for entry in budget["runtime"]}
    assert kinds >= {"stdio buffer", "thread storage", "dynamic loader", "name service"}
    total = json.loads(cairn("report", "--json", clean).stdout)["leaked_bytes"]
    assert budget["runtime_bytes"] == total > 0
    assert "all of it the runtime's own" in cairn("report", clean).stdout

    has_symbols = "dl-tls.c" in cairn("top", "--metric", "leaked", "-n", 0, clean).stdout
    assert not (link_flags and has_symbols)
    check("--max", "leaked=0", record_in(tmp_path, "more", program, *ENDS_IN_A_JUMP))

    leaky = record_in(tmp_path, "leaky", program, *CLEAN_STEPS, *(f"leak-{way}" for way in LEAKS))
    culprits = check_one("--max", "leaked=0", "-n", 0, leaky, status=1)["culprits"]
    blamed = {next(name for name in names(one) if name.startswith("leak_")) for one in culprits}
    assert blamed == {f"leak_{way}" for way in LEAKS if not way.startswith("in-")}
    assert [one["stacks"] for one in culprits if "leak_strdup" in names(one)] == [3]


@pytest.mark.needs("ipv6")
@pytest.mark.needs("namespaces", "--map-root-user", "--net")
def test_getaddrinfos_cache_is_no_leak_and_its_result_is(link_flags, tmp_path):
    program = compile_program(PROGRAMS / "runtime_blocks.c", tmp_path / "c", *link_flags)
    isolated = ["unshare", "--map-root-user", "--net", CAIRN, "record", "-o"]
    for step in ("interfaces", "leak-addresses"):
        run(*isolated, tmp_path / step, program, step)
    clean = check_one("--max", "leaked=0", tmp_path / "interfaces")
    assert "name service" in {entry["kind"] for entry in clean["runtime"]}
    leaky = check_one("--max", "leaked=0", tmp_path / "leak-addresses", status=1)
    assert (leaky["value"], leaky["runtime_bytes"]) == (3 * 76, clean["runtime_bytes"])


def test_the_runtimes_blocks_are_labelled_in_rows_of_leaks(tmp_path):
    program = compile_program(PROGRAMS / "runtime_blocks.c", tmp_path / "c")
    path = record_in(tmp_path, "run", program, "stdio", "leak-strdup")
    for command in ("report", "top"):
        text = cairn(command, "--metric", "leaked", path).stdout
        assert "[runtime's own] _IO_file_doallocate" in text
        assert re.search(r"%  leak_strdup", text)
    rows = json.loads(cairn("top", "--json", "--metric", "leaked", path).stdout)["rows"]
    assert [row.get("runtime_bytes") for row in rows] == [rows[0]["value"], None]


def check_runtime_and_leak(folder, program, leaked):
    assert check_one("--max", "leaked=0", record_in(folder, "clean", program))["runtime_bytes"]
    leaky = record_in(folder, "leaky", program, "leak")
    assert check_one("--max", "leaked=0", leaky, status=1)["value"] == leaked


def test_the_cxx_runtime(link_flags, tmp_path):
    source = PROGRAMS / "runtime_blocks.cpp"
    check_runtime_and_leak(tmp_path, compile_program(source, tmp_path / "cxx", *link_flags), 133)


@pytest.mark.parametrize("flags", [["-g"], ["-O", "-Cstrip=debuginfo"]])
def test_the_rust_runtime(flags, tmp_path):
    run("rustc", *flags, "-o", tmp_path / "rust", PROGRAMS / "runtime_blocks.rs")
    check_runtime_and_leak(tmp_path, tmp_path / "rust", 100)


@pytest.mark.parametrize("library", ALLOCATORS.values())
def test_an_allocators_own_start_is_no_leak(library, tmp_path):
    path = record_in(tmp_path, "run", "true", env=os.environ | {"LD_PRELOAD": library})
    check("--max", "leaked=0", path)


@pytest.mark.quick
def test_a_budget_holds_up_to_its_last_byte(old):
    assert check("--max", "peak=28500", "--max", "allocs=5", old)["verdict"] == "kept"
    result = check("--max", "peak=28499", "--max", "allocs=5", "-n", 2, old, status=1)
    assert [budget["verdict"] for budget in result["budgets"]] == ["broken", "kept"]
    broken = result["budgets"][0]
    assert [(one["value"], names(one)[:2]) for one in broken["culprits"]] == [
        (20000, ["load_index", "main"]),
        (4000, ["cache_names", "main"]),
    ]
    assert broken["other"] == {"places": 3, "value": 4500}
    text = cairn("check", "--max", "peak=28499", old, status=1).stdout
    assert "peak is 28,500 B, over its budget of 28,499 B" in text
    assert re.search(r"19.5 KiB  load_index  two_versions.c:\d+\n +← main", text)


@pytest.mark.parametrize(
    ("budget", "limit"),
    [
        ("peak=1.5MiB", 3 << 19),
        ("allocs=2M", 2000000),
        ("cpu=1.5m", 90000000),
        ("spacetime=1GiB*s", 1000 << 30),
        ("temporary=0", 0),
    ],
)
def test_a_limit_is_in_its_metrics_unit(old, budget, limit):
    assert check_one("--max", budget, old)["limit"] == limit


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--max", "peak"],
        ["--max", "peak="],
        ["--max", "peak=-1"],
        ["--max", "peak=nan"],
        ["--max", "peak=5%"],
        ["--max", "cpu=5"],
        ["--max", "allocs=1MiB"],
        ["--max-growth", "5%"],
    ],
)
def test_a_missing_or_malformed_budget_is_a_usage_error(old, options):
    assert cairn("check", *options, old, status=2).stdout == ""


@pytest.mark.quick
def test_growth_since_a_base(old, new):
    check("--base", old, "--max-growth", "92%", "--max-growth", "allocs=0", new)
    check("--base", old, "--max-growth", "leaked=26077", new)
    check("--base", new, "--max-growth", "0%", old)
    budget = check_one("--base", old, "--max-growth", "5%", new, status=1)
    assert (budget["base"], budget["limit"], budget["value"]) == (28500, 29925, 54577)
    assert [one["value"] for one in budget["culprits"]] == [30000, 77]
    assert names(budget["culprits"][0])[:2] == ["load_index", "main"]
    assert budget["other"]["value"] == -4000
    unnamed = cairn("check", "--base", old, "--max-growth", "5%", cwd=old.parent, status=1)
    assert "is the base itself" in unnamed.stderr


def suppress(tmp_path, content, profile, status):
    (tmp_path / "supp").write_bytes(content)
    return check("--max", "leaked=0", "--suppressions", tmp_path / "supp", profile, status=status)


@pytest.mark.parametrize(
    ("pattern", "excused"),
    [
        ("index", 24000),
        ("^index", 0),
        ("^load*dex$", 24000),
        ("load$", 0),
        ("load?index", 0),
        ("read_config(unsigned long)", 500),
        ("^main$", 28500),
        ("programs/two_versions.c", 28500),
        ("/v1$", 28500),
    ],
)
def test_a_suppression_matches_a_function_a_file_or_a_module(old, tmp_path, pattern, excused):
    result = suppress(tmp_path, f"leak:{pattern}".encode(), old, int(excused < 28500))
    assert result["suppressions"][0]["bytes"] == excused
    assert result["budgets"][0]["value"] == 28500 - excused


def test_suppressions_as_editors_save_them_are_counted_by_rule(old, tmp_path):
    content = b"\xef\xbb\xbfleak:main\r\n# known\r\n\r\n  leak:load_index \r\nleak:gone"
    rules = suppress(tmp_path, content, old, 0)["suppressions"]
    counts = [(rule["line"], rule["bytes"], rule["stacks"]) for rule in rules]
    assert counts == [(1, 4500, 2), (4, 24000, 3), (5, 0, 0)]
    options = ["--suppressions", tmp_path / "supp", old]
    assert "unused  leak:gone" in cairn("check", "--max", "leaked=0", *options).stdout
    assert "apply only to" in cairn("check", "--max", "peak=0", *options, status=1).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# fine\nrace:main\n", "supp:2: expected 'leak:PATTERN'"),
        (b"leak:\n", "has no pattern"),
        (b"{\n name\n}\n", "Valgrind's format"),
        (b"# fine\rleak:main\r", "lone CR"),
        ("leak:main".encode("utf-16"), "UTF-16"),
        (b"#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=range(6),
)
def test_a_malformed_file_of_suppressions_names_its_fault(old, tmp_path, content, message):
    (tmp_path / "supp").write_bytes(content)
    options = ["--max", "leaked=0", "--suppressions", tmp_path / "supp", old]
    assert message in cairn("check", *options, status=1).stderr


def assert_unproven(doubt, *arguments):
    budget = check_one(*arguments, status=1)
    assert budget["verdict"] == "unproven"
    assert doubt in budget["doubts"][0]


@pytest.mark.parametrize(
    ("source", "flags", "doubt"),
    [
        (PROGRAMS / "two_versions.c", ["-static"], "statically linked"),
        (ROOT / "tests/corpus/own_malloc.c", UNPATCHABLE, "defines malloc itself"),
        (ROOT / "tests/corpus/end_sigkill.c", [], "killed by signal 9"),
    ],
)
def test_a_profile_with_a_gap_passes_only_if_that_is_allowed(tmp_path, source, flags, doubt):
    program = compile_program(source, tmp_path / "program", *flags)
    path = record_in(tmp_path, "run", program, status=None)
    assert_unproven(doubt, "--max", "peak=1T", path)
    assert doubt in check_one("--max", "peak=1T", "--allow-incomplete", path)["doubts"][0]


@unless_sanitized("it records cairn, which then has a malloc of its own")
def test_a_run_that_had_not_ended_proves_only_what_is_live(tmp_path):
    script = '"$0" snapshot $$ -o "$1"; :'
    record_in(tmp_path, "run", "sh", "-c", script, CAIRN, tmp_path / "early")
    assert_unproven("had not ended", "--max", "leaked=1T", tmp_path / "early")
    check("--max", "live=1T", tmp_path / "early")


def test_a_missing_metric_or_a_selections_peak_proves_nothing(old):
    assert_unproven("no metric 'pek'", "--max", "pek=1G", "--allow-incomplete", old)
    assert_unproven("own highest may be more", "--max", "peak=1G", "--focus", "load_index", old)
    check("--max", "peak=28500", "--process", "v1", old)
    check("--max", "bytes=24000", "--focus", "load_index", old)


@pytest.mark.parametrize(
    ("options", "limit", "status"),
    [("(none)", 100_999, 1), ("(none)", 101_000, 0), ("--peak-inaccuracy=0.0", 100_000, 0)],
)
def test_massifs_peak_proves_a_budget_only_beyond_its_inaccuracy(tmp_path, options, limit, status):
    path = tmp_path / "massif.out"
    path.write_text(
        f"desc: {options}\ncmd: app\ntime_unit: ms\nsnapshot=0\ntime=1\nmem_heap_B=100000\n"
        "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=peak\nn1: 100000 (heap)\n"
        " n0: 100000 0x1: main (app.c:1)\n"
    )
    output = cairn("check", path, "--max", f"peak={limit}", status=status).stdout
    assert ("UNPROVEN" in output) == bool(status)
