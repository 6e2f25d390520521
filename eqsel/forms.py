"""Selects code for a function and for a few other forms of it, and keeps the cheapest."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from eqsel.extract.code import Code
from eqsel.rules.combine import RULES
from eqsel.rules.legalise import enter, promote_odd_widths
from eqsel.rules.legalise.prepare import Change
from eqsel.rules.legalise.unrolling import in_scalars
from eqsel.rules.matching import PlainView
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.summaries.functions import summarised
from eqsel.rules.vectorise.functions import packed
from eqsel.targets import Target
from eqsel.targets.expansion import Style, expanded, has_expansion
from eqsel.terms import Function, Term, UnsupportedError, reinterpret, sext, trunc, zext
from eqsel.terms.op import LaneOp
from eqsel.terms.term import walk

from .pipeline import Request, Result, run

UNPROVED_FORMS = ("vectorise", "scalarise", "summarise")
"""Each of these forms is checked as it is made, but `verify` starts again from the user's function."""
_MOST_TERMS_READ_TWICE = 60
_MOST_THREAD_TERMS_READ_TWICE = 300
_MOST_TERMS_SYNTHESISED = 32
_FEWEST_LINES_SUMMARISED = 4
_LONGEST_BODY_SUMMARISED = 100  # Lines of code. A longer loop body takes seconds to summarise, and seldom gains.
_MOST_VECTOR_TERMS = 16  # In a longer vector function, summaries find what a search would.
_CYCLES_TO_MOVE_LANES = 1  # Scalar code needs about this long to take its lanes out and put them back.
_MOST_OVERESTIMATED = 1.75  # The rules seldom bring scalar code further below its estimate than this.


class _Form(NamedTuple):
    name: str
    function: Function
    is_proved: Callable[[], bool] = lambda: True


class _Run(NamedTuple):
    request: Request
    result: Result
    is_proved: Callable[[], bool] = lambda: True


@lru_cache(maxsize=16)
def _has_every_rule(rules: RuleSet) -> bool:
    """A search for another form would find again what a rule that was dropped does."""
    return {*RULES} <= {*rules}


def _price(code: Code) -> float:
    return sum(code.target.cost_model.price(dict(code.target.costs(line.text).pressure)) for line in code.lines)


def _goals(function: Function, target: Target) -> tuple[Term, ...]:
    return enter(target.convention.interface(function).goals, target)


def _was_reached(function: Function, first: Result) -> bool:
    """Tells whether the rules found this form too, in the first e-graph."""
    graph, goals = first.phases[0].graph, _goals(function, first.code.target)
    return len(goals) == len(first.roots) and all(
        (own := graph.look_up(goal)) is not None and graph.find(own) is graph.find(root)
        for goal, root in zip(goals, first.roots, strict=True)
    )


def _with_flags(function: Function, first: Result) -> Iterator[_Form]:
    """Flags seldom help if the rules reach the same terms without them."""
    other, target = function.other_reading, first.code.target
    with suppress(UnsupportedError):
        if enter(other.results, target) != enter(function.results, target) and not _was_reached(other, first):
            yield _Form("use_flags", other)


def _scalarised(function: Function, code: Code) -> Iterator[_Form]:
    if other := in_scalars(function, len(code.lines), code.cost.cycles):
        with suppress(UnsupportedError):
            estimate = code.target.planner.total(walk(promote_odd_widths(_goals(other, code.target))))
            if estimate < _MOST_OVERESTIMATED * _price(code):
                yield _Form("scalarise", other)


def _computes(term: Term) -> bool:
    return isinstance(term.op, LaneOp) and term.op not in (trunc, zext, sext, reinterpret)


def _synthesised(function: Function, first: Result) -> Iterator[_Form]:
    """The search takes as long as a selection, so only small functions get it."""
    terms = walk(function.results)
    if len(terms) > (_MOST_VECTOR_TERMS if any(term.type.lanes for term in terms) else _MOST_TERMS_SYNTHESISED):
        return
    if sum(map(_computes, walk(first.winner.promising))) < 2:  # The rules have left one operation at most.
        return
    from eqsel.rules.synthesis.functions import shortened_function  # It needs numpy, which is slow to load.

    def is_wanted(other: Function) -> bool:
        if sum(bool(term.args) for term in walk(other.results)) > len(first.code.lines):
            return False
        is_pruned = first.phases[0].graph is not first.phases[1].graph  # Then selection may not have seen the form.
        return is_pruned or not _was_reached(other, first)

    with suppress(UnsupportedError):
        if found := shortened_function(function, is_wanted):
            yield _Form("synthesise", found)


