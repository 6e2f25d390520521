"""The assumptions that attributes and the operand bundles of `llvm.assume` stand for."""

from collections.abc import Iterator, Mapping, Sequence

from ..assumptions import Assumption, aligned, dereferenceable, not_nan
from ..primitives import ult
from ..term import Term, from_bits
from ..types import ptr


def of_parameter(variable: Term, attributes: Mapping[str, Sequence[str]]) -> Iterator[Assumption]:
    """Without `noundef`, an argument that breaks an attribute is only poison, which the function may never use."""
    if "dereferenceable" in attributes:
        yield dereferenceable(variable, int(attributes["dereferenceable"][0]))
    elif "noundef" not in attributes:
        return
    if "range" in attributes:
        first, end = (int({"true": "1", "false": "0"}.get(bound, bound)) for bound in attributes["range"][1::2])
        yield ult(variable - first if first else variable, from_bits(end - first, variable.type))
    if "align" in attributes:
        yield aligned(variable, int(attributes["align"][0]))
    if {"nan", "all"} & set(attributes.get("nofpclass", ())):
        yield not_nan(variable)


def of_bundle(tag: str, operands: Sequence[object]) -> Iterator[Assumption]:
    match operands:
        case [Term() as pointer, Term(value=int(number))] if pointer.type is ptr and pointer.value is None:
            if tag == "align" and number.bit_count() == 1:
                yield aligned(pointer, number)
            if tag == "dereferenceable" and number:
                yield dereferenceable(pointer, number)
