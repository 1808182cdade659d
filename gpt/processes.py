"""Several processes under `torchrun`, training one model. Without it there is just one."""

import atexit
import os
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as distributed

from gpt.device import default_device

T = TypeVar("T")

_PATIENCE = timedelta(days=1)  # for the leader, which alone scores and reports


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    """Process 0 leads: it alone writes files."""
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def add_up(tensor: torch.Tensor) -> torch.Tensor:
    """Replace each process' tensor by the sum of them all."""
    if _joined():
        distributed.all_reduce(tensor)
    return tensor


def from_leader(value: T) -> T:
    """The leader's value, for which the others wait."""
    values = [value]
    if _joined():
        distributed.broadcast_object_list(values)
    return values[0]


def _joined() -> bool:
    if count() > 1 and not distributed.is_initialized():
        if (device := default_device()).type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group(
            "nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE
        )
        atexit.register(distributed.destroy_process_group)
    return count() > 1
