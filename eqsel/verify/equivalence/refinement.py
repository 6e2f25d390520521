"""The verdict on a comparison: proved, refuted with an input, or unknown with the number of trials that passed."""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count

from pyrsistent import pmap

from eqsel.rules.proof.decide import Verdict, decide
from eqsel.terms import primitives as p
from eqsel.terms.access import base_and_offset, memory
from eqsel.terms.evaluator import Value, from_exact, lane_value
from eqsel.terms.op import Lanes
from eqsel.terms.term import Term, from_bits, substitute, variables

from .behaviour import FALSE
from .claims import Comparison, claims
from .cutting import Claim, Prover
from .simulation import Simulation, Witness

_TRIALS = 48  # A batch has this many.
_MOST_TRIALS = 10_000
_TESTING_SHARE = 0.08  # Tests get this share of the time.

Parameters = Mapping[Term, Lanes]  # Each parameter has its flat lanes.


def _simulation(both: Comparison, seed: int) -> Simulation:
    bases = {base_and_offset(access.address)[0] for access in (*both.source_accesses, *both.readable)}
    addends = {addend for base in bases if base.op is p.add for addend in base.args}
    return Simulation(_TRIALS, seed, pointers=bases | addends)


def _refuted(claim: Claim, witness: Witness, parameters: Parameters) -> Verdict:
    run = Simulation(1, 0, witness=witness)
    reason = claim.what
    if claim.is_of_values:
        wanted, got = (lane_value(run(value)[0], value.type) for (value,) in claim.sides)
        reason += f" is {got} where the source has {wanted}"
    inputs: dict[str, Value] = {
        parameter.name: from_exact(tuple(run(lane)[0] for lane in lanes), parameter.type)
        for parameter, lanes in parameters.items()
    }
    meant = set(variables(lane for lanes in parameters.values() for lane in lanes))
    for variable in variables([claim.fault]):  # The fault may also need junk, as in the upper bits of a register.
        if variable not in meant and variable is not memory and (bits := run(variable)[0]):
            inputs[variable.name] = bits
    run(claim.fault)  # This fills in the bytes of memory that the fault reads.
    return Verdict("refuted", reason, pmap(inputs | ({memory.name: run.memories[0]} if run.memories[0] else {})))


def _doubt(both: Comparison, claim: Claim, witness: Witness, seconds: float) -> str:
    """Says why an input with the fault might not show that the code is wrong, or returns "" if it does show that."""
    run = Simulation(1, 0, witness=witness)
    if run(claim.excuse)[0]:
        return "where the source leaves a choice"
    inputs = [variable for variable in variables([claim.fault]) if variable is not memory]
    if not (guessed := [variable for variable in inputs if variable in both.guesses]):
        return ""
    run(claim.fault)
    fixed = {term: from_bits(bits, term.type) for term, bits in run.witness(0).items() if term not in guessed}
    is_always = decide(~substitute([claim.fault], fixed)[0], seconds).answer == "unsat"
    return "" if is_always else f"depending on {both.guesses[guessed[0]]}"


def _tested(both: Comparison, rest: Sequence[Claim], parameters: Parameters, premise: Term, until: float) -> Verdict:
    """Tries random inputs on the claims that were not proved, until one is refuted or the time is up."""
    passed = 0
    for seed in count(1):
        run = _simulation(both, seed)
        clean = {trial for trial, holds in enumerate(run(premise)) if holds}
        for claim in rest:
            for trial in sorted(clean):
                if not run(claim.fault)[trial] or run(claim.excuse)[trial]:
                    continue
                if not _doubt(both, claim, run.witness(trial), until - time.monotonic()):
                    return _refuted(claim, run.witness(trial), parameters)
                clean.remove(trial)
        passed += len(clean)
        if time.monotonic() > until or seed * _TRIALS >= _MOST_TRIALS:
            break
    return Verdict("unknown", "", trials=passed)


def _subject(claim: Claim) -> str:
    return f"{claim.what} differs" if claim.is_of_values else claim.what


def refines(both: Comparison, parameters: Parameters, seconds: float) -> Verdict:
    end = time.monotonic() + seconds
    prover = Prover(both.source.simple, both.premises(), _simulation(both, 0), end - _TESTING_SHARE * seconds)
    pending: Iterable[Claim] = claims(both, prover)
    for claim in pending:
        if (finding := prover.rule_out(claim)) == "unsat":
            continue
        why = f"there was no time to rule out that {_subject(claim)}"
        if not isinstance(finding, str):
            if not (doubt := _doubt(both, claim, finding, end - time.monotonic())):
                return _refuted(claim, finding, parameters)
            why = f"{_subject(claim)}, {doubt}"
            finding = prover.exactly(claim.fault & ~claim.excuse, (end - time.monotonic()) / 2)
            if not isinstance(finding, str) and not _doubt(both, claim, finding, end - time.monotonic()):
                return _refuted(claim, finding, parameters)
        prover.deadline = 0
        rest = [other for other in chain([claim], pending) if other.fault is not FALSE]
        tested = _tested(both, rest, parameters, prover.premise, min(end, time.monotonic() + 1))
        return tested if tested.reason else Verdict("unknown", why, trials=tested.trials)
    cuts = {0: "", 1: ", with 1 cut"}.get(prover.cuts, f", with {prover.cuts} cuts")
    return Verdict("proved", "by " + " and ".join(sorted(prover.methods - {"identity"}) or ["identity"]) + cuts)
