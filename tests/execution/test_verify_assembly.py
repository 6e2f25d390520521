"""`eqsel verify`: assembly that a person or another compiler wrote, against its IR."""

import json
import re

import pytest

from eqsel import optimize, read_llvm, verify_assembly
from eqsel.cli import main

from support.machines import MACHINES
from support.tools import tool

CLAMP = """define i32 @f(i32 %x) {
  %floor = call i32 @llvm.smax.i32(i32 %x, i32 0)
  %both = call i32 @llvm.smin.i32(i32 %floor, i32 255)
  ret i32 %both
}"""
PTX_CLAMP = """.visible .func (.param .b32 out) f(.param .b32 in)
{
    .reg .b32 %r<2>;
    ld.param.b32 %r0, [in];
    cvt.sat.u8.s32 %r1, %r0;
    st.param.b32 [out], %r1;
    ret;
}"""
HIGH_BITS = """define <8 x i16> @f(<8 x i16> %a, <8 x i16> %b) {
  %x = sext <8 x i16> %a to <8 x i64>
  %y = sext <8 x i16> %b to <8 x i64>
  %product = mul <8 x i64> %x, %y
  %high = lshr <8 x i64> %product, splat (i64 21)
  %r = trunc <8 x i64> %high to <8 x i16>
  ret <8 x i16> %r
}"""
MIXED = """define <4 x i32> @f(ptr %p, <4 x i32> %a, i32 %n) {
  %v = load <4 x i32>, ptr %p, align 4
  %swapped = shufflevector <4 x i32> %v, <4 x i32> %a, <4 x i32> <i32 1, i32 4, i32 3, i32 6>
  %sum = add <4 x i32> %swapped, <i32 1000, i32 -7, i32 123456, i32 9>
  %less = icmp slt i32 %n, 17
  %m = select i1 %less, i32 %n, i32 3
  %third = lshr i32 %m, 3
  store i32 %third, ptr %p, align 4
  %r = call <4 x i32> @llvm.umin.v4i32(<4 x i32> %sum, <4 x i32> %a)
  ret <4 x i32> %r
}"""
READABLE = "x86-64-v2", "x86-64-v4", "aarch64", "aarch64-sve2", "riscv64", "sm_90", "gfx1100"


def function(signature, *body):
    return "\n".join([f"define {signature} {{", *body, "}"])


SUM = function("i32 @f(i32 %a, i32 %b)", "%r = add i32 %a, %b", "ret i32 %r")


def verdict(source, assembly, target="x86-64-v3"):
    return verify_assembly(source, assembly, target)["f"]


def llc(source, profile, *options):
    machine = MACHINES[profile]
    chosen = [each.replace("-arch=", "-mcpu=") for each in machine.options]
    return tool("llc-22", "-O3", f"-mtriple={machine.triple}", *chosen, *options, stdin=source.encode()).decode()


def test_the_source_type_of_a_saturating_conversion_matters():
    assert verdict(CLAMP, PTX_CLAMP, "sm_90")
    wrong = verdict(CLAMP, PTX_CLAMP.replace("u8.s32", "u8.u32"), "sm_90")
    assert wrong.status == "refuted"
    assert wrong.counterexample["x"] < 0


def test_a_logical_shift_of_the_high_product_is_refuted_in_a_lane():
    code = "f: vpmulhw %xmm1, %xmm0, %xmm0; vpsraw $5, %xmm0, %xmm0; retq"
    assert verdict(HIGH_BITS, code)
    wrong = verdict(HIGH_BITS, code.replace("vpsraw", "vpsrlw"))
    assert wrong.status == "refuted"
    lane = int(re.search(r"lane (\d)", wrong.reason)[1])
    assert wrong.counterexample["a"][lane] * wrong.counterexample["b"][lane] < 0


@pytest.mark.parametrize("profile", READABLE)
def test_llcs_code_is_proved_and_is_refuted_for_another_function(profile):
    assembly = llc(MIXED, profile)
    assert verdict(MIXED, assembly, profile)
    for old, new in (("123456", "123457"), ("slt", "ult"), ("i32 3, i32 6", "i32 2, i32 6"), ("umin", "smin")):
        assert verdict(MIXED.replace(old, new), assembly, profile).status == "refuted", new


