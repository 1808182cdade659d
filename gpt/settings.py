"""The size of a model, how it is trained, and named pairs of the two."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """A model's body. It is the same whatever the vocabulary."""

    layers: int
    heads: int
    width: int
    dropout: float = 0.0

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads):
            raise ValueError(f"a width of {self.width} does not make {self.heads} even heads")


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    matrix_lr: float = 0.02  # Muon, for the matrices of the body
    embedding_lr: float = 0.1  # AdamW
    head_lr: float = 0.006  # AdamW
    weight_decay: float = 0.05
    warmup: float = 0.02  # shares of the steps over which the rates rise, and fall to zero
    decay: float = 0.6

    def __post_init__(self) -> None:
        if self.steps < 1 or self.batch_size < 1:
            raise ValueError("the number of steps and the batch size must be at least 1")


@dataclass(frozen=True)
class Preset:
    """The context is in bytes of text, so that it means the same for every tokenizer."""

    shape: Shape
    recipe: Recipe
    context_bytes: int


PRESETS = {
    "tiny": Preset(Shape(2, 4, 128), Recipe(steps=360, batch_size=16), 256),
    "small": Preset(Shape(4, 4, 256), Recipe(steps=2000, batch_size=32, head_lr=0.004), 512),
    "medium": Preset(Shape(6, 6, 384), Recipe(steps=2000, batch_size=64, head_lr=0.003), 1024),
}
