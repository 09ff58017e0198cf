"""cairn symbolize: a profile of stripped code gets its names later, where the program is absent."""

import gzip
import http.server
import json
import os
import re
import resource
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ROOT, Profile, cairn, compile_program, record, run
from test_locks import await_snapshot, locks_of, running
from test_symbols import build_id_of, client_environment, debuginfod, serving

SOURCE = ROOT / "tests/fixtures/symbols/depot.cpp"
HEAP_ALONE = ["--cpu", "off"]


@dataclass
class Release:
    """A program that ran at one path with and without its symbols, and is gone from there."""

    whole: Path
    debug: Path
    build_id: str
    named: Profile
    bare: Profile


def make_release(folder, *flags, recording=HEAP_ALONE):
    program = compile_program(SOURCE, folder / "depot", *flags)
    kept = folder / "kept"
    kept.mkdir()
    whole, debug = Path(shutil.copy(program, kept / "unstripped")), kept / "symbols"
    run("objcopy", "--only-keep-debug", program, debug)
    named = Profile(record(folder, program, flags=recording).path.rename(folder / "named.cairn"))
    run("strip", program)
    bare = record(folder, program, flags=recording)
    program.unlink()
    return Release(whole, debug, build_id_of(whole), named, bare)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return make_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def profile(release, tmp_path):
    (tmp_path / "inbox").mkdir()
    return Profile(Path(shutil.copy(release.bare.path, tmp_path / "inbox")))


def views(profile):
    """All that depends on names, and not on the timing of a run."""
    report = profile.report()
    by_line = cairn("top", "--json", "-n", 0, "--by", "line", "--cum", profile.path).stdout
    return {
        "lines": json.loads(by_line)["rows"],
        "stacks": profile.stacks("allocs", "--keep-wrappers"),
        "places": profile.top("--metric", "bytes"),
        "findings": {
            (finding["kind"], finding["name"])
            for finding in report["findings"]
            if finding["kind"] != "growth"  # which only a slow run earns
        },
        "notes": [note for note in report["warnings"] if "symbol" in note],
    }


def figures(profile):
    """All that does not."""
    by_names = ("places", "findings", "warnings", "holders", "waiting", "locks")
    return {key: value for key, value in profile.report().items() if key not in by_names}


@pytest.mark.quick
def test_the_result_equals_a_recording_with_symbols(release, profile):
    (note,) = views(profile)["notes"]
    assert "'cairn symbolize FILE PATH'" in note
    before = figures(profile)
    result = cairn("symbolize", profile.path, release.debug)
    assert re.search(r"^depot: names and lines for \d+ places", result.stderr, re.MULTILINE)

    after = views(profile)
    assert after == views(release.named)
    assert ("reallocs", "append_records") in after["findings"]
    assert after["places"]["stock"] == 4 << 20  # past xmalloc
    assert after["places"]["add_label"] > 1_000_000  # inlined, and past std::map
    assert figures(profile) == before
    assert "no function" in cairn("list", r"depot\+0x", profile.path, status=1).stderr

    content = profile.path.read_bytes()
    assert "is unchanged" in cairn("symbolize", profile.path, release.debug).stderr
    assert profile.path.read_bytes() == content


@pytest.mark.parametrize("place", ["unstripped", "folder", "links", "beside", "server"])
def test_where_symbols_are_found(release, profile, tmp_path, place):
    arguments, store = [tmp_path / "store"], tmp_path / "store"
    store.mkdir()
    if place == "unstripped":
        arguments = ["--symbols", release.whole]
    elif place == "folder":
        (store / "a/b").mkdir(parents=True)
        shutil.copy(release.debug, store / "a/b/any name")
        run("strip", "-o", store / "depot", release.whole)
        os.mkfifo(store / "fifo")
        (store / "loop").symlink_to(".")
        (store / "cut").write_bytes(release.debug.read_bytes()[:2000])
    elif place == "links":
        (store / f"{release.build_id[2:]}.debug").symlink_to(release.debug)
    elif place == "beside":
        arguments = []
        shutil.copy(release.debug, profile.path.parent)
    else:
        arguments = []
        (store / "buildid" / release.build_id).mkdir(parents=True)
        shutil.copy(release.debug, store / "buildid" / release.build_id / "debuginfo")
    with debuginfod(store) as port:
        cairn("symbolize", profile.path, *arguments, env=client_environment(tmp_path, port))
    assert views(profile) == views(release.named)


