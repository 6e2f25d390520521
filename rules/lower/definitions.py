"""The lowering that every composite operation has."""

from collections.abc import Iterator

from eqsel.terms import Term
from eqsel.terms.meaning import definition
from eqsel.terms.op import LaneOp

from .. import samples
from ..language import computed
from ..matching import View


@computed(samples=samples.lanewise)
def by_definition(term: Term, _: View) -> Iterator[Term]:
    if isinstance(term.op, LaneOp) and (body := definition(term)) is not None:
        yield body
