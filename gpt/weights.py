"""A model in one safetensors file, with its dimensions in the metadata."""

import json
from dataclasses import asdict

import safetensors.torch
import torch

from bpe_fast import storage
from bpe_fast.storage import StrPath
from gpt.device import default_device
from gpt.model import GPT
from gpt.settings import Shape


def save_model(model: GPT, path: StrPath) -> None:
    sizes = {"vocab_size": model.vocab_size, "context": model.context}
    header = storage.stamp("model", shape=asdict(model.shape), **sizes)
    with storage.atomic_file(path) as temporary:
        weights = safetensors.torch.save(model.state_dict(), {"bpe_fast": json.dumps(header)})
        temporary.write_bytes(weights)


def load_model(path: StrPath, device: torch.device | None = None) -> GPT:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("bpe_fast", "null"))
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"cannot load the model {path}: {error}") from error
    storage.check_stamp(header, "model", path)
    model = GPT(Shape(**header["shape"]), header["vocab_size"], header["context"])
    model.load_state_dict(weights)
    return model.to(device or default_device())
