"""The interface between a tokenization algorithm and the rest of the package."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bpe_fast.arrays import IdRows, Ids, Int32s, Json, Strings, id_dtype, ragged_of
from bpe_fast.errors import InputError
from bpe_fast.models.byte_spelling import ALPHABET
from bpe_fast.models.units import Unit
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.streaming.added_tokens import AddedToken
from bpe_fast.streaming.counting import TrainingText
from bpe_fast.streaming.piece_encoder import PieceEncoder


class Model(ABC):
    """A vocabulary, with the algorithm that learns it and that encodes a piece by it.

    A model never changes: the methods that train or shorten it return a new one. It knows nothing
    of how text is cut into pieces, divided among threads or stored.

    Attributes:
        size: The number of ids, those of the added tokens included.
        added_tokens: The id of each added token.
        special_tokens: The id of each added token that is special, by its text.
        dtype: The dtype of its ids.
        shortage: Why training may end with fewer ids than were asked for, as a warning says it.
    """

    shortage: ClassVar[str] = "no pair is left to merge"

    def __init__(self, size: int, added_tokens: dict[AddedToken, int]) -> None:
        self.size, self.added_tokens, self.dtype = size, added_tokens, id_dtype(size)
        self.special_tokens = {each.content: i for each, i in added_tokens.items() if each.special}

    @classmethod
    @abstractmethod
    def untrained(
        cls, text: TrainingText, options: Options, special_tokens: Sequence[str], size: int
    ) -> "Model":
        """Return the model from which training to `size` ids starts, after checking that size."""

    @classmethod
    @abstractmethod
    def from_json(cls, section: Json, added: Mapping[AddedToken, int], unit: Unit) -> "Model":
        """Return the model that the `model` section of a tokenizer.json describes.

        `added` maps each of the file's added tokens to its id.
        """

    @abstractmethod
    def token_bytes(self) -> list[bytes]:
        """Return the bytes that each id stands for."""

    @abstractmethod
    def piece_encoder(self) -> PieceEncoder:
        """Return a new encoder of pieces, for one thread."""

    @abstractmethod
    def trained(
        self, text: TrainingText, pretokenizer: Pretokenizer, size: int, options: Options
    ) -> "Model":
        """Return a copy that is trained further on `text` until it has `size` ids.

        `pretokenizer` cuts the text into pieces. There are fewer ids if the text gives no more
        tokens.
        """

    @abstractmethod
    def truncated(self, size: int) -> "Model":
        """Return the model that training to a smaller size gives."""

    @abstractmethod
    def with_special_token(self, token: str) -> "Model":
        """Return this model with one more special token, which gets the next id if it has none."""

    @abstractmethod
    def to_json(self) -> Json:
        """Return the `model` section of a tokenizer.json."""

    def check_resizable(self, size: int) -> None:  # noqa: B027
        """Raise `InputError` if this model cannot be truncated or trained further to `size` ids.

        That is so if the result would differ from a model trained to that size from the start, as
        when the base tokens depend on the size.
        """

    def merges(self) -> Int32s:
        """Return an (n, 2) array of the two ids that each merge joins.

        Raise `InputError` if the algorithm has no merges.
        """
        raise InputError(f"a {type(self).__name__} model has no merges")

    def ids_in(self, smaller: "Model") -> IdRows:
        """Return a row for each id, with the ids in `smaller` that spell the same token.

        `smaller` must come from `truncated`. Raise `InputError` if the algorithm cannot convert ids
        in this way, so that text must be encoded anew at each size.
        """
        raise InputError(f"a {type(self).__name__} model must encode each size apart")

    @cached_property
    def tokens(self) -> list[bytes]:
        return self.token_bytes()

    @cached_property
    def token_table(self) -> Strings:
        """The bytes of all tokens in one padded array, with a row for each id, for the kernels."""
        return ragged_of(self.tokens)

    def checked(self, ids: ArrayLike) -> Ids:
        """Return the ids as an array of this model's dtype, after checking them.

        Raise `TypeError` unless they are a flat sequence of integers, and `InputError` if any is
        outside the vocabulary.
        """
        array = np.asarray(ids.values if isinstance(ids, pa.ListScalar) else ids)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError("ids must be a flat sequence of integers")
        for extreme in (array.min(), array.max()) if array.size else ():
            if not 0 <= extreme < self.size:
                raise InputError(f"id {extreme} is outside the vocabulary, 0 to {self.size - 1}")
        return array.astype(self.dtype, copy=False)


def check_special_tokens(special_tokens: Sequence[str]) -> tuple[str, ...]:
    """Return the special tokens as a tuple, or raise if a tokenizer.json could not hold them.

    They must be in an ordered sequence, distinct and not empty, and none may look like that
    format's spelling of ordinary bytes, as "a" or "Ġx" does.
    """
    if isinstance(special_tokens, str | Set):  # a set has no order to number them by
        raise TypeError(f"special_tokens must be a list, not {special_tokens!r}")
    if not all(isinstance(token, str) and token for token in special_tokens):
        raise InputError("each special token must be a str that is not empty")
    if len(set(special_tokens)) < len(special_tokens):
        raise InputError("a special token is given twice")
    for token in special_tokens:
        if set(token) <= set(ALPHABET) and (len(token) == 1 or not token.isascii()):
            raise InputError(
                f"the special token {token!r} would be read as ordinary bytes in tokenizer.json: "
                "choose one such as '[SEP]'"
            )
    return tuple(special_tokens)
