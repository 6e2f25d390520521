"""The conventions of kernels, and of device functions that use threads, on RDNA3."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eqsel.rules.analysis.lanes import join
from eqsel.rules.legalise.spaces import with_offsets_outside
from eqsel.terms import (
    Function,
    Parameter,
    Term,
    Type,
    UnsupportedError,
    bitcast,
    const,
    has_bits,
    i32,
    i64,
    in_range,
    integer,
    load,
    lshr,
    mem,
    memory,
    pair,
    var,
)
from eqsel.terms.access import LOAD, advance, base_and_offset, from_storage, storage_type
from eqsel.terms.assumptions import restated
from eqsel.terms.integers import resize
from eqsel.terms.term import fold, part_of, substitute, variables
from eqsel.terms.threads import IN_SPACE, in_space

from .. import elf
from ..convention import Carrier, Frame, Interface, Port
from ..machine_code import MachineInstruction, Use, machine_code
from ..operands import MEMORY, Data, OperandClass, Register
from ..threads import check_kernel
from .arguments import DISPATCH, HIDDEN, IMPLICIT, THREAD_IDS, Preload, Segment, preloads
from .convention import DeviceFunctions, register_counts
from .descriptor import Setup, described, placed
from .registers import IN_TABLE, KEPT_BY_FUNCTIONS, SCALAR, SGPR, SYMBOL, SYMBOLS, VECTOR, VGPR

_SEGMENT = part_of(var("inputs", mem), "arguments", i64)
_ALL_IDS = Parameter(THREAD_IDS, special="thread_ids")
_IN_FUNCTIONS = {DISPATCH: 4, IMPLICIT: 8, "block_id.x": 12, "block_id.y": 13, "block_id.z": 14}
"""The scalar register in which a caller leaves each special value. The threads' indices come in v31."""


def _word(number: int) -> Term:
    """Stands for a word of a kernel's arguments."""
    return part_of(_SEGMENT, number, i32)


def _port(variable: Term, form: OperandClass, name: object) -> Port:
    assert form.bank is not None
    return Port(variable, variable, form, Register(form.bank, str(name)))


