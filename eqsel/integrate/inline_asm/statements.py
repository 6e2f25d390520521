"""Makes one statement of some steps. Each register becomes an operand, unless an instruction needs that very one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from eqsel.extract.allocation import Move, Placed, Step
from eqsel.extract.code import Code
from eqsel.extract.operation import Read
from eqsel.targets.dialect import Dialect
from eqsel.targets.instruction import Output
from eqsel.targets.operands import Data, Register
from eqsel.terms import Term, Type, UnsupportedError, f32, f64, mem, var
from eqsel.terms.access import LOOKUP
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import walk

from .cutting import cells, reads, writes
from .plan import POOL, Operand, Statement, Variable


class Variables(NamedTuple):
    new: Callable[[Type], Variable]
    converted: Callable[[Variable, Type], Variable]


def meanings(step: Step) -> list[Term]:
    if not isinstance(step, Placed):
        return []
    values = [var(str(place), read.type) for place, read in enumerate(step.operation.reads)]
    return list(step.operation.applied.meanings(values).values())


def _ends(steps: Sequence[Step]) -> Iterator[tuple[Register, Read | Output]]:
    """Yields each register that an instruction reads or writes, with what the instruction asks of it."""
    for step in steps:
        if isinstance(step, Placed):
            ends: Sequence[Read | Output] = (*step.operation.reads, *step.operation.instruction.outputs)
            for place, end in zip((*step.sources, *step.destinations), ends, strict=True):
                if isinstance(place, Register):
                    yield place, end


def _spans(steps: Sequence[Step]) -> dict[Register, int]:
    """Returns the longest run that starts at each register."""
    spans: dict[Register, int] = {}
    for place, type_ in (each for step in steps for each in (*reads(step), *writes(step))):
        assert isinstance(place, Register)
        span = place.bank.span(type_)
        runs = dict.fromkeys(place.run(span), 1) if place.bank.is_divisible else {place: span}
        spans |= {first: max(each, spans.get(first, 1)) for first, each in runs.items()}
    return spans


def _incoming_span(steps: Sequence[Step], register: Register) -> int:
    """Returns how many registers hold the value that the steps find in this one."""
    spans = [1]
    for step in steps:
        spans += [register.bank.span(type_) for place, type_ in reads(step) if place == register]
        if any(place == register for place, _ in writes(step)):
            break
    return max(spans)


def _converts(a: Type, b: Type) -> bool:
    """It converts by its bytes. A float is no such case, as RISC-V fills the rest of its register."""
    return not (a.scalable or b.scalable) and a.is_int and b.is_int and bool(a.lanes) == bool(b.lanes)


def _count(operands: Sequence[Operand]) -> int:
    """A compiler counts an operand twice if it is both read and written."""
    return sum(bool(each.before) + bool(each.after) for each in operands)


class _Maker:
    def __init__(self, code: Code, dialect: Dialect, steps: Sequence[Step], is_scalable: bool, first_free: int) -> None:
        self._code, self._dialect, self._is_scalable, self._free = code, dialect, is_scalable, count(first_free)
        self._steps = steps
        self.pool: dict[Data, str] = {}
        self.spans = _spans(steps)
        self.tokens: dict[Register, list[str]] = defaultdict(list)
        self.lines = self._lines(steps)
        self.pinned = {register for register, end in _ends(steps) if end.register}
        self._restricted = {register for register, end in _ends(steps) if end.form.only}
        for first, span in self.spans.items():
            if inner := [each for each in first.run(span)[1:] if each in self.tokens or each in self.spans]:
                self.pinned.update((first, *inner))
        self.operands: list[Operand] = []

    def _lines(self, steps: Sequence[Step]) -> list[str]:
        def label(data: Data) -> str:
            return self.pool.setdefault(data, f"{POOL}{len(self.pool)}")

        code = [line for step in steps for line in self._code.instructions_of(step, label)]
        lines = [str(line._replace(note=())) for line in self._dialect.peephole(code, self._code.frame.traits)]
        for token in (found[1] for line in lines for found in self._dialect.tokens.finditer(line)):
            for register in self._dialect.registers(token):
                self.tokens[register].append(token)
        return lines

    def container(self, register: Register, is_scalable: bool) -> Type:
        return self._dialect.container(register.bank, self.spans[register], self.tokens[register], is_scalable)

    def can_be(self, register: Register, type_: Type) -> bool:
        """Tells whether a variable of this type can be an operand in the register's stead."""
        if register in self.pinned:
            return self._dialect.own_constraint(register, "c") is not None
        is_long_enough = register.bank.span(type_) >= self.spans[register]
        return is_long_enough and all(self._dialect.modifier(each, type_) is not None for each in self.tokens[register])

    def bind(self, register: Register, before: Variable | None, after: Variable | None) -> None:
        self.operands.append(Operand(register, register in self.pinned, before, after, register in self._restricted))

    def move(self, register: Register, before: Variable | None, after: Variable | None) -> None:
        """The statement itself copies between the register and an operand."""
        operand = Operand(self._dialect.stand_in(register.bank, next(self._free)), False, before, after)
        self.operands.append(operand)
        if before:
            # The variable may be a longer group than its value needs. To copy all of it would overwrite other values.
            type_, span = operand.type, _incoming_span(self._steps, register)
            if register.bank.is_aligned and register.bank.span(type_) > span:
                type_ = self._dialect.container(register.bank, span, self.tokens[register], type_.scalable)
            self.lines[:0] = self._lines([Move(type_, register, operand.register)])
        else:
            self.lines += self._lines([Move(operand.type, operand.register, register)])

    def scratch(self, register: Register, variables: Variables) -> None:
        type_ = self.container(register, self._is_scalable)
        room = self._dialect.most_operands - _count(self.operands)
        is_real = register.name in register.bank.registers or not register.bank.registers
        is_named = bool(self.tokens[register]) or register in self.pinned
        if is_named and self.can_be(register, type_) and (room > 0 or not is_real):
            self.bind(register, None, variables.new(type_))


