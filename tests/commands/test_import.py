"""Files that Valgrind, gperftools and Go write give the figures that their own tools print."""

import gzip
import json
import lzma
import os
import re
import shutil
import subprocess
import zlib
from collections import Counter

import pytest

from harness import CAIRN, ROOT, Profile, cairn, compile_program, record, run

FIXTURES = ROOT / "tests/fixtures/import"
SOURCE = FIXTURES / "shop.cpp"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("shop") / "shop", "-O1")


def valgrind(shop, name, tool, *flags, rounds=1000):
    path = shop.with_name(name)
    run("valgrind", f"--tool={tool}", f"--{tool}-out-file={path}", *flags, shop, rounds)
    return path


@pytest.fixture(scope="module")
def massif(shop):
    return valgrind(shop, "massif.out", "massif", "--time-unit=B", "--threshold=0")


@pytest.fixture(scope="module")
def callgrind(shop):
    flags = ["--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes"]
    return valgrind(shop, "callgrind.out", "callgrind", *flags)


@pytest.fixture(scope="module")
def gperftools_cpu(shop):
    path = shop.with_name("cpu.prof")
    settings = ["LD_PRELOAD=libprofiler.so.0", f"CPUPROFILE={path}", "CPUPROFILE_FREQUENCY=250"]
    run("env", *settings, shop, 200_000_000)
    return path


@pytest.fixture(scope="module")
def gperftools_heap(shop):
    run("env", "LD_PRELOAD=libtcmalloc.so.4", f"HEAPPROFILE={shop}", shop)
    return shop.with_name("shop.0001.heap")


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    environment = {**os.environ, "GOCACHE": str(folder / "cache"), "CGO_ENABLED": "0"}
    run("go", "build", FIXTURES / "profiles.go", cwd=folder, env=environment)
    run("./profiles", cwd=folder)
    return folder


def own(path, metric, *options):
    costs = Counter()
    for names, value in Profile(path).stacks(metric, *options).items():
        costs[names[-1]] += value
    return costs


def warnings(path, *options):
    return "\n".join(Profile(path).report(*options)["warnings"])


def number(text):
    return int(text.replace(",", ""))


def refusal(path, **options):
    result = cairn("top", path, status=1, **options)
    assert not result.stdout and result.stderr.count("\n") == 1 and str(path) in result.stderr
    return result.stderr


def test_massif_has_the_figures_of_ms_print(massif):
    text = run("ms_print", massif).stdout
    rows = re.findall(r"^ *\d+ +[\d,]+ +[\d,]+ +([\d,]+) +[\d,]+ +[\d,]+$", text, re.M)
    useful = [number(row) for row in rows]
    peak = int(re.search(r"(\d+) \(peak\)", text)[1])
    profile = Profile(massif)
    assert profile.report()["peak_bytes"] == useful[peak]
    assert sum(own(massif, "live").values()) == useful[-1]
    assert profile.stacks("peak")["main", "shop::burst"] == 3_000_000
    assert profile.stacks("peak")["main", "shop::keep"] == 1_000_000
    assert profile.stacks("live", "--at", "peak") == profile.stacks("peak")
    assert "a million bytes" in warnings(massif)


def test_what_a_file_does_not_say_is_not_made_up(massif, gperftools_cpu):
    report = Profile(massif).report()
    (process,) = report["processes"]
    for key in ("start_unix_seconds", "cpu_seconds", "allocations", "mapped_peak_bytes"):
        assert report[key] is None
    assert (report["imported"], report["peak_exact"]) == (True, False)
    assert (process["pid"], process["max_rss_bytes"]) == (None, None)
    assert process["peak_bytes"] == report["peak_bytes"]
    report = Profile(gperftools_cpu).report()
    for key in ("duration_seconds", "peak_bytes", "peak_seconds", "leaked_bytes"):
        assert report[key] is None
    assert not re.search("thread 0|pid 0", cairn("top", "--by", "thread", massif).stdout)
    assert "did not record it" in cairn("top", "--metric", "peak", gperftools_cpu, status=1).stderr


