"""`cairn record --gdb` and --in-place, and Cairn's commands in gdb."""

import json
import os
import re
import shlex

import pytest

from harness import BUILD, CAIRN, PROGRAMS, ROOT, Profile, cairn, compile_program, run
from live import Live, LiveRecording, install, state_of, wait_until

SITE = "marked_site"
SCRIPT = BUILD / "lib/cairn/libcairn.so-gdb.py"
LINUX = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def environment(folder):
    """Without the user's own settings for gdb."""
    return os.environ | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), "TERM": "dumb"}


def debug(folder, commands, *words, command=CAIRN):
    """Returns all that gdb, the program and the recorder print."""
    result = run(
        *[command, "record", "--gdb", *words],
        input="".join(f"{line}\n" for line in commands),
        cwd=folder,
        env=environment(folder),
    )
    return result.stdout + result.stderr


def documents(output):
    starts = re.finditer(r'\{\s*"metric"', output)
    return [json.JSONDecoder().raw_decode(output, start.start())[0] for start in starts]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_commands_at_a_breakpoint(level, tmp_path):
    program = compile_program(ROOT / "tests/scenarios/phases.c", tmp_path / "phases", level)
    commands = ["set may-call-functions off", "break idle", "run", "backtrace"]
    commands += ["cairn top --json", "cairn top --json --metric peak", "cairn mark 'at rest'"]
    commands += ["cairn snapshot -o 'so far.cairn'", "cairn tree", "backtrace", "kill"]
    output = debug(tmp_path, commands, "-q", "-o", "end.cairn", program)

    now, peak = documents(output)
    assert [(row["name"], row["value"]) for row in now["rows"]] == [("load", 10_000_000)]
    assert peak["total"] == 60_000_000
    assert Profile(tmp_path / "so far.cairn").top("--metric", "live") == {"load": 10_000_000}
    assert re.findall(r"#\d +(?:0x\w+ in )?(\w+)", output) == ["idle", "main"] * 2
    assert "auto-load" not in output
    assert "Python Exception" not in output

    end = Profile(tmp_path / "end.cairn")
    assert [process["name"] for process in end.report()["processes"]] == ["phases"]
    assert end.report()["allocations"] == 1001
    assert end.total("live", "load", "--at", "at rest") == 10_000_000


def test_each_run_is_a_recording(puppet, tmp_path):
    commands = ["cairn top", "run", "break exit", "run hold 20", "run hold 3"]
    output = debug(tmp_path, commands, puppet, "hold", 100, "_exit", 7)
    assert "The program is not being run." in output
    assert output.count("Saved puppet.") == 3
    profiles = {Profile(path).total("leaked", SITE): Profile(path) for path in tmp_path.iterdir()}
    assert sorted(profiles) == [3, 20, 100]
    if LINUX >= (6, 15):
        assert " · exit 7 · " in cairn("report", profiles[100].path).stdout
        assert " · killed by SIGKILL · " in cairn("report", profiles[20].path).stdout


def test_words_stay_text(tmp_path):
    folder = tmp_path / "it's $HERE"
    folder.mkdir()
    words = ["two words", "it's", '"', "", "$(touch made) `touch made`", "*", "a\\b", "a\nb", ">x"]
    name = "-it's; $(touch made).cairn"
    flags = ["-q", f"--output={name}", "--"]
    output = debug(folder, ["run"], *flags, "printf", "<%s>", *words, command=install(folder))
    assert "".join(f"<{word}>" for word in words) in output
    assert sorted(path.name for path in folder.iterdir()) == [name, "cairn", "lib"]
    assert Profile(folder / name).report()["allocations"] > 0


@pytest.mark.quick
def test_timers_never_stop_gdb(puppet, tmp_path):
    commands = ["break exit", "run", "cairn top --json", "continue"]
    output = debug(tmp_path, commands, "--heap=off", "--cpu=timer", puppet, "churn", 10_000_000)
    assert "SIG60" not in output
    assert "exited normally" in output
    [top] = documents(output)
    assert top["metric"] == "cpu"
    assert top["total"] > 0


