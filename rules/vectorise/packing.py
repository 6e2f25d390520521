"""Packs lists of scalar terms into vector terms, from the results down to the loads."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import Literal

from eqsel import terms as t
from eqsel.terms import Term, Type, UnsupportedError, from_bits, memory, shuffle, splat
from eqsel.terms.access import LOAD, MASKED_LOAD, advance, base_and_offset
from eqsel.terms.op import LaneOp, is_commutative
from eqsel.terms.term import CONST, VAR, node
from eqsel.terms.vector import EXTRACT_ELEMENT

from ..analysis.lanes import Lane
from .likeness import Likeness
from .loads import widened
from .sums import Sum, as_sum, parts, weighted
from .unrolling import Spans

Lanes = tuple[Term | None, ...]  # A lane that is None may hold anything.
Order = Literal["memory", "shape", "column", "siblings"]
"""How stores are packed: as they lie, with each shape in a vector, or with each column of a matrix in a vector.

With "siblings" the stores go by shape, and the work below them that all the fields of a record share stays in place.
"""

_SHALLOW = 2  # This many operations above a load are cheaper to do again than to shuffle.
_MOST_BLENDED = 3  # One vector may hold this many kinds of work.
_MOST_ADDENDS = 8


def grouped(terms: Iterable[Term], key: Callable[[Term], Hashable]) -> list[list[Term]]:
    groups = defaultdict(list)
    for term in terms:
        groups[key(term)].append(term)
    return list(groups.values())


def gathered(lanes: Sequence[Lane | None]) -> Term:
    """Builds the shuffle that has these lanes. An open lane stays where it is, or else repeats the one before."""
    present = [lane for lane in lanes if lane]
    starts, total = {}, 0
    for source, _ in present:
        if source not in starts:
            starts[source], total = total, total + source.type.count
    first, mask = present[0][0], list[int]()
    for place, lane in enumerate(lanes):
        if lane:
            mask.append(starts[lane[0]] + lane[1])
        else:
            mask.append(place if first.type.lanes == len(lanes) else mask[-1] if mask else present[0][1])
    return first if mask == list(range(first.type.lanes)) else shuffle(*starts, mask=mask)


def _constants(values: Sequence[int | None], type_: Type) -> Term:
    filler = next(value for value in values if value is not None)
    return from_bits([filler if value is None else value for value in values], type_)


def _kind(term: Term) -> Hashable:
    """Terms of one kind are one vector operation."""
    table = term.args[0] if term.op is EXTRACT_ELEMENT else None
    return term.op, table, *(operand.type for operand in term.args)


def _are_one_kind(terms: Iterable[Term]) -> bool:
    return len({_kind(term) for term in terms}) == 1


def _picked(lanes: Lanes, places: Mapping[Term, Lane]) -> Term:
    return gathered([None if lane is None else places[lane] for lane in lanes])


class Packer:
    """Packs one body in one order. It remembers each vector, so that work which several results need is shared."""

    def __init__(self, likeness: Likeness, order: Order, readable: Spans, further: Spans, homes: Mapping[Term, Lane]):
        self.likeness, self._order, self._readable, self._further = likeness, order, readable, further
        self.homes = dict(homes)  # This gives the vector and the lane in which each scalar has been computed.
        self._begun: set[Lanes] = set()
        self._packed: dict[Lanes, Term] = {}

    def results(self, lanes: Sequence[Term]) -> Term:
        """Packs the values of adjacent stores, in this packer's order."""
        groups = []
        if self._order in ("shape", "siblings"):
            for group in self.alike(dict.fromkeys(lanes)):
                fields = len(group) // (len(group) & -len(group))  # Each vector's length is then a power of two.
                groups += [group[field::fields] for field in range(fields)]
        return self._joined(tuple(lanes), groups) if len(groups) > 1 else self.pack(tuple(lanes))

    def _columns(self, terms: Sequence[Term]) -> Sequence[Sequence[Term]]:
        """Groups the results of one pass of a transform by their place in it."""
        outlines = [self.likeness.outline(term) for term in terms]
        for period in range(2, len(terms) // 2 + 1):
            if not len(terms) % period and outlines[period:] == outlines[:-period] and len(set(outlines)) > 1:
                return [terms[first::period] for first in range(period)]
        return self.alike(terms)

    def alike(self, terms: Iterable[Term]) -> list[list[Term]]:
        """Groups the terms that this packer's order puts in one vector."""
        likeness = self.likeness
        return grouped(terms, {"column": likeness.outline, "memory": likeness.form}.get(self._order, likeness.shape))

    def _joined(self, lanes: Lanes, groups: Iterable[Sequence[Term]]) -> Term:
        """Packs each group by itself, unless its lanes are there already, and shuffles the lanes out of them."""
        places: dict[Term, Lane] = {}
        for group in groups:
            if all(term in self.homes and (self.likeness.depth[term] > _SHALLOW or term.op is VAR) for term in group):
                places |= {term: self.homes[term] for term in group}
            else:
                source = self.pack_group(group)
                places |= {term: (source, place) for place, term in enumerate(group)}
        return _picked(lanes, places)

    def pack(self, lanes: Lanes) -> Term:
        """Returns a vector that has these lanes, and notes it as the home of each."""
        if lanes not in self._packed:
            self._begun.add(lanes)
            distinct = list(dict.fromkeys(lane for lane in lanes if lane is not None))
            vector = self._packed[lanes] = self._new(lanes, distinct)
            for place, lane in enumerate(lanes):
                if lane is not None and lane.args:
                    self.homes.setdefault(lane, (vector, place))
        return self._packed[lanes]

    def pack_group(self, terms: Sequence[Term]) -> Term:
        """Packs several terms into a vector, and leaves a single term as scalar work."""
        return self.pack(tuple(terms)) if len(terms) > 1 else self.scalar(terms[0])

    def scalar(self, root: Term) -> Term:
        """Returns a term as scalar work, which takes what it can from the vectors."""
        if root in self.likeness.invariant or root.op is LOAD or not (root.args or root in self.homes):
            return root
        if root in self.homes:
            return t.extract_element(*self.homes[root])
        key = (root,)
        if key not in self._packed:
            operands = [self.scalar(operand) for operand in root.args]
            self._packed[key] = root.with_args(operands)
        return self._packed[key]

    def _new(self, lanes: Lanes, distinct: Sequence[Term]) -> Term:
        """Tries each way to make a vector, the cheapest first."""
        for way in (self._of_leaves, self._from_other_vectors, self._computed):
            if (vector := way(lanes, distinct)) is not None:
                return vector
        return self._split(lanes, distinct)

    def _of_leaves(self, lanes: Lanes, distinct: Sequence[Term]) -> Term | None:
        """Packs constants, invariants, loads and copies of one value. An extension is done after, on the vector."""
        first, type_ = distinct[0], distinct[0].type.with_lanes(len(lanes))
        if all(term.op is CONST for term in distinct):
            return _constants([None if lane is None else lane.value for lane in lanes], type_)
        if _are_one_kind(distinct) and first.op in (t.zext, t.sext):
            return None
        if len(distinct) == 1 and first not in self.homes:
            return splat(self.scalar(first), type_)
        if self.likeness.invariant.issuperset(distinct):
            return _picked(lanes, {term: (term, 0) for term in distinct})
        if all(term.op is LOAD for term in distinct):
            return _picked(lanes, widened(distinct, first.type, self._readable, self._further))
        return None

    def _from_other_vectors(self, lanes: Lanes, distinct: Sequence[Term]) -> Term | None:
        """Shuffles the lanes out of other vectors, where that beats computing them in place.

        Those vectors may exist already, hold each repeated term once, or hold the terms together with their siblings.
        """
        likeness, first = self.likeness, distinct[0]
        is_deep = max(likeness.depth[term] for term in distinct) > _SHALLOW
        cannot_be_redone = first.op is MASKED_LOAD or any(term.op is VAR for term in distinct)
        if (is_deep or cannot_be_redone) and all(term in self.homes for term in distinct):
            return _picked(lanes, self.homes)
        if is_deep and len(distinct) <= sum(lane is not None for lane in lanes) // 2 and self._order != "memory":
            return self._joined(lanes, [distinct])
        is_before_a_pass = self._order == "column" and likeness.depth[first] == _SHALLOW and likeness.is_shared(first)
        has_family = is_before_a_pass or (self._order == "siblings" and is_deep)
        if has_family and _are_one_kind(distinct) and (family := self._family(distinct)):
            self.pack(family)
            return _picked(lanes, self.homes)
        return None

    def _computed(self, lanes: Lanes, distinct: Sequence[Term]) -> Term | None:
        """Does the lanes' work as one vector operation, or as one weighted sum, if they are alike enough."""
        first, type_ = distinct[0], distinct[0].type.with_lanes(len(lanes))
        is_one_operation = _are_one_kind(distinct) and bool(first.args)
        if is_one_operation and first.op is MASKED_LOAD:
            return self._masked_load(lanes, distinct)
        if is_one_operation and self._are_alike(distinct):
            return self._operation(lanes, first, type_)
        is_one_shape = len({self.likeness.shape(term) for term in distinct}) == 1
        is_near = is_one_shape or self._order == "memory" or self._differ_in_constants(distinct)
        if is_near and any(map(parts, distinct)) and (linear := self._linear(lanes, distinct, type_)) is not None:
            return linear
        return self._operation(lanes, first, type_) if is_one_shape and is_one_operation else None

    def _family(self, terms: Sequence[Term]) -> Lanes:
        """Lays out the terms and their siblings in the order of their loads. It is empty if there are no siblings.

        Three neighbours are padded to four, as the colours of a pixel are.
        """
        likeness = self.likeness
        family = [term for term in likeness.siblings(terms[0]) if _kind(term) == _kind(terms[0])]
        if len(family) <= len(terms) or not set(terms) <= set(family):
            return ()
        places = [likeness.position[term] for term in family]
        size = min((b - a for (base, a), (other, b) in pairwise(places) if base == other), default=0)
        if not size:
            return ()
        lanes: list[Term | None] = []
        for _, run in groupby(range(len(family)), lambda at: (places[at][0], places[at][1] - at * size)):
            members = [family[at] for at in run]
            lanes += [*members, None] if len(members) == 3 else members
        return tuple(lanes)

    def _differ_in_constants(self, terms: Sequence[Term]) -> bool:
        measure = self.likeness.outline if self._order == "column" else self.likeness.form
        return len({measure(term) for term in terms}) == 1

    def _are_alike(self, terms: Sequence[Term]) -> bool:
        """Tells whether terms of one kind have operands that are alike. Two sums may be bracketed differently."""
        if not parts(terms[0]):
            return True
        measure = self.likeness.form if self._order == "memory" else self._bracketing
        arrange = sorted if is_commutative(terms[0].op) else list
        return len({tuple(arrange(map(measure, term.args))) for term in terms}) == 1

    def _bracketing(self, operand: Term) -> int:
        """Describes an operand of a sum. In a transform, only its top counts, as lanes may yet part below it."""
        likeness = self.likeness
        if likeness.is_shared(operand):
            return -1
        if operand.op is CONST or (self._order == "column" and not parts(operand)):
            return likeness.number(_kind(operand))
        return likeness.outline(operand)

    def _aligned(self, term: Term, model: Term) -> Sequence[Term]:
        """Returns a term's operands, in the order that is most like the model's if they may change places."""
        if not is_commutative(model.op):
            return term.args
        (a, b, *rest), (x, y, *_), likeness = term.args, model.args, self.likeness
        kept = likeness.similarity(a, x) + likeness.similarity(b, y)
        swapped = likeness.similarity(b, x) + likeness.similarity(a, y)
        position = likeness.position
        is_reversed = (
            position[a] != position[b]
            and position[x] != position[y]
            and (position[a] < position[b]) != (position[x] < position[y])
        )
        return (b, a, *rest) if swapped > kept or (swapped == kept and is_reversed) else term.args

    def _operation(self, lanes: Lanes, model: Term, type_: Type) -> Term:
        absent = [None] * len(model.args)
        rows = [absent if lane is None else self._aligned(lane, model) for lane in lanes]
        columns = list(zip(*rows, strict=True))
        if model.op is EXTRACT_ELEMENT:
            # An index of `extract_element` is extended to 64 bits, which that of `permute` need not be.
            indices = tuple(None if index is None else index.args[0] for index in columns[1])
            return t.permute(model.args[0], self.pack(indices))
        assert isinstance(model.op, LaneOp)
        return node(model.op, type_, tuple(map(self.pack, columns)))

    def _masked_load(self, lanes: Lanes, distinct: Sequence[Term]) -> Term:
        loads = self.likeness.in_load_order(distinct)
        (base, offset), type_ = base_and_offset(loads[0].args[1]), loads[0].type.with_lanes(len(loads))
        addresses = [advance(base, offset + place * type_.bits // 8) for place in range(len(loads))]
        if [loaded.args[1] for loaded in loads] != addresses:
            raise UnsupportedError("its conditional loads are not adjacent")
        mask = self.pack(tuple(loaded.args[2] for loaded in loads))
        vector = t.masked_load(memory, addresses[0], mask, from_bits(0, type_))
        return _picked(lanes, {loaded: (vector, place) for place, loaded in enumerate(loads)})

    def _linear(self, lanes: Lanes, distinct: Sequence[Term], type_: Type) -> Term | None:
        """Makes unlike sums alike, as one sum with a weight for each lane. A missing addend has the weight zero."""
        likeness = self.likeness
        sums = {term: as_sum(term, likeness.is_leaf) for term in distinct}
        if self._order != "memory" or max(len(sum_.weights) for sum_ in sums.values()) > _MOST_ADDENDS:
            sums = {term: likeness.stage(term) for term in distinct}
        sums |= {term: Sum({term: 1}, 0) for term in distinct if likeness.is_leaf(term) and term.op is not CONST}
        measure = {"memory": likeness.form, "column": self._bracketing}.get(self._order, likeness.shape)
        columns: dict[tuple[int, int], dict[Term | None, Term]] = defaultdict(dict)
        for term, sum_ in sums.items():
            for group in grouped(likeness.in_load_order(sum_.weights), measure):
                if self._order == "column":  # The weights are the same in each lane, and are best kept so.
                    group.sort(key=sum_.weights.__getitem__)
                for number, atom in enumerate(group):
                    columns[measure(atom), number][term] = atom
        if not columns or len(columns) > max(len(sum_.weights) for sum_ in sums.values()) + 1:
            return None
        if any(tuple(map(column.get, lanes)) == lanes for column in columns.values()):
            return None
        self._pack_together([atom for column in columns.values() for atom in column.values()], len(lanes))
        addends = []
        for column in sorted(columns.values(), key=lambda column: any(atom.op is VAR for atom in column.values())):
            present = {term: sums[term].weights[atom] for term, atom in column.items() if term is not None}
            weights = [None if lane is None else present.get(lane, 0) for lane in lanes]
            addends.append(weighted(self.pack(tuple(map(column.get, lanes))), _constants(weights, type_)))
        constant = _constants([None if lane is None else sums[lane].constant for lane in lanes], type_)
        return reduce(t.add, addends if constant.value == 0 else [*addends[:-1], constant, addends[-1]])

    def _pack_together(self, atoms: Sequence[Term], length: int) -> None:
        """Addends that many lanes share are computed once, as the first pass of a transform is."""
        likeness = self.likeness
        deep = [atom for atom in dict.fromkeys(atoms) if likeness.depth[atom] > _SHALLOW + 1 and atom not in self.homes]
        for group in grouped(deep, likeness.form):
            if len(group) >= length and 2 * len(group) <= sum(map(set(group).__contains__, atoms)):
                self.pack(tuple(likeness.in_load_order(group)))

    def _split(self, lanes: Lanes, distinct: Sequence[Term]) -> Term:
        """Packs unlike lanes apart: each kind in place for a blend, or each shape with its siblings for a transpose."""
        likeness = self.likeness
        kinds = grouped(distinct, _kind)
        if self._order == "memory" and 1 < len(kinds) <= _MOST_BLENDED:
            places = [tuple(lane if lane in members else None for lane in lanes) for members in map(set, kinds)]
            vectors = {term: self.pack(own) for own, kind in zip(places, kinds, strict=True) for term in kind}
            return gathered([None if lane is None else (vectors[lane], place) for place, lane in enumerate(lanes)])
        is_inside_a_pass = self._order == "column" and not any(map(likeness.is_shared, distinct))
        if is_inside_a_pass and 1 < len(columns := self._columns(distinct)) <= len(distinct) // 2:
            return self._joined(lanes, columns)
        groups = grouped(distinct, lambda term: term.op is CONST or likeness.shape(term))
        if len(groups) == 1:
            groups = kinds if len(kinds) > 1 else [[term] for term in distinct]
        for group in groups:
            if likeness.depth[group[0]] > _SHALLOW and any(term not in self.homes for term in group):
                family = tuple(term for term in likeness.siblings(group[0]) if term not in self.homes)
                if len(group) < len(family) <= 4 * len(lanes) and family not in self._begun:
                    self.pack(family)
        return self._joined(lanes, groups)
