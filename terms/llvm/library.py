"""The intrinsics that stand for C library functions, and that need no call when eqsel writes them out."""

from collections.abc import Iterator

from .. import floating as f
from .. import integers as n
from .. import primitives as p
from ..errors import UnsupportedError
from ..term import Term, from_bits
from ..types import Type, bf16, f16, f32, f64, i8, i32
from ..vector import splat
from .block import Block
from .values import Value, as_term

_MOST_BYTES, _WIDEST = 512, 64


def _pieces(length: Value, is_volatile: Value) -> Iterator[tuple[int, Type]]:
    """Yields offsets and types that cover the bytes. The last piece may overlap the one before it."""
    size = as_term(length).value
    if as_term(is_volatile).value:
        raise UnsupportedError("volatile accesses stay with your compiler")
    if size is None or size > _MOST_BYTES:
        raise UnsupportedError(f"it needs a library call, as its size is not a constant of up to {_MOST_BYTES} bytes")
    done = 0
    while left := size - done:
        width = min(1 << left.bit_length() - 1, _WIDEST)
        if width < left < 16 and 2 * width <= size:
            width *= 2
        start = min(done, size - width)
        yield start, i8.with_lanes(width) if width > 8 else i8.with_bits(8 * width)
        done = start + width


def copy_memory(block: Block, aligns: tuple[int, ...], to: Value, source: Value, *size: Value) -> Value:
    """All the loads come first, so the two ranges may overlap."""
    for offset, piece in [(at, block.load(source, at, type_, aligns[1] or 1)) for at, type_ in _pieces(*size)]:
        block.store(to, offset, piece, aligns[0] or 1)
    return ()


def fill_memory(block: Block, aligns: tuple[int, ...], to: Value, byte: Value, *size: Value) -> Value:
    x = as_term(byte)
    for offset, type_ in _pieces(*size):
        ones = type_.max_unsigned // 0xFF
        if x.value is not None:
            piece = from_bits(x.value * ones, type_)
        else:
            piece = splat(x, type_) if type_.lanes else x if type_ is i8 else p.zext(x, type_) * ones
        block.store(to, offset, piece, aligns[0] or 1)
    return ()


def ldexp(x: Term, power: Term) -> Term:
    """Multiplies by three powers of two. Those that go down leave room for the fraction, so only the last rounds."""
    t = x.type
    if t.element in (f16, bf16):
        return p.fptrunc(ldexp(p.fpext(x, f32 if t.element is f16 else f64), power), t)
    bias, bits = (1 << t.bits - t.precision - 1) - 1, t.with_bits(t.bits)
    down, left = 1 - bias + t.precision, n.resize(power, i32, p.sext) if power.type.bits < 32 else power
    left = n.resize(n.smin(n.smax(left, 2 * down + 1 - bias), 3 * bias), bits, p.sext)
    for is_last in (False, False, True):
        step = left if is_last else p.select(p.slt(bias, left), bias, p.sext(p.slt(left, 1 - bias), bits) & down)
        x, left = x * f.with_type(step + bias << t.precision - 1, t), left - step
    return x


def canonical(x: Term) -> Term:
    """A NaN becomes quiet, and the product flushes a denormal where the function asks for that."""
    return p.select(f.unordered(x, x), f.with_type(f.bits_of(x) | 1 << x.type.precision - 2, x.type), x * 1)
