"""cairn list --asm: instructions, their source lines and their costs."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, cairn, compile_program, record, run
from test_symbols import build_id_of, client_environment, debuginfod, functions

SOURCE = ROOT / "tests/fixtures/source/mill.c"
BYTES = ("--metric", "bytes")


class Mill:
    def __init__(self, folder, *flags, strip=False):
        self.program = compile_program(SOURCE, folder / "mill", *flags)
        self.whole = Path(shutil.copy(self.program, folder / "unstripped"))
        if strip:
            run("strip", self.program)
        self.profile = record(folder, self.program)

    def run(self, *arguments, **options):
        return cairn("list", "--asm", *arguments, self.profile.path, **options)

    def listings(self, *arguments):
        return json.loads(self.run("--json", *arguments).stdout)["functions"]

    def objdump(self, function):
        """Maps each instruction's address to its text."""
        text = run("objdump", "--no-show-raw-insn", f"--disassemble={function}", self.whole).stdout
        return {int(at, 16): code for at, code in re.findall(r"^ +(\w+):\t(.*)", text, re.M)}


@pytest.fixture(scope="module")
def mill(tmp_path_factory):
    return Mill(tmp_path_factory.mktemp("mill"))


def costly(listing):
    return [row for row in listing["instructions"] if row["value"]]


def assert_grind_is_hottest(mill, listing):
    hottest = max(listing["instructions"], key=lambda row: row["self"])
    assert mill.objdump("grind")[hottest["address"]].startswith("rep movsb"), hottest
    assert hottest["text"].startswith("rep movsb")
    assert sum(row["self"] for row in listing["instructions"]) == listing["self"]


@pytest.mark.quick
def test_instructions_are_objdumps_and_the_hot_one_is_found(mill):
    (listing,) = mill.listings("-n", 1, ".")
    assert listing["name"] == "grind"
    assert_grind_is_hottest(mill, listing)
    assert listing["self"] == mill.profile.top("--metric", "cpu")["grind"]
    assert [row["address"] for row in listing["instructions"]] == list(mill.objdump("grind"))
    texts = [row["text"] for row in listing["instructions"]]
    assert "vpxorq  -0x40(%rdi, %rdx), %ymm17, %ymm17" in texts
    assert any(text.startswith(".byte") for text in texts) == bool(listing["remarks"])


def test_each_call_has_the_cost_of_its_callees(mill):
    (main,) = mill.listings("^main$", *BYTES)
    toll, grains, descend = costly(main)
    assert (toll["self"], toll["target"], toll["callees"]) == (7, "malloc@plt", [])
    assert [(line["name"], line["text"]) for line in toll["lines"]] == [
        ("take_toll", "kept = malloc(7);"),
        ("main", "take_toll();"),
    ]
    assert (grains["self"], grains["value"], grains["target"]) == (0, 3200, None)
    assert grains["callees"] == [{"name": "rye", "value": 3000}, {"name": "wheat", "value": 200}]
    assert (descend["value"], descend["target"]) == (200_000, "descend")
    assert (main["self"], main["value"]) == (7, 203_207)
    assert {"kept", "grains"} <= {row["target"] for row in main["instructions"]}


def test_recursion_counts_once(mill):
    (descend,) = mill.listings("descend", *BYTES)
    assert (descend["self"], descend["value"]) == (200_000, 200_000)
    by_target = {row["target"]: row for row in costly(descend)}
    assert by_target["descend"]["callees"] == [{"name": "descend", "value": 150_000}]
    assert by_target["descend"]["value"] == 150_000


def test_filters_apply(mill):
    (main,) = mill.listings("^main$", *BYTES, "--focus", "wheat")
    assert [row["callees"] for row in costly(main)] == [[{"name": "wheat", "value": 200}]]


def test_an_inlined_function_shows_only_its_own_instructions(mill):
    (listing,) = mill.listings("take_toll", *BYTES)
    assert (listing["name"], listing["inlined_only"], listing["value"]) == ("main", True, 7)
    assert {row["lines"][0]["name"] for row in listing["instructions"]} == {"take_toll"}
    assert "Inlined into main" in mill.run("take_toll", *BYTES).stdout


