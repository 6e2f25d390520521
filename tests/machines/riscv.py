import re
from dataclasses import replace

from .machine import Machine

SYSTEM_CALL = "ecall", "={x10},{x17},{x10},{x11},{x12},~{memory}", 64, 93
_CPU = "rv64,v=true,vext_spec=v1.0,zba=true,zbb=true,zbs=true,rvv_ta_all_1s=true,rvv_ma_all_1s=true"
_RUNNERS = tuple((vlen // 64, ("qemu-riscv64", "-cpu", f"{_CPU},vlen={vlen}")) for vlen in (128, 256))
_OPTIONS = "-mattr=+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbs", "-target-abi=lp64d"


def _rounding_dynamically_first(assembly):
    """QEMU 7.2 aborts on a truncating vector conversion unless its block has just used the dynamic rounding mode."""
    harmless = ".balign 8; fcvt.w.s zero, ft0, dyn; "  # aligned, as a block ends with its page
    return re.sub(r"(?=\bvf[wn]?cvt\.rtz)", harmless, assembly)


_PLAIN = Machine("riscv64-linux-gnu", _OPTIONS, _RUNNERS, SYSTEM_CALL, _rounding_dynamically_first)
MACHINES = {
    "riscv64": _PLAIN,
    "riscv64+zvfh": replace(
        _PLAIN,
        options=(*_OPTIONS, "-mattr=+zvfh"),
        runners=tuple((vscale, (*command[:-1], f"{command[-1]},Zfh=true")) for vscale, command in _RUNNERS),
    ),
    "riscv64+zicond+zvbb": replace(_PLAIN, runners=()),  # QEMU 7.2 has neither
}
