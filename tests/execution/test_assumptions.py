"""What users know that the IR does not say: facts of arguments, lanes that do not matter, and loop invariants."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import eqsel as e
from eqsel import EqselError, EvaluationError, f32, i1, i8, i16, i32, i64, memory, optimize, ptr, read_llvm, var, vec
from eqsel.cli import main
from eqsel.rules.analysis.assumptions import learned
from eqsel.targets import PROFILES
from eqsel.terms.evaluator import evaluate_bits

from support.differential import assert_right
from support.machines import MACHINES
from support.programs import mnemonics

x, y, k, p = var("x", i32), var("y", i32), var("k", i32), var("p", ptr)
a, b, c = (var(name, vec(8, i16)) for name in "abc")
u, v = var("u", vec(4, f32)), var("v", vec(4, f32))
wide, on = var("wide", vec(16, i32)), var("on", vec(4, i1))
nothing = e.const(0, vec(4, i32))


@pytest.mark.parametrize(
    ("term", "assumptions", "profile"),
    [
        (e.sdiv(x, 8), e.in_range(x, 0, 1000), "x86-64-v3"),
        (e.smax(wide, -5), e.in_range(wide, -5, 5), "aarch64"),
        (e.umin(x, 8) + y, [e.ult(x, y), e.ule(y, 8)], "riscv64"),
        (x & 0xFFFF | 1, e.has_bits(x, zeros=0xFFFF0000, ones=1), "gfx1100"),
        (x & -16, e.aligned(x, 16), "sm_90"),
        (e.load(memory, p, vec(4, i32)), e.aligned(p, 16), "sm_90"),
        (e.load(memory, p, vec(3, f32)), e.dereferenceable(p, 16), "aarch64"),
        (e.masked_load(memory, p, on, nothing), e.dereferenceable(p, 16), "x86-64-v2"),
        (e.minnum(u, v), [e.not_nan(u), e.not_nan(v)], "x86-64-v3"),
        (e.fptosi_sat(u, i32), e.not_nan(u), "x86-64-v3"),
    ],
)
def test_an_assumption_gives_cheaper_code_that_is_proved_under_it(term, assumptions, profile):
    program = optimize(term, profile, assume=assumptions)
    assert program.cost.ops < optimize(term, profile).cost.ops
    assert program.verify().status == "proved"


def test_one_byte_too_few_is_not_read():
    term = e.load(memory, e.ptradd(p, 4), vec(3, f32))
    assert mnemonics(optimize(term, "aarch64", assume=e.dereferenceable(p, 19))) == mnemonics(optimize(term, "aarch64"))


def test_evaluate_refuses_inputs_that_break_an_assumption():
    program = optimize(e.sdiv(x, 8), "aarch64", assume=e.in_range(x, 0, 1000))
    assert program.evaluate(x=1000) == 125
    with pytest.raises(EvaluationError, match="break the assumption"):
        program.evaluate(x=-1)
    program = optimize(e.load(memory, p, i8), "aarch64", assume=e.dereferenceable(p, 2))
    assert program.evaluate(p=8, memory={8: b"ab"}) == ord("a")
    with pytest.raises(EvaluationError, match="dereferenceable"):
        program.evaluate(p=8, memory={8: b"a"})


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: e.in_range(x, 9, 1),
        lambda: e.in_range(x, -1, 1 << 31),
        lambda: e.aligned(p, 12),
        lambda: e.only_lanes(a, [8]),
        lambda: optimize(x, "aarch64", assume=x),
        lambda: optimize(x, "aarch64", assume=e.ult(y, 3)),
        lambda: optimize(x, "aarch64", assume=[e.ult(x, 3), e.ult(5, x)]),
        lambda: optimize(x + k, "aarch64", invariant=k),
        lambda: optimize(x + k, "aarch64", loop=True, invariant="y"),
    ],
)
def test_nonsense_is_refused(attempt):
    with pytest.raises(EqselError):
        attempt()


@pytest.mark.parametrize("profile", ["x86-64-v3", "x86-64-v4", "aarch64", "riscv64", "sm_90", "gfx1100"])
def test_facts_do_not_reach_the_junk_around_an_argument(profile):
    programs = []
    for type_ in (i8, e.integer(24), vec(3, i8), vec(4, i8), vec(2, i16), vec(3, i32)):
        narrow = var("narrow", type_)
        widened = e.zext(narrow, i64) + e.sext(narrow, i64)
        results = (widened, e.reduce(narrow, by=e.umax)) if type_.lanes else widened
        programs.append(optimize(results, profile, assume=e.has_bits(narrow, zeros=~type_.max_signed)))
        assert programs[-1].verify().status == "proved"
    assert_right(programs, trials=200)


@st.composite
def conditions(draw):
    byte, other, number = var("x", i8), var("y", i8), st.integers(0, 255)

    def value(term):
        op = draw(st.sampled_from([e.add, e.sub, e.and_, e.or_, e.xor]))
        term = op(term, draw(number | st.just(other))) if draw(st.booleans()) else term
        return draw(st.sampled_from([term, e.urem(term, 8), e.zext(term, i16), e.sext(term, i16), e.trunc(term, i1)]))

    def test(term):
        operands = [term, e.from_bits(draw(number) - 128, term.type)][:: draw(st.sampled_from([1, -1]))]
        return draw(st.sampled_from([e.eq, e.ne, e.ult, e.ule, e.slt, e.sle]))(*operands)

    joined = draw(st.sampled_from([e.and_, e.or_]))(test(value(byte)), test(value(other)))
    inputs = {byte: (draw(number),), other: (draw(number),)}
    return joined if evaluate_bits([joined], inputs) == ((1,),) else ~joined, inputs


@given(conditions())
def test_what_is_learned_never_excludes_an_input_that_meets_the_condition(case):
    condition, inputs = case
    facts = learned([condition])
    for term, (bits,) in zip(facts, evaluate_bits(list(facts), inputs), strict=True):
        assert facts[term].admits(bits, term.type)


DIVIDE = "define i32 @f(i32 {} %x, i1 %c) {{\n{}\n  %q = sdiv i32 %x, 8\n  ret i32 %q\n}}"
ASSUME = "%ok = icmp sge i32 %x, 0\n call void @llvm.assume(i1 %ok)"


@pytest.mark.parametrize(
    ("attributes", "start", "is_known"),
    [
        ("noundef range(i32 0, 100)", "", True),
        ("range(i32 0, 100)", "", False),
        ("noundef range(i32 100, 5)", "", False),
        ("", ASSUME, True),
        ("", f"br i1 %c, label %a, label %b\na:\n{ASSUME}\nbr label %b\nb:", False),
    ],
)
def test_llvm_gives_facts_only_where_they_always_hold(attributes, start, is_known):
    program = optimize(read_llvm(DIVIDE.format(attributes, start))["f"], "aarch64")
    assert (len(program.instructions) == 1) == is_known
    assert is_known or program.evaluate(x=-9, c=0) == -1


def test_llvm_pointer_and_float_attributes_are_read():
    source = """define void @f(ptr align 8 dereferenceable(24) %p, float noundef nofpclass(nan inf) %f, ptr %q) {
      call void @llvm.assume(i1 true) [ "align"(ptr %q, i64 32), "nonnull"(ptr %q) ]
      ret void }"""
    wanted = e.dereferenceable(p, 24), e.aligned(p, 8), e.not_nan(var("f", f32)), e.aligned(var("q", ptr), 32)
    assert read_llvm(source)["f"].assumptions == wanted


def test_lanes_that_do_not_matter_are_not_computed():
    mixed = e.shuffle(a, b, mask=[0, 1, 2, 3, 15, 8, 13, 9]) * e.const([4, 4, 4, 4, 3, 5, 7, 9], a.type)
    assert mnemonics(optimize(e.only_lanes(mixed, range(4)), "aarch64")) == ["shl"]
    program = optimize(e.only_lanes(wide * wide, [1, 2]), "x86-64-v2")
    assert mnemonics(program).count("pmulld") == 1
    assert program.evaluate(wide=range(16))[1:3] == (1, 4)


def test_a_loop_pays_only_for_what_varies():
    program = optimize((a ^ b + c) + 1000, "aarch64", loop=True, invariant=[b, "c"])
    assert [each.mnemonic for each in program.instructions if each.is_invariant].count("add") == 1
    assert program.cost.ops == sum(not each.is_invariant for each in program.instructions) == 2
    assert program.evaluate(a=2, b=3, c=4) == (1005,) * 8


def test_a_loop_chooses_differently():
    term = x ^ 0x12345678
    assert optimize(term, "riscv64", loop=True).cost.ops == 1 < optimize(term, "riscv64").cost.ops
    lanes = var("lanes", vec(4, i32))
    assert any("rip" in each.text for each in optimize(lanes & 77, "x86-64-v3").instructions if "and" in each.text)
    body = [each for each in optimize(lanes & 77, "x86-64-v3", loop=True).instructions if not each.is_invariant]
    assert [("and" in each.text, "rip" in each.text) for each in body] == [(True, False)]


def test_an_iteration_leaves_the_invariant_registers_alone():
    program = optimize((b + c) - a, "x86-64-v2", loop=True, invariant=[b, c])
    kept = next(each.text.split()[1] for each in reversed(program.instructions) if each.is_invariant)
    assert all(each.text.split()[1] != kept for each in program.instructions if not each.is_invariant)


@pytest.mark.parametrize("profile", PROFILES)
def test_loop_bodies_are_still_whole_functions(profile):
    terms = [
        e.select(e.slt(k, 5), x, y) + e.zext(e.slt(k, 5), i32) * 77777,
        e.udiv(a, 7) + e.splat(e.trunc(k * k, i16), a.type),
        e.store(memory, p, e.load(memory, p, i32) + (k << 3)),
    ]
    assert_right([optimize(each, profile, loop=True, invariant=k) for each in terms])


def test_compile_marks_where_the_body_starts(tmp_path, capsys):
    source = tmp_path / "in.ll"
    source.write_text("define i32 @f(i32 %x, i32 %k) {\n %s = mul i32 %k, %k\n %r = xor i32 %x, %s\n ret i32 %r\n}")
    command = ["compile", str(source), "-t", "aarch64", "--loop", "--invariant"]
    assert main([*command, "k"]) == 0
    assembly = capsys.readouterr().out
    assert assembly.index("mul") < assembly.index("each iteration") < assembly.index("eor")
    MACHINES["aarch64"].assemble(assembly, tmp_path / "out.o")
    assert main([*command, "j"]) == 2
    assert "no function has a parameter named j" in capsys.readouterr().err
