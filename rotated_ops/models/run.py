"""The state of a training run: everything that its checkpoint restores."""

import math
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .checkpoints import Checkpoint
from .config import Recipe
from .detectors import Detector

PRETRAINED_RATE = 0.2
WEIGHT_DECAY = 0.05
WARM_UP_SHARE = 0.03
MAX_GRADIENT_NORM = 5.0


class Run:
    def __init__(
        self, model: Detector, recipe: Recipe, identity: dict[str, Any], earlier: Checkpoint | None, half: bool
    ) -> None:
        self.model, self.identity, self.steps = model, identity, recipe.steps
        self.step = self.start = 0
        if recipe.pretrained:
            model.backbone.freeze_first_layers()
        self.optimizer = torch.optim.AdamW(_parameter_groups(model, recipe), betas=(0.9, 0.99), fused=True)
        self.scaler = torch.amp.GradScaler(model.backbone.mean.device.type, enabled=half)
        if earlier:
            self._restore(earlier)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda _: self._share_of_peak_rate())

    def _share_of_peak_rate(self) -> float:
        taken, length = self.step - self.start, max(1, self.steps - self.start)
        return min(1, (taken + 1) / (WARM_UP_SHARE * length)) * (1 + math.cos(math.pi * taken / length)) / 2

    def descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        self.schedule.step()

    def save(self, path: Path) -> None:
        weights = self.model.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError(f"learning_rate: training diverged by step {self.step}, so lower it. {path} is as it was")
        state = self.optimizer.state_dict()["state"] if self.step < self.steps else {}
        moments = {f"{index}/{name}": tensor for index, own in state.items() for name, tensor in own.items()}
        run = {"identity": self.identity, "step": self.step, "start": self.start, "scale": self.scaler.state_dict()}
        Checkpoint(self.model.name, asdict(self.model.config), weights, run, moments, self.model.format).write(path)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.model.load_state_dict(checkpoint.weights)
        self.step = checkpoint.run["step"]
        # A finished run keeps no moments, so its extension warms up again.
        self.start = checkpoint.run.get("start", 0) if checkpoint.optimizer else self.step
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        for key, tensor in checkpoint.optimizer.items():
            index, name = key.split("/")
            weight = weights[int(index)]
            # The fused optimiser needs moments laid out as their weights are, and the file holds them contiguous.
            empty = torch.empty_like(weight if tensor.ndim else tensor, device=weight.device)
            self.optimizer.state[weight][name] = empty.copy_(tensor)
        if checkpoint.run["scale"]:
            self.scaler.load_state_dict(checkpoint.run["scale"])


def _parameter_groups(model: Detector, recipe: Recipe) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for name, weight in model.named_parameters():
        share = PRETRAINED_RATE if recipe.pretrained and name.startswith("backbone.body.") else 1
        if weight.requires_grad:
            groups[share * recipe.learning_rate, WEIGHT_DECAY if weight.ndim > 1 else 0].append(weight)
    return [{"params": own, "lr": lr, "weight_decay": decay} for (lr, decay), own in groups.items()]
