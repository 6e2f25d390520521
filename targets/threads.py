"""What the two GPUs share in code for threads. Its markers are directives, which their peephole passes replace."""

from collections.abc import Callable, Iterable, Iterator

from eqsel.terms import Term, Type, UnsupportedError, i1, memory, var
from eqsel.terms.function import Function
from eqsel.terms.term import Op
from eqsel.terms.threads import END_GUARD, FENCE, PERFORMED, begin_guard, confined, escaped

from .covers import CustomSelector, on_variables
from .instruction import Instruction
from .operands import OperandClass

GUARD, END, IDLE, ORDER = ".guard", ".end_guard", ".performed", ".fence"
CONDITION = OperandClass("conditions that must all hold", sample="1")
"""Each condition is a predicate or a lane mask, with a `!` before it if it must be false."""

Define = Callable[..., Instruction]


def markers(define: Define, forms: Iterable[OperandClass], t: Type) -> Iterator[Instruction]:
    """Yields the aliases that carry a value of this type into or out of a guard, in each of its `forms`."""
    a = var("a", t)
    for form in forms:
        for marker in (confined, escaped):
            yield define("", marker(memory, a), forms={"a": form, "d": form})
    if t is i1:
        yield define(f"{GUARD} $a", begin_guard(memory, a), forms={"a": CONDITION})
        yield define("$a", a, forms={"d": CONDITION})
        yield define("!$a", ~a, forms={"d": CONDITION})


def marker_selectors(define: Define) -> dict[Op, CustomSelector]:
    def select(syntax: str) -> CustomSelector:
        return lambda term: [define(syntax.format(*term.attrs), on_variables(term))]

    return {END_GUARD: select(END), PERFORMED: select(IDLE), FENCE: select(ORDER + " {}, {}")}


def lacking(target: str, access: Term, reason: str = "it would take a loop, so try `eqsel opt`") -> UnsupportedError:
    """Returns the error for an atomic access that the target has no instruction for."""
    operation, space, *_ = access.attrs
    type_ = access.args[2].type if access.args[2:] else access.type
    return UnsupportedError(f"{target} has no atomic {operation} of {type_} in {space} memory: {reason}")


def check_kernel(function: Function) -> None:
    if any(parameter.in_aggregate for parameter in function.parameters):
        raise UnsupportedError("a kernel's struct must be passed byval or byref, as clang passes it")
    if function.aliases:
        raise UnsupportedError(f"its alias {function.aliases[0][0]} is not supported for a kernel")
