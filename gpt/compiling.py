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

_SECONDS_TO_COMPILE = 25
# Compiling fuses a layer's small operations. That saves their launches, and passes over memory.
# The seconds saved in each layer are rough, and those for CUDA are estimated and not measured.
_SECONDS_SAVED_A_STEP = {"cpu": 3e-4, "cuda": 1.5e-4}
_SECONDS_SAVED_A_NUMBER = {"cpu": 1e-8, "cuda": 7e-11}  # a token has `width` numbers
_MOST_VERSIONS = 64  # torch stops compiling after 8, and a study may have more shapes than that


def missing_tool(device: torch.device) -> str | None:
    """Name something that `torch.compile` needs for this device and lacks, or else return None."""
    if os.name != "posix" or device.type not in ("cpu", "cuda"):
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


def is_worthwhile(shape: Shape, steps: int, tokens: float, device: torch.device) -> bool:
    """Return whether so many steps, with so many tokens in all, repay the time to compile."""
    if missing_tool(device) or (shape.classic and device.type == "cpu"):  # it gains nothing there
        return False
    launches = steps * _SECONDS_SAVED_A_STEP[device.type]
    memory = tokens * shape.width * _SECONDS_SAVED_A_NUMBER[device.type]
    return shape.layers * (launches + memory) >= _SECONDS_TO_COMPILE


@cache
def block(compiled: bool) -> Callable[..., Tensor]:
    """Return the function that runs one layer, compiled or as it is."""
    if not compiled:
        return Block.forward
    torch._dynamo.config.recompile_limit = _MOST_VERSIONS
    # Inductor's random numbers are slow on a CPU.
    return torch.compile(Block.forward, dynamic=True, options={"fallback_random": True})
