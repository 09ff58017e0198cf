"""The only reasons for which a test may be skipped. conftest.py fails every other skip.

Each function under @probe says whether this machine offers something. None of them runs Cairn, so
a fault in Cairn cannot turn a test into a skip. A test asks with `@pytest.mark.needs("NAME")`, or
with `require("NAME")` in its body.
"""

import contextlib
import ctypes
import fcntl
import functools
import itertools
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, run

PROBES = {}
# The reasons that `require` has given in this process.
granted_skips = set()


def probe(function):
    PROBES[function.__name__] = functools.cache(function)
    return function


def has(name, *arguments):
    return PROBES[name](*arguments)


def require(name, *arguments, because=None):
    if not has(name, *arguments):
        reason = " ".join(["needs", name, *map(str, arguments)])
        reason += f": {because or PROBES[name].__doc__}"
        granted_skips.add(reason)
        pytest.skip(reason)


def succeeds(*command, **options):
    return run(*command, status=None, **options).returncode == 0


def can_open_perf_event(pid=0, cpu=-1, with_kernel=False):
    """Opens a software clock that is switched off, so nothing is measured."""
    software, size, disabled, exclude_kernel = 1, 64, 1, 1 << 5
    flags = disabled | (0 if with_kernel else exclude_kernel)
    return can_open(struct.pack("II32xQ16x", software, size, flags), pid, cpu)


def can_open(attributes, pid=0, cpu=-1):
    call = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
    arguments = map(ctypes.c_long, (pid, cpu, -1, 0))
    descriptor = ctypes.CDLL(None).syscall(ctypes.c_long(call), attributes, *arguments)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


@probe
def root():
    """only root can change its user"""
    return os.geteuid() == 0


@probe
def core_files():
    """cores are forbidden, or do not go to the current folder"""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    return succeeds("sh", "-c", "ulimit -c 1000") and pattern[0].isalpha() and "/" not in pattern


@probe
def numbered_waits():
    """the code of a wait in this libc does not show its system call's number"""
    version = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")[:2]))
    return os.uname().machine == "x86_64" and version < (2, 41)


@probe
def avx():
    """the processor has no AVX"""
    return "avx" in Path("/proc/cpuinfo").read_text().split()


@probe
def ipv6():
    """the kernel has no IPv6"""
    return os.path.exists("/proc/net/if_inet6")


@probe
def perf_events():
    """perf_event_open is denied"""
    return can_open_perf_event()


@probe
def watchpoints():
    """perf events have no hardware watchpoints"""
    breakpoint_type, size, disabled, exclude_kernel, on_writes = 5, 72, 1, 1 << 5, 2
    flags = disabled | exclude_kernel
    return can_open(struct.pack("II32xQ4xIQQ", breakpoint_type, size, flags, on_writes, 4096, 4))


@probe
def kernel_perf_events():
    """perf events may not sample the kernel, or /proc/kallsyms hides its addresses"""
    with open("/proc/kallsyms") as symbols:
        is_shown = any(int(line.split()[0], 16) for line in itertools.islice(symbols, 1000))
    return is_shown and can_open_perf_event(with_kernel=True)


@probe
def system_perf_events():
    """perf events may not cover all processes"""
    return can_open_perf_event(pid=-1, cpu=min(os.sched_getaffinity(0)))


@probe
def perf_paranoia(level):
    """kernel.perf_event_paranoid has another value"""
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) == level


@probe
def namespaces(*options):
    """unshare refuses these options, or a mount under them"""
    command = ["mount", "-t", "tmpfs", "none", "/tmp"] if "--mount" in options else ["true"]
    return succeeds("unshare", *options, *command)


@probe
def ptrace(relative):
    """a process may not trace such a relative"""
    seize = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0x4206, {}, None, None))"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target:
        if relative == "sibling":
            return succeeds(sys.executable, "-c", seize.format(target.pid))
        return ctypes.CDLL(None).ptrace(0x4206, target.pid, None, None) == 0


@probe
def seccomp_reading():
    """reading another process's seccomp filter takes root on the host, outside any filter"""
    status = Path("/proc/self/status").read_text()
    is_admin = int(status.partition("CapEff:")[2].split()[0], 16) >> 21 & 1
    is_on_host = "4294967295" in Path("/proc/self/uid_map").read_text()
    return bool(is_admin) and is_on_host and "Seccomp:\t0" in status


@probe
def restriction(sandboxed, way):
    """the kernel refuses it to tests/programs/sandboxed.c"""
    not_permitted = 77
    status = run(sandboxed, way, status=None).returncode
    assert status in (0, not_permitted)
    return status == 0


@probe
def sanitizer(option):
    """an empty program that is built so does not start reliably on this kernel"""
    with tempfile.TemporaryDirectory() as folder:
        run("gcc", option, "-xc", "-", "-o", f"{folder}/empty", input="int main(void) {}")
        environment = {"ASAN_OPTIONS": "detect_leaks=0"}
        return all(succeeds(f"{folder}/empty", env=environment) for _ in range(20))


@probe
def libc_function(name):
    """this glibc is too old to have it"""
    return hasattr(ctypes.CDLL(None), name)


@probe
def set_id_files(folder):
    """the file system ignores set-uid and set-gid"""
    return not os.statvfs(folder).f_flag & os.ST_NOSUID


@probe
def leases(folder):
    """the file system has no leases"""
    with tempfile.TemporaryFile(dir=folder) as file, contextlib.suppress(OSError):
        return fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK) == 0
    return False


@probe
def zstd_sections():
    """binutils before 2.40 cannot write them"""
    return "zstd" in run("objcopy", "--help").stdout


@probe
def unsanitized_build():
    """`make test` runs it"""
    return BUILD.name != "sanitized"
