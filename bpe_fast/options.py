"""The options of training, which a tokenizer keeps so that training can go on."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from bpe_fast.pretokenizers import Pretokenizer

Ties = Literal["first", "huggingface"]


@dataclass(frozen=True)
class Options:
    """See `bpe_fast.train`."""

    pretokenizer: Pretokenizer
    ties: Ties = "first"
    min_frequency: int = 1
    max_token_length: int | None = None

    def __post_init__(self) -> None:
        if self.ties not in ("first", "huggingface"):
            raise ValueError(f"ties must be 'first' or 'huggingface', not {self.ties!r}")
        self._check_integer("min_frequency", least=0)
        if self.max_token_length is not None:
            self._check_integer("max_token_length", least=1)

    def _check_integer(self, name: str, least: int) -> None:
        value = getattr(self, name)
        if not (isinstance(value, Integral) and least <= int(value) < 1 << 63):
            raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
        object.__setattr__(self, name, int(value))  # JSON cannot hold NumPy's integers
