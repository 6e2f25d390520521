"""Loads and stores: flat or global on RDNA3, and on the first generation through a buffer that spans memory."""

from collections.abc import Iterator, Sequence

from eqsel.terms import (
    Term,
    Type,
    eq,
    high_half,
    i1,
    i8,
    i16,
    i32,
    i64,
    load,
    masked_load,
    masked_store,
    memory,
    store,
    trunc,
    var,
)
from eqsel.terms.access import LOAD, MASKED_LOAD, MASKED_STORE, STORE, advance, base_and_offset
from eqsel.terms.flags import global_address
from eqsel.terms.op import UNARY, composite
from eqsel.terms.primitives import reinterpret
from eqsel.terms.term import fold, walk
from eqsel.terms.threads import IN_SPACE

from ..instruction import Definer, Instruction, Output, operands
from ..operands import Data, OperandClass, signed_between
from .generations import Generation
from .moves import on
from .registers import ADDRESS, GLOBAL, HIGH, SIGN, VGPR, ZERO

p = var("p", i64)
DESCRIPTOR = "s[4:7]"
_OFFSET = signed_between(0, 4095)
_BUFFER_NAMES = {"u8": "ubyte", "i8": "sbyte", "u16": "ushort", "i16": "sshort", "b8": "byte", "b16": "short"}
_BUFFER_NAMES |= {"b32": "dword", "b64": "dwordx2", "b128": "dwordx4"}


@composite(UNARY)
def flat_base(address: Term) -> Term:
    """Returns the same address, which is known to point into an object."""
    return address


def _split(address: Term) -> tuple[Term, int]:
    """Returns a base and an offset, looking through the casts to a pointer and back."""
    base, offset = base_and_offset(address)
    if base.op is reinterpret and base.args[0].op is reinterpret and base.args[0].args[0].type is i64:
        base, more = _split(base.args[0].args[0])
        offset += more
    return base, offset


