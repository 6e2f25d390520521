"""The search that writes the table of found rules."""

from eqsel import i32
from eqsel import terms as t
from eqsel.discovery.__main__ import rows
from eqsel.discovery.values import X, Y
from eqsel.terms.types import vec


def test_a_shorter_variant_is_found_and_a_shortest_one_is_left():
    found = rows([X + Y, t.smax(t.smin(X, Y), X)], [("x86-64-v3", vec(4, i32))])
    assert list(found) == [("smax(smin(x, y), x)", "x")]
