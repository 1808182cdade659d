"""Declare a study: the tokenizers and models that it compares, and how much each run trains."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, get_args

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

    def __str__(self) -> str:
        if self.unit == "bytes":
            return size_text(self.amount)
        return (
            f"{self.amount:g} FLOPs" if self.unit == "flops" else f"{self.amount:,.0f} {self.unit}"
        )


def size_text(n_bytes: float) -> str:
    """Write a number of bytes for people to read.

    >>> size_text(2.5e6), size_text(40_000), size_text(12)
    ('2.5 MB', '40 kB', '12 B')
    """
    power = min(int(math.log10(n_bytes)) // 3, 3)
    return f"{n_bytes / 1000**power:g} {('B', 'kB', 'MB', 'GB')[power]}"


@dataclass(frozen=True)
class Study:
    """What a study compares. It trains a GPT for each combination of the values listed here.

    Attributes:
        vocab_sizes: The sizes to try. Each counts the 256 bytes and `[EOS]`, so 257 is plain bytes.
        arms: The tokenizers to compare: each an `Arm`, or a name that `Arm.named` takes. The first
            is the reference with which the others are compared.
        models: Names in `gpt.PRESETS`, or a dictionary of your own presets by name.
        seeds: How many runs each setting gets. A seed fixes the first weights and the order of the
            text. An interval needs at least two.
        budget: How much each run trains, or a list of budgets to try. By default a run takes the
            steps of its model's preset.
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
        train_bytes: The most bytes of the training split that tokenizers and GPTs may learn from,
            or a list of such caps to try. None is the whole split. The held-out text is the same.
        mixture: The share of the training text that each language gets, such as
            `{"lat": 0.5, "grc": 0.5}`. As much text is kept as these shares allow.

    Example:
        >>> study = Study([512, 2048], arms=["words", "latin"], seeds=3, budget=Budget(2e6))
    """

    vocab_sizes: Sequence[int]
    arms: "Sequence[str | Arm]" = ("words",)
    models: Sequence[str] | Mapping[str, Preset] = ("tiny",)
    seeds: int = 1
    budget: Budget | Sequence[Budget] | None = None
    rate_factors: Sequence[float] = (1,)
    held_out_bytes: int | None = None
    accumulation: int | None = None
    compiled: bool | None = None
    metrics: "OwnMetrics" = ()
    train_bytes: float | Sequence[float | None] | None = None
    mixture: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if not len(self.vocab_sizes) or not self.presets or self.seeds < 1:
            raise InputError("a study needs at least one vocabulary size, one model and one seed")
        if not len(self.rate_factors) or not all(0 < f < math.inf for f in self.rate_factors):
            raise InputError("give at least one rate factor, and all above 0")
        if self.held_out_bytes is not None and self.held_out_bytes < 1:
            raise InputError("held_out_bytes must be at least 1")
        if not self.budgets or not all(isinstance(b, Budget | None) for b in self.budgets):
            raise InputError("budget takes a Budget, such as Budget(2e6), or a list of them")
        if not self.caps:
            raise InputError("train_bytes takes a number of bytes, None, or a list of those")
        shares = [1.0] if self.mixture is None else self.mixture.values()
        if not shares or not all(0 < share < math.inf for share in shares):
            raise InputError("a mixture needs at least one language, and shares above 0")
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
    def budgets(self) -> list[Budget | None]:
        """The distinct budgets. None stands for the steps of a model's preset."""
        return _distinct(self.budget)

    @property
    def caps(self) -> list[int | None]:
        """The distinct values of `train_bytes`, in whole bytes. None stands for the whole split."""
        caps = _distinct(self.train_bytes)
        if not all(
            cap is None or (isinstance(cap, Real) and 1 <= float(cap) < math.inf) for cap in caps
        ):
            raise InputError(f"train_bytes must be at least 1, or None, and not {self.train_bytes}")
        return list(dict.fromkeys(cap and round(cap) for cap in caps))

    @property
    def presets(self) -> dict[str, Preset]:
        """The preset of each model by name, with the study's `accumulation` applied."""
        models = self.models
        if not isinstance(models, Mapping):
            models = presets_named([models] if isinstance(models, str) else models)
        if self.accumulation is None:
            return dict(models)
        return {
            name: replace(preset, recipe=replace(preset.recipe, accumulation=self.accumulation))
            for name, preset in models.items()
        }


def presets_named(names: Sequence[str]) -> dict[str, Preset]:
    """Return the built-in presets of these names, or raise `InputError` for one that is unknown."""
    if unknown := [name for name in names if name not in PRESETS]:
        raise InputError(f"unknown model {unknown[0]!r}: choose from {', '.join(PRESETS)}")
    return {name: PRESETS[name] for name in names}


def _distinct(given: Any) -> list[Any]:
    """Return the distinct items of a list, or a list of just the one value that was given."""
    return list(dict.fromkeys(given)) if isinstance(given, Iterable) else [given]
