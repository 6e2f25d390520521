"""Each mutant of llc's or eqsel's assembly that is proved assembles, and gives the right results when it is run.

EQSEL_MUTANT_ROUNDS multiplies the number of mutants.
"""

import os
import re
from random import Random

import pytest

from eqsel import optimize, read_llvm
from eqsel.verify.listing import AssemblyFile, Listing

from support.assembly_mutants import mutant
from support.differential import assert_right
from support.machines import MACHINES
from support.tools import tool

MUTANTS = 40 * int(os.environ.get("EQSEL_MUTANT_ROUNDS", "1"))
WORDS = ", ".join(f"i64 %{name}" for name in "abcdefghi")
SOURCES = {
    "constants": """define <4 x i32> @f(ptr %p, <4 x i32> %a) {
      %v = load <4 x i32>, ptr %p, align 4
      %s = shufflevector <4 x i32> %v, <4 x i32> %a, <4 x i32> <i32 1, i32 4, i32 3, i32 6>
      %r = add <4 x i32> %s, <i32 1000, i32 -7, i32 123456, i32 9>
      ret <4 x i32> %r
    }""",
    "stack": f"""define signext i16 @f({WORDS}) {{
      %x = trunc i64 %i to i16
      %less = icmp ult i64 %a, 1000
      %r = select i1 %less, i16 %x, i16 77
      ret i16 %r
    }}""",
    "floats": """define float @f(ptr %p, float %x, <8 x i8> %v) {
      %wide = zext <8 x i8> %v to <8 x i16>
      %shifted = shl <8 x i16> %wide, splat (i16 3)
      store <8 x i16> %shifted, ptr %p, align 2
      %r = fadd float %x, 0x3FF19999A0000000
      ret float %r
    }""",
}


def linked(texts, machine, folder):
    """Gives one object in which the function of each text has its own name."""
    objects = []
    for number, text in enumerate(texts):
        own = machine.assemble(re.sub(r"(?<![\w.])f(?![\w.])", f"f{number}", text), folder / f"{number}.o")
        tool("llvm-objcopy-22", f"--globalize-symbol=f{number}", own)
        objects.append(own)
    # A line that is never reached may name a symbol that another file would define.
    undefined = re.findall(r" U (\S+)", tool("llvm-nm-22", "-u", *objects).decode())
    tool("ld.lld-22", "-r", *objects, *(f"--defsym={name}=f0" for name in undefined), "-o", folder / "mutants.o")
    return folder / "mutants.o"


def proved_mutants(source, original, profile):
    listing, random, proved = Listing(source, original, profile), Random(0), [original]
    assert listing.verify("f"), original
    for text in dict.fromkeys(mutant(original, random) for _ in range(MUTANTS)):
        listing._file = AssemblyFile(text, listing.target, ["f"])
        if listing.verify("f", seconds=0.2):
            proved.append(text)
    assert len(proved) < MUTANTS * 0.8
    return proved


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("profile", ["x86-64-v2", "x86-64-v4", "aarch64", "riscv64"])
def test_a_mutant_that_is_proved_assembles_and_runs_right(profile, name):
    source, machine = SOURCES[name], MACHINES[profile]
    program = optimize(read_llvm(source)["f"], profile)
    options = f"-mtriple={machine.triple}", *machine.options, "--asm-verbose=false"
    options += ("-O0" if name == "stack" else "-O2", "--frame-pointer=all")
    originals = tool("llc-22", *options, stdin=source.encode()).decode(), program.assembly()
    texts = [text for original in originals for text in proved_mutants(source, original, profile)]
    assert_right([program] * len(texts), trials=4, build=lambda _, folder: linked(texts, machine, folder))
