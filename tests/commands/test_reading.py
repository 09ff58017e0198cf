"""report, top, tree and export on a recorded program whose answers are known."""

import json
import os
import pty
import re
import subprocess

import pytest

from harness import CAIRN, ROOT, cairn, compile_program, record, run

SOURCE = ROOT / "tests" / "fixtures" / "reading" / "holders.cpp"
METRICS = ["peak", "live", "leaked", "allocs", "bytes", "temporary", "spacetime"]


@pytest.fixture(name="profile", scope="module")
def recorded_profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    return record(folder, compile_program(SOURCE, folder / "holders"))


def ask(profile, *arguments):
    return json.loads(cairn(*arguments, "--json", profile.path).stdout)


def top(profile, *options):
    return {row["name"]: row for row in ask(profile, "top", "-n", "0", *options)["rows"]}


@pytest.mark.quick
def test_record_prints_the_summary_of_report_and_full_adds_to_it(profile):
    summary = cairn("report", profile.path).stdout
    assert summary in profile.recording.stderr and "from_vector  holders.cpp:" in summary
    full = cairn("report", "--full", profile.path).stdout
    for part in ("\nRSS    holders held", "allocated in all", "\n  Allocations\n", " · 0 lost"):
        assert part in full and part not in summary
    assert "allocator glibc" in full


def test_report_labels_the_phases_as_record_did_where_only_allocations_tell(tmp_path, profile):
    for _ in range(5):
        again = record(tmp_path, profile.path.parent / "holders", flags=["--wall", "off"])
        assert cairn("report", again.path).stdout in again.recording.stderr


def test_the_examples_summary_fits_a_standard_terminal(tmp_path):
    program = compile_program(ROOT / "examples/word_count.c", tmp_path / "word_count")
    environment = os.environ | {"COLUMNS": "80"}
    cairn("record", "-q", "-o", "w.cairn", program, cwd=tmp_path)
    summary = cairn("report", "w.cairn", cwd=tmp_path, env=environment).stdout
    # Notes depend on the machine, and so does waiting for a CPU.
    lines = re.sub(r"\nWait .*\n( .*\n)*", "", summary.partition("\nNote")[0]).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_a_long_heading_wraps(profile):
    environment = os.environ | {"COLUMNS": "60"}
    text = cairn("tree", "--callers", "--metric", "mapped", profile.path, env=environment).stdout
    assert text.splitlines()[1] == "       each place above its callers"


def test_a_library_that_is_loaded_by_a_link_is_one_module(tmp_path):
    (tmp_path / "work.c").write_text(
        "#include <stdlib.h>\n#include <time.h>\n"
        "void *volatile kept;\n"
        "void work(void) { kept = malloc(99);\n"
        "  while (clock() < CLOCKS_PER_SEC / 10) for (volatile int i = 0; i < 99999; i++); }\n"
    )
    (tmp_path / "main.c").write_text("void work(void);\nint main(void) { work(); }\n")
    library = compile_program(tmp_path / "work.c", tmp_path / "libwork.so.1.2", "-shared", "-fPIC")
    link = tmp_path / "libwork.so.1"
    link.symlink_to(library)
    recorded = record(tmp_path, compile_program(tmp_path / "main.c", tmp_path / "main", link))
    for metric in ("peak", "cpu"):
        modules = recorded.top("--by", "module", "--metric", metric)
        assert [path for path in modules if "libwork" in path] == [str(library.resolve())]


def test_what_was_not_recorded_is_absent(tmp_path):
    heap_only = record(tmp_path, "sh", "-c", "/bin/true; /bin/true", flags=["--cpu", "off"])
    report = heap_only.report()
    assert report["cpu"] is None and report["processes"][0]["cpu_seconds"] is None
    assert "samples" not in heap_only.recording.stderr
    assert "--cpu off" in cairn("top", "--metric", "cpu", heap_only.path, status=1).stderr

    cpu_only = record(tmp_path, "sh", "-c", "/bin/true; /bin/true", flags=["--heap", "off"])
    report = cpu_only.report()
    assert (report["heap_seen"], report["peak_bytes"]) == (False, 0)
    # As a word, since a sample may fall into a function such as __check_heap_object.
    assert "heap" not in re.findall(r"\w+", cpu_only.recording.stderr.lower())
    table = ask(cpu_only, "top")
    assert (table["metric"], table["total"]) == ("cpu", round(report["cpu"]["seconds"] * 1e6))
    by_process = sum(process["cpu_seconds"] for process in report["processes"])
    assert by_process == pytest.approx(report["cpu"]["seconds"])


def test_a_real_zstd_reads_the_file(profile):
    assert "from_vector" in run("zstd", "-dc", profile.path).stdout


def test_wrappers_are_folded_in_tables_and_kept_in_exports(profile):
    rows = top(profile)
    assert rows["from_vector"]["value"] == 4000000 + 24
    assert rows["pool_get"]["value"] == 3000000
    assert any("allocate" in name for name in top(profile, "--keep-wrappers"))
    assert any(
        "from_vector" in names and "allocate" in names[-1] for names in profile.stacks("peak")
    )


def test_alloc_fn_charges_the_caller(profile):
    options = ["--alloc-fn", "^pool_", "--alloc-fn", "Shelf"]
    rows = top(profile, *options)
    assert (rows["from_pool"]["value"], rows["main"]["value"]) == (3000000, 2000000)
    assert profile.total("peak", "pool_get", *options) == 0
    assert profile.total("peak", "from_pool", *options) == 3000000


