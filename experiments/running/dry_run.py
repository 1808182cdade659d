"""List the runs that a study would do, and estimate how long they would take."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

import data_prep
import gpt
from bpe_fast.storage import StrPath
from data_prep.corpus import SPLITS
from experiments.held_out import HELD_OUT, sample_of
from experiments.reporting.tables import SETTING_COLUMNS, Columns, Table
from experiments.running.plan import Run, Size, by_setting, first_runs
from experiments.running.source import Source
from experiments.study import Study
from experiments.tokenization.arms import arms_of, tokenizers_of
from experiments.tokenization.lossy import warn_of_lossy_arms
from gpt.device import DeviceName, choose_device, clock
from gpt.memory import keeping_freed_memory
from gpt.trainer import Trainer

_SAMPLE_BYTES = 300_000  # of training text, on which bytes per token are estimated
_CONDITIONS: Columns = {
    "train_bytes": ("train bytes", "{:,}"),
    "budget": ("budget", "{:g}"),
    "budget_unit": ("unit", "{}"),
}
_COLUMNS: Columns = {
    **SETTING_COLUMNS,
    "seed": ("seed", "{}"),
    "rate_factor": ("rates ×", "{:g}"),
    "steps": ("steps", "{:,}"),
    "epochs": ("epochs", "{:.3g}"),
    "flops": ("FLOPs", "{:.1e}"),
    "seconds": ("seconds", "{:,.1f}"),
}
# Scoring a token costs this share of training on one: no backward pass, but the windows overlap.
_SCORING_COST = 0.5


def dry_run(
    corpus: StrPath, output: StrPath, study: Study, *, device: DeviceName = None
) -> pa.Table:
    """List the runs of a study and estimate their time, without training or writing anything.

    It does train the tokenizers, and times two steps of each setting. Before that it warns of any
    arm that is lossy.

    Args:
        corpus: A corpus file.
        output: The study's folder, in which some runs may be done already.
        study: What to compare.
        device: Where to time the steps, such as "cpu" or "cuda". By default it is a GPU, if there
            is one.

    Returns:
        A table with a row for each run: its settings, `steps`, `epochs`, `flops`, and the `seconds`
        that it would take on this machine. `seconds` is null for a run that is done.

    Example:
        >>> import data_prep
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> dry_run("corpus.arrow", "study", Study([512], seeds=2))["seed"].to_pylist()
        [0, 1]
    """
    source, chosen = Source.of(corpus, study), choose_device(device)
    warn_of_lossy_arms(arms_of(study.arms), source.documents())
    folder = Path(output).resolve()
    return pa.Table.from_pylist(
        [row for text in source.capped(study) for row in _rows_on(text, folder, study, chosen)]
    )


def _rows_on(
    source: Source, folder: Path, study: Study, device: torch.device
) -> Iterator[dict[str, Any]]:
    """Yield the rows of `dry_run`'s table for the runs that learn from one training text."""
    documents = source.documents()
    training = data_prep.split_of(documents, "train")
    sample = sample_of(training, _SAMPLE_BYTES)
    texts = {split: data_prep.split_of(documents, split)["text"] for split in SPLITS}
    n_bytes = {split: pc.sum(pc.binary_length(texts[split])).as_py() for split in SPLITS}
    bytes_per_token = {
        arm.name: {
            tokenizer.vocab_size: len(sample.encode()) / len(tokenizer.encode(sample))
            for tokenizer in tokenizers_of(arm, training["text"], study.vocab_sizes)
        }
        for arm in arms_of(study.arms)
    }
    sizes = {arm: list(by_size) for arm, by_size in bytes_per_token.items()}
    for setting, trials in by_setting(first_runs(study, folder, source, sizes)).items():
        own = bytes_per_token[setting.arm][setting.vocab_size]
        yield from _rows(trials, study.seeds, own, n_bytes, device)


def _rows(
    trials: list[Run],
    seeds: int,
    bytes_per_token: float,
    n_bytes: Mapping[str, int],
    device: torch.device,
) -> Iterator[dict[str, Any]]:
    """Yield the rows of `dry_run`'s table for one setting, timing it unless all its runs are done.

    `trials` are the setting's runs with seed 0, one for each learning rate to try. Each gets a row,
    and so does each further seed below `seeds`. `n_bytes` has the size of each split.
    """
    size = trials[0].size(bytes_per_token)
    step_bytes = bytes_per_token * size.mean_length * size.recipe.batch_size
    scored_steps = sum(n_bytes[split] for split in HELD_OUT) / step_bytes
    work = {"steps": size.recipe.steps, "flops": size.flops}
    work["epochs"] = size.recipe.steps * step_bytes / n_bytes["train"]
    planned = [(run.identity, run.folder.exists()) for run in trials]
    for seed in range(1, seeds):
        candidates = [replace(run, seed=seed) for run in trials]  # the search will choose one
        rate = {"rate_factor": None} if trials[1:] else {}
        planned.append((candidates[0].identity | rate, any(c.folder.exists() for c in candidates)))
    all_done = all(is_done for _, is_done in planned)
    step = 0.0 if all_done else _step_seconds(trials[0], size, device)
    for identity, is_done in planned:
        seconds = None if is_done else step * (size.recipe.steps + _SCORING_COST * scored_steps)
        yield {**identity, **work, "seconds": seconds}


def _step_seconds(run: Run, size: Size, device: torch.device) -> float:
    """Return the seconds that one uncompiled training step of this run takes, on random ids."""
    model = gpt.GPT(run.preset.shape, run.vocab_size, size.context).to(device)
    rows = size.recipe.batch_size
    batch = np.random.default_rng(0).integers(run.vocab_size, size=(rows, size.context + 1))
    scored = gpt.Windows(batch, batch, mean_length=size.mean_length).scored(rows, size.context)
    trainer = Trainer(model, size.recipe, scored, compiled=False)
    times = []
    with keeping_freed_memory():
        # The first allocates memory, so it is not timed. On a GPU, only the fourth is a replay.
        for step in range(4 if device.type == "cuda" else 3):
            trainer.step(batch, step)
            times.append(clock(model.device))
    return float(np.diff(times).min())


def plan_text(plan: pa.Table) -> str:
    """Lay out what `dry_run` returned for a terminal, with the total time that is left."""
    to_do = [seconds for seconds in plan["seconds"].to_pylist() if seconds]
    time = timedelta(seconds=round(sum(to_do)))
    varied = {name: form for name, form in _CONDITIONS.items() if len(plan[name].unique()) > 1}
    return (
        f"{Table('', varied | _COLUMNS, plan.to_pylist()).text()}\n"
        f"{len(to_do)} of {len(plan)} runs are still to do: about {time} (h:mm:ss) on this "
        "machine, one at a time and not compiled."
    )
