"""The rules for scalars that suit a processor with 64-bit registers, a vector unit and a cache."""

from ..language import RuleSet
from . import bit_maps, division, fields_as_lanes

SCALAR_IDIOMS = RuleSet.of(bit_maps.BY_TABLES, division.divide_by_a_long_fraction, fields_as_lanes)
