"""Calls assembled functions from code that LLVM compiled, so that the calling convention is tested too."""

from functools import lru_cache

from eqsel import i8, mem, memory
from eqsel.terms.types import power_of_two_above

from support.tools import tool

ARENA = range(0x2000_0E00, 0x2000_1000)  # the only memory that functions may touch; the next page is unmapped
_SLOT = 64
_JUNK = 0x9E3779B97F4A7C15_F39CC0605CEDC835
_NAMES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}


def spelled(type_):
    element = str(type_.element)
    return str(type_).replace(element, _NAMES.get(element, element))


def _stored(type_):
    """Whole bytes for each lane, and room for junk above a narrow scalar."""
    return type_.with_bits(max(power_of_two_above(type_.bits), 8 if type_.lanes else 64)) if type_.is_int else type_


def _layout(types, vscale):
    offsets = [0]
    for each in types:
        offsets.append(offsets[-1] + -(-_stored(each).bits * each.count_at(vscale) // (8 * _SLOT)) * _SLOT)
    return offsets


def _value_types(function):
    return [each.type for each in function.results if each.type is not mem]


def _packed(function, inputs, vscale):
    variables = [each.variable for each in function.parameters]
    offsets, data = _layout([each.type for each in variables], vscale), b""
    for variable, end in zip(variables, offsets[1:], strict=True):
        stored = _stored(variable.type)
        for lane in inputs[variable]:
            data += ((lane | _JUNK << variable.type.bits) & stored.max_unsigned).to_bytes(stored.bits // 8, "little")
        data = data.ljust(end, b"\0")
    return data


@lru_cache(maxsize=4)
def image(state):
    return bytes(state[at] for at in ARENA)


def _wrapper(name, function, vscale):
    parameters, types = function.parameters, _value_types(function)
    offsets, places = _layout([each.variable.type for each in parameters], vscale), _layout(types, vscale)
    lines = [
        f"call void @llvm.memcpy.inline(ptr inttoptr (i64 {ARENA.start} to ptr), ptr %before, i64 {len(ARENA)}, i1 0)",
    ]
    declared = []
    for index, (parameter, offset) in enumerate(zip(parameters, offsets, strict=False)):
        type_, stored = parameter.variable.type, _stored(parameter.variable.type)
        declared.append(f"{spelled(type_)} {parameter.extension or ''}")
        lines += [
            f"%p{index} = getelementptr i8, ptr %in, i64 {offset}",
            f"%w{index} = load volatile {spelled(stored)}, ptr %p{index}, align {_SLOT}",
            f"%a{index} = {'bitcast' if stored is type_ else 'trunc'} {spelled(stored)} %w{index} to {spelled(type_)}",
        ]
    result = spelled(types[0]) if len(types) == 1 else f"{{{', '.join(map(spelled, types))}}}" if types else "void"
    head = f"{function.extension or ''} {result} @{name}"
    lines.append(f"{'%r = ' * bool(types)}call {head}({', '.join(f'{x} %a{i}' for i, x in enumerate(declared))})")
    for index, (type_, offset) in enumerate(zip(types, places, strict=False)):
        stored, field = _stored(type_), f"extractvalue {result} %r, {index}"
        lines += [
            f"%f{index} = {field if len(types) > 1 else f'bitcast {result} %r to {result}'}",
            f"%c{index} = {'bitcast' if stored is type_ else 'zext'} {spelled(type_)} %f{index} to {spelled(stored)}",
            f"store {spelled(stored)} %c{index}, ptr getelementptr (i8, ptr @out, i64 {offset}), align {_SLOT}",
        ]
    lines += [f"call void @write(ptr @out, i64 {places[-1]})", "call void @write_arena()", "ret void"]
    body = "\n  ".join(lines)
    caller = f"define void @call.{name}(ptr %in, ptr %before) noinline"
    return f"declare {head}({', '.join(declared)})\n{caller} {{\n  {body}\n}}\n"


def _module(machine, batch, vscale):
    instruction, constraints, write, exit_ = machine.system_call
    system = f'call i64 asm sideeffect "{instruction}", "{constraints}"'
    text = [
        f"@out = global [65536 x i8] zeroinitializer, align {_SLOT}",
        '@arena = global [4096 x i8] zeroinitializer, section ".arena", align 4096',
        f"define void @write(ptr %p, i64 %n) noinline {{ {system}(i64 {write}, i64 1, ptr %p, i64 %n) ret void }}",
        "define void @write_arena() noinline {",
        f"  call void @write(ptr inttoptr (i64 {ARENA.start} to ptr), i64 {len(ARENA)}) ret void }}",
    ]
    calls, constants = [], {}

    def constant(data):
        return f"ptr @data.{constants.setdefault(data, len(constants))}"

    for name, (function, trials) in batch.items():
        text.append(_wrapper(name, function, vscale))
        for inputs in trials:
            arguments, before = constant(_packed(function, inputs, vscale)), constant(image(inputs[memory]))
            calls.append(f"call void @call.{name}({arguments}, {before})")
    for data, index in constants.items():
        escaped = "\\" * bool(data) + data.hex("\\")
        text.append(f'@data.{index} = constant [{len(data)} x {i8}] c"{escaped}", align {_SLOT}')
    calls += [f"{system}(i64 {exit_}, i64 0, ptr null, i64 0)", "unreachable"]
    return "\n".join([*text, 'define void @_start() "stackrealign" {', *calls, "}"])


def call(machine, runner, callees, batch, folder):
    """`batch` maps each name to a function and its inputs. Yields the results of each call, then the arena."""
    vscale, prefix = runner
    source, callers, executable = _module(machine, batch, vscale).encode(), folder / "callers.o", folder / "calls"
    tool("llc-22", "-O1", f"-mtriple={machine.triple}", *machine.options, "-filetype=obj", "-o", callers, stdin=source)
    tool(
        "ld.lld-22", f"--section-start=.arena={ARENA.stop - 4096:#x}", "--no-relax", callers, callees, "-o", executable
    )
    output = memoryview(tool(*prefix, executable) if prefix else tool(executable))
    for function, trials in batch.values():
        types = _value_types(function)
        offsets = _layout(types, vscale)
        for _ in trials:
            results = []
            for type_, offset in zip(types, offsets, strict=False):
                size = _stored(type_).bits // 8
                starts = range(offset, offset + size * type_.count_at(vscale), size)
                results.append(tuple(int.from_bytes(output[at : at + size], "little") for at in starts))
            yield results, bytes(output[offsets[-1] : offsets[-1] + len(ARENA)])
            output = output[offsets[-1] + len(ARENA) :]
