"""SSE4.2's comparisons of strings. Each byte or word of a text is compared with a pattern, as a control byte says."""

from functools import reduce
from typing import Any

from eqsel import terms as T
from eqsel.rules.analysis.lanes import mask_bits, take
from eqsel.terms import ZERO_LANE, Term, eq, i1, i32, ne, select, zext

from ..expansion import as_lanes


def _length(string: Term, given: Term | None) -> Term:
    if given is None:
        return zext(T.cttz(mask_bits(eq(string, 0))), i32)
    return T.umin(abs(given), string.type.lanes)


def _matches(pattern: Term, text: Term, in_pattern: Term, in_text: Term, control: int) -> Term:
    """`in_pattern` and `in_text` are all ones before the string's end."""
    lanes = range(text.type.lanes)
    at_most = T.sle if control & 2 else T.ule

    def everywhere(x: Term, at: int) -> Term:
        return take(x, [at] * len(lanes))

    def where(test: Term) -> Term:
        return T.sext(test, text.type)

    def down(x: Term, distance: int) -> Term:
        return T.shuffle(x, mask=[at + distance if at + distance in lanes else ZERO_LANE for at in lanes])

    match control >> 2 & 3:
        case 0:  # The element is one of the pattern's.
            found = [where(eq(text, everywhere(pattern, at))) & everywhere(in_pattern, at) for at in lanes]
            return reduce(T.or_, found) & in_text
        case 1:  # The element is in one of the pattern's ranges.
            tests = {
                at: at_most(everywhere(pattern, at - 1), text) & at_most(text, everywhere(pattern, at))
                for at in lanes[1::2]
            }
            return reduce(T.or_, [where(test) & everywhere(in_pattern, at) for at, test in tests.items()]) & in_text
        case 2:  # The element is the same in both, or both have ended.
            return where(eq(pattern, text)) & in_pattern & in_text | ~(in_pattern | in_text)
    # The pattern starts at the element, as far as the register shows.
    differences = [~(where(eq(text, everywhere(pattern, at))) & in_text) & everywhere(in_pattern, at) for at in lanes]
    return ~reduce(T.or_, [down(difference, at) for at, difference in enumerate(differences)])


def compared_strings(output: str, *operands: Any) -> Term:
    """Takes the pattern, the text and the control byte. Each string is followed by its length, or else ends at a zero.

    The output is `m` for the mask, `i` for the index, or the letter of a flag after `i`.
    """
    *terms, control = operands
    strings = [(terms[0], None), (terms[1], None)] if len(terms) == 2 else [terms[:2], terms[2:]]
    pattern, text = (as_lanes(string, 16 if control & 1 else 8) for string, _ in strings)
    lengths, t = [_length(x, given) for x, (_, given) in zip((pattern, text), strings, strict=True)], text.type
    in_pattern, in_text = (T.sext(T.slt(T.step_vector(t), T.splat(T.trunc(end, t.element), t)), t) for end in lengths)
    found = _matches(pattern, text, in_pattern, in_text, control)
    if control & 16:
        found ^= in_text if control & 32 else -1
    bits = zext(mask_bits(T.slt(found, 0)), i32)
    if output == "m":
        return as_lanes(found if control & 64 else T.insert_element(T.const(0, i32.with_lanes(4)), bits, 0), 8)
    if output == "i":
        return select(eq(bits, 0), t.lanes, T.ctlz(bits) ^ 31) if control & 64 else T.cttz(bits | 1 << t.lanes)
    flags = {"ic": ne(bits, 0), "io": T.trunc(bits, i1), "is": ne(lengths[0], t.lanes), "iz": ne(lengths[1], t.lanes)}
    return ~(flags["ic"] | flags["iz"]) if output == "ia" else flags[output]
