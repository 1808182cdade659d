"""Time a GPT's training steps and its sampling. `make gpu-check` runs the tests named `cuda`."""

import math
from dataclasses import replace

import pytest
import torch

from benchmarks import gpts
from benchmarks.contest import measure
from gpt import PRESETS

CONTESTANTS = {
    "bpe-fast": (gpts.Ours, True),
    "bpe-fast, eager": (gpts.Ours, False),
    "transformers, compiled": (gpts.Transformers, True),
    "transformers, eager": (gpts.Transformers, False),
    "head by head": (gpts.Classroom, False),
}
on_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it would run on the GPU")


def time_steps(benchmark, group, name, preset, vocab_size, context, steps):
    """Time a contestant's training steps, and check that its loss is not far above chance."""
    kind, compiled = CONTESTANTS[name]
    loss = measure(benchmark, group, name, kind(preset, vocab_size, context, steps, compiled))
    assert 0 <= loss < math.log(vocab_size) + 0.3


@on_cpu
@pytest.mark.parametrize("name", [name for name in CONTESTANTS if name != "bpe-fast, eager"])
def test_baseline_step(benchmark, name):
    time_steps(benchmark, "step baseline", name, PRESETS["baseline"], 30_000, 64, steps=1)


@on_cpu
@pytest.mark.parametrize("name", ["bpe-fast", "transformers, compiled"])
def test_baseline_step_without_dropout(benchmark, name):
    preset = replace(PRESETS["baseline"], shape=replace(PRESETS["baseline"].shape, dropout=0.0))
    time_steps(benchmark, "step baseline, no dropout", name, preset, 30_000, 64, steps=1)


@on_cpu
@pytest.mark.parametrize("name", list(CONTESTANTS)[:4])
@pytest.mark.parametrize(("vocab_size", "context"), [(512, 80), (2048, 48), (8192, 40)])
def test_tiny_steps(benchmark, name, vocab_size, context):
    """Time ten steps of the tiny model, with contexts that each cover 256 bytes of Greek."""
    time_steps(
        benchmark, f"10 steps tiny {vocab_size}", name, PRESETS["tiny"], vocab_size, context, 10
    )


@pytest.mark.parametrize("name", ["bpe-fast", "uncached"])
@pytest.mark.parametrize(
    ("model", "vocab_size", "context"),
    [("tiny", 2048, 48), ("baseline", 30_000, 64), ("medium", 8192, 160)],
)
def test_sampling(benchmark, name, model, vocab_size, context):
    contestant = gpts.Sampling(PRESETS[model].shape, vocab_size, context, name == "bpe-fast")
    assert measure(benchmark, f"sample {model}", name, contestant) == 2000
