"""Reference text detectors built from the public ops, with their data and training. This needs the `models` extra."""

from .._core.extras import missing_extra

try:
    from .checkpoints import load, save
    from .config import Config, Recipe
    from .data import Example, hold_out, read_examples
    from .detectors import ASRPN, DETECTORS, RRPN, Detector
    from .inference import detect, evaluate
    from .pictures import save_picture
    from .synthetic import render_examples
    from .training import train
except ModuleNotFoundError as error:
    raise missing_extra(error, "models") from error

__all__ = [
    "ASRPN",
    "DETECTORS",
    "RRPN",
    "Config",
    "Detector",
    "Example",
    "Recipe",
    "detect",
    "evaluate",
    "hold_out",
    "load",
    "read_examples",
    "render_examples",
    "save",
    "save_picture",
    "train",
]
