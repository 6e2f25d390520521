"""What blew up: each rule's matches, growth and time, and why each saturation stopped."""

from dataclasses import dataclass

from eqsel.rules.egraph.tracing import Run

from .tables import columns

_SHOWN = 12  # This many of the rules that added most are shown, and a few of the slowest.


@dataclass(frozen=True, repr=False)
class Growth:
    at_source_types: Run
    at_target_types: Run

    def __repr__(self) -> str:
        lines = []
        for types, run in (("source's", self.at_source_types), ("target's", self.at_target_types)):
            lines.append(
                f"saturation at the {types} types: {run.nodes_before} to {run.nodes_after} nodes in {run.classes} "
                f"classes, {run.iterations} iterations, {1000 * run.seconds:.1f} ms; {run.stop}"
            )
            slowest = sorted(run.rules, key=lambda each: -each.seconds)[: _SHOWN // 4]
            shown = dict.fromkeys([*run.rules[:_SHOWN], *slowest])
            rows = [(*each[:-1], f"{1000 * each.seconds:.2f}") for each in shown]
            if rows:
                lines += columns([("rule", "matches", "unions", "nodes", "ms"), *rows])
            if len(run.rules) > len(shown):
                lines.append(f"  and {len(run.rules) - len(shown)} more")
        return "\n".join(lines)
