"""What a user needs to extend a target or to define one."""

from .extending import Timing, extend
from .forms import BELOW_WIDTH, immediate, signed_between
from .instruction import operands
from .small import Registers, small_target

__all__ = ["BELOW_WIDTH", "Registers", "Timing", "extend", "immediate", "operands", "signed_between", "small_target"]
