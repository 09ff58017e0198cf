"""The file format, by a writer that follows only cairn.proto, and files that break it."""

import os
import resource
import struct
import subprocess

import pytest

from harness import CAIRN, ROOT, Profile, cairn, run

MAGIC = b"\x5c\x2a\x4d\x18\x0c\x00\x00\x00cairn\x00\r\n"
READERS = [["report"], ["top"], ["tree"], ["export", "--format", "folded"], ["html", "-o", "-"]]


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def number(field, value):
    return varint(field << 3) + varint(value)


def blob(field, content):
    return varint(field << 3 | 2) + varint(len(content)) + content


def column(field, values):
    return blob(field, b"".join(map(varint, values)))


def deltas(field, values):
    steps = [value - before for before, value in zip([0, *values], values, strict=False)]
    return column(field, [2 * step if step >= 0 else -2 * step - 1 for step in steps])


def message(leaf=b"grow", parent_of_leaf=1):
    """One process, in which main holds 24 bytes and its callee 1,000. Some columns are left out."""
    strings = [b"", b"app", b"glibc", b"main", leaf, b"peak"]
    return b"".join(
        [
            *(blob(1, text) for text in strings),
            column(2, [1, 4]),
            number(7, 1),
            blob(12, deltas(1, [3, 4]) + deltas(2, [3, 4])),
            blob(13, deltas(1, [0, 1]) + column(2, [0, 4])),
            blob(14, column(1, [0, 0]) + deltas(3, [0, 1]) + column(4, [1, 1])),
            blob(15, column(1, [0, 1, parent_of_leaf]) + column(2, [0, 1, 2])),
            blob(16, deltas(1, [77]) + column(3, [1]) + column(4, [4]) + column(6, [2])),
            blob(17, deltas(1, [0]) + deltas(2, [77]) + column(3, [1])),
            blob(18, deltas(1, [0, 0]) + deltas(2, [2, 1])),
            blob(19, number(1, 5) + number(2, 1) + column(3, [1000, 24])),
        ]
    )


def packed(content, *flags, version=1):
    command = ["zstd", f"--stream-size={len(content)}", *flags]
    frame = subprocess.run(command, input=content, capture_output=True, check=True).stdout
    return MAGIC + struct.pack("<I", version) + frame


@pytest.fixture(name="path")
def good_profile(tmp_path):
    path = tmp_path / "a ü.cairn"
    path.write_bytes(packed(message()))
    return path


def assert_one_line(result, cause):
    assert not result.stdout
    assert result.stderr.startswith("cairn: ") and result.stderr.count("\n") == 1
    assert cause in result.stderr


@pytest.mark.quick
def test_version_1_opens(path):
    assert Profile(path).stacks("peak") == {("main",): 24, ("main", "grow"): 1000}
    assert Profile(path).report()["processes"][0]["pid"] == 77


def test_fields_of_a_later_release_are_ignored(path):
    path.write_bytes(packed(message() + blob(99, b"new") + number(100, 1)))
    assert Profile(path).report()["peak_bytes"] == 1024


def test_a_column_may_be_unpacked_or_in_pieces(path):
    values = number(3, 1000) + column(3, []) + column(3, [24])
    metric = blob(19, number(1, 5) + number(2, 1) + column(3, [1000, 24]))
    path.write_bytes(packed(message().replace(metric, blob(19, number(1, 5) + values))))
    assert Profile(path).stacks("peak") == {("main",): 24, ("main", "grow"): 1000}


def test_a_warning_of_no_known_kind_proves_no_budget(path):
    path.write_bytes(packed(message() + column(10, [1])))
    cairn("check", "--max", "peak=1MiB", path, status=1)
    path.write_bytes(packed(message() + column(10, [1]) + column(40, [8])))
    cairn("check", "--max", "peak=1MiB", path)


def note(kind, gaps, subject=0):
    return b"".join(map(column, (10, 40, 43, 44, 45), ([1], [gaps], [kind], [subject], [0])))


def test_a_note_of_a_later_kind_counts_by_its_gaps(path, tmp_path):
    path.write_bytes(packed(message() + note(2**31 + 5, gaps=8)))
    cairn("check", "--max", "peak=1MiB", path)
    path.write_bytes(packed(message() + note(2**31 + 5, gaps=1)))
    cairn("merge", "-o", tmp_path / "sum.cairn", path, path)
    assert Profile(tmp_path / "sum.cairn").report()["warnings"].count("app") == 1
    cairn("check", "--max", "peak=1MiB", tmp_path / "sum.cairn", status=1)


@pytest.mark.parametrize(
    ("notes", "cause"),
    [
        (note(1, 1, subject=99), "is not a string"),
        (note(1, 1) + column(43, [1]), "differ in length"),
    ],
)
def test_a_damaged_note_is_refused(path, notes, cause):
    path.write_bytes(packed(message() + notes))
    assert_one_line(cairn("report", path, status=1), cause)


def test_the_schema_describes_the_message():
    schema = ROOT / "src" / "profile"
    command = ["protoc-c", f"--proto_path={schema}", "--decode=cairn.Profile", "cairn.proto"]
    text = subprocess.run(command, input=message(), capture_output=True, check=True).stdout
    assert b"values: 1000" in text and b"pid: 77" in text


