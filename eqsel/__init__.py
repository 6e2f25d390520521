"""An instruction selector built on equality saturation."""

from importlib import import_module
from typing import TYPE_CHECKING

from eqsel import terms
from eqsel.terms import *  # noqa: F403

from .reading import read_llvm as read_llvm  # This one also knows the targets' intrinsics.

__all__ = ["Graph", "Program", "draw", "jit", "optimize", "saturate", "simplify", "to_llvm", "verify_assembly"]
__all__ += terms.__all__

if TYPE_CHECKING:
    from .equalities import Graph, saturate, simplify
    from .integrate.jit import jit
    from .program import Program, optimize
    from .terms.llvm.writer import to_llvm
    from .terms.pictures import draw
    from .verify.listing import verify_assembly
else:
    _HOMES = {
        "Graph": "equalities",
        "saturate": "equalities",
        "simplify": "equalities",
        "to_llvm": "terms.llvm.writer",
        "Program": "program",
        "optimize": "program",
        "draw": "terms.pictures",
        "jit": "integrate.jit",
        "verify_assembly": "verify.listing",
    }

    def __getattr__(name: str) -> object:
        """Building terms, and commands that select nothing, do not wait for the rules to load."""
        if name not in _HOMES:
            raise AttributeError(f"module 'eqsel' has no attribute {name!r}")
        return getattr(import_module(f"eqsel.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
