"""A small training run, also as a script: `small_run.py FOLDER DEVICE [STEP TO DIE AT]`."""

import os
import sys
from pathlib import Path

import numpy as np
import torch

import gpt
import gpt.trainer
from gpt import processes

CYCLE = np.tile(np.array([0, 1, 2, 0, 3, 4], np.uint16), 100)  # after 0, only context tells
WINDOWS = gpt.Windows.covering(CYCLE, 8, token_lengths=np.full(5, 3))


def trained(device, shape=None, recipe=None, **options):
    model = gpt.GPT(shape or gpt.Shape(1, 2, 32), vocab_size=5, context=8).to(device)
    recipe = gpt.Recipe(**{"steps": 24, "batch_size": 7, **(recipe or {})})
    return model, gpt.train(model, WINDOWS, recipe, **options)


if __name__ == "__main__":
    folder, device, *last = sys.argv[1:]
    gpt.trainer.training_dtype = lambda device: torch.float32
    model, _ = trained(
        device,
        gpt.Shape(1, 2, 32, dropout=0.1 * len(last)),
        checkpoint=Path(folder, "checkpoint"),
        checkpoint_seconds=0,
        on_step=lambda step: [str(step)] == last and os._exit(9),
    )
    gpt.save_model(model, Path(folder, f"model{processes.rank()}"))