@pytest.mark.parametrize("profile", READABLE)
def test_eqsels_own_text_is_proved(profile):
    assert verdict(MIXED, optimize(read_llvm(MIXED)["f"], profile).assembly(), profile)


@pytest.mark.parametrize("profile", ["x86-64-v2", "aarch64", "aarch64-sve2", "riscv64"])
def test_a_masked_store_by_branches_predicates_or_swapped_addresses(profile):
    source = function(
        "void @f(ptr %p, <4 x i16> %x)",
        "%on = icmp sgt <4 x i16> %x, zeroinitializer",
        "call void @llvm.masked.store.v4i16.p0(<4 x i16> %x, ptr align 2 %p, <4 x i1> %on)",
        "ret void",
    )
    for assembly in (llc(source, profile), optimize(read_llvm(source)["f"], profile).assembly()):
        assert verdict(source, assembly, profile)
        assert verdict(source.replace("sgt", "sge"), assembly, profile).status == "refuted"


@pytest.mark.parametrize(("type_", "register"), [("i16", "%si"), ("i32", "%esi"), ("i64", "%rsi")])
def test_movbe_swaps_the_bytes_that_it_stores_or_loads(type_, register):
    swap, result = f"%r = call {type_} @llvm.bswap.{type_}({type_} %x)", register.replace("si", "ax")
    storing = function(f"void @f(ptr %p, {type_} %x)", swap, f"store {type_} %r, ptr %p", "ret void")
    loading = function(f"{type_} @f(ptr %p)", f"%x = load {type_}, ptr %p", swap, f"ret {type_} %r")
    for source, operands in ((storing, f"{register}, (%rdi)"), (loading, f"(%rdi), {result}")):
        assert verdict(source, f"f: movbe {operands}; ret")
        assert verdict(source, f"f: mov {operands}; ret").status == "refuted"


def test_intel_syntax_a_byte_order_mark_and_crlf_read_the_same():
    assembly = llc(MIXED, "x86-64-v3", "-x86-asm-syntax=intel")
    assert verdict(*(("\ufeff" + each.replace("\n", "\r\n")).encode() for each in (MIXED, assembly)))


def test_scalable_code_names_the_lengths_covered():
    nx = "<vscale x 4 x i32>"
    source = function(f"{nx} @f({nx} %a)", f"%r = add {nx} %a, %a", f"ret {nx} %r")
    assert "vscale 1, 2, 4" in verdict(source, "f: add z0.s, z0.s, z0.s; ret", "sve").reason
    only_the_shortest = verdict(source, "f: add v0.4s, v0.4s, v0.4s; ret", "sve")
    assert (only_the_shortest.status, only_the_shortest.reason[:11]) == ("refuted", "at vscale 2")


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        ("leal (%rdi,%rsi), %eax; ret", "proved", ""),
        ("pushq %rbx; movl %edi, %ebx; leal (%rbx,%rsi), %eax; popq %rbx; ret", "proved", ""),
        ("pushq %rdi; popq %rax; pushq %rsi; popq %rcx; addl %ecx, %eax; ret", "proved", ""),
        ("pushq %rdi; popq %rax; pushq %rax; popq %rcx; addl %ecx, %eax; ret", "refuted", "the result"),
        ("movl %edi, %ebx; leal (%rbx,%rsi), %eax; ret", "refuted", "rbx, which must be preserved"),
        ("leal (%rdi,%rsi), %eax; movb (%rdi), %cl; ret", "refuted", "reads a byte"),
        ("leal (%rdi,%rsi), %eax; movb %al, (%rdi); ret", "refuted", "writes a byte"),
        ("addq %rdi, %rsi; movq %rsi, %rax; shrq $32, %rsi; addl %esi, %eax; ret", "refuted", "the result"),
        ("movl %edi, %eax; xorl %edx, %edx; divl %esi; leal (%rdi,%rsi), %eax; ret", "refuted", "traps"),
        ("crc32l %edi, %esi; ret", "unknown", "line 1, `crc32l %edi, %esi`"),
        ("leal (%rdi,%rsi), %eax; jmp g", "unknown", "leaves the function"),
        ("leal (%rdi,%rsi), %eax", "unknown", "no return"),
        ("movl %edi, %eax; testl %esi, %esi; je 1f; addl %esi, %eax; 1: ret", "proved", ""),
        ("movl %edi, %eax; testl %esi, %esi; jle 1f; addl %esi, %eax; 1: ret", "refuted", "the result"),
        ("leal (%rdi,%rsi), %eax; cmpl $77, %esi; jne 1f; movb (%rdi), %cl; 1: ret", "refuted", "reads a byte"),
        ("movl %edi, %eax; 1: incl %eax; decl %esi; jne 1b; ret", "unknown", "loop"),
        ("leal (%rdi,%rsi), %eax; .byte 0x31, 0xc0; ret", "unknown", ".byte"),
        ("leal (%rdi,%rsi), %eax; ret; .macro leal a, b; .endm", "unknown", "macros"),
        ("leal (%rdi,%rsi), %eax; addl -8(%rsp), %eax; ret", "unknown", "stack that nothing wrote"),
        ("leal (%rdi,%rsi), %eax; addl z(%rip), %eax; ret; .section .rodata; z: .long 0", "proved", ""),
        ("leal (%rdi,%rsi), %eax; addl z(%rip), %eax; ret; .data; z: .long 0", "unknown", "not a constant"),
    ],
)
def test_what_else_the_code_does_counts(code, status, reason):
    found = verdict(SUM, f"f: {code}")
    assert (found.status, reason in found.reason) == (status, True), found


