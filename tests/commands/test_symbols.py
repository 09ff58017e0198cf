"""Names, inlined frames and lines, for every way in which a program is built and packaged."""

import contextlib
import functools
import http.server
import os
import random
import re
import shutil
import socket
import subprocess
import threading
from collections import namedtuple
from pathlib import Path

import pytest

from harness import BUILD, ROOT, compile_program, record, run

LOOKUP = BUILD / "tests/unit/symbol_lookup"
SOURCE = ROOT / "tests/fixtures/symbols/names.cpp"
STUBS = SOURCE.with_name("stubs.c")
STUB_SECTIONS = [".plt", ".plt.sec", ".plt.got", ".iplt"]
ALLOCATION_LINE = SOURCE.read_text().split("// the allocation")[0].count("\n") + 1

Frame = namedtuple("Frame", "name linkage file line")


def parse_frames(line):
    fields = line.split("\t")
    return [Frame(*fields[i : i + 3], int(fields[i + 3])) for i in range(0, len(fields) - 1, 4)]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def look_up(path, addresses, build_id="", **options):
    output = run(LOOKUP, path, build_id, input=as_input(addresses), **options).stdout
    return [parse_frames(line) for line in output.split("\n")[1:-1]]


@contextlib.contextmanager
def opened(path):
    """Gives a function that looks up one address in a file that is already open."""
    pipe = subprocess.PIPE
    with subprocess.Popen([LOOKUP, path, ""], stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "open\n"
        assert sorted(os.listdir(f"/proc/{process.pid}/fd")) == ["0", "1", "2"]

        def ask(address):
            print(f"{address:x}", file=process.stdin, flush=True)
            return parse_frames(process.stdout.readline())

        yield ask
    assert process.returncode == 0


def functions(path, *flags):
    """Maps each function's symbol to its addresses."""
    rows = (line.split() for line in run("nm", "-S", *flags, path).stdout.splitlines())
    return {
        row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
        for row in rows
        if len(row) == 4 and row[2] in "tTW"
    }


def code(path, pattern=""):
    """Every address of the functions whose symbols contain `pattern`."""
    return [at for name, extent in functions(path).items() if pattern in name for at in extent]


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def assert_lines_match_llvm(path, addresses):
    command = ["llvm-symbolizer", "--functions=none", "-e", path]
    answers = run(*command, input=as_input(addresses)).stdout.split("\n\n")[:-1]
    for address, frames, answer in zip(addresses, look_up(path, addresses), answers, strict=True):
        places = (line.rsplit(":", 2) for line in answer.split("\n"))
        expected = [int(line) and (Path(file).name, int(line)) for file, line, _ in places]
        found = [frame.line and (Path(frame.file).name, frame.line) for frame in frames]
        assert found == expected, hex(address)


def assert_allocation_is_described(answers):
    stacks = [
        frames
        for frames in answers
        if frames[0].line == ALLOCATION_LINE and Path(frames[0].file).samefile(SOURCE)
    ]
    assert stacks
    for frames in stacks:
        hidden, closure, *outer = (frame.name for frame in frames)
        assert hidden == "demo::(anonymous namespace)::hidden"
        assert re.fullmatch(r"demo::internal::(\{lambda.*\}|\$_0)::operator\(\)", closure)
        assert outer == ["demo::internal", "demo::Box<int>::fill", "demo::Pipeline::end"]


def split_off_debug(program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("original") / "names")


@pytest.fixture
def program(original, tmp_path):
    return Path(shutil.copy(original, tmp_path))


@pytest.mark.parametrize(
    "command",
    [
        "g++ -gdwarf-4",
        "g++ -gdwarf-5",
        "g++ -O0 -no-pie",
        "g++ -gdwarf64 -gz",
        "g++ -flto",
        "g++ -gdwarf-4 -fdebug-types-section",
        "g++ -gsplit-dwarf",
        "g++ -gsplit-dwarf -gdwarf-4",
        "clang++ -gdwarf-4",
        "clang++ -gdwarf-5 -ffunction-sections -fuse-ld=lld",
        "clang++ -flto=thin -fuse-ld=lld",
        "clang++ -gsplit-dwarf",
    ],
)
def test_compilers_and_their_options(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    compiler, *flags = command.split()
    path = compile_program(os.path.relpath(SOURCE), "names", *flags, compiler=compiler)
    answers = look_up(path, code(path))
    files = {frame.file for frames in answers for frame in frames if frame.line}
    assert all(Path(file).is_absolute() and Path(file).exists() for file in files)
    assert_allocation_is_described(answers)

    # LLVM 14 cannot follow gcc's split units. The code is the same without the split.
    if compiler == "g++" and "-gsplit-dwarf" in flags:
        whole = compile_program(os.path.relpath(SOURCE), "whole", *flags, "-gno-split-dwarf")
        assert answers == look_up(whole, code(path))
    else:
        assert_lines_match_llvm(path, code(path))


@pytest.mark.parametrize(
    ("flags", "method"),
    [([], "Store<"), (["-Csymbol-mangling-version=v0"], "<names::Store<u8>>::grow")],
)
def test_rust(tmp_path, flags, method):
    path = tmp_path / "names"
    run("rustc", "-O", "-g", *flags, "-o", path, SOURCE.with_suffix(".rs"))
    stacks = [[frame.name for frame in frames] for frames in look_up(path, code(path, "5build"))]
    assert {names[-1] for names in stacks} == {"names::build"}
    assert any(method in names[-2] for names in stacks if len(names) > 1)
    assert_lines_match_llvm(path, random.Random(1).sample(code(path, "alloc"), 2000))


def test_debug_information_does_not_rename_functions(original, program):
    run("strip", "--strip-debug", program)
    addresses = code(original)
    with_lines = [(frames[-1].name, frames[-1].linkage) for frames in look_up(original, addresses)]
    assert look_up(program, addresses) == [[Frame(*names, "", 0)] for names in with_lines]
    cold = look_up(program, code(original, "3endB5cxx11Ei.cold"))
    assert {frames[0].name for frames in cold} == {"demo::Pipeline::end"}


def test_an_address_outside_every_function_has_no_name(original):
    inside = set(code(original))
    gaps = [
        at for at in range(min(inside), functions(original)["main"].stop + 16) if at not in inside
    ]
    assert not any(look_up(original, [0, 1, *gaps, max(inside) + 4096, 2**64 - 1]))


def disassemble(path, *sections, objdump="objdump"):
    """Maps each instruction's address to the label that objdump puts above it."""
    text = run(
        objdump, "-d", "--no-show-raw-insn", *(f"-j{name}" for name in sections), path
    ).stdout
    labels = {}
    for heading, address in re.findall(r"^(?:\w+ <(.*)>:$| +(\w+):\t)", text, re.MULTILINE):
        if heading:
            label = heading
        else:
            labels[int(address, 16)] = label
    return labels


def names_at(path, addresses):
    answers = look_up(path, addresses)
    return {
        at: frames and frames[-1].linkage for at, frames in zip(addresses, answers, strict=True)
    }


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("gcc", marks=pytest.mark.quick),
        "gcc -no-pie -fno-pie",
        "gcc -shared -fPIC -Wl,-z,now",
        "gcc -Wl,-z,ibtplt",
        "gcc -Wl,-z,ibtplt,-z,now",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "gcc -fuse-ld=lld -Wl,-z,force-ibt,-z,now",
        "gcc -fuse-ld=mold",
        "gcc -fuse-ld=mold -Wl,-z,now",
        "aarch64-linux-gnu-gcc",
        "aarch64-linux-gnu-gcc -fuse-ld=gold",
        "aarch64-linux-gnu-gcc -Wl,-z,pac-plt",
        "aarch64-linux-gnu-gcc -no-pie -Wl,-z,force-bti,-z,pac-plt",
    ],
)
def test_stubs_are_named_as_objdump_names_them(tmp_path, command):
    compiler, *flags = command.split()
    path = compile_program(STUBS, tmp_path / "stubs", *flags, compiler=compiler)
    labels = disassemble(path, *STUB_SECTIONS, objdump=compiler.replace("gcc", "objdump"))

    # mold moves an indirect function's symbol to its stub, which leaves the resolver's name.
    indirect = "choose@plt" if "mold" in command else "indirect@plt"

    def expected(label):
        if re.fullmatch(r"\.iplt|\*ABS\*\+\w+@plt|indirect\$\w+", label):
            return indirect
        stub = re.fullmatch(r"(\w+)(@plt|\$plt|\$pltgot)", label)  # mold writes the last two
        return f"{stub[1]}@plt" if stub else ".plt"

    names = names_at(path, labels)
    assert names == {at: expected(label) for at, label in labels.items()}
    assert {"malloc@plt", "free@plt", "puts@plt", indirect} <= set(names.values())


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "static"])
def test_every_stub_of_a_real_library_has_its_name(tmp_path, name):
    if name == "static":
        path = compile_program(STUBS, tmp_path / "stubs", "-static")
    else:
        path = run("gcc", f"-print-file-name={name}").stdout.strip()
    labels = disassemble(path, *STUB_SECTIONS)
    names = names_at(path, labels)
    for address, label in labels.items():
        if name == "static" or re.fullmatch(r"\*ABS\*\+\w+@plt", label):
            assert re.fullmatch(r"\w+@plt", names[address])
        else:
            assert names[address] == (label if label.endswith("@plt") else ".plt")
    assert "strlen@plt" in names.values()


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_many_relocations_neither_hide_a_stub_nor_stop_the_copy(tmp_path, linker):
    table = tmp_path / "table.s"
    table.write_text(".data\n.balign 8\ntable: .rept 400000\n.quad table\n.endr\n")
    path = compile_program(STUBS, tmp_path / "stubs", table, f"-fuse-ld={linker}")
    stubs = disassemble(path, *STUB_SECTIONS)
    with opened(path) as ask:
        truncate(path)
        names = {frame.name for address in stubs for frame in ask(address)}
    assert names - {"choose@plt", "indirect@plt"} == {
        *(".plt", "malloc@plt", "free@plt", "puts@plt", "__cxa_finalize@plt")
    }
    assert len(names) == 6


