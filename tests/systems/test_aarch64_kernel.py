"""All of Cairn, cross-built, on Debian's AArch64 kernel with 16 KiB pages under qemu-system."""

import os
import shutil

import guest
import pytest

from harness import PROGRAMS, ROOT, cairn, compile_program, record, run
from test_corpus import DEFINES_MALLOC, SOURCES, Program

WORK = ROOT / "build/aarch64-kernel"
SYSROOT = WORK / "sysroot"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
GCC = "aarch64-linux-gnu-gcc"
KERNEL = "linux-image-arm64-16k"
PATIENCE = {"timeout": 3600}

INIT = """#!/usr/bin/busybox sh
/usr/bin/busybox --install -s /usr/bin
export PATH=/cairn:/usr/bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
ip link set lo up
cd /results
"""
# The kernel starts with two of its three CPUs. Polls are dear in an emulator, and so seconds apart.
MORE = """
grep -m1 KernelPageSize /proc/self/smaps >page_size
record perf --cpu perf -- /corpus/work threads
record timer --cpu timer -- /corpus/work threads
record wall -- sh -c 'sleep 30; :'
record holders --holders -- /corpus/word_count
record rings --cpu perf -- sh -c 'cat /proc/[0-9]*/maps | grep -c perf_event'
record new_cpu --cpu perf -- sh -c 'echo 1 >/sys/devices/system/cpu/cpu2/online'
"""


def apt(tool, *arguments):
    """With lists and downloads of its own, as on an AArch64 machine that has nothing installed."""
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State": WORK / "apt",
        "Dir::State::status": os.devnull,
        "Dir::Cache": WORK / "apt",
    }
    words = [f"-o{name}={value}" for name, value in options.items()]
    return run(tool, *words, *arguments, cwd=WORK, **PATIENCE).stdout


def fetch_system():
    for folder in "apt/lists/partial", "apt/archives/partial", "sysroot/usr/lib":
        (WORK / folder).mkdir(parents=True, exist_ok=True)
    rows = map(str.split, (ROOT / "scripts/packages.txt").read_text().splitlines())
    libraries = [row[1] for row in rows if row[:1] == ["build"] and row[1].endswith("-dev")]
    apt("apt-get", "update")
    wanted = [*libraries, "libstdc++6", "busybox"]
    apt("apt-get", "install", "--yes", "--download-only", "--no-install-recommends", *wanted)
    for package in WORK.glob("apt/archives/*.deb"):
        run("dpkg", "--extract", package, SYSROOT)
    (SYSROOT / "lib").symlink_to("usr/lib")
    apt("apt-get", "download", apt("apt-cache", "depends", KERNEL).split("Depends:")[1].split()[0])
    unpack = "dpkg --fsys-tarfile linux-image*.deb | tar -xO --wildcards './boot/vmlinuz*' >image"
    run("sh", "-c", f"{unpack} && mv image kernel", cwd=WORK, **PATIENCE)


