"""cairn list: the costs of lines, and the search for their source."""

import json
import os
import shutil

import pytest

from harness import ROOT, cairn, compile_program, record, run

SHOP = (ROOT / "tests" / "fixtures" / "source" / "shop.c").read_bytes()
HOUR = 3600


def line_of(comment):
    lines = SHOP.decode().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */"))


def set_age(path, seconds):
    date = path.stat().st_mtime - seconds
    os.utime(path, (date, date))


class Shop:
    """The fixture, written two hours before its recording and built one hour before it."""

    def __init__(self, folder, content=SHOP, *flags):
        self.tree = folder / "tree"
        self.source = self.tree / "lib" / "shop.c"
        self.source.parent.mkdir(parents=True)
        self.source.write_bytes(content)
        self.binary = compile_program(self.source, folder / "shop", *flags)
        set_age(self.source, 2 * HOUR)
        set_age(self.binary, HOUR)
        self.profile = record(folder, self.binary, flags=("--cpu", "off")).path

    def text(self, pattern, *options, **settings):
        return cairn("list", *options, pattern, self.profile, **settings).stdout

    def document(self, pattern, *options):
        return json.loads(self.text(pattern, "--json", *options))

    def function(self, name, *options):
        (function,) = self.document(f"^{name}$", *options)["functions"]
        return function


def costs(function):
    return {row["line"]: (row["value"], row["self"]) for row in function["lines"] if row["value"]}


