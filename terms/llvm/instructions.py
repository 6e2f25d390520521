"""LLVM's instructions, other than those that branch and merge."""

import re
from collections.abc import Sequence

from .. import ieee
from .. import vector as v
from ..errors import UnsupportedError
from ..flags import global_address
from ..floating import bits_of, fneg, with_type
from ..primitives import sext, zext
from ..term import UNDEF, Term, from_bits
from ..types import Type, f64
from .atomics import read_atomic, read_fence
from .block import Block
from .flags import ONE_LANE, ULPS, UNFROZEN, ZERO_IS_POISON, expanded_flags
from .intrinsics import NO_EFFECT, Call, intrinsic, stem_of
from .layout import alignment, leaves, stride
from .marks import marked, marked_call
from .operations import ARITHMETIC, CASTS, SHIFTS, compare
from .promises import of_bundle
from .tokens import name_of
from .values import Operands, Value, as_term, assemble, choose, flatten, shuffle_mask

_starts_value = re.compile(
    r'[-\d%@<\[{]|c"|(true|false|null|undef|poison|zeroinitializer|splat|getelementptr|addrspacecast|\w+to(ptr|int))$'
).match


def _two_operands(line: Operands) -> tuple[Term, Term]:
    type_ = line.type()
    a = line.value(type_)
    line.tokens.expect(",")
    return as_term(a), as_term(line.value(type_))


def _path(line: Operands) -> list[int]:
    """Reads the indices of an `extractvalue` or an `insertvalue`."""
    indices = []
    while line.tokens.peek().isdigit():
        indices.append(int(line.tokens.take()))
        line.tokens.accept(",")
    return indices


def _member(aggregate: Value, path: Sequence[int]) -> Value:
    return _member(aggregate[path[0]], path[1:]) if path and isinstance(aggregate, tuple) else aggregate


def _with_member(aggregate: Value, member: Value, path: Sequence[int]) -> Value:
    if not path or not isinstance(aggregate, tuple):
        return member
    return (*aggregate[: path[0]], _with_member(aggregate[path[0]], member, path[1:]), *aggregate[path[0] + 1 :])


def _extract(vector: Term, index: Term) -> Term:
    """A lane past the end is poison, so a variable index may wrap, which keeps it inside at little cost."""
    lanes = vector.type.lanes
    can_wrap = not vector.type.scalable and lanes.bit_count() == 1 and lanes <= index.type.max_unsigned
    return v.extract_element(vector, index & lanes - 1 if can_wrap and index.value is None else index)


def _shuffle(a: Term, b: Term, mask: Term) -> Term:
    if a.type.scalable:  # Its only masks are all zeros and all open.
        return v.splat(v.extract_element(a, 0), mask.type.with_element(a.type))
    return v.shuffle(a, b, mask=shuffle_mask(mask))


def _assume(condition: Term, line: Operands, block: Block) -> Value:
    tokens = line.tokens
    tokens.words_until(lambda token: token == "[")
    bundles = tokens.items(lambda: (tokens.take().strip('"'), tokens.items(line.typed))) if tokens.peek() else []
    for assumption in (condition, *(promise for bundle in bundles for promise in of_bundle(*bundle))):
        block.assume(assumption)
    return ()


def _call(flags: list[str], line: Operands, block: Block) -> Value:
    tokens, result = line.tokens, line.type()
    tokens.words_until(lambda token: token[0] in "@%" or token == "asm")
    callee = tokens.take()
    name = name_of(callee) if callee.startswith("@") else ""
    if not name.startswith("llvm."):
        raise UnsupportedError("calls stay with your compiler, so try `eqsel opt`")
    if NO_EFFECT.match(name):
        return ()
    aligns, predicate = list[int](), ""

    def argument() -> list[Value]:
        nonlocal predicate
        if tokens.accept("metadata"):
            predicate = name_of(tokens.take())
            return []
        space, type_ = line.space(), line.type()
        aligns.append(int(tokens.words_until(_starts_value).get("align", [0])[0]))
        value = line.value(type_)
        return [value if name.startswith("llvm.ptrmask") else line.located(value, space)]

    arguments = [value for values in tokens.items(argument) for value in values]
    if name == "llvm.assume":
        return _assume(as_term(arguments[0]), line, block)
    tokens.words_until(lambda token: token in ("[", ","))
    if tokens.peek() == "[":
        raise UnsupportedError("an operand bundle is not supported")
    if stem_of(name).removeprefix("vp.") in ("ctlz", "cttz") and as_term(arguments[1]).value:
        flags.append(ZERO_IS_POISON)
    call = Call(arguments, result, tuple(aligns), predicate, block, expanded_flags(flags))
    value = intrinsic(name, call, line.target_intrinsic)
    return marked_call(stem_of(name), value, arguments) if line.marks else value


