"""Makes the slips that a person or a compiler could make in assembly text."""

import re

_TOKEN = r"[A-Za-z_.][\w.]*|\d\w*"
_DIRECTIVES = (
    *(".balign 16", ".balign 16, 0xcc", ".p2align 3, 0", ".byte 0", ".zero 2", ".data", ".text", ".section .rodata"),
    *(".att_syntax", ".intel_syntax noprefix", ".code32", ".arch armv8-a", ".cfi_endproc", ".previous", ".end"),
)


def _number(text, random):
    value = int(text)
    choices = value + 1, value - 1, value * 2, value // 2, -value, value + 8, value + 256, value + 2**32, f"0{value}"
    return str(random.choice(choices))


def mutated(line, others, random):
    """Changes one thing in a line, with words from the other lines."""
    mnemonic, _, rest = line.strip().replace("\t", " ").partition(" ")
    other = random.choice(others).strip().replace("\t", " ")
    operands, way = rest.split(","), random.randrange(8)
    place = random.randrange(len(operands))
    if way == 0:
        mnemonic = other.partition(" ")[0]
    elif way == 1:
        operands[place] = random.choice(other.partition(" ")[2].split(","))
    elif way == 2:
        operands[0], operands[place] = operands[place], operands[0]
    elif way == 3 and rest:
        at = random.randrange(len(rest))
        operands = [rest[:at] + random.choice(["", "", " ", "-", "#", rest[at] * 2]) + rest[at + 1 :]]
    elif way == 4:
        mnemonic = mnemonic[: random.choice([-1, None])] + random.choice("bwlqdsh")
    elif found := list(re.finditer(_TOKEN if way == 5 else r"\d+", rest)):
        old = random.choice(found)
        new = random.choice(re.findall(_TOKEN, other) or [""]) if way == 5 else _number(old[0], random)
        operands = [rest[: old.start()] + new + rest[old.end() :]]
    return f"{mnemonic} {','.join(operands)}".strip()


def mutant(text, random):
    """Changes, drops, repeats or moves one line of a file, or adds a directive or a changed copy of a line."""
    lines = [line for line in text.split("\n") if line.strip()]
    place, way = random.randrange(len(lines)), random.randrange(10)
    if way == 0:
        del lines[place]
    elif way == 1:
        lines.insert(place, random.choice(_DIRECTIVES))
    elif way == 2:
        lines.insert(place, lines.pop(random.randrange(len(lines))))
    elif way < 6:
        lines.insert(place, mutated(random.choice(lines), lines, random))
    else:
        lines[place] = mutated(lines[place], lines, random)
    return "\n".join(lines) + "\n"
