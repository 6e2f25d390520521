"""Damaged input to each parser gives an answer or an EqselError, and nothing else."""

import re
from contextlib import suppress
from functools import cache
from random import Random

import pytest
from execution.test_verify_assembly import MIXED, READABLE
from hypothesis import settings

from eqsel import EqselError, from_text, optimize, read_llvm, to_text
from eqsel.targets import find_target
from eqsel.verify.listing import Listing

from support.paths import ROOT
from support.tools import tool

KERNELS = ROOT / "benchmarks" / "kernels"
ROUNDS = settings().max_examples
_WORDS = [
    "0",
    "1",
    "-1",
    "7",
    "64",
    "129",
    "4097",
    "9" * 30,
    "1e999",
    "0x",
    "undef",
    "poison",
    "i1",
    "i65",
    "ptr",
    "half",
]
_WORDS += [
    "None",
    "[]",
    "()",
    "''",
    "\n",
    "é",
    "\\",
    '"',
    "{",
    "<",
    "vscale x 2",
    "nsw",
    "exact",
    "fast",
    "zeroinitializer",
]


@cache
def _shape(token):
    return re.sub(r"[a-z]+|\d+", "", token), token[0].isdigit()


def damaged(text, random):
    """One word is changed wherever it stands, which often leaves the text well formed; or one token is."""
    tokens = re.findall(r"[\w.%@$]+|\s+|.", text)
    for _ in range(random.choice((1, 1, 2))):
        at = random.choice([place for place, each in enumerate(tokens) if not each.isspace()])
        alike = [each for each in (*tokens, *_WORDS) if _shape(each) == _shape(tokens[at])]
        new = random.choice(alike if random.randrange(4) else [*_WORDS, " "])
        tokens = [new if place == at or (each == tokens[at] and at % 2) else each for place, each in enumerate(tokens)]
    return "".join(tokens)


@cache
def functions():
    texts = (
        each for path in sorted(KERNELS.rglob("*.ll")) for each in re.findall(r"(?s)define .*?\n}", path.read_text())
    )
    return [each for each in texts if each.count("\n") < 16]


def test_llvm_text():
    random, compiled = Random(0), 0
    for _ in range(ROUNDS):
        with suppress(EqselError):
            for function in read_llvm(damaged(random.choice(functions()), random)).values():
                optimize(function, random.choice(("x86-64-v3", "gfx1100")), effort="quick").assembly()
                compiled += 1
    assert compiled > ROUNDS // 40


def test_llvm_bitcode():
    random, whole, refused = Random(0), tool("llvm-as-22", stdin=MIXED.encode()), 0
    for _ in range(ROUNDS):
        changed = bytearray(whole)
        changed[random.randrange(4, len(whole))] ^= 1 << random.randrange(8)
        try:
            list(read_llvm(bytes(changed)).values())
        except EqselError:
            refused += 1
    assert 0 < refused < ROUNDS


def test_the_text_form():
    random, texts, read = Random(0), [], 0
    for source in functions():
        with suppress(EqselError):
            texts += [to_text(*each.results) for each in read_llvm(source).values()]
    for _ in range(10 * ROUNDS):
        with suppress(EqselError):
            terms = from_text(damaged(random.choice(texts), random))
            assert from_text(to_text(*terms)) == terms
            read += 1
    assert read > ROUNDS // 2


@pytest.mark.parametrize("profile", READABLE)
def test_assembly(profile):
    random, assembly = Random(0), optimize(read_llvm(MIXED)["f"], profile).assembly()
    verdicts = {
        Listing(MIXED, damaged(assembly, random), profile).verify("f", seconds=0.05).status for _ in range(ROUNDS // 4)
    }
    assert "unknown" in verdicts


@pytest.mark.parametrize(
    ("profile", "line"),
    [
        ("sm_90", "ld.b32 %q1, [%rd1]"),
        ("sm_90", "ld.b99999999999 %r1, [%rd1]"),
        ("aarch64", "bfi x0, x1, #1, #99999999999"),
        ("aarch64", "mov v0.99999999999b, v1.99999999999b"),
        ("x86-64-v4", "vpaddd (%rdi){1to99999999999}, %zmm0, %zmm0"),
    ],
)
def test_lines_that_no_assembler_takes_are_unknown(profile, line):
    assembly = f".func f() {{ {line}; ret; }}" if profile == "sm_90" else f"f: {line}; ret"
    assert line in Listing("define void @f() { ret void }", assembly, profile).verify("f").reason


def test_target_names():
    random = Random(0)
    for name in ("x86-64-v3+gfni-bmi2", "riscv64+zvbb", "x86_64-unknown-linux-gnu", "sm_90") * (ROUNDS // 4):
        with suppress(EqselError):
            assert find_target(damaged(name, random)).name
