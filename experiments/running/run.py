"""Carry out one run: train a GPT on one tokenizer's ids, score it, and store the results."""

import platform
import shutil
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import bpe_fast
import gpt
from bpe_fast import storage
from bpe_fast.metrics import bits_per_byte
from bpe_fast.parallel import progress_bar
from experiments.held_out import HELD_OUT
from experiments.metrics import FinishedRun, measure_run
from experiments.running import equal_text, generation, scoring, tokens
from experiments.running.plan import Run, Size
from experiments.stored import RUN_FILES, results_table
from gpt import processes
from gpt.device import device_name, training_dtype
from gpt.settings import RATES
from gpt.training import Entry

_SAMPLE_BYTES = 240


def train_and_store(run: Run, device: torch.device, compiled: bool | None, progress: bool) -> None:
    """Train a run's GPT on `device`, score it on the held-out splits, and write the run's folder.

    The caller must hold the run's lock. Training goes on from the run's checkpoint, if there is
    one.

    `compiled` says whether to use `torch.compile`, and None uses it if the run is long enough to
    gain by it. `progress` shows progress bars.
    """
    arrays, measured = tokens.open_arrays(run.tokens), tokens.read_measured(run.tokens)
    size, windows = equal_text.training_windows(run, arrays)
    model = gpt.GPT(run.preset.shape, run.vocab_size, size.context, run.seed)
    model.to(device)
    scratch = run.study_folder / "work" / run.folder.name
    validate, tokens_per_byte = scoring.validation_sample(model, arrays, size.window)
    with progress_bar(progress, run.label, " steps", size.recipe.steps) as bar:
        log = gpt.train(
            model,
            windows,
            size.recipe,
            seed=run.seed,
            checkpoint=scratch / "checkpoint.safetensors",
            compiled=compiled,
            validate=validate,
            on_step=lambda step: bar.update(step - bar.n),
        )
    if processes.rank():
        return
    losses = _score(model, arrays, size.window, measured.metrics["lossless"], progress)
    log_table, versions = _log_table(log, tokens_per_byte), _versions(model)
    recorded = {**_training_settings(size, windows), **_parameters(model), **versions}
    finished = FinishedRun(measured.metrics | recorded, measured.sizes, log_table, losses)
    result = measure_run(finished)
    results_table([recorded])  # which refuses a value that no metric would report
    corpus = storage.header_of(arrays.documents)["corpus"]
    n_tokens = round(_SAMPLE_BYTES / measured.metrics["bytes_per_token"])
    header = storage.stamp(
        "run",
        settings={**run.settings, "corpus": {k: corpus[k] for k in ("content_hash", "settings")}},
        versions=versions,
        result={name: value for name, value in result.items() if name not in versions},
        sample=generation.continuations(model, arrays.tokenizer, "", n_tokens, temperature=0.8)[0],
    )
    with storage.atomic_folder(run.folder, RUN_FILES) as staging:
        (staging / "run.json").write_text(
            storage.to_json(header, indent=2, ensure_ascii=False), "utf-8"
        )
        gpt.save_model(model, staging / "model.safetensors")
        shutil.copyfile(run.tokens / "tokenizer.json", staging / "tokenizer.json")
        pq.write_table(log_table, staging / "log.parquet")
        pq.write_table(losses, staging / "losses.parquet", compression="zstd")
    shutil.rmtree(scratch, ignore_errors=True)


def _score(
    model: gpt.GPT, arrays: tokens.StudyArrays, window: int, is_lossless: bool, progress: bool
) -> pa.Table:
    """Return a table with the loss in nats of every scored validation and test token.

    `window` is the length in tokens of the windows that the model reads. The tokens' byte offsets
    are null unless the tokenizer `is_lossless`. A loss that is not finite raises
    `FloatingPointError`.
    """
    tables = []
    for split in HELD_OUT:
        with progress_bar(progress, f"Scoring {split}", "", total=1) as bar:
            losses = scoring.held_out_losses(model, arrays, split, window, bar.update, is_lossless)
        if not np.isfinite(losses["loss"]).all():
            raise FloatingPointError(f"the {split} loss is not finite: lower the learning rates")
        tables.append(losses)
    return pa.concat_tables(tables)


def _training_settings(size: Size, windows: gpt.Windows) -> dict[str, Any]:
    return {
        "context_tokens": size.context,
        "window_tokens": size.window,
        **{name: getattr(size.recipe, name) for name in ("batch_size", *RATES)},
        "weight_decay": size.recipe.for_epochs(windows.epochs(size.recipe)).weight_decay,
        "flops": size.flops,
    }


def _parameters(model: gpt.GPT) -> dict[str, int]:
    embedding, head, whole = (
        sum(map(torch.numel, part.parameters())) for part in (model.embedding, model.head, model)
    )
    parts = {"embedding": embedding, "body": whole - embedding - head, "head": head}
    return {f"{name}_parameters": count for name, count in parts.items()}


def _log_table(log: list[Entry], validation_tokens_per_byte: float) -> pa.Table:
    """Return the training log as a table, with the added columns `train_bpb` and `validation_bpb`.

    They give the losses in bits per byte. `validation_tokens_per_byte` is that of the text on which
    the logged validation loss was measured.
    """
    table = pa.Table.from_pylist(log).rename_columns({"validation": "validation_loss"})
    n_tokens, n_bytes = (np.diff(table[name], prepend=0) for name in ("tokens_seen", "bytes_seen"))
    train = bits_per_byte(table["loss"].to_numpy() * n_tokens, n_bytes.clip(min=1))
    validation = bits_per_byte(table["validation_loss"].to_numpy(), 1 / validation_tokens_per_byte)
    return table.append_column("train_bpb", [train]).append_column("validation_bpb", [validation])


def _versions(model: gpt.GPT) -> dict[str, str]:
    device = device_name(model.device)
    return {
        "bpe_fast": bpe_fast.__version__,
        "torch": str(torch.__version__),
        "numba": version("numba"),
        "python": platform.python_version(),
        "device": device if processes.count() == 1 else f"{processes.count()} × {device}",
        "precision": str(training_dtype(model.device)).removeprefix("torch."),
    }