def _access(opcode: str, line: Operands, block: Block) -> Value:
    type_ = line.type()
    stored = flatten(line.value(type_)) if opcode == "store" else []
    line.tokens.expect(",")
    is_global, pointer, align = line.space() == "global", line.pointer(), line.alignment()
    if is_global and isinstance(pointer, Term):
        pointer = with_type(global_address(bits_of(pointer)), pointer.type)
    if not isinstance(type_, Type) and any(leaf.scalable for _, leaf in leaves(type_)):
        raise UnsupportedError("an aggregate of scalable vectors cannot be loaded or stored whole")
    if opcode == "load":
        return assemble(type_, iter([block.load(pointer, offset, leaf, align) for offset, leaf in leaves(type_)]))
    for (offset, _), value in zip(leaves(type_), stored, strict=True):
        block.store(pointer, offset, value, align)
    return ()


def _allocate(line: Operands, block: Block) -> Value:
    if block.thread is None:
        raise UnsupportedError(
            "stack allocation stays with your compiler (build with -O1 or above to keep values in registers)"
        )
    type_, _ = line.type(), line.tokens.accept(",")
    count = 1 if line.tokens.peek() in ("align", "") else line.term().value
    if count is None:
        raise UnsupportedError("dynamic stack allocation stays with your compiler, so try `eqsel opt`")
    align = max(line.alignment(), alignment(type_, line.layout))
    pointer = block.thread.allocate(count * stride(type_, line.layout), align)
    return pointer.as_pointer(line.layout.pointers[5]) if "addrspace" in line.flags() else pointer


def _accuracy(line: Operands) -> list[str]:
    """Turns an instruction's `!fpmath` into flags."""
    node = line.tokens.after("!fpmath")
    if node not in line.numbers:
        return []
    text = line.numbers[node]
    allowed = ieee.decode(f64, int(text, 16)) if text.startswith("0x") else float(text)
    return [flag for flag, ulps in ULPS.items() if ulps <= allowed]


def read_instruction(opcode: str, line: Operands, block: Block) -> Value:
    """Reads one instruction. Flags only ever make a result poison or looser, so ignoring a flag is always right."""
    if opcode == "fence":
        block.on_a_gpu("a fence")
        return read_fence(line, block)
    flags = list(line.flags())
    flags += _accuracy(line)
    if opcode == "insertelement" and line.tokens.after(">") == "poison":
        flags.append(ONE_LANE)
    value = _unflagged(opcode, flags, line, block)
    if line.marks:
        return marked(opcode, expanded_flags(flags), value, line.read)
    if opcode == "freeze":
        return _frozen(value, block)
    return block.flags.spent(value, expanded_flags((*flags, UNFROZEN))) if isinstance(value, Term) else value


def _frozen(value: Value, block: Block) -> Value:
    if isinstance(value, Term):
        return from_bits(0, value.type) if value.op is UNDEF else block.flags.spent(value, frozenset())
    return tuple(_frozen(member, block) for member in value) if isinstance(value, tuple) else value


def _unflagged(opcode: str, flags: list[str], line: Operands, block: Block) -> Value:
    if opcode in ARITHMETIC:
        return block.apply(ARITHMETIC[opcode], *_two_operands(line))
    if opcode in SHIFTS:
        return SHIFTS[opcode](*_two_operands(line))
    if opcode in CASTS:
        operand, _, to = line.term(), line.tokens.take(), line.type()
        assert isinstance(to, Type)
        value = CASTS[opcode](operand, to)
        return block.flags.with_offset_outside(value) if block.thread and value.op in (sext, zext) else value
    match opcode:
        case "icmp" | "fcmp":
            return compare(flags[-1], *_two_operands(line))
        case "fneg":
            return fneg(line.term())
        case "freeze":  # Every open value is given one value, once, before any rule sees it.
            return line.typed()
        case "select":
            return choose(line.term(), line.typed(), line.typed())
        case "getelementptr":
            return line.element_pointer()
        case "extractelement":
            return _extract(line.term(), line.term())
        case "insertelement":
            return v.insert_element(line.term(), line.term(), line.term())
        case "shufflevector":
            return _shuffle(line.term(), line.term(), line.term())
        case "extractvalue":
            return _member(line.typed(), _path(line))
        case "insertvalue":
            return _with_member(line.typed(), line.typed(), _path(line))
        case "addrspacecast":
            return line.cast_pointer()
        case "alloca":
            return _allocate(line, block)
        case "load" | "store" if not flags:
            return _access(opcode, line, block)
        case "load" | "store" | "atomicrmw" | "cmpxchg":
            block.on_a_gpu("an atomic or volatile access")
            return read_atomic(opcode, flags, line, block)
        case "call" | "tail" | "notail" | "musttail":
            return _call(flags, line, block)
    raise UnsupportedError(f"`{opcode}` is not supported")
