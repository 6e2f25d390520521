"""Pictures of terms, laid out by Graphviz."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.util import find_spec

from .errors import TermTypeError, UnsupportedError
from .evaluator import lane_value
from .term import CONST, VAR, Term, walk

MOST_BOXES = 400  # A layout takes time that grows far faster than the graph.
_LONGEST = 44
_STYLE = """bgcolor=white; nodesep=0.25; ranksep=0.35; nslimit=4; mclimit=0.5;
node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", fillcolor="#f4f4f4", color="#888888",
      margin="0.1,0.04", height=0.3];
edge [color="#666666", arrowsize=0.6];"""
_LAY_OUT = """import sys, pygraphviz
pygraphviz.AGraph(string=sys.stdin.buffer.read().decode()).draw(sys.stdout.buffer, "svg", "dot")"""


@dataclass(frozen=True, repr=False)
class Picture:
    dot: str

    @staticmethod
    def of(statements: Iterable[str]) -> "Picture":
        return Picture("\n".join(["digraph eqsel {", _STYLE, *statements, "}\n"]))

    @cached_property
    def svg(self) -> str:
        """Graphviz runs in its own process, where Ctrl-C can stop it and its remarks on fonts go unheard."""
        if not can_draw():
            raise UnsupportedError("pictures need Graphviz: install it with pip install 'eqsel[pictures]'")
        done = subprocess.run([sys.executable, "-P", "-c", _LAY_OUT], input=self.dot.encode(), capture_output=True)
        if done.returncode:
            raise UnsupportedError(f"Graphviz failed: {done.stderr.decode().strip().rpartition(chr(10))[2]}")
        text = done.stdout.decode()
        return text[text.index("<svg") :]

    def _repr_svg_(self) -> str:
        return self.svg


def can_draw() -> bool:
    return find_spec("pygraphviz") is not None


def label(text: str) -> str:
    """Escapes text for one of Graphviz's HTML-like labels, where nothing in it is markup."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return escape(text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "...").replace("\\", "\\\\") or " "


def caption(term: Term, operand: Callable[[Term], str]) -> str:
    """Returns one operation, with its constants in place."""
    if term.op is VAR:
        return term.name
    if term.op is CONST:
        values = [lane_value(bits, term.type) for bits in term.attrs]
        return str(values if len(values) > 1 else values[0])
    words = [caption(arg, operand) if arg.op is CONST else operand(arg) for arg in term.args]
    return f"{term.op}({', '.join([*words, *map(str, term.attrs)])})"


def draw(term: Term | Sequence[Term]) -> Picture:
    """Each operation is above its operands, which go from left to right. Of a large term, only the top is drawn."""
    roots = list(term) if isinstance(term, Sequence) else [term]
    if not all(isinstance(root, Term) for root in roots):
        raise TermTypeError(f"draw takes terms, not {term!r}: a program's pictures are in its workbench")
    boxes = [part for part in walk(roots) if part.op is not CONST or part in roots]
    numbers = {box: number for number, box in enumerate(boxes[-MOST_BOXES:])}
    statements = ["ordering=out;"]
    for box, number in numbers.items():
        type_ = f'<font point-size="9" color="#555555">{label(str(box.type))}</font>'
        text = f"{label(caption(box, lambda _: '·'))}<br/>{type_}"
        outline = ", penwidth=2" if box in roots else ""
        colour = ', fillcolor="#dbe9ff"' if box.op is VAR else outline
        statements += [f"n{number} [label=<{text}>{colour}];"]
        statements += [f"n{number} -> n{numbers[arg]};" for arg in box.args if arg in numbers]
    if len(boxes) > len(numbers):
        statements.append(f'label="{len(boxes) - len(numbers)} earlier operations are left out";')
    return Picture.of(statements)
