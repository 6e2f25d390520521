"""How values enter and leave a function, and what surrounds its instructions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

from eqsel.rules.analysis.lanes import assemble, join, lanes_of, moves_lanes, scalars_of, take
from eqsel.terms import (
    UNDEF_LANE,
    Function,
    Parameter,
    Term,
    Type,
    UnsupportedError,
    add,
    and_,
    bitcast,
    const,
    eq,
    extract_element,
    fpext,
    fptrunc,
    high_half,
    load,
    mem,
    mul,
    ne,
    or_,
    pair,
    ptr,
    select,
    sext,
    shuffle,
    store,
    sub,
    trunc,
    undef,
    var,
    xor,
    zext,
)
from eqsel.terms.access import advance, alignment_at, memory
from eqsel.terms.assumptions import Assumption, restated
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.function import Extension, Traits, Variable
from eqsel.terms.integers import resize
from eqsel.terms.llvm.layout import Layout, Struct, alignment, members
from eqsel.terms.numbers import folded
from eqsel.terms.term import UNDEF, VAR, Op, fold, node, part_of, substitute, walk
from eqsel.terms.types import Kind, power_of_two_above
from eqsel.terms.vector import INSERT_SUBVECTOR

from .machine_code import MachineInstruction, Use
from .operands import MEMORY, Bank, Data, Location, OperandClass, Register


class Carrier(NamedTuple):
    """A register or slot that holds all or part of an argument or a result."""

    type: Type
    form: OperandClass
    location: Location | None  # Memory has none.


class Port(NamedTuple):
    """A carrier, with a variable for what it holds, and that value in terms of the function's parameters."""

    variable: Term
    value: Term
    form: OperandClass
    location: Location | None


def _with_junk(mask: Term, wide: Type) -> Term:
    """Widens a mask of which only each lane's lowest bit is read, so that logic on arguments need not extend them."""
    outside = {
        term for term in walk([mask]) if term.op not in (and_, or_, xor, eq, ne, select) or term.args[-1].type.bits > 1
    }

    def is_argument(term: Term) -> bool:
        return term.op is trunc and term.args[0].op is VAR

    def widened(term: Term) -> Term:
        return resize(term.args[0], wide) if is_argument(term) else folded(sext, wide, (term,))

    wide_terms: dict[Term, Term] = {
        term: widened(term) for term in outside if is_argument(term) and term.type is mask.type
    }
    for term in walk([mask], outside):
        if any(arg in wide_terms for arg in term.args):
            a, b, *rest = (wide_terms[arg] if arg in wide_terms else widened(arg) for arg in term.args)
            logic: dict[Op, Term] = {and_: a & b, or_: a | b, xor: a ^ b, ne: a ^ b, eq: ~(a ^ b)}
            wide_terms[term] = a & b | ~a & rest[0] if term.op is select else logic[term.op]
    return wide_terms.get(mask, sext(mask, wide))


class ExtraRegisters(NamedTuple):
    """Registers beyond a bank's own, which only some instructions can name. They are taken when the others run out."""

    registers: tuple[Register, ...] = ()
    suit: Callable[[str], object] = lambda _: False  # This tells from an instruction's syntax whether it can name them.


