"""What the tree of holders says about programs whose answers are known."""

import json
import random
import re
import tempfile
from pathlib import Path

import pytest

from harness import CAIRN, PROGRAMS, ROOT, cairn, compile_program, record, run
from live import Live, wait_until

SCENARIOS = ROOT / "tests" / "scenarios"
HOLDERS = ("--holders", "--cpu", "off", "--wall", "off")
ITEMS = 100 * 1000  # the bytes of the items in one container


def read_tree(path, *options):
    return json.loads(cairn("holders", "--json", "--threshold", 0, *options, path).stdout)


def tree_at_exit(folder, program):
    profile = record(folder, program, flags=HOLDERS)
    tree = read_tree(profile.path, "--at", "end")
    assert tree["total"] == sum(profile.stacks("leaked").values())
    return tree


def child(node, *names):
    """Follows a path of names, in which a shared holder has the list of those that share it."""
    for name in names:
        found = [each for each in node["children"] if each["name"] == name]
        assert len(found) == 1, (name, [each["name"] for each in node["children"]])
        node = found[0]
    return node


def shared(*holders):
    return f"[shared by {', '.join(holders)}]"


def depth(node):
    return 1 + max(map(depth, node["children"]), default=0)


CONTAINERS = PROGRAMS / "held_by_containers.cpp"


@pytest.fixture(scope="module")
def containers(tmp_path_factory):
    program = tmp_path_factory.mktemp("containers") / "p"
    return compile_program(CONTAINERS, program, "-std=c++17", "-O1")


@pytest.mark.parametrize(
    "command", ["", "g++ -gdwarf-4 -fdebug-types-section", "clang++", "clang++ -stdlib=libc++"]
)
def test_containers_read_as_they_were_written(tmp_path, containers, command):
    program = containers
    if command:
        compiler, *flags = [*command.split(), "-std=c++17", "-O0"]
        program = compile_program(CONTAINERS, tmp_path / "p", *flags, compiler=compiler)
    store = child(tree_at_exit(tmp_path, program)["root"], "store")
    assert (store["type"], Path(store["file"]).name) == ("Store*", CONTAINERS.name)

    counted = {
        ".list": "list<Item>",
        ".vector": "vector<Item>",
        ".deque": "deque<Item>",
        ".queue": "queue<Item>",
        ".map": "map<int, Item>",
        ".multimap": "multimap<char, Item>",
        ".set": "set<Item>",
        ".unordered_map": "unordered_map<long, Item>",
        ".unordered_set": "unordered_set<Item, ItemHash>",
        ".variants": "vector<variant<long, Item>>",
        ".made_shared": "vector<shared_ptr<Item>>",
        ".adopted": "vector<shared_ptr<Item>>",
        ".taken": "vector<Item*>",
    }
    for name, type_name in counted.items():
        assert (child(store, name)["type"], child(store, name)["elements"]) == (type_name, 100)
    for name in [*counted, ".forward_list", ".optionals", ".array"]:
        (data,) = child(store, name)["children"]
        assert (data["name"], data["value"], data["blocks"]) == (".data", ITEMS, 100), name

    assert child(store, ".shapes", ".outline", ".data")["value"] == ITEMS
    assert child(store, ".top", ".icon", ".data")["value"] == ITEMS
    assert child(store, ".cache", ".recent", ".data")["value"] == ITEMS
    assert child(store, ".by_name", "[value]")["value"] == ITEMS
    assert child(store, ".twice", shared(".by_age", ".by_size"), ".data")["value"] == ITEMS
    for name in (".observers", ".borrowed", ".popped"):
        assert child(store, name)["blocks"] == 1


def test_paths_lead_through_the_blocks_that_a_child_has_inherited(tmp_path, containers):
    """The child puts 50 items into each container, among as many of its parent's."""
    profile = record(tmp_path, containers, "fork", flags=HOLDERS, status=None)
    store = child(read_tree(profile.path, "--at", "end")["root"], "store")
    names = "list vector deque forward_list map set unordered_map made_shared adopted variants"
    for name in names.split():
        assert child(store, f".{name}", ".data")["value"] == ITEMS / 2, name
    assert child(store, ".top")["blocks"] == 3 * 50


