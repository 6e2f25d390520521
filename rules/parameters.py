"""What a rule's parameters range over. Each annotation lists its choices for a base type.

The base type is that of the rule's first parameter. A rule about vectors has one number of lanes, which is the base
type's too.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Annotated, Any, Literal

from eqsel.terms import Term, Type, f16, f32, f64, i1, i32, i64, mem, var
from eqsel.terms.access import ACCESSES
from eqsel.terms.converting import (
    EXTENDING_LOAD,
    INDEXED_GATHER,
    INDEXED_SCATTER,
    TRUNCATING_STORE,
    Access,
    on_variables,
)
from eqsel.terms.term import Op
from eqsel.terms.types import FLOATS, INTEGERS, WORDS

__all__ = [  # noqa: RUF022
    "Int", "Bits", "Float", "Value", "Const", "Varying", "Bool", "Wider", "Narrower", "AnyInt", "AnyFloat", "Element",
    "Vector", "IntVector", "FloatVector", "ConstVector", "BoolVector", "Indices", "OtherVector", "Mask", "Index",
    "ConstIndex", "VaryingIndex", "VectorType", "SameSize", "Offset", "Memory", "Address", "Addresses", "Alignment",
    "VaryingVector", "OtherIndices", "Gather", "Scatter", "ExtendingLoad", "TruncatingStore", "BITS", "WORDS",
    "ConstBoolVector", "ELEMENTS", "SCALES",
]  # fmt: skip

BITS = (i1, *INTEGERS)
ELEMENTS = (*WORDS, f16, f32, f64)
"""The types that the rules about converting accesses are proved for."""
SCALES = (1, 2, 4, 8)

Kind = Literal["value", "constant", "varying", "mask", "type", "attribute", "access"]


@dataclass(frozen=True, eq=False)
class Parameter:
    """A variable's choices are its types. Any other parameter's are the values that the rule's function is given."""

    kind: Kind
    choices: Callable[[Type], Iterable[Any]]
    bases: tuple[Type, ...] = INTEGERS
    has_lanes: bool = False
    read: Callable[[Term], Iterable[Any]] | None = None
    """This gives the choice from the matched term, where only a sample of the choices can be listed."""
    at: tuple[Op, ...] = ()
    """An attribute or an access is read from the first of these operations on the left side."""

    @property
    def is_variable(self) -> bool:
        return self.kind in ("value", "constant", "varying", "mask")


# Scalars, and lanes of any vector


def _element(base: Type) -> list[Type]:
    return [base.element]


def _wider(base: Type) -> list[Type]:
    return [integer for integer in INTEGERS if integer.bits > base.bits]


def _narrower(base: Type) -> list[Type]:
    return [integer for integer in INTEGERS if integer.bits < base.bits]


Int = Annotated[Term, Parameter("value", _element)]
Bits = Annotated[Term, Parameter("value", _element, BITS)]
Float = Annotated[Term, Parameter("value", _element, FLOATS)]
Value = Annotated[Term, Parameter("value", _element, (*BITS, *FLOATS))]
Const = Annotated[Term, Parameter("constant", _element)]
Varying = Annotated[Term, Parameter("varying", _element)]
Bool = Annotated[Term, Parameter("value", lambda _: [i1], (i1,))]
Wider = Annotated[Type, Parameter("type", _wider)]
Narrower = Annotated[Type, Parameter("type", _narrower)]
AnyInt = Annotated[Type, Parameter("type", lambda _: BITS, BITS)]
AnyFloat = Annotated[Type, Parameter("type", lambda _: FLOATS, FLOATS)]
Element = Annotated[Type, Parameter("type", lambda _: ELEMENTS, ELEMENTS)]


# Whole vectors

_of_vectors = partial(Parameter, has_lanes=True)


def _whole(base: Type) -> list[Type]:
    return [base]


def _other_lengths(base: Type) -> list[Type]:
    return [base.with_lanes(lanes, base.scalable) for lanes in dict.fromkeys((base.lanes, 2 * base.lanes, 1))]


def _other_indices(base: Type) -> list[Type]:
    return [vector.with_element(word) for vector in _other_lengths(base) for word in WORDS]


def _type_of_indices(indices: Term) -> list[Type]:
    return [indices.type] if indices.type.element in WORDS else []


