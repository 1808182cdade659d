"""Turn every accepted form of input into a stream of batches of UTF-8 bytes."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from bpe_fast.arrays import Ragged, Strings, offsets_of
from bpe_fast.arrow import as_arrow, strings_of
from bpe_fast.errors import InputError

type Text = str | bytes
type Texts = Text | Iterable[Text] | pa.Array | pa.ChunkedArray

_BATCH_LENGTH = 1 << 20  # characters gathered from an iterable before they are handed on


def to_bytes(text: Text) -> bytes:
    """Return a string's UTF-8, or bytes as they are. A lone surrogate is an `InputError`."""
    if not isinstance(text, str):
        if isinstance(text, bytes):
            return text
        raise TypeError(f"a text must be str or bytes, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"the text has a lone surrogate at character {error.start}, which UTF-8 cannot hold; "
            "pass raw bytes as bytes"
        ) from None


def batch_of_one(text: bytes) -> Strings:
    """Return a batch that holds just this text, without copying it."""
    return Ragged(np.frombuffer(text, np.uint8), np.array([0, len(text)]))


def batches(texts: Texts) -> Iterator[Strings]:
    """Yield the texts in batches, reading the input once. Arrow data is not copied."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
            if len(chunk):
                yield strings_of(chunk)
        return
    # Iterating over either would give its keys, which are strings too.
    if isinstance(texts, Mapping):
        raise TypeError("texts cannot be a dictionary: give its values, or the column of text")
    if hasattr(texts, "columns"):
        raise TypeError("texts cannot be a table: give its column of text, such as table['text']")
    gathered: list[bytes] = []
    length = 0
    for text in [texts] if isinstance(texts, str | bytes) else texts:
        gathered.append(to_bytes(text))
        length += len(text) + 1
        if length >= _BATCH_LENGTH:
            yield _join(gathered)
            gathered, length = [], 0
    if gathered:
        yield _join(gathered)


def held(texts: Texts) -> pa.ChunkedArray:
    """Read the texts into an Arrow column of bytes, which unlike an iterator can be read again."""
    kind = pa.large_binary()
    return pa.chunked_array((as_arrow(batch, kind) for batch in batches(texts)), kind)


def known_size(texts: Texts) -> int | None:
    """Return the size in bytes of Arrow input, counting its offsets, or None for other input."""
    return texts.nbytes if isinstance(texts, pa.Array | pa.ChunkedArray) else None


def _join(texts: list[bytes]) -> Strings:
    offsets = offsets_of(list(map(len, texts)))
    return Ragged(np.frombuffer(b"".join(texts), np.uint8), offsets)
