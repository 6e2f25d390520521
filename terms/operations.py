"""The table of the operations that eqsel ships, by the names that the text form gives them.

Nothing enters it on import. A user's own operation is not in it, and so may be defined any number of times.
"""

import copyreg
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import MappingProxyType, ModuleType
from typing import Any

from . import (
    access,
    converting,
    fixed_point,
    flags,
    floating,
    inexact,
    integers,
    op,
    poison,
    predication,
    primitives,
    term,
    vector,
)
from .op import LaneOp, StructuralOp
from .term import Op

_MODULES = (
    term,
    op,
    primitives,
    integers,
    floating,
    fixed_point,
    flags,
    inexact,
    poison,
    vector,
    access,
    converting,
    predication,
)

_SPECIALISED = {
    "terms.threads": "in_space to_generic from_generic begin_guard end_guard confined escaped fence barrier atomic "
    "performed",
    "rules.combine.bit_maps": "deposit_bits extract_bits",
    "rules.lower.packed32.arithmetic": "signed_field",
    "rules.lower.packed32.counts": "leading_zeros trailing_zeros leading_sign_copies",
    "rules.lower.packed32.division": "reciprocal",
    "rules.lower.packed32.dot_products": "byte_distances dot_u4_u4 dot_u8_u8 dot_u8_s8 dot_s8_u8 dot_s8_s8 "
    "dot_u16_u8 dot_u16_s8 dot_s16_u8 dot_s16_s8",
    "rules.lower.packed32.pairs": "borrows",
    "rules.lower.packed32.permutes": "permute_bytes",
    "targets.aarch64.operations": "ushl sshl fminnm fmaxnm pairwise_sum long_lookup",
    "targets.aarch64.specials": "neon_instruction",
    "targets.amdgpu.estimates": "exp2_estimate log2_estimate sqrt_estimate inverse_sqrt_estimate",
    "targets.amdgpu.floats": "ieee_min ieee_max quieted median dot_of_halves",
    "targets.amdgpu.memory": "flat_base",
    "targets.estimates": "estimate",
    "targets.nvptx.estimates": "rcp_approx sqrt_approx rsqrt_approx ex2_approx lg2_approx div_approx div_full",
    "targets.nvptx.floats": "fptosi_marking_nan fptoui_marking_nan",
    "targets.polynomials": "crc32",
    "targets.riscv.floats": "fptosi_nan_is_most fptoui_nan_is_most",
    "targets.riscv.operations": "fill_bytes first_lane",
    "targets.x86.operations": "fptosi_or_least fptoui_or_most word_dot byte_dot byte_dot_sat byte_distance apply_sign "
    "by_one_count block_lookup ternary_logic affine_map least_word",
    "targets.x86.shuffles": "shuffle_step",
    "targets.x86.specials": "x86_instruction",
}
HOMES = MappingProxyType({name: f"eqsel.{module}" for module, names in _SPECIALISED.items() for name in names.split()})
"""The module that defines each operation of a rule file or a target. It is loaded when the name is asked for."""


def _defined_in(module: ModuleType) -> Iterator[Op]:
    """Yields the operations that a module names, alone or as the values of a dictionary."""
    for value in vars(module).values():
        members = value.values() if type(value) is dict else [value]
        yield from (member for member in members if isinstance(member, Op))


OPERATIONS = MappingProxyType({shipped.name: shipped for module in _MODULES for shipped in _defined_in(module)})
"""The operations that belong to no target."""


@cache
def _specialised(name: str) -> Op:
    return next(shipped for shipped in _defined_in(import_module(HOMES[name])) if shipped.name == name)


def operation(name: str) -> Op | None:
    """Returns the operation that eqsel ships under a name, if there is one."""
    return _specialised(name) if name in HOMES else OPERATIONS.get(name)


def builder(name: str) -> Any:
    """Returns what builds the terms of a shipped operation. For a structural one, that is the function of its name."""
    if isinstance(shipped := operation(name), StructuralOp):
        modules = [import_module(HOMES[name])] if name in HOMES else [vector, predication, converting, access]
        return next((vars(module)[name] for module in modules if name in vars(module)), None)
    return shipped if isinstance(shipped, LaneOp) else None


def _pickled(given: Op) -> Any:
    """A shipped operation travels as its name."""
    return (operation, (given.name,)) if operation(given.name) is given else given.__reduce_ex__(2)


for kind in (Op, LaneOp, StructuralOp):
    copyreg.pickle(kind, _pickled)
