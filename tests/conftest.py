import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """So that no test passes on a proof from an earlier run."""
    os.environ["EQSEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def pytest_addoption(parser):
    parser.addoption("--loops", type=int, default=40, help="how many generated C loops to run through `eqsel cc`")
    parser.addoption("--first-loop", type=int, default=0, help="the seed of the first of them")
