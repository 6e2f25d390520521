"""An instruction selector built on equality saturation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# In a clone the other packages lie beside this folder, and Python run from there takes it before an installed copy.
if not os.path.isdir(os.path.join(__path__[0], "terms")):
    __path__.append(os.path.dirname(__path__[0]))

if TYPE_CHECKING:
    from .equalities import Graph as Graph
    from .equalities import saturate as saturate
    from .equalities import simplify as simplify
    from .integrate.jit import jit as jit
    from .program import Program as Program
    from .program import optimize as optimize
    from .reading import read_llvm as read_llvm
    from .terms import *  # noqa: F403
    from .terms.llvm.writer import to_llvm as to_llvm
    from .terms.pictures import draw as draw
    from .verify.listing import verify_assembly as verify_assembly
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
        "read_llvm": "reading",  # Unlike the one in `terms`, it knows the targets' intrinsics.
    }

    def __dir__() -> list[str]:
        return list(dict.fromkeys([*_HOMES, *import_module("eqsel.terms").__all__]))

    def __getattr__(name: str) -> object:
        """Each name is loaded on first use, so the launcher does not wait for the terms, nor they for the rules."""
        if name == "__all__":
            return __dir__()
        if name == "terms":
            return import_module("eqsel.terms")
        if name not in __dir__():
            raise AttributeError(f"module 'eqsel' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"eqsel.{_HOMES.get(name, 'terms')}"), name)
        return value
