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

FORMAT_VERSION = 1
_HEADER_KEY, _HEADER_FIELDS = "rotated_ops", ("detector", "config", "run", "format")


@dataclass
class Checkpoint:
    detector: str
    config: dict[str, Any]
    weights: dict[str, Tensor]
    run: dict[str, Any]
    """What `train` needs to resume, beside the optimiser's tensors. Empty for bare weights."""
    optimizer: dict[str, Tensor]
    format: str | None

    def write(self, path: str | PathLike[str]) -> None:
        header = {"version": FORMAT_VERSION} | {name: getattr(self, name) for name in _HEADER_FIELDS}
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
            return cls(header["detector"], header["config"], run=header["run"], format=header.get("format"), **groups)
        except (SafetensorError, KeyError, ValueError, OSError) as error:
            raise ValueError(f"{path}: cannot be read as a rotated-ops checkpoint: {error}") from error


def usable_device(device: str | torch.device) -> torch.device:
    if torch.device(device).type == "cuda" and not torch.cuda.is_available():
        raise ValueError("device: torch sees no GPU")
    return torch.device(device)


def save(model: Detector, path: str | PathLike[str]) -> None:
    """Writes the configuration and weights of ``model`` to the file ``path``, atomically."""
    Checkpoint(model.name, asdict(model.config), model.state_dict(), {}, {}, model.format).write(path)


def load(
    path: str | PathLike[str], *, device: str | torch.device = "cpu", unfinished: bool = True, **options: Any
) -> Detector:
    """Returns the detector in a checkpoint, in eval mode. It downloads nothing.

    Args:
        path: A file that :func:`train` or :func:`save` wrote.
        device: Where to put the detector.
        unfinished: Whether to accept the checkpoint of a run that has not reached its last step.
        options: Fields of :class:`Config` to replace, such as ``score_threshold`` or ``link``.
    """
    checkpoint = Checkpoint.read(path)
    step, steps = checkpoint.run.get("step", 0), checkpoint.run.get("identity", {}).get("steps", 0)
    if step < steps and not unfinished:
        raise ValueError(
            f"unfinished: {path} holds step {step} of {steps}. Run train again to finish it, or allow this"
        )
    try:
        model = DETECTORS[checkpoint.detector](pretrained=False, **(checkpoint.config | options))
        model.load_state_dict(checkpoint.weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path}: does not fit its configuration: {error}") from error
    model.format = checkpoint.format
    return model.to(usable_device(device)).eval()
