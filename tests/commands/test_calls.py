"""`cairn record --count` gives every call to its direct caller, and harms no program."""

import json
import re
import shutil
import signal
from collections import Counter

import pytest

from attaching import Target, watch
from harness import (
    PROGRAMS,
    ROOT,
    STATIC_ALLOCATORS,
    UNPATCHABLE,
    cairn,
    compile_program,
    record,
    run,
)
from test_corpus import SOURCES, Program

SOURCE = PROGRAMS / "counted_calls.cpp"
OWN = ("--count", "^c_")
SHAPES = {
    ("shapes", "c_repeat"): 1,
    ("c_repeat", "c_leaf"): 1000,
    ("shapes", "c_leaf"): 7,
    ("shapes", "c_recurse"): 1,
    ("c_recurse", "c_recurse"): 50,
    ("shapes", "c_tail_of_tail"): 20,
    ("c_tail_of_tail", "c_leaf"): 10,
    ("c_tail_of_tail", "c_tail"): 10,
    ("shapes", "c_tail"): 3,
    ("c_tail", "c_leaf"): 13,
    ("shapes", "c_tail_by_pointer"): 5,
    ("c_tail_by_pointer", "c_leaf"): 5,
    ("shapes", "c_even"): 1,
    ("c_even", "c_odd"): 50,
    ("c_odd", "c_even"): 50,
    ("shapes", "c_loops_to_start"): 1,
    ("shapes", "c_partly_inlined"): 1,
    ("keeps_registers", "c_checks_registers"): 3,
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "counted_calls"
    return compile_program(SOURCE, path, "-fnon-call-exceptions")


@pytest.fixture(scope="module")
def shapes(program, tmp_path_factory):
    return record_unharmed(tmp_path_factory.mktemp("shapes"), program, "shapes")


@pytest.fixture(scope="module")
def works(program, tmp_path_factory):
    """Enough CPU time for hundreds of samples."""
    return record(tmp_path_factory.mktemp("works"), program, "works", 4000, flags=OWN)


def record_unharmed(folder, *command, flags=OWN):
    profile = record(folder, *command, flags=flags)
    assert profile.recording.stdout == run(*command).stdout
    assert profile.report()["lost_events"] == 0
    return profile


def calls_of(profile, *options):
    """Maps each direct caller and its callee to their calls."""
    calls = Counter()
    for names, count in profile.stacks("calls", *options).items():
        calls[names[-2:]] += count
    return calls


def read_json(command, profile, *options, **settings):
    return json.loads(cairn(command, "--json", *options, profile.path, **settings).stdout)


def read_callgrind(text):
    """The same map from a Callgrind file."""
    names, calls, current = {}, Counter(), {}
    for key, value in re.findall(r"^(c?fn|calls)=(.*)$", text, re.MULTILINE):
        if key == "calls":
            calls[current["fn"], current["cfn"]] += int(value.split()[0])
        else:
            number, _, name = value.partition(" ")
            current[key] = names.setdefault(number, name)
    return calls


@pytest.mark.quick
def test_each_call_goes_to_the_function_that_made_it(shapes):
    assert calls_of(shapes) == SHAPES
    assert shapes.stacks("tail_calls")["shapes", "c_odd", "c_even"] == 50
    assert re.search(r"Calls +1,231 counted.*\n.*\n +1,035 .* c_leaf", shapes.recording.stderr)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("clang++", ["-fcf-protection=full", "-fno-plt"]), ("g++", ["-O0", "-fno-pie", "-no-pie"])],
)
def test_other_builds_have_the_same_counts(tmp_path, compiler, flags):
    built = compile_program(SOURCE, tmp_path / "built", *flags, compiler=compiler)
    assert calls_of(record_unharmed(tmp_path, built, "shapes")) == SHAPES


def test_a_tail_call_has_its_caller_though_that_is_not_counted(program, tmp_path):
    profile = record_unharmed(tmp_path, program, "shapes", flags=("--count", "^c_leaf$"))
    assert calls_of(profile) == {key: n for key, n in SHAPES.items() if key[1] == "c_leaf"}


