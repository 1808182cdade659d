"""Where a model runs, in what precision, and how fast that can be."""

import os
import time

import torch

_best_rates: dict[tuple[torch.device, torch.dtype], float] = {}


def default_device() -> torch.device:
    """CUDA if there is one; under `torchrun`, this process' own."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def training_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        half = torch.bfloat16 if generation >= 8 else torch.float16  # a T4 or a V100 is 7
        return half if generation >= 7 else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def clock(device: torch.device) -> float:
    """The time in seconds, once queued work is done."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """FLOPs a second in a large matrix product: measured, so that it is known for any device. Each
    call tries again and gives the best so far, since other work may have slowed the last."""
    size = 4096 if device.type == "cuda" else 512
    matrix = torch.linspace(-1, 1, size * size, device=device).view(size, size).to(dtype)
    product = torch.empty_like(matrix)
    for _ in range(3):
        began = clock(device)
        torch.mm(matrix, matrix, out=product)
        rate = 2 * size**3 / (clock(device) - began)
        _best_rates[device, dtype] = max(_best_rates.get((device, dtype), 0), rate)
    return _best_rates[device, dtype]
