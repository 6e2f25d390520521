"""Operations that only LLVM's flags and address spaces give rise to.

A target that has no use for such an operation replaces it by its definition.
"""

from .floating import either_max, either_min, fmuladd
from .integers import ctlz, cttz
from .op import FLOAT_BINARY, FLOAT_TERNARY, UNARY, composite
from .term import Term


@composite(UNARY)
def ctlz_of_nonzero(x: Term) -> Term:
    """The result is open at zero."""
    return ctlz(x)


@composite(UNARY)
def cttz_of_nonzero(x: Term) -> Term:
    """The result is open at zero."""
    return cttz(x)


@composite(FLOAT_TERNARY)
def either_median(a: Term, b: Term, c: Term) -> Term:
    """Returns the middle value. The result is open where an operand is a NaN, and between zeros of unlike sign."""
    return either_max(either_min(a, b), either_min(either_max(a, b), c))


@composite(FLOAT_TERNARY)
def second_product(a: Term, b: Term, first: Term) -> Term:
    """Adds a product to `first`, which is a multiply-add. The result of the two together need only be close."""
    return fmuladd(a, b, first)


@composite(FLOAT_BINARY)
def fadd_in_any_order(a: Term, b: Term) -> Term:
    """A reduction by this operation may group its lanes in any way."""
    return a + b


@composite(FLOAT_BINARY)
def fmul_in_any_order(a: Term, b: Term) -> Term:
    return a * b


@composite(UNARY)
def global_address(address: Term) -> Term:
    """Returns the same address, which is known to be in a GPU's global memory."""
    return address


LOOSE = (ctlz_of_nonzero, cttz_of_nonzero, either_median, global_address)
IN_ANY_ORDER = (fadd_in_any_order, fmul_in_any_order)
