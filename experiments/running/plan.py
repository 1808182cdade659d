"""Expand a study into its runs, and work out each run's steps, context length and FLOPs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bpe_fast.errors import InputError
from experiments.running import tokens
from experiments.running.source import Source
from experiments.stored import METHOD_VERSION, Setting, folder_name
from experiments.study import Budget, Study, size_text
from experiments.tokenization.arms import Arm, arms_of
from gpt.settings import Preset, Recipe

_SLACK = 0.998  # with [EOS], plain bytes need a hair more than their context, and should keep it


class Size(NamedTuple):
    """How much one run trains, given how many bytes its tokenizer puts in a token.

    Attributes:
        recipe: The training settings, with the run's learning rates and the steps of its budget.
        context: The model's context length, in tokens.
        mean_length: How many tokens of a training window count in the loss, on average.
        flops: The floating-point operations of the whole training.
    """

    recipe: Recipe
    context: int
    mean_length: float
    flops: float

    @property
    def tokens(self) -> int:
        """The number of tokens that the model reads in the whole training, scored or not."""
        return self.recipe.steps * self.recipe.batch_size * self.context

    @property
    def window(self) -> int:
        """The length in tokens of the windows in which held-out text is scored.

        It is `mean_length`, rounded. With a preset whose context is in bytes, it thus covers about
        the same amount of text for every arm.
        """
        return round(self.mean_length)


@dataclass(frozen=True)
class Run:
    """One GPT to be trained: a model, a tokenizer, a seed and a learning rate.

    Attributes:
        study_folder: The study's folder.
        source: The text to train and score on.
        model: The name of the preset.
        preset: The GPT's shape and training recipe.
        budget: How much to train, or None for the preset's own steps.
        arm: How the tokenizer is made.
        vocab_size: The tokenizer's number of ids.
        seed: Fixes the first weights and the order of the text.
        rate_factor: The multiple of the preset's learning rates that is used.
    """

    study_folder: Path
    source: Source
    model: str
    preset: Preset
    budget: Budget | None
    arm: Arm
    vocab_size: int
    seed: int
    rate_factor: float

    @property
    def setting(self) -> Setting:
        amount, unit = (
            (float(self.budget.amount), self.budget.unit) if self.budget else (None, None)
        )
        cap = self.source.train_bytes
        return Setting(self.model, self.arm.name, self.vocab_size, amount, unit, cap)

    @property
    def label(self) -> str:
        """A readable name for the run, which its progress bar and its folder's name start with."""
        parts = [self.model, self.arm.name[-40:], self.vocab_size, f"seed{self.seed}"]
        parts += [f"rate{self.rate_factor:g}"] * (self.rate_factor != 1)
        parts += [str(self.budget).replace(" ", "").replace(",", "")] * bool(self.budget)
        if cap := self.source.train_bytes:
            parts.append(f"of{size_text(cap).replace(' ', '')}")
        return "-".join(map(str, parts))

    @property
    def identity(self) -> dict[str, Any]:
        """The fields of the run's `setting`, its `seed` and its `rate_factor`, by column name."""
        return {**self.setting._asdict(), "seed": self.seed, "rate_factor": self.rate_factor}

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that decides the run's result, as a dictionary that can be written as JSON.

        Its hash is part of the name of the run's folder. The corpus and the tokenizer are
        represented by the entry `tokens`, a folder name that has a hash of both.
        """
        return {
            **self.identity,
            **asdict(self.preset),
            "recipe": self.preset.recipe.identity(),
            "budget": self.budget and [float(self.budget.amount), self.budget.unit],
            "bpe_dropout": self.arm.dropout,
            "tokens": self.tokens.name,
            "method_version": METHOD_VERSION,
        }

    @property
    def tokens(self) -> Path:
        """The folder that holds the corpus as this run's tokenizer encodes it."""
        return self.study_folder / "tokens" / tokens.name_of(self.source, self.arm, self.vocab_size)

    @property
    def folder(self) -> Path:
        """The folder of the run's model and results. It exists only once the run is finished."""
        return self.study_folder / "runs" / folder_name(self.label, self.settings)

    def size(self, bytes_per_token: float) -> Size:
        """Return the run's steps, context length in tokens and FLOPs, from its preset and budget.

        `bytes_per_token` is the mean for the run's tokenizer, and converts amounts given in bytes.
        """
        preset, recipe = self.preset, self.preset.recipe.with_rates_times(self.rate_factor)
        if preset.context_unit == "bytes":
            window_bytes, length = float(preset.context), max(preset.context / bytes_per_token, 1)
            context = shared_length(math.ceil(length * _SLACK))
            length = min(length, context)
        else:
            window_bytes, length = preset.context * bytes_per_token, preset.context
            context = preset.context
        flops = length * preset.shape.flops_per_token(self.vocab_size, context)
        if self.budget:
            a_window = {"bytes": window_bytes, "tokens": length, "flops": flops}
            a_step = {unit: recipe.batch_size * amount for unit, amount in a_window.items()}
            steps = self.budget.amount / {**a_step, "steps": 1}[self.budget.unit]
            if preset.follows_budget and self.budget.unit != "steps":
                recipe = recipe.scaled(text=steps / recipe.steps)
            else:
                recipe = replace(recipe, steps=max(round(steps), 1))
        return Size(recipe, context, length, flops * recipe.batch_size * recipe.steps)


def shared_length(tokens: int) -> int:
    """Round a context length up to one of a few lengths, so that runs share compiled kernels.

    The lengths are multiples of 8, with at most four to each doubling.

    >>> [shared_length(tokens) for tokens in (3, 32, 33, 60, 65, 200)]
    [8, 32, 40, 64, 80, 224]
    """
    step = max(2 ** (math.floor(math.log2(tokens)) - 2), 8)
    return math.ceil(tokens / step) * step


def first_runs(
    study: Study, folder: Path, source: Source, sizes: Mapping[str, Sequence[int]]
) -> Iterator[Run]:
    """Yield a run with seed 0 for each setting on one source, and each learning-rate factor.

    `folder` is the study's folder. `sizes` has, by the name of each arm, the vocabulary sizes that
    its tokenizer reached. An arm that reached none raises `InputError`.
    """
    if empty := [arm for arm, reached in sizes.items() if not reached]:
        raise InputError(f"{empty[0]}: this corpus fills none of the sizes: choose smaller ones")
    factors = dict.fromkeys(map(float, study.rate_factors))
    grid = product(study.presets.items(), study.budgets, arms_of(study.arms))
    for (model, preset), budget, arm in grid:
        for size, factor in product(sizes[arm.name], factors):
            yield Run(folder, source, model, preset, budget, arm, size, 0, factor)


def by_setting(runs: Iterable[Run]) -> dict[Setting, list[Run]]:
    """Group runs by their setting."""
    grouped: dict[Setting, list[Run]] = {}
    for run in runs:
        grouped.setdefault(run.setting, []).append(run)
    return grouped


def with_seeds(runs: Sequence[Run], seeds: int) -> list[Run]:
    """Return a copy of each run for every seed from 0 to `seeds - 1`."""
    return [replace(run, seed=seed) for run in runs for seed in range(seeds)]
