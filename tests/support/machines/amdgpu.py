from .machine import Machine

MACHINES = {
    "gfx1100": Machine("amdgcn-amd-amdhsa", ("-mcpu=gfx1100",)),
    "gfx600": Machine("amdgcn-amd-amdpal", ("-mcpu=gfx600",), widens_halves=True),
}
