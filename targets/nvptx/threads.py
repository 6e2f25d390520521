"""PTX's instructions for threads: special registers, state spaces, barriers, fences and atomic accesses."""

from collections.abc import Iterator
from functools import partial

from eqsel.terms import Term, Type, bf16, f16, f32, f64, i1, i16, i32, i64, mem, var
from eqsel.terms.term import Op
from eqsel.terms.threads import (
    ATOMIC,
    BARRIER,
    Atomic,
    Scope,
    Space,
    address_type,
    from_generic,
    in_space,
    to_generic,
)

from ..covers import CustomSelector, on_variables
from ..instruction import Instruction, Output
from ..operands import OperandClass
from ..threads import lacking, marker_selectors, markers
from .memory import loads, stores
from .registers import ADDRESS, HALF, NAME, OFFSET, SYMBOL, define, form_of, source

STATE_SPACES: dict[Space, str] = {
    "global": ".global",
    "read_only": ".global.nc",
    "constant": ".const",
    "parameter": ".param",
    "shared": ".shared",
    "private": ".local",
}
REACH = dict.fromkeys(STATE_SPACES, range(-(1 << 23), 1 << 23))
"""The machine holds an offset of 24 bits."""
SCOPES: dict[Scope, str] = {
    **dict.fromkeys(("thread", "wave", "block"), "cta"),
    "cluster": "cluster",
    "device": "gpu",
    "system": "sys",
}
_ADDRESSES = {space: OperandClass(f"address in {space} memory", sample="%rd1") for space in STATE_SPACES}
_WRITABLE = ("global", "shared", "private")
_UPDATES: dict[str, dict[Type, str]] = {
    **{name: {i32: "add.u32", i64: "add.u64"} for name in ("add", "sub")},
    **{name: {i32: f"{name}.b32", i64: f"{name}.b64"} for name in ("and", "or", "xor")},
    **{name: {i32: f"{name}.s32", i64: f"{name}.s64"} for name in ("min", "max")},
    **{f"u{name}": {i32: f"{name}.u32", i64: f"{name}.u64"} for name in ("min", "max")},
    "uinc_wrap": {i32: "inc.u32"},
    "udec_wrap": {i32: "dec.u32"},
    "xchg": {i32: "exch.b32", i64: "exch.b64"},
    "cmpxchg": {i16: "cas.b16", i32: "cas.b32", i64: "cas.b64"},
    "fadd": {
        f32: "add.f32",
        f64: "add.f64",
        **{half: f"add.noftz.{half}" for half in (f16, bf16)},
        **{half.with_lanes(2): f"add.noftz.{half}x2" for half in (f16, bf16)},
    },
}


def _addresses(space: Space) -> Iterator[Instruction]:
    type_, name = address_type(space), STATE_SPACES[space]
    a, generic = var("a", type_), var("a", i64)
    for base in (form_of(type_), SYMBOL):
        yield define("$a", in_space(a, space=space), a=base, d=_ADDRESSES[space])
        yield define("$a+$k", in_space(a, space=space) + var("k", i64), a=base, d=_ADDRESSES[space], k=OFFSET)
    if type_ is i32:
        yield define(f"cvt.u64.u32 $d, $a; cvta{name}.u64 $d, $d", to_generic(a, space=space))
        syntax, scratch = f"cvta.to{name}.u64 $t, $a; cvt.u32.u64 $d, $t", Output("t", i64, form_of(i64))
        yield define(syntax, from_generic(generic, space=space), also=[scratch])
    elif space in ("constant", "parameter"):
        yield define(f"cvta{name}.u64 $d, $a", to_generic(a, space=space))
        yield define(f"cvta.to{name}.u64 $d, $a", from_generic(a, space=space))


def instructions(t: Type) -> Iterator[Instruction]:
    if t in (i32, i64):
        yield define(f"mov.u{t.bits} $d, $a", var("a", t), a=NAME)
    if not t.lanes:
        yield from markers(define, [form_of(t)], t)
    for space, name in STATE_SPACES.items():
        if t is i64:
            yield from _addresses(space)
        if t is not i1:
            yield from loads(t, name, _ADDRESSES[space])
        if t is not i1 and space in _WRITABLE:
            yield from stores(t, name, _ADDRESSES[space])


def _strong_access(access: Term, how: Atomic) -> str:
    """Returns the syntax of an atomic or volatile access. It is a plain one where no other thread can write."""
    order = ".volatile" if how.scope == "volatile" else f".relaxed.{SCOPES[how.scope]}"
    qualifiers = (order if how.space in ("generic", "global", "shared") else "") + STATE_SPACES.get(how.space, "")
    if how.operation == "load":
        return f"ld{qualifiers}.b{access.type.size} $d, [$b]"
    return f"st{qualifiers}.b{access.args[2].type.size} [$b], $c"


def _atomic(target: str, term: Term) -> Iterator[Instruction]:
    """The operands are the memory `a`, the address `b`, the value `c`, and for a compare-and-swap the new one."""
    access, how, capability = on_variables(term), Atomic(*term.attrs), int(target.removeprefix("sm_"))
    address = _ADDRESSES.get(how.space, ADDRESS)
    if how.scope == "cluster" and capability < 90:
        raise lacking(target, term, "it has no clusters")
    if how.operation in ("load", "store"):
        yield define(_strong_access(access, how), access, b=address)
        return
    type_ = access.args[2].type
    name = _UPDATES.get(how.operation, {}).get(type_)
    if name is None or how.space not in ("generic", "global", "shared") or (type_.element is bf16 and capability < 90):
        raise lacking(target, term)
    opcode = f"relaxed.{SCOPES[how.scope]}{STATE_SPACES.get(how.space, '')}.{name}"
    if access.type is not mem:
        start = f"atom.{opcode} $d, [$b]"
    else:
        start = f"atom.{opcode} _, [$b]" if name.startswith(("exch", "cas")) else f"red.{opcode} [$b]"
    value = HALF if type_ is i16 else source(type_) if type_.is_int else form_of(type_)
    forms = {"b": address, "c": value, "s3": value}
    if access.type is i16:
        forms["d"] = HALF
    if how.operation == "sub":
        scratch = Output("t", type_, form_of(type_))
        yield define(f"neg.s{type_.bits} $t, $c; {start}, $t", access, forms=forms, also=[scratch])
    else:
        yield define(f"{start}, $c, $s3" if how.operation == "cmpxchg" else f"{start}, $c", access, forms=forms)


def selectors(target: str) -> dict[Op, CustomSelector]:
    return {
        **marker_selectors(define),
        BARRIER: lambda term: [define("bar.sync 0", on_variables(term))],
        ATOMIC: partial(_atomic, target),
    }
