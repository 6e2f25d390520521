"""Chooses the inputs on which candidates are told apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from eqsel.terms import Term, Type, i1
from eqsel.terms.arrays import WIDEST, Array, array, value
from eqsel.terms.edges import edges
from eqsel.terms.term import CONST, variables, walk

_DRAWN = 600
_SEARCHED = 48  # The search uses about this many examples, and the rest only test what it finds.
_RARE = 3  # The search sees each condition true on this many examples, and false on as many.
_MOST_STEPS = 6
_PARTS = 32  # A gap in which a step lies is cut into this many parts at a time.


@dataclass(frozen=True)
class Examples:
    inputs: Mapping[Term, Array]

    @cached_property
    def count(self) -> int:
        return len(next(iter(self.inputs.values())))

    @cached_property
    def _known(self) -> dict[Term, Array]:
        return dict(self.inputs)

    def of(self, *terms: Term) -> list[Array]:
        """Returns the value of each term in each example. Candidates share most of their parts, so values are kept."""
        known = self._known
        for term in walk(terms, known):
            bits = value(term, [known[arg] for arg in term.args])
            known[term] = bits if len(bits) == self.count else bits.repeat(self.count)
        return [known[term] for term in terms]

    def at(self, places: Array) -> "Examples":
        return Examples({variable: bits[places] for variable, bits in self.inputs.items()})

    def __add__(self, other: "Examples") -> "Examples":
        return Examples({name: np.concatenate([bits, other.inputs[name]]) for name, bits in self.inputs.items()})

    def where(self, condition: Term) -> "Examples":
        (holds,) = self.of(condition)
        return self if holds.all() else self.at(holds != 0)


@lru_cache(maxsize=64)
def _noise(seed: int) -> Array:
    """Returns rows of random words. This generator gives the same words in every version of numpy."""
    return np.random.RandomState(seed).randint(0, 1 << WIDEST, (4, _DRAWN), np.uint64)


def _one_of(choices: Sequence[Array], pick: Array) -> Array:
    return np.asarray(np.array(choices)[pick % len(choices), np.arange(_DRAWN)])


@lru_cache(maxsize=256)
def _for_any_term(type_: Type, seed: int) -> tuple[Array, list[Array], list[Array]]:
    """Returns the small steps to take from a value, and the large and small values that any input may have."""
    word, pick, _, step = _noise(seed)
    near = array([0, 0, 0, 1, (1 << WIDEST) - 1], type_)[step % 5]
    edge, small = array(edges(type_), type_)[pick % len(edges(type_))], word % np.uint64(type_.bits + 1)
    return near, [word, word >> pick % WIDEST, edge], [small, small, -small]


def _drawn(type_: Type, constants: Sequence[int], earlier: Sequence[Array], seed: int) -> Array:
    """Draws the values of one input. Most lie near a constant or an earlier input, where comparisons turn."""
    word, pick, kind, _ = _noise(seed)
    if type_ is i1:
        return np.asarray(word & np.uint64(1))
    near, large, small = _for_any_term(type_, seed)
    constant = array(constants, type_)[pick % len(constants)]
    kinds = [*large, constant + near]
    if type_.is_int:
        kinds += [*small, near - constant, word | constant, word & ~constant]
    else:
        kinds += [constant + near ^ np.uint64(-type_.min_signed)]
    if earlier:
        kinds += 3 * [_one_of(earlier, pick) + near]
    return np.asarray(_one_of(kinds, kind) & np.uint64(type_.max_unsigned))


def _at_steps(root: Term, variable: Term, examples: Examples) -> Examples:
    """Adds the inputs on both sides of each step in the value of a function that has few."""
    points = np.unique(examples.inputs[variable])
    while True:
        (results,) = Examples({variable: points}).of(root)
        (places,) = (results[1:] != results[:-1]).nonzero()
        if len(places) > _MOST_STEPS:
            return examples
        steps = [(int(points[at]), int(points[at + 1])) for at in places]
        between = [low + (high - low) * part // _PARTS for low, high in steps for part in range(_PARTS + 1)]
        points = np.unique(array(between, variable.type))
        if all(high - low == 1 for low, high in steps):
            return Examples({variable: points}) + examples


def drawn(root: Term, given: Term) -> Examples:
    """Draws inputs for a term, on all of which the condition `given` holds."""
    terms, inputs = walk([root, given]), dict[Term, Array]()
    numbers = [term.attrs[0] for term in terms if term.op is CONST and term.type is not i1]
    for seed, variable in enumerate(variables([root, given])):
        constants = [number & variable.type.max_unsigned for number in numbers] or [0]
        earlier = [bits for other, bits in inputs.items() if other.type is variable.type]
        inputs[variable] = _drawn(variable.type, constants, earlier[-4:], seed)
    examples = Examples(inputs)
    if len(inputs) == 1:
        examples = _at_steps(root, next(iter(inputs)), examples)
    return examples.where(given)


def telling(root: Term, examples: Examples) -> Examples:
    """Returns a few examples, among which each of the term's conditions is both true and false."""
    places = set(range(min(_SEARCHED, examples.count)))
    for truths in examples.of(*[term for term in walk([root]) if term.type is i1]):
        places.update(truths.nonzero()[0][-_RARE:], (truths == 0).nonzero()[0][-_RARE:])
    return examples.at(np.array(sorted(places), int))
