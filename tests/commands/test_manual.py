"""The manual's commands run, its reference matches the tool, and its links lead somewhere."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, ROOT, TIMEOUT_SECONDS, cairn, compile_program, record, run

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]
# These lines are only parsed. The tests of their own subjects run their like.
NOT_RUN = re.compile(
    r"""^make\ | ^bash\ | sudo | cflags\ cairn     # they build, test or install Cairn, or need root
    | 4711 | 6060                                  # a pid or a port that is not the test's
    | cairn\ watch | --gdb                         # they wait for keys
    | cairn\ compare | trim\.cpp                   # they take long
    | protoc                                       # it is not among the packages""",
    re.VERBOSE,
)
# Where a page sleeps to let the server work, the test waits until it has.
PRELUDE = """
set -o pipefail
sleep() {
    local mark=sleep$((++sleeps))
    until cairn mark $! $mark; do command sleep 0.1; done
    until cairn snapshot -q -o probe $! &&
        [[ $(cairn top --metric allocs --from $mark probe) = *remember_client* ]]; do
        command sleep 0.1
    done
}
"""
OWN_TESTS = ("walkthroughs.md",)
# From this heading on, a page's lines need perf events and ptrace, and have their own test.
JOINING = "\n## A process that is already running\n"
EXPORTS = {
    "massif.out.app": "massif",
    "callgrind.out.app": "callgrind",
    "app.prof": "gperftools-cpu",
    "cpu.pb.gz": "pprof",
    "allocs.folded": "folded",
}


def shell_lines(page, joining):
    before, _, after = page.read_text().partition(JOINING)
    text = after if joining else before
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [line for line in "".join(blocks).splitlines() if line and not line.startswith("#")]


def runnable_lines(page, joining=False):
    return [line for line in shell_lines(page, joining) if not NOT_RUN.search(line)]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The programs and files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("examples")
    compile_program(ROOT / "examples/server.c", folder / "server", f"-I{ROOT}/include")
    profile = record(folder, compile_program(ROOT / "examples/word_count.c", folder / "app")).path
    for name in "app", "before", "after":
        shutil.copy(profile, folder / f"{name}.cairn")
    for name, kind in EXPORTS.items():
        cairn("export", "--format", kind, "-o", folder / name, profile)
    run("zstd", folder / "allocs.folded")
    return folder


