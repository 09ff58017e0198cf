"""The man pages and the completions, as man, bash and zsh read them."""

import os
import re
import shutil

import pytest

from harness import BUILD, cairn, record, run, unless_sanitized
from live import Live

pytestmark = unless_sanitized("that build makes no manual")

MANUAL = BUILD / "packaging/manual"
SHOW = """PS1=; show() { printf '<%s' '<'; printf '%s|' "$@"; printf '>%s\\n' '>'; }"""
SHELLS = {
    "bash": (["--norc"], ". /usr/share/bash-completion/bash_completion"),
    "zsh": (["-f"], 'bindkey -e; fpath=("$HOME/zsh" $fpath); autoload compinit; compinit -u -D'),
}


@pytest.fixture(scope="module")
def helps():
    names = re.findall(r"^  ([a-z]+)  ", cairn("--help").stdout, re.MULTILINE)
    return {name: cairn("help", name).stdout for name in names}


def read_page(name):
    result = run("groff", "-k", "-man", "-ww", "-Tutf8", "-P-cbou", MANUAL / f"man1/{name}.1")
    assert result.stderr == ""
    return " ".join(result.stdout.split())


@pytest.mark.quick
def test_pages_say_all_that_help_says(helps):
    overview = read_page("cairn")
    for name, text in (helps | {"pprof": run(BUILD / "cairn-pprof", "--help").stdout}).items():
        assert f"cairn-{name}(1)" in overview
        page = read_page(f"cairn-{name}")
        for line in text.removeprefix("Usage:").splitlines():
            if not re.fullmatch(r"[A-Z][a-z ]+:", line):
                assert " ".join(line.split()) in page


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, tmp_path_factory):
    """Types a line, tabs and all, and returns its words. --a=b counts as two."""
    home = tmp_path_factory.mktemp(request.param)
    shutil.copytree(MANUAL / "bash", home / ".local/share/bash-completion/completions")
    shutil.copytree(MANUAL / "zsh", home / "zsh")
    (home / "my run.cairn").touch()
    (home / "my sources").mkdir()
    (home / "server").touch(0o755)
    options, setup = SHELLS[request.param]
    environment = {"HOME": str(home), "PATH": f"{BUILD}:{os.defpath}", "TERM": "dumb"}
    with Live(request.param, *options, "-i", terminal=True, cwd=home, env=environment) as shell:

        def answer(keys):
            shell.send(keys)
            words = shell.expect(r"<<(.*)\|>>")[1]
            return re.sub(r"(\|--[a-z-]+)=", r"\1|", words).split("|")

        answer(f"{SHOW}; {setup}; show ready\n")
        yield lambda line: answer(f"{line}\x01show \n")


def test_lines_are_completed(complete):
    for typed, words in {
        "cairn rec\t": "record",
        "cairn --v\t": "--version",
        "cairn help timel\t": "help|timeline",
        "cairn top --metr\tlea\t--by mo\t": "top|--metric|leaked|--by|module",
        "cairn top --metric=spa\t": "top|--metric|spacetime",
        "cairn top --by=line --cum my\\ r\t": "top|--by|line|--cum|my run.cairn",
        "cairn top --at pe\t": "top|--at|peak",
        "cairn top --focus se\t": "top|--focus|se",
        "cairn top a.cairn se\t": "top|a.cairn|se",
        "cairn list se\t se\t": "list|se|server",
        "cairn list --source-dir my\tx": "list|--source-dir|my sources/x",
        "cairn diff se\tse\t": "diff|server|server",
        "cairn merge a b se\t": "merge|a|b|server",
        "cairn symbolize a.cairn b se\t": "symbolize|a.cairn|b|server",
        "cairn list --as\t--symbols se\t": "list|--asm|--symbols|server",
        "cairn record --scan of\t--hol\t": "record|--scan|off|--holders",
        "cairn check --max lea\t0 --max pe\t1M": "check|--max|leaked=0|--max|peak=1M",
        "cairn record -qo my\\ r\t--cpu t\t": "record|-qo|my run.cairn|--cpu|timer",
        "cairn record ./se\t": "record|./server",
        "cairn record --hz=99 -- sha256s\t": "record|--hz|99|--|sha256sum",
        "cairn compare --allocators gl\t,je\t ": "compare|--allocators|glibc,jemalloc",
        "cairn html --base my\\ r\t": "html|--base|my run.cairn",
        # What follows the program is that program's.
        "cairn record ./server --no-chil\t": "record|./server|--no-chil",
        "cairn record --hz=99 grep --line-n\t": "record|--hz|99|grep|--line-number",
    }.items():
        assert complete(typed) == ["cairn", *words.split("|")]
    assert complete("cairn-pprof --inuse_o\tse\t") == ["cairn-pprof", "--inuse_objects", "server"]


def test_each_command_has_its_own_options(complete, helps):
    for name, text in helps.items():
        options = re.findall(r"^  (?:-\w,|   ) (--\S+)", text, re.MULTILINE)
        option = max(options, key=len)
        assert complete(f"cairn {name} {option[:-1]}\t")[2] == option


def test_every_recorded_metric_is_offered(puppet, tmp_path):
    profile = record(tmp_path, puppet, "hold", 1)
    refusal = cairn("top", "--metric=?", profile.path, status=1).stderr
    recorded = set(re.findall(r"\w+", refusal.partition("this profile has")[2])) - {"and"}
    offered = re.search(r"\[--metric\]='word (.*)'", (MANUAL / "bash/cairn").read_text())[1]
    assert {"peak", "cpu"} <= recorded <= set(offered.split())
