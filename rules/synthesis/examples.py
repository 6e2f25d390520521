"""Chooses the inputs on which candidates are told apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from eqsel.terms import Term, Type, i1
from eqsel.terms.arrays import WIDEST, Array, array, values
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

    def of(self, *terms: Term) -> list[Array]:
        """Returns the value of each term in each example."""
        return [np.broadcast_to(bits, self.count) for bits in values(terms, self.inputs)]

    def at(self, places: Array) -> "Examples":
        return Examples({variable: bits[places] for variable, bits in self.inputs.items()})

    def __add__(self, other: "Examples") -> "Examples":
        return Examples({name: np.concatenate([bits, other.inputs[name]]) for name, bits in self.inputs.items()})

    def where(self, condition: Term) -> "Examples":
        return self.at(self.of(condition)[0] != 0)


@lru_cache(maxsize=64)
def _noise(seed: int) -> Array:
    """Returns rows of random words. This generator gives the same words in every version of numpy."""
    return np.random.RandomState(seed).randint(0, 1 << WIDEST, (4, _DRAWN), np.uint64)


def _drawn(type_: Type, constants: Sequence[int], earlier: Sequence[Array], seed: int) -> Array:
    """Draws the values of one input. Most lie near a constant or an earlier input, where comparisons turn."""
    word, pick, kind, step = _noise(seed)
    if type_ is i1:
        return np.asarray(word & np.uint64(1))
    near = array([0, 0, 0, 1, (1 << WIDEST) - 1], type_)[step % 5]
    constant = array(constants, type_)[pick % len(constants)]
    kinds = [word, word >> pick % WIDEST, array(edges(type_), type_)[pick % len(edges(type_))], constant + near]
    if type_.is_int:
        small = word % np.uint64(type_.bits + 1)
        kinds += [small, small, -small, near - constant, word | constant, word & ~constant]
    else:
        kinds += [constant + near ^ np.uint64(-type_.min_signed)]
    if earlier:
        kinds += 3 * [np.choose((pick % len(earlier)).astype(int), earlier) + near]
    return np.asarray(np.choose((kind % len(kinds)).astype(int), kinds) & np.uint64(type_.max_unsigned))


def _at_steps(root: Term, variable: Term, examples: Examples) -> Examples:
    """Adds the inputs on both sides of each step in the value of a function that has few."""
    points = np.unique(examples.inputs[variable])
    while True:
        (results,) = Examples({variable: points}).of(root)
        steps = [(int(points[at]), int(points[at + 1])) for at in np.flatnonzero(results[1:] != results[:-1])]
        if len(steps) > _MOST_STEPS:
            return examples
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
        places.update(np.flatnonzero(truths)[-_RARE:], np.flatnonzero(truths == 0)[-_RARE:])
    return examples.at(np.array(sorted(places), int))
