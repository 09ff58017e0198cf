"""The patcher's plans for every function of real files, checked with objdump.

CAIRN_PATCHED_FILES names further files to check, with colons between them."""

import os
import re
import subprocess
from collections import Counter

import pytest

from harness import BUILD, PROGRAMS, compile_program, run

SAFE, UNREADABLE, TOO_SHORT, IMMOVABLE, ENTERED = range(5)
FIRST_TRAMPOLINE, TRAMPOLINE_BYTES, MOVED_CODE, AFTER_WORD = 0x40000000, 128, 24, 80
FILES = ["libc.so.6", *filter(None, os.environ.get("CAIRN_PATCHED_FILES", "").split(":"))]
LINE = re.compile(
    r" *([0-9a-f]+):\t(?:(?:bnd|notrack|addr32|cs|ds) )*(\S+) *([^#<\n]*)(?:# (\w+))?"
)
TRANSFERS = ("j", "call", "loop", "xbegin")


def disassemble(*arguments):
    """Gives each instruction's address, mnemonic and operands, and the address that it names."""
    command = ["objdump", "--no-show-raw-insn", "-z", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as objdump:
        for match in filter(None, map(LINE.match, objdump.stdout)):
            address, mnemonic, operands, target = match.groups()
            if mnemonic.startswith(TRANSFERS) and re.fullmatch(r"(0x)?[0-9a-f]+ *", operands):
                operands, target = "", operands
            operands = re.sub(r"-?0x\w+\(%rip\)", "TARGET", operands.strip())
            yield (
                int(address, 16),
                (mnemonic.partition(",")[0], operands, target and int(target, 16)),
            )


def plan(path, folder):
    lines = run(BUILD / "tests/unit/patch_plans", path, folder / "trampolines").stdout.splitlines()
    return [tuple(map(int, line.split())) for line in lines]


def named_functions(path):
    lines = (run("nm", "--defined-only", *table, path).stdout for table in ([], ["-D"]))
    symbols = map(str.split, "".join(lines).splitlines())
    return {int(address, 16) for address, *_, name in symbols if ".cold" not in name}


def expected_copy(instructions, after, trampoline):
    """What must stand in the trampoline for the instructions that lie in a patch."""
    copy = []
    for index, (mnemonic, operands, target) in enumerate(instructions):
        if mnemonic == "call":
            assert index == len(instructions) - 1
            return [*copy, ("push", "TARGET", trampoline + AFTER_WORD), ("jmp", operands, target)]
        copy.append((mnemonic, operands, target))
        if mnemonic in {"ret", "jmp", "ud2", "int3", "hlt"} or operands == "ret":
            assert all(
                re.search("nop|int3|xchg", "".join(rest[:2])) for rest in instructions[index + 1 :]
            )
            break
    return [*copy, ("jmp", "", after)]


@pytest.mark.parametrize("name", FILES)
def test_every_function_of_a_real_file(name, tmp_path):
    path = name if "/" in name else run("gcc", f"-print-file-name={name}").stdout.strip()
    plans = plan(path, tmp_path)
    safe = [(site, size) for _, verdict, site, size in plans if verdict == SAFE]
    print(name, Counter(verdict for _, verdict, _, _ in plans))
    assert len(safe) > 0.9 * len(plans)

    sites = {site + offset: site for site, size in safe for offset in range(size)}
    assert len(sites) == sum(size for _, size in safe)
    originals = {site: [] for site, _ in safe}
    functions, entered = named_functions(path), set()
    for address, instruction in disassemble("-d", path):
        if address in sites and (originals[sites[address]] or address == sites[address]):
            originals[sites[address]].append(instruction)
        mnemonic, _, target = instruction
        if mnemonic in {"call", "lea"}:
            functions.add(target)
        if mnemonic.startswith((*TRANSFERS, "lea")) and sites.get(target, target) != target:
            entered.add(sites[target])
    # The tables also describe cold parts, which only jumps lead to, and which are never patched.
    starts = {site: start for start, verdict, site, _ in plans if verdict == SAFE}
    assert [hex(site) for site in entered if starts[site] in functions] == []
    # Texts between functions put objdump out of step.
    assert sum(not instructions for instructions in originals.values()) <= len(safe) // 200

    copies = [[] for _ in safe]
    raw = ["-D", "-b", "binary", "-m", "i386:x86-64", f"--adjust-vma={FIRST_TRAMPOLINE}"]
    for address, instruction in disassemble(*raw, tmp_path / "trampolines"):
        index, offset = divmod(address - FIRST_TRAMPOLINE, TRAMPOLINE_BYTES)
        if offset >= MOVED_CODE and instruction[0] != "int3":
            copies[index].append(instruction)
    for index, (site, size) in enumerate(safe):
        if not originals[site]:
            continue
        trampoline = FIRST_TRAMPOLINE + index * TRAMPOLINE_BYTES
        expected = expected_copy(originals[site], site + size, trampoline)
        assert copies[index] == [step for step in expected if step[0] != "int3"], f"{site:x}"


@pytest.mark.quick
def test_verdicts_on_awkward_functions(tmp_path):
    """Each function's name starts with the verdict that it must get."""
    program = compile_program(
        PROGRAMS / "awkward_entries.S", tmp_path / "program", "-no-pie", compiler="gcc"
    )
    verdicts = {start: verdict for start, verdict, _, _ in plan(program, tmp_path)}
    words = ["safe", "unreadable", "short", "immovable", "entered"]
    symbols = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    found = {
        name: words[verdicts[int(address, 16)]]
        for address, _, name in symbols
        if name.partition("_")[0] in words
    }
    assert len(found) == 18
    assert found == {name: name.partition("_")[0] for name in found}
