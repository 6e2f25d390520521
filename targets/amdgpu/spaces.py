"""RDNA3's accesses to each address space, and the addresses of variables.

An address is written `vector part~scalar part offset:k`, and the peephole pass moves the last two to the end.
"""

from collections.abc import Iterator, Sequence

from eqsel.rules.legalise.spaces import UNCHANGING, arranged, space_of
from eqsel.rules.matching import PlainView
from eqsel.terms import Term, Type, const, eq, i1, i32, i64, load, mem, memory, select, store, trunc, var, zext
from eqsel.terms.access import LOAD, STORE, advance, base_and_offset
from eqsel.terms.term import fold, walk
from eqsel.terms.threads import (
    ATOMIC,
    BARRIER,
    BEGIN_GUARD,
    END_GUARD,
    FENCE,
    FROM_GENERIC,
    TO_GENERIC,
    Space,
    in_space,
    to_generic,
)

from ..instruction import Instruction, Output
from ..operands import OperandClass, signed_between
from ..threads import CONDITION, markers
from . import uniform
from .arguments import THREAD_IDS
from .generations import Generation
from .memory import load_kinds, with_flat_bases
from .registers import ADDRESS, HIGH, IN_TABLE, SGPR, SYMBOL, VGPR

_NEAR = range(-4096, 4096)
_REACH: dict[Space, range] = {
    **dict.fromkeys(UNCHANGING, _NEAR),
    "global": _NEAR,
    "shared": range(1 << 16),
    "private": range(4096),
}
FAMILIES_OF_SPACES: dict[Space, tuple[str, OperandClass]] = {
    "generic": ("flat", ADDRESS),
    "global": ("global", OperandClass("global address", sample="v[0:1]~off")),
    "shared": ("ds", OperandClass("address in the LDS", sample="v0")),
    "private": ("scratch", OperandClass("address in scratch memory", sample="v0~off")),
}
"""The start of each space's opcodes, and the class of its addresses."""
FAMILIES_OF_SPACES["constant"] = FAMILIES_OF_SPACES["global"]
_SCALAR_ADDRESS = OperandClass("address that a wave shares", sample="s[0:1], 0")
_MOST_SCALAR_WORDS = 32  # Scalar registers cannot be spilled, so further loads go to vector registers.
_NULL = -1  # This is the null pointer in shared and private memory, where 0 is a valid address.


# Preparation


def _may_change_global_memory(state: Term) -> bool:
    """Tells whether a step of the chain writes global memory, or lets another thread's writes be seen.

    A fence within a block shows only what the block wrote before it, and all of its threads run this same code.
    """
    if state.op is FENCE:
        return state.attrs[1] not in ("thread", "wave", "block")
    if state.op in (STORE, ATOMIC):
        return space_of(state) not in ("shared", "private")
    return state.op not in (BEGIN_GUARD, END_GUARD, BARRIER)


def _with_scalar_loads_marked(roots: Sequence[Term], *, is_kernel: bool) -> tuple[Term, ...]:
    """Marks as `constant` just the loads that the scalar cache may serve, and the other accesses there as `global`.

    That cache sees no writes, and reads whole aligned words. A kernel starts with it empty, but a function may not.
    """
    is_changed = {memory: not is_kernel}  # This says of each state of memory whether global memory may have changed.
    varies = {THREAD_IDS}  # These values may differ between the threads of a wave.
    scalar_loads, words = set[Term](), 0
    for term in walk(roots):
        if term.type is mem and term.args:
            is_changed[term] = is_changed[term.args[0]] or _may_change_global_memory(term)
        elif term.op is LOAD and term.args[1] not in varies and term.attrs[0] >= 4 and term.type.size % 32 == 0:
            is_unchanged = space_of(term) in UNCHANGING or (space_of(term) == "global" and not is_changed[term.args[0]])
            if is_unchanged and words + term.type.size // 32 <= _MOST_SCALAR_WORDS:
                scalar_loads.add(term)
                words += term.type.size // 32
        if term.type is not mem and term not in scalar_loads and (term.op in (LOAD, ATOMIC) or varies & {*term.args}):
            varies.add(term)

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (LOAD, STORE, ATOMIC) and space_of(term) in ("global", *UNCHANGING):
            marked, offset = base_and_offset(args[1])
            args[1] = advance(in_space(marked.args[0], space="constant" if term in scalar_loads else "global"), offset)
        return term.with_args(args)

    return fold(roots, step)


