"""The state of a training run: everything that its checkpoint restores."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .checkpoints import Checkpoint
from .config import Recipe
from .detectors import Detector

# Adam's steps ignore a weight's size, and ImageNet weights for one architecture differ tenfold in it. So a pretrained
# backbone's share of the learning rate is this multiple of its weights' standard deviation.
PRETRAINED_RATE = 6.0
WEIGHT_DECAY = 0.05
WARM_UP_STEPS, DECAY_SHARE = 60, 0.4
MAX_GRADIENT_NORM = 5.0


class Run:
    def __init__(
        self, model: Detector, recipe: Recipe, identity: dict[str, Any], earlier: Checkpoint | None, half: bool
    ) -> None:
        self.model, self.steps = model, recipe.steps
        self.state: dict[str, Any] = {"step": 0, "seconds": 0.0, "start": 0, "backbone_rate": 1.0}
        if earlier:
            model.load_state_dict(earlier.weights)
        if recipe.pretrained:
            model.backbone.freeze_first_layers()
            filters = torch.cat([w.detach().flatten() for w in model.backbone.body.parameters() if w.ndim > 1])
            self.state["backbone_rate"] = PRETRAINED_RATE * filters.std().item()
        self.state |= (earlier.run if earlier else {}) | {"identity": identity}
        groups = _parameter_groups(model, recipe.learning_rate, self.state["backbone_rate"])
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self.scaler = torch.amp.GradScaler(model.backbone.mean.device.type, enabled=half)
        if earlier:
            self._restore_optimizer(earlier)

        first, start = self.step, self.state["start"]
        decay = self.steps - DECAY_SHARE * (self.steps - start)
        corners = [start - 1, min(start - 1 + WARM_UP_STEPS, decay), decay, self.steps]
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda taken: float(np.interp(first + taken, corners, [0, 1, 1, 0]))
        )

    @property
    def step(self) -> int:
        return int(self.state["step"])

    def descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.schedule.step()
        self.state["step"] += 1

    def save(self, path: Path) -> None:
        weights = self.model.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError(f"learning_rate: training diverged by step {self.step}, so lower it. {path} is as it was")
        state = self.optimizer.state_dict()["state"] if self.step < self.steps else {}
        moments = {f"{index}/{name}": tensor for index, own in state.items() for name, tensor in own.items()}
        run = self.state | {"scale": self.scaler.state_dict()}
        Checkpoint(self.model.name, asdict(self.model.config), weights, run, moments, self.model.format).write(path)

    def _restore_optimizer(self, checkpoint: Checkpoint) -> None:
        if not checkpoint.optimizer:  # a finished run keeps no moments, so its extension warms up again
            self.state["start"] = self.step
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in checkpoint.optimizer.items():
            index, name = key.split("/")
            # The fused optimiser needs moments laid out as their weights are, and the file holds them contiguous.
            laid_out = torch.empty_like(weights[int(index)]).copy_(tensor) if tensor.ndim else tensor.clone()
            state[int(index)][name] = laid_out
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        if checkpoint.run["scale"]:
            self.scaler.load_state_dict(checkpoint.run["scale"])


def _parameter_groups(model: Detector, rate: float, backbone_share: float) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for name, weight in model.named_parameters():
        share = backbone_share if name.startswith("backbone.body.") else 1
        if weight.requires_grad:
            groups[share * rate, WEIGHT_DECAY if weight.ndim > 1 else 0].append(weight)
    return [{"params": own, "lr": lr, "weight_decay": decay} for (lr, decay), own in groups.items()]
