"""A small function for each intrinsic of x86 and NEON. LLVM's own tables give x86's signatures."""

import re
from pathlib import Path
from random import Random

import pytest

from support.tools import tool

HEADERS = Path("/usr/include/llvm-22")
X86_FEATURES = "+avx512vbmi2,+avx512bitalg,+avx512vnni,+avx512ifma,+gfni,+vpclmulqdq"
NEON_FEATURES = "+v8.6a,+fullfp16,+fp16fml,+i8mm,+aes,+sha3,+crc"
_FLOATS = {"f16": "half", "f32": "float", "f64": "double"}


def spelled(type_):
    if found := re.fullmatch(r"v(\d+)(\w+)", type_):
        return f"<{found[1]} x {spelled(found[2])}>"
    return _FLOATS.get(type_, type_)


def function(callee, results, parameters):
    """A parameter is a type, or a type and a constant. `index` before a type makes its lanes small."""
    result = ", ".join(map(spelled, results))
    result = f"{{ {result} }}" if len(results) > 1 else result or "void"
    formal, actual, lines = [], [], []
    for at, parameter in enumerate(parameters):
        type_, _, constant = parameter.removeprefix("index ").partition("=")
        type_ = spelled(type_)
        if not constant:
            formal.append(f"{type_} %a{at}")
        if parameter.startswith("index "):
            lines.append(f"%b{at} = and {type_} %a{at}, splat ({type_.split()[-1][:-1]} 7)")
            constant = f"%b{at}"
        if constant and type_[0] == "<" and constant[0] != "%":
            constant = f"splat ({type_.split()[-1][:-1]} {constant})"
        actual.append(f"{type_} {constant or f'%a{at}'}")
    call = f"call {result} @{callee}({', '.join(actual)})"
    lines += [call, "ret void"] if result == "void" else [f"%r = {call}", f"ret {result} %r"]
    return f"define {result} @NAME({', '.join(formal)}) {{\n" + "\n".join(lines) + "\n}\n"


def _immediate(name, is_last, random):
    if re.search("gather|scatter", name):
        return random.choice((1, 2, 4, 8))
    if "cvtps2ph" in name:
        return random.choice((0, 4))
    if is_last and "avx512" in name and not re.search(r"ternlog|dbpsad|fpclass|cmp\.p.\.(128|256)", name):
        return random.choice((4, 8, 9, 10, 11) if re.search(r"cvt[ps][sd]2u?[dqs][qi]", name) else (4, 8))
    return random.randrange(16 if re.search("round|rndscale", name) else 32 if re.search(r"cmp\.|comi", name) else 128)


def x86_calls(variants=1):
    """Yields every intrinsic's name with a function that calls it, and with others for other immediates."""
    if not HEADERS.exists():
        pytest.skip("LLVM's headers are not installed")
    records = tool("llvm-tblgen-22", "--print-records", "-I", HEADERS, HEADERS / "llvm/IR/Intrinsics.td").decode()
    places = dict(re.findall(r"def (\w+) \{\t// IntrinsicProperty ImmArg\n.*\n  int ArgNo = (\d+)", records))
    random = Random(0)
    for name, body in re.findall(r"(?ms)^def int_(x86_\w+) \{(.*?)^\}", records):
        results, types, properties = (
            re.findall(r"\w+", re.sub(r"llvm_|_ty\b", "", re.search(rf"{field} = \[(.*)\]", body)[1]))
            for field in ("RetTypes", "ParamTypes", "IntrProperties")
        )
        name, immediates = (
            f"llvm.{name.replace('_', '.')}",
            {int(places[key]) - 1 for key in properties if key in places},
        )
        if re.search("any|anonymous|bf16|amx|mmx", "".join(results + types)) or 'LLVMName = ""' not in body:
            continue
        if re.search("gather|scatter", name):
            types[2] = f"index {types[2]}"
        for _ in range((4 * variants if "str" in name else variants) if immediates else 1):
            parameters = [
                f"{type_}={_immediate(name, at == len(types) - 1, random)}" if at in immediates else type_
                for at, type_ in enumerate(types)
            ]
            yield name, function(name, results, parameters)
    for name in ("llvm.x86.avx512.mask.compress", "llvm.x86.avx512.mask.expand"):
        for type_ in ("v16i8", "v16i16", "v4f32", "v8i64"):
            yield name, function(name, [type_], [type_, type_, re.sub(r"[if]\d+", "i1", type_)])
    for name in ("llvm.x86.avx512.sitofp.round", "llvm.x86.avx512.uitofp.round"):
        yield name, function(name, ["v8f32"], ["v8i64", "i32=4"])


