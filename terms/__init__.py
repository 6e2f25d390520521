"""Types, terms and every operation on them, with their meaning and their text form."""

from .access import compress_store, expand_load, gather, load, lookup, masked_load, masked_store, memory, ptradd, scatter, store
from .errors import EqselError, EvaluationError, ReadError, TermTypeError, UnsupportedError
from .evaluator import evaluate
from .floating import copysign, fabs, fge, fgt, fmuladd, fne, fneg, fptosi, fptoui, maximum, maximumnum, maxnum, minimum, minimumnum, minnum, round_, unordered
from .function import Function, Parameter
from .integers import abs_, bitreverse, bswap, carry_out, ctlz, ctpop, cttz, fixed_mul_round, fshl, fshr, high_half, ne, pair, rotl, sadd_overflow, sadd_sat, scmp, sge, sgt, shift_amount, sle, smax, smin, smul_overflow, smulh, sshl_sat, ssub_overflow, ssub_sat, truncate_ssat_s, truncate_ssat_u, truncate_usat_u, uadd_overflow, uadd_sat, uavg_round, ucmp, uge, ugt, ule, umax, umin, umul_overflow, umulh, ushl_sat, usub_sat
from .llvm import read_llvm
from .primitives import add, and_, ashr, ceil, eq, fadd, fdiv, feq, fle, floor, flt, fma, fmul, fpext, fptosi_sat, fptoui_sat, fptrunc, frem, fsub, ftrunc, lshr, mul, or_, reinterpret, roundeven, sdiv, select, sext, shl, sitofp, slt, sqrt, srem, sub, trunc, udiv, uitofp, ult, urem, xor, zext
from .term import Term, const, from_bits, undef, var
from .text import from_text, to_text
from .types import Type, bf16, f16, f32, f64, i1, i8, i16, i32, i64, i128, integer, mem, ptr, vec
from .vector import UNDEF_LANE, ZERO_LANE, bitcast, concat, deinterleave, extract_element, extract_subvector, insert_element, insert_subvector, interleave, permute, reduce, reverse, shuffle, splat, splice, step_vector, vscale

__all__ = [  # noqa: RUF022
    "compress_store", "expand_load", "gather", "load", "lookup", "masked_load", "masked_store", "memory", "ptradd",
    "scatter", "store",
    "EqselError", "EvaluationError", "ReadError", "TermTypeError", "UnsupportedError",
    "evaluate",
    "copysign", "fabs", "fge", "fgt", "fmuladd", "fne", "fneg", "fptosi", "fptoui", "maximum", "maximumnum",
    "maxnum", "minimum", "minimumnum", "minnum", "round_", "unordered",
    "Function", "Parameter",
    "abs_", "bitreverse", "bswap", "carry_out", "ctlz", "ctpop", "cttz", "fixed_mul_round", "fshl", "fshr",
    "high_half", "ne", "pair", "rotl", "sadd_overflow", "sadd_sat", "scmp", "sge", "sgt", "shift_amount", "sle",
    "smax", "smin", "smul_overflow", "smulh", "sshl_sat", "ssub_overflow", "ssub_sat", "truncate_ssat_s",
    "truncate_ssat_u", "truncate_usat_u", "uadd_overflow", "uadd_sat", "uavg_round", "ucmp", "uge", "ugt", "ule",
    "umax", "umin", "umul_overflow", "umulh", "ushl_sat", "usub_sat",
    "read_llvm",
    "add", "and_", "ashr", "ceil", "eq", "fadd", "fdiv", "feq", "fle", "floor", "flt", "fma", "fmul", "fpext",
    "fptosi_sat", "fptoui_sat", "fptrunc", "frem", "fsub", "ftrunc", "lshr", "mul", "or_", "reinterpret",
    "roundeven", "sdiv", "select", "sext", "shl", "sitofp", "slt", "sqrt", "srem", "sub", "trunc", "udiv", "uitofp",
    "ult", "urem", "xor", "zext",
    "Term", "const", "from_bits", "undef", "var",
    "from_text", "to_text",
    "Type", "bf16", "f16", "f32", "f64", "i1", "i8", "i16", "i32", "i64", "i128", "integer", "mem", "ptr", "vec",
    "UNDEF_LANE", "ZERO_LANE", "bitcast", "concat", "deinterleave", "extract_element", "extract_subvector",
    "insert_element", "insert_subvector", "interleave", "permute", "reduce", "reverse", "shuffle", "splat",
    "splice", "step_vector", "vscale",
]  # fmt: skip
