"""Builds inline assembly as a user's compiler does, into functions that `assert_right` can call."""

from eqsel import mem, ptr
from eqsel.integrate import inline_asm as inline
from eqsel.integrate.inline_asm.c import c_type
from eqsel.integrate.inline_asm.passing import stored
from eqsel.targets.dialect import dialect_of
from eqsel.terms.llvm.printing import result_type, spelled

from support.machines import MACHINES
from support.tools import tool

OPTIONS = {
    "aarch64": ["-mcpu=neoverse-n1"],
    "aarch64-sve2": ["-march=armv9-a"],
    "riscv64": ["-march=rv64gcv_zba_zbb_zbs", "-mabi=lp64d"],
    "gfx1100": ["-mcpu=gfx1100", "-nogpulib"],
    "gfx600": ["-mcpu=gfx600", "-nogpulib", "--target=amdgcn-amd-amdhsa"],  # for PAL, clang fails on any function
}
_SUPPORT = """
void *memcpy(void *to, const void *from, unsigned long n) {
  for (volatile unsigned long i = 0; i < n; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}
void *memset(void *to, int byte, unsigned long n) {
  for (volatile unsigned long i = 0; i < n; i++) ((char *)to)[i] = byte;
  return to;
}
typedef uint32_t lanes __attribute__((vector_size(16)));
static volatile uint64_t number = 0x123456789;
static volatile lanes vector = {1, 2, 3, 4};
"""
_BYSTANDERS = range(26)


def text(named, language):
    target = next(iter(named.values())).target
    return inline.file(target, language, [inline.definition(each, language, name) for name, each in named.items()])


def _object(machine, module, output):
    options = f"-mtriple={machine.triple}", *(each.replace("-arch", "-mcpu") for each in machine.options)
    options += ("-mattr=+ptx80",) * (machine.architecture == "nvptx64")
    assembly = tool("llc-22", "-O2", *options, stdin=module.encode()).decode()
    return machine.assemble(assembly, output)


def with_llc(named, folder):
    return _object(MACHINES[next(iter(named.values())).target.name], text(named, "llvm"), folder / "callees.o")


def _types(function):
    return [each.variable.type for each in function.parameters], [r.type for r in function.results if r.type is not mem]


def _through_pointers(name, program):
    """Values live across the call in every register and in the red zone, and trap if one is changed."""
    dialect, (parameters, results) = dialect_of(program.target), _types(program.function)
    types = ["void *" if each is ptr else c_type(stored(each), dialect) for each in (*parameters, *results)]
    arguments = [f"*p{at}" for at in range(len(parameters))]
    places = [f"p{at}" for at in range(len(parameters), len(types))]
    call = f"{name}({', '.join(arguments + places * (len(places) > 1))});"
    return "\n".join(
        [
            f"void c_{name}({', '.join(f'{each} *p{at}' for at, each in enumerate(types)) or 'void'}) {{",
            "volatile uint64_t below[8] = {1, 2, 3, 4, 5, 6, 7, 8};",
            *(f"uint64_t w{n} = number; lanes v{n} = vector + {n};" for n in _BYSTANDERS),
            '__asm__ volatile("" ::: "memory");',
            f"*{places[0]} = {call}" if len(places) == 1 else call,
            '__asm__ volatile("" ::: "memory");',
            "uint64_t changed = 0; lanes differ = {0};",
            *(f"changed |= w{n} ^ number; differ |= (v{n} - {n}) ^ vector;" for n in _BYSTANDERS),
            "for (int i = 0; i < 8; i++) changed |= below[i] ^ (i + 1);",
            "if (changed | differ[0] | differ[1] | differ[2] | differ[3]) __builtin_trap();\n}",
        ]
    )


def _shim(name, function):
    """From LLVM's way of passing each type to a pointer to it."""
    (parameters, results), lines = _types(function), []
    for at, each in enumerate((*parameters, *results)):
        lines.append(f"%p{at} = alloca {spelled(stored(each))}, align {16 if each.scalable else 256}")
    for at, each in enumerate(parameters):
        kind = "ptrtoint" if each.element is ptr else "bitcast" if stored(each) is each else "zext"
        lines += [f"%s{at} = {kind} {spelled(each)} %a{at} to {spelled(stored(each))}"]
        lines += [f"store {spelled(stored(each))} %s{at}, ptr %p{at}"]
    pointers = [f"ptr %p{at}" for at in range(len(parameters) + len(results))]
    lines.append(f"call void @c_{name}({', '.join(pointers)})")
    whole, value = result_type(list(map(spelled, results))), "poison" * bool(results)
    for at, each in enumerate(results):
        kind = "inttoptr" if each.element is ptr else "bitcast" if stored(each) is each else "trunc"
        lines += [f"%l{at} = load {spelled(stored(each))}, ptr %p{len(parameters) + at}"]
        lines += [f"%t{at} = {kind} {spelled(stored(each))} %l{at} to {spelled(each)}"]
        lines += [f"%r{at} = insertvalue {whole} {value}, {spelled(each)} %t{at}, {at}"] * (len(results) > 1)
        value = f"%r{at}" if len(results) > 1 else f"%t{at}"
    taken = (f"{spelled(p.variable.type)} {p.extension or ''} %a{at}" for at, p in enumerate(function.parameters))
    head = f"define {function.extension or ''} {whole} @{name}({', '.join(taken)}) {{"
    return "\n".join([f"declare void @c_{name}({', '.join(pointers)})", head, *lines, f"ret {whole} {value}", "}"])


def c_compiler(compiler, profile):
    machine, options = MACHINES[profile], OPTIONS.get(profile, [f"-march={profile}"])
    if compiler == "gcc":
        return [f"{machine.triple}-gcc", *options]
    return ["clang-22", f"--target={machine.triple}", *options]


def with_c(compiler, *options):
    def build(named, folder):
        profile = next(iter(named.values())).target.name
        machine = MACHINES[profile]
        (folder / "kernels.h").write_text(text(named, "c"))
        if machine.architecture == "nvptx64":
            return _with_nvcc(named, profile, folder)
        source = "\n".join(['#include "kernels.h"', _SUPPORT, *(_through_pointers(*each) for each in named.items())])
        if machine.architecture == "amdgcn":
            source = "\n".join(['#include "kernels.h"', *(f"void *keep_{name} = {name};" for name in named)])
        command = *c_compiler(compiler, profile), "-O2", "-Wall", "-Werror", "-ffreestanding", "-fno-pic", *options
        command += "-fno-stack-protector", f"-I{folder}", "-xc", "-"
        if compiler == "clang" and machine.workaround is not str:
            machine.assemble(tool(*command, "-S", "-o-", stdin=source.encode()).decode(), folder / "c.o")
        else:
            tool(*command, "-c", "-o", folder / "c.o", stdin=source.encode())
        if machine.runners:
            shims = "\n".join(_shim(name, each.function) for name, each in named.items())
            tool("ld.lld-22", "-r", folder / "c.o", _object(machine, shims, folder / "shims.o"), "-o", folder / "all.o")
        return folder / "all.o"

    return build


def _with_nvcc(named, profile, folder):
    kernels = (_through_pointers(*each).replace("void c_", "__global__ void c_", 1) for each in named.items())
    calls = [
        "\n".join([*(line for line in each.split("\n") if f"f{at}(" in line), "}"]) for at, each in enumerate(kernels)
    ]
    (folder / "kernels.cu").write_text("\n".join(['#include "kernels.h"', *calls]))
    tool("nvcc", f"-arch={profile}", "-cubin", "-Werror=all-warnings", folder / "kernels.cu", "-o", folder / "out")