@dataclass(frozen=True)
class Interface:
    """How a function's parameters and results map to registers and slots under a calling convention."""

    function: Function
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    arguments: tuple[Term, ...]  # Each parameter is written in the inputs' variables.
    results: tuple[Term, ...]  # Each result is written in the outputs' variables.
    result_address: Term | None = None  # The convention added this parameter, for results that go in memory.
    reserved: frozenset[Register] = frozenset()  # The allocator never uses these registers.
    known: tuple[Assumption, ...] = ()  # The convention guarantees these facts about the inputs.
    prologue: tuple[MachineInstruction, ...] = ()  # These instructions bring some inputs into their registers.
    extra: ExtraRegisters = field(default_factory=ExtraRegisters)

    def received(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        """Rewrites terms of the function's parameters as terms of the inputs' variables."""
        parameters = [parameter.variable for parameter in self.function.parameters]
        return substitute(terms, dict(zip(parameters, self.arguments, strict=True)))

    @cached_property
    def goals(self) -> tuple[Term, ...]:
        """Returns what the code must compute: a term of the inputs' variables for each output."""
        goals = self.received([port.value for port in self.outputs])
        masks = [result for result in self.function.results if result.type.lanes and result.type.bits == 1]
        return tuple(
            _with_junk(goal.args[0], goal.type) if port.value.op is sext and port.value.args[0] in masks else goal
            for goal, port in zip(goals, self.outputs, strict=True)
        )

    @cached_property
    def assumptions(self) -> tuple[Assumption, ...]:
        return (*restated(self.function.assumptions, self.received), *self.known)


@dataclass(frozen=True)
class Frame:
    """What a prologue and an epilogue need to know of allocated code."""

    registers: tuple[Register, ...]  # The function writes these registers.
    spill_bytes: int
    argument_bytes: int = 0  # The arguments that come in memory reach this far, in whole words.
    ports: tuple[Port, ...] = ()  # These are the function's inputs and outputs.
    results: tuple[Port, ...] = ()  # These are the outputs alone.
    traits: Traits = Traits()  # noqa: RUF009, as it is frozen

    @cached_property
    def saved(self) -> tuple[Register, ...]:
        return tuple(register for register in self.registers if register.name in register.bank.callee_saved)

    def returning(self, opcode: str = "ret") -> MachineInstruction:
        """Builds a return, which reads the registers that hold the results."""
        return MachineInstruction(opcode, implicit=tuple(uses_of(self.results)))


def uses_of(ports: Sequence[Port]) -> list[Use]:
    return [Use(port.location, port.variable.type) for port in ports if isinstance(port.location, Register)]


def check_floats(frame: Frame, code: Sequence[MachineInstruction], general: Bank, features: Iterable[str] = ()) -> None:
    """Refuses a function that uses float or vector registers, if it was built without them or one of these features."""
    missing = sorted(feature for feature in features if f"-{feature}" in frame.traits.features)
    if not missing and not frame.traits.avoids_floats:
        return
    uses = [*uses_of(frame.ports), *(use for line in code for use in line.uses)]
    if any(use.register.bank is not general and not use.register.bank.is_flags for use in uses):
        cause = f"was built without {missing[0]}" if missing else "is marked noimplicitfloat"
        raise UnsupportedError(f"it {cause}, and its code would use float or vector registers")


def check_reserved(code: Sequence[MachineInstruction], names: Iterable[str]) -> None:
    """The allocator avoids a reserved register, but a convention or an instruction may need that very one."""
    for name in names:
        if any(line.names(name) or name in map(str, line.uses) for line in code):
            raise UnsupportedError(f"it reserves {name}, which its code would use")


def result_layout(function: Function) -> Struct:
    """Returns the struct that a function's results make in memory."""
    types = tuple(result.type for result in function.results if result.type is not mem)
    return Struct(types, layout=Layout.of(function.traits.layout, function.traits.triple))


class Convention(Protocol):
    def interface(self, function: Function) -> Interface: ...

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> Sequence[MachineInstruction]:
        """Returns the instructions that copy a value. At least one of the two locations is a register."""

    def is_free(self, line: str) -> bool:
        """Tells whether a line is only ceremony, and so neither listed among the instructions nor costed."""

    def enter(self, frame: Frame) -> Sequence[MachineInstruction]: ...

    def leave(self, frame: Frame) -> Sequence[MachineInstruction]: ...

    def label(self, name: str, index: int) -> str:
        """Returns the label of an entry in a function's constant pool."""

    def function(
        self,
        name: str,
        interface: Interface,
        frame: Frame,
        code: Sequence[MachineInstruction],
        pool: Mapping[str, Data],
    ) -> str:
        """Prints a definition, or raises UnsupportedError if the code does not keep to the function's traits."""

    def variable(self, variable: Variable) -> str: ...

    def file(self, functions: Sequence[str], protections: Collection[str] = ()) -> str:
        """Joins definitions into a file. The `protections` of control flow are those that all its functions have."""


def _in_lanes(value: Term, element: Type, extension: Extension) -> Term:
    """Converts a value so that its lanes have the type of a carrier's."""
    if value.type.kind is Kind.POINTER or value.type.is_float != element.is_float:
        value = bits_of(value)
    if not value.type.is_int:
        return fpext(value, element) if element.bits > value.type.bits else value
    # Where the high bits may be junk, a mask's lanes are cheapest left as all ones.
    signed = extension == "signext" or (extension is None and value.type.lanes > 0)
    return with_type(resize(value, element, sext if signed else zext), element)


def _from_lanes(value: Term, type_: Type) -> Term:
    """This is the inverse of `_in_lanes`."""
    if value.type.element is type_.element:
        return value
    if value.type.is_float and type_.is_float:
        return fptrunc(value, type_.element)
    return with_type(resize(bits_of(value), type_.with_bits(type_.bits)), type_)


def _halves(value: Term, part: Type) -> list[Term]:
    """Halves an integer until its parts have this type. The lowest part comes first."""
    if value.type.bits == part.bits:
        return [value]
    half = value.type.with_bits(value.type.bits // 2)
    return [*_halves(trunc(value, half), part), *_halves(high_half(value, half), part)]


def _paired(parts: Sequence[Term]) -> Term:
    """This is the inverse of `_halves`. Any missing parts at the top are zeros."""
    if len(parts) == 1:
        return parts[0]
    parts = [*parts, *[const(0, parts[0].type)] * (power_of_two_above(len(parts)) - len(parts))]
    low, high = _paired(parts[: len(parts) // 2]), _paired(parts[len(parts) // 2 :])
    return pair(low, high, low.type.with_bits(2 * low.type.bits))


def _is_repacked(type_: Type, carriers: Sequence[Type]) -> bool:
    """Tells whether a vector travels as its bits, as a mask does in a general register."""
    return type_.lanes > 1 and len(carriers) == 1 and not carriers[0].lanes


def to_carriers(value: Term, carriers: Sequence[Type], extension: Extension) -> list[Term]:
    """Splits a value among carriers. Lanes are widened and dealt out in order, and a scalar goes low part first."""
    type_, first = value.type, carriers[0]
    if type_ is first:
        return [value]
    if _is_repacked(type_, carriers):
        return [_in_lanes(bitcast(value, type_.element.with_bits(type_.size)), first, extension)]
    if first.lanes:
        wide, ends = _in_lanes(value, first.element, extension), accumulate(carrier.count for carrier in carriers)
        if wide.type is first:
            return [wide]
        return [
            take(wide, range(end - carrier.lanes, end)) if carrier.lanes else extract_element(wide, end - 1)
            for end, carrier in zip(ends, carriers, strict=True)
        ]
    share = len(carriers) // type_.count
    whole = first if share == 1 else first.with_bits(first.bits * power_of_two_above(share))
    return [part for lane in scalars_of(value) for part in _halves(_in_lanes(lane, whole, extension), first)[:share]]


def from_carriers(parts: Sequence[Term], type_: Type) -> Term:
    """This is the inverse of `to_carriers`."""
    if _is_repacked(type_, [part.type for part in parts]):
        return bitcast(_from_lanes(parts[0], type_.element.with_bits(type_.size)), type_)
    if parts[0].type.lanes:
        return _from_lanes(parts[0] if len(parts) == 1 else join(parts), type_)
    share = len(parts) // type_.count
    lanes = [_from_lanes(_paired(parts[at : at + share]), type_.element) for at in range(0, len(parts), share)]
    return join(lanes) if type_.lanes else lanes[0]


def _ports(name: Term, value: Term, carriers: Sequence[Carrier], extension: Extension) -> list[Port]:
    values = to_carriers(value, [carrier.type for carrier in carriers], extension)
    return [
        Port(
            name if carrier.type is name.type else part_of(name, index, carrier.type),
            part,
            carrier.form,
            carrier.location,
        )
        for index, (carrier, part) in enumerate(zip(carriers, values, strict=True))
    ]


def connect(
    function: Function,
    parameters: Sequence[Sequence[Carrier]],
    results: Sequence[Sequence[Carrier]],
) -> Interface:
    """Returns the interface with these carriers for each parameter, and for each result other than memory."""
    inputs = [
        _ports(parameter.variable, parameter.variable, carriers, parameter.extension)
        for parameter, carriers in zip(function.parameters, parameters, strict=True)
    ]
    remaining = iter(results)
    outputs = []
    for index, result in enumerate(function.results):
        carriers = [Carrier(mem, MEMORY, None)] if result.type is mem else next(remaining)
        outputs.append(_ports(part_of(var("result", mem), index, result.type), result, carriers, function.extension))

    def wholes(groups: Sequence[Sequence[Port]], terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(
            from_carriers([port.variable for port in ports], term.type)
            for ports, term in zip(groups, terms, strict=True)
        )

    return Interface(
        function,
        (*(port for ports in inputs for port in ports), Port(memory, memory, MEMORY, None)),
        tuple(port for ports in outputs for port in ports),
        wholes(inputs, [parameter.variable for parameter in function.parameters]),
        wholes(outputs, function.results),
    )


def returned_in_memory(function: Function, interface: Callable[[Function], Interface]) -> Interface:
    """Results that do not fit the registers are stored, as a struct, through a hidden first parameter."""
    address = part_of(var("result", mem), "address", ptr)
    values = [result for result in function.results if result.type is not mem]
    struct = result_layout(function)
    offsets = [offset for offset, _ in members(struct)]
    state = next((result for result in function.results if result.type is mem), memory)
    for offset, value in zip(offsets, values, strict=True):
        state = store(state, advance(bits_of(address), offset), value, align=alignment_at(alignment(struct), offset))
    parameters = (Parameter(address, is_result_address=True), *function.parameters)
    lowered = interface(replace(function, parameters=parameters, results=(state,), extension=None))
    places, (final,) = iter(offsets), lowered.results
    results = [
        final if result.type is mem else load(final, advance(bits_of(address), next(places)), result.type)
        for result in function.results
    ]
    return replace(lowered, results=tuple(results), result_address=address)


def used_lanes(value: Term) -> Term | None:
    """Finds a shorter vector that has all the lanes which are not open. A scalable one must have no gaps."""
    if value.op is INSERT_SUBVECTOR and value.args[0].op is UNDEF and value.attrs == (0,):
        part = value.args[1]
        fits = value.type.scalable and not value.type.size % 128 and not part.type.scalable and part.type.size <= 128
        return part if fits else None
    lanes = lanes_of(value, lambda _: True) if moves_lanes(value) else []
    used = max((place + 1 for place, (source, _) in enumerate(lanes) if source.op is not UNDEF), default=0)
    kept = power_of_two_above(used)
    return assemble(lanes[:kept], value.type.with_lanes(kept)) if used and kept < value.type.lanes else None


def _with_junk_above(value: Term, wide: Type) -> Term:
    """Computes an integer of an odd width in a wider type, without clearing the bits above it."""
    carried = (add, sub, mul, and_, or_, xor, select)
    known = {
        term: resize(term.args[0] if term.op is trunc else term, wide) if term.type is value.type else term
        for term in walk([value])
        if term.op not in carried or term.type is not value.type
    }
    return fold([value], lambda term, args: node(term.op, wide, tuple(args)), known)[0]


def _is_all_open(value: Term) -> bool:
    if value.type.scalable or not value.type.lanes or not moves_lanes(value):
        return False
    return all(source.op is UNDEF for source, _ in lanes_of(value, lambda _: True))


def _is_odd_scalar(value: Term) -> bool:
    return not value.type.lanes and value.type.is_int and value.type.bits not in (1, 8, 16, 32, 64)


def without_open_parts(interface: Interface, *, on_gpu: bool = False) -> Interface:
    """Lets a result's register hold anything in its open upper lanes, and above an integer of an odd width.

    A GPU holds one lane as a scalar. It also multiplies 24 bits faster than 32, so there odd widths stay as they are.
    """
    outputs, wholes = [], {}
    for port in interface.outputs:
        type_ = port.value.type
        is_whole = port.value.op is zext and port.value.args[0] in interface.function.results
        if is_whole and _is_odd_scalar(port.value.args[0]) and interface.function.extension is None and not on_gpu:
            port = port._replace(value=_with_junk_above(port.value.args[0], type_))
        if _is_all_open(port.value) and isinstance(port.location, Register):
            wholes[port.variable] = undef(type_)
            continue
        if type_.bits >= 8 and isinstance(port.location, Register) and (low := used_lanes(port.value)) is not None:
            low = extract_element(port.value, 0) if on_gpu else low
            short = part_of(port.variable, "low", low.type)
            if type_.scalable:
                wholes[port.variable] = port.value.with_args((port.value.args[0], short))
            else:
                open_lanes = [UNDEF_LANE] * (type_.lanes - low.type.count)
                wholes[port.variable] = shuffle(short, mask=[*range(low.type.count), *open_lanes])
            port = port._replace(variable=short, value=low)
        outputs.append(port)
    return replace(interface, outputs=tuple(outputs), results=substitute(interface.results, wholes))
