"""The GPUs' instructions against their makers' word: AMD's pseudocode, and the constants that ptxas folds."""

import math
import re
from random import Random

import pytest
from test_instructions import _constants, _new_in, _one_of_each_kind, _programs

from eqsel import Term, from_bits, mem
from eqsel.rules.lower.packed32.vectors import word_of
from eqsel.targets import find_target
from eqsel.targets.amdgpu import registers as amd
from eqsel.targets.nvptx.costs import _sections
from eqsel.targets.nvptx.registers import PREFIXES
from eqsel.terms import ieee, integer
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.term import walk

from support import amd_pseudocode
from support.differential import _blurred, _trials, random_lane
from support.tools import tool

_PLAIN = re.compile(r"(v_\w+) ((?:(?:\$\w+(?::[l0])?|null|-?\w+)(?:, |$))+?)(?: ?neg_lo:\[(\d),(\d),0\])?$")
_IN_PROSE = r"v_(fma_mix|cvt_(pk|[iu]\d+_f)|rcp|rsq|sqrt|exp|log|ldexp|rndne|dot2)"
"""What these do is not all in their pseudocode."""


def _inputs(instruction, random):
    """A constant for each operand that meets the instruction's condition, if one turns up."""
    encoders, variables = dict(instruction.immediates), [each.variable for each in instruction.operands]
    encodable = {
        x: [k for k in _constants(x.type, random) if form.encode(k) is not None] for x, form in encoders.items()
    }
    for _ in range(300 * all(encodable.values())):
        values = {
            x: random.choice(encodable[x])
            if x in encoders
            else from_bits([random_lane(x.type, random) for _ in range(x.type.count)], x.type)
            for x in variables
        }
        if instruction.when is None or all(_evaluated(instruction.when, values)):
            yield values


