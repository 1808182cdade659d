"""Time a GPT's training on a CPU, by the step and until it reaches a loss, and its sampling."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import data_prep
from benchmarks import gpts, texts
from benchmarks.contest import measure, race
from experiments import Budget, Study
from experiments.running import tokens
from experiments.running.plan import Run
from experiments.running.source import Source
from experiments.tokenization.arms import Arm
from gpt import PRESETS, Preset, Recipe

on_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it would run on the GPU")

# The best of a small search on the validation split, which docs/benchmarks.md describes.
GPT2_RECIPE = Recipe(
    1, 16, matrix_lr=0.003, betas=(0.8, 0.99), weight_decay=0.1, repeat_decay=0, warmup=0.2
)
PARTS = 16  # in which each contestant trains, so that all meet the same changes in the machine


@on_cpu
@pytest.mark.parametrize(("vocab_size", "context"), [(512, 112), (8192, 64), (32768, 56)])
def test_steps(benchmark, vocab_size, context):
    """Race steps of `tiny`, with contexts that each hold 256 bytes of Latin."""
    work = PRESETS["tiny"], vocab_size, context, 5
    contestants = {
        "bpe-fast": gpts.Steps(*work, is_ours=True),
        "bpe-fast, not compiled": gpts.Steps(*work, is_ours=True, compiled=False),
        "transformers, compiled": gpts.Steps(*work, is_ours=False),
        "transformers, memory kept": gpts.Steps(*work, is_ours=False, keeps_memory=True),
    }
    losses = race(benchmark, f"5 steps of tiny {vocab_size}", contestants)
    assert all(0 <= loss < math.log(vocab_size) + 0.3 for loss in losses.values())


@on_cpu
@pytest.mark.parametrize(("vocab_size", "megabytes", "gpt2_megabytes"), [(2048, 2, (6, 11))])
def test_time_to_a_loss(benchmark, tmp_path, vocab_size, megabytes, gpt2_megabytes):
    """Train `tiny` on Latin, and GPT-2 on two amounts of it whose losses enclose ours."""
    data_prep.build_corpus(texts.perseus_folder("canonical-latinLit"), corpus := tmp_path / "c")
    source, arm = Source.of(corpus, Study([vocab_size], held_out_bytes=300_000)), Arm.named("words")
    tokens.prepare(tmp_path, source, arm, [vocab_size], progress=False)
    ours = Run(
        tmp_path, source, "", PRESETS["tiny"], Budget(megabytes * 1e6), arm, vocab_size, 0, 1
    )
    contestants = {"bpe-fast": gpts.Learning(ours, PARTS, is_ours=True)}
    preset = Preset(ours.preset.shape, GPT2_RECIPE, ours.preset.context)
    for amount in gpt2_megabytes:
        theirs = replace(ours, preset=preset, budget=Budget(amount * 1e6))
        contestants[f"GPT-2 on {amount} MB"] = gpts.Learning(theirs, PARTS, is_ours=False)

    # The race does not time the first part, in which each contestant compiles.
    group = f"to a loss: {vocab_size}, {megabytes} MB"
    loss, more, less = race(benchmark, group, contestants, rounds=PARTS - 1).values()
    seconds, *others = (PARTS * np.mean(s) for s in benchmark.extra_info.pop("seconds").values())
    assert less <= loss <= more, "choose amounts for GPT-2 that enclose our loss"
    needed = math.exp(np.interp(-loss, [-more, -less], np.log(others)))
    benchmark.extra_info["note"] = (
        f"{loss:.3f} bits per byte in {seconds:.1f} s, {needed / seconds:.1f} times as soon as "
        f"GPT-2 ({more:.3f} in {others[0]:.1f} s, {less:.3f} in {others[1]:.1f} s)"
    )


@pytest.mark.parametrize("name", ["bpe-fast", "uncached"])
@pytest.mark.parametrize(
    ("model", "vocab_size", "context"),
    [("tiny", 2048, 48), ("baseline", 30_000, 64), ("medium", 8192, 160)],
)
def test_sampling(benchmark, name, model, vocab_size, context):
    contestant = gpts.Sampling(PRESETS[model].shape, vocab_size, context, name == "bpe-fast")
    assert measure(benchmark, f"sample {model}", name, contestant) == 2000
