"""Works out which integers of a term are signed. A type has no sign, but an array's dtype does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from eqsel.rules.matching import PlainView
from eqsel.terms import Term
from eqsel.terms.op import LaneOp, Sign
from eqsel.terms.term import VAR, fold, walk

_CASTS_THAT_READ: Mapping[str, Sign] = {
    **dict.fromkeys(("sext", "sitofp", "truncate_ssat_s", "truncate_ssat_u", "abs_"), "signed"),
    **dict.fromkeys(("zext", "uitofp", "truncate_usat_u"), "unsigned"),
}
_RESULTS: Mapping[str, Sign] = {
    **dict.fromkeys(("sext", "truncate_ssat_s", "fptosi", "fptosi_sat", "scmp", "ucmp"), "signed"),
    **dict.fromkeys(("zext", "truncate_ssat_u", "truncate_usat_u", "fptoui", "fptoui_sat"), "unsigned"),
    "abs_": "unsigned",
    "sabd": "unsigned",
    "uhalf_difference": "signed",
}
_VALUE_OPERANDS = {
    **dict.fromkeys(("shl", "lshr", "ashr", "rotl", "lshr_round", "ashr_round", "ushl_sat", "sshl_sat"), 1),
    **dict.fromkeys(("permute", "extract_element"), 1),
    **dict.fromkeys(("fshl", "fshr", "insert_element"), 2),
}


def _operation(term: Term) -> object:
    """A reduction reads its lanes as the operation that combines them does."""
    return next((attribute for attribute in term.attrs[:1] if isinstance(attribute, LaneOp)), term.op)


def _reads(term: Term) -> Sign:
    """Tells how an operation reads its first operand."""
    if isinstance(operation := _operation(term), LaneOp) and operation.reads:
        return operation.reads[0]
    return _CASTS_THAT_READ.get(term.op.name, "either")


def _values(term: Term) -> Sequence[Term]:
    """Gives the integers that an operation works on, which leaves out conditions, amounts of shifts and indices."""
    count = _VALUE_OPERANDS.get(term.op.name, len(term.args))
    return [operand for operand in term.args[:count] if operand.type.is_int and operand.type.bits > 1]


def _passes_sign_on(term: Term, operand: Term) -> bool:
    is_count = term.op.name in ("ctpop", "ctlz", "cttz", "lookup")
    return term.type.element is operand.type.element and not is_count


def parameter_signs(results: Sequence[Term]) -> dict[str, Sign]:
    """Gives the sign with which the results read each parameter, directly or through operations such as `+`.

    A parameter that is read in both ways, or in neither, is only bits, and so it may have either sign.
    """
    readings: dict[Term, set[Sign]] = defaultdict(set)
    for term in reversed(walk(results)):
        for operand in _values(term):
            if (sign := _reads(term)) != "either":
                readings[operand].add(sign)
            elif _passes_sign_on(term, operand) and not _is_never_negative(term):
                readings[operand] |= readings[term]
    return {term.name: signs.pop() for term, signs in readings.items() if term.op is VAR and len(signs) == 1}


def _is_never_negative(term: Term) -> bool:
    return PlainView().facts(term).smin >= 0


def result_sign(result: Term, given: Mapping[str, Sign]) -> Sign:
    """Gives the sign that a result must have, from those of the arguments. It is "either" if nothing decides."""

    def sign_of(term: Term, operands: Sequence[Sign]) -> Sign:
        if term.op is VAR:
            return given.get(term.name, "either")
        if not term.type.is_int or term.type.bits == 1:
            return "either"
        facts = PlainView().facts(term)
        signed_span, unsigned_span = facts.smax - facts.smin, facts.umax - facts.umin
        if facts.smin >= 0:
            return "either"
        if (sign := _RESULTS.get(term.op.name, _reads(term))) != "either":
            return sign
        if term.op.name == "trunc":
            whole = PlainView().facts(term.args[0])
            if term.type.min_signed <= whole.smin and whole.smax <= term.type.max_signed:
                return "signed"
            if whole.umax <= term.type.max_unsigned:
                return "unsigned"
        values = _values(term)
        signs = {sign for operand, sign in zip(term.args, operands, strict=True) if operand in values}
        # A known range, such as that of a difference of two widened bytes, may fit only one sign.
        if signed_span != unsigned_span and term.args and signs <= {"either"}:
            return "signed" if signed_span < unsigned_span else "unsigned"
        return "signed" if "signed" in signs else "unsigned" if "unsigned" in signs else "either"

    return fold([result], sign_of)[0]
