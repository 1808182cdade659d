"""Ids to a trained GPT, its losses and its samples, on CUDA or on the CPU."""

from gpt.device import default_device
from gpt.evaluation import token_losses
from gpt.model import GPT
from gpt.sampling import sample
from gpt.settings import PRESETS, Preset, Recipe, Shape
from gpt.training import train
from gpt.weights import load_model, save_model
from gpt.windows import Windows

__all__ = [
    "GPT",
    "PRESETS",
    "Preset",
    "Recipe",
    "Shape",
    "Windows",
    "default_device",
    "load_model",
    "sample",
    "save_model",
    "token_losses",
    "train",
]
