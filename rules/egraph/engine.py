"""The egglog e-graph: it holds the e-nodes, keeps them congruent, and finds each new match of each rule.

Starting an e-graph and loading rules cost far more than a small term does, so each thread keeps one, loads a rule
when it first could match, and empties the tables after each use. Classes go in and out as numbers.
"""

import os
import sys
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from itertools import count
from typing import IO, Any, NamedTuple

from eqsel.terms.errors import UnsupportedError
from eqsel.terms.op import is_commutative
from eqsel.terms.term import CONST, UNDEF, VAR, Op, Term

from ..language import Rule
from ..ruleset import RuleSet
from .query import Link, Query, constant_class, opcode_key, queries_of

_MOST_OPERANDS = 5  # A node with more is matched by no rule, and egglog sees it as a leaf.
_USES_BEFORE_RESTART = 1000  # Emptied tables keep some memory, and grow slower.
_LEAF, _CONSTANT, _UNION, _COMMUTED = 6, 7, 8, 10  # The other kinds of input row are the numbers of operands.
_ROW = "(Input kind i op t a b c d e)"
_ROW_TEXT = "\t".join(["%d"] * 9) + "\n"


def _load(kind: int, action: str) -> str:
    return f"(rule ({_ROW.replace('kind', str(kind))}) ({action}) :ruleset load)"


def _node_commands(arity: int) -> Iterator[str]:
    operands = "abcde"[:arity]
    yield f"(constructor Node{arity} (i64 i64{' Class' * arity}) Class)"
    yield "(rule ({0}) ((delete {0})) :ruleset wipe)".format(f"(Node{arity} op t {' '.join(operands)})")
    orders = {arity: operands, **({_COMMUTED + arity: "ba" + operands[2:]} if arity in (2, 3) else {})}
    for kind, order in orders.items():
        yield _load(kind, f"(union (Ref i) (Node{arity} op t {' '.join(f'(Ref {each})' for each in order)}))")


_SCHEMA = (
    "(sort Class)",
    *(f"(ruleset {name})" for name in ("load", "wipe", "report")),
    "(constructor Ref (i64) Class)",
    "(function Oldest (Class) i64 :merge (min old new))",
    "(relation Constant (Class i64))",
    "(relation Merged (i64 i64))",
    f"(relation Input ({'i64 ' * 9}))",
    f"(rule ({_ROW}) ((set (Oldest (Ref i)) i) (delete {_ROW})) :ruleset load)",
    _load(_CONSTANT, "(Constant (Ref i) t)"),
    _load(_UNION, "(union (Ref i) (Ref a))"),
    *(command for arity in range(_MOST_OPERANDS + 1) for command in _node_commands(arity)),
    "(rule ((= e (Ref i)) (= j (Oldest e)) (!= i j)) ((Merged i j)) :ruleset report)",
    "(rule ((Merged i j)) ((delete (Merged i j))) :ruleset load)",
    *(f"(rule ({row}) ((delete {row})) :ruleset wipe)" for row in ("(Ref i)", "(Constant e k)", "(Merged i j)")),
    "(rule ((= i (Oldest e))) ((delete (Oldest e))) :ruleset wipe)",
)


class Match(NamedTuple):
    queries: tuple[Query, ...]
    classes: Sequence[int]  # These are the numbers of the classes in the queries' columns.
    shapes: Sequence[int]  # Each is a place in `Engine.attributes`.


@dataclass(frozen=True, eq=False)
class _Group:
    """These queries need the same links, so they run together."""

    links: frozenset[Link]
    queries: tuple[Query, ...]


@lru_cache(maxsize=4096)
def _groups(rules: RuleSet, root: Op) -> dict[Link, list[_Group]]:
    """Returns the queries for one operation, under each link that can give them a new match."""
    alike = defaultdict(list)
    for rule in rules.by_op.get(root, ()):
        if isinstance(rule, Rule) and not rule.once:
            for query in queries_of(rule):
                alike[query.links, query.triggers].append(query)
    triggered = defaultdict(list)
    for (links, triggers), queries in alike.items():
        group = _Group(links, tuple(queries))
        for link in triggers:
            triggered[link].append(group)
    return dict(triggered)


