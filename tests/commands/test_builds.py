"""One program counts the same however it is built and started."""

import os

import pytest

from harness import PROGRAMS, compile_program, record, run
from machine import require

LOADER = "/lib64/ld-linux-x86-64.so.2"


def record_build(folder, flags, *launcher, compiler="g++"):
    if flags.startswith("-fsanitize"):
        require("sanitizer", flags.split()[0])
    program = folder / "marked"
    compile_program(PROGRAMS / "marked.cpp", program, *flags.split(), compiler=compiler)
    # LeakSanitizer needs ptrace, which containers often refuse.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    assert run(*launcher, program, env=environment).stdout == "done\n"
    profile = record(folder, *launcher, program, flags=["-q"], env=environment)
    assert (profile.recording.stdout, profile.recording.stderr) == ("done\n", "")
    return profile


def check_exact(profile):
    assert profile.totals("marked_site") == (21, 1430, 30)
    roots = {names[0] for names in profile.stacks("allocs") if "marked_site" in names}
    assert roots == {"_start"}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("flags", ["", "-fno-pie -no-pie", "-fno-plt -Wl,-z,now,-z,relro"])
def test_linker(tmp_path, linker, flags):
    check_exact(record_build(tmp_path, f"-fuse-ld={linker} {flags}"))


@pytest.mark.parametrize(
    "flags",
    [
        "-static-libstdc++ -static-libgcc",
        "-Wl,--hash-style=sysv",
        "-Wl,-z,max-page-size=0x200000",
        "-fuse-ld=lld -Wl,-z,rodynamic",
        "-fsanitize=address",
        "-fsanitize=thread",
        "-fsanitize=undefined",
    ],
)
def test_flags(tmp_path, flags):
    check_exact(record_build(tmp_path, flags))


@pytest.mark.quick
@pytest.mark.parametrize("flags", ["", "-no-pie", "-no-pie -Wl,-z,max-page-size=0x200000"])
def test_loader_as_a_command(tmp_path, flags):
    profile = record_build(tmp_path, flags, LOADER)
    check_exact(profile)
    assert [text for text in profile.report()["warnings"] if "not seen" in text] == []


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizer_inside_the_executable(tmp_path, sanitizer):
    flags = f"-fsanitize={sanitizer} -static-lib{sanitizer[0]}san"
    warnings = record_build(tmp_path, flags).report()["warnings"]
    assert any("defines malloc" in text for text in warnings)


@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_without_unwind_tables(tmp_path, pointers):
    profile = record_build(tmp_path, f"-fno-exceptions -fno-asynchronous-unwind-tables {pointers}")
    assert profile.totals("marked_site") == (21, 1430, 30)
    assert any("without unwind tables" in text for text in profile.report()["warnings"])
    if pointers == "-fno-omit-frame-pointer":
        check_exact(profile)


def test_the_compilers_own_destructor_is_no_lack_of_tables(tmp_path):
    """A handler that is registered so late runs under __cxa_finalize, where a sample may fall."""
    source = tmp_path / "late.c"
    source.write_text(
        "#include <stdlib.h>\nvoid *volatile kept;\n"
        "static void last(void) { kept = malloc(9); }\n"
        "__attribute__((destructor)) static void end(void) { atexit(last); }\nint main() {}\n"
    )
    program = compile_program(source, tmp_path / "late", "-fPIE", "-pie")
    profile = record(tmp_path, program, flags=["--cpu=off"])
    ((names, size),) = profile.stacks("bytes", "--focus", "^__cxa_finalize$").items()
    assert (names[0], names[-1], size) == ("_start", "last", 9)
    assert profile.warnings() == []
