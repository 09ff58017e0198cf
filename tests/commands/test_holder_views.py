"""cairn holders, and the holders in the summary, in a diff and in a merge."""

import json
import re
import shlex

import pytest

from harness import CAIRN, PROGRAMS, ROOT, cairn, compile_program, run

NAMES, SESSION, DRAFT, LOST = 500 * 1008, 16 + 1008, 8 << 20, 70000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has story.cairn, and its snapshots story.early.cairn and story.late.cairn."""
    folder = tmp_path_factory.mktemp("holders")
    compile_program(PROGRAMS / "holder_story.c", folder / "story", f"-I{ROOT / 'include'}")
    cairn("record", "--holders", "-q", "-o", "story.cairn", "./story", cwd=folder)
    return folder


def ask(folder, *arguments):
    return json.loads(cairn(*arguments, "--json", cwd=folder).stdout)


def walk(node):
    assert node["value"] == node["self"] + sum(child["value"] for child in node["children"])
    yield node
    for child in node["children"]:
        yield from walk(child)


def holders(folder, *options, file="story.cairn"):
    """Maps each path to its bytes."""
    tree = ask(folder, "holders", "--threshold", 0, *options, file)
    assert tree["total"] == tree["root"]["value"]
    return {node.get("path"): node["value"] for node in walk(tree["root"])}


@pytest.mark.quick
def test_each_moment_has_its_holders(folder):
    report = ask(folder, "report", "story.cairn")
    peak, end = holders(folder), holders(folder, "--at", "end")
    assert (peak["draft"], peak["[total]"]) == (DRAFT, report["peak_bytes"])
    assert "draft" not in end and end["[total]"] == report["leaked_bytes"]
    assert (end["store.sessions"], end["store.names"]) == (3000 * SESSION, NAMES)
    assert end["[lost]"] == LOST
    assert holders(folder, "--at", "round")["store.sessions"] == 1000 * SESSION
    assert holders(folder, "--at", "round#2")["store.sessions"] == 3000 * SESSION
    assert holders(folder, file="story.early.cairn")["store.sessions"] == 1000 * SESSION


def test_a_row_has_its_type_its_blocks_and_its_line(folder):
    text = cairn("holders", "--at", "end", "story.cairn", cwd=folder).stdout
    assert re.search(r"^Held at exit: 3\.5 MiB .*% has a type", text)
    assert re.search(r"6,500  store .*holder_story\.c:\d+", text)
    assert re.search(r"6,000  ├ \.sessions .*session", text)
    assert re.search(r"500  └ \.names .* from make_text \(holder_story\.c:\d+\)", text)


def test_focus_tells_who_holds_a_functions_blocks(folder):
    texts = holders(folder, "--at", "end", "--focus", "make_text")
    assert (texts["store.sessions"], texts["store.names"]) == (3000 * 1008, NAMES)
    assert texts["[total]"] == texts["store"]
    assert holders(folder, "--focus", "make_text", "--ignore", "add_sessions")["[total]"] == NAMES


def test_types_are_ranked(folder):
    tree = ask(folder, "holders", "--at", "end", "--by", "type", "--threshold", 0, "story.cairn")
    types = tree["root"]["children"]
    (session,) = (node for node in types if "session" in (node["type"] or ""))
    assert (session["value"], session["blocks"]) == (3000 * 16, 3000)
    assert session["held_by"]["path"] == "store.sessions"
    assert [node["value"] for node in types] == sorted((n["value"] for n in types), reverse=True)
    assert tree["typed_bytes"] == sum(node["value"] for node in types if node["type"])


def test_a_diff_of_snapshots_shows_which_holder_grew(folder):
    files = "story.early.cairn", "story.late.cairn"
    assert re.search(r"\+2\.0 MiB .* store\.sessions", cairn("diff", *files, cwd=folder).stdout)
    root = ask(folder, "diff", *files)["holders"]["root"]
    grown = {node["path"]: node["change"] for node in walk(root) if "path" in node}
    assert grown["store.sessions"] == 2000 * SESSION and "store.names" not in grown
    assert holders(folder, "--base", files[0], file=files[1])["store"] == 2000 * SESSION
    assert ask(folder, "diff", "--metric", "allocs", *files)["holders"] is None


def test_the_summary_and_a_finding_name_the_holder(folder):
    report = ask(folder, "report", "story.late.cairn")
    assert [row["path"] for row in report["holders"]["rows"][:2]] == [
        "store.sessions",
        "store.names",
    ]
    (finding,) = (one for one in report["findings"] if one["kind"] == "holder")
    assert (finding["holder"], finding["held_bytes"]) == ("store.sessions", 3000 * SESSION)
    assert ".sessions" in run(CAIRN, *shlex.split(finding["command"])[1:], cwd=folder).stdout
    assert re.search(
        r"Held near the peak.*\n.* draft", cairn("report", folder / "story.cairn").stdout
    )


def test_a_merge_adds_holders_up(folder):
    cairn("merge", "-o", "sum.cairn", "story.cairn", "story.cairn", cwd=folder)
    for moment in "peak", "end", "round#2":
        once = holders(folder, "--at", moment)
        assert holders(folder, "--at", moment, file="sum.cairn") == {
            path: 2 * value for path, value in once.items()
        }


def test_each_program_has_a_branch(folder, tmp_path):
    script = f"{shlex.quote(str(folder / 'story'))}; true"
    cairn("record", "--holders", "-q", "-o", "sh.cairn", "bash", "-c", script, cwd=tmp_path)
    assert holders(tmp_path, "--at", "end", file="sh.cairn")["story: store.names"] == NAMES
    assert holders(tmp_path, "--process", "story", file="sh.cairn")["store.names"] == NAMES


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ([], "'cairn record --holders'"),
        (["--heap", "sampled"], "--heap exact"),
        (["--heap", "off"], "without --heap off"),
    ],
)
def test_a_profile_without_holders_says_how_to_get_them(tmp_path, flags, advice):
    cairn("record", "-q", "-o", "plain.cairn", *flags, "true", cwd=tmp_path)
    assert advice in cairn("holders", "plain.cairn", cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--at", "rond"], 1, "did you mean 'round'"),
        (["--at", "1ms"], 1, "--at can be: "),
        (["--by", "line"], 2, "holder or type"),
        (["--focus", "make_txt"], 1, "did you mean 'make_text'"),
        (["--depth", "0"], 2, "--depth"),
    ],
)
def test_mistakes_are_named(folder, options, status, message):
    assert message in cairn("holders", *options, "story.cairn", cwd=folder, status=status).stderr