def _same_size(base: Type) -> Iterator[Type]:
    for element in BITS:
        if base.size % element.bits == 0:
            yield element.with_lanes(base.size // element.bits, base.scalable)
        if base.size == element.bits and base.lanes and not base.scalable:
            yield element


def _type_of_bitcast(cast: Term) -> list[Type]:
    return [cast.type] if cast.type.element in BITS else []


def _mask_types(base: Type) -> list[Type]:
    return [i32.with_lanes(lanes) for lanes in dict.fromkeys((base.lanes, 2 * base.lanes, 1))]


def _mask_type_of(shuffled: Term) -> list[Type]:
    return [i32.with_lanes(shuffled.type.lanes)]


Vector = Annotated[Term, _of_vectors("value", _whole, (*BITS, *FLOATS))]
IntVector = Annotated[Term, _of_vectors("value", _whole)]
FloatVector = Annotated[Term, _of_vectors("value", _whole, FLOATS)]
ConstVector = Annotated[Term, _of_vectors("constant", _whole)]
VaryingVector = Annotated[Term, _of_vectors("varying", _whole)]
BoolVector = Annotated[Term, _of_vectors("value", lambda base: [base.with_bits(1)], (i1,))]
ConstBoolVector = Annotated[Term, _of_vectors("constant", lambda base: [base.with_bits(1)], (i1,))]
Indices = Annotated[Term, _of_vectors("value", lambda base: map(base.with_element, WORDS), WORDS)]
OtherVector = Annotated[Term, _of_vectors("value", _other_lengths, read=lambda vector: [vector.type])]
OtherIndices = Annotated[Term, _of_vectors("value", _other_indices, WORDS, read=_type_of_indices)]
Mask = Annotated[Term, Parameter("mask", _mask_types, read=_mask_type_of)]
Index = Annotated[Term, Parameter("value", lambda _: [i64], (i64,))]
ConstIndex = Annotated[Term, Parameter("constant", lambda _: [i64], (i64,))]
VaryingIndex = Annotated[Term, Parameter("varying", lambda _: [i64], (i64,))]
VectorType = Annotated[Type, _of_vectors("type", _whole, (*BITS, *FLOATS))]
SameSize = Annotated[Type, Parameter("type", _same_size, read=_type_of_bitcast)]
Offset = Annotated[int, Parameter("attribute", lambda base: range(-base.lanes, base.lanes + 1))]


# Memory


def accesses_of(op: Op, base: Type) -> Iterator[Access]:
    """Yields each access of this kind to a vector, with a variable for each operand."""
    writes, is_indexed = op in (TRUNCATING_STORE, INDEXED_SCATTER), op in (INDEXED_GATHER, INDEXED_SCATTER)
    plain = on_variables(writes, base)
    elements = [element for element in ELEMENTS if element.kind is base.kind and element.bits <= base.bits]
    for element in elements:
        can_extend_the_sign = not writes and base.is_int and element is not base.element
        extensions = (False, True) if can_extend_the_sign else (False,)
        for sign_extends in extensions:
            access = plain.but(element=element, sign_extends=sign_extends, align=element.bits // 8)
            if not is_indexed:
                yield access
                continue
            for index, scale, signed in product(WORDS, SCALES, (False, True)):
                if signed or index is not i64:
                    yield access.but(index=var("index", base.with_element(index)), scale=scale, signed=signed)


def _read_access(term: Term) -> list[Access]:
    """Returns the access with variables for its operands, if it is of a kind that the proofs cover."""
    access = Access.of(term)
    index = None if access.index is None else access.index.type.element
    if access.element not in ELEMENTS or access.scale not in SCALES or index not in (None, *WORDS):
        return []
    plain = on_variables(access.writes, access.value.type, index)
    return [access.but(state=plain.state, base=plain.base, value=plain.value, mask=plain.mask, index=plain.index)]


def _access(op: Op) -> Parameter:
    return Parameter("access", partial(accesses_of, op), ELEMENTS, has_lanes=True, read=_read_access, at=(op,))


def _alignments(base: Type) -> set[int]:
    return {1, 2 * base.bits // 8}


Memory = Annotated[Term, Parameter("value", lambda _: [mem])]
Address = Index
Addresses = Annotated[Term, _of_vectors("value", lambda base: [base.with_element(i64)], (i64,))]
Alignment = Annotated[int, Parameter("attribute", _alignments, read=lambda access: access.attrs[:1], at=ACCESSES)]
Gather = Annotated[Access, _access(INDEXED_GATHER)]
Scatter = Annotated[Access, _access(INDEXED_SCATTER)]
ExtendingLoad = Annotated[Access, _access(EXTENDING_LOAD)]
TruncatingStore = Annotated[Access, _access(TRUNCATING_STORE)]
