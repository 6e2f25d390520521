"""Each line that the verifier takes to assemble does assemble, by LLVM's assembler."""

import os
import re
import subprocess
from random import Random

import pytest

from eqsel.targets import find_target
from eqsel.targets.x86.att import att
from eqsel.targets.x86.registers import pointer
from eqsel.terms import UnsupportedError
from eqsel.verify.aarch64 import encodings as aarch64
from eqsel.verify.assembly import parse
from eqsel.verify.listing import reader_for
from eqsel.verify.paths import check_assembles
from eqsel.verify.riscv import encodings as riscv
from eqsel.verify.x86 import encodings as x86

from support.assembly_mutants import mutated
from support.machines import MACHINES
from support.tools import need

ROUNDS = int(os.environ.get("EQSEL_MUTANT_ROUNDS", "1"))
NAMES = {
    "w": ["w0", "w1", "w30", "wzr"],
    "x": ["x0", "x1", "x30", "xzr"],
    "wsp": ["w0", "w1"],
    "xsp": ["x0", "x1", "sp"],
    "index": ["x0", "x2"],
    "n": ["0", "1", "16", "31"],
    "condition": ["eq", "lo"],
    "pattern": ["all", "vl4"],
    "float": ["1.0", "-0.125", "31.0", "0.1"],
    "symbol": ["f"],
    "label": ["f"],
    "f": ["fa0", "ft11"],
}
NUMBERS = "1", "-1", "255", "-256", "65280", "-129", "65536", "4294901760", "1431655765", "-4294967296", "32768"
X86_NAMES = {
    "r8": ["al", "ah", "sil", "r9b"],
    "r16": ["ax", "r9w"],
    "r32": ["eax", "r9d"],
    "r64": ["rax", "r9", "rsp"],
    "k": ["k0", "k1"],
    "i8": ["-128", "255"],
    "i16": ["-32768", "65535"],
    "i32": ["-2147483648", "4294967295"],
    "s32": ["-2147483648", "2147483647"],
    "i64": ["18446744073709551615", "4294967296"],
    "address": ["[rdi + 4*rsi]"],
    **{size: [f"{size}mm{number}" for number in (0, 1, 2, 15, 16)] for size in "xyz"},
}


def filled(encoding, random, is_riscv):
    """Picks one of the choices at each place in the pattern, and the ends of each range."""
    text, values = encoding.operands.replace("\\(", "\1").replace("\\)", "\2").replace("\\", ""), []
    while group := re.search(r"\(([^()]*)\)(\??)|(!)\?|(0|<-2048..2047>)\?", text):
        choices = [*(group[1] or group[3] or group[4]).split("|"), *([""] if group[0].endswith("?") else [])]
        text = text[: group.start()] + random.choice(choices) + text[group.end() :]

    def hole(found):
        if limits := re.fullmatch(r"(-?\d+)\.\.(-?\d+).*", found[1]):
            values.append(random.choice(limits.groups()))
        elif found[1] in ("same", "next"):
            values.append(values[0] if found[1] == "same" else str((int(values[-1]) + 1) % 32))
        elif is_riscv and found[1] not in ("f", "symbol", "label"):
            values.append(random.choice(["a0", "zero", "x31"] if found[1] == "x" else ["v0", "v1", "v8", "v16"]))
        else:
            values.append(random.choice(NAMES.get(found[1], NUMBERS)))
        return values[-1]

    operands = re.sub(r"<([^<>]+)>", hole, text).replace("\1", "(").replace("\2", ")")
    return f"{encoding.mnemonic} {operands}"


def x86_line(mnemonic, encoding, random):
    operands = []
    for choices in encoding.operands:
        kind = random.choice(sorted(choices))
        if found := re.fullmatch(r"(?:m|v([xyz]))(\d+)", kind):
            bits, address = int(found[2]), f"[rdi + {found[1]}mm7*4]" if found[1] else "[rdi + 8]"
            if encoding.broadcast and random.random() < 0.5:
                bits, address = encoding.broadcast, f"{address}{{1to{bits // encoding.broadcast}}}"
            operands.append(f"{pointer(bits)} {address}" if random.random() < 0.7 else address)
        else:
            operands.append(random.choice(X86_NAMES.get(kind, [kind])))
    if encoding.takes_mask:
        operands[0] += random.choice(["", " {k1}", " {k1} {z}"])
    return f"{mnemonic} {', '.join(operands)}".strip()


def lines_for(profile, random):
    if profile.startswith(("aarch64", "riscv")):
        table = (riscv if "riscv" in profile else aarch64).grammar().encodings
        return [filled(encoding, random, "riscv" in profile) for group in table.values() for encoding in group]
    return [x86_line(name, encoding, random) for name, group in x86.encodings().items() for encoding in group]


def is_accepted(text, assembler):
    assembly = parse(text, assembler)
    try:
        check_assembles(assembly, assembler, range(len(assembly.statements)))
    except UnsupportedError:
        return False
    return not assembly.problem


def accepted_lines(profile, header, random):
    target = find_target(profile)
    assembler, lines = reader_for(target).assembler(target), []
    for _ in range(ROUNDS):
        made = lines_for(profile, random)
        made = [att(line) for line in made] if header == ".att_syntax" else made
        lines += [*made, *(mutated(line, made, random) for line in made)]
        if "sve" in profile:
            prefixes = "movprfx z0, z1", "movprfx z0.s, p0/m, z1.s"
            lines += [f"{random.choice(prefixes)}; {line}" for line in made if " z0" in line]
    unlabelled = [line for line in lines if ":" not in line.replace(":lo12:", "")]
    return [line for line in unlabelled if is_accepted(f"{header}\nf: {line}", assembler)]


def rejections(command, header, lines):
    need(command[0])
    text = "\n".join([f"{header}; f:", *lines, ""])
    errors = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300).stderr
    found = re.findall(r"(?i):(\d+):(?:\d+:)? error: (.*)", errors)
    return [f"{lines[int(number) - 2]}: {message}" for number, message in found]


@pytest.mark.parametrize(
    ("profile", "header"),
    [
        ("icelake-server", ".intel_syntax noprefix"),
        ("icelake-server", ".att_syntax"),
        ("aarch64", ".text"),
        ("aarch64-sve2", ".text"),
        ("riscv64", ".text"),
        ("riscv64+zicond+zvbb", ".text"),
    ],
)
def test_a_line_that_is_accepted_assembles(profile, header):
    lines, machine = accepted_lines(profile, header, Random(0)), MACHINES[profile]
    assert len(lines) > 500
    command = ["llvm-mc-22", f"-triple={machine.triple}", *machine.options, "-o", os.devnull]
    assert rejections(command, header, lines) == []


@pytest.mark.parametrize(
    ("profile", "extensions"),
    [
        ("x86-64-v2", ""),
        ("x86-64-v3", "+avx2+bmi+bmi2+lzcnt+movbe+fma+f16c"),
        ("x86-64-v4", "+avx2+bmi+bmi2+lzcnt+movbe+fma+f16c+avx512f+avx512vl+avx512bw+avx512dq+avx512cd"),
    ],
)
def test_an_x86_line_that_is_accepted_needs_no_other_feature(profile, extensions):
    """LLVM's assembler takes every x86 instruction whatever the processor is, and GNU's does not."""
    header = ".intel_syntax noprefix"
    command = ["x86_64-linux-gnu-as", f"-march=generic64+sse4.2+popcnt+ibt{extensions}", "-o", os.devnull]
    errors = rejections(command, header, accepted_lines(profile, header, Random(1)))
    assert [error for error in errors if "not supported on" in error] == []
