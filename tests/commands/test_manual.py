"""The manual's commands run, and its links lead somewhere."""

import os
import re

import pytest

from harness import BUILD, ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_walk_throughs_run_and_show_what_they_say(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/walkthroughs.md").read_text(), re.DOTALL)
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    shown = {
        line: run("sh", "-c", line, cwd=tmp_path, env=environment).stdout
        for line in "".join(blocks).splitlines()
    }
    assert re.search(r"3\.0 MiB .* load_text", shown["cairn timeline"])
    assert re.search(r"350 KiB .* add_word", shown["cairn top --metric leaked --by line"])
    assert "lower_case" in shown["cairn top --metric temporary --by line"]
    assert (tmp_path / "word_count.html").stat().st_size


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
