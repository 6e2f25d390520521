"""What AArch64 has for whole sums and for functions of a byte."""

from eqsel.rules.idioms.dots import dot_products
from eqsel.rules.idioms.runs import Dot
from eqsel.rules.idioms.tables import table_lookups
from eqsel.rules.language import RuleSet
from eqsel.rules.words.processors import SCALAR_IDIOMS
from eqsel.terms.fixed_point import sadd_halves, sdot_quarters, uadd_halves, udot_quarters

_DOTS = (
    Dot(udot_quarters, 8, 4, (False, False)),
    Dot(sdot_quarters, 8, 4, (True, True)),
    *(Dot(op, bits, 2, (op is sadd_halves,)) for bits in (8, 16, 32) for op in (uadd_halves, sadd_halves)),
)
IDIOMS = RuleSet.of(dot_products("neon", _DOTS, apart=False), table_lookups("neon", 64), SCALAR_IDIOMS)
