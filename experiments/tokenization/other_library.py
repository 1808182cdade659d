"""What the tokenizers that other libraries run have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bpe_fast.arrays import Ids, Int64s, id_dtype, offsets_of
from bpe_fast.errors import InputError
from bpe_fast.streaming.workers import Encoded

_CHARACTERS_AT_ONCE = 1 << 22


class OtherLibraryTokenizer(ABC):
    """The parts of a `StudyTokenizer` that follow from a library's ids and its tokens' bytes."""

    pretokenizer = "foreign"
    markers = ()
    is_lossless = None
    vocab_size: int

    @abstractmethod
    def _encode_batch(self, texts: list[str]) -> list[list[int]]:
        """Return the ids of each text. Special tokens in it are plain text, and none is added."""

    @abstractmethod
    def _token_bytes(self, token: int) -> bytes:
        """Return the bytes that a token stands for in the middle of a text."""

    def encode(self, text: str) -> Ids:
        return np.array(self._encode_batch([text])[0], id_dtype(self.vocab_size))

    def encode_stream(
        self,
        texts: pa.ChunkedArray,
        *,
        dropout: float = 0,
        seed: int | None = None,
        progress: bool = False,
    ) -> Iterator[Encoded]:
        if dropout:
            raise InputError("dropout needs a tokenizer that bpe-fast runs itself")
        waiting, size = [], 0
        for number, text in enumerate(texts, 1):
            waiting.append(text.as_py())
            size += len(waiting[-1])
            if size >= _CHARACTERS_AT_ONCE or number == len(texts):
                rows = self._encode_batch(waiting)
                ids: Ids = np.fromiter(chain.from_iterable(rows), id_dtype(self.vocab_size))
                yield Encoded(ids, offsets_of(list(map(len, rows)))[1:])
                waiting, size = [], 0

    def pretokenize(self, text: str) -> None:
        return None

    @cached_property
    def token_lengths(self) -> Int64s:
        return np.array([len(self._token_bytes(token)) for token in range(self.vocab_size)])

    def byte_lengths(self, ids: ArrayLike) -> Int64s:
        return self.token_lengths[np.asarray(ids)]

    def token_text(self, token: int, errors: str = "backslashreplace") -> str:
        return self._token_bytes(int(token)).decode("utf-8", errors)
