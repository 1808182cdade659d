"""Let several processes under `torchrun` train one model. Without it there is just one process."""

import atexit
import os
import time
from contextlib import suppress
from datetime import timedelta

import torch
import torch.distributed as distributed

from gpt.device import default_device

_PATIENCE = timedelta(days=1)  # for the leader, which alone scores and reports
_SECONDS_TO_LEAVE = 5  # for which a process that is ending waits for the others to end too


def count() -> int:
    """Return the number of processes that train together."""
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    """Return this process' number. Process 0 is the leader, and it alone writes files."""
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def add_up(tensor: torch.Tensor) -> torch.Tensor:
    """Replace each process' tensor in place by the sum over all processes, and return it."""
    if count() > 1:
        join(tensor.device)
        distributed.all_reduce(tensor)
    return tensor


def from_leader[T](value: T) -> T:
    """Return the leader's value in every process. The others wait until the leader calls this."""
    values = [value]
    if count() > 1:
        join()
        distributed.broadcast_object_list(values)
    return values[0]


def join(device: torch.device | None = None) -> None:
    """Connect the processes, unless there is only one or they are connected already.

    `device` is the one on which this process trains, by default `default_device()`.
    """
    if count() == 1 or distributed.is_initialized():
        return
    device = device or default_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    atexit.register(_leave)


def _leave() -> None:
    """Close the connection at exit, but only if all the other processes are ending too.

    NCCL closes it together with the others. A process that failed alone would wait for them while
    they wait for its gradients, and `torchrun` stops them only once that process has ended.
    """
    if (group := distributed.group.WORLD) is None:  # the user's script has closed it
        return
    store, keys = group.get_group_store(), [f"leaving/{each}" for each in range(count())]
    deadline = time.monotonic() + _SECONDS_TO_LEAVE
    with suppress(distributed.DistError):  # the store's host may be gone
        store.set(keys[rank()], "")
        while not store.check(keys):
            if time.monotonic() > deadline:
                store.delete_key(keys[rank()])
                return
            time.sleep(0.01)
        distributed.destroy_process_group()
