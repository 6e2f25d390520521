"""Memos give one process the answers of another, and only to the same questions."""

import pytest

from eqsel.integrate.cache import Cache
from eqsel.integrate.cc import remembering as store
from eqsel.terms import i8, i16, var
from eqsel.terms.memos import remembered

x = var("x", i8)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path, 1 << 30)


def answer(cache, question, found):
    with store.remembering(cache):
        return remembered(question, lambda: found)


def test_answer_is_found_once(cache):
    assert answer(cache, ("double", x + x), x << 1) is x << 1
    assert answer(cache, ("double", x + x), None) is x << 1
    assert remembered(("double", x + x), lambda: None) is None


def test_questions_that_differ_have_their_own_answers(cache):
    questions = [x + 1, x + 2, x - 1, var("y", i8) + 1, var("x", i16) + 1, (x + 1,)]
    assert [answer(cache, question, place) for place, question in enumerate(questions)] == [*range(len(questions))]


def test_two_processes_keep_each_others_answers(cache):
    with store.remembering(cache):
        remembered("first", lambda: 1)
        answer(cache, "second", 2)
    assert [answer(cache, "first", None), answer(cache, "second", None)] == [1, 2]


def test_oldest_answers_make_room(cache, monkeypatch):
    monkeypatch.setattr(store, "_MOST_BYTES", 2500)
    for question in range(3):
        answer(cache, question, bytes(1000))
    assert [answer(cache, question, None) for question in (2, 1, 0)] == [bytes(1000), bytes(1000), None]
