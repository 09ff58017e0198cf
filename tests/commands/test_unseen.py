"""A program whose heap cannot be seen runs as usual, and the profile says why."""

import os
import shutil

import pytest

from harness import PROGRAMS, ROOT, UNPATCHABLE, compile_program, record, run
from machine import require

PUPPET = PROGRAMS / "puppet.c"
STEPS = ["hold", "5", "exit", "3"]
REASONS = {
    "static": "statically linked",
    "static-pie": "statically linked",
    "set-uid": "set-uid",
    "32-bit": "another architecture",
    "musl": "another libc",
    "own-malloc": "defines malloc itself",
}


def build(kind, output):
    if kind == "own-malloc":
        return compile_program(ROOT / "tests/corpus/own_malloc.c", output, *UNPATCHABLE)
    compiler, *flags = {
        "static": ["gcc", "-static"],
        "static-pie": ["gcc", "-static-pie"],
        # gcc-multilib would supply libgcc and the kernel's headers, but conflicts with cross
        # compilers.
        "32-bit": [
            "clang",
            "-m32",
            "--rtlib=compiler-rt",
            "--unwindlib=none",
            "-idirafter/usr/include/x86_64-linux-gnu",
        ],
        "musl": ["musl-gcc"],
    }.get(kind, ["gcc"])
    compile_program(PUPPET, output, *flags, compiler=compiler)
    if kind == "set-uid":
        require("root")
        require("set_id_files", output.parent)
        os.chown(output, 65534, 65534)
        output.chmod(0o4755)
    return output


@pytest.fixture(scope="module", params=REASONS)
def unseen(request, tmp_path_factory):
    return build(request.param, tmp_path_factory.mktemp("unseen") / request.param)


def check_told(profile, name, reason):
    report = profile.report()
    assert any(name in text and reason in text for text in report["warnings"]), report["warnings"]
    (row,) = (row for row in report["processes"] if row["name"] == name)
    assert not row["heap_seen"]


@pytest.mark.parametrize(
    "launcher",
    [
        [],
        ["env", "-i"],
        ["sh", "-c", '"$@"; exit', "sh"],
        ["bash", "-c", '"$@"; exit', "bash"],
        ["make", "-sf", "/dev/null", "--eval"],
    ],
    ids=["command", "exec", "vfork", "fork", "spawn"],
)
def test_runs_and_is_explained(launcher, unseen, tmp_path):
    words = [f"all: ; {unseen} {' '.join(STEPS)}"] if "make" in launcher else [unseen, *STEPS]
    options = {"env": {"PATH": os.defpath}}
    alone = run(*launcher, *words, status=None, **options)
    profile = record(tmp_path, *launcher, *words, flags=["-q"], status=alone.returncode, **options)
    assert (profile.recording.stdout, profile.recording.stderr) == (alone.stdout, alone.stderr)
    check_told(profile, unseen.name, REASONS[unseen.name])


def test_summary_says_why(unseen, tmp_path):
    profile = record(tmp_path, unseen, *STEPS, status=None)
    assert REASONS[unseen.name] in " ".join(profile.recording.stderr.split())
    assert not profile.report()["heap_seen"]


@pytest.mark.quick
@pytest.mark.parametrize("way", ["spawn", "exec"])
def test_static_launcher_of_a_dynamic_program(way, puppet, tmp_path):
    """The puppet runs what its argv[0] names."""
    static = build("static", tmp_path / "launcher")
    script = f'exec -a "$0" "$1" {way} "hold 5"'
    profile = record(tmp_path, "bash", "-c", script, puppet, static)
    assert profile.total("bytes", "marked_site") == 5
    check_told(profile, "launcher", "statically linked")


def test_the_loader_is_not_taken_for_a_static_program(puppet, tmp_path):
    profile = record(tmp_path, shutil.which("ld.so"), puppet, "hold", 5)
    assert profile.total("bytes", "marked_site") == 5
    assert profile.warnings() == []
