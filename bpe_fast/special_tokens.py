"""Take special tokens out of text before the kernels see it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpe_fast.byte_spelling import ALPHABET
from bpe_fast.kernels.jit import Array
from bpe_fast.texts import Batch

NO_SPECIAL = -1


class Split(NamedTuple):
    """The plain parts of a batch, and for each part what ends it."""

    parts: Batch
    endings: Array  # [part] the index of a special token, or NO_SPECIAL at the end of a text


def check(special_tokens: Sequence[str]) -> tuple[str, ...]:
    if isinstance(special_tokens, str):
        raise TypeError(f"special_tokens must be a list, such as [{special_tokens!r}]")
    if not all(isinstance(token, str) and token for token in special_tokens):
        raise ValueError("each special token must be a str that is not empty")
    if len(set(special_tokens)) < len(special_tokens):
        raise ValueError("a special token is given twice")
    for token in special_tokens:
        if set(token) <= set(ALPHABET) and (len(token) == 1 or not token.isascii()):
            raise ValueError(
                f"the special token {token!r} would be read as ordinary bytes in tokenizer.json: "
                "choose one such as '[SEP]'"
            )
    return tuple(special_tokens)


def split(batch: Batch, special_tokens: Sequence[str]) -> Split:
    """Cut each text at its special tokens: the leftmost first, and of those the longest."""
    found = _find(batch, [token.encode() for token in special_tokens])
    endings = np.full(len(batch.bounds) - 1, NO_SPECIAL)
    if not found:
        return Split(batch, endings)
    texts, starts, stops, indices = np.array(found).T
    kept = zip([0, *stops], [*starts, len(batch.data)], strict=True)
    data = np.concatenate([batch.data[start:stop] for start, stop in kept])
    removed = np.cumsum([0, *(stops - starts)])  # before each special token
    text_bounds = batch.bounds - removed[np.searchsorted(stops, batch.bounds, side="right")]
    bounds = np.insert(text_bounds, texts + 1, starts - removed[:-1])
    return Split(Batch(data, bounds), np.insert(endings, texts, indices))


def _find(batch: Batch, tokens: list[bytes]) -> list[tuple[int, int, int, int]]:
    """The text, start, stop and index of each occurrence."""
    if not tokens:
        return []
    pattern = re.compile(b"|".join(map(re.escape, sorted(tokens, key=len, reverse=True))))
    index_of = {token: index for index, token in enumerate(tokens)}
    data, bounds = batch.data.data, batch.bounds
    return [
        (text, *match.span(), index_of[match[0]])
        for text in _suspects(batch, tokens)
        for match in pattern.finditer(data, bounds[text], bounds[text + 1])
    ]


def _suspects(batch: Batch, tokens: list[bytes]) -> Array:
    """The texts that have the start of a token. NumPy rules out the rest far faster than `re`."""
    suspected = np.zeros(len(batch.bounds), bool)
    window = 1 << 20
    for start in range(0, len(batch.data), window):
        for prefix in {token[:4] for token in tokens}:
            places = start + np.flatnonzero(batch.data[start : start + window] == prefix[0])
            for offset, byte in enumerate(prefix[1:], 1):
                places = places[batch.data.take(places + offset, mode="clip") == byte]
            suspected[np.searchsorted(batch.bounds, places, side="right") - 1] = True
    return np.flatnonzero(suspected)
