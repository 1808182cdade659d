"""Decide when `torch.compile` is worth its time, and compile a transformer's layer.

One compiled layer serves all layers, vocabularies, batch sizes and context lengths, so all the runs
of a model in a study share it.
"""

import os
import shutil
import sysconfig
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from gpt.model import Block
from gpt.settings import Shape

# Compiling pays after about three minutes of training on two cores, or half a minute on a big GPU.
_FLOPS_THAT_REPAY_IT = {"cpu": 2e13, "cuda": 2e15}
_MOST_VERSIONS = 64  # torch stops compiling after 8, and a study may have more shapes than that


def missing_tool(device: torch.device) -> str | None:
    """Name something that `torch.compile` needs for this device and lacks, or else return None."""
    if os.name != "posix" or device.type not in _FLOPS_THAT_REPAY_IT:
        return "a CPU or a CUDA device under Linux or macOS"
    if not shutil.which(compiler := os.environ.get("CXX", "g++")):
        return f"the C++ compiler {compiler}"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's header Python.h (on Debian, the package python3-dev)"
    if device.type == "cuda" and not find_spec("triton"):
        return "the package triton"
    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8:
        return "a GPU of compute capability 8 or more"
    return None


def is_worthwhile(shape: Shape, flops: float, device: torch.device, contexts: int = 1) -> bool:
    """Return whether training for so many FLOPs repays the time that compiling takes."""
    if missing_tool(device) or (shape.classic and device.type == "cpu"):
        return False
    return flops >= _FLOPS_THAT_REPAY_IT[device.type]


@cache
def block(compiled: bool) -> Callable[..., Tensor]:
    """Return the function that runs one layer, compiled or as it is."""
    if not compiled:
        return Block.forward
    torch._dynamo.config.recompile_limit = _MOST_VERSIONS
    # Inductor's random numbers are slow on a CPU.
    return torch.compile(Block.forward, dynamic=True, options={"fallback_random": True})
