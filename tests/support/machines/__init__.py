"""Each instruction set has a file here, named as its folder is, that says how to build and run its profiles."""

from importlib import import_module

from eqsel.targets import PROFILES

MACHINES = {
    name: machine
    for folder in dict.fromkeys(PROFILES.values())
    for name, machine in import_module(f"{__name__}.{folder}").MACHINES.items()
}
