"""Every shuffle decoder is compared with the processor, at every width and for every immediate."""

from random import Random

import pytest

from eqsel import UNDEF_LANE, ZERO_LANE, EqselError
from eqsel.cli import main
from eqsel.targets.x86.decoders import DECODERS
from eqsel.targets.x86.decoding import decode
from eqsel.targets.x86.encodings import legacy_line
from eqsel.targets.x86.registers import VIEWS

from support.machines import MACHINES
from support.tools import tool

PROFILE_OF = {"": "x86-64-v3", "avx2": "x86-64-v3", "avx512": "x86-64-v4", "avx512vbmi": "icelake-server"}
SOURCES = bytes(range(1, 65)), bytes(range(101, 165))


def _operands(decoder, width):
    """Registers 1 and 2 hold the sources, and register 3 the control."""
    d, a, b, c = (
        f"{VIEWS[bits]}mm{number}" for number, bits in enumerate([*decoder.registers(width), width, width][:4])
    )
    if not decoder.by_vector:
        return [d, a, b][: decoder.sources + 1]
    by_prefix = {
        "vpermt2": [a, c, b],
        "vpermi2": [c, a, b],
        "vpblendv": [d, a, b, c],
        "vpshufb": [d, a, c],
        "vpermil": [d, a, c],
    }
    return next((each for prefix, each in by_prefix.items() if decoder.mnemonic.startswith(prefix)), [d, c, a])


def _cases(decoder, width, random):
    """Each is a line, its control, and the mask that it should have."""
    line, lanes = f"{decoder.mnemonic} {', '.join(_operands(decoder, width))}", width // decoder.bits
    for _ in range(32 * decoder.by_vector):
        control = [random.getrandbits(decoder.bits) for _ in range(lanes)]
        content = b"".join(each.to_bytes(decoder.bits // 8, "little") for each in control)
        yield line, content, decode(decoder.mnemonic, control=control, width=width).mask
    for immediate in range(0, 256, decoder.immediates.step) if decoder.immediates else ():
        yield f"{line}, {immediate}", b"", decode(decoder.mnemonic, immediate, width=width).mask
    if not decoder.by_vector and not decoder.immediates:
        yield line, b"", decode(decoder.mnemonic, width=width).mask


def _wanted(mask, size, lanes):
    picked = [
        bytes(size) if each == ZERO_LANE else SOURCES[each // lanes][each % lanes * size :][:size] for each in mask
    ]
    return b"".join(picked)


def _run(machine, trials, folder):
    """Each trial is some lines, a width and a control. Gives the register that each trial's last line writes."""
    text, data = [".intel_syntax noprefix", ".globl _start", "_start:"], [*SOURCES]
    for place, (lines, width, control) in enumerate(trials):
        data += [control.ljust(64, b"\0")] * bool(control)
        starts = {1: 0, 2: 64, 3: 64 * (len(data) - 1)}
        text += [f"vmovups {VIEWS[width]}mm{number}, [rip + data + {start}]" for number, start in starts.items()]
        text += [*lines, f"vmovups [rip + out + {64 * place}], {lines[-1].split()[1].rstrip(',')}"]
    text += ["mov eax, 1", "mov edi, 1", "lea rsi, [rip + out]", f"mov edx, {64 * len(trials)}", "syscall"]
    text += ["mov eax, 60", "xor edi, edi", "syscall", f".lcomm out, {64 * len(trials)}", "data:"]
    text += [f".byte {', '.join(map(str, each))}" for each in data]
    tool("ld.lld-22", machine.assemble("\n".join(text), folder / "shuffles.o"), "-o", folder / "shuffles")
    output = tool(*machine.runners[0][1], folder / "shuffles")
    return [output[start : start + 64] for start in range(0, len(output), 64)]


@pytest.mark.parametrize("profile", sorted(set(PROFILE_OF.values())))
def test_decoders_agree_with_the_processor(profile, tmp_path):
    if not MACHINES[profile].runners:
        pytest.skip(f"this processor cannot run {profile}")
    random, trials, wanted = Random(0), [], []
    for decoder in DECODERS:
        for width, feature in decoder.widths.items():
            for line, control, mask in _cases(decoder, width, random) if PROFILE_OF[feature] == profile else ():
                encodings = [[line]]
                if not feature and "blendv" not in line:  # SSE overwrites its first source
                    encodings.append(["movaps xmm0, xmm1", legacy_line(line)[0]])
                trials += [(each, width, control) for each in encodings]
                wanted += [_wanted(mask, decoder.bits // 8, width // decoder.bits)] * len(encodings)
    for trial, got, expected in zip(trials, _run(MACHINES[profile], trials, tmp_path), wanted, strict=True):
        assert got[: len(expected)] == expected, trial


def test_a_control_lane_may_be_undefined():
    assert decode("vpermilpd", control=[2, None]).mask == (1, UNDEF_LANE)
    assert str(decode("vpermilps", control=[3, None, 0, 1])) == "xmm0 = xmm1[3,u,0,1]"


def test_decode_command(capsys):
    assert main(["decode", "insertps", "0xf4"]) == 0
    assert main(["decode", "vperm2f128", "0x83", "--width", "256"]) == 0
    assert capsys.readouterr().out == "xmm0 = xmm1[0,1],zero,xmm2[3]\nymm0 = ymm2[2,3],zero,zero\n"


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        (["pshufx", 1], {}, "did you mean"),
        (["pshufd"], {}, "takes an immediate"),
        (["pshufd", 256], {}, "from 0 to 255"),
        (["movhlps", 1], {}, "no immediate"),
        (["psllq", 3], {}, "whole bytes"),
        (["vpermq", 1], {}, "widths of 256, 512"),
        (["pshufb"], {}, "takes a control vector"),
        (["pshufb"], {"control": [0]}, "16 control lanes"),
    ],
)
def test_bad_questions_are_refused(arguments, options, reason):
    with pytest.raises(EqselError, match=reason):
        decode(*arguments, **options)
