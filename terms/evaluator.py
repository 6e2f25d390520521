"""The reference evaluator."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from pyrsistent import PMap, pmap

from . import ieee
from .errors import EvaluationError, TermTypeError
from .meaning import expand, lane_variables, scalarise, traps
from .numbers import function_of
from .op import LaneOp, Lanes
from .primitives import READ_BYTE, TABLE_BYTE
from .term import CONST, VAR, Term, lane_bits, variables, walk
from .threads import OF_THREADS
from .types import Type, mem

Memory = PMap[int, int]  # This maps each address that may be accessed to its byte.
Bits = tuple[int, ...] | Memory  # An exact value is the bits of each lane, or a memory.
Value = Any  # Users write a value as a number, a tuple of lanes, or a memory.


@lru_cache(maxsize=32)
def _plan(roots: tuple[Term, ...], vscale: int) -> tuple[list[Term], list[Lanes], Term]:
    """Returns the scalar terms in the order of evaluation, each root's lanes, and the condition for a trap."""
    if any(term.op in OF_THREADS for term in walk(roots)):
        raise EvaluationError("it uses a GPU's threads or address spaces, which the evaluator does not model")
    results = scalarise(roots, vscale)
    scalars = [lane for lanes in results for lane in lanes]
    trapped, *lanes = expand([traps(scalars), *scalars], keep=lambda term: isinstance(term.op, LaneOp))
    remaining = iter(lanes)
    return walk([trapped, *lanes]), [[next(remaining) for _ in result] for result in results], trapped


def _access(term: Term, operands: list[Any]) -> Any:
    if term.op is TABLE_BYTE:
        return term.attrs[0][operands[0]] if operands[0] < len(term.attrs[0]) else 0
    state, address, *_, on = operands
    if on and address not in state:
        raise EvaluationError(f"the address {address:#x} is not mapped")
    if term.op is READ_BYTE:
        return state[address] if on else 0
    return state.set(address, operands[2]) if on else state


def evaluate_bits(roots: Sequence[Term], inputs: Mapping[Term, Bits], vscale: int = 1) -> tuple[Bits, ...]:
    """Returns the exact value of each root, given each variable's. Open values are as `docs/terms.md` lists them."""
    steps, results, trapped = _plan(tuple(roots), vscale)
    values: dict[Term, Any] = {}
    for variable, bits in inputs.items():
        values.update(zip(lane_variables(variable, vscale), bits if isinstance(bits, tuple) else [bits], strict=True))
    for term in steps:
        if isinstance(term.op, LaneOp):
            values[term] = function_of(term)(*[values[arg] for arg in term.args])
        elif term.op is CONST:
            values[term] = term.attrs[0]
        elif term.op is not VAR:
            values[term] = _access(term, [values[arg] for arg in term.args])
    if values[trapped]:
        raise EvaluationError("these inputs divide by zero, overflow a division, or read outside a table")
    return tuple(
        values[lanes[0]] if root.type is mem else tuple(values[lane] for lane in lanes)
        for root, lanes in zip(roots, results, strict=True)
    )


def to_bits(value: Value, type_: Type, vscale: int = 1) -> Bits:
    if type_ is mem:
        if not isinstance(value, Mapping):
            raise TermTypeError(f"memory maps each address to a byte, or to the bytes from there on: not {value!r}")
        runs = [(start, [data] if isinstance(data, int) else data) for start, data in value.items()]
        return pmap({start + at: byte for start, data in runs for at, byte in enumerate(bytes(data))})
    count = type_.count_at(vscale)
    lanes = list(value) if type_.lanes and isinstance(value, Iterable) else [value] * count
    if len(lanes) != count:
        raise TermTypeError(f"{len(lanes)} lanes do not make a {type_}")
    return tuple(lane_bits(lane, type_) for lane in lanes)


def lane_value(bits: int, type_: Type) -> int | float:
    """Returns a lane as a Python number. Integers are signed, but for i1."""
    if type_.is_float:
        return ieee.decode(type_, bits)
    return type_.signed(bits) if type_.is_int and type_.bits > 1 else bits


def from_exact(bits: Bits, type_: Type) -> Value:
    if not isinstance(bits, tuple):
        return bits
    return tuple(lane_value(lane, type_) for lane in bits) if type_.lanes else lane_value(bits[0], type_)


def bind(inputs: Iterable[Term], values: Mapping[str, Value], vscale: int = 1) -> dict[Term, Bits]:
    """Gives each variable the value of its name."""
    bound = {}
    for variable in inputs:
        if variable.name not in values:
            raise EvaluationError(f"no value is given for {variable.name}")
        try:
            bound[variable] = to_bits(values[variable.name], variable.type, vscale)
        except TermTypeError as error:
            raise EvaluationError(f"{variable.name}: {error}") from None
    return bound


def evaluate(term: Term | Sequence[Term], /, *, vscale: int = 1, **values: Value) -> Value:
    """Returns the value of a term, or a tuple for several, given each variable's by name."""
    roots = [term] if isinstance(term, Term) else term
    exact = evaluate_bits(roots, bind(variables(roots), values, vscale), vscale)
    results = tuple(from_exact(bits, root.type) for bits, root in zip(exact, roots, strict=True))
    return results[0] if isinstance(term, Term) else results
