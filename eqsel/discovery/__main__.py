"""Writes the table of found rules: each goal for which a search beats `optimize` on some machine, if that is proved."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eqsel import terms as t
from eqsel.program import optimize
from eqsel.rules.combine import RULES, discovered
from eqsel.rules.combine.discovered import TABLE, rule_of
from eqsel.rules.language import Rule
from eqsel.rules.matching import PlainView, instantiate
from eqsel.rules.proof import prove
from eqsel.targets import find_target
from eqsel.terms import Function, Parameter, Term, Type, from_bits, i1, i8, i16, i32, i64, var
from eqsel.terms.term import CONST, VAR, Op, fold, variables, walk
from eqsel.terms.types import vec

from .goals import fingerprint, goals
from .programs import Program, cheapest
from .values import CONSTANTS, size

MACHINES = (
    *(("x86-64-v3", type_) for type_ in (vec(4, i32), vec(16, i8), i32)),
    ("aarch64", vec(8, i16)),
    ("riscv64", i64),
)
_Row = tuple[str, str]
_Machine = tuple[str, Type]


def _text(term: Term) -> str:
    def step(each: Term, args: list[str]) -> str:
        if not args:
            return each.name if each.op is VAR else CONSTANTS.get(each) or f"const({each.value}, i1)"
        return f"{each.op}({', '.join([*args, *['T'] * (each.op in (t.zext, t.sext))])})"

    return fold([term], step)[0]


def _as_truth(mask: Term) -> Term | None:
    return from_bits(mask.attrs[0], i1) if mask.op is CONST else mask.args[0] if mask.op is t.sext else None


def _cost(term: Term, target: str, type_: Type) -> tuple[float, float]:
    """Of a term of one lane, in the machine's type. Both variables are passed, so that each has its own register."""
    inputs = {var(name, type_.element): var(name, type_) for name in "xy"}
    whole = instantiate(walk([term]), inputs, type_)
    function = Function(
        "f", tuple(map(Parameter, inputs.values())), (t.sext(whole, type_) if whole.type.bits == 1 else whole,)
    )
    ops, cycles, _ = optimize(function, target, rules=RULES - discovered.RULES).cost
    return ops, cycles


def _pays(rule: Rule, target: str, type_: Type) -> bool:
    (found,) = rule.equations_at(type_.element)
    (ops, cycles), (new_ops, new_cycles) = (_cost(each, target, type_) for each in (found.left, found.right))
    return new_ops < ops and new_cycles <= cycles


def _rights(goal: Term, searches: Mapping[_Machine, Mapping[bytes, Program]]) -> list[tuple[Term, _Machine]]:
    """The smallest first. Two operations are worth replacing by no more, and one by a few."""
    programs = [(best[key].term, machine) for machine, best in searches.items() if (key := fingerprint(goal)) in best]
    rights = [(_as_truth(each) if goal.type is i1 else each, machine) for each, machine in programs]
    most, names = 3 if size(goal) == 1 else size(goal), set(variables([goal]))
    suited = [(x, machine) for x, machine in rights if x is not None and size(x) <= most and names >= {*variables([x])}]
    return sorted((each for each in suited if each[0] is not goal), key=lambda each: size(each[0]))


def rows(wanted: Sequence[Term], machines: Sequence[_Machine] = MACHINES) -> Iterator[_Row]:
    keys = set(map(fingerprint, wanted))
    searches = {(target, type_): cheapest(find_target(target), type_, keys) for target, type_ in machines}
    found: dict[Op, list[Rule]] = defaultdict(list)
    for goal in wanted:
        for right, machine in _rights(goal, searches):
            reached = (each for known in found[goal.op] for each in known.rewrite(goal, PlainView()))
            row = _text(goal), _text(right)
            rule = rule_of(*row)
            if not any(size(each) <= size(right) for each in reached) and _pays(rule, *machine) and prove(rule):
                found[goal.op].append(rule)
                yield row


if __name__ == "__main__":
    Path(str(TABLE)).write_text("".join(sorted(f"{left}\t{right}\n" for left, right in rows(goals()))))
