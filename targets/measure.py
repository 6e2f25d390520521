"""Writes each processor's cost table from llvm-mca: `python -m eqsel.targets.measure [PROFILE...]`."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib.resources import files
from itertools import accumulate
from pathlib import Path

from . import PROFILES, find_target
from .costs import DISPATCH, CostTable
from .target import Target

MCA = "llvm-mca-22"
_ROW = re.compile(r"^ *(\d+) +(\d+) +[\d.]+ .*? \d+ +(\S*) +\w+ +[a-z]\S*(?:\t|$)", re.M)


def _mca(table: CostTable, lines: Sequence[str], *options: str) -> str:
    command = [MCA, f"-mcpu={table.cpu}", *table.mca_options, "--resource-pressure=false", *options]
    return subprocess.run(command, input="\n".join(lines), stdout=subprocess.PIPE, text=True, check=True).stdout


def measured(table: CostTable, targets: Sequence[Target]) -> str:
    """Returns the table's text. A set of ports is charged for all the work that can only go to ports within it."""
    instructions = (instruction for target in targets for instruction in target.all_instructions())
    samples = dict.fromkeys(
        [*(line for instruction in instructions for line in instruction.sample_lines), *table.lines()]
    )
    # A line is measured as the last of a short snippet, which sets any mode that it needs.
    snippets = {table.signature(line): table.measurable(line) for line in samples}
    snippets = {signature: snippet for signature, snippet in sorted(snippets.items()) if snippet}
    program = [line for snippet in snippets.values() for line in snippet]
    ends = accumulate(map(len, snippets.values()))
    summary = json.loads(_mca(table, program[:1], "--json"))["CodeRegions"][0]["SummaryView"]
    resources, _, rows = _mca(table, program, "--instruction-tables=full").partition("Instructions:")
    units = {name: int(count) for name, count in re.findall(r"- (\w+):(\d+)", resources)}
    text = ["instruction\tops\tlatency\tcycles"]
    figures = [row for row, _ in zip(_ROW.findall(rows), program, strict=True)]
    for signature, end in zip(snippets, ends, strict=True):
        ops, latency, used = figures[end - 1]
        busy = re.findall(r"(\w+)(?:\[(?:(\d+),)?(\d+)\])?", used)
        cycles = {name: (int(end or 1) - int(start or 0)) / units[name] for name, start, end in busy}
        cycles[DISPATCH] = int(ops) / summary["DispatchWidth"]
        pressure = " ".join(f"{name}={share:.4g}" for name, share in cycles.items())
        text.append(f"{signature}\t{ops}\t{latency}\t{pressure}")
    return "\n".join(text) + "\n"


def tables() -> dict[CostTable, list[Target]]:
    """Returns each table, with the profiles that share it."""
    users: dict[CostTable, list[Target]] = {}
    for target in map(find_target, PROFILES):
        if isinstance(target.costs, CostTable):
            users.setdefault(target.costs, []).append(target)
    return users


def path_of(table: CostTable) -> Path:
    return Path(str(files(table.package))) / f"{table.cpu}.tsv"


if __name__ == "__main__":
    for cost_table, users in tables().items():
        if not sys.argv[1:] or any(user.name in sys.argv[1:] for user in users):
            path_of(cost_table).write_text(measured(cost_table, users))
