"""The readers that each format was made for accept its export, and print Cairn's figures."""

import gzip
import json
import os
import pty
import re
import subprocess
import sys

import pytest

from harness import CAIRN, ROOT, Profile, cairn, compile_program, record, run

SOURCE = ROOT / "tests/fixtures/export/shop.c"
FORMATS = ["folded", "pprof", "callgrind", "massif", "gperftools-cpu", "gperftools-heap"]
ODD_NAME = b"q\"uo'te;semi#1 (x): \n\x1b[2J\xff\xc3\xa9"
ODD_TEXT = "q\"uo'te;semi#1 (x): \\x0a\\x1b[2J\\xffé"


def build(folder, *flags):
    library = compile_program(SOURCE, folder / "libshop.so", "-shared", "-fPIC", "-DLIBRARY")
    return compile_program(SOURCE, folder / "shop", "-D_GNU_SOURCE", library, *flags)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    return record(folder, build(folder))


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """Not position-independent, and sampled at a rate that timers cannot deliver."""
    folder = tmp_path_factory.mktemp("fixed")
    return record(folder, build(folder, "-no-pie"), flags=("--cpu", "timer", "--hz", "3000"))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A function, the program and its argument have a name that needs escaping."""
    folder = tmp_path_factory.mktemp("odd")
    name = os.fsdecode(ODD_NAME)
    program = folder / name
    run("objcopy", "--redefine-sym", f"keep={name}", build(folder, "-g0"), program)
    return record(folder, program, name)


def export(profile, folder, kind, *options):
    path = folder / f"{kind}.{len(list(folder.iterdir()))}"
    cairn("export", "--format", kind, "-o", path, *options, profile.path)
    return path


def quiet(*command, **options):
    result = run(*command, **options)
    assert result.stderr == ""
    return result.stdout


def places(profile, metric, *options):
    """Maps each function to its own and its cumulative cost."""
    costs = {}
    for names, value in profile.stacks(metric, *options).items():
        for name in set(names):
            own, cumulative = costs.get(name, (0, 0))
            costs[name] = (own + value * (name == names[-1]), cumulative + value)
    return costs


def total(profile, metric, *options):
    return sum(profile.stacks(metric, *options).values())


def go_pprof(*arguments):
    return run("go", "tool", "pprof", *arguments).stdout


def go_top(*arguments, unit="B"):
    """The total, and each function's own and cumulative cost."""
    text = go_pprof("-top", "-nodefraction=0", f"-unit={unit}", *arguments)
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)$", text, re.M)
    costs = {name.removesuffix(" (inline)"): (int(own), int(cum)) for own, cum, name in rows}
    return int(re.search(r"of (\d+)\S* total", text)[1]), costs


def perl_top(*arguments):
    text = run("google-pprof", "--text", "--show_bytes", *arguments).stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% (.*)$", text, re.M)
    costs = {name.removesuffix(" (inline)"): (int(own), int(cum)) for own, cum, name in rows}
    return int(re.search(r"Total: (\d+)", text)[1]), costs


def annotate(path, *options):
    """Maps each function, and "PROGRAM TOTALS", to its cost in one event."""
    text = quiet("callgrind_annotate", "--threshold=100", "--auto=no", *options, path, cwd="/")
    costs = {}
    for value, name in re.findall(r"^ *([\d,]+) \( *[\d.]+%\) +(.*)$", text, re.M):
        function = re.sub(r"^[^:]*:| \[(/.*|\?\?\?|\[\w+\])\]$", "", name)
        costs[function] = costs.get(function, 0) + int(value.replace(",", ""))
    return costs


def snapshots(path):
    """Each snapshot's time, bytes, kind and tree, once the file has passed ms_print."""
    quiet("ms_print", path)
    pattern = r"time=(\d+)\nmem_heap_B=(\d+)\n.*\n.*\nheap_tree=(\w+)\n((?: *n\d.*\n)*)"
    found = [(int(t), int(b), k, tree) for t, b, k, tree in re.findall(pattern, path.read_text())]
    assert [time for time, *_ in found] == sorted(time for time, *_ in found)
    for _, size, _, tree in found:
        lines = tree.splitlines()
        assert not lines or (check_node(lines, 0), lines) == (size, [])
    return found


