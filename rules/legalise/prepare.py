"""The preparation passes, in the order in which they run before saturation.

A pass turns terms into terms. It is a pass and not a rule because it settles an open value, or because it must know
how many users a value has, which an e-graph cannot say.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from eqsel.terms import Term

from ..analysis.assumptions import Assumed
from .demand import without_unused_lanes
from .entry import enter
from .joint_reductions import with_reductions_joined
from .machine import Machine
from .merging import merged_accesses, with_pieces_stored_whole
from .short_loads import with_loads_shortened
from .unrolling import unrolled
from .widths import promote_odd_widths


class Context(NamedTuple):
    machine: Machine
    assumed: Assumed
    has_open_lanes: bool  # Some lanes of a result may hold anything.
    expand: Callable[[Sequence[Term]], Sequence[Term]] | None = None  # It rewrites an instruction set's own operations.


class Pass(NamedTuple):
    name: str
    run: Callable[[Sequence[Term], Context], Sequence[Term]]
    applies: Callable[[Context], bool] = lambda _: True


class Change(NamedTuple):
    """What one pass made of a function's results."""

    name: str
    before: tuple[Term, ...]
    after: tuple[Term, ...]


ENTRY = "settle_open_values"
"""Each term has one value once this pass has run. The later passes, like the rules, keep that value."""

PASSES = (
    Pass("drop_unused_lanes", lambda roots, _: without_unused_lanes(roots), lambda on: on.has_open_lanes),
    Pass("prepare_for_target", lambda roots, on: on.machine.prepare(roots)),
    Pass(ENTRY, lambda roots, on: enter(roots, on.machine, on.assumed)),
    Pass("expand_intrinsics", lambda roots, on: (on.expand or tuple)(roots), lambda on: on.expand is not None),
    Pass("promote_odd_widths", lambda roots, _: promote_odd_widths(roots)),
    Pass("shorten_loads", lambda roots, _: with_loads_shortened(roots)),
    Pass("join_reductions", lambda roots, _: with_reductions_joined(roots)),
    Pass(
        "store_pieces_whole",
        lambda roots, _: with_pieces_stored_whole(roots),
        lambda on: not on.machine.needs_alignment,
    ),
    Pass(
        "merge_accesses",
        lambda roots, _: merged_accesses(roots),
        lambda on: on.machine.unrolls_vectors and not on.machine.needs_alignment,
    ),
    Pass("unroll_vectors", lambda roots, on: unrolled(roots, on.machine), lambda on: on.machine.unrolls_vectors),
)


def prepare(goals: Sequence[Term], context: Context) -> dict[str, Change]:
    """Runs the passes that apply, and returns what each did, in order."""
    roots, changes = tuple(goals), {}
    for name, run, applies in PASSES:
        if applies(context):
            changes[name] = Change(name, roots, tuple(run(roots, context)))
            roots = changes[name].after
    return changes