def run_page(page, examples, folder, joining=False):
    """Runs the lines in one shell, as a reader would, and maps each to what it printed."""
    shutil.copytree(examples, folder, dirs_exist_ok=True)
    for name in "bench", "examples", "include", "src", "tests":
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").symlink_to(BUILD)
    lines = runnable_lines(page, joining)
    script = PRELUDE + "".join(
        f"eval {shlex.quote(line)} >{number}.out 2>&1\n"
        f"[ $? = {int(line.endswith('# fails'))} ] || exit {number + 1}\n"
        for number, line in enumerate(lines)
    )
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "BROWSER": "true"}
    shell = subprocess.Popen(
        ["bash", "-c", script], cwd=folder, env=environment, start_new_session=True
    )
    try:
        status = shell.wait(TIMEOUT_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert status == 0, (lines[status - 1], (folder / f"{status - 1}.out").read_text())
    return {line: (folder / f"{number}.out").read_text() for number, line in enumerate(lines)}


def test_the_demo_shows_a_lost_block_and_a_holder_as_the_readme_does(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/cairn").symlink_to(BUILD / "cairn")
    # The steps before these build Cairn.
    steps = re.findall(r"^\t(.*word_count.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    script = " && ".join(steps).replace("$(CC)", "cc")
    summary = run("sh", "-c", script, cwd=tmp_path).stderr
    for text in summary, (ROOT / "README.md").read_text():
        assert re.search(r"^Lost .*\n +350 KiB +100%  add_word  word_count\.c:75 ", text, re.M), (
            text
        )
        assert re.search(r"Held near the peak.*\n +3\.0 MiB .* lines  char\*\*  in main", text), (
            text
        )


def test_the_walk_throughs_show_what_they_say(examples, tmp_path):
    shown = run_page(DOCS / "walkthroughs.md", examples, tmp_path)
    assert re.search(r"3\.0 MiB .* load_text", shown["cairn timeline"])
    assert re.search(r"3\.0 MiB .* lines ", shown["cairn holders"])
    assert "[lost]" in shown["cairn holders --at end --focus add_word"]
    assert re.search(r"350 KiB .* add_word", shown["cairn top --metric lost --by line"])
    assert "remember_client" in shown["cairn diff --metric live --by line before.cairn after.cairn"]
    assert "lower_case" in shown["cairn top --metric temporary --by line"]
    assert (tmp_path / "word_count.html").stat().st_size


@pytest.mark.needs("perf_events")
@pytest.mark.needs("ptrace", "sibling")
def test_the_walk_through_of_a_running_server(examples, tmp_path):
    shown = run_page(DOCS / "live.md", examples, tmp_path, joining=True)
    assert "since the attach" in shown["cairn record -p $! --duration 1s"]
    assert "remember_client" in shown["cairn tree --callers growth.cairn"]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if runnable_lines(page) and page.name not in OWN_TESTS],
    ids=lambda page: page.name,
)
def test_commands_run(page, examples, tmp_path):
    assert run_page(page, examples, tmp_path)


def test_every_command_parses():
    """Also those in sentences and tables. With --help, cairn checks the options and stops."""
    commands = set()
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        commands.update(
            re.findall(r"(?:`|/|^ *|\) |; |& |\| |sudo )cairn ([a-z][^`\n#;&|]*)", text, re.M)
        )
    assert len(commands) > 100
    for command in commands:
        name, *words = shlex.split(command)
        result = cairn(name, "--help", *words, status=None)
        # A sentence may name an option without its value.
        assert result.returncode == 0 or "needs a value" in result.stderr, (command, result.stderr)


def first_column(text):
    """What is in backquotes in the first cells of tables."""
    return re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|(.*?) \|", text, re.MULTILINE)))


def reference(heading):
    text = (DOCS / "commands.md").read_text()
    return first_column(text.partition(f"# {heading}\n")[2].partition("\n#")[0])


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


@pytest.mark.quick
def test_the_reference_has_the_commands_and_options_that_exist():
    names = re.findall(r"^  ([a-z]+)  ", cairn("--help").stdout, re.MULTILINE)
    listed = {row.split()[1] for row in reference("Commands") if row.startswith("cairn ")}
    assert listed == set(names)

    helps = "".join(cairn("help", name).stdout for name in names)
    offered = options_in("".join(re.findall(r"^ {2,6}(?:-\w, )?--\S+ ?", helps, re.MULTILINE)))
    tables = re.findall(
        r"^\| Option \|.*?\n\n", "\n".join(page.read_text() for page in PAGES), re.S | re.M
    )
    documented = options_in(" ".join(first_column("".join(tables))))
    assert documented == offered - {"--help"}

    flags = options_in(run(BUILD / "cairn-pprof", "--help").stdout) - {"--help", "--version"}
    assert flags <= options_in((DOCS / "gperftools.md").read_text())


def test_the_reference_has_the_metrics_that_exist(examples):
    refusal = cairn("top", "--metric", "?", examples / "app.cairn", status=1).stderr
    recorded = refusal.partition("this profile has ")[2].strip().split(", ")
    # Faults need perf events, and calls need --count.
    assert set(reference("Metrics")) == {*recorded, "faults", "calls", "tail_calls"}


def test_the_manual_has_the_variables_that_are_read():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    read = set(re.findall(r'\b(?:getenv|variable|get|get_\w+)\("([A-Z_]+)"', source))
    read.update(re.findall(r'"((?:CPU|HEAP_?)PROFILE\w*)"', source))
    manual = "".join(page.read_text() for page in PAGES)
    assert {name for name in read if not re.search(rf"`\$?{name}\b", manual)} == set()
    assert {row for row in reference("Environment") if row.split("=")[0] not in source} == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