def _check_room(operands: Sequence[Operand], dialect: Dialect) -> None:
    """A compiler keeps a register or two of a CPU's for its frame."""
    counts = Counter(operand.register.bank for operand in operands)
    is_crowded = any(
        count > len(bank.registers) - 2
        for bank, count in counts.items()
        if dialect.constraint(bank, "c") == "r" and bank.registers
    )
    if is_crowded or _count(operands) > dialect.most_operands + 2:
        raise UnsupportedError("one statement of inline assembly would need more operands than a compiler allows")


def statement(
    code: Code,
    dialect: Dialect,
    steps: Sequence[Step],
    inputs: Mapping[Register, Variable],
    outputs: Mapping[Register, Type | None],
    variables: Variables,
    is_scalable: bool,
    stand_ins: int,
) -> tuple[Statement, dict[Register, Variable]]:
    """An output with a type is that and no more; another may keep a promise about its register's other bits."""
    maker = _Maker(code, dialect, steps, is_scalable, stand_ins)
    written = {cell for step in steps for place, type_ in writes(step) for cell in cells(place, type_)}
    results: dict[Register, Variable] = {}
    for register, type_ in outputs.items():
        is_exact = type_ is not None and (type_.scalable or (type_ in (f32, f64) and dialect.cuts != "never"))
        results[register] = variables.new(type_ if type_ and is_exact else maker.container(register, False))
    for register in {**inputs, **outputs}:
        before, after = inputs.get(register), results.get(register)
        if after and not maker.can_be(register, after.type):
            maker.move(register, None, after)
            after = None
        if before and after and before.type is not after.type and _converts(before.type, after.type):
            before = variables.converted(before, after.type)
        if before and not (maker.can_be(register, before.type) and (after or before).type is before.type):
            maker.move(register, before, None)
            before = None
        if before and not after and register in written:
            after = variables.new(before.type)
        if before or after:
            maker.bind(register, before, after)
    for register in [span for span in maker.spans if span not in {operand.register for operand in maker.operands}]:
        maker.scratch(register, variables)

    _check_room(maker.operands, dialect)
    bound = {operand.register for operand in maker.operands}
    named = {
        each: None
        for first in (*maker.spans, *maker.tokens)
        if first not in bound
        for each in first.run(maker.spans.get(first, 1))
    }
    placed = [step.operation.instruction for step in steps if isinstance(step, Placed)]
    terms = walk(meaning for step in steps for meaning in meanings(step))
    return Statement(
        maker.lines,
        sorted(maker.operands, key=lambda each: each.after is None),
        list(named),
        {label: data for data, label in maker.pool.items()},
        is_early=len(maker.lines) > 1
        or any(each.early or not all(isinstance(output.meaning, Term) for output in each.outputs) for each in placed),
        reads_memory=any(term.type is mem for term in terms),
        has_effects=any(term.args and (term.type is mem or term.op in (*DIVISIONS, LOOKUP)) for term in terms),
    ), results
