"""A RISC-V core that has Zbkb's `pack`, and a multiplier that is as quick as an adder."""

from eqsel import i64, optimize, var
from eqsel.targets.custom import Timing, extend
from eqsel.targets.riscv.registers import define

a, b = var("a", i64), var("b", i64)

TARGET = extend(
    "riscv64",
    "my-core",
    instructions=[define("pack $d, $a, $b", a & 0xFFFFFFFF | b << 32)],
    costs={"pack": "add a0, a1, a2", "mul*": Timing(latency=1, cycles=0.25, unit="multiplier")},
    directive=".option arch, +zbkb",
)

if __name__ == "__main__":
    for term in (b << 32 | a & 0xFFFFFFFF, a * 100):
        print(optimize(term, "riscv64"), optimize(term, TARGET), sep="\n")