@cache
def _bindings() -> Any:
    """Loads egglog's compiled module alone. Its package takes a fifth of a second to import, and none of it is used."""
    package = find_spec("egglog")
    spec = package and PathFinder.find_spec("egglog.bindings", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("No module named 'egglog'", name="egglog")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if "egglog" not in sys.modules:  # A later import of the package must still attach the module to it.
        sys.modules.pop(spec.name, None)
    return module


def _input_file() -> tuple[IO[bytes], str]:
    """Returns a file for the rows that go to egglog, and its quoted path. No process leaves it behind."""
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    path = f"/dev/fd/{file.name}" if isinstance(file.name, int) else file.name
    return file, path.replace("\\", "\\\\").replace('"', '\\"')


class Engine:
    def __init__(self) -> None:
        self.uses, self.process = 0, os.getpid()
        self._egraph = _bindings().EGraph()
        self._run(*_SCHEMA)
        self._file, path = _input_file()
        self._loading = self._egraph.parse_program(f'(input Input "{path}") (run load 1)')
        weakref.finalize(self, self._file.close)
        self._wiping = self._egraph.parse_program("(run wipe 1)")
        self._opcodes: dict[Hashable, int] = defaultdict(count().__next__)
        self._queries: list[tuple[Query, ...]] = []  # Queries with the same text are searched for once.
        self._rulesets: dict[tuple[Query, ...], str] = {}
        self._searches: dict[tuple[str, ...], Any] = {}
        self._match_tables: dict[str, int] = {}  # Each table maps to its number of columns of classes.
        self._rows: list[str] = []
        self._shapes: dict[Hashable, int] = {}
        self.attributes: list[tuple[Any, ...]] = []  # A match names a node's attributes by their place here.
        self._roots: dict[Op, None] = {}
        self._has_unions = self._has_rows = False
        self._last_search: Any = None

    def _run(self, *commands: str) -> None:
        for command in commands:  # One long program parses in quadratic time.
            self._egraph.run_program(*self._egraph.parse_program(command))

    def _row(self, kind: int, number: int, opcode: int = 0, shape: int = 0, operands: Sequence[int] = ()) -> None:
        self._rows.append(_ROW_TEXT % (kind, number, opcode, shape, *operands, 0, 0, 0, 0, 0)[:9])

    def insert(self, number: int, term: Term, operands: Sequence[int]) -> None:
        """Adds a term's root as an e-node in a new class."""
        if term.op is CONST:
            self._row(_CONSTANT, number, 0, constant_class(term))
        elif term.op not in (VAR, UNDEF) and len(operands) <= _MOST_OPERANDS:
            self._roots[term.op] = None
            opcode = self._opcodes[opcode_key(term.op, term.attrs)]
            shape = self._shapes.setdefault((term.type, term.attrs), len(self._shapes))
            if shape == len(self.attributes):
                self.attributes.append(term.attrs)
            self._row(len(operands), number, opcode, shape, operands)
            if is_commutative(term.op):  # Holding both orders spares every rule its commuted variants.
                self._row(_COMMUTED + len(operands), number, opcode, shape, operands)
        else:
            self._row(_LEAF, number)

    def union(self, a: int, b: int) -> None:
        self._row(_UNION, a, operands=[b])
        self._has_unions = True

    def _ruleset(self, queries: tuple[Query, ...]) -> str:
        if queries not in self._rulesets:
            name = self._rulesets[queries] = f"rules{len(self._rulesets)}"
            self._run(f"(ruleset {name})")
            by_text = defaultdict(list)
            for query in queries:
                by_text[query.text(self._opcodes)].append(query)
            for (facts, columns), alike in by_text.items():
                table = self._match_table(len(alike[0].columns), len(alike[0].attributed))
                number = len(self._queries)
                self._run(f'(rule ({facts}) (({table} {number} {columns})) :ruleset {name} :name "{number}")')
                self._queries.append(tuple(sorted(alike, key=lambda query: query.rule.name)))
        return self._rulesets[queries]

    def _match_table(self, classes: int, shapes: int) -> str:
        table = f"Match{classes}x{shapes}"
        if table not in self._match_tables:
            self._match_tables[table] = classes
            row = f"({table} q {' '.join(f'e{column}' for column in range(classes + shapes))})"
            self._run(f"(relation {table} (i64{' Class' * classes}{' i64' * shapes}))")
            self._run(*(f"(rule ({row}) ((delete {row})) :ruleset {name})" for name in ("load", "wipe")))
        return table

    def _search(self, groups: Sequence[_Group]) -> Any:
        names = tuple(sorted({self._ruleset(group.queries) for group in groups}))
        if names not in self._searches:
            combined = f"search{len(self._searches)}"
            self._run(f"(unstable-combined-ruleset {combined} report {' '.join(names)})")
            self._searches[names] = self._egraph.parse_program(f"(run {combined} 1)")
        return self._searches[names]

    def step(self, touched: Mapping[RuleSet, Set[Link]], links: Set[Link]) -> tuple[list[tuple[int, int]], list[Match]]:
        """Takes in what was added. Gives the classes found equal and the matches found since, in a fixed order.

        A rule costs time even where it finds nothing, so it runs only if the graph has all its `links`, and if one
        of them has been `touched` since its set last ran.
        """
        tables = ((_groups(rules, root), new) for rules, new in touched.items() for root in self._roots)
        triggered = {group for table, new in tables for link in new & table.keys() for group in table[link]}
        groups = [group for group in triggered if group.links <= links]
        self._last_search = None
        if not groups and not self._has_unions:
            return [], []
        self._write_rows()
        self._has_unions, self._has_rows = False, True
        *_, self._last_search = self._egraph.run_program(*self._loading, *self._search(groups))
        return self._results()

    def _write_rows(self) -> None:
        self._file.seek(0)
        self._file.write("".join(self._rows).encode())
        self._file.truncate()
        self._file.seek(0)  # On macOS, a file that is opened through /dev/fd shares this position.
        self._rows = []

    def _results(self) -> tuple[list[tuple[int, int]], list[Match]]:
        functions, as_int = self._egraph.freeze().functions, self._egraph.value_to_i64
        number = {row.inputs[0]: as_int(row.output) for row in functions["Oldest"].rows}.get
        matches = []
        for table, width in self._match_tables.items():
            for row in functions[table].rows:
                values = row.inputs
                classes: list[Any] = list(map(number, values[1 : 1 + width]))
                if None not in classes:  # egglog can match a row that the last wipe deleted.
                    shapes = list(map(as_int, values[1 + width :]))
                    matches.append(Match(self._queries[as_int(values[0])], classes, shapes))
        merged = [(as_int(a), as_int(b)) for a, b in (row.inputs for row in functions["Merged"].rows)]
        return sorted(merged), sorted(matches, key=lambda match: (match[1:], match.queries[0].rule.name))

    def search_times(self) -> Iterator[tuple[Rule, float]]:
        """Yields the seconds that egglog took to match each rule in the last step."""
        if self._last_search:
            for name, time in self._last_search.report.search_and_apply_time_per_rule.items():
                if name.isdigit():
                    alike = self._queries[int(name)]
                    yield from ((query.rule, time.total_seconds() / len(alike)) for query in alike)

    def wipe(self) -> None:
        if self._has_rows:
            self._egraph.run_program(*self._wiping)
            self.uses += 1
        self._rows, self._shapes, self.attributes, self._roots = [], {}, [], {}
        self._has_unions = self._has_rows = False


_idle = threading.local()  # egglog 13 lets only the thread that made an e-graph use or drop it.
_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_held: list[Engine] = []  # A fork's child would otherwise drop the engines of the threads that it lacks.
_kept: list[Engine] = []
"""Dropping an e-graph waits for a thread of egglog's, which a fork's child lacks. So a child keeps all its engines."""
_first_process: list[int] = []  # This holds the id of the process in which egglog's thread runs.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _held.extend(_engines),
        after_in_parent=_held.clear,
        after_in_child=lambda: _kept.extend(_held),
    )


def _new_engine() -> Engine:
    if not _first_process:
        _first_process.append(os.getpid())
    _engines.add(engine := Engine())
    if engine.process not in _first_process:
        _kept.append(engine)
    return engine


@contextmanager
def borrow_engine() -> Iterator[Engine]:
    """Returns an empty e-graph. After any error but a refusal it is not used again, as its state is then unknown."""
    engine: Engine | None = vars(_idle).pop("engine", None)
    if engine is None or engine.process != os.getpid() or engine.uses >= _USES_BEFORE_RESTART:
        engine = _new_engine()
    try:
        yield weakref.proxy(engine)  # No collector in another thread is then left to drop it.
    except UnsupportedError:
        _give_back(engine)
        raise
    _give_back(engine)


def _give_back(engine: Engine) -> None:
    engine.wipe()
    _idle.engine = engine
