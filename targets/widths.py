"""Changes of width in a general register. They are aliases: the work is in the changes of form."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from eqsel.rules.conditions import fits
from eqsel.terms import Type, sext, sle, trunc, zext
from eqsel.terms.types import WORDS

from .instruction import Definer, Instruction, operands
from .operands import OperandClass


class Extended(NamedTuple):
    """The forms of a value that is extended to some width."""

    zero: OperandClass
    sign: OperandClass


def width_aliases(define: Definer, t: Type, reaches: Mapping[int, Extended]) -> Iterator[Instruction]:
    """Yields the aliases between a type and each wider one.

    `reaches` maps a width to the operand classes of a value that is extended up to that width.
    """
    (a,) = operands(t, "a")
    for wide in (word for word in WORDS if word.bits > t.bits):
        (b,) = operands(wide, "a")
        yield define("", trunc(b, t))
        for reach, forms in reaches.items():
            if t.bits >= reach:
                continue
            for extension, form in zip((zext, sext), forms, strict=True):
                whole = form if wide.bits < reach else define.default_form(wide)
                yield define("", trunc(b, t), d=form, a=whole, when=fits(t, extension, b))
                if wide.bits <= reach:
                    yield define("", extension(a, wide), d=form, a=form)
            if wide.bits < reach:
                yield define("", zext(a, wide), d=forms.sign, a=forms.zero)
    for reach, (zero, sign) in reaches.items():
        if 1 < t.bits < reach:
            yield define("", a, d=zero, a=sign, when=sle(0, a))
            yield define("", a, d=sign, a=zero, when=sle(0, a))
