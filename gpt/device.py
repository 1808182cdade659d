"""Where a model runs, and in what precision."""

import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def synchronize(device: torch.device) -> None:
    """Wait for queued work, before reading a clock."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
