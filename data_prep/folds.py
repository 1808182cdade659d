"""Fold a text: remove differences of case, accents, u and v, or white space.

A fold never deletes a letter, and never joins or parts words. So a text has as many words after it
as before, and losses on the two can be compared word for word.
"""

import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import regex

from bpe_fast.arrays import UInt32s
from data_prep.settings import checked_folds
from data_prep.stretches import code_points

LINE_BREAKS = "\n\v\f\r\x85\u2028\u2029"
SPACES = "\t \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

# The combining marks of Latin and Greek. The vowel signs of other scripts are not among them.
_MARKS = "\u0300-\u0362\u1dc0-\u1dc9"
_MARK = re.compile(f"[{_MARKS}]")
_LETTER_WITH_MARKS = re.compile(f"[^{_MARKS}][{_MARKS}]+")
# An elision mark counts as a letter, and an editor's bracket does not end a word.
_INSIDE_A_WORD = r"[\p{M}\[\]()⟨⟩⟦⟧]{0,9}"
_FINAL_CAPITAL_SIGMA = regex.compile(rf"Σ(?<=\p{{L}}{_INSIDE_A_WORD}.)(?!{_INSIDE_A_WORD}\p{{L}})")
_RUN_OF_WHITE_SPACE = re.compile("[ \n][ \n]+")
_AS_VOWELS = str.maketrans("vjVJ", "uiUI")
_END_OF_CASED_SCRIPTS = 0x1F000
_CHARACTERS_AT_ONCE = 1 << 16


def folded_form(text: str, fold: Sequence[str]) -> str:
    """Return a text as a corpus with these folds stores it.

    A corpus is folded after it is normalised, so apply `canonical_form` first.

    Args:
        text: Any text. If it is in Unicode's NFC form, so is the result.
        fold: Any of `case`, `accents`, `uv`, `whitespace` and `newlines`, as for `Settings`.

    Returns:
        The folded text, which has the same number of words.

    Example:
        >>> import data_prep
        >>> data_prep.folded_form("Jūlius  vēnit: Ὁ ΛΟΓΟΣ", ["case", "accents", "uv", "whitespace"])
        'iulius uenit: ο λογος'
    """
    if not (folds := checked_folds(fold)):
        return text
    if "case" in folds and "Σ" in text:
        text = _FINAL_CAPITAL_SIGMA.sub("ς", text)
    if _MARK.search(text):
        text = _LETTER_WITH_MARKS.sub(lambda letter: _folded_letter(letter[0], folds), text)
    text = _translated(text, _table(folds))
    if "whitespace" in folds:
        text = _RUN_OF_WHITE_SPACE.sub(lambda run: "\n" if "\n" in run[0] else " ", text)
        text = text.strip(" \n") or text  # no document may become empty
    return text


def has_diacritic(character: str) -> bool:
    """Return whether a character is a mark that `accents` removes, or a letter with one."""
    return bool(_MARK.match(character)) or _folded_letter(character, ("accents",)) != character


@lru_cache(1 << 14)
def _folded_letter(letter: str, folds: tuple[str, ...]) -> str:
    """Fold one character together with the combining marks that follow it."""
    folded = letter.replace("İ", "I").lower() if "case" in folds else letter
    parts = plain = unicodedata.normalize("NFD", folded)
    if parts[0].isalpha() and unicodedata.name(parts[0], "").startswith(("LATIN", "GREEK")):
        plain = plain[0] if "accents" in folds else plain
        plain = plain.translate(_AS_VOWELS) if "uv" in folds else plain
    if plain == parts and folded == letter:
        return letter
    # A mark may have a composed form only with the new letter, as a macron has with u but not v.
    is_composed = len(letter) == 1 or unicodedata.is_normalized("NFC", letter)
    return unicodedata.normalize("NFC", plain) if is_composed else plain


@cache
def _table(folds: tuple[str, ...]) -> UInt32s:
    """Return the code point to which the folds take each code point that stands without marks."""
    table = np.arange(sys.maxunicode + 1, dtype=np.uint32)
    for character in map(chr, range(_END_OF_CASED_SCRIPTS)):
        if character.islower() or character.istitle():
            table[ord(character)] = ord(_folded_letter(character, folds))
    if "whitespace" in folds:
        table[code_points(SPACES)], table[code_points(LINE_BREAKS)] = ord(" "), ord("\n")
    if "newlines" in folds:
        table[code_points(LINE_BREAKS)] = ord(" ")
    return table


def _translated(text: str, table: UInt32s) -> str:
    """Do as `str.translate` does, but many times as fast on text that is not ASCII."""
    starts = range(0, len(text), _CHARACTERS_AT_ONCE)
    parts = (table.take(code_points(text[start : start + _CHARACTERS_AT_ONCE])) for start in starts)
    return "".join([str(part.data, "utf-32-le") for part in parts])
