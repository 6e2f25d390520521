"""An instruction selector built on equality saturation."""

from eqsel import terms
from eqsel.terms import *  # noqa: F403

from .program import Program, optimize

__all__ = ["Program", "optimize"]
__all__ += terms.__all__