def test_what_has_no_count_is_listed(shapes, program, tmp_path):
    top = read_json("top", shapes, "--metric", "calls", "-n", 0)
    assert {entry["name"]: entry["calls_state"] for entry in top["uncounted"]} == {
        "c_too_short": "unpatched",
        "c_inlined": "inlined",
        "c_partly_inlined": "partial",
    }
    assert all(row["value"] for row in top["rows"])
    assert any("No call was made of c_handler" in text for text in top["warnings"])
    text = cairn("top", "--metric", "calls", "-n", 0, shapes.path).stdout
    assert re.search(r"\[partial\] c_partly_inlined", text)
    assert re.search(r"inlined +c_inlined\n", text)
    missing = record(tmp_path, program, "nothing", flags=("--count", "c_laef"))
    assert "No function matches --count c_laef" in missing.recording.stderr


def test_exceptions_and_longjmp_pass_through(program, tmp_path):
    assert calls_of(record_unharmed(tmp_path, program, "leaps")) == {
        ("leaps", "c_pass_through"): 100,
        ("c_pass_through", "c_leave"): 100,
    }


def test_a_signal_handler_can_unwind_out_of_a_patch(program, tmp_path):
    assert calls_of(record_unharmed(tmp_path, program, "faults")) == {("faults", "c_load"): 10}
    assert record(tmp_path, program, "traces_back", flags=OWN).recording.stdout == "0\n"


@pytest.mark.parametrize("heap", ["exact", "sampled", "off"])
def test_the_heaps_hooks_hide_no_call_and_no_caller(program, tmp_path, heap):
    flags = "--heap", heap, "--count", "^(malloc|free|operator new)$"
    calls = calls_of(record_unharmed(tmp_path, program, "allocates", flags=flags))
    wanted = [("allocates", "malloc"), ("allocates", "operator new"), ("operator new", "malloc")]
    wanted += [("c_release", "free"), ("operator delete", "free")]
    assert [calls[key] for key in wanted] == [30] * 5, calls


def test_the_version_that_glibc_has_chosen_is_counted(tmp_path):
    source = tmp_path / "copy.c"
    source.write_text(
        "#include <string.h>\nchar a[99], b[99];\n"
        "int main() { for (int i = 0; i < 50; i++) memcpy(a, b, strlen(b)); }\n"
    )
    built = compile_program(source, tmp_path / "copy", "-O0", "-fno-builtin")
    calls = calls_of(record_unharmed(tmp_path, built, flags=("--count", "^strlen$")))
    assert [count for (caller, _), count in calls.items() if caller == "main"] == [50]


def test_the_advice_makes_a_short_function_countable(tmp_path):
    source = tmp_path / "short.c"
    source.write_text(
        "__attribute__((noipa)) void empty(void) {}\n__attribute__((noipa)) void next(void) {}\n"
        "int main() { empty(); next(); return 0; }\n"
    )
    for flags, counted in ([], {}), (["-fpatchable-function-entry=5"], {"empty": 1}):
        built = compile_program(source, tmp_path / "short", *UNPATCHABLE, *flags)
        profile = record(tmp_path, built, flags=("--count", "^empty$"))
        assert profile.top("--metric", "calls") == counted
        assert ("-fpatchable-function-entry=5" in profile.recording.stderr) == (not counted)


def test_a_linked_allocator_is_both_counted_and_hooked(tmp_path):
    built = compile_program(SOURCE, tmp_path / "built", *STATIC_ALLOCATORS["jemalloc"])
    profile = record_unharmed(tmp_path, built, "allocates", flags=("--count", "^malloc$"))
    assert calls_of(profile)["allocates", "malloc"] == 30
    assert profile.total("allocs", "allocates") == 60


@pytest.mark.parametrize(("rounds", "width", "each"), [(1, 4, 2_000_000), (400, 4, 10)])
def test_threads_lose_no_call(program, tmp_path, rounds, width, each):
    profile = record_unharmed(tmp_path, program, "threads", rounds, width, each)
    assert profile.top("--metric", "calls") == {
        "c_leaf": rounds * width * each,
        "c_repeat": rounds * width,
    }
    if rounds == 1:
        rows = read_json("top", profile, "--metric", "calls", "--by", "thread")["rows"]
        assert [row["value"] for row in rows] == [each + 1] * width


