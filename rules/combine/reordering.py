"""Lane-wise work on permuted vectors, done in the order of one of them and permuted once at the end."""

from collections.abc import Iterator, Sequence

from eqsel import terms as t
from eqsel.terms import Term, i16, var
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, substitute
from eqsel.terms.vector import SHUFFLE

from ..analysis.lanes import assemble, lanes_of, own_lanes, take
from ..idioms.idiom import idiom
from ..matching import View
from ..samples import Draws

_MOST_STEPS = 12


def _is_lanewise(term: Term, _: object = None) -> bool:
    return isinstance(term.op, LaneOp) and term.op not in DIVISIONS and not term.op.signature.converts


def _order(leaf: Term) -> tuple[int, ...]:
    """Of its source's lanes, if it only permutes them."""
    own = tuple(range(leaf.type.lanes))
    is_permuted = leaf.op is SHUFFLE and len(leaf.args) == 1 and leaf.args[0].type is leaf.type
    return leaf.attrs[0] if is_permuted and tuple(sorted(leaf.attrs[0])) == own else own


def _reordered(leaf: Term, places: Sequence[int]) -> Term:
    lanes = lanes_of(leaf) if leaf.op is SHUFFLE else own_lanes(leaf)
    return assemble([lanes[place] for place in places], leaf.type)


def _crosses(draw: Draws) -> Term:
    a, b = (var(name, i16.with_lanes(4)) for name in "ab")
    p, q = draw.one_of((((1, 2, 0, 3), (2, 0, 1, 3)), ((1, 0, 3, 2), (1, 0, 3, 2)), ((3, 2, 1, 0), (1, 0, 3, 2))))
    second = draw.one_of((t.shuffle(b, mask=p), draw.constant(b.type)))
    return t.shuffle(a, mask=p) * t.shuffle(b, mask=q) - t.shuffle(a, mask=q) * second


@idiom(t.add, t.sub, t.or_, t.xor, t.fadd, t.fsub, t.fma, samples=_crosses, opens=_is_lanewise)
def work_is_done_in_an_operands_order(term: Term, _: View) -> Iterator[Term]:
    steps, leaves = [term], dict[Term, None]()
    for step in steps if term.type.lanes > 2 and not term.type.scalable else ():
        steps += [arg for arg in step.args if _is_lanewise(arg) and arg not in steps and len(steps) < _MOST_STEPS]
        leaves |= {arg: None for arg in step.args if arg not in steps}
    orders = [_order(each) for each in leaves if each.op is not CONST]
    for order in dict.fromkeys(orders):
        if orders.count(order) > 1 + orders.count(tuple(sorted(order))):
            inverse = [order.index(place) for place in range(len(order))]
            yield take(substitute([term], {each: _reordered(each, inverse) for each in leaves})[0], order)