def test_the_text(mill):
    text = mill.run("^main$", *BYTES, "-C", 0, env={"COLUMNS": "100"}).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    expected = r"""
        │ mill.c:\d+ take_toll\(\);
        │ ↳ take_toll mill.c:\d+ kept = malloc\(7\);
        7 B <0.1% 7 B \w+ │ callq 0x\w+ <malloc@plt>
        ⋮ \d+ instructions
        │ mill.c:\d+ grains\[i % 2\]\(\);
        3.1 KiB 1.6% \w+ │ callq \*%\w+
        │ → 2.9 KiB rye
        │ → 200 B wheat"""
    assert re.search(expected.replace("\n        ", "\n"), "\n".join(rows)), text
    assert re.search(r"↑ j\w+", mill.run("^main$").stdout)
    assert "rep movsb byte ptr [rdi]" in mill.run("grind", "--syntax", "intel").stdout


def test_stripped_code_is_gathered_by_its_unwind_table(tmp_path):
    mill = Mill(tmp_path, strip=True)
    grind = functions(mill.whole)["grind"]
    (listing,) = mill.listings("-n", 1, ".")
    assert (listing["name"], listing["size"]) == (f"mill+{grind.start:#x}", len(grind))
    assert_grind_is_hottest(mill, listing)
    assert mill.listings(listing["name"]) == [listing]
    (main,) = mill.listings(f"mill+{functions(mill.whole)['main'].start:#x}", *BYTES)
    assert [row["value"] for row in costly(main)] == [7, 3200, 200_000]


def test_a_program_that_was_run_through_a_link_goes_by_its_name(tmp_path):
    mill = Mill(tmp_path, strip=True)
    (tmp_path / "link").symlink_to(mill.program)
    mill.profile = record(tmp_path, tmp_path / "link")
    name = f"link+{functions(mill.whole)['grind'].start:#x}"
    assert f"\n{name}  " in mill.run(name).stdout


def test_stripped_code_without_an_unwind_table(tmp_path):
    mill = Mill(tmp_path, "-fno-asynchronous-unwind-tables", strip=True)
    (listing,) = mill.listings("-n", 1, ".")
    assert listing["address"] is None
    assert any("begins and ends" in remark for remark in listing["remarks"])
    assert_grind_is_hottest(mill, listing)


def test_another_build_is_refused(tmp_path):
    mill = Mill(tmp_path)
    expected = mill.listings("grind")[0]["instructions"]
    compile_program(SOURCE, mill.program, "-O1")
    result = mill.run("grind", status=1)
    assert not result.stdout
    assert "is not the build that ran" in result.stderr
    # What can be shown does not hide the refusal.
    result = mill.run("main", status=1)
    assert "__libc_start_main" in result.stdout
    assert "is not the build that ran" in result.stderr
    assert "No instructions for mill" in cairn("html", "-o", "-", mill.profile.path).stderr

    mill.program.unlink()
    assert "No such file" in mill.run("grind", status=1).stderr
    assert mill.listings("grind", "--symbols", tmp_path)[0]["instructions"] == expected
    served = tmp_path / "served/buildid" / build_id_of(mill.whole)
    served.mkdir(parents=True)
    mill.whole.rename(served / "executable")
    with debuginfod(tmp_path / "served") as port:
        text = mill.run("grind", "--json", env=client_environment(tmp_path, port)).stdout
    assert json.loads(text)["functions"][0]["instructions"] == expected


def test_without_a_build_id_the_date_and_the_symbols_must_fit(tmp_path):
    mill = Mill(tmp_path, "-Wl,--build-id=none")
    assert "no build id" in mill.listings("grind")[0]["remarks"][0]
    compile_program(SOURCE, mill.program, "-O0", "-Wl,--build-id=none")
    os.utime(mill.program, (2**33, 2**33))
    assert "may have been rebuilt" in mill.run("grind", status=1).stderr
    os.utime(mill.program, (0, 0))
    assert "functions have moved" in mill.run("grind", status=1).stderr


def test_what_has_no_instructions_gives_one_line(mill, tmp_path):
    cairn("export", "--format", "pprof", "-o", tmp_path / "foreign", mill.profile.path)
    for arguments, status, cause in [
        (["--asm", "^main$", tmp_path / "foreign"], 1, "from another tool"),
        (["--asm", "mill+0x9999999", mill.profile.path], 1, "no function matches"),
        (["--syntax", "intel", "grind", mill.profile.path], 2, "go with --asm"),
    ]:
        (message,) = cairn("list", *arguments, status=status).stderr.splitlines()
        assert cause in message
