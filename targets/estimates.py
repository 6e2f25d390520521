"""Instructions such as `rcpps`, whose exact results eqsel does not model. They stay as written, or are refused."""

from collections.abc import Callable, Sequence

from eqsel.terms import Term, UnsupportedError, f32, f64, fpext, fptrunc
from eqsel.terms.op import Lanes, StructuralOp
from eqsel.terms.term import node


def refusal(term: Term) -> UnsupportedError:
    return UnsupportedError(
        f"{term.attrs[0]} is an estimate, whose exact bits eqsel does not model: "
        "it is kept for a target that has the instruction, and is neither ported nor evaluated"
    )


def _unknown_lanes(term: Term, _: Sequence[Lanes], __: int) -> Lanes:
    raise refusal(term)


ESTIMATE = StructuralOp("estimate", _unknown_lanes, attributes=("name",))


def estimate(x: Term, *, name: str) -> Term:
    """Gives what the instruction of this name makes of each lane."""
    return node(ESTIMATE, x.type, (x,), (name,))


def by_width(single: Callable[..., Term], double: Callable[..., Term] | None = None) -> Callable[[Term], Term]:
    """Settles an inexact operation by one function for f32, through which halves go too, and another for f64."""

    def commit(term: Term) -> Term:
        element = term.type.element
        if element is f32:
            return single(*term.args)
        if element is not f64:
            return fptrunc(single(*[fpext(arg, f32) for arg in term.args]), element)
        if double is None:
            raise UnsupportedError(f"{term.op} of f64 needs a library call")
        return double(*term.args)

    return commit
