"""Checkpoints: safetensors files, with their settings as JSON in the header. Nothing in them is pickled."""

import json
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from .. import io
from .detectors import DETECTORS, Detector
from .devices import usable_device

FORMAT_VERSION = 1
_HEADER_KEY = "rotated_ops"


@dataclass
class Checkpoint:
    detector: str
    config: dict[str, Any]
    weights: dict[str, Tensor]
    run: dict[str, Any]
    """What `train` needs to resume, beside the optimiser's tensors. Empty for bare weights."""
    optimizer: dict[str, Tensor]

    def write(self, path: str | PathLike[str]) -> None:
        header = {"version": FORMAT_VERSION, "detector": self.detector, "config": self.config, "run": self.run}
        groups = {"weights": self.weights, "optimizer": self.optimizer}
        tensors = {f"{group}/{name}": t.contiguous() for group, own in groups.items() for name, t in own.items()}
        with io.atomic_write(path) as temporary:
            save_file(tensors, temporary, {_HEADER_KEY: json.dumps(header)})

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Checkpoint":
        groups: dict[str, dict[str, Tensor]] = {"weights": {}, "optimizer": {}}
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})[_HEADER_KEY])
                if header["version"] != FORMAT_VERSION:
                    raise ValueError(f"its format is version {header['version']}, and ours is {FORMAT_VERSION}")
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, _, name = key.partition("/")
                    groups[group][name] = file.get_tensor(key)
            return cls(header["detector"], header["config"], groups["weights"], header["run"], groups["optimizer"])
        except (SafetensorError, KeyError, ValueError, OSError) as error:
            raise ValueError(f"{path}: cannot be read as a rotated-ops checkpoint: {error}") from error


def save(model: Detector, path: str | PathLike[str]) -> None:
    """Writes a detector's configuration and weights, atomically."""
    Checkpoint(model.name, asdict(model.config), model.state_dict(), {}, {}).write(path)


def load(path: str | PathLike[str], *, device: str | torch.device = "cpu", **options: Any) -> Detector:
    """The detector in a checkpoint, in eval mode. It downloads nothing.

    Args:
        options: Fields of :class:`Config` to replace, such as ``score_threshold`` or ``link``.
    """
    checkpoint = Checkpoint.read(path)
    try:
        model = DETECTORS[checkpoint.detector](pretrained=False, **(checkpoint.config | options))
        model.load_state_dict(checkpoint.weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path}: does not fit its configuration: {error}") from error
    return model.to(usable_device(device)).eval()
