"""Tells the hardware and the runtime how to start a kernel: its descriptor, and the metadata that lists it."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from eqsel.terms import Function, UnsupportedError, f32, f64, ptr
from eqsel.terms.function import Variable
from eqsel.terms.threads import Space

from .. import elf
from .arguments import DISPATCH, HIDDEN, Segment, round_up

_INITIALISED = 16  # gfx1100 has a fault unless at least this many scalar registers are set as a wave starts.
_CAPACITY = {"shared": 64 << 10, "private": 256 << 10}
_END_OF_CODE = "\t.p2alignl 7, 0xbf9f0000\n\t.fill 96, 4, 0xbf9f0000\n"  # The instruction cache reads this far ahead.


class Setup(NamedTuple):
    """What the hardware is asked to put in a wave's registers."""

    thread_axes: int
    block_axes: int
    has_dispatch_packet: bool

    @staticmethod
    def of(function: Function) -> "Setup":
        names = {parameter.special for parameter in function.parameters}

        def axes(kind: str) -> int:
            return max((at for at, axis in enumerate("xyz", 1) if f"{kind}.{axis}" in names), default=1)

        return Setup(axes("thread_id"), axes("block_id"), DISPATCH in names)

    @property
    def segment_register(self) -> int:
        """The address of the arguments comes in this register and the next."""
        return 2 if self.has_dispatch_packet else 0

    @property
    def scalar_registers(self) -> dict[str, int]:
        first = _INITIALISED - self.block_axes
        return {DISPATCH: 0} | {f"block_id.{axis}": first + at for at, axis in enumerate("xyz")}


def placed(function: Function, space: Space) -> tuple[dict[Variable, int], int]:
    """Lays out a kernel's variables in one space. Returns their addresses, and the bytes that they take in all.

    The launch decides the size of an external variable, so all external variables start at the end.
    """
    storages = (parameter.storage for parameter in function.parameters)
    variables = [storage for storage in storages if storage and storage.space == space]
    addresses, end = dict[Variable, int](), 0
    for variable in sorted(variables, key=lambda variable: (variable.is_external, -variable.symbol.alignment)):
        addresses[variable] = end = round_up(end, variable.symbol.alignment)
        if not variable.is_external:
            end += variable.size
    if end > _CAPACITY[space]:
        raise UnsupportedError(f"it needs {end} bytes of {space} memory, and there are {_CAPACITY[space]}")
    return addresses, end


def _denormals(function: Function) -> tuple[int, int]:
    """Gives the modes for f32 and for the other floats, where 3 keeps denormals and 0 flushes them."""
    if function.traits.maybe_flushed:
        raise UnsupportedError("a kernel must either keep or flush its denormals, in operands and results alike")
    return 0 if f32 in function.traits.flushed else 3, 0 if f64 in function.traits.flushed else 3


def _descriptor(function: Function, vgprs: int, sgprs: int) -> dict[str, int]:
    setup = Setup.of(function)
    singles, others = _denormals(function)
    _, private = placed(function, "private")
    return {
        "group_segment_fixed_size": placed(function, "shared")[1],
        "private_segment_fixed_size": round_up(private, 4),
        "enable_private_segment": int(private > 0),
        "kernarg_size": Segment.of(function).size,
        "user_sgpr_count": _INITIALISED - setup.block_axes,
        "user_sgpr_dispatch_ptr": int(setup.has_dispatch_packet),
        "user_sgpr_kernarg_segment_ptr": 1,
        **{f"system_sgpr_workgroup_id_{axis}": int(at < setup.block_axes) for at, axis in enumerate("xyz")},
        "system_vgpr_workitem_id": setup.thread_axes - 1,
        "next_free_vgpr": vgprs,
        "next_free_sgpr": sgprs,
        "float_denorm_mode_32": singles,
        "float_denorm_mode_16_64": others,
        **dict.fromkeys(("wavefront_size32", "reserve_vcc", "dx10_clamp", "ieee_mode"), 1),
        **dict.fromkeys(("workgroup_processor_mode", "memory_ordered", "forward_progress"), 1),
    }


def _arguments(segment: Segment) -> Iterator[dict[str, object]]:
    for parameter, offset, size, _ in segment.arguments:
        if parameter.variable.type is ptr:
            yield {".offset": offset, ".size": size, ".value_kind": "global_buffer", ".address_space": parameter.space}
        else:
            yield {".offset": offset, ".size": size, ".value_kind": "by_value"}
    if segment.hidden is not None:
        for name, (offset, size) in HIDDEN.items():
            yield {".offset": segment.hidden + offset, ".size": size, ".value_kind": f"hidden_{name}"}


def _metadata(name: str, function: Function, descriptor: dict[str, int], target: str) -> str:
    """The assembler takes YAML, of which JSON is a part. The runtime merges the notes of a file's kernels."""
    segment, launch = Segment.of(function), function.traits.launch
    assert launch is not None
    kernel = {
        ".name": name,
        ".symbol": f"{name}.kd",
        ".args": list(_arguments(segment)),
        ".kernarg_segment_size": segment.size,
        ".kernarg_segment_align": max(
            [8 if segment.hidden is not None else 4, *(argument.alignment for argument in segment.arguments)]
        ),
        ".group_segment_fixed_size": descriptor["group_segment_fixed_size"],
        ".private_segment_fixed_size": descriptor["private_segment_fixed_size"],
        ".max_flat_workgroup_size": launch.most_threads,
        ".sgpr_count": descriptor["next_free_sgpr"] + 2,  # It counts VCC too.
        ".vgpr_count": descriptor["next_free_vgpr"],
        ".wavefront_size": 32,
        ".workgroup_processor_mode": 1,
        ".uniform_work_group_size": int(launch.has_whole_blocks),
        ".uses_dynamic_stack": False,
    }
    version = [1, min(function.traits.code_object_version - 3, 2)]
    note = {"amdhsa.version": version, "amdhsa.target": target, "amdhsa.kernels": [kernel]}
    return f"\t.amdgpu_metadata\n{json.dumps(note, indent=1, ensure_ascii=False)}\n\t.end_amdgpu_metadata\n"


def described(name: str, function: Function, text: str, processor: str, vgprs: int, sgprs: int) -> str:
    """Surrounds the text of a kernel's code with all that a loader needs. The counts are of the registers it names."""
    target = f"amdgcn-amd-amdhsa--{processor}"
    descriptor = _descriptor(function, max(vgprs, 1), max(sgprs, _INITIALISED))
    fields = "".join(f"\t\t.amdhsa_{field} {value}\n" for field, value in descriptor.items())
    return (
        f'\t.amdgcn_target "{target}"\n\t.amdhsa_code_object_version {function.traits.code_object_version}\n'
        f"{text}{_END_OF_CODE}\t.section .rodata\n\t.balign 64\n"
        f"\t.amdhsa_kernel {elf.symbol(name)}\n{fields}\t.end_amdhsa_kernel\n"
        + _metadata(name, function, descriptor, target)
    )
