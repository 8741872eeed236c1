import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tenonlab_cli._process import prepare_process

prepare_process()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Workers run side by side, and Torch's idle threads would spin on each other's cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The Numba of SoftDTW's oracles shares that OpenMP, and would raise the count for every later test.
os.environ.setdefault("NUMBA_NUM_THREADS", "1")
# No test, and no process that one starts, may reach W&B's servers.
os.environ |= {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_META": "true",
}


def pytest_collection_finish():
    # The libraries' million objects last, and each search of them for garbage takes half a second.
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # Or native modules would report their objects as leaked.


def pytest_runtest_setup(item):
    if item.get_closest_marker("dataset") and not os.environ.get("TENONLAB_ASSETS"):
        pytest.skip("set TENONLAB_ASSETS to the AutoMate dataset")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _cache_of_the_tests(request):
    """Keep the user's cache out of the tests; `pytest --cache-clear` empties this one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENONLAB_CACHE", str(request.config.cache.mkdir("tenonlab")))
        yield


@pytest.fixture(scope="session")
def assets_dir():
    """The AutoMate dataset. Mark the test `dataset`."""
    return Path(os.environ["TENONLAB_ASSETS"]).resolve()


@pytest.fixture(scope="session")
def reference_urdf():
    """Find a published URDF in the folder `robots` beside the dataset, or skip the test."""

    def find(name):
        path = (
            Path(os.environ.get("TENONLAB_ASSETS") or "absent").resolve().parent
            / "robots"
            / f"{name}.urdf"
        )
        if not path.is_file():
            pytest.skip(f"needs robots/{name}.urdf beside TENONLAB_ASSETS")
        return path

    return find