def _with_casts_written_out(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Constant memory is a part of global memory. The other casts keep a null pointer null."""

    def step(term: Term, args: list[Term]) -> Term:
        term = term.with_args(args)
        if term.op not in (TO_GENERIC, FROM_GENERIC):
            return term
        if term.attrs[0] in UNCHANGING:
            return args[0]
        if term.op is FROM_GENERIC:
            return select(eq(args[0], 0), _NULL, trunc(args[0], i32))
        window = to_generic(const(0, i32), space=term.attrs[0])
        return select(eq(args[0], _NULL), 0, window | zext(args[0], i64))

    return fold(roots, step)


def _with_scratch_bases_in_range(roots: Sequence[Term]) -> tuple[Term, ...]:
    """The hardware adds an offset to a scratch address only if that is not negative."""
    view = PlainView()

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (LOAD, STORE, ATOMIC) and space_of(term) == "private":
            marked, offset = base_and_offset(args[1])
            if offset and view.facts(marked.args[0]).smin < 0:
                args[1] = in_space(marked.args[0] + offset, space="private")
        return term.with_args(args)

    return fold(roots, step)


def prepare(roots: Sequence[Term], *, is_kernel: bool) -> tuple[Term, ...]:
    roots = arranged(_with_casts_written_out(roots), _REACH, needs_alignment=False)
    return with_flat_bases(_with_scalar_loads_marked(_with_scratch_bases_in_range(roots), is_kernel=is_kernel))


# Instructions


def _with_offset(gpu: Generation, syntax: str, address: Term, space: Space, **options: object) -> Iterator[Instruction]:
    reach, marked = _REACH[space], in_space(address, space=space)
    forms = {"d": FAMILIES_OF_SPACES[space][1], "s": SGPR, "k": signed_between(reach.start, reach.stop - 1)}
    yield gpu.define(syntax, marked, forms, **options)
    yield gpu.define(f"{syntax} offset:$k", marked + var("k", i64), forms, **options)


def _addresses(gpu: Generation) -> Iterator[Instruction]:
    word, base, k = var("a", i32), var("s", i64), var("k", i64)
    for space in ("global", "constant"):
        yield from _with_offset(gpu, "$a~off", var("a", i64), space)
        yield from _with_offset(gpu, "$a~$s", base + zext(word, i64), space)
        yield from _with_offset(gpu, "$zero~$s", base, space, given={"zero": const(0, i32)})
    yield from _with_offset(gpu, "$a", word, "shared")
    yield from _with_offset(gpu, "$a~off", word, "private")
    shared = in_space(base, space="constant")
    yield uniform.define("$s, 0", shared, d=_SCALAR_ADDRESS)
    yield uniform.define("$s, $k", shared + k, d=_SCALAR_ADDRESS, k=signed_between(0, _NEAR.stop))
    # Each relocation counts from where its literal lies, so the three lines must stay together.
    for form, kind, last in ((SYMBOL, "rel32", ""), (IN_TABLE, "gotpcrel32", "; s_load_b64 $d, $d, 0")):
        syntax = f"s_getpc_b64 $d; s_add_u32 $d:0, $d:0, $s@{kind}@lo+4; s_addc_u32 $d:1, $d:1, $s@{kind}@hi+12"
        yield uniform.define(syntax + last, base, s=form)


def windows(gpu: Generation, term: Term) -> Iterator[Instruction]:
    """Gives the generic address at which shared or private memory starts."""
    if term.args[0].value == 0:
        lines = f"s_mov_b64 $t, src_{term.attrs[0]}_base; v_mov_b32 $d:0, 0; v_mov_b32 $d:1, $t:1"
        yield gpu.define(lines, term, also=[Output("t", i64, SGPR)])


def accesses(gpu: Generation, t: Type) -> Iterator[Instruction]:
    if not t.lanes:
        yield from markers(gpu.define, [gpu.mask] if t is i1 else [VGPR, SGPR], t)
    if t is i1:
        both = var("a", t) & var("b", t)
        yield gpu.define("$a, $b", both, dict.fromkeys("abd", CONDITION))
        return
    if t is i64:
        yield from _addresses(gpu)
    p, a = var("p", i64), var("a", t)
    for space in ("global", "shared", "private"):
        family, address = FAMILIES_OF_SPACES[space]
        for kind, form in load_kinds(t).items():
            yield gpu.define(f"{family}_load_{kind} $d, $p", load(memory, p, t), {"p": address, "d": form})
        yield gpu.define(f"{family}_store_b{t.size} $p, $a", store(memory, p, a), {"p": address})
        if t.size == 16:
            opcode = "ds_store_b16_d16_hi" if space == "shared" else f"{family}_store_d16_hi_b16"
            yield gpu.define(f"{opcode} $p, $a", store(memory, p, a), {"p": address, "a": HIGH})
    if t.size in (32, 64, 128):
        yield uniform.define(f"s_load_b{t.size} $d, $p", load(memory, p, t), p=_SCALAR_ADDRESS)
