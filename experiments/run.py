"""One run: train a GPT on one tokenizer's arrays, score it, and store it all."""

import json
import math
import platform
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import bpe_fast
import data_prep
import gpt
from bpe_fast import TokenArrays, Tokenizer, storage
from bpe_fast.progress import progress_bar
from bpe_fast.token_arrays import EOS
from experiments import equal_text, measures
from experiments.arms import AnyTokenizer, Arm
from experiments.stored import RUN_FILES, folder_name, read_run
from gpt.evaluation import window_losses
from gpt.windows import Array

_CURVE_POINTS = 12
_CURVE_WINDOWS = 128  # of validation text, scored at each point of the curve
_WARM_UP_STEPS = 5  # left out of the speed


class Setup(NamedTuple):
    """An arm at one vocabulary size."""

    arm: Arm
    tokenizer: AnyTokenizer
    corpus: pa.Table
    arrays: TokenArrays
    key: str  # changes whenever the tokenizer or the corpus does
    is_lossless: bool


def run(runs: Path, setup: Setup, preset: gpt.Preset, seed: int, progress: bool) -> dict[str, Any]:
    """The run's row of results. A run that is already in `runs` is not repeated."""
    arm, tokenizer, arrays = setup.arm, setup.tokenizer, setup.arrays
    tokenizing = {"pretokenizer": tokenizer.pretokenizer, "vocab_size": tokenizer.vocab_size}
    identity = {"arm": arm.name, **tokenizing, "seed": seed, "lossless": setup.is_lossless}
    corpus = {key: storage.header_of(setup.corpus)[key] for key in ("content_hash", "settings")}
    settings = {**identity, **asdict(preset), "dropout": arm.dropout, "tokens": setup.key}
    label = f"{arm.name}-{tokenizer.vocab_size}-seed{seed}"
    folder = runs / folder_name(label, settings)
    settings["corpus"] = corpus
    if not folder.exists():
        encodings = _with_dropout(setup, preset, seed) if arm.dropout else []
        windows = equal_text.windows_by_bytes(arrays, "train", preset.context_bytes, encodings)
        context = equal_text.context_tokens(arrays, windows, preset.context_bytes)
        model = gpt.GPT(preset.shape, tokenizer.vocab_size, context, seed).to(gpt.default_device())
        log, training = _train(model, arrays, windows, preset, seed, label, progress)
        losses, scores = _score(model, arrays, progress)
        if not setup.is_lossless:
            scores = {name: None if "bpb" in name else score for name, score in scores.items()}
        result = {**identity, **scores, **training, **_sizes(model, arrays)}
        header = storage.stamp("run", settings=settings, versions=_versions(model), result=result)
        with storage.atomic_folder(folder, RUN_FILES) as staging:
            (staging / "run.json").write_text(json.dumps(header, indent=2), "utf-8")
            gpt.save_model(model, staging / "model.safetensors")
            tokenizer.save(staging / "tokenizer.json")
            pq.write_table(log, staging / "log.parquet")
            pq.write_table(losses, staging / "losses.parquet", compression="zstd")
    return {**read_run(folder)["result"], "run": folder.name}


def _with_dropout(setup: Setup, preset: gpt.Preset, seed: int) -> list[Array]:
    """The training split, encoded anew for each epoch."""
    assert isinstance(setup.tokenizer, Tokenizer)  # as `Arm` has checked
    texts = data_prep.split_of(setup.corpus, "train")["text"]
    budget = preset.recipe.steps * preset.recipe.batch_size * preset.context_bytes
    encodings = []
    for epoch in range(math.ceil(budget / measures.source_bytes(setup.arrays, "train"))):
        rows = setup.tokenizer.encode_batch(
            texts, dropout=setup.arm.dropout, seed=seed << 32 | epoch
        )
        eos = setup.tokenizer.special_tokens[EOS]
        encodings.append(np.insert(rows.values.to_numpy(), rows.offsets.to_numpy()[:-1], eos))
    return encodings


