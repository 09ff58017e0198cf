"""What processes and modules are called in text, beside the names that scripts use."""

import json
import re

import pytest

from harness import PROGRAMS, cairn, compile_program, record


def labels_of(profile, name):
    processes = profile.report()["processes"]
    return sorted(process["label"] for process in processes if process["name"] == name)


@pytest.mark.quick
def test_the_compilers_of_a_build_go_by_their_sources(tmp_path):
    sources = ["a/util.c", "b/util.c", "src/lvm.c"]
    for source in sources:
        (tmp_path / source).parent.mkdir()
        (tmp_path / source).write_text("int f(void) { return 1; }\n")
    (tmp_path / "Makefile").write_text("CFLAGS = -MMD\nall: a/util.o b/util.o src/lvm.o\n")
    profile = record(tmp_path, "make", "-j3", cwd=tmp_path)
    assert labels_of(profile, "cc1") == ["cc1 a/util.c", "cc1 b/util.c", "cc1 lvm.c"]
    assert labels_of(profile, "as") == ["as a/util.o", "as b/util.o", "as lvm.o"]
    assert "cc1 lvm.c" in profile.recording.stderr
    assert "cc1 lvm.c" in cairn("top", "--by", "process", "--metric", "allocs", profile.path).stdout

    assert len(profile.report("--process", "cc1")["processes"]) == 3
    assert "cc1" in profile.top("--by", "process", "--metric", "allocs")
    (chosen,) = profile.report("--process", "cc1 lvm.c")["processes"]
    text = cairn("report", "--full", "--process", chosen["pid"], profile.path).stdout
    assert " ".join(text.split()).startswith(f"{chosen['command']} pid {chosen['pid']}")


def test_words_are_added_until_namesakes_differ(tmp_path):
    script = "seq -s 1 3; seq -s 2 3; seq -s 2 4; seq -s 2 4"
    labels = labels_of(record(tmp_path, "sh", "-c", script), "seq")
    assert labels == ["seq -s 1", "seq 3", "seq 4", "seq 4"]


def test_a_process_goes_by_the_title_that_it_wrote(tmp_path):
    program = compile_program(PROGRAMS / "retitles.c", tmp_path / "server")
    profile = record(tmp_path, program, "x" * 20)
    assert labels_of(profile, "server") == ["server", "server: reader", "server: writer"]
    assert {process["command"] for process in profile.report()["processes"]} == {
        f"{program} {'x' * 20}"
    }
    assert profile.report("--process", "server: reader")["peak_bytes"] == 2000
    assert cairn("report", "--process", "server: writer", profile.path).stdout.startswith(
        "server: writer\n"
    )


def test_a_program_goes_by_the_link_that_was_run(tmp_path):
    program = compile_program(PROGRAMS / "two_phases.c", tmp_path / "check-rdb", "-s")
    for name in "server", "sentinel":
        (tmp_path / name).symlink_to(program)
    profile = record(tmp_path, tmp_path / "server")
    (name,) = profile.top()
    alias = name.replace("check-rdb", "server")
    assert name.startswith("check-rdb+0x") and name in next(iter(profile.stacks("peak")))
    assert alias in profile.recording.stderr and alias in cairn("top", profile.path).stdout
    assert re.search(r"server +check-rdb", cairn("top", "--by", "module", profile.path).stdout)
    for pattern in name, alias:
        assert profile.top("--focus", pattern) == {name: 100 << 20}
        assert alias in cairn("top", "--focus", pattern, profile.path).stdout

    first = profile.path.rename(tmp_path / "first.cairn")
    both = record(tmp_path, "sh", "-c", "./server; ./sentinel", cwd=tmp_path)
    assert name in cairn("top", both.path).stdout
    other = record(tmp_path, tmp_path / "sentinel")
    assert "+0x" not in cairn("diff", first, other.path).stdout
    assert json.loads(cairn("diff", "--json", first, other.path).stdout)["rows"] == []
