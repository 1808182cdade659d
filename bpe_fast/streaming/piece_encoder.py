"""The interface through which a model turns pieces into ids."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import IdRows, Ids, Int64s, Pieces
from bpe_fast.errors import InputError
from bpe_fast.kernels.text.scan import ScanTable
from bpe_fast.streaming.piece_cache import PieceCache

TextEncoder = Callable[[bytes], Ids | None]


class Dropout(NamedTuple):
    """The settings of BPE-dropout: the chance that a merge is passed over, and the random seed."""

    probability: float
    seed: int


class PieceEncoder(ABC):
    """The interface through which a model turns pieces into ids. Each thread gets its own.

    Attributes:
        dtype: The dtype of the ids that `encode` returns.
        needs_whole_texts: Whether `finish` must get each text whole, never split between blocks.
    """

    dtype: type[np.uint16 | np.uint32]
    needs_whole_texts = False

    @abstractmethod
    def encode(self, pieces: Pieces) -> IdRows:
        """Return a row of ids for each piece. The caller reuses it whenever that piece recurs."""

    def encode_with_dropout(self, pieces: Pieces, dropout: Dropout, origins: Int64s) -> IdRows:
        """Return a row of ids for each piece, encoded with BPE-dropout.

        `origins` has a number for each piece that identifies its place in the input. A piece's
        random draws follow from that and the seed alone. A model with no dropout raises
        `InputError`.
        """
        raise InputError("only BPE has dropout, since it passes over merges")

    def finish(self, texts: IdRows) -> IdRows:
        """Return the final ids of each text, given the ids of its pieces laid end to end.

        By default they are unchanged. A model whose merges cross pieces applies those merges here.
        """
        return texts

    def likely_pieces(self) -> list[bytes]:
        """Return the pieces with which every cache starts out, the most frequent first."""
        return []

    def text_encoder(self, table: ScanTable, seeds: PieceCache) -> TextEncoder | None:
        """Return a function from a short text's bytes to its ids, or None if the model has none.

        The function cuts the text by `table` and encodes it in one go. It returns None if the bytes
        are not UTF-8. `seeds` holds the `likely_pieces`, and may only be copied.
        """
        return None
