"""Memos give one process the answers of another, and only to the same questions."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from eqsel import remembering as store
from eqsel.cache import Cache
from eqsel.targets import find_target
from eqsel.terms import i8, i16, var
from eqsel.terms.memos import remembered, using
from eqsel.terms.op import UNARY, composite

x = var("x", i8)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path, 1 << 30)


def answer(cache, question, found):
    with using(memos := store.CachedMemos(cache)):
        given = remembered(question, lambda: found)
    memos.save()
    return given


def test_answer_is_found_once(cache):
    assert answer(cache, ("double", x + x), x << 1) is x << 1
    assert answer(cache, ("double", x + x), None) is x << 1
    assert remembered(("double", x + x), lambda: None) is None


def test_questions_that_differ_have_their_own_answers(cache):
    questions = [x + 1, x + 2, x - 1, var("y", i8) + 1, var("x", i16) + 1, (x + 1,)]
    assert [answer(cache, question, place) for place, question in enumerate(questions)] == [*range(len(questions))]


def test_two_processes_keep_each_others_answers(cache):
    with using(memos := store.CachedMemos(cache)):
        remembered("first", lambda: 1)
        answer(cache, "second", 2)
    memos.save()
    assert [answer(cache, "first", None), answer(cache, "second", None)] == [1, 2]


def test_oldest_answers_make_room(cache, monkeypatch):
    monkeypatch.setattr(store, "_MOST_BYTES", 2500)
    for question in range(3):
        answer(cache, question, bytes(1000))
    assert [answer(cache, question, None) for question in (2, 1, 0)] == [bytes(1000), bytes(1000), None]


def test_users_operation_is_never_remembered(cache):
    def twice(x):
        return x + x

    own = composite(UNARY)(twice)
    assert [answer(cache, own(x), found) for found in (1, 2)] == [1, 2]


def test_only_an_unchanged_target_shares_its_estimates():
    names = "x86-64-v3", "x86-64-v3-bmi2", "znver3", "aarch64", "sm_90"
    identities = {find_target(name).identity for name in names}
    assert len(identities - {None}) == len(names)
    assert replace(find_target("aarch64"), fuses_casts=False).identity is None


def test_second_process_gives_the_same_code(tmp_path):
    program = (
        "from eqsel import *; x = shuffle(var('x', vec(16, i32)), mask=[5 * at % 16 for at in range(16)]);"
        "print(optimize(trunc(smin(smax(x, 0), 255), i8), 'x86-64-v3').assembly())"
    )
    environment = os.environ | {"EQSEL_CACHE": str(tmp_path)}
    first = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert any(path.is_file() for path in tmp_path.rglob("*"))
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == first
