"""Turn another library's way to encode a list of texts into the stream of ids that studies take."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from bpe_fast.arrays import Ids, id_dtype, offsets_of
from bpe_fast.errors import InputError
from bpe_fast.streaming.workers import Encoded

_CHARACTERS_AT_ONCE = 1 << 22


def encoded_in_batches(
    texts: pa.ChunkedArray,
    encode_batch: Callable[[list[str]], list[list[int]]],
    vocab_size: int,
    dropout: float,
) -> Iterator[Encoded]:
    """Yield the ids that `encode_batch` gives the texts, a few megabytes at a time."""
    if dropout:
        raise InputError("dropout needs a tokenizer that bpe-fast runs itself")
    waiting, size = [], 0
    for number, text in enumerate(texts, 1):
        waiting.append(text.as_py())
        size += len(waiting[-1])
        if size >= _CHARACTERS_AT_ONCE or number == len(texts):
            rows = encode_batch(waiting)
            ids: Ids = np.fromiter(chain.from_iterable(rows), id_dtype(vocab_size))
            yield Encoded(ids, offsets_of(list(map(len, rows)))[1:])
            waiting, size = [], 0
