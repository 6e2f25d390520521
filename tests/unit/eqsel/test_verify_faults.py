"""Assembly that computes the right value on paper, and yet does not assemble, crashes, or breaks its convention."""

import pytest

from eqsel import optimize, read_llvm, verify_assembly
from eqsel.verify.printed import verify_with_text

TEN = "define i32 @f(i32 %x) {\n %r = add i32 %x, 10\n ret i32 %r\n}"
SIGNED = TEN.replace("define i32", "define signext i32")
FLOAT = "define float @f(float %x) {\n ret float %x\n}"
ZEROS = "define {i64, i64, i64, i64} @f() {\n ret {i64, i64, i64, i64} zeroinitializer\n}"
VECTORS = "define <4 x i32> @f(<4 x i32> %x, <4 x i32> %y) {\n %r = add <4 x i32> %x, %y\n ret <4 x i32> %r\n}"
LOAD = "define <4 x i32> @f(ptr %p) {\n %r = load <4 x i32>, ptr %p, align 1\n ret <4 x i32> %r\n}"
INTEL, SUM = ".intel_syntax noprefix; f:", "lea eax, [rdi+10]"
POOL = ".section .rodata; .balign 16; .long 7; k: .long 10, 0, 0, 0; other: .long 0"
NOTE = '.section .note.gnu.property,"a",@note; .long 4, 16, 5; .asciz "GNU"; .long 0xc0000002, 4, 1, 0'

# Each row has a source, a text with a gap, what rightly fills the gap, and then what wrongly does.
CASES = {
    "x86-64-v2": [
        (TEN, f"{INTEL} {{}}; {SUM}; ret", "popcnt ecx, edi", "lzcnt ecx, edi", "vpxor xmm0, xmm0, xmm0"),
    ],
    "x86-64-v3": [
        (
            TEN,
            f"{INTEL} {{}}; {SUM}; ret; {POOL}",
            "mov [rsp-128], rax; vmovaps [rsp-24], xmm0; mov ecx, [rip+k+12]; .balign 16",
            *("mov [rsp], edi", "mov [rsp+8], edi", "mov [rsp-129], al", "vmovaps [rsp-16], xmm0"),
            *("vmovaps [rsp-40], ymm0", "mov ecx, [rsp+99999]", "mov ecx, [rip+k+13]", "vmovaps xmm0, [rip+k]"),
            *("mov ax, esi", "mov ah, sil", "add rcx, 0x80000000", "mov r16, rax", "vpxor xmm16, xmm0, xmm0"),
            *(".balign 16, 0xcc", ".code32", ".data", ".cfi_endproc", "std", "ldmxcsr [rsp-8]", "lea rcx, [rax+rsp*2]"),
            *("mov rcx, rsp; mov rsp, rdi; mov rsp, rcx", "k:", "mov\N{NO-BREAK SPACE}ecx, edi"),
        ),
        (
            TEN,
            f"{INTEL} {SUM}; ret; {{}}",
            "jmp f",
            "mov eax",
            "jmp .Lnowhere",
            ".byte 256",
            ".type f, @gnu_indirect_function",
        ),
        (TEN, f"{{}}; {INTEL} {SUM}; ret", '.section .text.hot,"ax"', ".section .rodata", '.section hot,"a"'),
        (TEN, f"{INTEL} {{}}; {SUM}; ret; {NOTE}", "endbr64", "nop"),
        (TEN, f"{INTEL} mov eax, edi; add eax, [rip+k]; ret; {{}}; {POOL}", ".local k", ".weak k"),
        (
            TEN,
            f"{INTEL} sub rsp, 200; mov [rsp], edi; {{}}; mov edi, [rsp]; add rsp, 200; {SUM}; ret",
            "add rsp, 128; sub rsp, 128",
            "add rsp, 136; sub rsp, 136",
        ),
        (
            TEN,
            "f: {}; ret",
            "leal 012(%rdi), %eax",
            "leal 010(%rdi), %eax",
            "leaq 10(%rdi), %eax",
            "leal 10(rdi), %eax",
        ),
        (ZEROS, f"{INTEL} vpxor xmm0, xmm0, xmm0; vmovups [rdi], ymm0; {{}}; ret", "mov rax, rdi", "xor eax, eax"),
    ],
    "x86-64-v4": [
        (
            VECTORS,
            f"{INTEL} vpaddd xmm0, xmm0, xmm1; kxorw k1, k1, k1; {{}} xmm0 {{{{k1}}}}, [rip+k]; ret; {POOL}",
            "vmovups",
            "vmovss",
        ),
    ],
    "aarch64": [
        (
            TEN,
            f"f: {{}}; add w0, w0, w1; ret; {POOL}",
            "adrp x8, k; ldr w1, [x8, :lo12:k]",
            *("adrp x8, k; ldr w1, [x8]", "adr x8, k; ldr w1, [x8, :lo12:k]", "adrp x8, k; ldr x1, [x8, :lo12:k]"),
            *("adrp x8, k; ldr w1, [x8, :lo12:other]", "mov w1, #010", "mov w1, #0x10000000a"),
        ),
        (
            TEN,
            "f: {}; add w0, w0, #10; ret",
            "paciasp; stp x29, x30, [sp, #-16]!; ldp x29, x30, [sp], #16; autiasp; sdot v0.4s, v1.16b, v1.16b",
            *("str x0, [sp, #-8]", "str x0, [sp]", "str x0, [sp, #-8]!; add sp, sp, #8", "paciasp", "paciasp; autibsp"),
            *("and w1, w1, #5", "add w1, w1, #4097", "mov x40, x0", "mov z0.d, z1.d", "msr fpcr, x0"),
            ".arch armv8-a; sdot v0.4s, v1.16b, v1.16b",
        ),
        (TEN, "{}; f: add w0, w0, #10; ret", ".word 0", ".byte 0"),
    ],
    "riscv64": [
        (
            TEN,
            f"f: {{}}; addw a0, a0, a1; ret; {POOL}",
            "1: auipc a1, %pcrel_hi(k); lw a1, %pcrel_lo(1b)(a1)",
            *("lui a1, %hi(k); lw a1, 0(a1)", "auipc a1, %pcrel_hi(k); lw a1, %lo(k)(a1)", "li a1, 10; li gp, 0"),
            *("li a1, 10; mv a2, tp; li tp, 0; mv tp, a2", "li a1, 10; sd a0, -8(sp)", "li a1, 10; fsrmi 1"),
            *("li a1, 10; addi a2, a2, 2048", "li a1, 10; czero.eqz a2, a2, a2", "li t7, 10; mv a1, t7"),
        ),
        (SIGNED, "f: {} a0, a0, 10; ret", "addiw", "addi"),
        (FLOAT, "f: fmv.x.w a0, fa0; {}; ret", "fmv.w.x fa0, a0", "fmv.d.x fa0, a0", "fmv.d.x fa1, a0; fmv.s fa0, fa1"),
        (
            VECTORS,
            "f: vsetivli zero, 4, e32, {}; vadd.vv v8, v8, v9; ret",
            "m1, ta, ma; vslideup.vi v2, v3, 1; vwadd.vv v2, v3, v3",
            *("m2, ta, ma", "m1, ta, ma; vslideup.vi v2, v2, 1", "m1, ta, ma; vnsrl.wi v3, v2, 0"),
            *("m1, ta, ma; vadd.vv v0, v1, v1, v0.t", "m1, ta, ma; vadd.vi v1, v1, 16"),
        ),
        (LOAD, "f: vsetivli zero, {}.v v8, (a0); ret", "16, e8, m1, ta, ma; vle8", "4, e32, m1, ta, ma; vle32"),
    ],
}


