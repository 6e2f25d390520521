from .machine import Machine

SYSTEM_CALL = "svc #0", "={x0},{x8},{x0},{x1},{x2},~{memory}", 64, 93
NEON = [(1, ("qemu-aarch64", "-cpu", "neoverse-n1"))]
SVE = [(vscale, ("qemu-aarch64", "-cpu", f"max,sve-default-vector-length={16 * vscale}")) for vscale in (1, 2)]

MACHINES = {
    "aarch64": Machine("aarch64-linux-gnu", ("-mcpu=neoverse-n1",), tuple(NEON), SYSTEM_CALL),
    "aarch64-sve2": Machine("aarch64-linux-gnu", ("-mcpu=neoverse-v2",), tuple(SVE), SYSTEM_CALL),
    "armv8-a": Machine("aarch64-linux-gnu", (), ((1, ("qemu-aarch64", "-cpu", "cortex-a72")),), SYSTEM_CALL),
}
