import os
import zlib

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_modifyitems(config, items):
    """A test is in the sample by its name alone, so every run and every worker picks the same ones."""
    kept, dropped = [], []
    for item in items:
        is_sampled = zlib.crc32(item.nodeid.encode()) % config.getoption("sample") == 0
        (kept if is_sampled or item.nodeid.startswith("tests/unit/") else dropped).append(item)
    items[:] = kept
    config.hook.pytest_deselected(items=dropped)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """So that no test passes on a proof from an earlier run."""
    os.environ["EQSEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=1, metavar="N", help="run the unit tests, and one in N of the rest")
    parser.addoption("--loops", type=int, default=40, help="how many generated C loops to run through `eqsel cc`")
    parser.addoption("--first-loop", type=int, default=0, help="the seed of the first of them")
