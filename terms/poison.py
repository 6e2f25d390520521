"""Marks for where LLVM leaves a value open. Only a comparison with another compiler's code needs them.

Selection never sees these: it gives each open value one meaning. But other code may have settled on another.
"""

from .op import LaneOp, Signature
from .term import UNDEF, Term, node
from .types import Type


def _second(_: Term, value: Term) -> Term:
    return value


poison_if = LaneOp("poison_if", Signature(2, None, conditional=True), definition=_second)
frozen = LaneOp("frozen", Signature(1, None), definition=lambda value: value)
loose = LaneOp("loose", Signature(1, None), definition=lambda value: value)  # a flag allows other results


def not_poison(type_: Type) -> Term:
    """LLVM's `undef`: any bits, yet unlike poison it does not spoil what is computed from it."""
    return node(UNDEF, type_, (), ("undef",))