def test_stubs_are_demangled_and_need_no_symbol_table(program, tmp_path):
    stubs = disassemble(program, *STUB_SECTIONS)
    named = look_up(program, stubs)
    assert [Frame("operator new@plt", "_Znwm@plt", "", 0)] in named
    split_off_debug(program, tmp_path / "names.debug")
    assert look_up(program, stubs) == named
    (tmp_path / "names.debug").unlink()
    assert look_up(program, stubs) == named


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
def test_functions_without_a_size_reach_to_the_next(tmp_path, compiler):
    path = compile_program(STUBS, tmp_path / "stubs", compiler=compiler)
    labels = disassemble(
        path, ".init", ".text", ".fini", objdump=compiler.replace("gcc", "objdump")
    )
    unsized = {"_init", "_fini", "frame_dummy", "register_tm_clones", "__do_global_dtors_aux"}
    assert unsized <= set(labels.values())
    expected = {at: label for at, label in labels.items() if label in {*unsized, "plain"}}
    in_plain = functions(path)["plain"]
    expected |= {at: [] for at in expected if expected[at] == "plain" and at not in in_plain}
    assert names_at(path, expected) == expected


def test_a_stripped_library_names_only_what_it_exports(tmp_path):
    library = compile_program(SOURCE, tmp_path / "names.so", "-shared", "-fPIC")
    exported, local = functions(library)["main"], code(library, "5Local3add")
    run("strip", library)
    assert look_up(library, [exported[0], exported[-1]]) == [[Frame("main", "main", "", 0)]] * 2
    assert local
    assert not any(look_up(library, local))


