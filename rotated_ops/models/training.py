"""The training loop: resumable, in mixed precision, in one process or several."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from .checkpoints import Checkpoint
from .config import PRECISIONS, Config, Recipe
from .crops import Crop, Crops
from .data import Example
from .detectors import Detector
from .devices import usable_device
from .inference import evaluate

PRETRAINED_RATE = 0.2
WEIGHT_DECAY = 0.05
WARM_UP_SHARE = 0.03
MAX_GRADIENT_NORM = 5.0


class _Run:
    """Everything that a checkpoint restores."""

    def __init__(
        self, model: Detector, recipe: Recipe, identity: dict[str, Any], device: torch.device, half: bool
    ) -> None:
        self.model, self.recipe, self.identity = model.to(device).train(), recipe, identity
        if recipe.pretrained:
            model.backbone.freeze_first_layers()
        self.optimizer = torch.optim.AdamW(_parameter_groups(model, recipe.pretrained), betas=(0.9, 0.99), fused=True)
        self.scaler = torch.amp.GradScaler(device.type, enabled=half)
        self.step = 0
        self.seconds = 0.0

    def descend(self, loss: Tensor) -> None:
        progress = self.step / self.recipe.steps
        warm_up = min(1, (self.step + 1) / (WARM_UP_SHARE * self.recipe.steps))
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate * group["share"] * warm_up * (1 + math.cos(math.pi * progress)) / 2
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1

    def save(self, path: Path) -> None:
        weights = self.model.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError(f"training diverged by step {self.step}, so {path} is left as it was: lower learning_rate")
        state = self.optimizer.state_dict()["state"] if self.step < self.recipe.steps else {}
        moments = {f"{index}/{name}": tensor for index, own in state.items() for name, tensor in own.items()}
        run = {"identity": self.identity, "step": self.step, "seconds": self.seconds, "scale": self.scaler.state_dict()}
        Checkpoint(self.model.name, asdict(self.model.config), weights, run, moments).write(path)

    def resume(self, checkpoint: Checkpoint) -> None:
        self.model.load_state_dict(checkpoint.weights)
        self.step, self.seconds = checkpoint.run["step"], checkpoint.run["seconds"]
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in checkpoint.optimizer.items():
            index, name = key.split("/")
            # The fused optimiser needs moments laid out as their weights are, and the file holds them contiguous.
            laid_out = torch.empty_like(weights[int(index)]).copy_(tensor) if tensor.ndim else tensor.clone()
            state.setdefault(int(index), {})[name] = laid_out
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        if checkpoint.run["scale"]:
            self.scaler.load_state_dict(checkpoint.run["scale"])


def _parameter_groups(model: Detector, pretrained: bool) -> list[dict[str, Any]]:
    """Each with its share of the learning rate."""
    groups = defaultdict(list)
    for name, weight in model.named_parameters():
        share = PRETRAINED_RATE if pretrained and name.startswith("backbone.body.") else 1
        if weight.requires_grad:
            groups[share, WEIGHT_DECAY if weight.ndim > 1 else 0].append(weight)
    return [{"params": own, "share": share, "weight_decay": decay} for (share, decay), own in groups.items()]


def _identity(name: str, config: Config, recipe: Recipe, examples: Sequence[Example]) -> dict[str, Any]:
    """What makes two runs the same, as JSON gives it back. Data counts by its labels, so a folder may move."""
    labels = hashlib.sha256()
    for example in examples:
        labels.update(example.labels.quads.tobytes() + example.labels.ignore.tobytes() + b";")
    settings = {"model": name, **asdict(config), **asdict(recipe), "data": labels.hexdigest()}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}


def _earlier_part(path: Path, identity: dict[str, Any]) -> Checkpoint | None:
    if not path.exists():
        return None
    checkpoint = Checkpoint.read(path)
    if checkpoint.run.get("step") == 0:  # it has learnt nothing, so any run may take its place
        return None
    theirs = checkpoint.run.get("identity", {})
    if changed := [key for key in identity if theirs.get(key) != identity[key]]:
        reason = f"they differ in {', '.join(changed)}" if theirs else "it holds bare weights"
        raise ValueError(f"{path}: belongs to another run ({reason}). Choose another file, or delete it")
    return checkpoint


def _collate(crops: list[Crop]) -> tuple[Tensor, list[dict[str, Tensor]]]:
    return torch.stack([image for image, _ in crops]), [target for _, target in crops]


def train(
    detector: type[Detector],
    examples: Sequence[Example],
    path: str | PathLike[str],
    options: Mapping[str, Any] | None = None,
    recipe: Recipe | None = None,
    *,
    held_out: Sequence[Example] = (),
    device: str | torch.device = "cpu",
    precision: str | None = None,
    workers: int = 0,
    save_every: int = 500,
) -> Detector:
    """Trains a detector, and returns it in eval mode. If torch.distributed is initialised, its processes share a batch.

    Args:
        detector: :class:`RRPN` or :class:`ASRPN`.
        path: The checkpoint. If it holds a part of this same run, training resumes. If it holds anything else, that is
            an error.
        options: Fields of :class:`Config`.
        held_out: Scored at each checkpoint.
        precision: ``"float32"``, ``"bfloat16"`` or ``"float16"``. The default is float16 on a GPU, else float32.
        workers: Processes that prepare crops.
        save_every: Steps between checkpoints.
    """
    path, recipe, device = Path(path), recipe or Recipe(), usable_device(device)
    precision = precision or ("float16" if device.type == "cuda" else "float32")
    rank, processes = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    if precision not in PRECISIONS:
        raise ValueError(f"precision: expected one of {PRECISIONS}, got {precision!r}")
    if not examples:
        raise ValueError("examples: expected at least one")
    if recipe.batch_size % processes:
        raise ValueError(f"batch_size: expected a multiple of the {processes} processes, got {recipe.batch_size}")
    if save_every < 1:
        raise ValueError(f"save_every: expected at least 1, got {save_every}")

    config = detector.configure(**(options or {}))
    identity = _identity(detector.name, config, recipe, examples)
    earlier = _earlier_part(path, identity)
    torch.manual_seed(recipe.seed)
    model = detector(pretrained=recipe.pretrained and earlier is None, **asdict(config))
    run = _Run(model, recipe, identity, device, half=precision == "float16")
    if earlier:
        run.resume(earlier)
    network = DistributedDataParallel(model) if processes > 1 else model
    if rank == 0 and not earlier:
        run.save(path)  # a path that cannot be written fails now, not after the first steps

    loader = DataLoader(
        Crops(examples, recipe, config.image_size),
        recipe.batch_size // processes,
        sampler=range(run.step * recipe.batch_size + rank, recipe.steps * recipe.batch_size, processes),
        num_workers=workers,
        collate_fn=_collate,
        pin_memory=device.type == "cuda",
    )
    started, recent = time.monotonic() - run.seconds, []
    with tqdm(loader, initial=run.step, total=recipe.steps, unit="step", mininterval=1, disable=rank > 0) as progress:
        for images, targets in progress:
            torch.manual_seed(int(np.random.default_rng([recipe.seed, 2, run.step, rank]).integers(2**63)))
            with torch.autocast(device.type, getattr(torch, precision), enabled=precision != "float32"):
                losses = network(images.to(device, non_blocking=True), targets)
            parts = torch.stack(list(losses.values()))
            run.descend(parts.sum())
            recent.append(parts.detach())
            if len(recent) == 20:
                progress.set_postfix(dict(zip(losses, torch.stack(recent).mean(0).tolist(), strict=True)))
                recent.clear()
            if rank == 0 and (run.step % save_every == 0 or run.step == recipe.steps):
                run.seconds = time.monotonic() - started
                run.save(path)
                if held_out:
                    progress.write(f"step {run.step}, held out: {evaluate(model, held_out)}")
    return model.eval()