def _train(
    model: gpt.GPT,
    arrays: TokenArrays,
    windows: gpt.Windows,
    preset: gpt.Preset,
    seed: int,
    label: str,
    progress: bool,
) -> tuple[pa.Table, dict[str, Any]]:
    """The log, with a row for each point of the curves, and the totals."""
    recipe, lengths = preset.recipe, measures.text_lengths(arrays)
    validation = equal_text.windows_by_bytes(arrays, "validation", preset.context_bytes)
    points = set(np.ceil(np.arange(1, _CURVE_POINTS + 1) * recipe.steps / _CURVE_POINTS))
    tokens_a_step = recipe.batch_size * model.context
    rows, seconds, nats, sizes = [], [], [], []
    logged, eos = 0, arrays.tokenizer.special_tokens[EOS]
    with progress_bar(progress, label, " steps", recipe.steps) as bar:
        for step in gpt.train(model, windows, recipe, seed):
            seconds.append(step.seconds)
            nats.append(step.loss * tokens_a_step)
            sizes.append(lengths[_targets(windows, step.starts, model.context)].sum())
            if step.number in points:
                train_bpb = measures.bits_per_byte(np.array(nats[logged:]), sum(sizes[logged:]))
                seen = {"tokens_seen": step.number * tokens_a_step, "bytes_seen": int(sum(sizes))}
                curves = {
                    "train_bpb": train_bpb,
                    "validation_bpb": _estimate_bpb(model, validation, lengths, eos),
                }
                rows.append({"step": step.number, **seen, **curves})
                logged = step.number
            bar.update()
    timed = seconds[_WARM_UP_STEPS:] or seconds
    return pa.Table.from_pylist(rows), {
        "steps": recipe.steps,
        **seen,
        "epochs": seen["bytes_seen"] / measures.source_bytes(arrays, "train"),
        "tokens_per_second": tokens_a_step * len(timed) / sum(timed),
        "train_seconds": sum(seconds),
    }


def _targets(windows: gpt.Windows, starts: Array, length: int) -> Array:
    return windows.tokens[starts[:, None] + np.arange(1, length + 1)]


def _estimate_bpb(model: gpt.GPT, windows: gpt.Windows, lengths: Array, eos: int) -> float:
    """From a fixed sample of windows that are scored whole, as those of training are."""
    length = min(model.context, len(windows.tokens) - 1)
    starts = next(windows.batches(_CURVE_WINDOWS, length, seed=0))
    targets = _targets(windows, starts, length)
    nats = window_losses(model, windows.tokens, starts, length)
    return measures.bits_per_byte(nats[targets != eos], lengths[targets].sum())


def _score(model: gpt.GPT, arrays: TokenArrays, progress: bool) -> tuple[pa.Table, dict[str, Any]]:
    tables, scores = [], {}
    for split in ("validation", "test"):
        size = measures.source_bytes(arrays, split)
        with progress_bar(progress, f"Scoring {split}", "", total=1) as bar:
            tables.append(measures.held_out_losses(model, arrays, split, bar.update))
        scores[f"{split}_bpb"] = measures.bits_per_byte(tables[-1]["loss"].to_numpy(), size)
        scores[f"{split}_loss"] = float(tables[-1]["loss"].to_numpy().mean(dtype=np.float64))
        scores[f"unigram_{split}_bpb"] = measures.unigram_bits_per_byte(arrays, split)
    return pa.concat_tables(tables), scores


def _sizes(model: gpt.GPT, arrays: TokenArrays) -> dict[str, Any]:
    parts = {"embedding": model.embedding, "body": model.blocks, "head": model.head}
    return {
        "bytes_per_token": equal_text.bytes_per_token(arrays, "validation"),
        "context_tokens": model.context,
        **{
            f"{name}_parameters": sum(map(torch.numel, p.parameters())) for name, p in parts.items()
        },
    }


def _versions(model: gpt.GPT) -> dict[str, str]:
    on_gpu = model.device.type == "cuda"
    return {
        "bpe_fast": bpe_fast.__version__,
        "torch": torch.__version__,
        "python": platform.python_version(),
        "device": torch.cuda.get_device_name(model.device) if on_gpu else "cpu",
    }
