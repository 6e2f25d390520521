"""Makes a counterexample as plain as it can be: each input in turn takes the value nearest to zero that will do."""

import math
from collections.abc import Iterator

from eqsel.terms import Term, const, eq, i1, ule
from eqsel.terms.floating import bits_of

from ..equation import Equation
from .decide import Verdict, refuted
from .equivalence import prove_equivalent

_PLAIN_FLOATS = (0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, math.inf, -math.inf, math.nan)
_SECONDS = 1  # A question that takes longer only leaves the example larger.


def _rank(variable: Term) -> Term:
    """Returns the place of an integer in 0, 1, -1, 2, -2 and so on."""
    return variable if variable.type is i1 else (-variable << 1) ^ (-variable >> variable.type.bits - 1)


def _plain_values(variable: Term) -> Iterator[Term]:
    return (eq(bits_of(variable), bits_of(const(plain_float, variable.type))) for plain_float in _PLAIN_FLOATS)


def smallest(equation: Equation, refutation: Verdict) -> Verdict:
    """Returns the smallest counterexample of an equation on scalars, with a value for every input."""
    given = const(1, i1) if equation.when is None else equation.when

    def is_refuted(condition: Term) -> bool:
        nonlocal refutation
        verdict = prove_equivalent([equation.left], [equation.right], given=given & condition, seconds=_SECONDS)
        refutation = verdict if verdict.status == "refuted" else refutation
        return verdict.status == "refuted"

    for variable in equation.inputs:
        if variable.type.is_float:
            given &= next(filter(is_refuted, _plain_values(variable)), 1)
            continue
        least, most = 0, variable.type.max_unsigned
        while least < most:  # This doubles from zero and then halves, as most answers are small.
            bound = min(2 * least, (least + most) // 2)
            least, most = (least, bound) if is_refuted(ule(_rank(variable), bound)) else (bound + 1, most)
        given &= ule(_rank(variable), most)
    return refuted(refutation.reason, dict.fromkeys(equation.inputs, 0) | dict(refutation.bits))
