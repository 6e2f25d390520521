"""Finds the instructions of a table that are printed as a line is: the inverse of printing one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from eqsel.targets.instruction import PLACEHOLDER, SEPARATOR, Instruction
from eqsel.targets.operands import MEMORY, Immediate, OperandClass, Register
from eqsel.terms import Term, Type, const, f32, from_bits

_NUMBER = re.compile(r"(?<![\w.$%])(?:0x([\da-f]+)|0[fd]([\da-f]{8,16})|(\d+\.\d+(?:e[-+]?\d+)?))(?![\w.])")
_DEEPEST = 3  # Pieces of syntax nest at most this deep.


def normal(text: str) -> str:
    """Returns the line in lower case, with numbers in decimal, and with spaces only between words."""

    def number(found: re.Match[str]) -> str:
        return repr(float(found[3])) if found[3] else str(int(found[1] or found[2], 16))

    return _NUMBER.sub(number, re.sub(r" (?=[,\[\]{}()+*])|(?<=[,\[{(+*]) ", "", text.lower().replace("#", "")))


def normal_line(line: str) -> str:
    mnemonic, space, rest = " ".join(line.split()).partition(" ")
    return mnemonic.lower() + space + normal(rest)


class Match(NamedTuple):
    """Each name of the syntax stands for a register's text, a constant, or a piece of syntax."""

    instruction: Instruction
    names: Mapping[str, "str | Term | Match"]


class _Template(NamedTuple):
    instruction: Instruction
    parts: Sequence[str]  # A literal comes first, and then any number of times a name, its view and a literal.


def _candidates(text: str, type_: Type) -> Iterator[Term]:
    """Constants that an immediate might print so. Any will do that it does, as the instruction is right for each."""
    if re.fullmatch(r"-?\d+\.[\de+-]+", text):
        if type_.is_float:
            yield from (const(float(text), type_), const(-float(text), type_))
        yield from_bits(const(float(text), f32).attrs[0], type_)
    elif re.fullmatch(r"[-+]?\d+", text):
        n = int(text)
        bit = 1 << n if 0 <= n <= type_.bits else 0
        for bits in (n, -n, n + 1, ~n, bit, ~bit, bit - 1, type_.bits - n, max(n.bit_length() - 1, 0)):
            yield from_bits(bits, type_)
        yield from (from_bits(n << power, type_) for power in range(1, 6))
    elif not text:
        yield from (from_bits(each, type_) for each in (0, -1))


def parse_immediate(text: str, form: Immediate, type_: Type) -> Term | None:
    """An immediate that the syntax leaves out has no text."""
    for candidate in _candidates(text, type_):
        printed = form.encode(candidate)
        if not isinstance(printed, str):
            continue
        if not text or (printed := normal(printed)) == text:
            return candidate
        are_words = type_.bits >= 32 and re.fullmatch(r"-?\d+ -?\d+", f"{printed} {text}")
        if are_words and abs(int(printed) - int(text)) == 1 << type_.bits:
            return candidate
    return None


class Table:
    def __init__(
        self,
        instructions: Iterable[Instruction],
        template: Callable[[Instruction], str | None],
        register: Callable[[str], Register | None],
    ) -> None:
        """`template` gives an instruction's syntax as lines will write it, or None to leave it out."""
        self._register = register
        self._by_stem: dict[str, list[_Template]] = defaultdict(list)
        self._pieces: dict[tuple[OperandClass, Type], list[_Template]] = defaultdict(list)
        self.matches = lru_cache(4096)(self._matches)
        for each in (each for each in instructions if each.syntax and SEPARATOR not in each.syntax and not each.data):
            if (syntax := template(each)) is None:
                continue
            first = each.outputs[0]
            if first.form.bank is None and first.form is not MEMORY:
                for form in first.form.satisfies:
                    self._pieces[form, first.type].append(_Template(each, PLACEHOLDER.split(normal(syntax))))
            else:
                parts = PLACEHOLDER.split(normal_line(syntax))
                self._by_stem[parts[0].partition(" ")[0]].append(_Template(each, parts))

    def _matches(self, line: str) -> Sequence[Match]:
        mnemonic = line.partition(" ")[0]
        templates = (each for end in range(len(mnemonic) + 1) for each in self._by_stem.get(mnemonic[:end], ()))
        return [match for template in templates for match in self._whole(template, line, 0)]

    def _whole(self, template: _Template, text: str, depth: int) -> Iterator[Match]:
        instruction, parts = template
        if not (text.startswith(parts[0]) and text.endswith(parts[-1])):
            return
        for names in self._rest(instruction, parts[1:], text[len(parts[0]) :], {}, depth):
            implicit = {
                each.name: parse_immediate("", form, each.type)
                for each, form in instruction.immediates
                if each.name not in names
            }
            if None not in implicit.values():
                yield Match(instruction, {**names, **{name: k for name, k in implicit.items() if k is not None}})

    def _rest(
        self,
        instruction: Instruction,
        parts: Sequence[str],
        text: str,
        names: Mapping[str, str | Term | Match],
        depth: int,
    ) -> Iterator[Mapping[str, str | Term | Match]]:
        if not parts:
            if not text:
                yield names
            return
        name, view, literal, *rest = parts
        ends = range(1, len(text) + 1) if rest else [len(text) - len(literal)]
        for end in (each for each in ends if each > 0 and text.startswith(literal, each)):
            for found in self._operand(instruction, name, view or "", text[:end], depth):
                if name not in names or self._is_same(names[name], found):
                    yield from self._rest(instruction, rest, text[end + len(literal) :], {name: found, **names}, depth)

    def _is_same(self, a: str | Term | Match, b: str | Term | Match) -> bool:
        return self._register(a) == self._register(b) if isinstance(a, str) and isinstance(b, str) else a == b

    def _operand(
        self, instruction: Instruction, name: str, view: str, text: str, depth: int
    ) -> Iterator[str | Term | Match]:
        named = [(each.form, each.variable.type) for each in instruction.operands if each.variable.name == name]
        form, type_ = (named or [(each.form, each.type) for each in instruction.outputs if each.name == name])[0]
        if isinstance(form, Immediate):
            if (constant := parse_immediate(text, form, type_)) is not None:
                yield constant
        elif form.bank is None:
            pieces = self._pieces.get((form, type_), ()) if depth < _DEEPEST else ()
            yield from (match for piece in pieces for match in self._whole(piece, text, depth + 1))
        elif form.bank.is_flags:
            if text.isalpha():
                yield f"!{text}" if view == "not" else text
        elif (register := self._register(text)) and register.bank is form.bank:
            written = form.bank.text(register.name, type_, view)
            if normal(written) == text:
                yield text
