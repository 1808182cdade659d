"""The size of a model, the recipe that trains it, and the presets that pair the two.

`PRESETS` maps the names `tiny`, `small`, `medium`, `large` and `baseline` to a `Preset` each.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from bpe_fast.errors import InputError

RATES = ("matrix_lr", "embedding_lr", "head_lr")  # the fields of a recipe that are learning rates

# Each setting follows a power of the amount of text, times a power of the model's width.
# docs/training.md says what these exponents rest on.
_POWERS = {"batch_size": (0.3, 0), "matrix_lr": (-0.05, -0.3), "head_lr": (-0.1, -1)}
_SMALLEST_BATCH = 8  # below which steps cost more time than they gain


def check_seed(seed: int) -> None:
    """Raise `InputError` for a seed that torch's generators do not take."""
    if not -(2**63) <= seed < 2**64:
        raise InputError(f"the seed must fit in 64 bits, and {seed} does not")


@dataclass(frozen=True)
class Shape:
    """The size and the kind of a transformer's layers, which do not depend on the vocabulary.

    Attributes:
        layers: The number of transformer layers.
        heads: The number of attention heads in each layer.
        width: The size of a token's hidden state. It must be a multiple of twice `heads`.
        dropout: The dropout rate on the output of each attention and feed-forward layer.
        classic: Whether to use learned positions, LayerNorm, ReLU, biases and dropout on attention
            weights. The default is rotary positions, RMSNorm, QK-norm, squared ReLU and output
            projections that start from zero.

    Example:
        >>> import gpt
        >>> gpt.Shape(layers=4, heads=4, width=256) == gpt.PRESETS["small"].shape
        True
    """

    layers: int
    heads: int
    width: int
    dropout: float = 0.0
    classic: bool = False

    def __post_init__(self) -> None:
        if min(self.layers, self.heads, self.width) < 1 or not 0 <= self.dropout < 1:
            raise InputError("layers, heads and width must be at least 1, and dropout below 1")
        if self.width % (2 * self.heads):
            raise InputError(f"a width of {self.width} does not make {self.heads} even heads")

    def flops_per_token(self, vocab_size: int, context: int) -> int:
        """Count the floating-point operations that training spends on one token.

        Only matrix products count. Causal attention is taken to see half the context on average.

        Args:
            vocab_size: The number of token ids, which sets the cost of the head.
            context: The length of a window in tokens.

        Returns:
            The operations of the forward and the backward pass together.

        Example:
            >>> import gpt
            >>> gpt.Shape(layers=2, heads=2, width=128).flops_per_token(1000, context=64)
            3225600
        """
        weights = 12 * self.layers * self.width**2 + vocab_size * self.width
        return 6 * (weights + self.layers * self.width * context)


