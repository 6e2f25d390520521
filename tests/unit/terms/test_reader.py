import sys

import pytest

from eqsel import EvaluationError, ReadError, UnsupportedError, evaluate, optimize, read_llvm
from eqsel.targets import PROFILES

from support.differential import assert_right
from support.tools import tool

PLAIN = """define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %r = call i32 @llvm.smax.i32(i32 %sum, i32 7)
  ret i32 %r
}
"""
DRESSED = """; a comment with "quotes" and a }
source_filename = "é.c"
target triple = "x86_64-unknown-linux-gnu"
define dso_local noundef range(i32 7, -2147483648) i32 @f(i32 noundef %a, i32 range(i32 0, 9) %b)
    local_unnamed_addr #0 !dbg !3 {
    #dbg_value(i32 %a, !5, !DIExpression(), !6)
  %1 = add nuw nsw i32 %a, %b, !dbg !6  ; more
  call void @llvm.assume(i1 true) [ "align"(ptr null, i64 4) ]
  %"the, max" = tail call noundef i32 @llvm.smax.i32(i32 noundef %1, i32 7) #0, !dbg !6
  ret i32 %"the, max", !dbg !6
}
attributes #0 = { nounwind "target-cpu"="x86-64" memory(none) }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", scope: !1, file: !1, type: !4, unit: !0, spFlags: DISPFlagDefinition)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "a", scope: !3)
!6 = !DILocation(line: 1, scope: !3)
"""


def function(signature, *lines, before=""):
    return read_llvm(before + f"\ndefine {signature} {{\n" + "\n".join(lines) + "\n}")["f"]


@pytest.mark.parametrize(
    "source",
    [DRESSED, PLAIN.replace("\n", "\r\n"), "\ufeff" + PLAIN, PLAIN.encode("utf-8-sig"), PLAIN.replace("\n", " ")],
)
def test_every_way_of_writing_a_function_reads_the_same(source):
    found, plain = read_llvm(source)["f"], read_llvm(PLAIN)["f"]
    assert (found.parameters, found.results) == (plain.parameters, plain.results)


def test_bitcode_reads_as_its_text_does():
    assert read_llvm(tool("llvm-as-22", stdin=DRESSED.encode()))["f"] == read_llvm(DRESSED)["f"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("define i32 @f() {\n  ret i64 0\n}", "line 2"),
        (DRESSED.replace("i32 %a, %b, !dbg", 'i32 %a, %"the, max", !dbg'), "dominate"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        (PLAIN + "\0", "NUL"),
        (b"BC\xc0\xde broken", "(?i)bitcode"),
    ],
)
def test_malformed_input_is_refused_with_the_cause(source, message):
    with pytest.raises(ReadError, match=message):
        read_llvm(source)


@pytest.mark.parametrize(
    ("lines", "instruction", "reason"),
    [
        (["br label %again", "again:", "br label %again"], "br label %again", "loop"),
        (["call void @g()", "ret void"], "call void @g()", "calls"),
        (["store volatile i8 0, ptr %p", "ret void"], "store volatile i8 0", "volatile"),
        (["%v = load atomic i8, ptr %p acquire, align 1", "ret void"], "load atomic", "atomic"),
        (["%v = atomicrmw add ptr %p, i8 1 seq_cst", "ret void"], "atomicrmw", "atomic"),
        (["%v = alloca i8", "ret void"], "alloca", "stack"),
        (["%v = call float @llvm.sin.f32(float 1.0)", "ret void"], "llvm.sin", "library"),
        (["store i8 0, ptr @mutable", "ret void"], "@mutable", "not a constant"),
        (["store ptr @table, ptr %p", "ret void"], "@table", "address"),
        (["%v = add i256 1, 2", "ret void"], "add i256", "i256"),
    ],
)
def test_what_is_out_of_reach_is_refused_with_function_instruction_and_reason(lines, instruction, reason):
    before = "declare void @g()\n@mutable = global i8 0\n@table = constant i8 0"
    with pytest.raises(UnsupportedError) as raised:
        function("void @f(ptr %p)", *lines, before=before)
    assert all(word in str(raised.value) for word in ("@f", instruction, reason))


def test_one_function_out_of_reach_does_not_hide_the_others():
    module = read_llvm(PLAIN + "define void @g() { call void @g() ret void }")
    assert list(module) == ["f", "g"]
    assert evaluate(module["f"].results, a=4, b=5) == (9,)


GUARDED = """
define i32 @f(i32 %a, i32 %b, ptr %p) {
  %zero = icmp eq i32 %b, 0
  br i1 %zero, label %done, label %work
work:
  %q = udiv i32 %a, %b
  %old = load i32, ptr %p, align 4
  store i32 %q, ptr %p, align 4
  switch i32 %q, label %done [ i32 1, label %one
                               i32 2, label %one ]
one:
  ret i32 %old
never:
  br label %done
done:
  %r = phi i32 [ -1, %0 ], [ %q, %work ], [ poison, %never ]
  ret i32 %r
}"""


def test_branches_become_selects_and_keep_their_guards():
    results = read_llvm(GUARDED)["f"].results
    assert evaluate(results, a=5, b=0, p=8, memory={}) == (-1, {})
    assert evaluate(results, a=5, b=2, p=8, memory={8: bytes([9, 0, 0, 0])}) == (9, {8: 2, 9: 0, 10: 0, 11: 0})
    assert evaluate(results, a=9, b=2, p=8, memory={8: bytes(4)})[0] == 4
    with pytest.raises(EvaluationError):
        evaluate(results, a=5, b=1, p=8, memory={})