@pytest.mark.parametrize(("target", "case"), [(target, case) for target, cases in CASES.items() for case in cases])
def test_only_the_right_text_is_proved(target, case):
    source, text, right, *wrong = case
    verdict = verify_assembly(source, text.format(right), target)["f"]
    assert verdict.status == "proved", verdict
    assert [gap for gap in wrong if verify_assembly(source, text.format(gap), target)["f"]] == []


def test_an_inline_constant_is_not_the_high_half_of_a_double():
    source = "define double @f(double %a) {\n %r = fmul double %a, 0x0000000100000000\n ret double %r\n}"
    text = "f: v_mul_f64 v[0:1], v[0:1], 0x1\n s_setpc_b64 s[30:31]"
    assert verify_assembly(source, text, "gfx1100")["f"].status == "refuted"


def test_a_program_that_is_printed_wrongly_is_refuted():
    program = optimize(read_llvm(TEN)["f"], "aarch64")
    assert program.verify(text=True).status == "proved"
    misprinted = program.assembly().replace("#10", "#11")
    assert verify_with_text(program._source, program._code, misprinted, 10).status == "refuted"


def test_printed_text_may_rely_on_the_sources_alignment():
    program = optimize(read_llvm(LOAD.replace("align 1", "align 4"))["f"], "riscv64")
    assert "vle32" in program.assembly()
    assert program.verify(text=True).status == "proved"


def test_a_predicated_gather_with_no_alignment_has_aligned_elements():
    source = """define <2 x i32> @f(<2 x ptr> %p) {
      %r = call <2 x i32> @llvm.vp.gather.v2i32.v2p0(<2 x ptr> %p, <2 x i1> splat (i1 true), i32 2)
      ret <2 x i32> %r
    }"""
    text = "f: vsetivli zero, 2, e32, mf2, ta, ma; vluxei64.v v9, (zero), v8; vmv1r.v v8, v9; ret"
    assert verify_assembly(source, text, "riscv64")["f"].status == "proved"


def test_the_time_limit_covers_flattening():
    steps = (
        f"%a{n} = getelementptr i32, ptr %p, i64 {n}\n %x{n} = load i32, ptr %a{n}\n store i32 %x{n}, ptr %q"
        for n in range(2000)
    )
    source = "\n".join(["define void @f(ptr %p, ptr %q) {", *steps, "ret void }"])
    assert "no time" in verify_assembly(source, "f: ret", "aarch64", seconds=0)["f"].reason