STOCK = {
    line_of("first label"): (1000, 0),
    line_of("wrapped"): (20000, 20000),
    line_of("second label"): (1000, 0),
    line_of("descent"): (400, 0),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def own_shop(tmp_path):
    return Shop(tmp_path)


@pytest.mark.quick
def test_lines_have_their_own_and_cumulative_costs(shop):
    stock = shop.function("stock")
    assert (stock["value"], stock["self"], costs(stock)) == (22400, 20000, STOCK)
    assert stock["source"] == {"path": str(shop.source), "state": "current", "remark": None}
    assert stock["lines"][0]["text"] == "STEP void stock(void)"
    assert stock["lines"][-1]["text"] == "}"
    callees = [row["callee"] for row in stock["lines"] if "callee" in row]
    assert callees == ["label", "label", "descend"]
    rows = [line.split() for line in shop.text("stock").splitlines()]
    wrapped = ["19.5", "KiB", "89.3%", "19.5", "KiB", str(line_of("wrapped")), "│", "kept"]
    assert wrapped in [row[:8] for row in rows]


def test_inlined_functions_are_listed_and_recursion_counts_once(shop):
    assert costs(shop.function("label")) == {line_of("in label"): (2000, 2000)}
    descend = shop.function("descend")
    assert descend["value"] == 400
    assert costs(descend) == {line_of("in descend"): (400, 400), line_of("recursion"): (300, 0)}
    assert costs(shop.function("descend", "--metric", "allocs"))[line_of("recursion")] == (3, 0)


def test_options_choose_functions_and_lines(shop):
    def names(*options):
        document = shop.document("^(stock|label|descend|main)$", *options)
        return [function["name"] for function in document["functions"]], document["other_functions"]

    assert names() == (["stock", "label", "descend", "main"], 0)
    assert names("--cum", "-n", 2) == (["main", "stock"], 2)
    assert names("--threshold", 5) == (["stock", "label"], 2)
    assert costs(shop.function("stock", "--focus", "descend")) == {line_of("descent"): (400, 0)}
    assert [row["line"] for row in shop.function("stock", "-C", 0)["lines"]] == list(STOCK)


def test_an_empty_list_says_why(shop):
    assert "--keep-wrappers" in shop.text("xmalloc")
    assert costs(shop.function("xmalloc", "--keep-wrappers")) == {
        line_of("in xmalloc"): (20000, 20000)
    }
    assert "allocs" in shop.document("churn")["warnings"][-1]
    assert "did you mean 'stock'" in cairn("list", "stok", shop.profile, status=1).stderr
    assert "regular expression" in cairn("list", "(", shop.profile, status=2).stderr
    assert "nowhere" in cairn("list", "--source-dir", "nowhere", "x", shop.profile, status=2).stderr


def test_a_moved_tree_is_found_by_the_longest_suffix(own_shop, tmp_path):
    moved = own_shop.tree.rename(tmp_path / "moved")
    stock = own_shop.function("stock")
    assert (stock["source"]["state"], costs(stock)) == ("missing", STOCK)
    assert "--source-dir" in own_shop.text("stock")
    assert "→ descend" in own_shop.text("stock")

    decoy = tmp_path / "decoy"
    decoy.mkdir()
    (decoy / "shop.c").write_text("another file\n")
    found = own_shop.function("stock", "--source-dir", decoy, "--source-dir", moved)["source"]
    assert (found["path"], found["state"]) == (str(moved / "lib" / "shop.c"), "current")
    short = own_shop.function("stock", "--source-dir", decoy)
    assert "ends at line 1" in short["source"]["remark"]
    assert costs(short) == STOCK


def test_an_edit_is_noticed_and_an_older_copy_preferred(own_shop, tmp_path):
    old = shutil.copytree(own_shop.tree, tmp_path / "old")
    assert own_shop.function("stock", "--source-dir", old)["source"]["path"] == str(own_shop.source)
    set_age(own_shop.source, -1.5 * HOUR)
    assert "Warning  shop.c is newer than the build of shop" in own_shop.text("stock")
    assert "newer than the build" in own_shop.document("stock")["warnings"][-1]
    assert own_shop.function("stock", "--source-dir", old)["source"]["state"] == "current"


def test_without_the_binary_the_recording_gives_the_date(own_shop):
    compile_program(own_shop.source, own_shop.binary, "-O0")
    source = own_shop.function("stock")["source"]
    assert source["state"] == "unverified"
    assert "shop has been rebuilt" in source["remark"]
    own_shop.binary.unlink()
    assert "shop is gone" in own_shop.function("stock")["source"]["remark"]
    set_age(own_shop.source, -3 * HOUR)
    assert "newer than the recording" in own_shop.text("stock")


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_line_endings_and_a_byte_order_mark_change_nothing(shop, tmp_path, ending):
    saved = Shop(tmp_path, b"\xef\xbb\xbf" + SHOP.rstrip().replace(b"\n", ending))
    for name in ("label", "main"):
        assert saved.function(name, "-C", 99)["lines"] == shop.function(name, "-C", 99)["lines"]


def test_odd_source_stays_text(tmp_path):
    odd = SHOP.replace(b"first label", b"\x1b[2J \xff \0 \xe2\x80\xae \xc3\xa9")
    odd = odd.replace(b"    descend(3);", b"\tdescend(3);\t")
    shop = Shop(tmp_path, odd.replace(b"wrapped", "é".encode() * 500_000))
    text = shop.text("stock", env={**os.environ, "COLUMNS": "100"})
    assert r"\x1b[2J \xff \x00 \xe2\x80\xae é" in text
    assert "│ " + " " * 8 + "descend(3);" in text
    assert all(line.isprintable() for line in text.split("\n"))
    assert all(len(line) <= 100 for line in text.split("\n") if "│" in line)
    lines = {row["line"]: row["text"] for row in shop.function("stock")["lines"]}
    assert lines[line_of("descent")].startswith("\tdescend(3);\t")
    assert lines[line_of("wrapped")].endswith("éé…")
    assert len(lines[line_of("wrapped")]) < 1000


def test_special_and_huge_files_are_not_read(own_shop):
    def remark():
        stock = own_shop.function("stock")
        assert (stock["source"]["state"], costs(stock)) == ("missing", STOCK)
        own_shop.source.unlink()
        return stock["source"]["remark"]

    os.truncate(own_shop.source, 1 << 36)
    assert "larger than the limit of 64 MiB" in remark()
    own_shop.binary.unlink()
    os.mkfifo(own_shop.binary)
    os.mkfifo(own_shop.source)
    assert "not a regular file" in remark()
    own_shop.source.symlink_to("/dev/zero")
    assert "not a regular file" in remark()


def test_code_without_lines_says_so(tmp_path):
    shop = Shop(tmp_path, SHOP, "-g0")
    assert costs(shop.function("descend")) == {0: (400, 400)}
    assert "build shop with -g" in shop.text("descend")


def test_a_callgrind_run_is_listed(shop, tmp_path):
    output = tmp_path / "callgrind.out"
    run("valgrind", "--tool=callgrind", f"--callgrind-out-file={output}", shop.binary)
    (descend,) = json.loads(cairn("list", "--json", "^descend$", output).stdout)["functions"]
    annotated = run("callgrind_annotate", "--auto=no", output, shop.source).stdout.splitlines()
    for comment in ("in descend", "recursion"):
        (theirs,) = (line for line in annotated if line.endswith(f"/* {comment} */"))
        assert costs(descend)[line_of(comment)][1] == int(theirs.split()[0])