def test_lines_and_then_inlined_calls_come_as_their_files_do(tmp_path):
    release = make_release(tmp_path, "-gsplit-dwarf", "-gdwarf-4")
    (unit,) = tmp_path.glob("*.dwo")
    run("dwp", "-o", tmp_path / "kept/any.dwp", unit)
    unit.unlink()
    names = tmp_path / "kept/names"
    run("strip", "--strip-debug", "-o", names, release.whole)
    profile = release.bare

    assert "depot: names for" in cairn("symbolize", profile.path, names).stderr
    assert "stock" in profile.top()
    result = cairn("symbolize", profile.path, release.debug)
    assert "depot: lines for" in result.stderr
    assert "depot: inlined calls may be missing" in result.stderr
    cairn("symbolize", profile.path, tmp_path / "kept")
    assert views(profile) == views(release.named)
    cairn("symbolize", profile.path, names)
    assert views(profile) == views(release.named)


def test_another_build_is_never_used(release, profile, tmp_path):
    other = tmp_path / "depot"
    note = tmp_path / "note"
    run("objcopy", "-Obinary", "-j.note.gnu.build-id", release.whole, note)
    note.write_bytes(note.read_bytes()[:-4] + b"else")
    run("objcopy", f"--update-section=.note.gnu.build-id={note}", release.whole, other)
    content = profile.path.read_bytes()
    message = " ".join(cairn("symbolize", profile.path, other, status=1).stderr.split())
    assert f"no debug file was found for build id {release.build_id}" in message
    assert f"{other} is not a build that ran: its build id is {build_id_of(other)}" in message
    assert profile.path.read_bytes() == content


