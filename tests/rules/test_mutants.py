"""The checks catch a rule, or an instruction's meaning, that is slightly wrong."""

from collections import Counter
from random import Random

import pytest
from mutation import fate_of_equation, fate_of_instruction, mutated_equations, mutated_instructions

from eqsel.rules import RULES


def test_the_prover_lets_no_mutant_rule_through_that_changes_a_value():
    sample = Random(0).sample(list(mutated_equations(RULES)), 60)
    fates = Counter(fate_of_equation(equation) for _, equation in sample)
    assert not fates["SURVIVED"]
    assert fates["caught"] > 20


@pytest.mark.parametrize("profile", ["x86-64-v2", "aarch64"])
def test_the_processor_contradicts_a_mutant_meaning(profile):
    sample = Random(0).sample(list(mutated_instructions(profile)), 6)
    fates = Counter(fate_of_instruction(profile, *each) for each in sample)
    assert not fates["SURVIVED"]
    assert fates["caught"] > 2