def _summarised(request: Request, code: Code) -> Iterator[_Form]:
    """A loop's body gets only the most promising summary, as a build has many bodies and the others seldom win."""
    target, is_body = code.target, request.invariant is not None
    if len(code.lines) < _FEWEST_LINES_SUMMARISED or (is_body and len(code.lines) > _LONGEST_BODY_SUMMARISED):
        return
    if register := target.vector_bits(512):
        others = summarised(request.function, target.planner, target.dots, register, _price(code))
        for other in islice(others, 1 if is_body else None):
            yield _Form("summarise", *other)


def _is_short(function: Function) -> bool:
    """A short function is selected both with and without the rewrites that LLVM's flags allow."""
    most_terms = _MOST_THREAD_TERMS_READ_TWICE if function.traits.uses_threads else _MOST_TERMS_READ_TWICE
    return len(walk(function.results)) <= most_terms


def _with_form(request: Request, name: str, function: Function) -> Request:
    change = Change(name, request.function.results, function.results)
    return replace(request, function=function, changes=(*request.changes, change))


def _in_the_shorter_reading(request: Request) -> Request:
    """A long function is selected once. It relies on its flags if they save scalar work, as on an `int` stride."""
    function = request.function
    if not function.stand_ins or function.traits.uses_threads or _is_short(function):
        return request
    plain, other = (walk(reading.results) for reading in (function, function.other_reading))
    before, after = (Counter((term.op, term.type) for term in each if term.type.lanes) for each in (plain, other))
    is_shorter = len(other) < len(plain) and before == after  # Fewer operations on vectors may yet cost more.
    return _with_form(request, "use_flags", function.other_reading) if is_shorter else request


def _other_forms(request: Request, first: Result) -> Iterator[_Form]:
    """The forms of one kind come with the most promising first."""
    function, target, code = request.function, request.target, first.code
    if function.stand_ins and _is_short(function):
        yield from _with_flags(function, first)
    if function.traits.uses_threads:  # The searches evaluate terms, and a thread's have no value alone.
        return
    if (register := target.vector_bits()) and (other := packed(function, register)):
        yield _Form("vectorise", other)
    if register and len(code.lines) > 1 and code.cost.cycles > _CYCLES_TO_MOVE_LANES:
        yield from _scalarised(function, code)
    if len(code.lines) > 1 and _has_every_rule(request.rules):
        yield from _summarised(request, code)
        yield from _synthesised(function, first)


def _other_styles(request: Request, source: tuple[Term, ...]) -> list[Style]:
    """Lists the styles that expand the intrinsics into other terms than the request's own does."""
    if not any(map(has_expansion, walk(source))):
        return []
    found: dict[tuple[Term, ...], Style] = {}
    for style in (request.style, *Style):
        found.setdefault(expanded(source, request.target, style, PlainView()), style)
    return list(found.values())[1:]


def _other_runs(request: Request, first: Result) -> Iterator[_Run]:
    request = replace(request, to_beat=first.code.cost)
    for style in _other_styles(request, first.source):
        with suppress(UnsupportedError):
            yield _Run(styled := replace(request, style=style), run(styled))
    hopeless: set[str] = set()  # Once a form of one kind has lost, the less promising ones are skipped.
    for name, function, is_proved in _other_forms(request, first):
        if name in hopeless:
            continue
        other = _with_form(request, name, function)
        with suppress(UnsupportedError):
            result = run(other)
            if result.code.cost.cycles > first.code.cost.cycles:
                hopeless.add(name)
            yield _Run(other, result, is_proved)


def best_run(request: Request) -> tuple[Request, Result]:
    request = _in_the_shorter_reading(request)
    runs = [_Run(request, run(request))]
    if request.effort != "quick":
        runs += _other_runs(request, runs[0].result)
    if len(runs) > 1:
        runs.sort(key=lambda finished: finished.result.code.rank(request.objective)[:2])
    return next((finished.request, finished.result) for finished in runs if finished.is_proved())
