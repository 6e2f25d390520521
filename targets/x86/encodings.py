"""Vector instructions are written once, as AVX has them. This makes their other encodings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from eqsel.terms import Term, select, var

from ..instruction import SEPARATOR, Instruction
from ..operands import OperandClass
from .features import Cpu
from .registers import MEM, MEM_OR_BROADCAST, POOLED, K, plain, pointer, register_bits

COMMENT = " # "
_ONE_SOURCE = re.compile(r"v(pshuf(d|lw|hw)|roundp|pextr|extractps|pcmp.str)")
_WITH_EVEX = re.compile(
    r"v(p(add|sub)(u?s[bw]|[bwdq])|p(min|max)[su][bwdq]|pabs[bwdq]|pavg[bw]|ps(ll|rl|ra)v?[wdq]|pro[lr]v?[dq]"
    r"|pmul(l[wdq]|hu?w|hrsw|u?dq)|pmadd(wd|ubsw)|psadbw|pdp(busd|wssd)|pternlog[dq]|p(andn?|x?or)[dq]"
    r"|pshuf[bd]|punpck[lh](bw|wd|dq|qdq)|pack[su]s(wb|dw)|palignr|align[dq]|shufp[sd]|shufi(32x4|64x2)"
    r"|perm([it]2)?[bwdq]|pbroadcast[bwdq]|pmov[sz]x[bwd][wdq]|mov[au]ps"
    r"|(add|sub|mul|div|min|max|sqrt|fn?m(add|sub)\d+)[ps][sd]) "
)


@lru_cache(maxsize=4096)
def has_evex_encoding(syntax: str) -> bool:
    """Tells whether every line is known to have an AVX-512 encoding at every width. Only those can name 32 vectors."""
    return all(map(_WITH_EVEX.match, syntax.split(SEPARATOR)))


def memory_form(cpu: Cpu, operand: Term) -> OperandClass:
    """SSE wants its 16 bytes aligned, and a short vector must not read past its end. The pool's constants suit both."""
    return MEM if not operand.type.lanes or (cpu.fills(operand.type) and "avx2" in cpu) else POOLED


def with_memory(
    cpu: Cpu, syntax: str, meaning: Term, last: Term, *, evex: bool = False, **options: Any
) -> Iterator[Instruction]:
    """Yields the instruction, and its twin that reads its last source from memory."""
    yield plain(syntax, meaning, **options)
    form, type_ = memory_form(cpu, last), last.type
    if evex and "avx512" in cpu and type_.bits >= 32 and cpu.fills(type_):
        form, size = MEM_OR_BROADCAST, ""
    else:
        size = pointer(register_bits(type_) if type_.lanes else type_.bits) + " "
    folded = re.sub(rf"\${last.name}\b(:\w+)?", f"{size}${last.name}", syntax)
    yield plain(folded, meaning, **{**options, last.name: form})


def maskings(syntax: str, meaning: Term, options: dict[str, Any]) -> Iterator[tuple[str, Term, Any]]:
    """Yields the syntax, meaning and options of the twins whose off lanes become zero, or keep an old value."""
    on, old = var("on", meaning.type.with_bits(1)), var(options.get("tied", "old"), meaning.type)
    guarded = re.sub(r"\$d\b(:\w+)?", r"\g<0> {$on}", syntax, count=1)
    yield guarded.replace("}", "} {z}", 1), select(on, meaning, 0), {**options, "on": K}
    yield guarded, select(on, meaning, old), {**options, "on": K, "tied": old.name}


def with_masking(cpu: Cpu, syntax: str, meaning: Term, **options: Any) -> Iterator[Instruction]:
    """Yields only the masked twins of a vector instruction."""
    if "avx512" in cpu and meaning.type.lanes:
        yield from (plain(text, result, **more) for text, result, more in maskings(syntax, meaning, options))


def every_encoding(
    cpu: Cpu, syntax: str, meaning: Term, last: Term, *, broadcasts: bool = True, **options: Any
) -> Iterator[Instruction]:
    """Yields every encoding for an instruction that AVX-512 can mask, and feed from a broadcast."""
    yield from with_memory(cpu, syntax, meaning, last, evex=broadcasts, **options)
    if "avx512" in cpu and meaning.type.lanes:
        for text, result, more in maskings(syntax, meaning, options):
            yield from with_memory(cpu, text, result, last, evex=broadcasts, **more)


def legacy_line(line: str) -> tuple[str, str]:
    """Returns the line with two operands. If it overwrites a source other than its destination, it names that too."""
    code, mark, comment = line.partition(COMMENT)
    if not code.startswith("v"):
        return line, ""
    mnemonic, rest = code.split(" ", 1)
    operands, overwritten = rest.split(", "), ""
    if len(operands) >= 3 and not _ONE_SOURCE.match(mnemonic):
        to, source = (re.sub(r"\$(\w+).*", r"\1", each) for each in (operands[0], operands.pop(1)))
        overwritten = source if source != to else ""
    return f"{mnemonic[1:]} {', '.join(operands)}{mark}{comment}", overwritten


def as_legacy(instruction: Instruction) -> Instruction:
    """As SSE has it: the first source is also the destination, and a blend's mask is in xmm0."""
    if "v" not in instruction.syntax:
        return instruction
    lines, overwritten = zip(*map(legacy_line, instruction.syntax.split(SEPARATOR)), strict=True)
    operands = instruction.operands
    if blend := re.search(r"blendv.*\$(\w+)", lines[0].partition(COMMENT)[0]):
        operands = tuple(replace(each, register="0") if each.variable.name == blend[1] else each for each in operands)
    tied = instruction.tied or "".join(overwritten)
    return replace(instruction, syntax=SEPARATOR.join(lines), operands=operands, tied=tied)
