"""RDNA3's atomic and volatile accesses. The pass that adds waits gives the fences around them their instructions."""

from collections.abc import Iterator

from eqsel.terms import Term, Type, f32, f64, i32, i64, mem
from eqsel.terms.threads import Atomic

from ..covers import on_variables
from ..instruction import Instruction, Output
from ..operands import OperandClass
from ..threads import lacking
from .generations import Generation
from .registers import SOURCE, VGPR
from .spaces import FAMILIES_OF_SPACES

_INTEGER_UPDATES = {
    "add": "add_u",
    "sub": "sub_u",
    "and": "and_b",
    "or": "or_b",
    "xor": "xor_b",
    "min": "min_i",
    "max": "max_i",
    "umin": "min_u",
    "umax": "max_u",
    "uinc_wrap": "inc_u",
    "udec_wrap": "dec_u",
    "xchg": "swap_b",
    "cmpxchg": "cmpswap_b",
}
_IN_THE_LDS = {"swap_b": "storexchg_b", "cmpswap_b": "cmpstore_b"}
_OVER_PCIE = ("add", "xchg", "cmpxchg")  # Only these work on the host's memory.
_COARSE, _LOCAL = "amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory"
_CAPTURED = "s_waitcnt vmcnt(0) lgkmcnt(0)"


def _name(how: Atomic, type_: Type) -> str | None:
    """Gives the operation's part of the opcode, less the width."""
    if how.space not in ("generic", "global", "shared"):
        return None
    if type_ in (i32, i64):
        return _INTEGER_UPDATES.get(how.operation)
    is_native = type_ is f32 or (type_ is f64 and how.space == "shared" and how.operation != "fadd")
    return {"fadd": "add_f", "fmin": "min_f", "fmax": "max_f"}.get(how.operation) if is_native else None


def _missing_promise(how: Atomic, type_: Type) -> str | None:
    """Names the metadata that an update needs and lacks. Some updates work only in some kinds of memory."""
    if how.space == "shared":
        return None
    if how.space == "generic" and type_ is i64 and "noalias.addrspace" not in how.promises:
        return "noalias.addrspace"
    is_safe = how.operation in _OVER_PCIE or _COARSE in how.promises or (type_.is_int and _LOCAL in how.promises)
    return None if is_safe else _COARSE


def _strong_access(access: Term, how: Atomic, family: str) -> str:
    """Returns the syntax of an atomic or volatile load or store.

    `glc` makes a load miss the caches that other waves do not share. A volatile access is finished before the next.
    """
    is_volatile, is_cached = how.scope == "volatile", family != "ds"
    if how.operation == "store":
        line = f"{family}_store_b{access.args[2].type.size} $b, $c"
        return f"{line} dlc; s_waitcnt_vscnt null, 0" if is_volatile and is_cached else line
    line = f"{family}_load_{'u' if access.type.size < 32 else 'b'}{access.type.size} $d, $b"
    if is_volatile and is_cached:
        return f"{line} glc dlc; {_CAPTURED}"
    if how.scope in ("thread", "wave"):
        return line
    return f"{line} glc" if is_cached else f"{line} # atomic"


def _swap_in_memory(start: str, end: str, type_: Type) -> tuple[str, dict[str, OperandClass], list[Output]]:
    """A compare-and-swap takes the new value and then the expected one in consecutive registers."""
    words = ["$s3", "$c"] if type_ is i32 else ["$s3:0", "$s3:1", "$c:0", "$c:1"]
    moves = [f"v_mov_b32 $t:{at}, {word}" for at, word in enumerate(words)]
    forms = dict.fromkeys(("c", "s3"), SOURCE if type_ is i32 else VGPR)
    return "; ".join([*moves, f"{start}, $t{end}"]), forms, [Output("t", i32.with_lanes(len(words)), VGPR)]


def atomics(gpu: Generation, term: Term) -> Iterator[Instruction]:
    """The operands are the memory `a`, the address `b`, the value `c`, and for a compare-and-swap the new one."""
    access, how = on_variables(term), Atomic(*term.attrs)
    family, address = FAMILIES_OF_SPACES.get(how.space, FAMILIES_OF_SPACES["global"])
    if how.operation in ("load", "store"):
        yield gpu.define(_strong_access(access, how, family), access, {"b": address})
        return
    type_, returns = access.args[2].type, access.type is not mem
    if (name := _name(how, type_)) is None:
        raise lacking(gpu.name, term)
    if promise := _missing_promise(how, type_):
        raise lacking(gpu.name, term, f"without !{promise}, it would take a loop or a branch")
    values = "$s3, $c" if how.operation == "cmpxchg" else "$c"
    if family == "ds":
        stem, _, kind = _IN_THE_LDS.get(name, name).partition("_")
        if returns:
            syntax = f"ds_{stem}_rtn_{kind}{type_.bits} $d, $b, {values}"
        else:
            syntax = f"ds_{'store' if how.operation == 'xchg' else stem}_{kind}{type_.bits} $b, {values}"
        yield gpu.define(syntax, access, {"b": address})
        return
    opcode = f"{family}_atomic_{name}{type_.bits}"
    start, end = (f"{opcode} $d, $b", " glc") if returns else (f"{opcode} $b", "")
    if how.operation == "cmpxchg":
        syntax, forms, scratch = _swap_in_memory(start, end, type_)
        yield gpu.define(syntax, access, {"b": address, **forms}, also=scratch)
    else:
        yield gpu.define(f"{start}, $c{end}", access, {"b": address})
