"""Every rank runs every test, in the same order, so a test must not skip on some ranks only."""

import os

import hearth as ht
import pytest

# SciPy reads it as it loads.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def _reseed():
    ht.random.seed(0)


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """Runs a test with each device as the default."""
    try:
        ht.use_device(request.param)
    except ht.DeviceError as error:
        if "HEARTH_TEST_REQUIRE_GPU" in os.environ:
            raise
        pytest.skip(str(error))
    yield ht.get_device()
    ht.use_device("cpu")


@pytest.fixture
def shared_folder(tmp_path):
    """Rank 0's temporary folder, on all ranks."""
    name = list(bytes(tmp_path)) if ht.MPI_WORLD.rank == 0 else []
    return type(tmp_path)(bytes(ht.array(name, ht.uint8, is_split=0).tolist()).decode())
