"""A picture of an e-graph: a box for each class, a row for each e-node, and the extraction in colour."""

from collections.abc import Iterator, Sequence, Set

from eqsel.rules.egraph.graph import EClass, EGraph
from eqsel.rules.egraph.history import nodes_used
from eqsel.terms.pictures import Picture, caption, label
from eqsel.terms.term import CONST, VAR, Term

CHOSEN, SOURCE = "#ffd98a", "#dbe9ff"
_MOST_CLASSES, _MOST_ROWS = 80, 8  # Those that are chosen do not count.


def _rows(graph: EGraph, found: EClass, chosen: Set[Term], source: Set[Term]) -> list[Term]:
    return sorted(graph.nodes(found.representative), key=lambda each: (each not in chosen, each not in source))


def _nearest(graph: EGraph, roots: Sequence[Term], chosen: Set[Term], source: Set[Term]) -> dict[EClass, int]:
    """Returns the classes to draw, numbered from the roots down."""
    queue = list(dict.fromkeys(graph.find(root) for root in roots))
    for found in queue:
        rows = _rows(graph, found, chosen, source)[:_MOST_ROWS]
        operands = dict.fromkeys(graph.find(arg) for row in rows for arg in row.args if arg.op is not CONST)
        queue += [operand for operand in operands if operand not in queue]
    used = set(map(graph.find, chosen))
    most = min(max(len(used), _MOST_CLASSES), 4 * _MOST_CLASSES)
    kept = set(sorted(queue, key=lambda each: each not in used)[:most])
    return {found: number for number, found in enumerate(each for each in queue if each in kept)}


def draw_egraph(graph: EGraph, source: Sequence[Term], extraction: Sequence[Term], roots: Sequence[Term]) -> Picture:
    chosen, given = nodes_used(graph, extraction), nodes_used(graph, source)
    numbers = _nearest(graph, roots, chosen, given)

    def name(term: Term) -> str:
        if term.op is VAR:
            return term.name
        return f"#{numbers[found]}" if (found := graph.find(term)) in numbers else "..."

    rules = graph.rules_behind_nodes()

    def origin(term: Term) -> str:
        return f'  <font point-size="8" color="#777777">{label(rules[term])}</font>' if term in rules else ""

    def box(found: EClass) -> Iterator[str]:
        rows, number = _rows(graph, found, chosen, given), numbers[found]
        cells = [f'<td bgcolor="#eeeeee"><b>#{number}</b>  {label(str(found.representative.type))}</td>']
        for term in rows[:_MOST_ROWS]:
            colour = CHOSEN if term in chosen else SOURCE if term in given else "white"
            cells.append(f'<td bgcolor="{colour}" align="left">{label(caption(term, name))}{origin(term)}</td>')
        if len(rows) > _MOST_ROWS:
            cells.append(f"<td><i>and {len(rows) - _MOST_ROWS} more</i></td>")
        content = "".join(f"<tr>{cell}</tr>" for cell in cells)
        table = f'<table border="0" cellborder="1" cellspacing="0">{content}</table>'
        kind = "chosen" if rows[0] in chosen else "other"
        yield f'c{number} [shape=plain, style="", margin=0, class="{kind}", label=<{table}>];'
        edges = {graph.find(arg): term in chosen for term in reversed(rows[:_MOST_ROWS]) for arg in term.args}
        for operand, is_chosen in edges.items():
            if operand in numbers and (is_chosen or operand.representative.op is not VAR):
                style = 'color="#d97a00", penwidth=2, weight=8' if is_chosen else 'color="#bbbbbb", class="other"'
                yield f"c{number} -> c{numbers[operand]} [{style}];"

    classes = {each for each in map(graph.find, graph.terms) if each.representative.op is not CONST or each in numbers}
    note = f'label="{len(numbers)} of {len(classes)} classes"; fontname="Helvetica"; fontsize=10;'
    return Picture.of([note, *(line for found in numbers for line in box(found))])