_INTEGERS, _NARROW, _FLOAT_VECTORS = "v16i8 v4i16 v4i32 v2i64", "v8i8 v8i16 v4i32", "v4f16 v4f32 v2f64"
_SHIFTS = "sshl ushl srshl urshl sqshl uqshl sqrshl uqrshl"
_NEON = (  # names, types and a signature, in which T is the type, W is wider, L is long, I is integers and E is a lane
    ("sqadd uqadd sqsub uqsub suqadd usqadd", f"{_INTEGERS} i32 v1i64", "T T T"),
    (_SHIFTS, f"{_INTEGERS} i64 v1i64", "T T T"),
    (_SHIFTS, "v8i16", "T T T=3|T T T=-5|T T T=-16|T T T=-17|T T T=128|T T T=16"),
    ("sabd uabd shadd uhadd srhadd urhadd shsub uhsub smin smax umin umax sminp smaxp uminp umaxp", _NARROW, "T T T"),
    ("addp", _INTEGERS, "T T T"),
    ("abs sqabs sqneg", f"{_INTEGERS} i64", "T T"),
    ("cls", _NARROW, "T T"),
    ("pmul", "v16i8", "T T T"),
    ("pmull", "v8i8", "W T T"),
    ("pmull64", "i64", "v16i8 T T"),
    ("sqdmulh sqrdmulh", "v8i16 v2i32 i32", "T T T"),
    ("sqdmulh", "v8i16", "T T T=20091|T T T=-20091|T T T=-32768|T T T=77|T T T=-16384"),
    ("sqdmulh.lane sqrdmulh.lane", "v8i16", "T T v4i16 i32=3"),
    ("sqdmulh.laneq sqrdmulh.laneq", "v2i32", "T T v4i32 i32=2"),
    ("sqrdmlah sqrdmlsh", "v8i16 v2i32 i32", "T T T T"),
    ("smull umull sqdmull", "v4i16 v2i32", "W T T"),
    ("sqdmulls.scalar", "i32", "W T T"),
    ("sqshlu", _INTEGERS, "T T T=3"),
    ("vsli vsri", _INTEGERS, "T T T i32=3"),
    ("vsri", "v8i8", "T T T i32=8"),
    ("sqxtn uqxtn sqxtun", "v8i8 v4i16 v2i32", "T W"),
    ("scalar.sqxtn scalar.uqxtn scalar.sqxtun", "i32", "T W"),
    ("rshrn sqshrn uqshrn sqshrun sqrshrn uqrshrn sqrshrun", "v8i8 v2i32", "T W i32=1|T W i32=8"),
    ("sqshrn uqrshrn sqrshrun", "i32", "T W i32=9"),
    ("addhn subhn raddhn rsubhn", "v8i8 v2i32", "T W W"),
    ("saddlp uaddlp", f"{_NARROW} v2i32", "L T"),
    ("saddv uaddv sminv smaxv uminv umaxv", f"{_NARROW} v2i32", "i32 T"),
    ("saddlv uaddlv", "v16i8 v4i16", "i32 T"),
    ("saddlv uaddlv", "v4i32", "i64 T"),
    ("sdot udot usdot smmla ummla usmmla", "v4i32", "T T v16i8 v16i8"),
    ("sdot udot usdot", "v2i32", "T T v8i8 v8i8"),
    *((f"tbl{count}", "v8i8 v16i8", f"T {'v16i8 ' * count}T") for count in range(1, 5)),
    *((f"tbx{count}", "v8i8 v16i8", f"T T {'v16i8 ' * count}T") for count in range(1, 5)),
    ("fmin fmax fminnm fmaxnm fabd fmulx frecps frsqrts", _FLOAT_VECTORS, "T T T"),
    ("faddp fminp fmaxp fminnmp fmaxnmp vcadd.rot90 vcadd.rot270", _FLOAT_VECTORS, "T T T"),
    ("fmulx frecps frsqrts", "f32", "T T T"),
    ("vcmla.rot0 vcmla.rot90 vcmla.rot180 vcmla.rot270", "v4f32", "T T T T"),
    ("faddv fminv fmaxv fminnmv fmaxnmv", "v2f32 v4f32 v2f64", "E T"),
    ("facge facgt", f"{_FLOAT_VECTORS} f32", "I T T"),
    (" ".join(f"fcvt{mode}{sign}" for mode in "anmpz" for sign in "su"), f"{_FLOAT_VECTORS} f32", "I T"),
    ("vcvtfp2fxs vcvtfp2fxu", f"{_FLOAT_VECTORS} f32", "I T i32=16"),
    ("vcvtfxs2fp vcvtfxu2fp", f"{_FLOAT_VECTORS} f32", "T I i32=16"),
    ("vcvtfp2hf", "v4f32", "v4i16 T"),
    ("vcvthf2fp", "v4f32", "T v4i16"),
    ("fcvtxn", "v2f32", "T v2f64"),
    ("frint32x frint32z frint64x frint64z", "v4f32 v2f64", "T T"),
    ("fmlal fmlal2 fmlsl fmlsl2", "v4f32", "T T v8f16 v8f16"),
    *((f"ld{n} ld1x{n} ld{n}r", "v8i8 v8i16 v2f64", f"{','.join('T' * n)} ptr") for n in (2, 3, 4)),
    *((f"ld{n}lane", "v8i16 v2f32", f"{','.join('T' * n)} {'T ' * n}i64=1 ptr") for n in (2, 3, 4)),
    *((f"st{n} st1x{n}", "v8i8 v8i16 v2f64", f", {'T ' * n}ptr") for n in (2, 3, 4)),
    *((f"st{n}lane", "v8i16 v2f32", f", {'T ' * n}i64=1 ptr") for n in (2, 3, 4)),
)
_BESIDE_NEON = (
    ("sisd.fabd", "f32", "T T T"),
    ("sisd.fcvtxn", "f32", "T f64"),
    ("frint32x frint64z", "f64", "T T"),
    ("cls", "i32", "T T"),
    ("cls64", "i64", "i32 T"),
    ("crc32b crc32h crc32w crc32cb crc32ch crc32cw", "i32", "T T T"),
    ("crc32x crc32cx", "i32", "T T i64"),
    ("crypto.eor3u crypto.eor3s crypto.bcaxu crypto.bcaxs", "v2i64", "T T T T"),
    ("crypto.rax1", "v2i64", "T T T"),
    ("crypto.xar", "v2i64", "T T T i64=13"),
)


def neon_calls():
    for prefix, table in (("llvm.aarch64.neon.", _NEON), ("llvm.aarch64.", _BESIDE_NEON)):
        for names, types, signatures in table:
            for type_ in types.split():
                shape, lanes, kind, bits = re.fullmatch(r"(v(\d+))?([if])(\d+)", type_).groups("")
                wider = f"{kind}{2 * int(bits)}"
                letters = {"T": type_, "W": shape + wider, "I": f"{shape}i{bits}", "E": kind + bits}
                letters["L"] = f"v{int(lanes or 0) // 2}{wider}"
                for signature in signatures.split("|"):
                    results, *parameters = signature.translate(str.maketrans(letters)).split()
                    for name in names.split():
                        yield prefix + name, function(prefix + name, re.findall(r"\w+", results), parameters)
