"""Runs each PTX instruction that does not touch memory on an NVIDIA GPU, and compares it with its meaning."""

import ctypes
import re
from random import Random

import pytest
from test_instructions import _distinct, _programs

from eqsel import Term, mem
from eqsel.targets import find_target
from eqsel.terms.term import walk

from support.differential import _assert_same, _trials
from support.machines import MACHINES

SLOT = 32  # bytes of the buffer for the result, and for each argument after it


class Driver:
    def __init__(self):
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            pytest.skip("there is no NVIDIA driver")
        device, context = ctypes.c_int(), ctypes.c_void_p()
        if self._library.cuInit(0) or self._library.cuDeviceGet(ctypes.byref(device), 0):
            pytest.skip("there is no NVIDIA GPU")
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self.call("cuCtxSetCurrent", context)
        major, minor = (self.made(ctypes.c_int, "cuDeviceGetAttribute", each, device).value for each in (75, 76))
        self.capability = 10 * major + minor
        self._buffer = self.made(ctypes.c_uint64, "cuMemAlloc_v2", ctypes.c_size_t(8 * SLOT))

    def call(self, name, *arguments):
        assert (error := getattr(self._library, name)(*arguments)) == 0, f"{name} gave the error {error}"

    def made(self, type_, name, *arguments):
        result = type_()
        self.call(name, ctypes.byref(result), *arguments)
        return result

    def run(self, module, name, data):
        kernel = self.made(ctypes.c_void_p, "cuModuleGetFunction", module, name.encode())
        parameters, result = (ctypes.c_void_p * 1)(ctypes.addressof(self._buffer)), ctypes.create_string_buffer(SLOT)
        self.call("cuMemcpyHtoD_v2", self._buffer, data, ctypes.c_size_t(len(data)))
        self.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
        self.call("cuMemcpyDtoH_v2", result, self._buffer, ctypes.c_size_t(SLOT))
        return result.raw


def _is_pure(program):
    """It has one result, and like each argument that fits a slot."""
    results, parameters = program.function.results, [each.variable for each in program.function.parameters]
    are_small = all(_lane_bytes(each.type) * each.type.count <= SLOT for each in (*results, *parameters))
    return (
        len(results) == 1 and len(parameters) < 8 and are_small and all(each.type is not mem for each in walk(results))
    )


def _forced(profile, step=1):
    target, random = find_target(profile), Random(0)
    for instruction in list(_distinct(profile).values())[::step]:
        for index in (at for at, each in enumerate(instruction.outputs) if isinstance(each.meaning, Term)):
            yield from filter(_is_pure, _programs(instruction, index, target, random))


def _kernel(name, definition):
    """It calls the function on the bytes in a buffer, and writes the result there."""
    lines, names = [".reg .b64 %buffer", ".reg .b16 %byte", "ld.param.b64 %buffer, [buffer]"], []
    after = []
    for place, (kind, length) in enumerate(re.findall(r"\.param ([^,()]*) \w+(?:\[(\d+)\])?[,)]", definition)):
        names.append(f"value{place}")
        lines.append(f".param {kind} {names[-1]}" + f"[{length}]" * bool(length))
        for at in range(int(length or int(kind[2:]) // 8)):
            here, there = f"[{names[-1]}+{at}]", f"[%buffer+{SLOT * place + at}]"
            if place:
                lines += [f"ld.global.b8 %byte, {there}", f"st.param.b8 {here}, %byte"]
            else:
                after += [f"ld.param.b8 %byte, {here}", f"st.global.b8 {there}, %byte"]
    lines += [f"call ({names[0]}), {name}, ({', '.join(names[1:])})", *after, "ret;"]
    return f".visible .entry run_{name}(.param .b64 buffer) {{ {'; '.join(lines)} }}"


def _module(programs):
    definitions = {f"f{index}": each.definition(f"f{index}") for index, each in enumerate(programs)}
    return programs[0].target.convention.file(
        [*definitions.values(), *(_kernel(*each) for each in definitions.items())]
    )


def _lane_bytes(type_):
    return -(-type_.bits // 8)


def test_the_kernels_assemble(tmp_path):
    assert MACHINES["sm_90"].assemble(_module(list(_forced("sm_90", 40))), tmp_path / "a.o").exists()


def test_each_instruction_does_what_it_means_on_the_gpu():
    driver = Driver()
    if not (profiles := [each for each in (90, 80, 75) if each <= driver.capability]):
        pytest.skip("the GPU is older than sm_75")
    programs = list(_forced(f"sm_{profiles[0]}"))
    module = driver.made(ctypes.c_void_p, "cuModuleLoadData", _module(programs).encode())
    for index, program in enumerate(programs):
        (result,), parameters = program.function.results, [each.variable for each in program.function.parameters]
        for inputs, wanted in _trials(program, 1, 40):
            packed = [
                b"".join(lane.to_bytes(_lane_bytes(each.type), "little") for lane in inputs[each])
                for each in parameters
            ]
            output = driver.run(module, f"run_f{index}", b"".join(each.ljust(SLOT, b"\0") for each in (b"", *packed)))
            size = _lane_bytes(result.type)
            lanes = [int.from_bytes(output[at * size :][:size], "little") for at in range(result.type.count)]
            got = tuple(lane & result.type.max_unsigned for lane in lanes)
            _assert_same(program, inputs, [got], wanted, "on the GPU")
