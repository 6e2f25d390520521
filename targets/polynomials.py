"""Arithmetic on polynomials over GF(2), which several instruction sets have instructions for."""

from functools import cache, reduce

from eqsel.terms import Term, bitreverse, i32, i64, lookup, lshr, xor, zext
from eqsel.terms.integers import resize
from eqsel.terms.op import StructuralOp
from eqsel.terms.term import Op, node

from .expansion import Expansion, by_definition

CASTAGNOLI, ETHERNET = 0x82F63B78, 0xEDB88320  # These have their bits reversed, as a CRC instruction does.


def carryless_product(a: Term, b: Term) -> Term:
    """Gives the low half. Every fourth bit is multiplied at once, which leaves room for the carries to be dropped."""
    masks = [a.type.max_unsigned // 15 << place for place in range(4)]
    sums = [reduce(xor, [(a & masks[at]) * (b & masks[place - at]) for at in range(4)]) for place in range(4)]
    return reduce(xor, [total & mask for total, mask in zip(sums, masks, strict=True)])


def carryless_high_product(a: Term, b: Term) -> Term:
    return lshr(bitreverse(carryless_product(bitreverse(a), bitreverse(b))), 1)


@cache
def _remainders(polynomial: int) -> bytes:
    """Returns the usual table for a CRC, with a word for each value of a byte."""
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ polynomial if entry & 1 else entry >> 1 for entry in table]
    return b"".join(entry.to_bytes(4, "little") for entry in table)


def _by_table(term: Term) -> Term:
    (check, data), (polynomial,) = term.args, term.attrs
    for start in range(0, data.type.bits, 8):
        index = (check ^ resize(lshr(data, start) if start else data, i32)) & 0xFF
        check = lshr(check, 8) ^ lookup(zext(index, i64) << 2, i32, table=_remainders(polynomial))
    return check


CRC32 = StructuralOp("crc32", by_definition(_by_table), attributes=("polynomial",))
EXPANSIONS: dict[Op, Expansion] = {CRC32: lambda term, *_: _by_table(term)}


def crc32(check: Term, data: Term, *, polynomial: int) -> Term:
    """Adds the data's bytes to a check, from the lowest."""
    return node(CRC32, i32, (check, data), (polynomial,))
