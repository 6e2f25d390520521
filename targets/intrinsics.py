"""Reads the intrinsics of instruction sets. Each set's table is in its folder's `intrinsics.py`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module

from eqsel.terms import Term, UnsupportedError
from eqsel.terms.llvm.intrinsics import Call
from eqsel.terms.llvm.values import Value

_FOLDERS = {"x86": "x86", "aarch64": "aarch64", "nvvm": "nvptx", "amdgcn": "amdgpu"}  # The keys are LLVM's names.

Reading = Callable[..., Value]
"""A reading gives an intrinsic's meaning. It takes the call, and then what each group of its pattern matched."""


def of_terms(meaning: Callable[..., Value]) -> Reading:
    """Makes a reading of a function that takes the pattern's groups and then the call's operands."""
    return lambda call, *groups: meaning(*groups, *call.terms)


@dataclass(frozen=True)
class Intrinsics:
    """The keys are patterns for an intrinsic's whole name, less its types. The first that matches counts."""

    refusals: Mapping[str, str]
    readings: Mapping[str, Reading]

    def read(self, name: str, call: Call) -> Value | None:
        for pattern, reason in self.refusals.items():
            if re.fullmatch(pattern, name):
                raise UnsupportedError(reason)
        for pattern, reading in self.readings.items():
            if match := re.fullmatch(pattern, name):
                return reading(call, *match.groups())
        return None


def immediate_of(term: Term) -> int:
    if term.value is None:
        raise UnsupportedError("needs a constant where the instruction has an immediate")
    return term.value


def read_intrinsic(stem: str, call: Call) -> Value | None:
    """Gives the meaning of a call such as `x86.sse2.pmadd.wd`, or None if no table lists it."""
    prefix, _, name = stem.partition(".")
    if prefix not in _FOLDERS:
        return None
    table: Intrinsics = import_module(f"{__package__}.{_FOLDERS[prefix]}.intrinsics").INTRINSICS
    try:
        return table.read(name, call)
    except UnsupportedError as error:
        raise UnsupportedError(f"llvm.{stem} {error}") from None
