import numpy as np
import pytest
import torch


@pytest.fixture(autouse=True)
def _default_printing() -> None:
    """Importing ultralytics changes how arrays and tensors print, which the examples in the docs would show."""
    np.set_printoptions(linewidth=75, formatter=None)
    torch.set_printoptions(profile="default")