def test_a_server_that_refuses_is_named(profile, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment = client_environment(tmp_path, closed.getsockname()[1])
        assert (
            "did not answer" in cairn("symbolize", profile.path, status=1, env=environment).stderr
        )


def test_without_a_build_id_nothing_is_guessed(tmp_path):
    program = compile_program(SOURCE, tmp_path / "depot", "-Wl,--build-id=none")
    whole = shutil.copy(program, tmp_path / "whole")
    run("strip", program)
    profile = record(tmp_path, program, flags=HEAP_ALONE)
    assert "-Wl,--build-id" in views(profile)["notes"][0]
    shutil.copy(whole, program)
    assert "has no build id" in cairn("symbolize", profile.path, whole, status=1).stderr
    assert "stock" not in profile.top()


def test_globals_that_hold_memory_get_their_names(tmp_path):
    release = make_release(tmp_path, recording=[*HEAP_ALONE, "--holders"])
    assert "crates" not in cairn("holders", release.bare.path).stdout
    cairn("symbolize", release.bare.path, release.debug)
    assert re.search(r"4\.0 MiB.* crates\+0x8", cairn("holders", release.bare.path).stdout)


def test_locks_get_their_names(tmp_path):
    whole = compile_program(SOURCE.with_name("turnstile.c"), tmp_path / "whole")
    run("strip", "-o", tmp_path / "turnstile", whole)
    with running(tmp_path, tmp_path / "turnstile") as recording:
        profile = await_snapshot(
            recording,
            lambda locks: any("turnstile+0x" in (row["lock"] or "") for row in locks["holders"]),
        )
    cairn("symbolize", profile.path, whole)
    assert "hall.gates[1]" in [row["lock"] for row in locks_of(profile)["holders"]]


def test_several_profiles_and_a_copy(release, profile, tmp_path):
    copy, second = Profile(tmp_path / "copy"), Profile(tmp_path / "second.cairn")
    content = profile.path.read_bytes()
    second.path.write_bytes(content)
    cairn("symbolize", "-o", copy.path, profile.path, release.debug)
    assert profile.path.read_bytes() == content
    cairn("symbolize", "-o", copy.path, profile.path, second.path, status=2)
    cairn("symbolize", profile.path, second.path, release.debug)
    assert profile.path.read_bytes() == second.path.read_bytes() == copy.path.read_bytes()


def test_links_and_modes_are_kept(release, profile, tmp_path):
    profile.path.chmod(0o640)
    link = tmp_path / "link.cairn"
    link.symlink_to(profile.path)
    cairn("symbolize", link, release.debug)
    assert link.is_symlink()
    assert profile.path.stat().st_mode & 0o777 == 0o640
    assert "stock" in profile.top()


def test_a_failed_write_leaves_the_profile(release, profile):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    content = profile.path.read_bytes()
    result = cairn("symbolize", profile.path, release.debug, status=1, preexec_fn=limit_files)
    assert "is unchanged: cannot write" in result.stderr
    assert profile.path.read_bytes() == content
    assert list(profile.path.parent.iterdir()) == [profile.path]


def test_a_profile_that_is_saved_meanwhile_is_not_overwritten(release, profile, tmp_path):
    """As by a recording that goes on. Here it happens while the symbols are downloaded."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            Path(shutil.copy(release.named.path, tmp_path)).rename(profile.path)
            self.send_response(200 if release.build_id in self.path else 404)
            self.end_headers()
            self.wfile.write(release.debug.read_bytes())

    with serving(Handler) as port:
        environment = client_environment(tmp_path, port)
        result = cairn("symbolize", profile.path, status=1, env=environment)
    assert "another program has written it" in result.stderr
    assert profile.path.read_bytes() == release.named.path.read_bytes()


def add_unknown_field(path):
    content = path.read_bytes()
    message = subprocess.check_output(["zstd", "-dc"], input=content) + b"\xf8\xff\x01\x01"
    command = ["zstd", "-c", f"--stream-size={len(message)}"]
    path.write_bytes(content[:20] + subprocess.check_output(command, input=message))


def compress(path):
    path.write_bytes(gzip.compress(path.read_bytes()))


@pytest.mark.parametrize(
    ("change", "cause"), [(add_unknown_field, "a newer Cairn"), (compress, "is compressed")]
)
def test_what_cannot_be_written_back_needs_a_copy(release, profile, tmp_path, change, cause):
    change(profile.path)
    content = profile.path.read_bytes()
    assert cause in cairn("symbolize", profile.path, release.debug, status=1).stderr
    cairn("symbolize", "-o", tmp_path / "copy", profile.path, release.debug)
    assert "stock" in Profile(tmp_path / "copy").top()
    assert profile.path.read_bytes() == content


def test_bad_input_gives_one_line(release, profile, tmp_path):
    (tmp_path / "folded").write_text("main;work 3\n")
    for arguments, cause in [
        ([tmp_path / "folded"], "from another tool"),
        ([tmp_path / "missing.cairn"], "No such file"),
        ([profile.path, tmp_path / "missing"], "No such file"),
        ([profile.path, SOURCE], "no program, debug file or folder"),
    ]:
        (message,) = cairn("symbolize", *arguments, status=1).stderr.splitlines()
        assert cause in message
    assert profile.path.read_bytes() == release.bare.path.read_bytes()


@pytest.mark.parametrize("name", ["version-1", "version-1-timeline"])
def test_a_released_file_keeps_all_its_figures(tmp_path, name):
    old, new = Profile(ROOT / f"tests/fixtures/profiles/{name}.cairn"), Profile(tmp_path / "new")
    shutil.copy(old.path, new.path)
    assert "newer" not in cairn("symbolize", new.path, status=None).stderr
    assert "Saved" in cairn("symbolize", "-o", new.path, new.path, status=None).stderr
    assert figures(new) == figures(old)


def test_the_note_names_the_package_and_the_server(tmp_path):
    """sqlite3's library is stripped. A brief run would not have the package looked up."""
    profile = record(
        tmp_path,
        *("sqlite3", ":memory:", ".system sleep 0.1", "select length(randomblob(9000000))"),
        flags=[*HEAP_ALONE, "--no-children"],
        env={"PATH": os.environ["PATH"]},
    )
    notes = json.loads(cairn("top", "--json", "--keep-wrappers", profile.path).stdout)["warnings"]
    (note,) = (note for note in notes if "symbols" in note)
    assert re.search(
        r"install libsqlite3-0-dbgsym \(or set DEBUGINFOD_URLS=https://debuginfod\.(debian|ubuntu)"
        r"\.\w+\) and run 'cairn symbolize FILE'",
        note,
    ), note
