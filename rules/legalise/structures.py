"""Arrays of structures, on a machine whose loads and stores take their fields apart and put them together.

Such an access does the work of several shuffles, but only if those stay as they are. So they are priced as the access,
and are not merged with other shuffles.
"""

from eqsel.terms import Term, from_bits, shuffle
from eqsel.terms.access import LOAD
from eqsel.terms.term import CONST
from eqsel.terms.vector import SHUFFLE

from ..analysis.lanes import lanes_of
from ..matching import View

FIELDS = (3, 4)  # With two fields, plain shuffles are as fast.


def is_loaded_field(term: Term, view: View) -> bool:
    """Tells whether a term takes one field of every structure that a load reads."""
    if term.op is not SHUFFLE or len(term.args) > 1 or term.type.size % 64 or term.type.bits < 8:
        return False
    (array,), (mask,) = term.args, term.attrs
    count, spare = divmod(array.type.lanes, term.type.lanes)
    is_a_field = count in FIELDS and not spare and mask == tuple(range(mask[0], array.type.lanes, count))
    return is_a_field and mask[0] >= 0 and any(enode.op is LOAD for enode in view.nodes(array))


def _fields(term: Term, count: int) -> tuple[list[Term], int] | None:
    """Returns the vectors that a term interleaves, and their first lane. A field may be one constant throughout."""
    lanes = lanes_of(term)
    first, start = next((lane for lane in lanes if lane[0].op is not CONST), lanes[0])
    fields = []
    for at in range(count):
        sources, places = zip(*lanes[at::count], strict=True)
        is_a_run = sources[0].type is first.type and places == tuple(range(start, start + len(lanes) // count))
        if len({*sources}) > 1 or not (is_a_run or sources[0].op is CONST):
            return None
        fields.append(from_bits(sources[0].attrs, first.type) if sources[0].op is CONST else sources[0])
    return fields, start


def interleaves_fields(term: Term) -> bool:
    if term.op is not SHUFFLE or len(term.args) not in FIELDS or term.type.lanes % len(term.args):
        return False
    return term.type.size % (64 * len(term.args)) == 0 and _fields(term, len(term.args)) is not None


def with_a_constant_field(term: Term) -> Term | None:
    """Rewrites an interleaving of three vectors and a constant as one of four like vectors, which a store can take."""
    if term.op is not SHUFFLE or len(term.args) != 4 or term.args[-1].op is not CONST or term.type.lanes % 4:
        return None
    if (interleaved := _fields(term, 4)) is None:
        return None
    fields, start = interleaved
    if not (lanes := fields[0].type.lanes):
        return None
    return shuffle(*fields, mask=[at % 4 * lanes + start + at // 4 for at in range(term.type.lanes)])
