"""The training loop: resumable, in mixed precision, in one process or several."""

import hashlib
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from .checkpoints import Checkpoint, usable_device
from .config import Config, Recipe
from .crops import Crops
from .data import Example
from .detectors import Detector
from .inference import evaluate
from .run import Run

PRECISIONS = ("float32", "bfloat16", "float16")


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
    theirs = checkpoint.run.get("identity", {})
    if changed := [key for key in identity if theirs.get(key) != identity[key] and key != "steps"]:
        reason = f"they differ in {', '.join(changed)}" if theirs else "it holds bare weights"
        raise ValueError(f"path: {path} belongs to another run ({reason}). Choose another file, or delete it")
    if identity["steps"] != theirs["steps"] and identity["steps"] <= checkpoint.run["step"]:
        raise ValueError(f"steps: expected more than the {checkpoint.run['step']} that {path} has taken")
    return checkpoint


@contextmanager
def _deferred_ctrl_c() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, since a run can be saved only between steps. A second one stops at once."""
    pressed, usual = threading.Event(), signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or usual is not signal.default_int_handler:
        yield pressed
        return

    def press(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, press)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, usual)


def _stay_on(_worker: int) -> None:
    """Ctrl-C reaches the loader's workers too, and the step in hand may still need them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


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

    Ctrl-C finishes the step, saves the run and raises ``KeyboardInterrupt``.

    Args:
        detector: :class:`ASRPN` or :class:`RRPN`.
        examples: The images to learn from. The detector remembers the first one's label format.
        path: The checkpoint. If it holds this same run, training goes on from there. Anything else in it is an error.
        options: Fields of :class:`Config` that replace the detector's defaults.
        recipe: How to train. The default is ``Recipe()``.
        held_out: Images that are scored at each checkpoint, and never learnt from.
        device: Where to train.
        precision: ``"float32"``, ``"bfloat16"`` or ``"float16"``. The default is float16 on a GPU, else float32.
        workers: The number of processes that prepare crops. With 0, this one does.
        save_every: The number of steps between checkpoints.
    """
    path, recipe, device = Path(path), recipe or Recipe(), usable_device(device)
    precision = precision or ("float16" if device.type == "cuda" else "float32")
    rank, processes = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    if precision not in PRECISIONS:
        raise ValueError(f"precision: expected one of {PRECISIONS}, got {precision!r}")
    if not examples:
        raise ValueError("examples: expected at least one")
    minimums = ("batch_size", recipe.batch_size, processes), ("save_every", save_every, 1), ("workers", workers, 0)
    for name, value, least in minimums:
        if value < least:
            raise ValueError(f"{name}: expected at least {least}, got {value}")
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()  # a folder that cannot be written fails now, not after an hour

    config = detector.configure(**(options or {}))
    identity = _identity(detector.name, config, recipe, examples)
    earlier = _earlier_part(path, identity)
    torch.manual_seed(recipe.seed)
    model = detector(pretrained=recipe.pretrained and earlier is None, **asdict(config)).to(device)
    model.format = examples[0].format
    run = Run(model, recipe, identity, earlier, half=precision == "float16")
    network = DistributedDataParallel(model) if processes > 1 else model

    size, crops, pin = recipe.batch_size, Crops(examples, recipe, config.image_size), device.type == "cuda"
    batches = [[*range(step * size + rank, (step + 1) * size, processes)] for step in range(run.step, recipe.steps)]
    loader = DataLoader(
        crops, batch_sampler=batches, num_workers=workers, collate_fn=list, pin_memory=pin, worker_init_fn=_stay_on
    )
    recent = []
    progress = tqdm(loader, initial=run.step, total=recipe.steps, unit="step", mininterval=1, disable=rank > 0)
    with _deferred_ctrl_c() as pressed, progress:
        for batch in progress:
            torch.manual_seed(int(np.random.default_rng([recipe.seed, 2, run.step, rank]).integers(2**63)))
            with torch.autocast(device.type, getattr(torch, precision), enabled=precision != "float32"):
                losses = network(*zip(*batch, strict=True))
            parts = torch.stack(list(losses.values()))
            run.descend(parts.sum())
            recent.append(parts.detach())
            if len(recent) == 20:
                progress.set_postfix(dict(zip(losses, torch.stack(recent).mean(0).tolist(), strict=True)))
                recent.clear()
            stop = torch.tensor(float(pressed.is_set()), device=device)
            if processes > 1:  # they must all stop at the same step
                distributed.all_reduce(stop)
            due = run.step % save_every == 0 or run.step == recipe.steps
            if rank == 0 and (stop or due):
                run.save(path)
                if stop:
                    progress.write(f"Saved step {run.step} in {path}. Train again to go on")
                elif held_out:
                    progress.write(f"step {run.step}, held out: {evaluate(model, held_out)}")
            if stop:
                raise KeyboardInterrupt
    return model.eval()