def annotate(path, *options):
    """The instructions of the functions of shop.cpp."""
    flags = ["--threshold=100", "--auto=no", "--show-percs=no", *options]
    text = run("callgrind_annotate", *flags, path).stdout
    rows = re.findall(r"^ *([\d,]+) .*shop\.cpp:([\w:]+(?:\(.*\))?(?:'2)?) \[", text, re.M)
    return {name: number(value) for value, name in rows}


def test_callgrind_has_the_own_costs_of_callgrind_annotate(callgrind):
    functions = annotate(callgrind)
    text = callgrind.read_text()
    events, totals = (re.search(f"^{key}: (.*)", text, re.M)[1] for key in ("events", "totals"))
    for event, total in zip(events.split(), totals.split(), strict=True):
        assert sum(own(callgrind, event).values()) == int(total)
    expected = Counter()
    for name, value in functions.items():
        expected[name.partition("(")[0]] += value
    costs = own(callgrind, "Ir")
    assert len(expected) == 6 and {name: costs[name] for name in expected} == expected
    assert costs["_int_malloc"] and costs["malloc"]
    calls = own(callgrind, "calls")
    assert [calls[f"shop::{name}"] for name in ("keep", "even", "odd", "spin")] == [100, 5, 4, 10]
    assert "inferred" in warnings(callgrind) and "cut short" not in warnings(callgrind)


def test_callgrind_has_the_inclusive_costs_of_callgrind_annotate(callgrind):
    functions = annotate(callgrind, "--inclusive=yes")
    costs = Profile(callgrind).top("--cum")
    first_calls = {name.partition("(")[0]: v for name, v in functions.items() if "'" not in name}
    assert len(first_calls) == 6 and {name: costs[name] for name in first_calls} == first_calls


def test_diff_and_list_work_on_two_callgrind_runs(shop, callgrind):
    flags = ["--combine-dumps=yes", "--dump-before=shop::burst()", "--separate-callers=1"]
    longer = valgrind(shop, "longer.out", "callgrind", *flags, rounds=3000)
    assert longer.read_text().count("\npart: ") > 1 and "cut short" not in warnings(longer)
    growth = own(longer, "Ir")["shop::spin"] - own(callgrind, "Ir")["shop::spin"]
    assert growth > 0 and growth % 2000 == 0
    first = json.loads(cairn("diff", "--json", callgrind, longer).stdout)["rows"][0]
    assert (first["name"], first["change"]) == ("shop::spin", growth)
    rounds = 3000 + 5 * 10 + 4 * 20
    line = re.search(r"^ *([\d,]+) .*the hot line", cairn("list", "spin", longer).stdout, re.M)
    assert number(line[1]) % rounds == 0


def test_cachegrind_has_its_summary(shop):
    path = valgrind(shop, "cachegrind.out", "cachegrind")
    summary = re.search(r"^summary: (\d+)", path.read_text(), re.M)[1]
    assert sum(own(path, "Ir").values()) == int(summary)
    assert own(path, "Ir")["shop::spin"] and "inferred" not in warnings(path)


