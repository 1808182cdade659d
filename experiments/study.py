"""Declare a study: the tokenizers and models that it compares, and how much each run trains."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

from bpe_fast.errors import InputError
from gpt.settings import PRESETS, Preset

if TYPE_CHECKING:
    from experiments.metrics import Metrics
    from experiments.own_metrics import OwnMetrics
    from experiments.tokenization.arms import Arm

BudgetUnit = Literal["bytes", "tokens", "flops", "steps"]


@dataclass(frozen=True)
class Budget:
    """How much each run of a study trains.

    Equal bytes give smaller vocabularies more compute, and equal tokens give larger ones more text.

    Attributes:
        amount: How many of the unit each run gets.
        unit: "bytes" or "tokens" of training text, "flops" of compute, or optimizer "steps".

    Example:
        >>> two_megabytes = Budget(2e6, "bytes")
    """

    amount: float
    unit: BudgetUnit = "bytes"

    def __post_init__(self) -> None:
        if not 1 <= self.amount < math.inf or self.unit not in get_args(BudgetUnit):
            raise InputError(
                f"a budget needs an amount of at least 1, and as its unit one of "
                f"{', '.join(get_args(BudgetUnit))}"
            )


@dataclass(frozen=True)
class Study:
    """What a study compares. It trains one GPT for each model, arm, vocabulary size and seed.

    Attributes:
        vocab_sizes: The sizes to try. Each counts the 256 bytes and `[EOS]`, so 257 is plain bytes.
        arms: The tokenizers to compare: each an `Arm`, or a name that `Arm.named` takes. The first
            is the reference with which the others are compared.
        models: Names in `gpt.PRESETS`, or a dictionary of your own presets by name.
        seeds: How many runs each setting gets. A seed fixes the first weights and the order of the
            text. An interval needs at least two.
        budget: How much each run trains. By default it takes the steps of its model's preset.
        rate_factors: Multiples of the preset's learning rates. Each setting tries them all with
            its first seed, and keeps the one that is best on the validation split.
        held_out_bytes: Score only about this many bytes of each held-out split, in excerpts that
            are spread through it and are the same for every arm.
        accumulation: Take each batch in this many parts, which needs less memory.
        compiled: Whether to train with `torch.compile`. By default it is used where it saves time.
            A run that is finished is not repeated when this changes.
        metrics: Metrics of your own, as `{"name": function}`. A function is given the `tokenizer`
            and each split's `texts` and `ids`, as one `EncodedCorpus`, and returns a number. A list
            of `TokenizerMetric` and `RunMetric` may stand here too. No run is repeated for them.

    Example:
        >>> study = Study([512, 2048], arms=["words", "latin"], seeds=3, budget=Budget(2e6))
    """

    vocab_sizes: Sequence[int]
    arms: "Sequence[str | Arm]" = ("words",)
    models: Sequence[str] | Mapping[str, Preset] = ("tiny",)
    seeds: int = 1
    budget: Budget | None = None
    rate_factors: Sequence[float] = (1,)
    held_out_bytes: int | None = None
    accumulation: int | None = None
    compiled: bool | None = None
    metrics: "OwnMetrics" = ()

    def __post_init__(self) -> None:
        if not len(self.vocab_sizes) or not self.presets or self.seeds < 1:
            raise InputError("a study needs at least one vocabulary size, one model and one seed")
        if not len(self.rate_factors) or not all(0 < f < math.inf for f in self.rate_factors):
            raise InputError("give at least one rate factor, and all above 0")
        if self.held_out_bytes is not None and self.held_out_bytes < 1:
            raise InputError("held_out_bytes must be at least 1")
        if self.metrics:  # so that a mistake shows where the study is declared
            self.own_metrics()

    def own_metrics(self) -> "Metrics":
        """Check the study's `metrics`, and list them in full.

        Returns:
            A `TokenizerMetric` or a `RunMetric` for each, with a heading.

        Example:
            >>> study = Study([512], metrics={"size": lambda corpus: len(corpus.ids["train"])})
            >>> study.own_metrics()[0].heading
            'size'
        """
        from experiments.own_metrics import declared

        return declared(self.metrics)

    @property
    def presets(self) -> dict[str, Preset]:
        """The preset of each model by name, with the study's `accumulation` applied."""
        models = self.models
        if not isinstance(models, Mapping):
            names = [models] if isinstance(models, str) else models
            if unknown := [name for name in names if name not in PRESETS]:
                raise InputError(f"unknown model {unknown[0]!r}: choose from {', '.join(PRESETS)}")
            models = {name: PRESETS[name] for name in names}
        if self.accumulation is None:
            return dict(models)
        return {
            name: replace(preset, recipe=replace(preset.recipe, accumulation=self.accumulation))
            for name, preset in models.items()
        }
