"""Names of code that has no ELF file: what JIT compilers generate, the kernel and the vDSO."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, Profile, cairn, compile_program, record, run
from live import install
from machine import require

FIXTURES = ROOT / "tests/fixtures/jit"
GENERATED = "[generated code]"
VDSO_PATHS = ("[vdso]", "linux-vdso.so.1")
NODE_FLAGS = "--perf-basic-prof --interpreted-frames-native-stack"
JAVA_FLAGS = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
needs_root = pytest.mark.needs("root")


@pytest.fixture(params=["perf", "timer"])
def source(request):
    if request.param == "perf":
        require("perf_events")
    return ("--cpu", request.param)


@pytest.fixture(scope="module")
def jit(tmp_path_factory):
    return compile_program(PROGRAMS / "small_jit.c", tmp_path_factory.mktemp("jit") / "small_jit")


@pytest.fixture(scope="module")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    run("javac", "-d", folder, FIXTURES / "Hot.java")
    return folder


def map_of(pid):
    return Path(f"/tmp/perf-{int(pid)}.map")


def record_jit(folder, *command, before=":", **options):
    """Records in `folder`, after the shell command `before`, which may use the path $map."""
    script = f'map=/tmp/perf-$$.map; echo $$ > pid; {before}; exec "$@"'
    try:
        return record(folder, "sh", "-c", script, "sh", *command, cwd=folder, **options)
    finally:
        map_of((folder / "pid").read_text()).unlink(missing_ok=True)


def warnings(profile):
    return "\n".join(profile.report()["warnings"])


def cpu_share(profile, *innermost):
    stacks = profile.stacks("cpu")
    matching = (value for names, value in stacks.items() if names[-len(innermost) :] == innermost)
    return sum(matching) / sum(stacks.values())


def lines(profile, metric, *options):
    """Maps each function, file name and line to its value."""
    arguments = ("top", "--json", "-n", 0, "--metric", metric, "--by", "line", *options)
    rows = json.loads(cairn(*arguments, profile.path).stdout)["rows"]
    return {(r["name"], Path(r["file"]).name, r["line"]): r["value"] for r in rows if r.get("file")}


@pytest.mark.quick
@pytest.mark.parametrize("cpu", ["off", "auto"])
def test_heap_stacks_follow_the_reuse_of_an_address(jit, tmp_path, cpu):
    profile = record_jit(tmp_path, jit, "reuse", flags=("--cpu", cpu))
    stacks = profile.stacks("allocs", "--focus", "^allocate$")
    assert {names[-4:]: value for names, value in stacks.items()} == {
        ("main", "run", "first", "allocate"): 1500,
        ("main", "run", "second", "allocate"): 2500,
    }
    assert {names[0] for names in stacks} == {"_start"}
    assert lines(profile, "allocs", "--focus", "^allocate$", "--alloc-fn", "^allocate$") == {
        ("first", "toy.src", 10): 1500,
        ("second", "toy.src", 20): 2500,
    }
    assert "generated" not in warnings(profile)


@pytest.mark.parametrize("heap", ["exact", "off"])
def test_samples_have_lines_in_reused_and_moved_code(jit, tmp_path, source, heap):
    profile = record_jit(tmp_path, jit, "spin", flags=(*source, "--heap", heap))
    found = lines(profile, "cpu")
    first, second = found["first", "toy.src", 11], found["second", "toy.src", 21]
    assert first / (first + second) == pytest.approx(0.25, abs=0.08)
    assert cpu_share(profile, "main", "spin", "run", "second") > 0.5
    assert profile.total("cpu", GENERATED) == 0


@pytest.mark.parametrize(
    ("before", "name"),
    [
        ("echo 7000000000 20 a name > $map", "a name"),
        (r"printf 'junk\n0x7000000000 0x20 crlf\r\n7000000000 20 unfini' > $map", "crlf"),
        ("echo 7000000000 ffffffffffffffff huge > $map", GENERATED),
        ("echo 7000000000 20 stale > $map; touch -d '1 hour ago' $map", GENERATED),
        ("mkfifo $map", GENERATED),
        ("echo 7000000000 20 linked > other; ln -s $PWD/other $map", GENERATED),
        pytest.param("echo 7000000000 20 x > $map; chown 1 $map", GENERATED, marks=needs_root),
    ],
)
def test_perf_maps(jit, tmp_path, before, name):
    profile = record_jit(tmp_path, jit, "plain", before=before)
    assert profile.total("allocs", name) == 7


def test_a_perf_map_is_read_as_it_grows(jit, tmp_path, source):
    profile = record_jit(tmp_path, jit, "mapped", flags=source)
    first, second = profile.total("cpu", "first"), profile.total("cpu", "second")
    assert first / (first + second) == pytest.approx(0.25, abs=0.08)
    assert "wrong name" not in warnings(profile)


def test_a_perf_map_that_reuses_an_address_at_once_is_doubted(jit, tmp_path):
    before = r"printf '7000000000 20 old\n7000000000 20 new\n' > $map"
    profile = record_jit(tmp_path, jit, "plain", before=before)
    assert profile.total("allocs", "new") == 7
    assert "may have the wrong name" in warnings(profile)


@needs_root
def test_a_map_written_at_exit_in_other_namespaces(jit, tmp_path):
    unshare = ("unshare", "--mount", "--pid", "--fork", "--mount-proc")
    require("namespaces", *unshare[1:])
    # From a checkout with spaces in its path, the agent cannot follow into another /proc.
    agent = install(tmp_path).parent / "lib/cairn/libcairn.so"
    environment = os.environ | {"CAIRN_AGENT": str(agent)}
    profile = record_jit(tmp_path, *unshare, jit, "private", env=environment)
    assert profile.total("allocs", "contained") > 7


@pytest.mark.needs("perf_events")
def test_a_map_from_before_the_recording(jit, tmp_path):
    path = tmp_path / "test.cairn"
    with subprocess.Popen([jit, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        perf_map = map_of(process.stdout.readline())
        try:
            perf_map.write_text("7000000000 20 early\n")
            time.sleep(0.1)
            cairn("record", "-q", "-o", path, "-p", process.pid, "--duration", "0.5")
        finally:
            perf_map.unlink()
    assert cpu_share(Profile(path), "run", "early") > 0.5


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(tmp_path, source, flag):
    command = ("node", flag, "--interpreted-frames-native-stack", "--no-turbo-inlining")
    profile = record_jit(tmp_path, *command, FIXTURES / "hot.js", flags=source)
    assert cpu_share(profile, "outer", "hot") > 0.3
    assert profile.total("bytes", "hoard", "--focus", "^outer$") >= 200 * 100000
    found = lines(profile, "cpu")
    assert max(found, key=found.get) == ("hot", "hot.js", 5 if flag == "--perf-prof" else 2)
    assert [name for name in profile.top("--metric", "cpu") if "hot" in name.split()] == ["hot"]
    assert "JavaScript" not in warnings(profile)
    assert "unwind tables" not in warnings(profile)


def test_node_is_told_its_flags(tmp_path):
    script = FIXTURES / "hot.js"
    assert f"`{NODE_FLAGS}`" in warnings(record_jit(tmp_path, "node", script))
    partly = record_jit(tmp_path, "node", "--perf-basic-prof", script)
    assert "Add `--interpreted-frames-native-stack`" in warnings(partly)
    fully = record_jit(tmp_path, "node", script, env={**os.environ, "NODE_OPTIONS": NODE_FLAGS})
    assert "JavaScript" not in warnings(fully)
    assert fully.total("bytes", "hoard") > 0


def test_java(java_classes, tmp_path, source):
    # Compiling in the foreground and without inlining gives the same frames on a busy machine.
    command = ("java", *JAVA_FLAGS.split(), "-Xbatch", "-XX:-Inline", "-cp", java_classes, "Hot")
    profile = record_jit(tmp_path, *command, flags=source)
    assert cpu_share(profile, "Hot.outer", "Hot.hot") > 0.2
    assert profile.total("allocs", "Hot.hoard", "--focus", "JavaMain") > 4000
    assert "Java" not in warnings(profile)


def test_java_is_told_its_flags(java_classes, tmp_path):
    program = ("-cp", java_classes, "Hot")
    assert f"`{JAVA_FLAGS}`" in warnings(record_jit(tmp_path, "java", *program))
    partly = record_jit(tmp_path, "java", *JAVA_FLAGS.split()[1:], *program)
    assert "Add `-XX:+PreserveFramePointer`" in warnings(partly)


def test_the_vdso_has_names(tmp_path, source):
    program = compile_program(PROGRAMS / "clock_reader.c", tmp_path / "clock_reader")
    profile = record(tmp_path, program, flags=source)
    rows = json.loads(cairn("top", "--json", "--metric", "cpu", profile.path).stdout)["rows"]
    names = {row["name"] for row in rows if row.get("module") in VDSO_PATHS}
    assert "clock_gettime" in names
    assert names <= {"clock_gettime", "[vdso]"}


@pytest.mark.needs("kernel_perf_events")
def test_kernel_frames_have_names(tmp_path):
    command = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=2000")
    stacks = record(tmp_path, *command, flags=("--cpu", "perf")).stacks("cpu")
    assert any("vfs_read" in names for names in stacks)
    assert not any("0xffff" in name for names in stacks for name in names)
