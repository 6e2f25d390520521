"""Each property of a function or a module is harmless, honoured or refused."""

import pytest

from eqsel import UnsupportedError, evaluate, read_llvm
from eqsel.terms.function import Symbol, Variable


def module(before="", after="", rest="", parameter="i32"):
    return read_llvm(f"define {before} i32 @f({parameter} %a) {after} {{\n ret i32 1\n}}\n{rest}")


def flag(name, value):
    return f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"{name}", {value}}}'


@pytest.mark.parametrize(
    ("parts", "named", "suits_inline_assembly"),
    [
        ({"after": '"interrupt"="machine"'}, "interrupt", False),
        ({"after": '"no_caller_saved_registers"'}, "no_caller_saved_registers", False),
        ({"after": '"made-up"="1"'}, "made-up", False),
        ({"after": "strictfp"}, "strictfp", False),
        ({"after": '"aarch64_pstate_sm_enabled"'}, "aarch64_pstate_sm_enabled", False),
        ({"after": '"use-soft-float"="true"'}, "use-soft-float", False),
        ({"after": '"amdgpu-ieee"="false"'}, "amdgpu-ieee", False),
        ({"after": '"target-features"="+sse2,+lvi-load-hardening"'}, "lvi-load-hardening", False),
        ({"after": 'gc "shadow-stack"'}, "gc", False),
        ({"rest": flag("Code Model", "i32 4")}, "Code Model", False),
        ({"rest": flag("new flag", "i32 1")}, "new flag", False),
        ({"after": "!made.up !0", "rest": "!0 = !{}"}, "made.up", False),
        ({"before": "preserve_mostcc"}, "preserve_mostcc", True),
        ({"before": "cc 77"}, "cc", True),
        ({"after": '"patchable-function-entry"="2"'}, "patchable", True),
        ({"after": '"probe-stack"="__rust_probestack"'}, "probe-stack", True),
        ({"after": "prefix i32 7"}, "prefix", None),
        ({"after": "sspreq"}, "sspreq", True),
        ({"parameter": "ptr byval({ i64, [2 x i8] })"}, "byval", True),
        ({"rest": flag("target-abi", '!"lp64"')}, "target-abi", True),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(parts, named, suits_inline_assembly):
    read = module(**parts)
    with pytest.raises(UnsupportedError, match=named):
        read["f"]
    if suits_inline_assembly:
        read.check_inline("f")
    elif suits_inline_assembly is not None:
        with pytest.raises(UnsupportedError, match=named):
            read.check_inline("f")


@pytest.mark.parametrize("after", ["noinline optnone", "sanitize_address", '"denormal-fp-math"="preserve-sign"'])
def test_some_suit_only_a_whole_function(after):
    read = module(after=after)
    assert read["f"].results
    with pytest.raises(UnsupportedError, match="it comes of"):
        read.check_inline("f")


def test_the_metadata_and_the_bundles_of_an_instruction_count():
    body = "define i32 @f(ptr %p) {{ %a = load i32, ptr %p{}\n %b = call i32 @llvm.ctpop(i32 %a){}\n ret i32 %b }}"
    for ends, named in (
        ((", !pcsections !{}", ""), "pcsections"),
        (("", ' ["odd"()]'), "bundle"),
        (("", " strictfp"), "strictfp"),
    ):
        with pytest.raises(UnsupportedError, match=named):
            read_llvm(body.format(*ends))["f"]


@pytest.mark.parametrize(
    ("head", "member", "offset"),
    [
        ("", "i128", 32),
        ('target triple = "amdgcn-amd-amdhsa"', "i128", 24),
        ('target datalayout = "e-i64:64"', "i128", 24),
        ('target datalayout = "e"', "i64", 12),
        ('target datalayout = "e-v128:64"', "<4 x i32>", 24),
        ('target datalayout = "e-f64:32"', "double", 12),
        ('target datalayout = "e-p:64:32"', "ptr", 12),
        ('target datalayout = "e-a:64"', "{ i8 }", 16),
    ],
)
def test_members_lie_where_the_data_layout_says(head, member, offset):
    body = f"%q = getelementptr {{ i8, {member}, i8 }}, ptr %p, i64 0, i32 2\n %r = ptrtoint ptr %q to i64\n ret i64 %r"
    assert evaluate(read_llvm(f"{head}\ndefine i64 @f(ptr %p) {{\n {body}\n}}")["f"].results[0], p=0) == offset


@pytest.mark.parametrize("layout", ["e-p:64:64:64:32", "e-p1:32:32", "e-ni:1"])
def test_a_layout_with_other_pointers_is_refused(layout):
    with pytest.raises(UnsupportedError, match="data layout"):
        read_llvm(f'target datalayout = "{layout}"')


def test_everything_else_that_a_module_defines_is_listed():
    read = read_llvm("""
        module asm "nop"
        @plain = hidden global [3 x i16] [i16 258, i16 0, i16 0], section "data", align 32
        @local = internal global i32 1
        @kept = internal global i32 1
        @elsewhere = external global i32
        @own = thread_local global i32 0
        @pointer = global ptr @plain
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]
        @same = weak alias ptr (), ptr @f
        @inner = alias i16, ptr @plain
        @chosen = ifunc void (), ptr @f
        define ptr @f() { ret ptr null }""")
    refused = ["module asm", "@own", "@pointer", "@llvm.global_ctors", "@inner", "@chosen"]
    assert sorted(read.others()) == sorted([*refused, "@plain", "@kept"])
    assert read.variable("@plain") == Variable("plain", Symbol("global", "hidden", "data", 32), 6, b"\2\1", False)
    assert read["f"].aliases == (("same", Symbol("weak")),)
    for name in refused:
        with pytest.raises(UnsupportedError):
            read.variable(name)