@dataclass(frozen=True)
class Recipe:
    """How a model is trained: for how long, with which optimizer and at what learning rates.

    Attributes:
        steps: The number of optimizer steps.
        batch_size: The number of windows in a step, over all processes.
        accumulation: The number of parts in which each process takes its windows. More parts need
            less memory.
        optimizer: The optimizer of the layers' matrices. All else is trained by AdamW.
        matrix_lr: The learning rate of the layers' matrices.
        embedding_lr: The learning rate of the embeddings, and of any biases and norm weights.
        head_lr: The learning rate of the head, the matrix that gives the logits.
        momentum: Muon's momentum.
        betas: AdamW's decay rates for its two moving averages.
        weight_decay: Each step shrinks the layers' matrices and the head by this times their
            learning rate.
        repeat_decay: The scale of the weight decay that `for_epochs` adds when the text is read
            more than once. At 0 none is added.
        warmup: The share of the steps, at the start, over which the learning rates rise.
        decay: The share of the steps, at the end, over which the learning rates fall to zero.

    Example:
        >>> import gpt
        >>> recipe = gpt.Recipe(steps=1000, batch_size=32, matrix_lr=0.01)
        >>> recipe.optimizer, recipe.matrix_lr
        ('muon', 0.01)
    """

    steps: int
    batch_size: int
    accumulation: int = 1
    optimizer: Literal["muon", "adamw"] = "muon"
    matrix_lr: float = 0.02
    embedding_lr: float = 0.1
    head_lr: float = 0.006
    momentum: float = 0.95
    betas: tuple[float, float] = (0.8, 0.95)
    weight_decay: float = 0.05
    repeat_decay: float = 1.0
    warmup: float = 0.02
    decay: float = 0.6

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_size, self.accumulation) < 1:
            raise InputError("steps, batch_size and accumulation must be at least 1")
        if self.optimizer not in ("muon", "adamw"):
            raise InputError(f"the optimizer is 'muon' or 'adamw', not {self.optimizer!r}")
        if len(self.betas) != 2 or not all(0 <= beta < 1 for beta in self.betas):
            raise InputError(f"betas must be two numbers from 0 to below 1, not {self.betas}")
        if not self.weight_decay >= 0:
            raise InputError(f"weight_decay must be 0 or more, not {self.weight_decay}")

    def identity(self) -> dict[str, Any]:
        """Return the settings that decide the result of training.

        Returns:
            Every field but `accumulation`, which changes only rounding and dropout's draws.

        Example:
            >>> import gpt
            >>> gpt.Recipe(100, 32).identity() == gpt.Recipe(100, 32, accumulation=4).identity()
            True
        """
        return {name: value for name, value in asdict(self).items() if name != "accumulation"}

    def rate_factor(self, steps_done: int) -> float:
        """Return the factor on the learning rates, which rises linearly, holds and falls linearly.

        Args:
            steps_done: The number of steps before the one to be taken.

        Returns:
            A factor of at most 1.

        Example:
            >>> import gpt
            >>> recipe = gpt.Recipe(steps=100, batch_size=8, warmup=0.1, decay=0.5)
            >>> [recipe.rate_factor(steps_done) for steps_done in (0, 20, 75)]
            [0.1, 1.0, 0.5]
        """
        rising = (steps_done + 1) / max(self.warmup * self.steps, 1)
        falling = (self.steps - steps_done) / max(self.decay * self.steps, 1)
        return min(rising, 1.0, falling)

    def for_epochs(self, epochs: float) -> "Recipe":
        """Return the recipe with more weight decay if training reads the text more than once.

        A model that meets its text again learns it by heart, unless its matrices fade in about an
        epoch. So that much decay is added, times the share of the steps that are repeats, but never
        more than shrinks the matrices by a tenth in a step. `train` calls this itself.

        Args:
            epochs: How many times training reads the text.

        Returns:
            A recipe that differs at most in `weight_decay`.

        Example:
            >>> import gpt
            >>> recipe = gpt.Recipe(steps=1000, batch_size=8)
            >>> [round(recipe.for_epochs(epochs).weight_decay, 2) for epochs in (1, 3)]
            [0.05, 0.15]
        """
        if epochs <= 1 or not self.matrix_lr:
            return self
        added = self.repeat_decay * (epochs - 1) / (self.steps * self.matrix_lr)
        return replace(self, weight_decay=self.weight_decay + min(added, 0.1 / self.matrix_lr))

    def scaled(self, text: float = 1, width: float = 1) -> "Recipe":
        """Carry a tuned recipe over to another amount of text, or to a model of another width.

        More text takes both more steps and larger batches, and a wider model lower learning rates.

        Args:
            text: How many times as much text the new recipe is to train on.
            width: How many times as wide the new model is.

        Returns:
            A recipe with other steps, batch size and learning rates.

        Example:
            >>> import gpt
            >>> longer = gpt.Recipe(steps=100, batch_size=32).scaled(text=10)
            >>> longer.steps, longer.batch_size
            (500, 64)
        """
        if not (0 < text < math.inf and 0 < width < math.inf):
            raise InputError(f"text and width must be factors above 0, not {text} and {width}")
        best = {name: getattr(self, name) * text**a * width**b for name, (a, b) in _POWERS.items()}
        smallest = min(max(_SMALLEST_BATCH, self.accumulation), self.batch_size)
        batch_size = max(round(best.pop("batch_size")), smallest)
        steps = max(round(text * self.steps * self.batch_size / batch_size), 1)
        return replace(self, steps=steps, batch_size=batch_size, **best)

    def with_rates_times(self, factor: float) -> "Recipe":
        """Return the recipe with all three learning rates scaled.

        Args:
            factor: The number by which each rate is multiplied.

        Returns:
            A new recipe.

        Example:
            >>> import gpt
            >>> gpt.Recipe(100, 8, matrix_lr=0.02).with_rates_times(2).matrix_lr
            0.04
        """
        return replace(self, **{rate: getattr(self, rate) * factor for rate in RATES})