def move_debug_information_out(program):
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


@pytest.mark.parametrize(
    "build",
    [
        pytest.param("gcc", marks=pytest.mark.quick),
        "clang",
        "-O0",
        "-no-pie",
        "split",
        "debug file",
    ],
)
def test_roots_are_named_and_c_structures_are_followed(tmp_path, build):
    flags = {"-O0": ["-O0"], "-no-pie": ["-no-pie"], "split": ["-gsplit-dwarf"]}.get(build, [])
    compiler = "clang" if build == "clang" else "gcc"
    source = PROGRAMS / "held_by_roots.c"
    program = compile_program(source, tmp_path / "p", *flags, compiler=compiler)
    if build == "debug file":
        move_debug_information_out(program)
    root = tree_at_exit(tmp_path, program)["root"]

    job = child(root, "own_job")
    assert (job["kind"], job["function"], job["type"]) == ("local", "work", "job*")
    assert child(job, ".log")["value"] == 2 * 80_000
    assert child(root, "scratch")["value"] == 2 * 70_000
    assert child(root, "last_words")["value"] == 30_000  # beyond a signal's frame
    assert child(root, "remember::memo")["value"] == 90_000
    assert child(root, "[own mappings]")["value"] == 40_000
    assert child(root, "document", ".lines")["value"] == 400_000

    assert child(root, "chain", ".text")["value"] == 100_000
    assert depth(child(root, "chain")) == 2
    for name, size in (("first_list", 200_000), ("second_list", 300_000)):
        assert child(root, name, shared(".head", ".tail"), ".text")["value"] == size

    assert child(root, shared("one_name", "another_name"))["value"] == 50_000
    # An interior pointer, a double and an integer also have this block's address.
    assert child(root, "buffer")["value"] == 60_000
    # Only one block from that line has a pointer with a type.
    assert child(root, "untyped_jobs", ".log")["value"] == 500_000


def test_damaged_debug_information_loses_no_block(tmp_path, containers):
    sections = run("objdump", "-h", containers).stdout
    size, offset = re.search(r"\.debug_info +(\w+) +\w+ +\w+ +(\w+)", sections).groups()
    generator = random.Random(1)
    for _ in range(4):
        contents = bytearray(containers.read_bytes())
        for _ in range(200):
            contents[int(offset, 16) + generator.randrange(int(size, 16))] ^= (
                1 << generator.randrange(8)
            )
        (tmp_path / "damaged").write_bytes(contents)
        (tmp_path / "damaged").chmod(0o755)
        assert tree_at_exit(tmp_path, tmp_path / "damaged")["total"] > 20 * ITEMS


def test_lost_blocks_keep_the_type_that_an_earlier_scan_saw(tmp_path):
    program = compile_program(ROOT / "examples" / "word_count.c", tmp_path / "p")
    lost = child(tree_at_exit(tmp_path, program)["root"], "[lost]")
    assert lost["children"][0]["type"] == "char[]"


