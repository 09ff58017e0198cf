"""cairn html, and the flame graph of cairn export. tests/browser uses the page."""

import base64
import json
import os
import re
import shutil
import signal
import zlib
from xml.etree import ElementTree

import pytest

from harness import CAIRN, PROGRAMS, ROOT, Profile, cairn, compile_program, run
from live import LiveRecording, wait_until

MARKUP = "</script><img onerror=alert(1) src=x>"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has the program `story` and its profile."""
    folder = tmp_path_factory.mktemp("html")
    compile_program(PROGRAMS / "page_story.c", folder / "story", f"-I{ROOT / 'include'}")
    cairn("record", "-q", "-o", "story.cairn", "./story", 1, MARKUP, cwd=folder)
    (folder / "markup.folded").write_text(f"main;{MARKUP} 7\nmain;a&b\uffff\x01 3\n")
    return folder


def test_the_page_in_a_browser(folder):
    def record(name, *command):
        cairn("record", "-q", "-o", f"{name}.cairn", *command, cwd=folder)

    example = ROOT / "examples" / "word_count.c"
    record("larger", "./story", 2)
    record("sampled", "--heap", "sampled", "--sample-bytes", "4K", "./story")
    record("cpu", "--heap", "off", "./story")
    record("compiler", "gcc", "-O1", "-c", example, "-o", "word_count.o")
    record("static", compile_program(example, folder / "static", "-static"))
    record("findings", compile_program(example, folder / "word_count"))
    record(
        "many", "sh", "-c", "for n in $(seq 12); do seq ${n}000 | sort -S ${n}M; done >/dev/null"
    )
    held = compile_program(PROGRAMS / "holder_story.c", folder / "held", f"-I{ROOT / 'include'}")
    record("held", "--holders", held)
    record("mill", compile_program(ROOT / "tests/fixtures/source/mill.c", folder / "mill"))
    counted = compile_program(PROGRAMS / "counted_calls.cpp", folder / "counted")
    record("counted", "--count", "^c_", counted, "works", 2000)
    locks = compile_program(PROGRAMS / "locks.c", folder / "locks")
    with LiveRecording(folder, locks, "stuck", "three") as recording:
        snapshot = Profile(folder / "stuck.cairn")
        recording.expect("stuck\n")

        def has_waited():
            command = ["snapshot", "-q", "-o", snapshot.path, recording.pid]
            report = not cairn(*command, status=None).returncode and snapshot.report()
            return report and report["locks"]["deadlocks"] and report["waiting"]["explains_run"]

        wait_until(has_waited)
        os.killpg(recording.pid, signal.SIGTERM)
        recording.finish(-signal.SIGTERM)
    for name, flags in ("before", []), ("after", ["-DAFTER"]):
        source = PROGRAMS / "page_edit.c"
        record(name, compile_program(source, folder / name, f"-I{ROOT / 'include'}", *flags))
    shop = ROOT / "tests" / "fixtures" / "my_code" / "shop.cpp"
    record("shop", compile_program(shop, folder / "shop", "-std=c++17", "-lz"))
    phases = compile_program(PROGRAMS / "two_phases.c", folder / "phases")
    record("phases", phases)
    record("mixed", phases, 1)
    cairn("export", "--format", "massif", "-o", "story.massif", "story.cairn", cwd=folder)
    shutil.copy(ROOT / "tests" / "fixtures" / "profiles" / "version-1.cairn", folder)
    calls = ";".join(f"f{depth}" for depth in range(400))
    (folder / "deep.folded").write_text(f"main;{calls} 2\nmain;other 1\n")
    small = "".join(f"main;f{size} {size}\n" for size in range(1, 101))
    (folder / "wide.folded").write_text(f"main;large 1000000\n{small}")
    (folder / "operators.folded").write_text("main;map::operator[] 3\nmain;less::operator() 4\n")
    (folder / "huge.folded").write_text(f"main;big {2**62 + 1}\nmain;small 1\n")

    result = run(
        *(ROOT / "scripts" / "node-tool.sh", "node", ROOT / "tests" / "browser" / "all.mjs"),
        env={**os.environ, "CAIRN": str(CAIRN), "PROFILES": str(folder)},
        timeout=1200,
        status=None,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    counts = dict(re.findall(r"^\S (tests|pass) (\d+)$", result.stdout, re.MULTILINE))
    assert int(counts["pass"]) == int(counts["tests"]) > 0, "a test was skipped or left to do"


def unpack(page):
    return zlib.decompress(base64.b64decode(re.search(r'id="data">([^<]*)', page)[1]))


def test_the_page_is_named_after_the_profile_and_opened(folder, tmp_path):
    shutil.copy(folder / "story.cairn", tmp_path / "newest.run.cairn")
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" >opened.tmp && mv opened.tmp opened\n')
    browser.chmod(0o755)
    result = cairn("html", "--open", cwd=tmp_path, env={**os.environ, "BROWSER": str(browser)})
    assert "Saved newest.run.html" in result.stderr and not result.stdout
    wait_until((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text().endswith("newest.run.html\n")
    cairn("html", folder / "markup.folded", cwd=tmp_path)
    assert (tmp_path / "markup.folded.html").exists()


@pytest.mark.quick
def test_the_markup_has_a_strict_policy_and_nothing_of_the_profile(folder):
    page = cairn("html", "-o", "-", folder / "story.cairn").stdout
    policy = re.search(r'Content-Security-Policy" content="([^"]*)', page)[1]
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy
    assert "onerror" not in page and MARKUP.encode() in unpack(page)


def test_source_can_be_left_out(folder):
    line = b"return sink = malloc(size);"
    result = cairn("html", "-o", "-", folder / "story.cairn")
    assert line in unpack(result.stdout) and "--no-source" in result.stderr
    result = cairn("html", "-o", "-", "--no-source", folder / "story.cairn")
    assert line not in unpack(result.stdout) and not result.stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--open", "-o", "-"], 2, "needs a file"),
        (["--base", "story.cairn", "--at", "peak"], 2, "whole runs"),
        (["--max-stacks", "many"], 2, "--max-stacks"),
        (["--base", "absent.cairn"], 1, "absent.cairn"),
        (["--metric", "peek"], 1, "did you mean 'peak'"),
        (["-o", "absent/page.html"], 1, "absent/page.html"),
    ],
)
def test_mistakes_are_named(folder, options, status, message):
    assert message in cairn("html", *options, "story.cairn", cwd=folder, status=status).stderr
    assert not (folder / "story.html").exists()


def draw(*arguments):
    """The picture, and its frames as (y, x, width, name, value)."""
    picture = ElementTree.fromstring(cairn("export", "--format", "svg", *arguments).stdout)
    frames = [
        (
            *(float(group.find(f"{SVG}rect").get(key)) for key in ("y", "x", "width")),
            group.find(f"{SVG}title").text.split("\n")[0],
            int(group.get("data-value")),
        )
        for group in picture.iter(f"{SVG}g")
    ]
    return picture, frames


def flatten(node):
    yield node["name"], node["value"]
    for child in node["children"]:
        yield from flatten(child)


@pytest.mark.quick
@pytest.mark.parametrize(("metric", "threshold"), [("peak", 0), ("allocs", 5), ("wall", 0.1)])
def test_the_svg_is_the_tree(folder, metric, threshold):
    options = ["--metric", metric, "--threshold", threshold, folder / "story.cairn"]
    picture, frames = draw(*options)
    root = json.loads(cairn("tree", "--json", *options).stdout)["root"]
    assert [frame[3:] for frame in frames] == list(flatten(root))
    for y, x, width, _, value in frames:
        assert width == pytest.approx(frames[0][2] * value / root["value"], abs=1.1)
        assert x + width < float(picture.get("width")) and y < float(picture.get("height"))


def test_names_stay_text_in_the_svg(folder):
    picture, frames = draw(folder / "markup.folded")
    assert [frame[3] for frame in frames] == ["[total]", "main", MARKUP, r"a&b\xef\xbf\xbf\x01"]
    tags = {element.tag.removeprefix(SVG) for element in picture.iter()}
    assert tags == {"svg", "rect", "text", "g", "title"}
