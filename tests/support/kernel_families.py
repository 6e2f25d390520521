"""Families of vector kernels with random constants, widths and signs. There are a few for each summary."""

from functools import reduce as reduce_left

from eqsel import terms as t
from eqsel.terms import concat, f32, i8, i16, i32, i64, lshr, select, sext, shuffle, smax, smin, trunc, var, vec, zext


def vector(name, element, bits=256):
    return var(name, vec(bits // element.bits, element))


def channels(x, count):
    return [shuffle(x, mask=range(first, x.type.lanes, count)) for first in range(count)]


def woven(parts):
    lanes, count = parts[0].type.lanes, len(parts)
    return shuffle(*parts, mask=[at % count * lanes + at // count for at in range(lanes * count)])


def clamped(x, least, most):
    return smin(smax(x, least), most)


def unpacked_fields(random):
    x, fields = vector("x", i32, random.choice((128, 256))), []
    is_signed = random.choice((False, True))
    for _ in range(2):
        width = random.randint(3, 9)
        start = random.randint(1, 31 - width)
        raised = x << 32 - start - width
        fields.append(trunc(raised >> 32 - width if is_signed else lshr(raised, 32 - width), i16))
    return woven(fields)


def packed_channels(random):
    x, packed, place = vector("x", i32, random.choice((128, 256))), 0, 0
    for byte in random.choice(((0, 1, 2), (2, 1, 0), (0, 1, 2, 3), (1, 2, 3))):
        width = random.randint(2, 4)
        packed |= (lshr(x, 8 * byte + 8 - width) & (1 << width) - 1) << place
        place += width
    return trunc(packed, i16)


def big_endian_words(random):
    high, low, third, _ = channels(vector("x", i8), 4)
    first = random.choice((zext, sext))(high, i16) << (shift := random.randint(2, 8)) | zext(lshr(low, 8 - shift), i16)
    return woven([first, zext(third & random.choice((15, 63, 0x3C)), i16) | random.choice((0, 0x100))])


def rotated_pairs(random):
    re, im = channels(vector("x", f32), 2)
    cosine, sine = random.uniform(-1, 1), random.uniform(-1, 1)
    return woven([re * cosine - im * sine, im * cosine + re * sine])


def channel_gains(random):
    parts = channels(vector("x", random.choice((i16, i32))), 4)
    return woven([part * random.randint(3, 99) + random.randint(1, 99) for part in parts[:3]] + parts[3:])


def middle_channel(random):
    element = random.choice((i8, i16))
    low, high = random.choice(((t.umin, t.umax), (smin, smax)))
    a, b, c = random.sample(channels(vector("x", element), 4), 3)
    return zext(high(low(a, b), low(high(a, b), c)), t.integer(4 * element.bits))


def wide_products(random):
    a, b = channels(vector("x", i32), 2)
    product = zext(a, i64) * random.getrandbits(32)
    return woven([trunc(lshr(product, 32), i32) ^ b, trunc(product, i32)])


def colour_matrix(random):
    extension = random.choice((zext, sext))
    parts = [extension(part, i32) for part in channels(vector("x", i8, 128), 4)]
    rows = [reduce_left(t.add, [part * random.randint(-60, 60) for part in parts]) + 32 for _ in range(2)]
    return woven(rows) >> 6


def stereo_matrix(random):
    left, right = (sext(part, i32) for part in channels(vector("x", i16, random.choice((128, 256))), 2))
    rows = [left * random.randint(-9000, 9000) - right * random.randint(-9000, 9000) for _ in range(2)]
    return trunc(clamped(woven(rows) >> random.randint(10, 14), -32768, 32767), i16)


def scan(random):
    x, by = vector("x", random.choice((i8, i16, i32))), random.choice((t.add, t.xor, t.umax, t.or_))
    lanes, distance = x.type.lanes, random.choice((1, 2, -1))
    while abs(distance) < lanes:
        mask = [at - distance if 0 <= at - distance < lanes else t.ZERO_LANE for at in range(lanes)]
        x, distance = by(x, shuffle(x, mask=mask)), 2 * distance
    return x


def hadamard(random):
    x = vector("x", random.choice((i16, i32)))
    for _ in range(x.type.lanes.bit_length() - 1):
        even, odd = channels(x, 2)
        x = concat(even + odd, even - odd)
    return x


def row_reductions(random):
    element, by = random.choice((i16, i32)), random.choice((t.add, smin, t.umax, t.xor))
    return concat(*[t.reduce(vector(name, element), by=by) for name in "abcd"[: random.choice((2, 3, 4))]])


def dot_products(random):
    element = random.choice((i8, i16))
    query, *rows = (sext(vector(name, element, 128), i32) for name in "qabcd")
    return concat(*[t.reduce(query * row, by=t.add) for row in rows]) + 7


def channel_extremes(random):
    by = random.choice((t.umin, smax))
    return concat(*[t.reduce(part, by=by) for part in channels(vector("x", random.choice((i8, i16))), 4)])


def quantised(random):
    x, (least, most, to) = vector("x", f32, 512), random.choice(((0, 255, i8), (-127, 127, i8), (0, 1023, i16)))
    rounded = random.choice((t.roundeven, t.floor, t.ceil))(x * random.uniform(1, 300))
    steps = [lambda y: t.maximumnum(y, float(least)), lambda y: t.minimumnum(y, float(most))]
    first, second = random.sample(steps, 2)
    return trunc(t.fptosi(second(first(rounded)), i32), to)


def unit_interval(random):
    x, (most, to) = vector("x", f32), random.choice(((255.0, i8), (65535.0, i16), (100.0, i16)))
    x = select(t.flt(0.0, x), x, 0.0)
    return trunc(t.fptosi(select(t.flt(x, 1.0), x, 1.0) * most + 0.5, i32), to)


def offset_binary(random):
    return t.sitofp(zext(vector("x", i16, 128), i32) - random.randint(1, 40000), f32) * 0.3


def unsigned_ratio(random):
    top = random.randint(50, 600)
    return t.udiv(t.umin(vector("x", i16), top) * random.randint(3, 100), top)


def signed_ratio(random):
    x = sext(clamped(vector("x", i16), -random.randint(100, 400), random.randint(100, 400)), i32)
    return trunc(t.sdiv(x * random.choice((5, 7, 11)), random.choice((9, 13, 100))), i16)


def clamped_sum(random):
    element = random.choice((i8, i16))
    a, b, c = (zext(vector(name, element), i32) for name in "abc")
    total = random.choice((a + b - c, a + b - element.max_signed, a - b - c + element.max_unsigned, a + a - b))
    return trunc(clamped(total, 0, element.max_unsigned), element)


def weighted_mean(random):
    extension, shift = random.choice((zext, sext)), random.choice((2, 3))
    a, b = (extension(vector(name, i8), i16) for name in "ab")
    weight = random.randrange(1, 1 << shift, 2)
    return trunc(a + ((b - a) * weight + (1 << shift - 1) >> shift), i8)


def stepped_byte(random):
    x, first = vector("x", i8), random.randint(0, 200)
    result = t.const(random.randrange(256), x.type)
    for bound in sorted(random.sample(range(first, first + random.choice((14, 30, 50))), 5)):
        result = select(t.ult(x, bound), result, random.randrange(256))
    return result


def planes_to_pixels(random):
    element, count = random.choice((i16, i32)), random.choice((2, 4))
    planes = [trunc(clamped(var(name, vec(16, element)) >> random.randint(1, 5), 0, 255), i8) for name in "rgba"]
    if random.choice((False, True)):
        planes[count - 1] = t.const(255, planes[0].type)
    return woven(planes[:count])


def weighted_planes(random):
    extension, shift = random.choice((zext, sext)), random.choice((8, 10, 14))
    planes = [extension(vector(name, i8, 128), i32) * random.randint(-1 << shift, 1 << shift) for name in "yuv"]
    total = reduce_left(t.add, planes) + random.randint(-99 << shift, 99 << shift)
    return trunc(random.choice((clamped(total >> shift, 0, 255), lshr(total, shift))), i8)


def sorting_network(random):
    x, (lesser, greater) = vector("x", random.choice((i16, i32))), random.choice(((t.umin, t.umax), (smin, smax)))
    lanes = x.type.lanes
    for distance in random.sample(range(1, lanes), 4):
        partners = shuffle(x, mask=[at ^ distance for at in range(lanes)])
        mask = [at + lanes * (at ^ distance < at) for at in range(lanes)]
        x = shuffle(lesser(x, partners), greater(x, partners), mask=mask)
    return x


def signed_fields(random):
    x, width = vector("x", i8, 128), random.randint(2, 4)
    return woven([x << 8 - width >> 8 - width, x >> 8 - width])


def halved_row(random):
    element, pixel = random.choice(((i8, 2), (i8, 4), (i16, 1), (i16, 2)))
    row = vector("row", element, 512)
    places = range(row.type.lanes)
    left, right = (zext(shuffle(row, mask=[at for at in places if at // pixel % 2 == odd]), i32) for odd in (0, 1))
    return trunc(lshr(left + right + 1, 1), element)


FAMILIES = [
    *(planes_to_pixels, packed_channels, weighted_planes, sorting_network, signed_fields, halved_row),
    *(unpacked_fields, big_endian_words, rotated_pairs, channel_gains, middle_channel, wide_products),
    *(colour_matrix, stereo_matrix, scan, hadamard, row_reductions, dot_products, channel_extremes),
    *(quantised, unit_interval, offset_binary, unsigned_ratio, signed_ratio, clamped_sum, weighted_mean, stepped_byte),
]