def with_flat_bases(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Marks the addresses to which a flat access may add its offset.

    The hardware chooses between local, private and global memory before it adds, so the base must be in the same
    object. It is if the function surely accesses it, so the lowest of such addresses serves for those above it.
    """
    lowest: dict[Term, int] = {}
    for base, offset in (_split(term.args[1]) for term in walk(roots) if term.op in (LOAD, STORE)):
        lowest[base] = min(offset, lowest.get(base, offset))

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (LOAD, STORE, MASKED_LOAD, MASKED_STORE):
            base, offset = _split(term.args[1])
            if base in lowest and base.op not in (global_address, IN_SPACE):
                marked = flat_base(advance(_split(args[1])[0], lowest[base]))
                args[1] = advance(marked, offset - lowest[base])
        return term.with_args(args)

    return fold(roots, step)


def _load(gpu: Generation, kind: str, address: str = "$p", space: OperandClass = ADDRESS) -> str:
    if not gpu.is_rdna:
        return f"buffer_load_{_BUFFER_NAMES[kind]} $d, {address}"
    return f"global_load_{kind} $d, $p, off" if space is GLOBAL else f"flat_load_{kind} $d, $p"


def _store(gpu: Generation, kind: str, space: OperandClass) -> str:
    """The offset of an address is moved to the end of the line by the peephole pass."""
    if not gpu.is_rdna:
        return f"buffer_store_{_BUFFER_NAMES[kind]} $a, $p"
    return f"global_store_{kind} $p, $a, off" if space is GLOBAL else f"flat_store_{kind} $p, $a"


def _base(gpu: Generation, name: str) -> str:
    return name if gpu.is_rdna else f"{name}, {DESCRIPTOR}, 0 addr64"


def _guarded(access: str) -> str:
    return f"s_and_saveexec_b32 $saved, $on; {access}; s_mov_b32 exec_lo, $saved"


def _addresses(gpu: Generation) -> Iterator[Instruction]:
    a, k = operands(i64, "ak")
    yield gpu.define(_base(gpu, "$a"), a, {"d": ADDRESS})
    base = flat_base(a) if gpu.is_rdna else a
    yield gpu.define(f"{_base(gpu, '$a')} offset:$k", base + k, {"d": ADDRESS, "k": _OFFSET})
    if gpu.is_rdna:
        yield gpu.define("", flat_base(a))
        yield gpu.define("", global_address(a))
        yield gpu.define("$a", global_address(a), {"d": GLOBAL})
        yield gpu.define("$a offset:$k", global_address(a) + k, {"d": GLOBAL, "k": signed_between(-4096, 4095)})


def accesses(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if t is i64:
        yield from _addresses(gpu)
    if t is not i1 and (t.size != 96 or gpu.is_rdna):
        yield from _accesses(gpu, t, ADDRESS)
        if gpu.is_rdna:
            yield from _accesses(gpu, t, GLOBAL)


def load_kinds(t: Type) -> dict[str, OperandClass]:
    """Returns how the opcode of each load of a type ends, with the form that it leaves."""
    return {f"u{t.size}": ZERO, f"i{t.size}": SIGN} if t.size < 32 else {f"b{t.size}": VGPR}


def _accesses(gpu: Generation, t: Type, space: OperandClass) -> Iterator[Instruction]:
    (a,), at, size, saved = operands(t, "a"), {"p": space}, t.size // 8, [Output("saved", i1, gpu.mask)]
    kinds = load_kinds(t)
    reads, write = [_load(gpu, kind, space=space) for kind in kinds], _store(gpu, f"b{t.size}", space)
    for align in [1] if gpu.is_rdna else [each for each in (1, 2, 4, 8, 16) if min(size, 4) <= each <= size]:
        for read, form in zip(reads, kinds.values(), strict=True):
            yield gpu.define(read, load(memory, p, t, align=align), at | {"d": form})
        yield gpu.define(write, store(memory, p, a, align=align), at)
        if not t.lanes:
            yield gpu.define(_guarded(reads[0]), masked_load(memory, p, on, a, align=align), at, tied="a", also=saved)
            yield gpu.define(_guarded(write), masked_store(memory, p, a, on, align=align), at, also=saved)
    if gpu.is_rdna and t.size == 16:
        yield gpu.define(_store(gpu, "d16_hi_b16", space), store(memory, p, a), at | {"a": HIGH})
    if gpu.is_rdna and t is i8:
        third = trunc(high_half(var("a", i32), i16), t)
        yield gpu.define(_store(gpu, "d16_hi_b8", space), store(memory, p, third), at)


def table_reads(gpu: Generation, term: Term) -> Iterator[Instruction]:
    """The table's address is found from the program counter. Each relocation counts from where its literal lies."""
    (offset,), size = term.args, term.type.size
    if offset.value is not None or term.type.lanes:
        return
    kind, (low, high) = f"{'u' if size < 32 else 'b'}{size}", (0, 1) if gpu.is_rdna else (4, 5)
    lines = [
        f"s_getpc_b64 s[{low}:{high}]",
        f"s_add_u32 s{low}, s{low}, $k@rel32@lo+4",
        f"s_addc_u32 s{high}, s{high}, $k@rel32@hi+12",
    ]
    if gpu.is_rdna:
        lines.append(f"global_load_{kind} $d, $a:0, s[0:1]")
    else:  # The table is for a moment the base of the buffer.
        lines += [_load(gpu, kind, _base(gpu, "$a")), "s_mov_b64 s[4:5], 0"]
    scratch = [Output(name, i1, gpu.mask, name) for name in ("s0", "s1") if gpu.is_rdna]
    aligned = None if gpu.is_rdna else eq(offset & min(size // 8, 4) - 1, 0)
    yield Definer(gpu.form_of)("; ".join(lines), term, when=aligned, also=scratch, data={"k": Data(term.attrs[0])})