def check_node(lines, depth):
    count, size = map(int, re.match(rf" {{{depth}}}n(\d+): (\d+) \S", lines.pop(0)).groups())
    assert count == 0 or sum(check_node(lines, depth + 1) for _ in range(count)) == size
    return size


def peak_of(found):
    (peak,) = (snapshot for snapshot in found if snapshot[2] == "peak")
    assert peak[1] == max(size for _, size, *_ in found)
    return peak


def test_pprof_has_the_standard_heap_types(shop, tmp_path):
    path = export(shop, tmp_path, "pprof")
    raw = go_pprof("-raw", path)
    assert "PeriodType: space bytes" in raw and "Duration" not in raw
    assert (
        "alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes" in raw
    )
    assert re.search(r"Mappings\n1: \S+ \S+/shop [0-9a-f]{40} ", raw)
    assert re.search(r"take_leaf .+/shop.c:33\b.*\n +ping .+/shop.c:43\b", raw)
    for index, metric in [("alloc_space", "bytes"), ("inuse_space", "live")]:
        assert go_top(f"-sample_index={index}", path) == (total(shop, metric), places(shop, metric))
    _, blocks = go_top("-sample_index=inuse_objects", path, unit="count")
    assert (blocks["keep"], blocks["take_leaf"], "spike" in blocks) == ((7, 7), (4, 4), False)
    _, labelled = go_top("-tagfocus=thread=helper", "-tagfocus=process=shop", path)
    assert labelled["in_thread"] == (90, 90)


def test_pprof_files_of_two_runs_merge(shop, fixed, tmp_path):
    paths = [export(profile, tmp_path, "pprof", "--metric", "cpu") for profile in (shop, fixed)]
    raw = go_pprof("-raw", paths[0])
    assert "PeriodType: cpu nanoseconds\nPeriod: 1003009\n" in raw and "Duration" in raw
    assert "samples/count cpu/nanoseconds[dflt]" in raw
    assert go_top(*paths, unit="us")[0] == total(shop, "cpu") + total(fixed, "cpu")


@pytest.mark.parametrize(
    "options",
    [
        ("peak",),
        ("spacetime",),
        ("bytes", "--focus", "pong", "--alloc-fn", "take_leaf"),
        ("bytes", "--thread", "helper"),
        ("live", "--at", "peak"),
    ],
    ids=" ".join,
)
def test_pprof_follows_the_query(shop, tmp_path, options):
    path = export(shop, tmp_path, "pprof", "--metric", *options)
    assert go_top(path) == (total(shop, *options), places(shop, *options))


def test_a_limit_on_samples_keeps_the_totals(shop, tmp_path):
    path = tmp_path / "small"
    result = cairn("export", "--format", "pprof", "--max-samples", 3, "-o", path, shop.path)
    assert "[other stacks]" in result.stderr
    whole, costs = go_top(path)
    assert whole == total(shop, "bytes")
    own = {name for name, (value, _) in costs.items() if value}
    assert own == {"spike", "in_library", "[other stacks]"}


def test_estimated_blocks_are_called_so(shop, tmp_path):
    arguments = ("export", "--format", "gperftools-heap", shop.path)
    assert "estimate" in cairn(*arguments, "--at", "peak").stderr
    assert "estimate" not in cairn(*arguments).stderr


@pytest.mark.parametrize("metric", ["bytes", "cpu"])
def test_callgrind_counts_recursion_once(shop, tmp_path, metric):
    path = export(shop, tmp_path, "callgrind", "--metric", metric)
    costs, whole = places(shop, metric), total(shop, metric)
    own = {name: value for name, (value, _) in costs.items() if value}
    assert annotate(path, f"--show={metric}") == {"PROGRAM TOTALS": whole, **own}
    cumulative = annotate(path, f"--show={metric}", "--inclusive=yes")
    assert cumulative["[total]"] == whole
    for name in {"main", "work"} if metric == "cpu" else {"main", "ping", "pong", "take_leaf"}:
        assert cumulative[name] == costs[name][1]


