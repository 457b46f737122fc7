"""Where a detector runs."""

import torch


def usable_device(device: str | torch.device) -> torch.device:
    device = torch.device(device)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError("device: torch sees no GPU")
    return device
