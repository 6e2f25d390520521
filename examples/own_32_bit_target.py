"""A 32-bit machine with loads and stores. eqsel adds arithmetic on 8, 16 and 64 bits, and on vectors."""

from eqsel import (
    ashr,
    eq,
    i1,
    i8,
    i16,
    i32,
    i64,
    load,
    lshr,
    memory,
    optimize,
    ptr,
    select,
    sext,
    shl,
    slt,
    store,
    ult,
    var,
    zext,
)
from eqsel.targets.custom import Registers, Timing, address, operands, signed_between, small_target

registers = Registers(
    names=[f"r{number}" for number in range(16)],
    arguments=[f"r{number}" for number in range(8)],
    move="$to = $source",
    ret="jumpr lr",
    spill="memw(sp - $offset) = $source",
    reload="$to = memw(sp - $offset)",
)
define = registers.define
(a, b, p, k), (c, e) = operands(i32, "abpk"), operands(i1, "ce")
ANY, SHORT = signed_between(-(2**31), 2**31 - 1), signed_between(-2048, 2047)
ARITHMETIC = {"add": a + b, "sub": a - b, "and": a & b, "or": a | b, "xor": a ^ b, "mpyi": a * b}
SHIFTS = {"asl": shl(a, b), "lsr": lshr(a, b), "asr": ashr(a, b)}
COMPARISONS = {"cmpeq": eq(a, b), "cmplt": slt(a, b), "cmpltu": ult(a, b)}

instructions = [
    define("$d = movi($a)", a, a=ANY),
    *(define(f"$d = {name}($a,$b)", meaning) for name, meaning in (ARITHMETIC | SHIFTS | COMPARISONS).items()),
    *(define(f"$d = {name}($a,#$b)", meaning, b=SHORT) for name, meaning in (ARITHMETIC | SHIFTS).items()),
    define("$d = mux($c,$a,$b)", select(c, a, b)),
    define("$d = xor($c,#1)", ~c),
    define("$d = and($c,$e)", c & e),
    define("$d = or($c,$e)", c | e),
    define("", zext(c, i32)),  # A truth is 0 or 1, so this takes no instruction.
]
for letter, type_ in (("b", i8), ("h", i16)):
    instructions.append(define(f"$d = zxt{letter}($a)", zext(var("a", type_), i32)))
    instructions.append(define(f"$d = sxt{letter}($a)", sext(var("a", type_), i32)))
for text, place, forms in (("$p", address(p), {}), ("$p+#$k", address(p + k), {"k": SHORT})):
    instructions.append(define(f"$d = memw({text})", load(memory, place, i32), **forms))
    instructions.append(define(f"memw({text}) = $a", store(memory, place, a), **forms))
    for letter, type_ in (("b", i8), ("h", i16)):
        instructions.append(define(f"$d = mem{letter}({text})", sext(load(memory, place, type_), i32), **forms))
        instructions.append(define(f"$d = memu{letter}({text})", zext(load(memory, place, type_), i32), **forms))
        instructions.append(define(f"mem{letter}({text}) = $a", store(memory, place, var("a", type_)), **forms))

TARGET = small_target("tiny32", registers, instructions, costs={"mpyi": Timing(latency=3)})

if __name__ == "__main__":
    program = optimize(var("x", i64) + sext(load(memory, var("p", ptr), i16), i64), TARGET)
    print(program.assembly("accumulate"), program.verify(), sep="")