def _in_words(offset: int, type_: Type) -> Term:
    """Builds an argument from the words that hold it."""
    stored = storage_type(type_)
    if stored.lanes and (stored.size != 32 or offset % 4):
        lanes = [_in_words(offset + at, stored.element) for at in range(0, stored.size // 8, stored.bits // 8)]
        return from_storage(join(lanes), type_)
    if offset % 4 * 8 + stored.size <= 32:
        word = _word(offset // 4)
        bits = resize(lshr(word, offset % 4 * 8) if offset % 4 else word, integer(stored.size))
    else:
        half = integer(1 << (stored.size - 1).bit_length() - 1)
        high = resize(_in_words(offset + half.bits // 8, integer(stored.size - half.bits)), half)
        bits = resize(pair(_in_words(offset, half), high, integer(2 * half.bits)), integer(stored.size))
    return from_storage(bitcast(bits, stored), type_)


def _with_arguments_as_words(roots: Sequence[Term], segment: Segment) -> tuple[Term, ...]:
    """Replaces each load from a known place among the arguments by the words that it reads."""

    def step(term: Term, args: list[Term]) -> Term:
        if term.op is not LOAD:
            return term.with_args(args)
        marked, offset = base_and_offset(args[1])
        is_an_argument = marked.op is IN_SPACE and marked.args[0] is _SEGMENT
        if not is_an_argument or not 0 <= offset <= segment.size - term.type.size // 8:
            return term.with_args(args)
        if segment.hidden is not None and offset >= segment.hidden:
            _check_hidden(range(offset - segment.hidden, offset - segment.hidden + term.type.size // 8))
        return _in_words(offset, term.type)

    return fold(with_offsets_outside(roots), step)


def _check_hidden(places: range) -> None:
    known = {place for offset, size in HIDDEN.values() for place in range(offset, offset + size)}
    if not known.issuperset(places):
        raise UnsupportedError(f"it reads the implicit argument at offset {places.start}, which is not supported")


def _thread_id(name: str, ids: Term = THREAD_IDS) -> Term:
    axis = "xyz".index(name[-1])
    return (lshr(ids, 10 * axis) if axis else ids) & 1023


def _supplied(parameter: Parameter, scalar_registers: Mapping[str, int]) -> Carrier | None:
    """Finds where a special value or a symbol's address comes from. Another module may define a default symbol."""
    type_, storage = parameter.variable.type, parameter.storage
    if parameter.special in scalar_registers:
        return Carrier(type_, SGPR, Register(SCALAR, str(scalar_registers[parameter.special])))
    if storage is None or storage.space not in ("global", "constant"):
        return None
    is_bound = storage.symbol.linkage == "local" or storage.symbol.visibility != "default"
    return Carrier(type_, SYMBOL if is_bound else IN_TABLE, Register(SYMBOLS, elf.symbol(storage.name)))


def _check_implicit_arguments(function: Function) -> None:
    reads_them = any(parameter.special == IMPLICIT for parameter in function.parameters)
    if reads_them and function.traits.code_object_version < 5:
        raise UnsupportedError("its implicit arguments are laid out for a code object older than version 5")


def _check_registers(frame: Frame) -> None:
    """A spill inside a guard would save only the active threads' values."""
    if frame.spill_bytes:
        raise UnsupportedError("it needs more registers than eqsel has, and code for threads cannot spill")


@dataclass(frozen=True)
class ThreadFunctions(DeviceFunctions):
    """A device function, which takes the threads' indices and the like where LLVM's callers leave them."""

    def interface(self, function: Function) -> Interface:
        _check_implicit_arguments(function)
        for storage in (parameter.storage for parameter in function.parameters):
            if storage and storage.space in ("shared", "private"):
                raise UnsupportedError(
                    f"only a kernel can lay out {storage.space} memory, so have this function inlined"
                )
        ids = {
            parameter.variable: _thread_id(parameter.special)
            for parameter in function.parameters
            if "thread_id" in parameter.special
        }
        lowered = replace(
            function,
            parameters=(*(parameter for parameter in function.parameters if parameter.variable not in ids), _ALL_IDS),
            results=substitute(function.results, ids),
            assumptions=restated(function.assumptions, lambda terms: substitute(terms, ids)),
        )
        return replace(super().interface(lowered), reserved=KEPT_BY_FUNCTIONS)

    def _arguments(self, parameters: Sequence[Parameter], first: int) -> Iterator[list[Carrier]]:
        yield from super()._arguments([parameter for parameter in parameters if parameter.is_passed], first)
        for parameter in (parameter for parameter in parameters if not parameter.is_passed):
            yield [_supplied(parameter, _IN_FUNCTIONS) or Carrier(i32, VGPR, Register(VECTOR, "31"))]

    def function(
        self,
        name: str,
        interface: Interface,
        frame: Frame,
        code: Sequence[MachineInstruction],
        pool: Mapping[str, Data],
    ) -> str:
        _check_registers(frame)
        return super().function(name, interface, frame, code, pool)


def _kernel_inputs(function: Function, segment: Segment) -> Iterator[Term]:
    """Gives each parameter in terms of what the hardware supplies."""
    offsets = {argument.parameter: argument.offset for argument in segment.arguments}
    addresses = placed(function, "shared")[0] | placed(function, "private")[0]
    for parameter in function.parameters:
        if parameter.is_passed:
            offset = offsets[parameter]
            yield advance(_SEGMENT, offset) if parameter.storage else _in_words(offset, parameter.variable.type)
        elif parameter.special == IMPLICIT:
            yield advance(_SEGMENT, segment.hidden or 0)
        elif "thread_id" in parameter.special:
            yield _thread_id(parameter.special)
        else:
            yield const(addresses[parameter.storage], i32) if parameter.storage in addresses else parameter.variable


def _known(function: Function, segment: Segment, setup: Setup) -> Iterator[Term]:
    """Yields what the hardware guarantees of a kernel's inputs.

    The thread indices that are not asked for are zeros. No side of a block is over 1024, so each fits eleven bits.
    """
    assert function.traits.launch is not None
    most = function.traits.launch.most_threads
    if setup.thread_axes == 1:
        yield in_range(THREAD_IDS, 0, most - 1)
    else:
        yield has_bits(THREAD_IDS, zeros=i32.max_unsigned >> 10 * setup.thread_axes << 10 * setup.thread_axes)
    if segment.hidden is not None:
        yield has_bits(_word((segment.hidden + HIDDEN["group_size_x"][0]) // 4), zeros=0xF800_F800)


def _load_of(preload: Preload, setup: Setup) -> list[MachineInstruction]:
    words, first = preload
    registers = Use(Register(SCALAR, str(first)), i32.with_lanes(len(words)))
    segment = Use(Register(SCALAR, str(setup.segment_register)), i64)
    return machine_code(f"s_load_b{32 * len(words)} $to, $segment, {4 * words.start}", to=registers, segment=segment)


@dataclass(frozen=True)
class Kernels(DeviceFunctions):
    def interface(self, function: Function) -> Interface:
        check_kernel(function)
        _check_implicit_arguments(function)
        segment, setup = Segment.of(function), Setup.of(function)
        arguments = tuple(_kernel_inputs(function, segment))
        given = dict(zip((parameter.variable for parameter in function.parameters), arguments, strict=True))
        (final,) = _with_arguments_as_words(substitute(function.results, given), segment)
        used = {word.attrs[-1] for word in variables([final]) if word.attrs[:-1] == _SEGMENT.attrs}
        loads = preloads(used, segment)
        registers = {word: first + at for words, first in loads for at, word in enumerate(words) if word in used}
        start = in_space(_SEGMENT, space="parameter")
        rest = {_word(word): load(memory, advance(start, 4 * word), i32, align=4) for word in used - registers.keys()}
        ports = [Port(memory, memory, MEMORY, None), _port(THREAD_IDS, VGPR, 0)]
        ports.append(_port(_SEGMENT, SGPR, setup.segment_register))
        ports += (_port(_word(word), SGPR, register) for word, register in registers.items())
        for parameter in function.parameters:
            if carrier := _supplied(parameter, setup.scalar_registers):
                ports.append(Port(parameter.variable, parameter.variable, carrier.form, carrier.location))
        output = Port(part_of(var("result", mem), 0, mem), substitute([final], rest)[0], MEMORY, None)
        return Interface(
            function,
            tuple(ports),
            (output,),
            arguments,
            (output.variable,),
            known=tuple(_known(function, segment, setup)),
            prologue=tuple(line for preload in loads for line in _load_of(preload, setup)),
        )

    def enter(self, frame: Frame) -> Sequence[MachineInstruction]:
        return ()

    def leave(self, frame: Frame) -> Sequence[MachineInstruction]:
        return machine_code("s_endpgm")

    def function(
        self,
        name: str,
        interface: Interface,
        frame: Frame,
        code: Sequence[MachineInstruction],
        pool: Mapping[str, Data],
    ) -> str:
        _check_registers(frame)
        self._check_waves(frame)
        text = elf.function(name, interface.function, code, pool, align=256, unwinds=False)
        return described(name, interface.function, text, self.gpu.name, *register_counts(frame, code))
