"""An argmin or argmax of words becomes a search that gives the same key, even among equal words."""

import pytest

from eqsel import *
from eqsel.rules.matching import PlainView
from eqsel.targets.x86.combine.reductions import extreme_of_numbered_words_is_a_search


@pytest.mark.parametrize(("by", "extension"), [(umin, zext), (umax, zext), (smin, sext), (smax, sext)])
@pytest.mark.parametrize(("lanes", "direction"), [(4, 1), (8, 1), (8, -1), (16, -1)])
def test_the_place_of_an_extreme_is_searched_for(by, extension, lanes, direction):
    words = var("words", vec(lanes, i16))
    numbers = const(list(range(lanes))[::direction], vec(lanes, i32))
    key = reduce(extension(words, i32) << 16 | numbers, by=by)
    (searched,) = extreme_of_numbered_words_is_a_search.rewrite(key, PlainView())
    for values in ([5] * lanes, [-7, 0, 32767, -32768] * (lanes // 4), [at * 9001 % 7 - 3 for at in range(lanes)]):
        assert evaluate(searched, words=values) == evaluate(key, words=values)
