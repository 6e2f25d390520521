"""Makes a function that the selector can only compile with one given instruction."""

from dataclasses import replace
from functools import cache

from eqsel import optimize
from eqsel.rules import RuleSet
from eqsel.rules.legalise import Offer
from eqsel.targets import Target
from eqsel.targets.covers import Cover
from eqsel.terms.op import StructuralOp
from eqsel.terms.term import fold, node, substitute

_FORCED = StructuralOp("forced", attributes=("instruction", "output"))


def forced(instruction, output, operands):
    """A term that no rule sees into, and that only this output of this instruction covers."""
    return node(_FORCED, instruction.outputs[output].type, tuple(operands), (instruction, output))


def _meant(term, args):
    if term.op is not _FORCED:
        return term.with_args(args)
    instruction, output = term.attrs
    given = {each.variable: arg for each, arg in zip(instruction.operands, args, strict=True)}
    return substitute([instruction.outputs[output].meaning], given)[0]


@cache
def _obeying(target):
    class Obeying(Target):
        def covers(self, term, view):
            if term.op is _FORCED:
                yield Cover(*term.attrs, tuple(map(view.representative, term.args)))
            yield from target.covers(term, view)

        def offers(self, term, view):
            return [Offer(0, term.args)] if term.op is _FORCED else target.offers(term, view)

    fields = {name: getattr(target, name) for name in target.__dataclass_fields__ if name != "rules"}
    obeying = Obeying(**fields | {"unrolls_vectors": False, "only_moves": lambda _: False})
    vars(obeying).update(usage=target.usage, price=target.price)
    if not target.unrolls_vectors:
        vars(obeying).update(planner=target.planner)
    return obeying


def compile_forced(result, target):
    """The program stands for what the forced instructions mean."""
    program = optimize((result,), _obeying(target), effort="quick", rules=RuleSet.of())
    function = replace(program.function, results=fold([result], _meant))
    return replace(program, _request=replace(program._request, function=function))