def build_cairn():
    options = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": GCC,
        "CMAKE_SYSROOT": SYSROOT,
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "CAIRN_CHECK_INVARIANTS": "ON",
    }
    search = {
        "PKG_CONFIG_SYSROOT_DIR": str(SYSROOT),
        "PKG_CONFIG_LIBDIR": f"{SYSROOT}/{LIBRARIES}/pkgconfig:{SYSROOT}/usr/share/pkgconfig",
    }
    words = [f"-D{name}={value}" for name, value in options.items()]
    run("cmake", "-S", ROOT, "-B", WORK / "build", *words, env=os.environ | search, **PATIENCE)
    jobs = os.environ.get("JOBS", os.cpu_count())
    build = ["--build", WORK / "build", "--parallel", jobs, "--target", "cairn"]
    run("cmake", *build, env=os.environ | search, **PATIENCE)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The guest's files."""
    if not (WORK / "kernel").exists():
        shutil.rmtree(WORK, ignore_errors=True)
        fetch_system()
    build_cairn()
    root = tmp_path_factory.mktemp("root")
    for name in "usr/bin", "cairn", "corpus", "dev", "etc", "proc", "results", "sys", "tmp":
        (root / name).mkdir(parents=True)
    for name in "bin", "lib":
        (root / name).symlink_to(f"usr/{name}")
    unused = shutil.ignore_patterns("*.a")
    shutil.copytree(SYSROOT / LIBRARIES, root / LIBRARIES, symlinks=True, ignore=unused)
    run("cp", "--archive", SYSROOT / "usr/lib/ld-linux-aarch64.so.1", root / "usr/lib")
    run("cp", SYSROOT / "usr/bin/busybox", root / "usr/bin")
    run("cp", "--recursive", WORK / "build/cairn", WORK / "build/lib", root / "cairn")
    run("cp", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", root / "etc")
    compile_program(PROGRAMS / "cpu_work.c", root / "corpus/work", "-fno-builtin", compiler=GCC)
    compile_program(ROOT / "examples/word_count.c", root / "corpus/word_count", compiler=GCC)
    return root


@pytest.fixture(scope="module")
def programs(root):
    return {name: Program(source, root / "corpus", GCC) for name, source in SOURCES.items()}


@pytest.fixture(scope="module")
def results(root, programs, tmp_path_factory):
    script = guest.script({name: f"/corpus/{name}" for name in programs}, MORE)
    (root / "init").write_text(f"{INIT}{script}poweroff -f\n")
    run("chmod", "a+rx", root, root / "init")
    run("sh", "-c", 'find . | cpio --create --format=newc >"$0"', WORK / "initrd", cwd=root)
    machine = ["-machine", "virt", "-cpu", "max,pauth-impdef=on", "-smp", 3, "-m", "8G"]
    outside = ["-nographic", "-nic", "none", "-no-reboot"]
    boot = ["-kernel", WORK / "kernel", "-initrd", WORK / "initrd"]
    boot += ["-append", "console=ttyAMA0 loglevel=1 panic=-1 maxcpus=2"]
    console = run("qemu-system-aarch64", *machine, *outside, *boot, input="", **PATIENCE).stdout
    results = guest.Results(console, tmp_path_factory.mktemp("results"))
    assert results.read("page_size").split()[1:] == ["16", "kB"]
    return results


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - DEFINES_MALLOC))
def test_corpus(results, programs, name):
    results.check(programs[name])


@pytest.mark.parametrize("name", DEFINES_MALLOC)
def test_a_linked_allocator_is_said_to_be_unseen(results, name):
    assert any("only on x86-64" in text for text in results.profile(name).report()["warnings"])


@pytest.mark.parametrize("source", ["perf", "timer"])
def test_cpu_time(results, source):
    """Shares prove nothing here: while qemu waits for a CPU, the guest's clocks run on."""
    profile = results.profile(source)
    assert profile.report()["cpu"]["source"] == source
    stacks = [names for names in profile.stacks("samples") if names[-1] == "compute"]
    assert {names[-3:-1] for names in stacks} == {
        ("split", "three_quarters"),
        ("split", "one_quarter"),
    }
    assert all(names[0] != "[truncated]" for names in stacks), stacks


def test_wall_time(results):
    stacks = results.profile("wall").stacks("wall")
    assert any(names[0] != "[truncated]" and "nanosleep" in names[-1] for names in stacks), stacks


def test_lost_blocks_and_holders(results, tmp_path):
    """The same as here."""
    program = compile_program(ROOT / "examples/word_count.c", tmp_path / "word_count")
    here = record(tmp_path, program, flags=["--holders"])
    there = results.profile("holders")
    assert there.total("lost", "add_word") == pytest.approx(here.total("lost", "add_word"), abs=100)
    assert "lines" in cairn("holders", there.path).stdout


def test_an_offline_cpu_has_no_ring(results):
    assert results.read("rings.out") == "2\n"


def test_a_cpu_that_comes_online_is_told_of(results):
    assert any("came online" in text for text in results.profile("new_cpu").report()["warnings"])