def test_callgrind_has_lines_and_further_events(shop, tmp_path):
    path = export(shop, tmp_path, "callgrind")
    text = quiet("callgrind_annotate", "--threshold=100", "--show=allocs", path, cwd="/")
    assert re.search(r"^ *7 \(.*%\) +last = malloc\(1000\);", text, re.M)
    assert re.search(r"^ *11 \(.*%\) +=> .+:pong \(11x\)", text, re.M)


def test_massif_has_the_exact_peak_and_what_was_left(shop, tmp_path):
    found = snapshots(export(shop, tmp_path, "massif"))
    _, size, _, tree = peak_of(found)
    assert size == shop.report()["peak_bytes"]
    assert re.search(r"^ n1: 900000 0x[1-9A-F]\w+: spike \(shop.c:64\)$", tree, re.M)
    assert "all below massif's threshold (1.00%)" in tree and "keep" not in tree
    assert found[-1][1] == total(shop, "leaked")
    assert sum(kind == "detailed" and size == found[-1][1] for _, size, kind, _ in found) > 1


def test_massif_by_bytes_and_with_no_threshold(shop, tmp_path):
    found = snapshots(export(shop, tmp_path, "massif", "--time-unit", "bytes", "--threshold", 0))
    assert found[-1][0] == 2 * total(shop, "bytes") - total(shop, "leaked")
    assert " 7000 " in peak_of(found)[3] and "threshold" not in peak_of(found)[3]


def test_massif_of_a_selection(shop, tmp_path):
    found = snapshots(export(shop, tmp_path, "massif", "--focus", "^keep$"))
    assert peak_of(found)[1] == found[-1][1] == 7000
    (only,) = snapshots(export(shop, tmp_path, "massif", "--at", "peak"))
    assert only[1] == shop.report()["peak_bytes"]


def test_massif_folds_wrappers_unless_told_not_to(shop, tmp_path):
    for options, name in [((), "allocate_dtv"), (("--keep-wrappers",), "calloc")]:
        path = export(shop, tmp_path, "massif", "--focus", "allocate_dtv", *options)
        assert re.search(rf"^ n1: \d+ \w+: {name} ", peak_of(snapshots(path))[3], re.M)


def test_massif_of_mappings(tmp_path):
    script = "import mmap, time; m = mmap.mmap(-1, 1 << 27); m.close(); time.sleep(0.01)"
    profile = record(tmp_path, sys.executable, "-S", "-c", script, flags=("--cpu", "off"))
    peak = peak_of(snapshots(export(profile, tmp_path, "massif", "--metric", "mapped")))
    assert peak[1] == total(profile, "mapped") >= 1 << 27 and "page allocation" in peak[3]


def test_massif_without_a_timeline(tmp_path):
    old = ROOT / "tests/fixtures/profiles/version-1.cairn"
    found = snapshots(export(Profile(old), tmp_path, "massif"))
    assert peak_of(found)[1] == json.loads(old.with_suffix(".json").read_text())["peak_bytes"]


@pytest.mark.parametrize("name", ["shop", "fixed"])
def test_gperftools_heap(request, tmp_path, name):
    profile = request.getfixturevalue(name)
    path, program = export(profile, tmp_path, "gperftools-heap"), profile.path.parent / "shop"
    for whole, costs in perl_top(program, path), go_top("-inuse_space", program, path):
        assert whole == total(profile, "live")
        assert (costs["keep"], costs["in_library"]) == ((7000, 7000), (50000, 50000))
        assert costs["ping"][1] == 400


