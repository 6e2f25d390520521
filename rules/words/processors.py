"""The rules for scalars that suit a processor with 64-bit registers and a vector unit."""

from ..language import RuleSet
from . import division, fields_as_lanes

SCALAR_IDIOMS = RuleSet.of(division.divide_by_a_long_fraction, fields_as_lanes)
