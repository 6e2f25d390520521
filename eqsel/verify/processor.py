"""A symbolic processor: registers that are strings of bits, flags by the conditions that they answer, and memory."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, ClassVar, Literal, NamedTuple

from eqsel.targets.operands import Bank, Register
from eqsel.terms import Term, Type, eq, from_bits, i1, memory, var, xor
from eqsel.terms.op import Lanes
from eqsel.terms.term import part_of

from .assembler import Statement, UnknownLineError
from .equivalence.behaviour import TRUE
from .equivalence.fields import Fields, joined, replaced, sign_of, sliced, width_of, zeros
from .equivalence.foreign import ForeignFlattener
from .equivalence.simplifying import Simplifier


class View(NamedTuple):
    """The bits that a register's name reaches."""

    register: Register
    bits: int
    keeps: bool = False  # If so, a write leaves the register's other bits, and otherwise it clears them.
    low: int = 0


Fill = Literal["junk", "zeros", "signs", "ones"]


class Layout(NamedTuple):
    """How a form lays a value out in a register."""

    lane: int = 0  # Each lane takes this many bits, if they are more than its own.
    fill: Fill = "junk"
    zeros_to: int = 0  # There are zeros from the last lane up to this bit.
    is_splat: bool = False  # The register holds one lane, which stands for all.


PACKED = Layout()


class Snapshot(NamedTuple):
    registers: Mapping[Register, Fields]
    flags: Mapping[str, Callable[[], Term]]
    mode: Any = None  # An instruction set keeps any other state here.


