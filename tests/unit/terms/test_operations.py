"""The table of operations, and a user's own."""

import gc
import pickle
import pkgutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context

import pytest

import eqsel
from eqsel import ReadError, evaluate, from_text, i8, i32, optimize, shuffle, to_text, var, vec
from eqsel.terms.op import UNARY, composite
from eqsel.terms.operations import HOMES, operation
from eqsel.terms.term import Op

x = var("x", i32)


def in_a_new_process(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()


def unlisted():
    """Loads every module that may define an operation, and names those that the table lacks."""
    for package in map(import_module, ("eqsel.terms", "eqsel.rules", "eqsel.targets")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    return [
        found.name for found in gc.get_objects() if issubclass(type(found), Op) and operation(found.name) is not found
    ]


def test_the_table_has_every_operation():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(unlisted).result() == []
    assert [operation(name).name for name in HOMES] == list(HOMES)


def test_a_targets_operations_open_before_any_selection():
    text = "a: i32; p: i64; word_dot(a, a); dot_u8_u8(a, a, a); flat_base(p); ternary_logic(a, a, a, table=150)"
    roots = in_a_new_process(f"import eqsel; print(*(root.op for root in eqsel.from_text({text!r})))")
    assert roots == "word_dot dot_u8_u8 flat_base ternary_logic"


def test_selected_shuffles_and_shifts_open_with_the_same_meaning():
    v, w = var("v", vec(16, i8)), var("w", vec(4, i32))
    values = {"v": list(range(16)), "w": [1, -2, 3, 400], "x": 3}
    for term in (shuffle(v, mask=[at * 7 % 16 for at in range(16)]), w << eqsel.splat(x & 7, w.type)):
        (opened,) = from_text(to_text(optimize(term, "x86-64-v3").term))
        assert evaluate(opened, **values) == evaluate(term, **values)


def scaling(factor):
    @composite(UNARY)
    def scaled(value):
        return value * factor

    return scaled


def test_an_operation_may_be_defined_twice():
    old, new = scaling(3), scaling(5)
    term = old(x) + new(x)
    assert repr(term) == "add(scaled(x), scaled_(x))"
    assert from_text(to_text(term), [old, new]) == (term,)
    assert optimize(term, "aarch64").evaluate(x=1) == 8
    with pytest.raises(ReadError, match="scaled is not an operation"):
        from_text(to_text(term))


def test_own_operations_go_to_a_worker_and_come_back_as_themselves():
    term = scaling(3)(x)
    assert pickle.loads(pickle.dumps(term)) is term
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        program = pool.submit(partial(optimize, term, "aarch64")).result()
    assert program.function.results == (term,)
    assert program.evaluate(x=7) == 21
