"""How a profile's assembly is built and run."""

from collections.abc import Callable
from dataclasses import dataclass

from support.tools import tool


@dataclass(frozen=True)
class Machine:
    triple: str
    options: tuple = ()  # for llc and llvm-mc
    runners: tuple = ()  # pairs of vscale and the command that runs an executable; a GPU has none
    system_call: tuple = ()  # the instruction, its constraints, and the numbers of write and exit
    workaround: Callable = str  # changes assembly that the emulator has a fault on
    widens_halves: bool = False  # 16-bit floats are passed as f32, which does not keep a NaN's bits

    @property
    def architecture(self):
        return self.triple.split("-")[0]

    def assemble(self, assembly, output):
        if self.architecture == "nvptx64":
            source = output.with_suffix(".ptx")
            source.write_text(assembly)
            tool("ptxas", *self.options, "-c", source, "-o", output)
        else:
            options = f"-triple={self.triple}", *self.options, "-filetype=obj"
            tool("llvm-mc-22", *options, "-o", output, stdin=self.workaround(assembly).encode())
        return output