TABLES = """
%entry = type { i8, i32, [2 x float] }
@entries = internal constant [2 x %entry] [%entry { i8 1, i32 -2, [2 x float] [float 0.5, float 0x7FF0000000000000] },
                                           %entry { i8 3, i32 4, [2 x float] zeroinitializer }]
@lower = private unnamed_addr constant [4 x i8] c"ab\\22\\\\"
@upper = constant [4 x i8] c"ABCD"
define {i32, i8, float} @f(i64 %i, i1 %big) {
  %which = and i64 %i, 1
  %at = getelementptr inbounds [2 x %entry], ptr @entries, i64 0, i64 %which, i32 1
  %number = load i32, ptr %at
  %letters = select i1 %big, ptr @upper, ptr getelementptr inbounds (i8, ptr @lower, i64 2)
  %place = getelementptr i8, ptr %letters, i64 %which
  %letter = load i8, ptr %place
  %half = load float, ptr getelementptr (%entry, ptr @entries, i64 0, i32 2)
  %a = insertvalue {i32, i8, float} poison, i32 %number, 0
  %b = insertvalue {i32, i8, float} %a, i8 %letter, 1
  %c = insertvalue {i32, i8, float} %b, float %half, 2
  ret {i32, i8, float} %c
}"""


def test_constant_globals_are_read():
    results = read_llvm(TABLES)["f"].results
    assert evaluate(results, i=0, big=0) == (-2, ord('"'), 0.5)
    assert evaluate(results, i=1, big=0) == (4, ord("\\"), 0.5)
    assert evaluate(results, i=1, big=1) == (4, ord("B"), 0.5)


@pytest.mark.parametrize("profile", PROFILES)
def test_guarded_accesses_and_tables_compile_to_right_code(profile):
    assert_right([optimize(read_llvm(each)["f"], profile) for each in (GUARDED, TABLES)], trials=40)


def test_older_intrinsic_names_are_upgraded():
    older = function(
        "i8 @f(ptr %p, <2 x i1> %on)",
        "%v = call <2 x i8> @llvm.masked.load.v2i8.p0v2i8(ptr %p, i32 1, <2 x i1> %on, <2 x i8> <i8 5, i8 6>)",
        "%r = call i8 @llvm.experimental.vector.reduce.add.v2i8(<2 x i8> %v)",
        "ret i8 %r",
        before="declare i8 @llvm.experimental.vector.reduce.add.v2i8(<2 x i8>)\n"
        "declare <2 x i8> @llvm.masked.load.v2i8.p0v2i8(ptr, i32, <2 x i1>, <2 x i8>)",
    )
    assert evaluate(older.results, p=4, on=(1, 0), memory={4: 10}) == (16,)


def test_predicated_intrinsics_touch_only_their_on_lanes():
    predicated = function(
        "i32 @f(ptr %p, <vscale x 2 x i32> %d, i32 %n)",
        "%v = call <vscale x 2 x i32> @llvm.vp.load(ptr %p, <vscale x 2 x i1> splat (i1 true), i32 %n)",
        "%q = call <vscale x 2 x i32> @llvm.vp.udiv(<vscale x 2 x i32> %v, <vscale x 2 x i32> %d,",
        "                                          <vscale x 2 x i1> splat (i1 true), i32 %n)",
        "%r = call i32 @llvm.vp.reduce.umin(i32 99, <vscale x 2 x i32> %q, <vscale x 2 x i1> splat (i1 true), i32 %n)",
        "ret i32 %r",
    )
    assert evaluate(predicated.results, vscale=2, p=0, d=(3, 0, 0, 0), n=1, memory={0: bytes([21, 0, 0, 0])}) == (7,)


C_SOURCE = b"""
typedef struct { short x; long y; } point;
static const unsigned char squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
int clamp(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }
long pick(const point *p, unsigned i) { return p && i < 8 ? p->y / (squares[i] + 1) : -1; }
int name(int day) { switch (day) { case 0: return 11; case 1: return 7; case 2: return 90; default: return 3; } }
"""


@pytest.mark.parametrize("form", ["-S", "-c"])
def test_what_clang_writes(form):
    module = read_llvm(tool("clang-22", "-O2", "-g", form, "-emit-llvm", "-xc", "-", "-o-", stdin=C_SOURCE))
    assert evaluate(module["clamp"].results, arg0=300) == (255,)
    assert [evaluate(module["name"].results, arg0=day)[0] for day in (2, -1)] == [90, 3]
    assert evaluate(module["pick"].results, arg0=0, arg1=2, memory={}) == (-1,)
    assert evaluate(module["pick"].results, arg0=16, arg1=2, memory={24: (100).to_bytes(8, "little")}) == (20,)


def test_condition_for_poison_does_not_depend_on_the_hash_seed():
    """Synthesis gives it to the prover, whose counted work depends on the order of its parts."""
    text = "define i8 @f(i8 %x, i8 %y) {\n %a = add nuw nsw i8 %x, %y\n %b = mul i8 %a, %x\n ret i8 %b\n}"
    script = f"import eqsel; print(eqsel.read_llvm({text!r})['f'].poison)"
    assert len({tool("env", f"PYTHONHASHSEED={seed}", sys.executable, "-c", script) for seed in (1, 2, 3)}) == 1
