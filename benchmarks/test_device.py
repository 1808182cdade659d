"""Time training steps and a whole study on a GPU. This is the timed part of `make gpu-check`.

A CPU stands in with far less work, which shows that the check runs and says nothing of its speed.
"""

import math
from dataclasses import replace
from pathlib import Path
from statistics import median

import pytest
import torch

import data_prep
import experiments
import gpt
from benchmarks import gpts
from benchmarks.contest import race
from experiments import Budget, Study

pytestmark = pytest.mark.filterwarnings("ignore")  # torch.compile warns about its own internals

H100_BF16_FLOPS = 989e12  # dense, for the SXM card, and an H200's are the same
KIT_CORPUS = Path("gpu-kit/unpacked/corpus.arrow")
IS_GPU = torch.cuda.is_available()


@pytest.mark.parametrize(("model", "context"), [("small", 128), ("medium", 256)])
def test_steps(benchmark, model, context):
    """Race steps at 8,192 tokens, where these contexts hold the preset's bytes of Latin."""
    preset, vocab_size, steps = gpt.PRESETS[model], 8192, 50 if IS_GPU else 1
    if not IS_GPU:
        preset = replace(preset, recipe=replace(preset.recipe, batch_size=2))
    work = preset, vocab_size, context, steps
    contestants = {
        "bpe-fast": gpts.Steps(*work, is_ours=True),
        "bpe-fast, not compiled": gpts.Steps(*work, is_ours=True, compiled=False),
        "transformers, compiled": gpts.Steps(*work, is_ours=False),
    }
    losses = race(benchmark, f"{steps} steps of {model}", contestants)
    assert all(0 <= loss < math.log(vocab_size) + 0.3 for loss in losses.values())
    if IS_GPU:
        tokens = steps * preset.recipe.batch_size * context
        flops = tokens * preset.shape.flops_per_token(vocab_size, context)
        share = flops / median(benchmark.extra_info["seconds"]["bpe-fast"]) / H100_BF16_FLOPS
        device = torch.cuda.get_device_name()
        benchmark.extra_info["note"] = f"{share:.1%} of an H100's peak, on {device}"


def test_sweep(benchmark, tmp_path):
    """Run a study of `small` from the corpus to the report, with the defaults of a user."""
    corpus = KIT_CORPUS
    if not corpus.exists():
        data_prep.build_sample(corpus := tmp_path / "corpus.arrow")
    study = Study([1024, 8192], models=["small"], seeds=2, budget=Budget(16e6))
    if not IS_GPU:
        study = replace(study, budget=Budget(3, "steps"), held_out_bytes=10_000)
    benchmark.group, benchmark.name = "4 runs of small", "sweep"
    results = benchmark.pedantic(experiments.sweep, [corpus, tmp_path / "study", study])
    rows = results.to_pylist()
    assert [row["error"] for row in rows] == [None] * 4
    assert not IS_GPU or all(row["test_bpb"] < row["unigram_test_bpb"] for row in rows)
    in_steps = sum(row["tokens_seen"] / row["tokens_per_second"] for row in rows)
    benchmark.extra_info["note"] = f"{in_steps:.1f} s of it in steps"