@pytest.mark.parametrize(
    ("flagged", "plain", "code"),
    [
        (("%s = add nsw i32 %a, 1", "%r = icmp sgt i32 %s, %a"), "nsw", "movb $1, %al"),
        (("%s = lshr exact i32 %a, 1", "%r = icmp eq i32 %s, 0"), "exact", "testl %edi, %edi; sete %al"),
        (("%s = shl nuw i32 %a, 1", "%r = icmp eq i32 %s, 0"), "nuw", "testl %edi, %edi; sete %al"),
    ],
)
def test_code_may_use_a_flag_but_not_one_that_is_missing(flagged, plain, code):
    source = function("i1 @f(i32 %a)", *flagged, "ret i1 %r")
    assert verdict(source, f"f: {code}; ret")
    assert verdict(source.replace(plain, ""), f"f: {code}; ret").status == "refuted"


def test_a_choice_is_neither_proved_nor_refuted():
    frozen = function("i32 @f(i32 %a)", "%s = shl i32 %a, 40", "%r = freeze i32 %s", "ret i32 %r")
    assert "choice" in verdict(frozen, "f: movl $7, %eax; ret").reason
    undefined = function("i32 @f()", "%r = and i32 undef, 1", "ret i32 %r")
    assert not verdict(undefined, "f: movl $2, %eax; ret")


def test_the_commands(tmp_path, capsys):
    source, assembly = tmp_path / "f.ll", tmp_path / "f.s"
    source.write_text(CLAMP)
    assert main(["compile", str(source), "-t", "sm_90", "--verify", "-o", str(assembly)]) == 0
    assert "@f: proved" in capsys.readouterr().err
    assert main(["verify", str(source), str(assembly), "-t", "sm_90"]) == 0
    assert capsys.readouterr().out.startswith("f: proved")
    assembly.write_text(PTX_CLAMP.replace("u8.s32", "u8.u32"))
    assert main(["verify", str(source), str(assembly), "-t", "sm_90", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["f"]["status"] == "refuted"
    assembly.write_bytes(b"\x7fELF\xff")
    assert main(["verify", str(source), str(assembly), "-t", "sm_90"]) == 2
    assert "UTF-8" in capsys.readouterr().err


def test_other_code_may_rely_on_noalias():
    body = "store i32 1, ptr %p", "%r = load i32, ptr %q", "ret i32 %r"
    reordered = "f: movl (%rsi), %eax; movl $1, (%rdi); ret"
    assert verdict(function("i32 @f(ptr %p, ptr %q)", *body), reordered).status == "refuted"
    assert verdict(function("i32 @f(ptr noalias %p, ptr %q)", *body), reordered).status == "proved"
