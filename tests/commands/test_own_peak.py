"""With --ignore, the peak is that of what is left, as with Massif's --ignore-fn."""

import json
import re

import pytest

from harness import PROGRAMS, cairn, compile_program, record, run


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("own_peak") / "two_phases"
    return compile_program(PROGRAMS / "two_phases.c", output, "-fno-ipa-cp")


def top(profile, *options):
    return json.loads(cairn("top", "--json", *options, profile.path).stdout)


@pytest.mark.quick
def test_the_peak_of_the_rest_is_massifs(program, tmp_path):
    options = ["--tool=massif", "--peak-inaccuracy=0", "--ignore-fn=unwanted"]
    run("valgrind", *options, f"--massif-out-file={tmp_path}/massif", program)
    massif = max(map(int, re.findall(r"mem_heap_B=(\d+)", (tmp_path / "massif").read_text())))
    profile = record(tmp_path, program)
    assert massif == int(profile.recording.stdout)

    rest = top(profile, "--ignore", "^unwanted")
    assert (rest["total"], rest["instant_exact"]) == (massif, True)
    assert [(row["name"], row["value"]) for row in rest["rows"]] == [("wanted", massif)]
    report = profile.report("--ignore", "^unwanted")
    assert report["peak_bytes"] == report["processes"][0]["peak_bytes"] == massif
    for limit, status in (massif, 0), (massif - 1, 1):
        cairn("check", "--max", f"peak={limit}", "--ignore", "^unw", profile.path, status=status)

    assert top(profile, "--ignore", "^unwanted", "--at", "peak")["total"] == 0
    text = cairn("top", "--focus", "^wanted", profile.path).stdout
    assert "0 B" in text and "Its own peak is 3.4 MiB" in text


@pytest.mark.parametrize("seed", range(1, 9))
def test_the_bounds_hold_the_true_peak(program, tmp_path, seed):
    profile = record(tmp_path, program, seed, flags=("--cpu", "off"))
    truth = int(profile.recording.stdout)
    rest = top(profile, "--ignore", "^unwanted")
    least, most = rest["own_peak"]["min"], rest["own_peak"]["max"]
    assert truth / 2 < rest["total"] <= least <= truth <= most < 2 * truth, (truth, rest)
    assert rest["instant_exact"] == (rest["total"] == most)
    for limit in truth - 1, most:
        words = "check", "--max", f"peak={limit}", "--ignore", "^unwanted", profile.path
        assert (cairn(*words, status=None).returncode == 0) == (limit == most)
