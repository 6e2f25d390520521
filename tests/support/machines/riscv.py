import re
import shutil
import subprocess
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


def _release():
    shown = shutil.which("qemu-riscv64") and subprocess.check_output(["qemu-riscv64", "--version"], text=True)
    return int(re.search(r"version (\d+)", shown)[1]) if shown else 0


def _with(extensions, properties):
    runners = tuple((vscale, (*command[:-1], f"{command[-1]},{properties}")) for vscale, command in _RUNNERS)
    return replace(_PLAIN, options=(*_OPTIONS, f"-mattr={extensions}"), runners=runners)


_IS_RECENT = _release() >= 9  # QEMU 7.2 has neither Zicond nor Zvbb, and takes vectors of halves as a part of Zfh
_PLAIN = Machine("riscv64-linux-gnu", _OPTIONS, _RUNNERS, SYSTEM_CALL, _rounding_dynamically_first)
_BITS = _with("+zicond,+zvbb", "zicond=true,zvbb=true")
MACHINES = {
    "riscv64": _PLAIN,
    "riscv64+zvfh": _with("+zvfh", "zfh=true,zvfh=true" if _IS_RECENT else "Zfh=true"),
    "riscv64+zicond+zvbb": _BITS if _IS_RECENT else replace(_BITS, runners=()),
}
