"""--mine, the folding of plumbing, and what is said of the runtimes' own."""

import json
import os
import re
import shutil

import pytest

from harness import ROOT, Profile, cairn, compile_program, record, run

FIXTURES = ROOT / "tests" / "fixtures" / "my_code"
PLUMBING = re.compile(r"_start\b|start_thread|clone|std::thread|__invoke|__future_base|std::rt")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my_code")
    program = compile_program(FIXTURES / "shop.cpp", folder / "shop", "-std=c++17", "-lz")
    return record(folder, program)


def text_of(profile, *words):
    return cairn(*words, profile.path).stdout


@pytest.mark.quick
def test_costs_go_to_my_innermost_frame_and_only_my_callers_remain(shop):
    assert shop.top()["table_reserve"] == 5_000_000
    stacks = shop.stacks("peak", "--mine")
    assert stacks["main", "load"] == 5_000_000
    assert stacks["main", "count"] == 3_000_000
    assert stacks["work",] == 4_000_000
    assert stacks["main", "pack"] == shop.total("peak", "pack") > 200_000
    assert sum(stacks.values()) == shop.report()["peak_bytes"]
    rows = json.loads(text_of(shop, "top", "--json", "--mine"))["rows"]
    assert [row["value"] for row in rows if row.get("not_mine")] == [
        row["value"] for row in rows if not row.get("file", "").endswith("shop.cpp")
    ]


@pytest.mark.parametrize(
    "command",
    [
        ["report"],
        ["top"],
        ["tree", "--callers"],
        ["list", "."],
        ["timeline"],
        ["graph", "--format", "dot", "-o", "-"],
        ["check", "--max", "peak=1"],
        ["export", "--format", "callgrind", "-o", "-"],
        ["export", "--format", "massif", "-o", "-"],
    ],
    ids=lambda words: "-".join(words[:3]),
)
def test_every_command_has_the_view(shop, command):
    text = cairn(*command, "--mine", shop.path, status=None).stdout
    # A listing has the call's own line.
    assert "load" in text and ("table_reserve" not in text or command[0] == "list"), text
    assert "table.h" not in text


def test_a_pprof_export_and_a_comparison_have_it(shop, tmp_path):
    exported = Profile(tmp_path / "shop.pb.gz")
    cairn("export", "--format", "pprof", "--mine", "-o", exported.path, shop.path)
    assert exported.top("--metric", "bytes")["load"] == 5_000_000
    empty = record(tmp_path, "true")
    text = cairn("diff", "--mine-in", r"shop\.cpp", empty.path, shop.path).stdout
    assert re.search(r"\+4\.8 MiB .* load", text), text


def test_the_user_can_say_what_is_theirs(shop):
    assert shop.top("--mine-in", "third_party")["table_visit"] == 3_000_000
    assert shop.top("--not-mine", "^load$")["main"] >= 5_000_000
    assert "pack" not in shop.top("--mine-in", "libz", "--mine-in", "/shop$")
    assert "no source file" in cairn("top", "--mine-in", "absent", shop.path, status=1).stderr
    cairn("top", "--not-mine", "(", shop.path, status=2)
    cairn("list", "--asm", "--mine", "load", shop.path, status=2)


def test_a_count_of_calls_stays_with_its_function(shop, tmp_path):
    profile = record(tmp_path, shop.path.with_name("shop"), flags=("--count", "^table_reserve$"))
    assert profile.top("--metric", "calls", "--mine") == {"table_reserve": 1}


def test_the_summary_points_from_a_library_to_my_code(shop):
    assert re.search(r"In your own code.*\n.*4\.8 MiB.* load ", shop.recording.stderr)
    assert "In your own code" not in text_of(shop, "report", "--mine")


def test_text_folds_plumbing_and_json_keeps_it(shop):
    for command in ["tree"], ["tree", "--callers"], ["top", "--cum"]:
        words = [*command, "--threshold", 5]
        assert not PLUMBING.search(text_of(shop, *words))
        for option in "--keep-plumbing", "--json":
            assert "start_thread" in text_of(shop, *words, option)
    assert re.search(r"3\.8 MiB.*work", text_of(shop, "tree", "--focus", "start_thread"))


def test_the_start_up_pool_is_the_runtimes(tmp_path):
    (tmp_path / "small.cpp").write_text("#include <new>\nint main() { return !new char[9]; }")
    program = compile_program(tmp_path / "small.cpp", tmp_path / "small", "-O0")
    profile = record(tmp_path, program, flags=("--cpu", "off"))
    assert re.search(r"KiB .*\[runtime's own\]", text_of(profile, "top"))
    assert "symbols" not in "".join(profile.report()["warnings"])


@pytest.mark.parametrize("debug", ["2", "0"])
def test_crates_are_not_mine_with_or_without_lines(tmp_path, debug):
    crate = tmp_path / ".cargo" / "registry" / "src" / "parser-1.0"
    crate.mkdir(parents=True)
    shutil.copy(FIXTURES / "parser.rs", crate)
    flags = ["--edition=2021", "-O", f"-Cdebuginfo={debug}"]
    run("rustc", *flags, "--crate-type=rlib", crate / "parser.rs", cwd=tmp_path)
    run("rustc", *flags, "--extern=parser=libparser.rlib", FIXTURES / "shop.rs", cwd=tmp_path)
    profile = record(tmp_path, tmp_path / "shop")
    assert next(iter(profile.top())).startswith("parser::parse")
    assert profile.top("--mine")["shop::load"] == 5_000_000
    assert not PLUMBING.search(text_of(profile, "tree"))


def test_an_installed_program_is_mine_if_nothing_else_is(tmp_path):
    profile = record(tmp_path, "sqlite3", ":memory:", "select length(randomblob(3000000))")
    assert "libsqlite3" in next(iter(profile.top("--by", "module")))
    assert next(iter(profile.top("--by", "module", "--mine"))).endswith("/sqlite3")


def test_scripts_are_mine_and_their_packages_are_not(tmp_path):
    profile = Profile(tmp_path / "python.folded")
    profile.path.write_text(
        "py::main:/srv/app.py;py::ones:/srv/env/lib/python3.13/site-packages/numpy/a.py 7\n"
        "py::main:/srv/app.py;py::loads:/usr/lib/python3.13/json.py;py::hook:/srv/app.py 2\n"
    )
    assert profile.top("--mine") == {"py::main:/srv/app.py": 7, "py::hook:/srv/app.py": 2}


def test_python_is_told_how_to_show_its_small_objects(tmp_path):
    command = "/usr/bin/python3", "-c", "kept = [str(i) for i in range(200000)]"
    environment = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
    plain = record(tmp_path, *command, env=environment).report()
    notes = "\n".join(plain["warnings"])
    assert "-X perf" in notes and "PYTHONMALLOC=malloc" in notes
    advised = record(tmp_path, "env", "PYTHONMALLOC=malloc", *command, env=environment)
    assert advised.report()["peak_bytes"] > plain["peak_bytes"] + 200000 * 40
    assert "PYTHONMALLOC" not in "".join(advised.report()["warnings"])
    assert "No code of your own" in text_of(advised, "top", "--mine")
