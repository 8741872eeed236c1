import pytest

from tenonlab.softdtw import solve


@pytest.fixture(autouse=True)
def _kernels_stay_in_use(monkeypatch):
    """A kernel that failed to build must not pass its tests by way of the Torch path."""
    failed = set()
    monkeypatch.setattr(solve, "_without_kernels", failed)
    yield
    assert not failed


@pytest.fixture
def torch_path(monkeypatch):
    """Call it to turn the kernels off."""
    return lambda: monkeypatch.setattr(solve, "_without_kernels", {"cpu"})


@pytest.fixture(params=["kernel", "torch"])
def each_solver(request, torch_path):
    if request.param == "torch":
        torch_path()