def _evaluated(term, values):
    return evaluate_bits([term], {x: k.attrs * (x.type.count // len(k.attrs)) for x, k in values.items()}, 1)[0]


def _source(word, instruction, values, random):
    """What a source's register holds, with junk where its form allows that."""
    if not word.startswith("$"):
        return int(word, 0) % (1 << 64)
    operand = next(each for each in instruction.operands if each.variable.name == word[1:].partition(":")[0])
    constant, form, size = values[operand.variable], operand.form, operand.variable.type.size
    if operand.variable in dict(instruction.immediates):
        return int(form.encode(constant), 0) % (1 << 64) << 32 * (constant.type.is_float and size == 64)
    bits = word_of(constant) ^ (form is amd.NEGATED) << size - 1
    return bits << 16 | random.getrandbits(16) if form is amd.HIGH else bits | random.getrandbits(32) >> size << size


def _by_pseudocode(instruction, values, random):
    opcode, words, *signs = _PLAIN.fullmatch(instruction.syntax.replace(" neg_lo", ", neg_lo")).groups()
    sources = [each for each in words.split(", ")[1:] if each not in ("", "null", "$flag", "$on")]
    on = next((constant.value for each, constant in values.items() if each.name == "on"), 0)
    bits = [_source(each, instruction, values, random) for each in sources]
    after = amd_pseudocode.run(opcode, bits, VCC=on, NEG=int(signs[0] or 0) + 2 * int(signs[1] or 0))
    return after["D0"], after["VCC"]


def _is_plain(instruction):
    """One instruction that writes a whole result, with no modifier that the pseudocode leaves out."""
    syntax = instruction.syntax.replace(" neg_lo", ", neg_lo")
    return _PLAIN.fullmatch(syntax) and not re.match(_IN_PROSE, syntax) and not instruction.tied


def test_rdna3_instructions_do_what_amds_pseudocode_says():
    pytest.importorskip("tinygrad")
    random, checked, wrong = Random(0), set(), {}
    for instruction in filter(_is_plain, _new_in("gfx1100")):
        for values, _ in zip(_inputs(instruction, random), range(20), strict=False):
            checked.add(instruction.syntax.split()[0])
            for output, bits in zip(instruction.outputs, _by_pseudocode(instruction, values, random), strict=False):
                t, bits = output.type, bits >> 16 * (output.form is amd.HIGH)
                got = [bits >> at * t.bits & t.max_unsigned for at in range(t.count)]
                if list(_blurred(got, t)) != list(_blurred(_evaluated(output.meaning, values), t)):
                    wrong[instruction.syntax] = f"{output.meaning} on {values}: {got}"
    assert not wrong
    assert len(checked) > 180


def _kernel(name, program, inputs, wanted):
    """The function's body on constants. It traps unless the result is the wanted one."""
    widths = {prefix: kind for kind, prefix in PREFIXES.items()}

    def constant(found):
        sign, bits, prefix, number, place = found.groups()
        value = inputs[program.function.parameters[int(place)].variable][0] % (1 << int(bits))
        return f"mov.{widths[prefix]} %{prefix}{number}, {integer(int(bits)).signed(value) if sign == 's' else value}"

    def test(found):
        register, kind, mask = found[1], widths[found[2]], program.function.results[0].type.max_unsigned
        return f"and.{kind} {register}, {register}, {mask}; setp.ne.{kind} %wrong, {register}, {wanted}; @%wrong trap"

    body = program.definition().partition("{")[2]
    whole = r"{ .reg .b32 %r999; ld.param.b32 %r999, \2; mov.b32 \1, %r999; }"
    body = re.sub(r"ld\.param\.v2\.b16 (\{.*\}), (\[.*\]);", whole, body)
    joined = r"{ .reg .b32 %r999; mov.b32 %r999, \2; st.param.b32 \1, %r999; }"
    body = re.sub(r"st\.param\.v2\.b16 (\[.*\]), (\{.*\});", joined, body)
    body = re.sub(r"ld\.param\.(\w)(\d+) %([a-z]+)(\d+), \[param_(\d+)\+0\]", constant, body)
    body = re.sub(r"st\.param\.\w+ \[func_retval0\+0\], (%([a-z]+)\d+)", test, body)
    return f".visible .entry {name}() {{ .reg .pred %wrong; {body}"


def _is_of_scalars(program):
    terms = [*program.function.results, *(each.variable for each in program.function.parameters)]
    are_words = not any(each.type.lanes or (each.type.is_float and each.type.bits == 16) for each in terms)
    return are_words and all(each.type is not mem for each in walk(terms))


def _has_an_open_nan(program, inputs):
    made = [each for each in walk(program.function.results) if each.type.is_float and each.args]
    values = zip(made, evaluate_bits(made, inputs, 1), strict=True)
    return any(math.isnan(ieee.decode(each.type, lane)) for each, lanes in values for lane in lanes)


def test_ptx_instructions_do_what_ptxas_folds_them_to(tmp_path):
    target, random, cases = find_target("sm_90"), Random(0), {}
    instructions = [x for x in _one_of_each_kind(_new_in("sm_90")) if isinstance(x.outputs[0].meaning, Term)]
    programs = filter(_is_of_scalars, (p for each in instructions for p in _programs(each, 0, target, random)[:1]))
    for index, program in enumerate(programs):
        for trial, (inputs, ((wanted,),)) in enumerate(_trials(program, 1, 3)):
            if not _has_an_open_nan(program, inputs):
                cases[f"f{index}_{trial}"] = program, inputs, wanted
    first = next(iter(cases))
    program, inputs, wanted = cases[first]
    cases[f"{first}_wrong"] = program, inputs, wanted ^ 1
    texts = [".visible .entry right() { ret; }", *(_kernel(name, *case) for name, case in cases.items())]
    (tmp_path / "a.ptx").write_text(target.convention.file(texts))
    tool("ptxas", "-arch=sm_90", tmp_path / "a.ptx", "-o", tmp_path / "a.cubin")
    code = dict(_sections((tmp_path / "a.cubin").read_bytes()))
    trapping = [name for name in cases if code[f".text.{name}"] == code[f".text.{first}_wrong"]]
    assert {name: cases[name] for name in trapping[:-1]} == {}
    agreed = {id(cases[name][0]) for name in cases if code[f".text.{name}"] == code[".text.right"]}
    assert len(agreed) > 200
