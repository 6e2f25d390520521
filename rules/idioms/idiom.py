"""A computed rule that is tried once on each whole expression of the input: not on its parts, nor on what rules add."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from eqsel.terms.term import Op, Term

from ..language import Computed
from ..matching import View
from ..samples import Samples

Rewriter = Callable[[Term, View], Iterable[Term]]


@dataclass(frozen=True, eq=False)
class Idiom(Computed):
    opens: Callable[[Term, View], bool]
    """Whether the expression under a term takes in its operands. A term whose users all do is only a part."""


def idiom(
    *ops: Op, samples: Samples, opens: Callable[[Term, View], bool] = lambda *_: False, name: str = ""
) -> Callable[[Rewriter], Idiom]:
    return lambda function: Idiom(name or function.__name__, ops, function, samples, opens)