@dataclass(frozen=True)
class Preset:
    """A model's shape, a recipe that suits it, and a length of context. `PRESETS` has some by name.

    Attributes:
        shape: The size of the model.
        recipe: How the model is trained.
        context: How much text the model reads at once, in `context_unit`.
        context_unit: `bytes` or `tokens`. A context in bytes holds the same amount of text whatever
            the tokenizer, which makes a comparison of tokenizers fair.
        follows_budget: Whether a study with a budget of bytes, tokens or FLOPs carries the recipe
            over to that budget by `Recipe.scaled`. Otherwise only its steps change.

    Example:
        >>> from dataclasses import replace
        >>> import gpt
        >>> longer = replace(gpt.PRESETS["tiny"], context=512)
        >>> longer.shape.layers, longer.context, longer.context_unit
        (2, 512, 'bytes')
    """

    shape: Shape
    recipe: Recipe
    context: int
    context_unit: Literal["bytes", "tokens"] = "bytes"
    follows_budget: bool = False

    def resized(
        self,
        *,
        layers: int | None = None,
        width: int | None = None,
        heads: int | None = None,
        context: int | None = None,
    ) -> "Preset":
        """Return the preset with another shape or context, and a recipe that suits them.

        Another width gets its learning rates from `Recipe.scaled`. With another context, a batch
        holds about as much text as before.

        Args:
            layers: The number of transformer layers.
            width: The size of a token's hidden state.
            heads: The number of attention heads. By default they keep about their size.
            context: How much text the model reads at once, in `context_unit`.

        Returns:
            A preset that keeps whatever is not given.

        Example:
            >>> import gpt
            >>> wider = gpt.PRESETS["tiny"].resized(width=256, context=512)
            >>> wider.shape.heads, wider.recipe.head_lr, wider.recipe.batch_size
            (4, 0.005, 16)
        """
        given = {"layers": layers, "width": width, "heads": heads, "context": context}
        if small := [name for name, value in given.items() if value is not None and value < 1]:
            raise InputError(f"{small[0]} must be at least 1, not {given[small[0]]}")
        old, width, context = self.shape, width or self.shape.width, context or self.context
        aim = old.heads * width / old.width
        possible = [n for n in range(1, width // 2 + 1) if width % (2 * n) == 0]
        heads = heads or min(possible, key=lambda n: abs(math.log(n / aim)), default=1)
        shape = replace(old, layers=layers or old.layers, width=width, heads=heads)
        recipe = self.recipe.scaled(width=width / old.width)
        batch_size = max(round(recipe.batch_size * self.context / context), recipe.accumulation)
        return replace(
            self, shape=shape, recipe=replace(recipe, batch_size=batch_size), context=context
        )


def _scalable(shape: Shape, context: int, recipe: Recipe) -> Preset:
    return Preset(shape, recipe, context, follows_budget=True)


PRESETS = {
    "tiny": _scalable(
        Shape(2, 2, 128),
        256,
        Recipe(
            240,
            32,
            matrix_lr=0.03,
            embedding_lr=0.3,
            head_lr=0.01,
            momentum=0.92,
            betas=(0.6, 0.98),
            weight_decay=0.03,
        ),
    ),
    "small": _scalable(Shape(4, 4, 256), 512, Recipe(2000, 32, head_lr=0.004)),
    "medium": _scalable(Shape(6, 6, 384), 1024, Recipe(2000, 64, head_lr=0.003)),
    "large": _scalable(Shape(12, 12, 768), 2048, Recipe(2000, 128, accumulation=4, head_lr=0.002)),
    "baseline": Preset(
        Shape(16, 16, 128, dropout=0.2, classic=True),
        Recipe(
            steps=5000,
            batch_size=64,
            optimizer="adamw",
            matrix_lr=5e-5,
            embedding_lr=5e-5,
            head_lr=5e-5,
            betas=(0.9, 0.999),
            weight_decay=0.01,
            repeat_decay=0,
            warmup=0,
            decay=0,
        ),
        context=64,
        context_unit="tokens",
    ),
}
"""The built-in presets by name.

`tiny`, `small`, `medium` and `large` grow from 2 layers of width 128 to 12 layers of width 768.
`baseline` is a classic model of 16 narrow layers, trained by AdamW at one constant rate.

Example:
    >>> import gpt
    >>> gpt.PRESETS["tiny"].shape.width
    128
"""