@pytest.mark.parametrize(("name", "period"), [("shop", 1003), ("fixed", 333)])
def test_gperftools_cpu_has_the_right_time_and_every_frame(request, tmp_path, name, period):
    profile = request.getfixturevalue(name)
    focus = ("--focus", "^burn$")
    path = export(profile, tmp_path, "gperftools-cpu", *focus)
    program, time = profile.path.parent / "shop", total(profile, "cpu", *focus)
    whole, costs = go_top(program, path, unit="us")
    assert abs(whole - time) <= period / 2 + 1
    assert costs["burn"][1] == costs["work"][1] == whole and "[[kernel]]" not in costs
    count, costs = perl_top(program, path)
    assert count * period == whole
    assert costs["burn"][1] == costs["work"][1] == costs["main"][1] == count


def test_labels_keep_their_names_through_a_gperftools_file(tmp_path):
    saved = Profile(ROOT / "tests/fixtures/profiles/version-1.cairn")
    stacks = Profile(export(saved, tmp_path, "gperftools-cpu")).stacks("cpu")
    labels = {name for stack in stacks for name in stack if name.startswith("[")}
    assert labels == {"[unsampled]"}


def test_gperftools_files_warn_of_a_rebuilt_program(tmp_path):
    source = ROOT / "tests/programs/known_heap.c"
    profile = record(tmp_path, compile_program(source, tmp_path / "known"))
    arguments = ("export", "--format", "gperftools-heap", profile.path)
    assert "rebuilt" not in cairn(*arguments).stderr
    compile_program(source, tmp_path / "known", "-O0")
    assert "rebuilt" in cairn(*arguments).stderr


def test_gperftools_files_warn_of_an_import_without_addresses(shop, tmp_path):
    path = export(shop, tmp_path, "callgrind")
    assert "no addresses for" in cairn("export", "--format", "gperftools-heap", path).stderr


@pytest.mark.quick
@pytest.mark.parametrize(
    ("kind", "metric"),
    [("pprof", "live"), ("callgrind", "bytes"), ("massif", "peak"), ("gperftools-heap", "live")],
)
def test_cairn_reads_its_exports_back(shop, tmp_path, kind, metric):
    again = Profile(export(shop, tmp_path, kind, "--metric", metric))
    assert total(again, metric) == total(shop, metric)
    assert again.total(metric, "in_library") == 50000


def test_odd_names_stay_text(odd, tmp_path):
    paths = {kind: export(odd, tmp_path, kind) for kind in FORMATS}
    assert ODD_NAME[-8:] not in gzip.decompress(paths["pprof"].read_bytes())
    for kind in "folded", "callgrind", "massif", "gperftools-heap":
        assert "\x1b" not in paths[kind].read_bytes().decode("utf-8")
    assert go_top(paths["pprof"])[1][ODD_TEXT] == (7000, 7000)
    assert annotate(paths["callgrind"], "--show=peak")[ODD_TEXT] == 7000
    assert peak_of(snapshots(paths["massif"]))[1] == total(odd, "peak")
    assert f": {ODD_TEXT} (in ".replace("#", "\\x23") in quiet(
        "ms_print", "--threshold=0", paths["massif"]
    )
    assert go_top("-inuse_space", paths["gperftools-heap"])[0] == total(odd, "live")


@pytest.mark.parametrize("kind", ["pprof", "gperftools-cpu"])
def test_binary_output_is_refused_on_a_terminal(shop, kind):
    ends = pty.openpty()
    command = [CAIRN, "export", "--format", kind, shop.path]
    result = subprocess.run(command, stdout=ends[1], stderr=subprocess.PIPE, text=True, check=False)
    for end in ends:
        os.close(end)
    assert result.returncode == 2 and "name a file with -o" in result.stderr


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["folded", "--max-samples", "5"], "--format pprof only"),
        (["pprof", "--threshold", "5"], "--format massif or svg only"),
        (["pprof", "--max-bytes", "100"], "at least 16"),
        (["massif", "--metric", "cpu"], "use --format pprof"),
        (["gperftools-cpu", "--metric", "peak"], "use --format pprof"),
        (["gperftools-heap", "--metric", "peak"], "use --format pprof"),
    ],
)
def test_options_that_a_format_cannot_follow(shop, options, advice):
    result = cairn("export", "--format", *options, shop.path, status=2)
    assert advice in result.stderr and result.stderr.count("\n") == 1
