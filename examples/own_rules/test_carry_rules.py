import carry_rules

from eqsel.rules.testing import rule_tests

test_rules = rule_tests(carry_rules)