def test_glibc_functions_have_their_public_names():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    starts = {name.split("@")[0]: at[0] for name, at in functions(libc, "-D").items()}
    names = ["strdup", "fopen", "malloc", "calloc", "free", "getdelim", "opendir", "qsort"]
    assert [frames[-1].name for frames in look_up(libc, [starts[name] for name in names])] == names
    everywhere = look_up(libc, range(min(starts.values()), max(starts.values()), 256))
    assert not [f.name for frames in everywhere for f in frames if re.search("__GI_|[.@]", f.name)]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_discarded_functions_do_not_match(tmp_path, linker, version):
    """From address 0, the unused function would reach over all the real code."""
    source = tmp_path / "unused.c"
    source.write_text(
        "volatile int v;\nint main(void) { v = 1; return v; }\n"
        "static inline void step(void) { v += 3; }\n"
        "void unused(void) {\n" + "step();\n" * 1000 + "}\n"
    )
    flags = [version, "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    path = compile_program(source, tmp_path / "unused", *flags)
    found = {frame for frames in look_up(path, range(0x4000)) for frame in frames if frame.line}
    assert found == {Frame("main", "main", str(source), 2)}


@pytest.mark.needs("zstd_sections")
def test_zstd_sections(original, program):
    run("objcopy", "--compress-debug-sections=zstd", program)
    assert look_up(program, code(original)) == look_up(original, code(original))


@pytest.mark.parametrize("place", ["names.debug", ".debug/names.debug"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_link_is_followed_only_to_the_same_build(tmp_path, place, build_id):
    path = compile_program(SOURCE, tmp_path / "names", f"-Wl,--build-id={build_id}")
    addresses = code(path)
    expected = look_up(path, addresses)
    split_off_debug(path, tmp_path / place)
    assert look_up(path, addresses) == expected

    compile_program(SOURCE, tmp_path / place, "-O1", f"-Wl,--build-id={build_id}")
    assert not any(frame.line for frames in look_up(path, addresses) for frame in frames)


def test_dwz(original, program, tmp_path):
    twin = shutil.copy(program, tmp_path / "twin")
    run("dwz", "-m", "shared.debug", "-M", "shared.debug", program, twin, cwd=tmp_path)
    addresses = code(original)
    expected = look_up(original, addresses)
    assert look_up(program, addresses) == expected

    (tmp_path / "shared.debug").unlink()
    os.mkfifo(tmp_path / "shared.debug")
    outermost = [frames[-1].name for frames in look_up(program, addresses)]
    assert outermost == [frames[-1].name for frames in expected]


def build_split(folder, command):
    """Gives the program and its .dwo files: two, so that a package has one at an offset."""
    compiler, *flags = command.split()
    first = folder / "first.cpp"
    first.write_text(
        "static inline int twice(int x) { return 2 * x; }\n"
        "int first(int x) { return twice(x) + 1; }\n"
    )
    path = compile_program(
        first, folder / "names", SOURCE, "-gsplit-dwarf", *flags, compiler=compiler
    )
    return path, sorted(folder.glob("*.dwo"))


@pytest.mark.parametrize(
    ("command", "packer"),
    [
        ("g++ -gdwarf-4", "dwp"),
        ("clang++ -gdwarf-4", "llvm-dwp"),
        ("clang++ -gdwarf-5", "llvm-dwp"),
    ],
)
def test_a_package_stands_for_its_dwo_files(tmp_path, monkeypatch, command, packer):
    """Neither packer copes with gcc's DWARF 5: llvm-dwp 14 may spin for ever on it."""
    monkeypatch.chdir(tmp_path)
    path, units = build_split(tmp_path, command)
    addresses = code(path)
    expected = look_up(path, addresses)
    assert_allocation_is_described(expected)
    run(packer, "-o", "names.dwp", *units)
    for unit in units:
        unit.unlink()
    assert look_up(path, addresses) == expected
    run("objcopy", "--compress-debug-sections", "names.dwp")
    split_off_debug(path, tmp_path / "names.debug")
    assert look_up(path, addresses) == expected


def test_dwo_files_may_move_with_their_program(tmp_path):
    (tmp_path / "built").mkdir()
    path, _ = build_split(tmp_path / "built", "g++")
    addresses = code(path)
    expected = look_up(path, addresses)
    assert_allocation_is_described(expected)
    (tmp_path / "built").rename(tmp_path / "moved")
    assert look_up(tmp_path / "moved/names", addresses) == expected


def test_mini_debug_info_has_what_the_dynamic_symbols_lack(tmp_path):
    """It is made as Fedora makes it."""
    library = compile_program(SOURCE, tmp_path / "names.so", "-shared", "-fPIC")
    addresses = code(library)
    expected = names_at(library, addresses)
    local = functions(library).keys() - functions(library, "-D").keys()
    assert local
    mini = tmp_path / "mini"
    run("objcopy", "--only-keep-debug", library, mini)
    run("objcopy", "-S", *(f"--keep-symbol={name}" for name in local), mini)
    run("xz", mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", library)
    assert names_at(library, addresses) == expected

    mini.write_bytes(mini.with_suffix(".xz").read_bytes()[:-40])
    run("objcopy", f"--update-section=.gnu_debugdata={mini}", library)
    assert set(filter(None, names_at(library, addresses).values())) == set(functions(library, "-D"))


def test_what_is_not_the_file_meant_gives_one_line(program, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "empty").touch()
    for path, build_id, cause in [
        (tmp_path / "missing", "", "No such file"),
        (tmp_path / "fifo", "", "not a regular file"),
        (tmp_path, "", "not a regular file"),
        (tmp_path / "empty", "", "not an ELF file"),
        (SOURCE, "", "not an ELF file"),
        (program, "0123abcd", "not the build that ran"),
    ]:
        (message,) = run(LOOKUP, path, build_id, status=1).stderr.splitlines()
        assert str(path) in message
        assert cause in message


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_damage_never_crashes(original, program, compression):
    run("objcopy", f"--compress-debug-sections={compression}", program)
    whole = program.read_bytes()
    questions = as_input([*code(original), *disassemble(original, *STUB_SECTIONS)][::7])
    generator = random.Random(1)
    for attempt in range(150):
        damaged = bytearray(whole)
        reach = generator.choice([3000, 30000, len(whole)])
        for _ in range(generator.choice([3, 30, 300])):
            damaged[-1 - generator.randrange(reach)] = generator.randrange(256)
        program.write_bytes(damaged if attempt % 10 else whole[: generator.randrange(len(whole))])
        result = run(LOOKUP, program, "", input=questions, status=None)
        assert result.returncode in (0, 1), attempt


def truncate(path):
    os.truncate(path, 0)


def rename_functions(path):
    with open(path, "r+b") as file:
        contents = file.read().replace(b"Pipeline", b"Impostor")
        file.seek(0)
        file.write(contents)


def move_and_truncate(path):
    truncate(path.rename(path.with_name("moved")))


@pytest.mark.parametrize("change", [truncate, rename_functions, move_and_truncate, os.unlink])
@pytest.mark.parametrize("large", [False, True])
def test_a_file_changed_after_it_was_opened(original, program, tmp_path, change, large):
    """A small file was copied. A large one is mapped, and loses its names unless only deleted."""
    if large:
        (tmp_path / "padding").write_bytes(bytes(9 << 20))
        run("objcopy", f"--add-section=.debug_types={tmp_path}/padding", program)
    os.utime(program, (0, 0))
    address = code(original, "_ZN4demo8Pipeline3end")[0]
    with opened(program) as ask:
        change(program)
        lost = large and change is not os.unlink
        assert ask(address) == ([] if lost else look_up(original, [address])[0])


@pytest.mark.parametrize("change", [truncate, rename_functions])
def test_symbols_outlive_an_overwritten_debug_file(original, program, tmp_path, change):
    debug = Path(shutil.copy(program, tmp_path / "names.debug"))
    os.utime(debug, (0, 0))
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    with opened(program) as ask:
        assert ask(functions(original)["main"][0])[0].line
        change(debug)
        (frame,) = ask(code(original, "_ZN4demo8Pipeline3end")[0])
        assert (frame.name, frame.line) == ("demo::Pipeline::end", 0)


def test_lines_outlive_a_truncated_dwo_file(tmp_path):
    path = compile_program(SOURCE, tmp_path / "names", "-gsplit-dwarf")
    with opened(path) as ask:
        assert ask(functions(path)["main"][0])[0].line
        truncate(*tmp_path.glob("*.dwo"))
        assert all(len(ask(at)) == 1 and ask(at)[0].line for at in code(path, "3end"))


def client_environment(folder, port):
    return {
        "PATH": os.environ["PATH"],
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
        "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
    }


@contextlib.contextmanager
def serving(handler):
    """Serves on loopback and gives the port."""
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def debuginfod(folder):
    """Its protocol is a plain HTTP GET."""
    return serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder))


def test_debuginfod_serves_stripped_and_deleted_files(original, program, tmp_path):
    build_id, addresses = build_id_of(program), code(program)
    split_off_debug(program, tmp_path / f"served/buildid/{build_id}/debuginfo")
    assert (
        "libdebuginfod"
        not in run(LOOKUP, program, "", input="0\n", env={"LD_DEBUG": "files"}).stderr
    )
    with debuginfod(tmp_path / "served") as port:
        for path in (program, tmp_path / "deleted"):
            found = look_up(path, addresses, build_id, env=client_environment(tmp_path, port))
            assert found == look_up(original, addresses)


@pytest.mark.quick
def test_a_recording_has_inlined_frames(program, tmp_path):
    stacks = record(tmp_path, program).stacks("leaked")
    (names,) = (names for names, size in stacks.items() if size == 1000)
    assert names[names.index("main") :] == (
        "main",
        "demo::Pipeline::end",
        "demo::Box<int>::fill",
        "demo::internal",
        "demo::internal::{lambda}::operator()",
        "demo::(anonymous namespace)::hidden",
    )


def test_a_recording_asks_a_silent_server_once(program, tmp_path):
    """Both the program and the C++ library lack debug information."""
    run("strip", "--strip-debug", program)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = client_environment(tmp_path, silent.getsockname()[1])
        profile = record(tmp_path, program, env=environment)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert profile.total("leaked", "demo::Pipeline::end") == 1000
