import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

import emulator
import pytest
import torch
from hypothesis import HealthCheck, settings

from rotated_ops._core import backends

# The backend fixture only selects a module, so examples may share it.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores, so threads that spin while they wait would hold each other up.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

# Some builds of torch have no torchvision, which the detectors need.
collect_ignore = [] if importlib.util.find_spec("torchvision") else ["test_models.py", "test_training.py"]
collect_ignore += ["typing_sample", "golden"]

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@dataclass
class Backend:
    name: str
    device: str

    @property
    def runs_cuda_source(self):
        return self.name in ("cuda", "emulated")

    def size(self, full, emulated):
        """The emulator is slow, so it gets smaller inputs."""
        return emulated if self.name == "emulated" else full

    def tensor(self, values, dtype=torch.float32):
        return torch.as_tensor(values, dtype=dtype, device=self.device)


@pytest.fixture(scope="session")
def emulated_kernels():
    """The CUDA sources, built to run on the host."""
    return emulator.load()


@pytest.fixture(params=[*backends.usable_instruction_sets(), "emulated", *DEVICES[1:]])
def backend(request, monkeypatch):
    """Runs a test on each set of kernels that this machine has."""
    if request.param == "cuda":
        return Backend("cuda", "cuda")
    emulated = request.param == "emulated"
    kernels = request.getfixturevalue("emulated_kernels") if emulated else backends.load_cpu(request.param)
    monkeypatch.setattr(backends, "cpu", kernels)
    return Backend(request.param, "cpu")


@pytest.fixture(params=DEVICES)
def device(request):
    """For tests that do not depend on the instruction set."""
    return request.param


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)  # this also fills fresh tensors with NaN
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    if "ROTATED_OPS_DATA" not in os.environ:
        pytest.skip("ROTATED_OPS_DATA does not name a folder of real data")
    return Path(os.environ["ROTATED_OPS_DATA"])