BOMB = b"\x28\xb5\x2f\xfd\xe4" + struct.pack("<Q", 1 << 40) + b"\x03\x00\x10\x00" + bytes(4)
BAD_FILES = {
    "empty": (lambda good: b"", "is empty"),
    "text": (lambda good: b"some notes\n", "not a Cairn profile"),
    "other zstd": (lambda good: good[20:], "not a Cairn profile"),
    "cut in the header": (lambda good: good[:11], "cut short"),
    "cut": (lambda good: good[:-9], "cut short"),
    "changed": (lambda good: good[:-1] + bytes([good[-1] ^ 1]), "damaged"),
    "longer": (lambda good: good + good, "bytes follow its end"),
    "newer": (lambda good: packed(b"anything", version=2), "version 2"),
    "no checksum": (lambda good: packed(message(), "--no-check"), "checksum"),
    "not protobuf": (lambda good: packed(b"\xff" * 40), "not a Profile message"),
    "half a number": (lambda good: packed(message() + blob(2, b"\x80")), "not a Profile message"),
    "parent out of range": (lambda good: packed(message(parent_of_leaf=3)), "Stacks.parent"),
    "no parent": (lambda good: packed(message(parent_of_leaf=0)), "stack 2"),
    "repeated string": (lambda good: packed(message(leaf=b"main")), "string 4"),
    "zero byte": (lambda good: packed(message(leaf=b"a\0b")), "string 4"),
    "bomb": (lambda good: good[:20] + BOMB, "limit of 1 GiB"),
}


@pytest.mark.quick
@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_gives_one_line(path, kind):
    spoil, cause = BAD_FILES[kind]
    path.write_bytes(spoil(path.read_bytes()))
    for reader in READERS:
        result = cairn(*reader, path, status=1)
        assert_one_line(result, cause)
        assert str(path) in result.stderr


@pytest.mark.parametrize("gaps", [[], [2], [2**32 - 1], [0, 0]])
def test_gaps_must_lead_to_rows(path, gaps):
    path.write_bytes(packed(message() + blob(19, number(1, 4) + column(3, [9]) + column(4, gaps))))
    assert_one_line(cairn("report", path, status=1), "one value for each row")


def test_what_is_no_file_gives_one_line(tmp_path):
    assert_one_line(cairn("report", tmp_path, status=1), "Is a directory")
    assert_one_line(cairn("report", tmp_path / "gone\n", status=1), "No such file")
    assert_one_line(cairn("report", "/dev/zero", status=1), "not a Cairn profile")
    assert_one_line(cairn("report", cwd=tmp_path, status=1), "no *.cairn file")


def test_names_stay_text(path):
    path.write_bytes(packed(message(leaf=b'a;b\n\x1b[2J"\xff\xc2\x9b\xc3\xa9')))
    for reader in [*READERS, ["top", "--by", "file"], ["top", "--by", "thread"], ["top", "--json"]]:
        lines = cairn(*reader, path).stdout.split("\n")
        assert all(line.isprintable() for line in lines)
    assert Profile(path).report()["command"][1] == 'a;b\n\\x1b[2J"\\xff\\xc2\\x9bé'
    assert ("main", 'a\\x3bb\\x0a\\x1b[2J"\\xff\\xc2\\x9bé') in Profile(path).stacks("peak")


def test_the_newest_profile_is_the_default(path):
    older = path.with_name("z.cairn")
    older.write_bytes(b"")
    os.utime(older, (1, 1))
    path.with_name("folder.cairn").mkdir()
    assert cairn("top", cwd=path.parent).stderr == f"Reading {path.name}\n"


FOLDED = "main 24\nmain;grow 1000\n"


def export(path, output, **options):
    return cairn("export", "--format", "folded", "-o", output, path, **options)


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(path):
    output = path.with_name("out")
    output.write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    assert_one_line(export(path, output, status=1, preexec_fn=limit_file_size), "File too large")
    assert output.read_text() == "old"
    assert set(path.parent.iterdir()) == {path, output}


def test_an_unwritable_output_gives_one_line(path):
    assert_one_line(export(path, path.parent, status=1), "it names a folder")
    assert_one_line(export(path, path.parent / "gone" / "out", status=1), "No such file")
    assert_one_line(export(path, "/dev/full", status=1), "No space left")
    for reader in READERS:
        result = run("sh", "-c", '"$@" >/dev/full', "sh", CAIRN, *reader, path, status=1)
        assert_one_line(result, "cannot write the standard output: No space left")


def test_links_are_followed_and_modes_kept(path):
    link, target = path.with_name("link"), path.with_name("target")
    link.symlink_to("target")
    export(path, link, umask=0o027)
    assert link.is_symlink() and target.read_text() == FOLDED
    assert target.stat().st_mode & 0o777 == 0o640
    target.chmod(0o600)
    export(path, link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600


def test_fifos_and_descriptors_are_written_in_place(path):
    fifo, log = path.with_name("fifo"), path.with_name("log")
    os.mkfifo(fifo)
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        export(path, fifo)
        assert reader.read() == FOLDED and fifo.is_fifo()
    log.write_text("before\n")
    script = '"$0" export --format folded -o /dev/stdout "$1" >>"$2"'
    run("sh", "-c", script, CAIRN, path, log)
    assert log.read_text() == "before\n" + FOLDED
