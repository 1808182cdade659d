"""Fold the spellings of a word into one, so that a lexicon's entry matches them all."""

import unicodedata
from functools import cache

import numpy as np

from bpe_fast.arrays import Int64s, UInt32s
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.markers import small_letters

DIACRITICS = range(0x300, 0x370)
_SAME_LETTERS = {"v": "u", "j": "i", "ſ": "s", "ς": "σ"}


def folded(words: list[str]) -> list[str]:
    """Return each word in small letters, without diacritics, and with u for v and i for j.

    No word may have a space in it.

    >>> folded(["Jūstitiaque", "Ὁδός", "vi\\u0304s"])
    ['iustitiaque', 'οδοσ', 'uis']
    """
    plain, _ = folded_characters(unicode.code_points_of(" ".join(words)))
    return unicode.text_of(plain).split(" ") if words else []


def folded_characters(characters: UInt32s) -> tuple[UInt32s, Int64s]:
    """Return a text's characters as `folded` makes them, and the place that each of those had."""
    is_kept = (characters < DIACRITICS.start) | (characters >= DIACRITICS.stop)
    if is_kept.all():
        return _plain_letters().take(characters), np.arange(len(characters))
    return _plain_letters().take(characters[is_kept]), np.flatnonzero(is_kept)


@cache
def _plain_letters() -> UInt32s:
    """Return the code point to which `folded` takes each one. It follows Unicode 3.2 for good."""
    table = np.arange(len(unicode.is_letter()), dtype=np.uint32)
    for code_point in np.flatnonzero(unicode.is_letter()[:0x2000]).tolist():
        base, *marks = list(unicodedata.ucd_3_2_0.normalize("NFD", chr(code_point)))
        if all(ord(mark) in DIACRITICS for mark in marks):
            small = small_letters().get(base, base)
            table[code_point] = ord(_SAME_LETTERS.get(small, small))
    return table