def test_signal_handlers_lose_no_call(program, tmp_path):
    profile = record(tmp_path, program, "signals", flags=OWN)
    assert calls_of(profile)["c_repeat", "c_leaf"] == int(profile.recording.stdout)


def test_children_count_for_themselves_also_when_killed(program, tmp_path):
    profile = record_unharmed(tmp_path, program, "family")
    options = "--metric", "calls", "--by", "process", "--focus", "c_leaf"
    rows = read_json("top", profile, *options)["rows"]
    assert [row["value"] for row in rows] == [500, 30, 20, 10, 2]
    killed = record(tmp_path, program, "killed", flags=OWN, status=-signal.SIGKILL)
    assert calls_of(killed)["c_repeat", "c_leaf"] == 500


def test_libraries_that_come_and_go_keep_their_own_counts(program, tmp_path):
    source = tmp_path / "plugin.c"
    source.write_text("long c_plugin(long (*call)(long)) { return call(1) + NUMBER; }\n")
    one, two = (
        compile_program(source, tmp_path / f"{number}.so", "-shared", "-fPIC", f"-DNUMBER={number}")
        for number in (1, 2)
    )
    flags = *OWN, "--heap", "off"
    profile = record_unharmed(tmp_path, program, "plugins", one, two, one, flags=flags)
    assert profile.top("--metric", "calls", "--by", "module") == {
        str(program): 111,
        str(one): 101,
        str(two): 10,
    }


@pytest.mark.needs("avx")
def test_the_upper_halves_of_vectors_are_kept(tmp_path):
    built = compile_program(PROGRAMS / "counted_vectors.c", tmp_path / "built", "-rdynamic")
    profile = record(tmp_path, built, flags=OWN)
    assert profile.recording.stdout == "4321\n"
    assert calls_of(profile) == {("main", "c_sum"): 1}


def test_a_small_stack_is_enough(program, tmp_path):
    profile = record_unharmed(tmp_path, program, "tiny_stack", 640)
    assert calls_of(profile)["c_repeat", "c_leaf"] == 10


@pytest.mark.needs("ptrace", "sibling")
def test_a_running_process_is_counted_each_time_it_is_joined(program, tmp_path):
    with Target(program, "obeys") as target:
        for count in 1000, 77:
            profile = watch(tmp_path, target, count, flags=OWN)
            assert calls_of(profile)["c_repeat", "c_leaf"] == count
            target.order(5)


@pytest.mark.parametrize("name", ["cxx_exceptions", "fork_threads"])
def test_all_of_libc_can_be_counted(tmp_path, name):
    Program(SOURCES[name], tmp_path).check(tmp_path, 1, flags=("--count", "."))


def test_sqlite_has_the_counts_that_callgrind_finds(tmp_path):
    built = compile_program(PROGRAMS / "run_sql.c", tmp_path / "sql", "-l:libsqlite3.a", "-lm")
    script = tmp_path / "small.sql"
    script.write_text((ROOT / "bench/workloads/index.sql").read_text().replace("400000", "300"))
    run("valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/out", built, script)
    pattern = "^(sqlite3|btree|vdbe|pager|pcache|pthreadMutex)"
    expected = Counter()
    for pair, count in read_callgrind((tmp_path / "out").read_text()).items():
        caller, callee = (re.split(r"[.']", name)[0] for name in pair)
        is_part = ".cold" in pair[1] or (
            ".part" in pair[1] and caller == callee and ".part" not in pair[0]
        )
        if re.match(pattern, callee) and not is_part:
            expected[caller, callee] += count

    profile = record_unharmed(tmp_path, built, script, flags=("--count", pattern))
    uncounted = read_json("top", profile, "--metric", "calls")["uncounted"]
    unpatched = {entry["name"] for entry in uncounted if entry["calls_state"] == "unpatched"}
    expected = {pair: count for pair, count in expected.items() if pair[1] not in unpatched}
    assert len(unpatched) < 10 < 1000 < len(expected), unpatched
    assert calls_of(profile) == expected


