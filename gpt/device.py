"""Choose the device and the precision for training, and measure the device's speed."""

import os
import platform
import re
import time
import warnings

import torch

from bpe_fast.errors import InputError

DeviceName = str | torch.device | None  # such as "cpu" or "cuda:1", and None for the default

_USE_THE_CPU = 'To use the CPU instead, give --device cpu, or in Python the device "cpu"'
_BUILDS = "https://pytorch.org/get-started/locally lists the builds"

_best_rates: dict[tuple[torch.device, torch.dtype], float] = {}


def default_device() -> torch.device:
    """Return the device to train on: a CUDA GPU, or else Apple's GPU, or else the CPU.

    GPUs that `CUDA_VISIBLE_DEVICES` hides do not count.

    Returns:
        The device. Under `torchrun`, each process gets the CUDA GPU of its local rank, or the CPU.

    Raises:
        InputError: If there is a CUDA GPU that this build of torch cannot use. The message gives
            the cause and the remedy.

    Example:
        >>> import gpt
        >>> gpt.default_device().type in ("cpu", "cuda", "mps")
        True
    """
    if torch.cuda.device_count() or _slurm_gave_a_gpu():  # the driver counts unusable GPUs too
        return _usable_gpu(None)
    is_alone = "LOCAL_RANK" not in os.environ  # processes cannot add up gradients on Apple's GPU
    return torch.device("mps" if is_alone and torch.backends.mps.is_available() else "cpu")


def choose_device(name: DeviceName) -> torch.device:
    """Return the named device, or `default_device()` for None, without creating a CUDA context.

    A device that this process cannot use raises `InputError`.
    """
    if name is None:
        return default_device()
    device = parse_device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError(f"torch finds no Apple GPU (mps) on this machine. {_USE_THE_CPU}")
    return _usable_gpu(device.index) if device.type == "cuda" else device


def parse_device(name: str | torch.device) -> torch.device:
    """Return the device of this name, whether or not this machine has it."""
    if not re.fullmatch(r"cpu|mps(:0)?|cuda(:(0|[1-9]\d?))?", text := str(name).strip().lower()):
        raise InputError(f"unknown device {name!r}: choose cpu, cuda, cuda:NUMBER or mps")
    return torch.device(text)


def _slurm_gave_a_gpu() -> bool:
    """Return whether this is a Slurm job that holds a GPU, and has not hidden it."""
    is_visible = re.match(r"\s*(\d|GPU-|MIG-)", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
    return bool(is_visible) and os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"


def _usable_gpu(index: int | None) -> torch.device:
    """Return the CUDA GPU `index`, or that of the local rank, if torch can use it."""
    if index is None:
        index = int(os.environ.get("LOCAL_RANK", 0))
    elif int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise InputError(f"under torchrun each process takes a GPU: give cuda, not cuda:{index}")
    if fault := _cuda_fault(index):
        raise InputError(f"cannot use the GPU cuda:{index}: {fault}. {_USE_THE_CPU}")
    return torch.device("cuda", index)


def _cuda_fault(index: int) -> str | None:
    """Return why torch cannot compute on the CUDA GPU `index` and what to do, or None if it can."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA. Install one with it ({_BUILDS})"
    build = f"torch {torch.__version__} for CUDA {torch.version.cuda}"
    try:
        with warnings.catch_warnings(action="ignore"):  # which only repeat the faults below
            torch.cuda.init()
    except RuntimeError as error:
        return (
            f'{build} says "{error}". If nvidia-smi shows an older CUDA version, update the '
            f"driver, or install a torch that is built for that version ({_BUILDS})"
        )
    if index >= (count := torch.cuda.device_count()):
        return f"only {count} GPU(s) are visible, and they are numbered from 0"
    major, minor = torch.cuda.get_device_capability(index)
    targets = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))  # AMD: none
    # Machine code (sm) runs on later GPUs of its generation, and PTX (compute) on all later ones.
    if targets and not any(
        int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major)
        for kind, number in targets
    ):
        is_old = 10 * major + minor < max(int(number) for _, number in targets)
        return (
            f"{build} has no kernels for the {torch.cuda.get_device_name(index)}, of compute "
            f"capability {major}.{minor}. Install a torch that is built for "
            f"{'an older' if is_old else 'a newer'} CUDA ({_BUILDS})"
        )
    return None


def device_name(device: torch.device) -> str:
    """Return the name of the device's hardware, to be recorded with a result."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return f"{torch.backends.mps.get_name()} GPU"
    return f"{platform.machine()} CPU, {torch.get_num_threads()} thread(s)"


def training_dtype(device: torch.device) -> torch.dtype:
    """Return a half-precision dtype if the hardware has one, and otherwise float32.

    Emulated half precision is slower than float32.
    """
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        half = torch.bfloat16 if generation >= 8 else torch.float16  # a T4 or a V100 is 7
        return half if generation >= 7 else torch.float32
    if device.type == "mps":  # which has no faster units for half precision on most Macs
        return torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def clock(device: torch.device) -> float:
    """Wait for the work queued on the device, and then return `time.perf_counter()`, in seconds."""
    accelerator = torch.accelerator.current_accelerator()
    if accelerator is not None and accelerator.type == device.type:
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """Return the FLOPs a second that the device reaches in a large matrix product.

    The rate is measured, so that it is known for any device. Each call measures again and returns
    the best rate so far, since other work may have slowed an earlier call.
    """
    size = {"cuda": 4096, "mps": 2048}.get(device.type, 512)
    matrix = torch.linspace(-1, 1, size * size, device=device).view(size, size).to(dtype)
    product = torch.empty_like(matrix)
    for _ in range(3):
        began = clock(device)
        torch.mm(matrix, matrix, out=product)
        rate = 2 * size**3 / (clock(device) - began)
        _best_rates[device, dtype] = max(_best_rates.get((device, dtype), 0), rate)
    return _best_rates[device, dtype]
