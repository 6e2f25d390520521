"""Runs llvmlite's code generator. LLVM ends the process on what it cannot compile, so it runs in another."""

import faulthandler
import os
import re
import sys
from collections.abc import Collection, Sequence
from multiprocessing import get_context
from multiprocessing.connection import Connection
from tempfile import NamedTemporaryFile
from typing import Any

from eqsel.targets.toolchain import Toolchain
from eqsel.terms import UnsupportedError

from .editing import with_only


def machine(toolchain: Toolchain, **options: object) -> Any:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    settings = {"cpu": toolchain.cpu, "features": ",".join(toolchain.features), "abiname": toolchain.abi}
    return binding.Target.from_triple(toolchain.triple).create_target_machine(opt=3, **settings, **options)


def _assembly(text: str, toolchain: Toolchain, names: Collection[str], optimises: bool) -> str:
    from llvmlite import binding

    binding.set_option("eqsel", "-x86-asm-syntax=intel")
    generator, module = machine(toolchain, codemodel="default", reloc="pic"), binding.parse_assembly(text)
    module.triple, module.data_layout = toolchain.triple, str(generator.target_data)
    for number, name in enumerate(names):
        function = next(each for each in module.functions if each.name.removeprefix("\1") == name)
        function.name, function.linkage = f"eqsel_function{number}", "external"
        for place, block in enumerate(function.blocks):
            block.name = f"eqsel_block{place}_"
    if optimises:
        passes = binding.create_pass_builder(generator, binding.create_pipeline_tuning_options(3))
        passes.getModulePassManager().run(module, passes)
    generator.set_asm_verbosity(True)
    assembly: str = generator.emit_assembly(module)
    return assembly


def _serve(answer: Connection, errors: str, *task: Any) -> None:
    faulthandler.disable()
    os.dup2(os.open(errors, os.O_WRONLY), 2)
    answer.send(_assembly(*task))


def compiled(module: str, toolchain: Toolchain, names: Collection[str], *, optimises: bool = False) -> dict[str, str]:
    """The assembly of some functions. Comments number the IR's blocks as `eqsel_block0_`, and give loops' depths."""
    context = get_context("fork") if sys.platform == "linux" else get_context("spawn")
    answer, answering = context.Pipe(duplex=False)
    with NamedTemporaryFile("r", errors="replace") as errors, answer:
        task = with_only(module, names), toolchain, list(names), optimises
        process = context.Process(target=_serve, args=(answering, errors.name, *task))
        process.start()
        answering.close()
        try:
            assembly = answer.recv()
        except EOFError:
            reason = re.search(r"(?i)error: *(.*)", errors.read())
            raise UnsupportedError(f"LLVM cannot compile it: {reason[1] if reason else 'it crashed'}") from None
        finally:
            process.join()
    found = dict(re.findall(r"(?s)-- Begin function eqsel_function(\d+)\n(.*?)-- End function", assembly))
    return {name: found[str(number)] for number, name in enumerate(names)}


def each_compiled(
    module: str, toolchain: Toolchain, names: Sequence[str], *, optimises: bool = False
) -> dict[str, str | UnsupportedError]:
    """So that one function on which LLVM fails does not take the others with it."""
    try:
        return {**compiled(module, toolchain, names, optimises=optimises)} if names else {}
    except UnsupportedError as error:
        if not (half := len(names) // 2):
            return {names[0]: error}
        first, second = (
            each_compiled(module, toolchain, each, optimises=optimises) for each in (names[:half], names[half:])
        )
        return first | second
