"""scripts/check_layers.py, which `make lint` runs on src/."""

import sys

import pytest

from harness import ROOT, run

pytestmark = pytest.mark.quick

TABLE = """
base
agent      base/inline.h  # a single header
query      base
query/diff query
view       query/diff
"""


@pytest.fixture
def check(tmp_path):
    """Adds files to a sound tree, and gives the faults that are found."""

    def find_faults(files):
        sound = {
            "layers.txt": TABLE,
            "base/inline.h": "#include <stddef.h>\n",
            "base/map.h": '#include "inline.h"\n',
            "agent/hooks.c": '#include "base/inline.h"\n',
            "query/diff/diff.h": '#include "query/query.h"\n',
            "query/query.h": '#include "base/map.h"\n',
            "view/text.h": '#include "query/diff/diff.h"\n#include "base/map.h"\n',
        }
        for name, text in (sound | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        script = ROOT / "scripts/check_layers.py"
        result = run(sys.executable, script, ".", cwd=tmp_path, status=None)
        assert result.returncode == bool(result.stderr)
        return result.stderr.splitlines()

    return find_faults


def test_a_sound_tree_passes(check):
    assert check({}) == []


@pytest.mark.parametrize(
    ("folder", "line", "header"),
    [
        ("query", '#include "view/text.h"', "view/text.h"),
        ("query", " #  include <view/text.h>", "view/text.h"),
        ("query", '#include "../view/text.h"', "view/text.h"),
        ("query", '#include "diff/diff.h"', "query/diff/diff.h"),
        ("agent", '#include "base/map.h"', "base/map.h"),
    ],
)
def test_an_include_that_points_the_wrong_way(check, folder, line, header):
    faults = check({f"{folder}/wrong.c": f"\n{line}\n"})
    assert faults == [f"{folder}/wrong.c:2: {folder} may not include {header}"]


@pytest.mark.parametrize("name", ["view", "view/text.h"])
def test_a_cycle_in_the_table(check, name):
    faults = check({"layers.txt": TABLE.replace("query      base", f"query base {name}")})
    assert faults == [f"layers.txt: query names {name}, which no earlier line has"]


def test_a_cycle_through_a_second_line_for_a_folder(check):
    faults = check({"layers.txt": f"{TABLE}query view\n", "query/up.c": '#include "view/text.h"'})
    assert faults == ["layers.txt: query has two lines"]


def test_a_folder_that_is_too_full(check):
    assert check({f"view/part{number}.c": "" for number in range(24)}) == []
    (fault,) = check({"view/another.h": ""})
    assert fault.startswith("view: 26 source files")


def test_a_folder_without_a_line(check):
    assert check({"scan/scan.c": ""}) == ["scan: this folder has no line in layers.txt"]