class Processor(ABC):
    opposites: ClassVar[Mapping[str, str]] = {}  # This maps each condition of the flags to its opposite.
    division_traps: ClassVar[bool] = False

    def __init__(self, simple: Simplifier, vscale: int) -> None:
        self.simple, self.vscale = simple, vscale
        self.side = ForeignFlattener(simple, vscale, division_traps=self.division_traps)
        self.memory = memory
        self.flags: Mapping[str, Callable[[], Term]] = {}
        self.last_type = i1  # The value that was last written to a register had this type.
        self._registers: dict[Register, Fields] = {}
        self._initial: dict[Register, Fields] = {}
        self._bound: dict[Term, Lanes] = {}
        self._where = "the caller"

    @classmethod
    @abstractmethod
    def view(cls, name: str) -> View | None: ...

    @abstractmethod
    def width(self, bank: Bank) -> int: ...

    def begin(self, statement: Statement) -> None:
        self._where, self._bound = f"`{statement.text}`", {}

    def view_of(self, name: str) -> View:
        if (view := self.view(name)) is None:
            raise UnknownLineError
        return view

    def _whole(self, register: Register) -> Fields:
        if register not in self._registers:
            name, type_ = f"{register.bank.name} {register.name}", i1.with_bits(self.width(register.bank))
            entry = part_of(var("register", i1), name, type_)
            self._registers[register] = self._initial[register] = self.simple.fields(entry)
        return self._registers[register]

    def _run_of(self, view: View, bits: int) -> list[Register]:
        return view.register.run(-(-(view.low + bits) // self.width(view.register.bank)))

    def bits(self, view: View, count: int) -> Fields:
        return sliced(joined(map(self._whole, self._run_of(view, count))), view.low, count)

    def set_bits(self, view: View, fields: Fields) -> None:
        run, width = self._run_of(view, view.bits), self.width(view.register.bank)
        fields = joined([sliced(fields, 0, view.bits), self.guess(view.bits - width_of(fields))])
        old = joined(map(self._whole, run))
        new = replaced(old if view.keeps else zeros(width * len(run)), view.low, fields)
        self._registers.update({each: sliced(new, at * width, width) for at, each in enumerate(run)})

    def guess(self, bits: int) -> Fields:
        return self.side.guess(bits, f"bits that eqsel knows nothing of after {self._where}")

    def unknown(self, bits: int) -> Term:
        return self.simple.built(self.guess(bits))

    def _laid_out(self, lanes: Lanes, layout: Layout, junk: Callable[[int], Fields]) -> Fields:
        def lane(value: Term) -> Fields:
            own, spare = self.simple.fields(value), layout.lane - value.type.bits
            fills: dict[str, Callable[[int], Fields]] = {"junk": junk, "zeros": zeros, "signs": partial(sign_of, own)}
            fills["ones"] = partial(sign_of, self.simple.fields(TRUE))
            return (*own, *fills[layout.fill](spare))

        fields = joined(map(lane, lanes[:1] if layout.is_splat else lanes))
        return joined([fields, zeros(layout.zeros_to - width_of(fields))])

    def _size(self, type_: Type, layout: Layout) -> int:
        count = 1 if layout.is_splat else type_.count_at(self.vscale)
        return max(count * max(type_.bits, layout.lane), layout.zeros_to)

    def _lanes(self, fields: Fields, type_: Type, layout: Layout) -> Lanes:
        stride = 0 if layout.is_splat else max(type_.bits, layout.lane)
        places = range(type_.count_at(self.vscale))
        return [self.simple.typed(sliced(fields, at * stride, type_.bits), type_.element) for at in places]

    def _is_in_form(self, fields: Fields, lanes: Lanes, layout: Layout) -> Iterator[Term]:
        if layout.fill != "junk" or layout.zeros_to:
            wanted, size = self._laid_out(lanes, layout, zeros), min(width_of(fields), 64)
            for start in range(0, width_of(fields), size):
                yield eq(*(self.simple.built(sliced(each, start, size)) for each in (fields, wanted)))

    def named(self, lanes: Lanes, type_: Type) -> Term:
        """Returns a term that has these lanes, until the next statement."""
        self._bound[variable := part_of(var("lanes", i1), len(self._bound), type_)] = lanes
        return variable

    def flat(self, term: Term) -> Lanes:
        return self.side.lanes([term], self._bound)[0]

    def get(self, operand: str, type_: Type, layout: Layout = PACKED) -> Term:
        """Returns a number, or a register read as a type."""
        if re.fullmatch(r"-?\d+", operand):
            return from_bits(int(operand), type_)
        fields = self.bits(self.view_of(operand), self._size(type_, layout))
        return self.named(self._lanes(fields, type_, layout), type_)

    def put(self, name: str, value: Term, layout: Layout = PACKED) -> None:
        self._write(self.view_of(name), self.flat(value), value.type, layout)

    def _write(self, view: View, lanes: Lanes, type_: Type, layout: Layout) -> None:
        span = view.register.bank.span(type_)
        whole = view._replace(bits=max(view.bits, span * self.width(view.register.bank))) if span > 1 else view
        self.set_bits(whole, self._laid_out(lanes, layout, self.guess))
        self.last_type = type_

    def store(self, state: Term) -> None:
        (self.memory,) = self.flat(state)

    def state(self) -> Term:
        return self.named([self.memory], memory.type)

    def condition(self, code: str) -> Term:
        if code.startswith("!") or (code not in self.flags and self.opposites.get(code) in self.flags):
            return self.simple(xor, i1, self.condition(code[1:] if code[0] == "!" else self.opposites[code]), TRUE)
        if code not in self.flags:
            self.set_flags({code: self.derived(code)}, keeping=True)
        return self.flags[code]()

    def flag(self, code: str) -> Term:
        """Returns a condition as a term that a line's meaning may use."""
        return self.named([self.condition(code)], i1)

    def derived(self, code: str) -> Term:
        """Returns a condition that no instruction gave by name."""
        return self.side.unknown(1, f"flags that eqsel knows nothing of at {self._where}")

    def set_flags(self, conditions: Mapping[str, Term], *, keeping: bool = False) -> None:
        """Most are never read, so each is worked out only then."""
        bound = dict(self._bound)
        later = {
            code: cache(lambda term=term: self.side.lanes([term], bound)[0][0]) for code, term in conditions.items()
        }
        self.flags = {**(self.flags if keeping else {}), **later}

    def snapshot(self) -> Snapshot:
        return Snapshot(dict(self._registers), self.flags)

    def resume(self, snapshot: Snapshot) -> None:
        self._registers, self.flags = dict(snapshot.registers), snapshot.flags

    def join(self, taken: Term, other: Snapshot) -> None:
        """Joins it with the state on another path, where that one is taken."""
        for register in {**self._registers, **other.registers}:
            theirs = other.registers.get(register) or self._initial[register]
            self._registers[register] = self.simple.chosen(taken, theirs, self._whole(register))
        self.flags = self.flags if self.flags is other.flags else {}
