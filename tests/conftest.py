import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from ogive import _core

settings.register_profile(
    "ogive", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ogive")

FORCED_INSTRUCTION_SET = os.environ.get("OGIVE_INSTRUCTION_SET")
# Longest first, so that no worker is left to run one of these alone at the end.
LONG_FILES = [
    "test_dask.py",
    "test_dask_failures.py",
    "test_embedding.py",
    "test_numbers.py",
    "test_docs.py",
    "test_far_values.py",
    "test_sklearn.py",
    "test_tables.py",
    "test_validation.py",
    "test_report.py",
    "test_memmap.py",
    "test_export.py",
    "test_committee.py",
    "test_dynamics.py",
    "test_dask_rows.py",
]


def pytest_configure(config):
    if FORCED_INSTRUCTION_SET:
        _core.use_instruction_set(FORCED_INSTRUCTION_SET)
        folders = [str(Path(__file__).parent / "startup"), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    # The workers start later and inherit this, so that ogive and BLAS share out the cores.
    if workers := config.getoption("numprocesses", None):
        os.environ["OMP_NUM_THREADS"] = str(max(1, _core.threads(None) // workers))
    # Otherwise pytest-xdist orders the files by their number of tests.
    config.option.loadscopereorder = False
    # A process that was started in the background ignores SIGINT, which tests of Ctrl-C need.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(LONG_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request):
    """Runs the test on each instruction set that the machine has."""
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(FORCED_INSTRUCTION_SET or _core.instruction_sets()[0])


@pytest.fixture(scope="session")
def reference_data():
    if "OGIVE_DATA" not in os.environ:
        pytest.skip("set OGIVE_DATA to the folder of reference data")
    return Path(os.environ["OGIVE_DATA"])
