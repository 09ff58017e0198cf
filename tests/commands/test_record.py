"""`cairn record` with bad input, odd surroundings and a program that damages its own report."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from harness import CAIRN, TIMEOUT_SECONDS, Profile, cairn, record, run
from live import Live, LiveRecording, install, recorder_behind

OLD = b"an older file"


def the_one_line(result):
    assert re.fullmatch(r"cairn: .+\n", result.stderr)
    return result.stderr


@pytest.fixture
def output(tmp_path):
    """An existing file, alone in its folder, that the test must leave so."""
    (tmp_path / "out").mkdir()
    path = tmp_path / "out/old.cairn"
    path.write_bytes(OLD)
    yield path
    assert path.read_bytes() == OLD
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("program", "status", "advice"),
    [
        ("no-such-program", 127, "PATH"),
        ("./absent", 127, "no such program"),
        ("local-script", 127, "write ./local-script"),
        ("./local-script", 127, "interpreter"),
        ("./text", 126, "executable file"),
        ("./out", 126, "executable file"),
    ],
)
def test_program_that_cannot_run(program, status, advice, output, tmp_path):
    (tmp_path / "text").write_text("true\n")
    (tmp_path / "local-script").write_text("#!/bin/sh\r\n")
    (tmp_path / "local-script").chmod(0o755)
    line = the_one_line(cairn("record", "-o", output, program, status=status, cwd=tmp_path))
    assert program in line
    assert advice in line


@pytest.mark.parametrize("path", ["absent/x.cairn", ".", "/proc/x.cairn", "x" * 300])
def test_unwritable_output_is_found_first(path, tmp_path):
    result = cairn("record", "-o", path, "touch", "ran", status=125, cwd=tmp_path)
    assert path in the_one_line(result)
    assert list(tmp_path.iterdir()) == []


def test_unwritable_folder_is_found_first():
    result = cairn("record", "echo", "ran", status=125, cwd="/proc")
    assert "-o" in the_one_line(result)
    assert result.stdout == ""


def test_file_size_limit(output):
    result = run("sh", "-c", 'ulimit -f 1; "$0" record -o "$1" true', CAIRN, output, status=125)
    assert "ulimit -f" in the_one_line(result)


@pytest.mark.parametrize("name", ["with space", "größe-测试", "a:b$LIB'"])
def test_odd_paths(name, puppet, tmp_path):
    folder = tmp_path / name
    command = install(folder)
    program = shutil.copy(puppet, folder / name.strip("'"))
    os.symlink(program, tmp_path / "plain")
    profile = Profile(folder / f"{name}.cairn")
    script = '"$0" hold 1 && env -i "$1" clearenv spawn "hold 10" system "hold 100"'
    words = ["sh", "-c", script, program, tmp_path / "plain"]
    assert run(command, "record", "-q", "-o", profile.path, *words).stderr == ""
    assert profile.total("bytes", "marked_site") == 111
    assert name.strip("'") in [row["name"] for row in profile.report()["processes"]]


@pytest.mark.quick
def test_default_name_and_summary(puppet, tmp_path):
    result = cairn("record", puppet, "hold", 3 << 20, "say", "exit", 7, status=7, cwd=tmp_path)
    name = f"puppet.{result.stdout.split()[0]}.cairn"
    assert [path.name for path in tmp_path.iterdir()] == [name]
    for text in ("exit 7", "3.0 MiB", "marked_site", f"Saved {name}"):
        assert text in result.stderr


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&-", "<&- >&- 2>&-"])
def test_closed_streams_stay_closed(closed, tmp_path):
    """The last process outlives the program for long enough that Cairn has something to say."""
    look = 'for n in 0 1 2 3 4 5 6 7 8 9; do [ -e /proc/$$/fd/$n ] && open="$open $n"; done'
    script = f"{look}; echo $open > $0; (sleep 0.7; exec touch late) &"
    shell = ["sh", "-c", f'"$@" {closed}', "sh"]
    run(*shell, "sh", "-c", f"{look}; echo $open > alone", cwd=tmp_path)
    run(*shell, CAIRN, "record", "-o", "x.cairn", "sh", "-c", script, "recorded", cwd=tmp_path)
    assert (tmp_path / "recorded").read_text() == (tmp_path / "alone").read_text()
    rows = Profile(tmp_path / "x.cairn").report()["processes"]
    assert all(row["heap_seen"] for row in rows)
    assert rows[-1]["name"] == "touch"


def test_closing_stdout_is_seen_at_once(puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "close", 1, "wait", stderr=subprocess.DEVNULL) as live:
        assert not live.read_more()
        live.send()
        live.finish()


def test_closing_another_descriptor_is_seen_at_once(puppet, tmp_path):
    near, far = socket.socketpair()
    steps = ["close", far.fileno(), "wait"]
    with near, far, LiveRecording(tmp_path, puppet, *steps, pass_fds=[far.fileno()]) as live:
        far.close()
        near.settimeout(TIMEOUT_SECONDS)
        assert near.recv(1) == b""
        live.send()
        live.finish()


@pytest.mark.parametrize("descriptor", [1, 5])
def test_output_to_a_descriptor(descriptor, puppet, tmp_path):
    script = f'"$0" record -q -o /dev/fd/{descriptor} "$1" hold 5 {descriptor}>&1 | cat > x.cairn'
    run("sh", "-c", script, CAIRN, puppet, cwd=tmp_path)
    assert Profile(tmp_path / "x.cairn").total("bytes", "marked_site") == 5


@pytest.fixture
def slow_symbols(puppet, tmp_path):
    """A program without debug information, and a server for it that answers when it is closed."""
    run("strip", "--strip-debug", "-o", tmp_path / "stripped", puppet)
    with socket.create_server(("127.0.0.1", 0)) as server:
        environment = {
            "PATH": os.defpath,
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "DEBUGINFOD_TIMEOUT": "600",
        }
        yield [tmp_path / "stripped", "hold", 5], server, environment


def test_progress_on_a_terminal(slow_symbols, tmp_path):
    command, server, environment = slow_symbols
    with LiveRecording(tmp_path, *command, env=environment, terminal=True) as live:
        live.expect(r"cairn: reading symbols.*, \d+ s")
        server.close()
        assert live.finish().endswith("\r\033[K")
    assert live.profile.total("bytes", "marked_site") == 5


def test_ctrl_c_skips_slow_symbols(slow_symbols, tmp_path):
    command, _, environment = slow_symbols
    with LiveRecording(tmp_path, *command, env=environment, terminal=True) as live:
        live.expect("Ctrl-C skips")
        live.send("\x03")
        live.finish()
    report = live.profile.report()
    assert report["allocated_bytes"] == 5
    assert any("no names" in warning for warning in report["warnings"])


def test_no_progress_on_a_pipe(slow_symbols, tmp_path):
    command, _, environment = slow_symbols
    environment |= {"DEBUGINFOD_TIMEOUT": "2", "DEBUGINFOD_RETRY_LIMIT": "0"}
    assert record(tmp_path, *command, flags=["-q"], env=environment).recording.stderr == ""


@pytest.mark.parametrize("byte", [0, 0x55, 0xFF, -1])
@pytest.mark.parametrize("part", ["ring", "control", "all"])
@pytest.mark.parametrize("before", [0, 200_000], ids=["at_once", "later"])
def test_program_overwrites_shared_memory(before, part, byte, puppet, tmp_path):
    steps = ["churn", before, "scribble", part, byte, "churn", 200_000, "spawn", "say", "exit", 3]
    profile = record(tmp_path, puppet, *steps, status=3)
    assert re.fullmatch(r"\d+ \d+\n", profile.recording.stdout)
    # Junk does no harm in a ring that has been read to its end.
    if part != "ring" or profile.total("allocs", "marked_site") != before + 200_000:
        assert "overwrote" in profile.recording.stderr


def test_nothing_is_left_behind(puppet, tmp_path):
    """Neither while it runs nor afterwards does anything of Cairn's have a name."""
    (tmp_path / "tmp").mkdir()
    environment = {"PATH": os.defpath, "TMPDIR": str(tmp_path / "tmp")}
    with Live(CAIRN, "record", puppet, "say", "wait", cwd=tmp_path, env=environment) as live:
        for pid in *live.pids(), live.pid, recorder_behind(live.pid):
            with open(f"/proc/{pid}/maps") as maps:
                shared = [line.split()[5] for line in maps if line.split()[1] == "rw-s"]
            assert shared
            assert all(name.startswith(("/memfd:", "anon_inode:", "/dev/zero")) for name in shared)
        assert list(tmp_path.rglob("*")) == [tmp_path / "tmp"]
        live.send()
        live.finish()
    assert sorted(path.suffix for path in tmp_path.rglob("*")) == ["", ".cairn"]


def test_a_fifo_without_a_reader_can_be_given_up(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    run("timeout", "-s", "TERM", "2", CAIRN, "record", "-o", tmp_path / "fifo", "true", status=124)
