"""The checking agent, built for AArch64, reports from under qemu-user to the native recorder."""

import fcntl
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, compile_program, record, run

HERE = ROOT / "tests" / "aarch64"
GCC, GXX = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
LIBRARIES = "/usr/aarch64-linux-gnu/lib"
# Real paths, which the recorder can open too.
LINKING = [f"-Wl,--dynamic-linker={LIBRARIES}/ld-linux-aarch64.so.1"]
SIGNED = "-mbranch-protection=standard"
CROSS_BUILD = BUILD / "aarch64"
AGENT = CROSS_BUILD / "lib" / "cairn-checking" / "libcairn.so"


def build_agent():
    flags = [SIGNED, "-D_GNU_SOURCE", f"-I{ROOT / 'src'}"]
    calls = CROSS_BUILD / "emulated_calls.o"
    hidden = ["-c", "-fPIC", "-fvisibility=hidden"]
    compile_program(HERE / "emulated_calls.c", calls, *flags, *hidden, compiler=GCC)
    AGENT.unlink(missing_ok=True)  # CMake does not know that it depends on that
    options = {
        "CMAKE_C_COMPILER": GCC,
        "CMAKE_BUILD_TYPE": "None",
        "CMAKE_C_FLAGS": shlex.join([*flags, "-include", str(HERE / "emulated_calls.h")]),
        "CMAKE_MODULE_LINKER_FLAGS": f'"{calls}"',  # CMake's link step knows no single quotes
        "IBERTY_LIBRARY": "iberty",  # the tool is not linked
        "CAIRN_TESTS": "ON",
        "CAIRN_WERROR": "ON",
    }
    run("cmake", "-S", ROOT, "-B", CROSS_BUILD, *(f"-D{k}={v}" for k, v in options.items()))
    run("cmake", "--build", CROSS_BUILD, "--target", "cairn_checking_agent", timeout=600)


class Emulator:
    def __init__(self, folder):
        self.folder = folder
        self.agent = folder / AGENT.name
        CROSS_BUILD.mkdir(exist_ok=True)
        with open(CROSS_BUILD / "lock", "w") as lock:  # pytest's workers share the build
            fcntl.flock(lock, fcntl.LOCK_EX)
            build_agent()
            shutil.copy(AGENT, self.agent)
            self.commands = json.loads((CROSS_BUILD / "compile_commands.json").read_text())
        self.no_counter = compile_program(
            HERE / "no_counter.c", folder / "no_counter.so", "-shared", "-fPIC"
        )

    def compile(self, source, *flags, compiler=None):
        output = self.folder / f"{source.stem}-{len(os.listdir(self.folder))}"
        compiler = compiler or (GCC if source.suffix == ".c" else GXX)
        return compile_program(source, output, *LINKING, *flags, compiler=compiler)

    def record(self, folder, *command, flags=("--cpu", "off"), qemu=()):
        """The agent aborts at the first stack that differs from libgcc's."""
        # qemu itself gets a library that is no agent, so that only the emulated program reports.
        variables = {"LD_PRELOAD": str(self.no_counter), "CAIRN_AGENT": str(self.no_counter)}
        inside = ["-E", f"LD_PRELOAD={self.agent}", "-E", f"LD_LIBRARY_PATH={LIBRARIES}"]
        # qemu's own cipher for signatures is many times quicker than the architecture's.
        emulator = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", *qemu, *inside]
        return record(folder, *emulator, *command, flags=["-q", *flags], env=os.environ | variables)


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    return Emulator(tmp_path_factory.mktemp("aarch64"))


@pytest.fixture(scope="module")
def frames(emulator):
    flags = ["-mbranch-protection=pac-ret+leaf", "-fno-omit-frame-pointer"]
    return emulator.compile(HERE / "frames.c", HERE / "frames.S", *flags)


def checked_stacks(profile):
    (checked,) = re.findall(r"^stacks checked: (\d+)$", profile.recording.stderr, re.MULTILINE)
    assert int(checked) == profile.report()["allocations"]
    return int(checked)


def test_return_addresses_are_really_signed(emulator, frames, tmp_path):
    emulator.record(tmp_path, frames, "signs")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (GXX, f"-fno-omit-frame-pointer {SIGNED}"),
        (GXX, "-mbranch-protection=pac-ret+leaf+b-key"),
        ("clang++", "--target=aarch64-linux-gnu"),
    ],
)
def test_call_shapes(emulator, tmp_path, compiler, flags):
    # In place of lazy_ifunc.c: libgcc goes astray in a lazy binding.
    (tmp_path / "plain.c").write_text("int chosen_on_first_call(void) { return 0; }")
    options = ["-std=c++17", *flags.split(), emulator.compile(tmp_path / "plain.c", "-c")]
    program = emulator.compile(PROGRAMS / "call_shapes.cpp", *options, compiler=compiler)
    assert checked_stacks(emulator.record(tmp_path, program, 1, 100)) > 1000


