"""Runs llvmlite's code generator. LLVM ends the process on what it cannot compile, so it runs in another."""

import faulthandler
import os
import re
import sys
from collections.abc import Collection, Container, Sequence
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eqsel.targets.toolchain import Toolchain
from eqsel.terms import UnsupportedError

from ..ir.instruction import TOKEN
from ..ir.module import Definition, Module


def machine(toolchain: Toolchain, **options: object) -> Any:
    """Returns llvmlite's target machine for a toolchain, at the highest level of optimisation."""
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    settings = {"cpu": toolchain.cpu, "features": ",".join(toolchain.features), "abiname": toolchain.abi}
    return binding.Target.from_triple(toolchain.triple).create_target_machine(opt=3, **settings, **options)


def _without_assembly(line: str) -> str:
    """Empties the text of a call to inline assembly, as llvmlite reads only the host's."""
    start, keyword, rest = line.partition(" asm ")
    strings = [token for token in TOKEN.finditer(rest) if token[0][0] == '"']
    if not line.startswith("  ") or len(strings) < 2 or start.count('"') % 2:
        return line
    return f'{start}{keyword}{rest[: strings[0].start()]}""{rest[strings[0].end() :]}'


def with_only(module: Module, names: Container[str]) -> str:
    """Returns the module's text with the other functions emptied."""
    parts: list[str | Definition] = []
    for part in module.parts:
        if isinstance(part, str):
            if not part.startswith("module asm "):
                parts.append(part)
        elif part.name in names or part.name in module.with_addressed_blocks:
            parts.append(Definition(part.header, [_without_assembly(line) for line in part.lines]))
        else:
            parts.append(Definition(part.header, ["  unreachable"]))
    return str(Module(parts))


def _assembly(text: str, toolchain: Toolchain, names: Collection[str], optimises: bool) -> str:
    from llvmlite import binding

    binding.set_option("eqsel", "-x86-asm-syntax=intel")
    binding.set_option("eqsel", "-unroll-runtime=false")
    generator, module = machine(toolchain, codemodel="default", reloc="pic"), binding.parse_assembly(text)
    module.triple, module.data_layout = toolchain.triple, str(generator.target_data)
    numbers = {name: number for number, name in enumerate(names)}
    for function in module.functions:
        if function.is_declaration:
            continue
        function.linkage = "weak_any"  # Each is then kept, and none is inlined or trusted to be empty.
        if (number := numbers.get(function.name.removeprefix("\1"))) is not None:
            function.name = f"eqsel_function{number}"
            for place, block in enumerate(function.blocks):
                block.name = f"eqsel_block{place}_"
    if optimises:
        tuning = binding.create_pipeline_tuning_options(3)
        tuning.loop_vectorization = tuning.slp_vectorization = True
        passes = binding.create_pass_builder(generator, tuning)
        passes.getModulePassManager().run(module, passes)
    generator.set_asm_verbosity(True)
    assembly: str = generator.emit_assembly(module)
    return assembly


def _serve(answer: Connection, errors: Path, *task: Any) -> None:
    """Compiles in the child process, with LLVM's messages going to a file."""
    faulthandler.disable()
    os.dup2(os.open(errors, os.O_WRONLY), 2)
    answer.send(_assembly(*task))


def compiled(
    module: Module, toolchain: Toolchain, names: Collection[str], *, optimises: bool = False
) -> dict[str, str]:
    """Returns some functions' assembly. Comments number the blocks as `eqsel_block0_`, and give loops' depths."""
    context = get_context("fork") if sys.platform == "linux" else get_context("spawn")
    answer, answering = context.Pipe(duplex=False)
    with TemporaryDirectory() as folder, answer:
        errors = Path(folder) / "errors"
        errors.touch()
        task = with_only(module, set(names)), toolchain, list(names), optimises
        process = context.Process(target=_serve, args=(answering, errors, *task))
        process.start()
        answering.close()
        try:
            assembly = answer.recv()
        except EOFError:
            reason = re.search(r"(?i)error: *(.*)", errors.read_text(errors="replace"))
            raise UnsupportedError(f"LLVM cannot compile it: {reason[1] if reason else 'it crashed'}") from None
        finally:
            process.join()
    listings = dict(re.findall(r"(?s)-- Begin function eqsel_function(\d+)\n(.*?)-- End function", assembly))
    return {name: listings[str(number)] for number, name in enumerate(names)}


def each_compiled(
    module: Module, toolchain: Toolchain, names: Sequence[str], *, optimises: bool = False
) -> dict[str, str | UnsupportedError]:
    """Returns each function's assembly or error. If LLVM fails, it tries each half, so one failure spares the rest."""
    try:
        return {**compiled(module, toolchain, names, optimises=optimises)} if names else {}
    except UnsupportedError as error:
        if len(names) == 1:
            return {names[0]: error}
        half = len(names) // 2
        first = each_compiled(module, toolchain, names[:half], optimises=optimises)
        return first | each_compiled(module, toolchain, names[half:], optimises=optimises)
