import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, which is tested


def pytest_collection_finish():
    """Or each full collection of garbage scans every library and test again: a quarter of the run's time."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(700, 10, 100)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Each worker starts on folders of its own, so that numba compiles few kernels twice."""
    from xdist.scheduler import WorkStealingScheduling

    return WorkStealingScheduling(config, log) if config.getoption("dist") == "load" else None


@pytest.fixture(scope="session")
def data_dir():
    """The public reference data, which is kept outside the repository."""
    folder = Path(os.environ.get("CONVEXLIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"no reference data in {folder}; set CONVEXLIN_DATA")
    return folder