def test_counts_stand_beside_cpu_time(works):
    rows = read_json("top", works, "--metric", "cpu", "--cum")["rows"]
    slow = next(row for row in rows if row["name"] == "c_slow")
    assert (slow["calls"], slow["calls_state"]) == (4000, "exact")
    assert slow["nanoseconds_per_call"] == pytest.approx(slow["value"] * 1000 / 4000)
    assert not any("calls" in row for row in rows if row["name"] == "works")
    each = r"~?[\d.]+ [nµm]s"
    for command, shown in [
        (["top"], rf"4,000 +{each} +c_slow"),
        (["tree"], rf"4,000 +{each} +\W*c_slow"),
        (["list", "c_slow"], rf"4,000 calls, {each} each"),
        (["list", "^works$"], r"c_slow\(\);  \[4,000 calls\]"),
        (["graph", "--format", "dot", "-o", "-"], rf"4,000 calls, {each} each(.|\n)*4,000×"),
    ]:
        text = cairn(*command, "--metric", "cpu", works.path).stdout
        assert re.search(shown, text), text


@pytest.mark.parametrize("metric", ["peak", "cpu", "calls"])
def test_the_callgrind_export_has_the_counts(shapes, works, metric):
    for profile, expected in (shapes, SHAPES), (works, {("works", "c_slow"): 4000}):
        text = cairn("export", "--format", "callgrind", "--metric", metric, profile.path).stdout
        counted = {callee for _, callee in expected}
        calls = {pair: n for pair, n in read_callgrind(text).items() if pair[1] in counted and n}
        assert calls == expected


def test_diff_check_and_merge_take_the_counts(program, shapes, tmp_path):
    old = record(tmp_path, program, "works", 3, flags=("--count", "c_slow"))
    old.path = shutil.move(old.path, tmp_path / "old.cairn")
    new = record(tmp_path, program, "works", 5, flags=("--count", "c_slow"))
    (row,) = read_json("diff", new, "--metric", "calls", old.path)["rows"]
    assert (row["name"], row["old"], row["new"], row["noise"]) == ("c_slow", 3, 5, 0)
    cairn("check", "--max", "calls=5", new.path)
    cairn("check", "--max", "calls=4", new.path, status=1)
    unproven = cairn("check", "--max", "calls=9999", shapes.path, status=None)
    assert unproven.returncode
    assert "c_inlined" in unproven.stdout
    cairn("merge", "-o", tmp_path / "sum.cairn", old.path, new.path)
    assert "Calls: 8 " in cairn("top", "--metric", "calls", tmp_path / "sum.cairn").stdout


def test_an_inlined_function_has_not_fallen_to_zero(tmp_path):
    source = tmp_path / "step.c"
    source.write_text("volatile int n;\nstatic void step(void) { n++; }\nint main() { step(); }\n")
    for level in "-O0", "-O2":
        built = compile_program(source, tmp_path / "step", level)
        shutil.move(record(tmp_path, built, flags=("--count", "^step$")).path, tmp_path / level[1:])
    diff = json.loads(cairn("diff", "--json", "--metric", "calls", "O0", "O2", cwd=tmp_path).stdout)
    assert diff["rows"] == []
    assert any("left out of the other" in text for text in diff["warnings"]), diff


def test_compare_counts_in_a_run_of_its_own(program, tmp_path):
    commands = [f"{program} works {count}" for count in (2, 3)]
    options = "--json", "--runs", 2, "--ignore-output", "--count", "c_slow"
    result = json.loads(cairn("compare", *options, *commands, cwd=tmp_path).stdout)
    (row,) = result["comparisons"][0]["calls"]["rows"]
    assert (row["name"], row["old"], row["new"]) == ("c_slow", 2, 3)


def test_bad_options_are_refused(puppet, tmp_path):
    for options, cause in [(["("], "not a regular expression"), (["f", "--gdb"], "breakpoint")]:
        assert cause in cairn("record", "--count", *options, "true", status=2).stderr
    plain = record(tmp_path, puppet)
    assert "--count" in cairn("top", "--metric", "calls", plain.path, status=1).stderr
