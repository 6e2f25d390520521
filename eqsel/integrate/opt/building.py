"""Writes terms as plain LLVM IR. It serves the code around a packed body: counts, checks and final reductions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

from eqsel import terms as t
from eqsel.terms import Term, Type, UnsupportedError, mem
from eqsel.terms.access import LOAD
from eqsel.terms.integers import shift_amount
from eqsel.terms.llvm.printing import spelled
from eqsel.terms.term import CONST, Op, constant_lanes, walk
from eqsel.terms.vector import EXTRACT_ELEMENT, INSERT_ELEMENT, REDUCE, SHUFFLE, SPLAT

from ..ir.instruction import Instruction, phi
from ..ir.module import Block

_BINARY = (t.add, t.sub, t.mul, t.and_, t.or_, t.xor, t.udiv, t.sdiv, t.shl, t.lshr, t.ashr)
_SHIFTS = (t.shl, t.lshr, t.ashr)
_COMPARISONS = (t.eq, t.ne, t.ult, t.ule, t.slt, t.sle)
_CASTS: dict[Op, str] = {t.zext: "zext", t.sext: "sext", t.trunc: "trunc", t.reinterpret: "bitcast"}
_INTRINSICS = {op: op.name.rstrip("_").replace("_", ".") for op in (t.smin, t.smax, t.umin, t.umax, t.uadd_sat, t.abs_)}


def is_plain(term: Term) -> bool:
    """Tells whether a builder can write the operation, and LLVM gives it the same meaning."""
    if term.op in _SHIFTS:
        amount = term.args[1]
        return amount.op is shift_amount or (amount.value is not None and amount.value < term.type.bits)
    if term.op in (t.udiv, t.sdiv):  # These could trap where the source does not divide.
        return term.args[1].value not in (None, 0, term.type.max_unsigned)
    return term.op in (*_BINARY, *_COMPARISONS, *_CASTS, *_INTRINSICS, t.select, shift_amount)


def can_write(root: Term) -> bool:
    return all(is_plain(term) for term in walk([root]) if term.args)


def _constant(term: Term) -> str:
    type_ = term.type
    integers = type_.with_bits(type_.bits)
    lanes = [f"{integers.element} {type_.signed(bits)}" for bits in constant_lanes(term)]
    text = f"<{', '.join(lanes)}>" if type_.lanes else lanes[0].split()[1]
    return f"bitcast ({integers} {text} to {spelled(type_)})" if type_.is_float else text


class Builder:
    """Writes blocks of IR. Calling it with a term writes that term, and returns the name of its value.

    Each term is written once, so a block that uses a term must be dominated by the block that first did.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix, self._numbers = prefix, count()
        self._values: dict[Term, str] = {}
        self._blocks: dict[str, list[Instruction]] = {}
        self.label = ""

    @property
    def blocks(self) -> list[Block]:
        return [Block(*block) for block in self._blocks.items()]

    def name(self, role: str = "") -> str:
        """Makes a new name for a value or a label."""
        return f"{self._prefix}{role}{next(self._numbers)}"

    def start(self, label: str) -> None:
        self.label = label
        self._blocks.setdefault(label, [])

    def extend(self, instructions: Iterable[Instruction]) -> None:
        self._blocks[self.label] += instructions

    def emit(self, text: str) -> str:
        self.extend([Instruction(name := self.name(), text)])
        return name

    def emit_effect(self, text: str, *attachments: str) -> None:
        self.extend([Instruction("", text, attachments)])

    def jump(self, label: str) -> None:
        self.emit_effect(f"br label {label}")

    def branch(self, condition: Term, then: str, otherwise: str, *attachments: str) -> list[str]:
        """Returns the labels that it can go to. A constant condition gives a jump, which helps LLVM's passes."""
        if condition.value is not None:
            taken = then if condition.value else otherwise
            self.jump(taken)
            return [taken]
        self.emit_effect(f"br i1 {self(condition)}, label {then}, label {otherwise}", *attachments)
        return [then, otherwise]

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Forgets afterwards the terms that are written inside, for a block that does not dominate what follows."""
        known = dict(self._values)
        yield
        self._values = known

    def bind(self, variable: Term, value: str) -> None:
        self._values[variable] = value

    def bind_input(self, variable: Term, type_: str, value: str) -> None:
        """The value is frozen, since the source may not use it in this run, and a branch on poison is undefined."""
        frozen = self.emit(f"freeze {type_} {value}")
        self.bind(variable, self.emit(f"ptrtoint ptr {frozen} to i64") if type_ == "ptr" else frozen)

    def add_phis(self, label: str, incoming: Mapping[Term, Sequence[tuple[str, str]]]) -> None:
        """Defines variables that have been bound to their names, once the values on the back edge are known."""
        self._blocks[label][:0] = [
            phi(self(variable), spelled(variable.type), pairs) for variable, pairs in incoming.items()
        ]

    def __call__(self, root: Term) -> str:
        for term in walk([root], self._values):
            if term.type is not mem:
                self._values[term] = _constant(term) if term.op is CONST else self._written(term)
        return self._values[root]

    def _typed(self, term: Term) -> str:
        return f"{spelled(term.type)} {self._values[term]}"

    def _written(self, term: Term) -> str:
        op, type_ = term.op, spelled(term.type)
        if op is LOAD:
            return self.emit(f"load {type_}, ptr {self.emit(f'inttoptr {self._typed(term.args[1])} to ptr')}, align 1")
        operands = ", ".join(map(self._typed, term.args))
        if op in (EXTRACT_ELEMENT, INSERT_ELEMENT) and term.args[-1].op is CONST:
            return self.emit(f"{op.name.replace('_', '')} {operands}")
        if op is REDUCE:
            return self.emit(f"call {type_} @llvm.vector.reduce.{term.attrs[0].name.rstrip('_')}({operands})")
        if op is SHUFFLE:
            lanes = [(operand, lane) for operand in term.args for lane in range(operand.type.count)]
            zero = t.from_bits(0, term.type.element), 0
            return self._vector(term.type, [lanes[index] if index >= 0 else zero for index in term.attrs[0]])
        if op is SPLAT:
            return self._vector(term.type, [(term.args[0], 0)] * term.type.lanes)
        if not is_plain(term):
            raise UnsupportedError(f"it needs {op} before it starts")
        if op is shift_amount:
            return self.emit(f"and {operands}, {self(t.const(term.type.bits - 1, term.type))}")
        if op in _CASTS:
            return self.emit(f"{_CASTS[op]} {operands} to {type_}")
        if op in _INTRINSICS:
            return self.emit(f"call {type_} @llvm.{_INTRINSICS[op]}({operands}{', i1 false' if op is t.abs_ else ''})")
        if op is t.select:
            return self.emit(f"select {operands}")
        opcode = f"icmp {op.name}" if op in _COMPARISONS else op.name.rstrip("_")
        return self.emit(f"{opcode} {self._typed(term.args[0])}, {self._values[term.args[1]]}")

    def _vector(self, type_: Type, lanes: Sequence[tuple[Term, int]]) -> str:
        """Builds a vector lane by lane, which LLVM turns into shuffles."""
        vector = "poison"
        for place, (source, lane) in enumerate(lanes):
            scalar = self(t.extract_element(source, lane) if source.type.lanes else source)
            operands = f"{spelled(type_)} {vector}, {spelled(type_.element)} {scalar}"
            vector = self.emit(f"insertelement {operands}, i64 {place}")
        return vector
