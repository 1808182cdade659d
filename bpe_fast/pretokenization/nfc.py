"""Bring text into Unicode's normalization form C, as Hugging Face's `NFC` normalizer does.

That normalizer has the tables of Unicode 9, and leaves later characters alone. Unicode never
changes how it normalizes the characters that it has, so Python's newer tables give the same result
if they are shown only the characters in nfc_characters.txt.
"""

import sys
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np

from bpe_fast.arrays import Int64s, Ragged, Strings, UInt8s, offsets_of, read_only
from bpe_fast.kernels.text.nfc import BASE, UNSTABLE, find_unstable
from bpe_fast.pretokenization.spans import joined

_USUAL_SPANS = 1 << 20  # a text with more unstable runs than this is searched a second time
_SHORT_TEXT = 1 << 9  # bytes that Python checks sooner than a kernel can be called


def is_surely_normal(text: bytes) -> bool:
    """Return True only if `normalized` would leave a text as it is."""
    if text.isascii():
        return True
    if len(text) <= _SHORT_TEXT:
        return unicodedata.is_normalized("NFC", text.decode(errors="replace"))
    return not len(_unstable_spans(Ragged(np.frombuffer(text, np.uint8), np.array([0, len(text)]))))


def normalized(texts: Strings) -> Strings:
    r"""Return the texts in NFC, without a copy if they are so already. Invalid UTF-8 is kept.

    >>> text = np.frombuffer("α\u0301".encode(), np.uint8)
    >>> normalized(Ragged(text, np.array([0, 4]))).values.tobytes() == "\u03ac".encode()
    True
    """
    text, spans = texts.values, _unstable_spans(texts)
    if not len(spans):
        return texts
    # All runs are normalized in one call. A NUL, which none of them holds, ends each.
    runs, ends = joined(text, spans)
    before = np.insert(runs, ends[1:], 0).tobytes()
    after = unicodedata.normalize("NFC", before.decode()).encode()
    if after == before:
        return texts
    source = np.concatenate([text, np.frombuffer(after, np.uint8)])
    stops = len(text) + np.flatnonzero(source[len(text) :] == 0)
    starts = np.append(len(text), stops[:-1] + 1)
    # The result takes in turn the text up to a run, and that run's normal form.
    edges = np.c_[spans[:, 0], starts, stops, spans[:, 1]]
    values = joined(source, np.r_[0, edges.ravel(), len(text)].reshape(-1, 2)).values
    growth = offsets_of(stops - starts) - ends
    return Ragged(values, texts.offsets + growth[spans[:, 1].searchsorted(texts.offsets, "right")])


def _unstable_spans(texts: Strings) -> Int64s:
    text, room = read_only(texts.values), min(len(texts.values), _USUAL_SPANS)
    while True:
        spans = np.empty((room, 2), np.int64)
        room = find_unstable(*_tables(), text, texts.offsets, spans)
        if room <= len(spans):
            return spans[:room]


@cache
def _tables() -> tuple[UInt8s, UInt8s]:
    """Return the `kinds` and the `first_pairs` that `find_unstable` takes."""
    kinds, first_pairs = np.zeros(sys.maxunicode + 1, np.uint8), np.zeros((256, 256), np.uint8)
    characters, unstable = _characters(), set[str]()
    for character in characters:
        parts = unicodedata.normalize("NFD", character)
        if unicodedata.combining(character) or unicodedata.normalize("NFC", parts) != character:
            unstable.add(character)
        else:
            unstable.update(parts[1:])  # each of these can join what stands before it
    kinds[list(map(ord, characters))] = BASE
    for character in unstable:
        kinds[ord(character)] = UNSTABLE
        first_pairs[tuple(character.encode()[:2])] = 1
    return kinds, first_pairs


def _characters() -> list[str]:
    lines = Path(__file__).with_name("nfc_characters.txt").read_text("ascii").splitlines()
    runs = [run.split("-") for line in lines if line[0] != "#" for run in line.split()]
    return [chr(c) for run in runs for c in range(int(run[0], 16), int(run[-1], 16) + 1)]
