from .machine import Machine

SYSTEM_CALL = "ecall", "={x10},{x17},{x10},{x11},{x12},~{memory}", 64, 93
_CPU = "rv64,v=true,vext_spec=v1.0,zba=true,zbb=true,zbs=true,rvv_ta_all_1s=true,rvv_ma_all_1s=true"
_RUNNERS = tuple((vlen // 64, ("qemu-riscv64", "-cpu", f"{_CPU},vlen={vlen}")) for vlen in (128, 256))
_OPTIONS = "-mattr=+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbs", "-target-abi=lp64d"

MACHINES = {"riscv64": Machine("riscv64-linux-gnu", _OPTIONS, _RUNNERS, SYSTEM_CALL)}
