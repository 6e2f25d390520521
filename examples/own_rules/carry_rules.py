from eqsel.rules import Int, equal, rule


@rule
def carries_are_the_common_bits(x: Int, y: Int):
    return equal((x ^ y) + ((x & y) << 1), x + y)