def test_symbols_name_the_roots_without_debug_information(tmp_path):
    program = compile_program(PROGRAMS / "held_by_roots.c", tmp_path / "p", "-g0")
    tree = tree_at_exit(tmp_path, program)
    assert tree["typed_bytes"] == 0
    root = tree["root"]
    assert child(root, "scratch")["value"] == 2 * 70_000
    assert child(root, "[frame of work]")["value"] == 2 * 80_016
    assert child(root, "chain")["value"] == 124_000
    assert depth(child(root, "chain")) == 2
    assert child(root, "second_list")["value"] == 324_000


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Without its sleeps and most of its orders."""
    folder = tmp_path_factory.mktemp("shop")
    text = (SCENARIOS / "shop.cpp").read_text()
    (folder / "shop.cpp").write_text(text.replace("30000", "3000").replace("i < 50", "i < 1"))
    return compile_program(folder / "shop.cpp", folder / "shop")


def test_the_audit_holds_the_most_in_the_shop(tmp_path, shop):
    tree = tree_at_exit(tmp_path, shop)
    assert min(tree["named_bytes"], tree["typed_bytes"]) > 0.9 * tree["total"]
    book = tree["root"]["children"][0]
    audit = book["children"][0]
    assert (book["name"], book["type"]) == ("book", "Book*")
    assert (audit["name"], audit["type"], audit["elements"]) == (".audit", "deque<string>", 9000)
    assert (audit["allocated_at"]["name"], audit["children"]) == ("make_text", [])
    assert child(book, ".by_id")["type"] == "unordered_map<int, shared_ptr<Order>>"
    assert child(book, ".by_id", ".items")["value"] == 9000 * 80
    assert [each["type"] for each in child(tree["root"], "[lost]")["children"]] == ["Order"]

    focused = read_tree(tmp_path / "test.cairn", "--at", "end", "--focus", "make_text")
    assert child(focused["root"], "book", ".audit")["blocks"] == 9000
    assert child(focused["root"], "book", ".by_id", ".customer")["blocks"] == 9000


def test_vtables_give_types_in_a_stripped_program(tmp_path, shop):
    run("strip", "-o", tmp_path / "stripped", shop)
    profile = record(tmp_path, tmp_path / "stripped", flags=HOLDERS)
    types = read_tree(profile.path, "--at", "end", "--by", "type")["root"]
    assert child(types, "Order")["blocks"] == 9000 + 600


@pytest.mark.parametrize("level", [0, 3])
def test_rust_collections_and_a_moved_local(tmp_path, level):
    options = ["--edition=2021", "-Adead_code", "-g", f"-Copt-level={level}"]
    run("rustc", *options, "-o", tmp_path / "p", SCENARIOS / "cache.rs")
    tree = tree_at_exit(tmp_path, tmp_path / "p")
    assert min(tree["named_bytes"], tree["typed_bytes"]) > 0.9 * tree["total"]
    server = child(tree["root"], "server")
    assert server["function"] == "cache::serve"
    entries = child(server, ".cache", ".entries")
    assert (entries["type"], entries["elements"]) == ("HashMap<String, Entry>", 8000)
    assert child(entries, "[value]", ".body")["value"] == 8000 * 1000
    assert child(server, ".sessions", ".history")["value"] == 100 * 500
    assert child(tree["root"], "[lost]")["value"] > 190 * 500

    store = child(tree["root"], "cache::STORE")
    names = "vec deque list hash_map hash_set btree_map btree_set options slice boxed counted done"
    for name in names.split():
        (data,) = child(store, f".{name}")["children"]
        assert (data["name"], data["value"]) == (".data", ITEMS), name
    assert child(store, ".tree")["blocks"] == 298
    assert depth(child(store, ".tree")) < 8
    assert child(store, ".inbox")["blocks"] == child(store, ".pending")["blocks"] == 1


def test_the_keyspace_is_the_top_holder_of_redis(tmp_path):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        socket = Path(folder) / "socket"
        options = ["--port", 0, "--unixsocket", socket, "--enable-debug-command", "yes"]
        recorder = [CAIRN, "record", "--cpu", "off", "-o", tmp_path / "all.cairn", "--"]
        with Live(*recorder, "redis-server", *options, "--save", "", cwd=folder) as live:
            wait_until(lambda: run("redis-cli", "-s", socket, "ping", status=None).stdout)
            run("redis-cli", "-s", socket, "debug", "populate", 20_000, "key", 500)
            cairn("snapshot", "--holders", "-o", tmp_path / "now.cairn", live.pid)
    top = read_tree(tmp_path / "now.cairn")["root"]["children"][0]
    assert "server" in top["name"]
    assert top["value"] > 20_000 * 500
    assert top["blocks"] > 3 * 20_000
