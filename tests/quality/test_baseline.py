"""No suite's code gets dearer unnoticed. `python benchmarks/baseline.py --record` accepts a change."""

import pytest
from baseline import changes, mean_ratio, measured, recorded, suites_of
from suites import PROFILES


@pytest.mark.parametrize(("profile", "suite"), [(each, suite) for each in PROFILES for suite in suites_of(each)])
def test_mean_cycles_do_not_rise(profile, suite):
    now, before = measured(profile, suite), recorded(profile, suite)
    assert now.keys() == before.keys()
    assert mean_ratio(now, before) < 1.01, changes(now, before)