def test_a_cut_callgrind_file_says_so(callgrind, tmp_path):
    text = callgrind.read_text()
    (tmp_path / "cut").write_text(text[: text.index("\nfn=", len(text) // 2)])
    assert "may be cut short" in warnings(tmp_path / "cut")


def google_pprof(program, path, *flags):
    """The total, and the flat value of each function."""
    text = run("google-pprof", "--text", "--no-auto-signal-frm", *flags, program, path).stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% (.*)", text, re.M)
    return int(re.search(r"Total: (\d+)", text)[1]), {name: int(flat) for flat, name in rows}


def test_a_gperftools_cpu_profile_has_the_samples_of_pprof(shop, gperftools_cpu):
    total, flat = google_pprof(shop, gperftools_cpu)
    samples = own(gperftools_cpu, "samples")
    assert sum(samples.values()) == total and samples["shop::spin"] == flat["shop::spin"] > 0
    assert sum(own(gperftools_cpu, "cpu").values()) == total * 4000
    assert Profile(gperftools_cpu).total("samples", "main") >= flat["shop::spin"]


def test_a_gperftools_heap_profile_has_the_sizes_of_pprof(shop, gperftools_heap):
    for metric, flag in [("live", "--inuse_space"), ("bytes", "--alloc_space")]:
        total, _ = google_pprof(shop, gperftools_heap, flag, "--show_bytes")
        assert sum(own(gperftools_heap, metric).values()) == total
    assert own(gperftools_heap, "live")["shop::keep"] == 1_000_000
    assert own(gperftools_heap, "allocs")["shop::keep"] == 100
    assert own(gperftools_heap, "bytes")["shop::burst"] == 3_000_000


def go_top(*arguments):
    """The total, and the flat value of each function."""
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", *arguments).stdout
    rows = re.findall(r"^ *(\d+)[a-zB]* +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$", text, re.M)
    flat = Counter({name: int(value) for value, name in rows})
    return int(re.search(r"of (\d+)[a-zB]* total", text)[1]), +flat


def test_a_sampled_heap_is_scaled_up_as_pprof_does(tmp_path):
    program = compile_program(SOURCE, tmp_path / "shop", "-DSAMPLED", "-ltcmalloc")
    path = tmp_path / "sample"
    run("env", "TCMALLOC_SAMPLE_PARAMETER=20000", program, 0, path)
    assert "heap_v2/20000" in path.read_text() and "estimates" in warnings(path)
    live = own(path, "live")
    assert sum(live.values()) == go_top("-unit=B", "-symbolize=none", path)[0]
    assert live.most_common(1)[0][0] == "shop::keep"


@pytest.mark.parametrize("is_linked_in", [False, True])
def test_a_jemalloc_profile_has_the_sizes_of_jeprof(is_linked_in, tmp_path):
    library = ["-l:libjemalloc_pic.a", "-lm"] if is_linked_in else ["-ljemalloc"]
    program = compile_program(SOURCE, tmp_path / "shop", "-O1", *library)
    settings = f"prof:true,prof_final:true,prof_accum:true,lg_prof_sample:13,prof_prefix:{program}"
    run("env", f"MALLOC_CONF={settings}", program)
    (path,) = tmp_path.glob("*.heap")
    for metric, flag in [("live", "--inuse_space"), ("bytes", "--alloc_space")]:
        text = run("jeprof", "--text", "--show_bytes", flag, program, path).stdout
        total = int(re.search(r"Total: (\d+)", text)[1])
        kept = int(re.search(r"(\d+) +\S+% shop::keep$", text, re.M)[1])
        costs = own(path, metric, "--keep-wrappers")
        assert sum(costs.values()) == pytest.approx(total, abs=1)
        assert costs["shop::keep"] == pytest.approx(kept, abs=2), costs
    assert "estimates" in warnings(path)


def test_what_pprof_writes_for_raw_has_its_samples(shop, gperftools_cpu, tmp_path):
    path = tmp_path / "raw"
    with path.open("wb") as file:
        command = ["google-pprof", "--raw", "--no-auto-signal-frm", shop, gperftools_cpu]
        subprocess.run(command, stdout=file, check=True)
    total, flat = google_pprof(shop, gperftools_cpu)
    samples = own(path, "samples")
    assert (sum(samples.values()), samples["shop::spin"]) == (total, flat["shop::spin"])


def test_binary_names_a_program_that_has_moved(shop, gperftools_heap, tmp_path):
    path = tmp_path / "moved.heap"
    path.write_text(gperftools_heap.read_text().replace(str(shop), "/nonexistent/old"))
    assert re.search("No names for old: .*No such file.*--binary", warnings(path))
    assert own(path, "live").most_common(1)[0][0].startswith("old+0x")
    binary = shutil.copy(shop, tmp_path / "new")
    assert own(path, "live", "--binary", binary) == own(gperftools_heap, "live")
    assert "--binary: cannot read gone" in cairn("top", "--binary", "gone", path, status=1).stderr


def test_another_build_gives_a_warning_and_no_wrong_names(gperftools_heap, tmp_path):
    other = compile_program(SOURCE, tmp_path / "shop", "-O1", "-DSHIFTED")
    assert "is not the build that ran" in warnings(gperftools_heap, "--binary", other)
    assert not any("shop::" in name for name in own(gperftools_heap, "live", "--binary", other))


def test_a_pprof_file_without_names_gets_them_from_its_mappings(gperftools_heap, tmp_path):
    path = tmp_path / "bare.pprof"
    run("go", "tool", "pprof", "-proto", "-symbolize=none", f"-output={path}", gperftools_heap)
    assert b"keep" not in gzip.decompress(path.read_bytes())
    assert own(path, "bytes") == own(gperftools_heap, "bytes")


def test_go_profiles_have_the_figures_of_go_tool_pprof(go):
    total, flat = go_top("-unit=us", go / "cpu.pprof")
    assert own(go / "cpu.pprof", "cpu") == flat and sum(flat.values()) == total
    labelled = Profile(go / "cpu.pprof").total("cpu", "[route=/cart]")
    assert labelled == sum(
        go_top("-unit=us", "-tagfocus=route=/cart", go / "cpu.pprof")[1].values()
    )
    assert labelled
    for metric, kind in [("live", "inuse_space"), ("bytes", "alloc_space")]:
        assert own(go / "heap.pprof", metric) == go_top("-unit=B", f"-{kind}", go / "heap.pprof")[1]
    assert own(go / "heap.pprof", "allocs") == go_top("-alloc_objects", go / "heap.pprof")[1]
    assert Profile(go / "heap.pprof").top() == own(go / "heap.pprof", "live")
    as_text = own(go / "heap.txt", "live", "--binary", go / "profiles")
    assert as_text["main.keep"] == own(go / "heap.pprof", "live")["main.keep"]


def test_negative_samples_get_a_metric_of_their_own(go, gperftools_heap, tmp_path):
    path = tmp_path / "difference"
    flags = ["-proto", "-symbolize=none", f"-output={path}", f"-base={gperftools_heap}"]
    run("go", "tool", "pprof", *flags, go / "heap.pprof")
    assert own(path, "live") == own(go / "heap.pprof", "live")
    assert own(path, "live_negative")["shop::keep"] == 1_000_000
    assert "'live_negative' has those below" in warnings(path)


@pytest.fixture(scope="module")
def recorded(shop):
    return record(shop.parent, shop, flags=("--cpu", "off"))


@pytest.mark.quick
@pytest.mark.parametrize("kind", ["pprof", "callgrind", "massif", "folded"])
def test_an_export_reads_back(recorded, kind, tmp_path):
    cairn("export", "--format", kind, "--metric", "peak", "-o", tmp_path / kind, recorded.path)
    back = Profile(tmp_path / kind).top()
    assert back["shop::burst"] == 3_000_000 and sum(back.values()) == sum(recorded.top().values())


def zstd(content):
    return subprocess.check_output(["zstd", "-c"], input=content)


def test_compression_and_pipes_change_nothing(recorded, massif, gperftools_cpu):
    for path in (recorded.path, massif, gperftools_cpu):
        content = path.read_bytes()
        expected = cairn("export", "--format", "folded", path).stdout.encode()
        in_two_members = gzip.compress(content[:99]) + gzip.compress(content[99:])
        in_two_frames = zstd(content[:99]) + zstd(content[99:])
        for form in (content, gzip.compress(content), in_two_members, in_two_frames):
            command = [CAIRN, "export", "--format", "folded", "/dev/stdin"]
            assert subprocess.check_output(command, input=form) == expected
    cut = recorded.path.read_bytes()[:-9].decode(errors="surrogateescape")
    assert "cannot read /dev/stdin: the profile is cut short" in refusal("/dev/stdin", input=cut)


def test_text_reads_however_it_was_saved(massif, callgrind, gperftools_heap, tmp_path):
    path = tmp_path / "saved"
    for clean in ["a;b c 1\na 2\n", *(p.read_text() for p in (massif, callgrind, gperftools_heap))]:
        path.write_text(clean)
        expected = cairn("export", "--format", "folded", path).stdout
        path.write_text("\ufeff\r\n" + clean.replace("\n", " \r\n\r\n").rstrip())
        assert cairn("export", "--format", "folded", path).stdout == expected != ""
        path.write_text(clean, newline="\r")
        assert cairn("export", "--format", "folded", path).stdout == expected
        for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
            path.write_text(clean, encoding=encoding)
            assert "UTF-16" in refusal(path)


def test_names_stay_text(tmp_path):
    name = b'q"#\x1b[2J\xff\xc3\xa9;x'
    snapshot = b"snapshot=0\ntime=0\nmem_heap_B=9\nmem_heap_extra_B=0\nmem_stacks_B=0\n"
    tree = b"heap_tree=peak\nn1: 9 all\n n0: 9 0x1: " + name + b" (a.c:1)\n"
    path = tmp_path / "names"
    for content in (
        b"events: " + name + b"\nfn=" + name + b"\n1 9\n",
        b"cmd: " + name + b"\ntime_unit: ms\n" + snapshot + tree,
    ):
        path.write_bytes(content)
        assert Profile(path).top() == {'q"#\\x1b[2J\\xffé;x': 9}
        for reader in (["report"], ["top"], ["tree"], ["export", "--format", "folded"]):
            assert all(line.isprintable() for line in cairn(*reader, path).stdout.split("\n"))
    path.write_bytes(b"events: Ir\n" + name)
    assert refusal(path).rstrip("\n").isprintable()


def bomb():
    """One gzip member of 16 MiB, many times over."""
    compressor = zlib.compressobj(wbits=31)
    return (compressor.compress(b"a 1\n" * (1 << 22)) + compressor.flush()) * 1000


BAD_FILES = {
    "a bad line": (lambda: b"a 1\nb\n", "as folded stacks: line 2: expected a space and a weight"),
    "a zero byte": (lambda: b"a 1\nb\0 2\n", "line 2: a zero byte"),
    "too deep": (lambda: b"a;" * 65536 + b"a 1\n", "line 1: a stack is over the limit of 65,536"),
    "too many events": (
        lambda: b"events: " + b" ".join(b"e%d" % i for i in range(129)),
        "limit of 128",
    ),
    "a bomb": (bomb, "expands more than 500 times"),
    "cut gzip": (lambda: gzip.compress(b"a 1\n" * 99)[:-5], "gzip data is cut short"),
    "cut zstd": (lambda: zstd(b"a 1\n" * 99)[:-5], "zstd data is cut short"),
    "an endless line": (lambda: zstd(b"v 10400 3\nX " + b"a" * (40 << 20)), "limit of 16 MiB"),
    "xz": (lambda: lzma.compress(b"a 1\n"), "xzcat FILE"),
    "changed gzip": (lambda: gzip.compress(b"a 1\n")[:-8] + bytes(8), "gzip data is damaged"),
    "cut pprof": (lambda: b"\x0a\x04\x08\x01\x10\x02\x12\x40\x08", "cut short or damaged"),
    "cut samples": (lambda: bytes(8) + b"\3" + bytes(15) + b"\1" + bytes(20), "byte 40: the file"),
    "a program": (lambda: b"\x7fELF\2\1\1" + bytes(57), "--binary"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_gives_its_cause(kind, tmp_path):
    make, cause = BAD_FILES[kind]
    (tmp_path / "bad").write_bytes(make())
    assert cause in refusal(tmp_path / "bad")


def test_a_huge_file_is_refused_unread(tmp_path):
    path = tmp_path / "huge"
    path.write_text("a 1\n")
    with path.open("a") as file:
        file.write("b 2\n" * 20000)
        file.truncate(1 << 40)
    assert "limit of 1 GiB" in refusal(path)


def test_the_deepest_stack_can_be_shown(tmp_path):
    path = tmp_path / "deep"
    path.write_text("a;b;" * 32767 + "a;c 7\n")
    assert Profile(path).top() == {"c": 7}
    for reader in (["report"], ["tree"], ["export", "--format", "pprof", "-o", os.devnull]):
        cairn(*reader, path)
