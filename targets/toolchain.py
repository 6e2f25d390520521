"""How LLVM and clang are told of a target."""

from typing import NamedTuple


class Toolchain(NamedTuple):
    triple: str
    cpu: str
    features: tuple[str, ...] = ()  # each with its + or -
    abi: str = ""
    tuning: str = ""  # the processor that the costs are for, where `cpu` names none