def test_lines_are_those_of_the_source(profile):
    row = top(profile, "--by", "line")["pool_get"]
    assert row["file"] == str(SOURCE)
    assert "malloc(size)" in SOURCE.read_text().splitlines()[row["line"] - 1]


def test_recursion_counts_once(profile):
    rows = top(profile, "--cum")
    assert rows["recurse"]["value"] == 1000000
    assert rows["main"]["value"] == profile.total("peak", "main")


def check_sums(node):
    assert node["value"] == node["self"] + sum(child["value"] for child in node["children"])
    for child in node["children"]:
        check_sums(child)


@pytest.mark.quick
@pytest.mark.parametrize("metric", METRICS)
def test_all_views_agree(profile, metric):
    total = sum(profile.stacks(metric).values())
    for kind in ["function", "line", "file", "module", "thread", "process"]:
        table = ask(profile, "top", "--metric", metric, "--by", kind, "-n", "2")
        assert table["total"] == sum(row["value"] for row in table["rows"]) == total
    for options in [[], ["--callers"], ["--lines", "--threshold", "20"], ["--depth", "2"]]:
        root = ask(profile, "tree", "--metric", metric, *options)["root"]
        assert root["value"] == total
        check_sums(root)
    assert (
        sum(row["value"] for row in profile.report("--metric", metric)["places"][metric]) == total
    )


def test_a_process_has_its_own_peak(profile):
    child = profile.report()["processes"][1]
    assert child["peak_bytes"] == 700000
    assert "in_child" not in top(profile)
    assert top(profile, "--process", child["pid"])["in_child"]["value"] == 700000
    assert profile.report("--process", child["pid"])["peak_bytes"] == 700000


def test_a_thread_is_taken_at_a_stored_instant_and_says_so(profile):
    table = ask(profile, "top", "--thread", "worker")
    assert table["total"] == 500000
    assert any("was highest" in warning for warning in table["warnings"])


def test_each_row_has_its_histograms(profile):
    histograms = top(profile, "--metric", "allocs", "--histograms")["churn"]["histograms"]
    [size] = histograms["sizes"]
    assert size["min"] <= 24 <= size["max"] and size["count"] == 1000
    assert sum(entry["count"] for entry in histograms["lifetimes"]) == 1000
    report = profile.report()
    assert sum(entry["count"] for entry in report["histograms"]["sizes"]) == report["allocations"]


@pytest.mark.parametrize("width", [60, 80, 140])
def test_lines_fit_the_terminal(profile, width):
    views = [["report", "--histograms"], ["top", "--cum"], ["top", "--by", "file"], ["tree"]]
    for view in [*views, ["tree", "--callers", "--keep-wrappers", "--threshold", "0"]]:
        text = cairn(*view, profile.path, env={"COLUMNS": str(width)}).stdout
        assert max(map(len, text.splitlines())) <= width, text
    assert "Shelf<" in cairn("top", profile.path, env={"COLUMNS": str(width)}).stdout
    assert any(name.startswith("Shelf<") and "…" not in name for name in top(profile))


def on_a_terminal(*arguments, env):
    ours, theirs = pty.openpty()
    subprocess.run([CAIRN, *arguments], stdout=theirs, env=env, check=True, timeout=60)
    text = os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    return text


def test_colour_needs_a_terminal_and_no_objection(profile):
    assert b"\x1b[" in on_a_terminal("top", "-n1", profile.path, env={"TERM": "xterm"})
    assert b"\x1b" not in on_a_terminal("top", "-n1", profile.path, env={"NO_COLOR": "1"})
    assert "\x1b" not in cairn("top", profile.path).stdout


@pytest.mark.parametrize(
    "option, value, offered",
    [
        ("--metric", "alloc", "allocs"),
        ("--process", "nobody", "holders"),
        ("--thread", "nobody", "worker"),
        ("--focus", "from_poll", "'from_pool'"),
        ("--ignore", "from_poll", "'from_pool'"),
        ("--alloc-fn", "pool_got", "'pool_get'"),
    ],
)
def test_what_matches_nothing_fails_and_offers_something(profile, option, value, offered):
    assert offered in cairn("top", option, value, profile.path, status=1).stderr


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["reprot"], "did you mean 'report'?"),
        (["help", "tpo"], "did you mean 'top'?"),
        (["top", "--metirc=peak"], "did you mean '--metric'?"),
        (["top", "-x"], "unknown option '-x'"),
        (["top", "--by"], "--by needs a value"),
        (["top", "--by", "colour"], "function, line, file"),
        (["top", "--cum=yes"], "--cum takes no value"),
        (["top", "-n", "-1"], "whole number"),
        (["top", "--focus", "("], "not a regular expression"),
        (["top", "a", "b"], "unexpected argument 'b'"),
        (["tree", "--threshold", "nan"], "percentage"),
        (["tree", "--depth", "0"], "from 1 to 1000"),
        (["export"], "--format folded"),
    ],
)
def test_usage_errors(arguments, advice):
    result = cairn(*arguments, status=2)
    assert advice in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.quick
def test_help_and_the_manual_cover_each_command():
    commands = re.findall(r"^  ([a-z]+)  ", cairn("--help").stdout, re.MULTILINE)
    assert {"record", "report", "timeline", "export"} <= set(commands)
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command in commands:
        text = cairn(command, "--help").stdout
        assert text == cairn("help", command).stdout
        assert max(map(len, text.splitlines())) <= 80, command
        assert f"cairn {command}" in (ROOT / "docs/commands.md").read_text()
        options = text.partition("Examples:")[0]
        assert {
            option for option in re.findall(r"--[a-z-]+", options) if option not in manual
        } == set()


def test_version():
    assert cairn("--version").stdout.startswith("cairn 0.")