@pytest.mark.parametrize("qemu", [(), ("-p", 65536), ("-cpu", "cortex-a53")])
def test_one_slot_in_different_frames(emulator, frames, tmp_path, qemu):
    if "cortex-a53" in qemu:  # which cannot sign
        frames = emulator.compile(HERE / "frames.c", HERE / "frames.S", SIGNED)
    assert checked_stacks(emulator.record(tmp_path, frames, "chains", qemu=qemu)) == 5000


def test_signals_in_leaves_and_prologues(emulator, frames, tmp_path):
    profile = emulator.record(tmp_path, frames, "traps")
    assert checked_stacks(profile) == 9
    assert profile.total("allocs", "traps_at_each_step") == 9
    assert profile.total("allocs", "returns_through_x15") == 1


def test_samples_lead_through_code_without_tables(emulator, frames, tmp_path):
    profile = emulator.record(tmp_path, frames, "spin", flags=["--cpu", "timer"])
    stacks = [names for names in profile.stacks("cpu") if names[-1] == "count_in_leaf"]
    assert {(names[0], *names[-5:-1]) for names in stacks} == {
        ("_start", "main", "run_spin", "without_tables", "medium")
    }


def test_samples_lead_through_a_lazy_binding(emulator, tmp_path):
    library = emulator.compile(HERE / "slow_binding.c", "-DLIBRARY", "-shared", "-fPIC")
    program = emulator.compile(HERE / "slow_binding.c", library, "-Wl,-z,lazy")
    stacks = emulator.record(tmp_path, program, flags=["--cpu", "timer"]).stacks("cpu")
    inside = [names for names in stacks if names[-1] in ("resolve_slowly", "bound_slowly")]
    assert {(names[0], names.count("main")) for names in inside} == {("_start", 1)}


@pytest.mark.parametrize(
    "qemu", [(), ("-cpu", "max,pauth-impdef=on,sve-default-vector-length=256")]
)
def test_a_handler_leaves_the_lent_signal_stack(emulator, tmp_path, qemu):
    """With the widest vectors, the signal frame points into itself."""
    program = emulator.compile(HERE / "large_handler.c", SIGNED)
    profile = emulator.record(tmp_path, program, flags=["--cpu", "timer"], qemu=qemu)
    assert profile.recording.stdout == "0.5\n"
    ((names, size),) = profile.stacks("bytes", "--focus", "^handle$").items()
    assert (names[:1], "main" in names, size) == (("_start",), True, 770)


def test_malloc_during_relocation(emulator, tmp_path):
    library = emulator.compile(PROGRAMS / "lazy_ifunc.c", "-shared", "-fPIC")
    calling = ["-Dbound_slowly=chosen_on_first_call", library, "-Wl,-z,now"]
    program = emulator.compile(HERE / "slow_binding.c", *calling)
    # libgcc finds no tables that early, so nothing could be compared.
    profile = emulator.record(tmp_path, program, flags=["--heap", "off", "--cpu", "timer"])
    assert "stacks checked: 0" in profile.recording.stderr


def test_malloc_before_the_agent_is_relocated(emulator, tmp_path):
    source = PROGRAMS / "early_caller.c"
    flags = ["-shared", "-fPIC", "-DLIBRARY", "-DHOOKS_FIRST=1", "-Wl,-z,now"]
    program = emulator.compile(source, "-DPROGRAM", emulator.compile(source, *flags))
    assert emulator.record(tmp_path, program).totals("allocate_early") == (8, 255_000, 124_000)


def test_second_allocator(emulator, tmp_path):
    source = PROGRAMS / "mimalloc_calls.c"
    program = emulator.compile(source, emulator.compile(source, "-shared", "-fPIC", "-DLIBRARY"))
    assert emulator.record(tmp_path, program).totals("main") == (5, 54321, 54000)


@pytest.mark.parametrize("levels", [10000, 30000])
def test_deep_stack_is_whole(emulator, tmp_path, levels):
    program = emulator.compile(PROGRAMS / "deep_stack.c", SIGNED)
    ((names, size),) = emulator.record(tmp_path, program, levels).stacks("bytes").items()
    assert (names[0], names.count("descend"), size) == ("_start", levels, 30)


def test_what_depends_on_the_processor_compiles(emulator):
    """The other libraries' headers are this machine's."""
    chosen = re.compile(r'"([\w/]+/cpu|record/heap/blocks)\.h"|SYS_\w+|UNWIND_[A-Z]+')
    checked = 0
    for entry in emulator.commands:
        path = Path(entry["file"])
        is_elsewhere = path.is_relative_to(ROOT / "src/record") or "gperftools" in path.parts
        if is_elsewhere and chosen.search(path.read_text()):
            run(*shlex.split(entry["command"]), "-fsyntax-only", cwd=entry["directory"])
            checked += 1
    assert checked > 10


def test_a_linked_allocator_is_said_to_be_unseen(emulator, tmp_path):
    report = emulator.record(tmp_path, emulator.compile(PROGRAMS / "split_allocator.c")).report()
    assert any("can hook only on x86-64" in text for text in report["warnings"])
    assert not report["heap_seen"]
