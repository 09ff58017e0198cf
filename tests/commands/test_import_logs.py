"""heaptrack's data and the text of perf script give the figures that their own tools print."""

import gzip
import re
import subprocess
from collections import Counter

import pytest

from harness import ROOT, Profile, cairn, compile_program, run

SOURCE = ROOT / "tests/fixtures/import/shop.cpp"
QUERY = "with c(x) as (select 1 union all select x + 1 from c limit 5000) select max(hex(x)) from c"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    return compile_program(SOURCE, folder / "shop", "-O1", "-fno-omit-frame-pointer")


def heaptrack(folder, *command):
    """In two steps, since otherwise heaptrack would open its window where that is installed."""
    output = run("heaptrack", "--raw", "-o", folder / "data", *command).stdout
    steps = re.search(r'^ *(\S+ .*heaptrack_interpret.* > "(.*)")$', output, re.M)
    run("sh", "-c", steps[1])
    return folder / steps[2]


@pytest.fixture(scope="module")
def sqlite_data(tmp_path_factory):
    return heaptrack(tmp_path_factory.mktemp("sqlite"), "sqlite3", ":memory:", QUERY)


def by_callers(costs):
    """heaptrack_print shows the functions that have names as a recording does, and others not."""
    sums = Counter()
    for names, value in costs:
        sums[tuple(name for name in names if name.startswith("sqlite3"))] += value
    return +sums


@pytest.mark.parametrize(
    ("metric", "cost"), [("peak", "peak"), ("leaked", "leaked"), ("allocs", "allocations")]
)
def test_heaptrack_data_has_the_stacks_of_heaptrack_print(sqlite_data, metric, cost, tmp_path):
    flags = ["--disable-builtin-suppressions", "--flamegraph-cost-type", cost]
    run("heaptrack_print", *flags, "-F", tmp_path / "stacks", sqlite_data)
    lines = [line.rpartition(" ") for line in (tmp_path / "stacks").read_text().splitlines()]
    expected = by_callers((names.split(";"), int(value)) for names, _, value in lines)
    assert by_callers(Profile(sqlite_data).stacks(metric, "--keep-wrappers").items()) == expected
    assert expected or metric == "leaked"


@pytest.mark.quick
def test_heaptrack_data_has_lines_and_serves_every_command(shop, tmp_path):
    path = heaptrack(tmp_path, shop)
    profile = Profile(path)
    assert profile.total("peak", "shop::burst") == 3_000_000
    assert profile.total("leaked", "shop::keep") == 1_000_000
    assert profile.report()["temporary_allocations"] == 1
    assert re.search(r"2\.9 MiB .*malloc\(3000000\)", cairn("list", "burst", path).stdout)
    for command in (["timeline"], ["report", "--histograms"], ["html", "-o", tmp_path / "page"]):
        cairn(*command, path)
    cairn("merge", path, "-o", tmp_path / "converted.cairn")
    assert Profile(tmp_path / "converted.cairn").stacks("peak") == profile.stacks("peak")
    (raw,) = tmp_path.glob("data.raw.*")
    assert "heaptrack_interpret" in cairn("top", raw, status=1).stderr


def test_heaptrack_data_reads_however_it_was_saved(sqlite_data, tmp_path):
    text = subprocess.check_output(["zstd", "-dcf", sqlite_data])
    text = gzip.decompress(text) if sqlite_data.suffix == ".gz" and text[0] == 0x1F else text
    assert len(text) > 1 << 15
    text = text.replace(b"\n+", b"\n" * 9 + b"+")  # to be read in several pieces
    expected = Profile(sqlite_data).stacks("allocs")
    path = tmp_path / "saved"
    for form in (text, gzip.compress(text), b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n")[:-3]):
        path.write_bytes(form)
        assert Profile(path).stacks("allocs") == expected
    path.write_bytes(gzip.compress(text, compresslevel=0)[: len(text) // 2])
    report = Profile(path).report()
    assert 0 < report["allocations"] < sum(expected.values())
    assert report["leaked_bytes"] is None and "cut short" in "".join(report["warnings"])


def perf_record(shop, name, *flags):
    path = shop.with_name(name)
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-c", 10**6, *flags, "-o", path, shop, 10**8)
    return path


@pytest.fixture(scope="module")
def perf_data(shop):
    return {
        "flat": perf_record(shop, "flat.data"),
        "chains": perf_record(shop, "chains.data", "-g"),
    }


def perf_script(data, *options):
    path = data.with_suffix(".txt")
    path.write_text(run("perf", "script", "-i", data, *options).stdout)
    return Profile(path)


@pytest.mark.needs("perf_events")
@pytest.mark.parametrize("kind", ["flat", "chains"])
def test_perf_script_has_the_samples_of_perf_report(perf_data, kind):
    data = perf_data[kind]
    flags = ["--stdio", "--no-children", "-g", "none", "-F", "sample,sym"]
    text = run("perf", "report", "-i", data, *flags).stdout
    rows = {name: int(n) for n, name in re.findall(r"^ *(\d+) +\[.\] ([^\s(]+)", text, re.M)}
    choices = ["+pid", "comm,tid,ip,sym", "ip,sym", "comm,pid,tid,time,event,ip,sym,dso"]
    for options in ([], ["--header", "--ns", "--show-task-events"], *(["-F", c] for c in choices)):
        samples = perf_script(data, *options).top("--metric", "samples")
        assert samples["shop::spin"] == rows["shop::spin"], options
        assert sum(samples.values()) == sum(rows.values()), options
    profile = perf_script(data)
    assert profile.top()["shop::spin"] == 1000 * rows["shop::spin"]
    assert ("no callers" in "".join(profile.report()["warnings"])) == (kind == "flat")
    assert "perf script -i" in cairn("top", data, status=1).stderr


@pytest.mark.needs("perf_events")
def test_perf_script_gives_lines_if_it_is_asked_for_them(perf_data):
    path = perf_script(perf_data["flat"], "-F", "+srcline", "--full-source-path").path
    assert re.search(r"\d ms .*the hot line", cairn("list", "spin", path).stdout)