def test_ctrl_c_belongs_to_gdb(puppet, tmp_path):
    profile, words = Profile(tmp_path / "x.cairn"), [puppet, "hold", 100, "say", "wait", "hold", 20]
    command = [CAIRN, "record", "--gdb", "-o", profile.path, *words]
    with Live(*command, terminal=True, env=environment(tmp_path)) as gdb:
        gdb.expect(r"\(gdb\) ")
        gdb.send("run\n")
        program = int(gdb.expect(r"\n(\d+) \d+\n")[1])
        gdb.send("\x03")
        gdb.expect(r"(?s)received signal SIGINT.*\(gdb\) ")
        assert state_of(program) == "t"

        def is_explained():
            cairn("snapshot", "-o", profile.path, program)
            return "A debugger kept the program stopped" in "".join(profile.warnings())

        wait_until(is_explained)
        gdb.send("continue\n")
        gdb.expect("Continuing")
        gdb.send()
        # gdb and the recorder learn of the exit together, so either may speak first.
        before_prompt = gdb.expect(r"(?s).*?\(gdb\) ")[0]
        assert "exited normally" in before_prompt and "Saved" in before_prompt
    assert profile.total("leaked", SITE) == 120
    assert "not in CPU time" in profile.warnings()[0]


@pytest.mark.needs("ptrace", "sibling")
@pytest.mark.parametrize("setup", [f"source {SCRIPT}", f"add-auto-load-safe-path {SCRIPT}"])
def test_gdb_attached_later(setup, puppet, tmp_path):
    with LiveRecording(tmp_path, puppet, "hold", 100, "say", "wait", "hold", 20) as live:
        commands = ["-iex", setup, "-ex", "cairn top --json", "-ex", "cairn mark attached"]
        result = run("gdb", "-nx", "-batch", *commands, "-p", live.pids()[0])
        live.send()
        live.finish()
    assert [top["total"] for top in documents(result.stdout)] == [100]
    assert live.profile.total("live", SITE, "--at", "attached") == 100
    assert live.profile.total("leaked", SITE) == 120


@pytest.mark.quick
def test_in_place_keeps_the_process(puppet, tmp_path):
    steps = ["say", "wait", "spawn", "hold 5", "exit", 3]
    with LiveRecording(tmp_path, puppet, *steps, flags=["-q", "--in-place"]) as live:
        assert live.pids() == (live.pid, os.getpid())
        assert sorted(os.listdir(f"/proc/{live.pid}/fd")) == ["0", "1", "2"]
        live.send()
        assert live.finish(3) == ""
    assert live.profile.total("leaked", SITE) == 5
    assert {process["name"] for process in live.profile.report()["processes"]} == {"puppet"}


def test_in_place_without_perf_events(puppet, tmp_path):
    deny = compile_program(PROGRAMS / "deny_perf.c", tmp_path / "deny")
    profile = Profile(tmp_path / "x.cairn")
    run(deny, CAIRN, "record", "--in-place", "-o", profile.path, puppet, "hold", 5)
    assert profile.report()["cpu"]["source"] == "timer"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--in-place ./absent", 127, "no such program"),
        ("--in-place -o absent/x /bin/true", 125, "cannot write"),
        ("--gdb -o absent/x /bin/true", 125, "cannot write"),
        ("--gdb ./absent", 127, "no such program"),
        ("--gdb /bin/true", 125, "cannot run gdb"),
        ("--gdb --system true", 2, "go with neither -p nor --system"),
        ("--in-place --system", 2, "go with neither -p nor --system"),
    ],
)
def test_refusals(line, status, message, tmp_path):
    result = cairn("record", *shlex.split(line), status=status, cwd=tmp_path, env={"PATH": "/none"})
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []
