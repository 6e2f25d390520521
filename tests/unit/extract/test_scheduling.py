"""The order of operations, on a machine made for the test."""

from eqsel import const, eq, i64, load, memory, select, store, var
from eqsel.extract.operation import Applied, Operation, Read, Value
from eqsel.extract.scheduling import freeing_first, grouped_by_setting, schedule
from eqsel.targets.instruction import Definer
from eqsel.targets.operands import MEMORY, Bank, OperandClass
from eqsel.terms import i1, mem, ptr

REGISTER = OperandClass("register", Bank("registers", lambda name, *_: name, ("r0", "r1")))
FLAGS = OperandClass("flags", Bank("flags", lambda name, *_: name, ("z",), is_flags=True))
define = Definer(lambda type_: {mem: MEMORY, i1: FLAGS}.get(type_, REGISTER))
a, b, c, p = var("a", i64), var("b", i64), var("c", i1), var("p", ptr)


def operation(instruction, *sources):
    pairs = zip(instruction.operands, sources, strict=True)
    reads = tuple(Read(Value(source), operand.form, operand.variable.type, "") for operand, source in pairs)
    return Operation(Applied(instruction, tuple(range(len(reads)))), reads)


def leaf(syntax="li $d"):
    return Operation(Applied(define(syntax, const(1, i64)), ()), ())


def add(first, second, **options):
    return operation(define("add $d, $a, $b", a + b, **options), first, second)


def test_the_deeper_operand_comes_first_and_shared_work_runs_once():
    shallow, shared = leaf(), leaf()
    deep = add(shared, shared)
    root = add(shallow, deep)
    assert schedule([Value(root)]) == [shared, deep, shallow, root]


def test_other_readers_go_before_the_operation_that_overwrites_their_operand():
    value = leaf()
    overwriting, reading = add(value, value, tied="a"), add(value, value)
    assert schedule([Value(overwriting), Value(reading)]) == [value, reading, overwriting]


def test_a_load_goes_before_the_store_that_replaces_its_memory():
    state, address = leaf(), leaf()
    loading = operation(define("ld $d, $p", load(memory, p, i64)), state, address)
    storing = operation(define("st $a, $p", store(memory, p, a)), state, address, address)
    order = schedule([Value(storing), Value(loading)])
    assert order.index(loading) < order.index(storing)


def test_flags_are_set_again_once_they_have_been_overwritten():
    value, compare = leaf(), define("cmp $a, $b", eq(a, b), clobbers=(FLAGS.bank,))
    choose = define("sel $d, $a, $b", select(c, a, b))
    first, second = operation(compare, value, value), operation(compare, value, value)
    result = value
    for flags in (first, second, first):
        result = operation(choose, *({c: flags, a: result, b: value}[operand.variable] for operand in choose.operands))
    assert [step for step in schedule([Value(result)]) if step in (first, second)] == [first, second, first]


def test_the_last_reader_of_a_value_is_pulled_forward():
    value, other = leaf(), leaf()
    last_reader = add(value, value)
    assert freeing_first([value, other, last_reader]) == [value, last_reader, other]


def test_operations_of_one_mode_are_grouped():
    order = [leaf(syntax) for syntax in ("wide", "narrow", "wide", "narrow")]
    grouped = grouped_by_setting(order, lambda mode, syntax: (syntax, syntax != mode))
    assert grouped == [order[0], order[2], order[1], order[3]]
