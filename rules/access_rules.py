"""Rules about converting and indexed accesses, which are data and are proved as lane-wise rules are.

Such a rule is a function from an access whose operands are variables to equations. The access says what the rule is
to be about: its types, scale, index kind and conversion. The prover gives it every access that it may fire at, with
one lane, and compares the memory and the bytes touched. Longer accesses follow, as they do their lanes in order.
A rule that regroups lanes gets two and three of them instead, fixed and scalable: an even cut and an uneven one.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

from eqsel.terms import Term, Type, f16, f32, f64, from_bits, i8, i16, i32, i64, memory, var, zext
from eqsel.terms.converting import CONVERTING, Access
from eqsel.terms.numbers import folded
from eqsel.terms.term import Op, fold, node, substitute, variables
from eqsel.terms.vector import EXTRACT_ELEMENT

from .language import Equation, Listed
from .matching import View, holds, match_node
from .samples import MAPPED, Draws

ELEMENTS = (i8, i16, i32, i64, f16, f32, f64)
INDICES = (i8, i16, i32, i64)
SCALES = (1, 2, 4, 8)
_SHAPES = ((3, False), (2, True))  # of samples: the lanes, and whether they are scalable
_ONE_LANE, _SEVERAL_LANES = ((1, False),), tuple(product((2, 3), (False, True)))

Equations = Callable[[Access], Iterable[Equation]]


def wider(element: Type) -> list[Type]:
    return [each for each in ELEMENTS if each.kind is element.kind and each.bits > element.bits]


def narrower(element: Type) -> list[Type]:
    return [each for each in ELEMENTS if each.kind is element.kind and each.bits < element.bits]


def generic(writes: bool, type_: Type, index: Type | None = None) -> Access:
    """An access that does not convert, with a variable for each operand."""
    indices = None if index is None else var("index", type_.with_element(index))
    value, mask = var("value", type_), var("mask", type_.with_bits(1))
    return Access(writes, memory, var("base", i64), value, mask, type_.element, index=indices)


def _every_access(op: Op, lanes: int = 1, scalable: bool = False) -> Iterator[Access]:
    for writes, value, index in product((True, False), ELEMENTS, (None, *INDICES)):
        plain = generic(writes, value.with_lanes(lanes, scalable), index)
        choices = product([value, *narrower(value)], (False, True), SCALES, (True, False))
        terms = (plain.but(element=a, sign_extends=b, scale=c, signed=d).term for a, b, c, d in choices)
        yield from map(Access.of, dict.fromkeys(terms)) if plain.term.op is op else ()


def _site(term: Term) -> Access | None:
    """The term with variables for operands, if it is one that the proofs cover."""
    access = Access.of(term)
    index = None if access.index is None else access.index.type.element
    if {access.element, access.value.type.element} - {*ELEMENTS} or index not in (None, *INDICES):
        return None
    plain = generic(access.writes, access.value.type, index)
    site = access.but(state=plain.state, base=plain.base, value=plain.value, mask=plain.mask, index=plain.index)
    return site if access.scale in SCALES else None


def _in_one_lane(term: Term) -> Term:
    def scalar(each: Term, args: list[Term]) -> Term:
        return node(each.op, each.type.element, tuple(args), each.attrs)

    return fold([term], scalar)[0]


def _rewritten(equation: Equation, term: Term, view: View) -> Iterator[Term]:
    """A variable named `constant` matches only constants whose lanes are alike."""
    for bound in match_node(equation.left, term, view):
        if any(each.name == "constant" and bound[each].value is None for each in bound):
            continue
        if equation.when is not None:
            inputs = tuple(map(_in_one_lane, equation.tested))
            if not holds(_in_one_lane(equation.when), inputs, [bound[each] for each in equation.tested], view):
                continue
        yield fold([equation.right], _folded, bound)[0]


def _folded(term: Term, args: list[Term]) -> Term:
    if term.op is EXTRACT_ELEMENT and args[0].value is not None and args[1].value == 0:
        return from_bits(args[0].value, term.type)
    return folded(term.op, term.type, tuple(args), term.attrs) if args else term


def _essence(equation: Equation) -> Equation:
    """Two accesses that differ only in how they spell their addresses are equal if those are."""
    if equation.left.op is equation.right.op and equation.left.op in CONVERTING:
        left, right = Access.of(equation.left), Access.of(equation.right)
        if left.but(base=right.base, index=right.index, scale=right.scale, signed=right.signed) == right:
            return Equation(left.addresses, right.addresses, equation.when)
    return equation


@dataclass(frozen=True, eq=False)
class AccessRule(Listed):
    """It runs as a computed rule does, since an access has more operands and attributes than a query can match."""

    about: tuple[Op, ...] = ()
    function: Equations = lambda _: ()
    regroups: bool = False

    @cached_property
    def equations(self) -> list[Equation]:
        """At every type, scale, index kind and conversion that the rule may fire at."""
        shapes = _SEVERAL_LANES if self.regroups else _ONE_LANE
        accesses = (access for op in self.about for shape in shapes for access in _every_access(op, *shape))
        found = (_essence(each) for access in accesses for each in self.function(access))
        return list({(each.left, each.right): each for each in found}.values())


def colliding(term: Term, draw: Draws) -> Term:
    """The term on operands that keep it within mapped memory, and give many lanes the same address."""
    is_absolute = not any(each.name == "base" for each in variables([term]))

    def operand(each: Term) -> Term:
        if each.name == "base":
            return zext(var("p", i8) & 7, i64) + MAPPED.start + len(MAPPED) // 2
        if each.name == "constant":
            return from_bits(draw.one_of((1, 2)), each.type)
        if each.name == "index" and is_absolute:
            return (each & 3) + MAPPED.start
        return (each & 3) - draw.one_of((0, 2)) if each.name in ("index", "offset") else each

    return substitute([term], {each: operand(each) for each in variables([term])})[0]


def any_access(draw: Draws) -> Access:
    return draw.one_of(_accesses(draw.one_of(CONVERTING), *draw.one_of(_SHAPES)))


@cache
def _accesses(op: Op, lanes: int, scalable: bool) -> list[Access]:
    return list(_every_access(op, lanes, scalable))


def access_rule(
    *about: Op,
    at: tuple[Op, ...] = (),
    site: Callable[[Term, View], Iterable[Term]] | None = None,
    regroups: bool = False,
) -> Callable[[Equations], AccessRule]:
    """Makes a rule of a function that gives the equations about each access with one of these operations.

    If a left side is not itself that access, `at` names its operations and `site` finds the access from it.
    """

    def make(function: Equations) -> AccessRule:
        equations = cache(lambda access: tuple(function(access)))

        def rewrite(term: Term, view: View) -> Iterator[Term]:
            for access in dict.fromkeys(map(_site, site(term, view) if site else [term])):
                for equation in equations(access) if access else ():
                    yield from _rewritten(equation, term, view) if equation.left.type is term.type else ()

        def sample(draw: Draws) -> Term:
            accesses = [each for each in _accesses(draw.one_of(about), *draw.one_of(_SHAPES)) if equations(each)]
            return colliding(draw.one_of(equations(draw.one_of(accesses))).left, draw) if accesses else memory

        return AccessRule(function.__name__, at or about, rewrite, sample, about, function, regroups)

    return make
