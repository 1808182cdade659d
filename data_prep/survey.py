"""One pass over all the text: which letters it has, and a sample of its word 8-grams.

Words are runs of letters and digits, without regard to case or accents, since editions differ in
those. The sample is the 8-grams whose hash is low, so an 8-gram is in it everywhere or nowhere.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from data_prep.spool import Array, Spooled

_STRETCH_BYTES = 1 << 20
_BYTES_SAMPLED = 1 << 24  # the sample is about as large as all 8-grams of so much text
_FEW = 30  # sampled 8-grams, with fewer of which a document counts as short
_MULTIPLIERS = np.random.default_rng(0).integers(1 << 62, 1 << 63, 8, np.uint64) * 2 + 1
_ACCENT = 255  # its fold; 0 is that of everything between words


class Survey(NamedTuple):
    letters: Counter[str]  # by script
    ngrams: Array  # hashes, sorted
    rows: Array  # [ngram] the document in which it occurs, rising among equal hashes
    lowest: Array  # a short document may have none in the sample: this is its lowest hash,
    short_rows: Array  # which two documents have in common as often as they share 8-grams


def survey(documents: Spooled) -> Survey:
    work = partial(_survey_stretch, min(_BYTES_SAMPLED / documents.sizes.sum(), 1))
    letters: Counter[str] = Counter()
    samples = []
    with ThreadPoolExecutor(2) as pool:  # more would only wait for the GIL
        for batch in documents.batches():
            for found, *sample in pool.map(work, _stretches(*batch)):
                letters += found
                samples.append(sample)
    ngrams, rows, lowest, short_rows = map(np.concatenate, zip(*samples, strict=True))
    order = np.argsort(ngrams, kind="stable")
    return Survey(letters, ngrams[order], rows[order], lowest, short_rows)


def _stretches(first_row: int, texts: bytes, bounds: Array) -> Iterator[tuple[Array, Array, int]]:
    """Bytes of whole characters, where in them further documents start, and the first one's row."""
    data, start = np.frombuffer(texts, np.uint8), 0
    while start < len(data):
        stop = min(start + _STRETCH_BYTES, len(data))
        first, last = np.searchsorted(bounds, [start, stop], side="right") - 1
        stop = bounds[last] if last > first else stop  # cut only a document that is too long
        while stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop += 1
        yield data[start:stop], bounds[first + 1 : last] - start, first_row + int(first)
        start = stop


def _survey_stretch(share: float, stretch: tuple[Array, Array, int]) -> Survey:
    data, inner_starts, first_row = stretch
    letters, folded, ends = _fold(
        [str(part.data, "utf-8") for part in np.split(data, inner_starts)]
    )
    hashes, starts = _words(folded)
    for width, multiplier in zip((1, 2, 4), _MULTIPLIERS[3:], strict=False):
        hashes = _stir(hashes[:-width] * multiplier + hashes[width:])
    word_bounds = np.searchsorted(starts, [0, *ends])
    rows = np.repeat(first_row + np.arange(len(ends), dtype=np.uint32), np.diff(word_bounds))
    is_within = rows[:-7] == rows[7:]
    hashes, rows = hashes[is_within], rows[7:][is_within]
    is_sampled = hashes >> 32 <= int(share * 2**32)
    counts = np.maximum(np.diff(word_bounds) - 7, 0)
    firsts, is_short = (np.cumsum(counts) - counts)[counts > 0], counts[counts > 0] * share < _FEW
    lowest = np.minimum.reduceat(hashes, firsts)[is_short]
    return Survey(letters, hashes[is_sampled], rows[is_sampled], lowest, rows[firsts[is_short]])


def _fold(texts: list[str]) -> tuple[Counter[str], Array, Array]:
    """The letters by script, a byte for each character but accents, and where each text ends."""
    code_points = np.frombuffer(" ".join(texts).encode("utf-32-le"), np.uint32).astype(np.intp)
    counts = np.bincount(code_points)
    letters: Counter[str] = Counter()
    folds = np.zeros(len(counts), np.uint8)
    for code_point in np.flatnonzero(counts).tolist():
        folds[code_point], script = _classify(chr(code_point))
        if script:
            letters[script] += int(counts[code_point])
    folded, ends = folds.take(code_points), np.cumsum([len(text) + 1 for text in texts])
    accents = np.flatnonzero(folded == _ACCENT)
    return letters, np.delete(folded, accents), ends - np.searchsorted(accents, ends)


@cache
def _classify(character: str) -> tuple[int, str | None]:
    """A byte that stands for the character in words, and its script if it is a letter."""
    category = unicodedata.category(character)
    if unicodedata.combining(character):
        return _ACCENT, None
    if category[0] not in "LMN" or category == "Lm":
        return 0, None
    base = unicodedata.normalize("NFD", character.casefold())[0]
    script = unicodedata.name(character, "unnamed").split()[0] if category[0] == "L" else None
    return ord(base) % 254 + 1, script and script.replace("CJK", "HAN").capitalize()


def _words(folded: Array) -> tuple[Array, Array]:
    """Each word's hash, from its length and its first and last 8 letters, and its start."""
    padded = np.concatenate([np.zeros(1, np.uint8), folded, np.zeros(8, np.uint8)])
    in_word = padded != 0
    starts, stops = (np.flatnonzero(in_word[1:] != in_word[:-1]) + 1).reshape(-1, 2).T
    eights = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)  # [i] the 8 letters from i on
    lengths = (stops - starts).astype(np.uint64)
    surplus = 64 - 8 * np.minimum(lengths, 8)
    first, last = (
        eights[places] << surplus >> surplus for places in (starts, np.maximum(starts, stops - 8))
    )
    return _stir(_stir(first * _MULTIPLIERS[0] + lengths) + last * _MULTIPLIERS[1]), starts - 1


def _stir(hashes: Array) -> Array:
    return (hashes ^ hashes >> 32) * _MULTIPLIERS[2]


def held_out_overlap(found: Survey, is_train: Array, is_held_out: Array) -> float | None:
    """The share of held-out 8-grams that occur in training, or None if there are none."""
    distinct = np.cumsum(np.diff(found.ngrams, prepend=found.ngrams[:1]) != 0)
    in_training = np.zeros(len(distinct), bool)
    in_training[distinct[is_train[found.rows]]] = True
    held_out = distinct[is_held_out[found.rows]]
    return float(in_training[held_out].mean()) if len(held_out) else None
