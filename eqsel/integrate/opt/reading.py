"""Reads part of a function as terms, by writing it out as a function of its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import count
from typing import NamedTuple

from eqsel.reading import read_printed
from eqsel.terms import Function, UnsupportedError, frem
from eqsel.terms.inexact import INEXACT
from eqsel.terms.llvm.printing import result_type, returning
from eqsel.terms.term import walk

from ..ir.instruction import TOKEN, Instruction
from ..ir.module import Block, Definition, Module

_INEXACT_FLAGS = frozenset(("fast", "reassoc", "contract", "arcp", "afn"))
_ALWAYS_LLVMS = frozenset(("volatile", "atomic", "asm", "alloca"))
_LONGEST_TABLE = 64  # This counts elements.
_CONTEXT_DEPTH = 6  # This many levels of the instructions that make an operand are read.


class Excerpt(NamedTuple):
    """Some instructions as a module with one function. Its text is the same wherever the same work is done."""

    text: str
    inputs: Sequence[str]  # The function's arguments stand for these values and globals.

    @property
    def function(self) -> Function:
        return function_of(self.text)


@lru_cache(maxsize=1 << 10)
def function_of(text: str) -> Function:
    try:
        function = read_printed(text)["region"]
    except UnsupportedError as error:
        raise UnsupportedError(str(error).rpartition("`: ")[2].removeprefix("@region: ")) from None
    for term in walk(function.results):
        if term.op in (*INEXACT, frem):
            raise UnsupportedError(f"{term.op} has no exact result")
    return function


def is_hint(instruction: Instruction) -> bool:
    """Tells whether the instruction can be left out without changing any result."""
    return instruction.callee.startswith(("@llvm.prefetch", "@llvm.assume", "@llvm.experimental.noalias"))


def obstacle(instruction: Instruction) -> str:
    """Says why an instruction must be left to LLVM, where its text alone shows that. Otherwise it returns ""."""
    if instruction.opcode == "call" and not instruction.callee.startswith("@llvm."):
        return "it has inline assembly" if "asm" in instruction.tokens else "it calls a function"
    if instruction.callee.startswith(("@llvm.lifetime", "@llvm.sideeffect", "@llvm.mem")):
        return f"it calls {instruction.callee[1:].partition('.p0')[0]}"
    if words := _ALWAYS_LLVMS.intersection(instruction.tokens):
        return f"it has `{min(words)}`"
    if not _INEXACT_FLAGS.isdisjoint(instruction.tokens):
        return "its fast-math flags leave the rounding open"
    return "it has a non-temporal access" if instruction.attachment("!nontemporal") else ""


def _plain(instruction: Instruction, names: Mapping[str, str]) -> Instruction:
    """Renames the values, and drops the attachments and a call's attribute group."""
    text = instruction.text.removeprefix("tail ")
    if instruction.opcode == "call" and instruction.tokens[-1][0] == "#":
        text = text.rpartition(" ")[0]
    return Instruction(instruction.name, text).renamed(names)


def leading_tokens(module: Module, name: str) -> list[str]:
    """Returns the start of a global's definition, which has its keywords and its type. The rest may be very long."""
    return TOKEN.findall(module.entries.get(name, "")[:200])


def input_type(function: Definition, value: str) -> str:
    return "ptr" if value[0] == "@" else function.type_of(value)


def used_outside(function: Definition, members: Sequence[Instruction]) -> list[str]:
    """Names the values of some instructions that the rest of the function uses."""
    inside = set(map(id, members))
    names = (member.name for member in members if member.name)
    return [name for name in names if any(id(user) not in inside for user in function.users[name])]


def _is_table(module: Module, name: str) -> bool:
    """A short constant array is read as a table. Any other global is only an address."""
    tokens = leading_tokens(module, name)
    if "constant" not in tokens or not {"weak", "linkonce", "external", "extern_weak"}.isdisjoint(tokens):
        return False
    bracket, length, _, element = (*tokens[tokens.index("constant") + 1 :], "", "", "", "")[:4]
    return bracket == "[" and int(length) <= _LONGEST_TABLE + 1 and element[0] in "ifd"


def _named_types(module: Module, tokens: Iterable[str]) -> list[str]:
    """Lists the named types among the tokens, and the named types that those contain."""
    types = list(dict.fromkeys(token for token in tokens if token[0] == "%" and token in module.entries))
    for name in types:
        types += [inner for inner in TOKEN.findall(module.entries[name]) if inner[0] == "%" and inner not in types]
    return types


def context(function: Definition, values: Iterable[str], admits: Callable[[Instruction], bool]) -> list[Instruction]:
    """Lists the admitted instructions that compute the values, each after its operands.

    Reading them along with a region shows, for example, that an input is narrow or is a splat.
    """
    found: dict[str, Sequence[str]] = {}
    for _ in range(_CONTEXT_DEPTH):
        makers = [function.definers[value] for value in values if value in function.definers and value not in found]
        level = {maker.name: function.operands(maker) for maker in makers if admits(maker)}
        found |= level
        values = [value for operands in level.values() for value in operands]
    return [function.definers[value] for value in TopologicalSorter(found).static_order() if value in found]


def excerpt(
    module: Module,
    function: Definition,
    blocks: Sequence[Block],
    outputs: Sequence[tuple[str, str]],
    *,
    tables: bool = False,
) -> Excerpt:
    """Writes blocks as a function that returns the `outputs`, each of which is a type and a value.

    The last block must have no terminator. With `tables`, short constant arrays are included with their contents.
    """
    members = [member for block in blocks for member in block.instructions]
    own = [*(block.label for block in blocks), *(member.name for member in members if member.name)]
    tokens = [token for member in members for token in member.tokens if token[0] in "%@" and token != member.callee]
    tokens += [token for _, value in outputs for token in TOKEN.findall(value) if token[0] in "%@"]
    types = _named_types(module, tokens)
    constants = [name for name in dict.fromkeys(tokens) if tables and name[0] == "@" and _is_table(module, name)]
    defined = {*own, *types, *constants}
    inputs = [token for token in dict.fromkeys(tokens) if token not in defined]
    input_types = [input_type(function, name) for name in inputs]
    if not all(input_types) or not all(type_ for type_, _ in outputs):
        raise UnsupportedError("it uses a value of an unusual kind")
    names = {name: f"%v{number}" for number, name in enumerate([*inputs, *own])}
    output_types, stages = [type_ for type_, _ in outputs], (f"%r{number}" for number in count())
    ending = map(Instruction.parse, returning(output_types, [value for _, value in outputs], stages))
    body = [*blocks[:-1], Block(blocks[-1].label, [*blocks[-1].instructions, *ending])]
    parameters = ", ".join(f"{type_} {names[name]}" for type_, name in zip(input_types, inputs, strict=True))
    known = [name for name in ("target datalayout", "target triple", *types, *constants) if name in module.entries]
    lines = [
        *(f"{name} = {module.entries[name].partition(', !dbg ')[0]}" for name in known),
        f"define {result_type(output_types)} @region({parameters}) {{",
        *(str(Block(names[block.label], [_plain(line, names) for line in block.instructions])) for block in body),
        "}\n",
    ]
    return Excerpt("\n".join(lines), inputs)
