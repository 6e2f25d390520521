"""The primitives in SMT-LIB. Every lane is a bit-vector, floats and truth values too; memory is an array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import ieee
from . import primitives as p
from .errors import UnsupportedError
from .meaning import expand
from .term import CONST, VAR, Op, Term, walk
from .types import Type, mem

_ON_BITS: dict[Op, str] = {
    **{op: f"(bv{op.name.rstrip('_')} {{0}} {{1}})" for op in (p.add, p.sub, p.mul, p.and_, p.or_, p.xor)},
    **{op: f"(bv{op.name} {{0}} {{1}})" for op in (p.shl, p.lshr, p.ashr, *p.DIVISIONS)},
    p.eq: "(ite (= {0} {1}) #b1 #b0)",
    p.ult: "(ite (bvult {0} {1}) #b1 #b0)",
    p.slt: "(ite (bvslt {0} {1}) #b1 #b0)",
    p.select: "(ite (= {0} #b1) {1} {2})",
    p.zext: "((_ zero_extend {gained}) {0})",
    p.sext: "((_ sign_extend {gained}) {0})",
    p.trunc: "((_ extract {top} 0) {0})",
    p.reinterpret: "{0}",
    p.READ_BYTE: "(ite (= {2} #b1) (select {0} {1}) #x00)",
    p.WRITE_BYTE: "(store {0} {1} (ite (= {3} #b1) {2} (select {0} {1})))",
}
_FLOAT_TESTS: dict[Op, str] = {p.feq: "fp.eq", p.flt: "fp.lt", p.fle: "fp.leq"}
_FLOAT_RESULTS: dict[Op, str] = {
    **{op: f"fp.{op.name[1:]} RNE" for op in (p.fadd, p.fsub, p.fmul, p.fdiv)},
    p.fma: "fp.fma RNE",
    p.sqrt: "fp.sqrt RNE",
    p.floor: "fp.roundToIntegral RTN",
    p.ceil: "fp.roundToIntegral RTP",
    p.ftrunc: "fp.roundToIntegral RTZ",
    p.roundeven: "fp.roundToIntegral RNE",
    p.fpext: "(_ to_fp {format}) RNE",
    p.fptrunc: "(_ to_fp {format}) RNE",
    p.sitofp: "(_ to_fp {format}) RNE",
    p.uitofp: "(_ to_fp_unsigned {format}) RNE",
}


@dataclass(frozen=True)
class Query:
    """A script that is satisfiable just when the encoded condition can hold, and its name for each variable."""

    script: str
    names: tuple[tuple[Term, str], ...]


def _sort(type_: Type) -> str:
    return "(Array (_ BitVec 64) (_ BitVec 8))" if type_ is mem else f"(_ BitVec {type_.bits})"


def _literal(bits: int, type_: Type) -> str:
    return f"(_ bv{bits & type_.max_unsigned} {type_.bits})"


def _format(type_: Type) -> str:
    return f"{type_.bits - type_.precision} {type_.precision}"


def _as_float(bits: str, type_: Type) -> str:
    return f"((_ to_fp {_format(type_)}) {bits})"


def _number(term: Term, name_of: Callable[[Term], str]) -> str:
    """Returns a float term in SMT-LIB's float sort.

    A flip of the sign bit is written as `fp.neg`, so that a solver shares the work on the other bits.
    """
    if not term.type.is_float:
        return name_of(term)
    if term.op is p.reinterpret and term.args[0].op is p.xor:
        bits, flipped = term.args[0].args
        if flipped.value == -term.type.min_signed and bits.op is p.reinterpret and bits.args[0].type is term.type:
            return f"(fp.neg {_number(bits.args[0], name_of)})"
    return _as_float(name_of(term), term.type)


def _saturating(term: Term, number: str) -> str:
    source, to, signed = term.args[0].type, term.type, term.op is p.fptosi_sat
    least, most = (to.min_signed, to.max_signed) if signed else (0, to.max_unsigned)
    low, high = (_as_float(_literal(ieee.encode(source, bound), source), source) for bound in (least, most + 1))
    inside = f"((_ fp.to_{'s' if signed else 'u'}bv {to.bits}) RTZ {number})"
    above = f"(ite (fp.geq {number} {high}) {_literal(most, to)} {inside})"
    return f"(ite (fp.isNaN {number}) {_literal(0, to)} (ite (fp.leq {number} {low}) {_literal(least, to)} {above}))"


def _table_byte(term: Term, offset: str) -> str:
    table = term.attrs[0]
    bits = max(8 * len(table), 67)
    shifted = (
        f"(bvlshr (_ bv{int.from_bytes(table, 'little')} {bits}) ((_ zero_extend {bits - 67}) (concat {offset} #b000)))"
    )
    return f"((_ extract 7 0) {shifted})"


def _commands(term: Term, name_of: Callable[[Term], str]) -> str:
    op, type_, name = term.op, term.type, name_of(term)
    args = [name_of(arg) for arg in term.args]
    floats = " ".join(_number(arg, name_of) for arg in term.args)
    declaration = f"(declare-const {name} {_sort(type_)})"
    if op is VAR:
        return declaration
    if op in _FLOAT_RESULTS:
        # SMT-LIB has no function from a float to its bits, so the bits are declared and then pinned down.
        number = f"({_FLOAT_RESULTS[op].format(format=_format(type_))} {floats})"
        nan = _literal(ieee.quiet_nan(type_), type_)
        return f"{declaration}(assert (ite (fp.isNaN {number}) (= {name} {nan}) (= {_as_float(name, type_)} {number})))"
    if op is CONST:
        body = _literal(term.attrs[0], type_)
    elif op in _ON_BITS:
        body = _ON_BITS[op].format(*args, gained=type_.bits - term.args[0].type.bits, top=type_.bits - 1)
    elif op in _FLOAT_TESTS:
        body = f"(ite ({_FLOAT_TESTS[op]} {floats}) #b1 #b0)"
    elif op in (p.fptosi_sat, p.fptoui_sat):
        body = _saturating(term, floats)
    elif op is p.TABLE_BYTE:
        body = _table_byte(term, args[0])
    else:
        raise UnsupportedError(f"SMT-LIB has no exact {op}")
    return f"(define-fun {name} () {_sort(type_)} {body})"


def encode(conditions: Sequence[Term]) -> Query:
    """Asks whether scalar i1 terms can all be true at once. `scalarise` gives the lanes of a vector."""
    primitives = expand(conditions)
    names = {term: f"t{index}" for index, term in enumerate(walk(primitives))}
    lines = [_commands(term, names.__getitem__) for term in names]
    lines += [f"(assert (= {names[condition]} #b1))" for condition in primitives]
    return Query("\n".join(lines), tuple((term, name) for term, name in names.items() if term.op is VAR))
