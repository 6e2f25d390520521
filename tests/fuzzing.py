"""Random well-typed terms, compiled, assembled, run and compared with the evaluator.

`python tests/fuzzing.py COUNT [FIRST_SEED]` does so for that many, across the profiles, and prints each fault shrunk.
"""

import contextlib
import sys
import traceback
from collections import Counter
from itertools import count, cycle
from random import Random

from eqsel import UnsupportedError, f16, f32, f64, i1, i8, i16, i32, i64, i128, integer, optimize, to_text, var
from eqsel.targets import PROFILES, find_target
from eqsel.terms.strategies import random_term
from eqsel.terms.term import substitute, walk

from support.differential import assert_right
from support.machines import MACHINES

INTEGERS = (i1, i8, i16, i32, i64)
KINDS = {  # the element types, and the most lanes
    "scalar integers": (INTEGERS, 0),
    "wide and odd integers": ((i1, i32, i128, integer(5), integer(24), integer(65)), 0),
    "scalar floats": ((i1, i32, i64, f16, f32, f64), 0),
    "integer vectors": (INTEGERS, 32),
    "float vectors": ((i1, i32, f32, f64), 8),
}
OBJECTIVES = "throughput", "latency", "size"
_BATCH = 250


def random_terms(kind, profile, seed, number, size=6):
    """Distinct ones. They are scalable at times, where the profile runs at several lengths."""
    (elements, most), random = KINDS[kind], Random(seed)

    def type_():
        element = random.choice(elements)
        longest = min(most, 256 // element.bits, 8 if find_target(profile).unrolls_vectors else most)
        lanes = random.choice([each for each in (0, 1, 2, 2, 3, 4, 4, 4, 5, 8, 8, 16, 32) if each <= longest])
        is_scalable = len(MACHINES[profile].runners) > 1 and lanes in (2, 4, 8) and not random.randrange(3)
        return element.with_lanes(lanes, is_scalable)

    return list(dict.fromkeys(random_term(random, type_(), size, elements) for _ in range(number)))


def compiled(terms, profile, objective):
    programs = []
    for term in terms:
        with contextlib.suppress(UnsupportedError):  # such as a division of 128 bits, which is a library call
            programs.append(optimize(term, profile, objective=objective))
    return programs


def _fault(terms, profile, objective):
    try:
        if programs := compiled(terms, profile, objective):
            assert_right(programs, trials=8)
    except Exception:
        return 0, traceback.format_exc(limit=-3)
    return len(programs), None


def _smaller(term):
    parts = [each for each in walk([term]) if each.args and each is not term]
    yield from parts
    yield from (substitute([term], {each: var(f"v{len(parts)}", each.type)})[0] for each in parts)


def _check(terms, profile, objective):
    """How many were compiled and right, and how many are faults. A batch that fails is halved."""
    right, fault = _fault(terms, profile, objective)
    if fault is None:
        return Counter(right=right, refused=len(terms) - right)
    if len(terms) > 1:
        return _check(terms[::2], profile, objective) + _check(terms[1::2], profile, objective)
    for each in _smaller(terms[0]):
        if (found := _fault([each], profile, objective)[1]) and "no input suits" not in found:
            return _check([each], profile, objective)
    print(f"FAULT on {profile}, for {objective}:\n{to_text(terms[0])}{fault}", flush=True)
    return Counter(faults=1)


def main(wanted, first=0):
    totals, seen = Counter(), set()
    for number, profile in zip(count(first), cycle(PROFILES)):
        kind, objective = list(KINDS)[number // len(PROFILES) % len(KINDS)], OBJECTIVES[number % 7 % 3]
        fresh = {(profile, to_text(each)): each for each in random_terms(kind, profile, number, _BATCH, size=3)}
        found = _check([each for key, each in fresh.items() if key not in seen], profile, objective)
        seen.update(fresh)
        totals += found + Counter(run=found["right"] * bool(MACHINES[profile].runners))
        print(f"seed {number}, {profile}, {kind}: {dict(totals)}", flush=True)
        if totals["right"] + totals["faults"] >= wanted:
            break
    return bool(totals["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
