"""make install and make deb, from a clone. It is one test, so that both come from one build.

It is the only test of the release build, which is what users get.
"""

import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, run, sources_by_invariants

BUILD_SECONDS = 1200
ORDINARY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
PROGRAM = """
#include <cairn.h>
#include <stdlib.h>
void *volatile block;
int main(void) {
    block = malloc(12345);
    cairn_mark("held");
    for (int i = 0; i < 200000; i++) { void *volatile brief = malloc(8); free(brief); }
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(app C)
find_package(Cairn 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app Cairn::header)
add_custom_command(TARGET app POST_BUILD COMMAND Cairn::cairn record -o app.cairn $<TARGET_FILE:app>
                   VERBATIM)
"""


@pytest.fixture
def public():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def clone_working_tree(folder):
    """With the changes that are not committed yet."""
    origin, clone = folder / "origin.git", folder / "my cairn"
    git = {"env": {"PATH": os.environ["PATH"]}, "cwd": ROOT}
    tree = ["git", "--git-dir", origin, "--work-tree", ROOT]
    run("git", "init", "--bare", origin, **git)
    run(*tree, "add", "--all", **git)
    run(*tree, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All", **git)
    run("git", "clone", origin.as_uri(), clone, **git)
    return clone


def make(folder, *arguments, **options):
    """A strict umask must not reach the files, nor an outer make's variables the build."""
    environment = {"PATH": os.environ["PATH"]}
    return run(
        "make",
        "-C",
        folder,
        *arguments,
        env=environment,
        umask=0o077,
        timeout=BUILD_SECONDS,
        **options,
    )


class User:
    """An ordinary user with an empty home, who has one installation on the PATH."""

    def __init__(self, home, prefix):
        self.home, self.prefix = home, prefix
        home.mkdir()
        (home / "app.c").write_text(PROGRAM)
        (home / "CMakeLists.txt").write_text(PROJECT)
        if ORDINARY:
            run("chown", "-R", "65534", home)

    def run(self, *command, **variables):
        environment = {"PATH": f"{self.prefix}/bin:{os.defpath}", "HOME": str(self.home)}
        return run(*command, cwd=self.home, env=environment | variables, **ORDINARY).stdout

    def compile(self, *packages):
        search = f"{self.prefix}/share/pkgconfig:{self.prefix}/lib/cairn/pkgconfig"
        flags = self.run("pkg-config", "--cflags", "--libs", *packages, PKG_CONFIG_PATH=search)
        self.run("gcc", "-g", "app.c", "-o", "app", *shlex.split(flags))


def check_recording(user):
    user.compile("cairn")
    for source in "auto", "timer":
        user.run("cairn", "record", "--cpu", source, "-o", "app.cairn", "sh", "-c", "./app; :")
        report = json.loads(user.run("cairn", "report", "--json", "--process=app"))
        assert (report["allocations"], report["leaked_bytes"]) == (200001, 12345)
        held = user.run("cairn", "export", "--format=folded", "--process=app", "--at=held")
        assert held.startswith("_start;") and held.endswith(";main 12345\n")
        # Stripped or not, the agent knows its own frames.
        assert "libcairn" not in user.run("cairn", "top", "--metric=cpu", "--by=module", "--cum")
    page = user.run("cairn", "html", "-o", "-")
    assert "<script" in page and page.rstrip().endswith("</html>")


def check_drop_in(user):
    user.compile("cairn", "libprofiler")
    user.run("./app", HEAPPROFILE="app")
    table = user.run("cairn-pprof", "--text", "--show_bytes", "app", "app.0001.heap")
    assert table.splitlines()[1].split()[::5] == ["12345", "main"]


def check_cmake_package(user):
    user.run("cmake", "-S", ".", "-B", "build")
    user.run("cmake", "--build", "build")
    assert "main" in user.run("cairn", "top", "--at=held", "build/app.cairn")


def check_gdb(user):
    script = "set breakpoint pending on\nbreak exit\nrun\ncairn top --json\n"
    assert "12345" in user.run("sh", "-c", f"echo '{script}' | cairn record --gdb ./app")


def check_layout(prefix, clone):
    files = files_in(prefix)
    assert {
        "share/man/man1/cairn-record.1",
        "share/bash-completion/completions/cairn",
        "share/zsh/site-functions/_cairn",
        "share/doc/cairn/LICENSE",
        "share/doc/cairn/docs/install.md",
        "lib/cairn/include/gperftools/profiler.h",
    } <= files
    assert all(name.startswith("lib/cairn/") for name in files if "profiler" in name)
    assert run("find", prefix, "!", "-perm", "-o=r").stdout == ""
    run("grep", "-rIF", "-e", clone, "-e", "/opt/my tools", prefix, status=1)


def check_control(package, root):
    def field(name):
        relations = run("dpkg-deb", "--field", package, name).stdout
        names = [relation.split()[0].removesuffix("t64") for relation in relations.split(",")]
        assert len(names) == len(set(names)), relations
        return set(names)

    # The tests need all these libraries, so this release has them if they are installed.
    installed = run("dpkg-query", "--show", "--showformat=${Package} ${Provides} ").stdout
    named = field("Depends") | field("Recommends") | field("Suggests")
    known = {word.rstrip(",").removesuffix("t64") for word in installed.split()}
    assert {name for name in named if name.startswith("lib")} <= known

    assert {"libc6", "libdw1", "libzstd1"} <= field("Depends")
    assert {"libdebuginfod1", "libmicrohttpd12", "graphviz", "gdb"} <= field("Recommends") | field(
        "Suggests"
    )
    assert {line.split()[1] for line in run("dpkg", "-c", package).stdout.splitlines()} == {
        "root/root"
    }
    assert "no symbols" in run("nm", root / "usr/lib/cairn/libcairn.so").stderr


def test_install_and_package(public):
    clone = clone_working_tree(public)
    make(clone, "install", "deb", f"DESTDIR={public}/stage", "PREFIX=/opt/my tools")
    moved = (public / "stage/opt/my tools").rename(public / "moved here")
    (package,) = clone.glob("build/cairn_*.deb")
    run("dpkg", "--extract", package, public / "root")
    check_control(package, public / "root")
    assert sources_by_invariants(clone / "build").keys() == {False}
    shutil.rmtree(clone)

    check_layout(moved, clone)
    for home, prefix in ("first", moved), ("second", public / "root/usr"):
        user = User(public / home, prefix)
        for check in check_recording, check_gdb, check_drop_in, check_cmake_package:
            check(user)

    (moved / "bin/another").touch()
    make(ROOT, "uninstall", f"PREFIX={moved}")
    assert files_in(moved) == {"bin/another"}
    assert not list(moved.rglob("[Cc]airn*"))
    assert "put nothing in" in make(ROOT, "uninstall", f"PREFIX={moved}", status=2).stderr
