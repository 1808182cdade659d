"""Reversible markers, with which `λόγος`, ` λόγος` and `Λόγος` share the token ` λόγος`.

Markers are bytes that UTF-8 never uses, and they form a piece of their own before the word. With
"space", every word starts with a space, and NO_SPACE says that the text had none. With "capital",
a word starts with a small letter, and CAPITAL says that the text had a capital. Where raw input
holds one of these bytes or ESCAPE, that byte is escaped. The module `boundaries` has the third
kind, "boundary", which takes the place of "space".
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from bpe_fast.arrays import Int8s, Json, Ragged, Strings, UInt8s, offsets_of, padded
from bpe_fast.errors import InputError
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.steps import Parts, Step, characters_at, cut_in_two

KINDS = ("space", "boundary", "capital")
ESCAPE, NO_SPACE, CAPITAL = 0xFD, 0xFE, 0xFF
ESCAPE_SHIFT = 0x70  # takes those three to continuation bytes

_SPACE = ord(" ")
_NO_LETTER = 0xFFFF  # it stands for all later characters too, which start no word here
_MARKED = re.compile(
    rb"\xfd([\x8d-\x8f])|\xfe |\xff(?:\xfe |( ?))([\0-\x7f]|[\xc2-\xef][\x80-\xbf]{1,2})"
)


@dataclass(frozen=True)
class Markers(Step):
    """The refining step that puts markers before the words that need them.

    `kinds` holds some of `KINDS`. For "boundary" this step only escapes bytes.
    """

    kinds: tuple[str, ...]
    adds_bytes: ClassVar[bool] = True

    @classmethod
    def of(cls, kinds: Sequence[str]) -> "Markers":
        """Return the step for some of `KINDS`. Anything else raises `InputError`."""
        if isinstance(kinds, str) or not set(kinds) <= set(KINDS):
            raise InputError(f"markers must be some of {KINDS}, not {kinds!r}")
        if {"space", "boundary"} <= set(kinds):
            raise InputError("markers can have 'space' or 'boundary', but not both")
        return cls(tuple(kind for kind in KINDS if kind in kinds))

    def apply(self, pieces: Strings) -> Parts:
        text, offsets = _escaped(pieces)
        starts, stops = offsets[:-1], offsets[1:]
        has_space = text[starts] == _SPACE
        letters = starts + has_space
        first, size = characters_at(text, letters)
        first = first.clip(max=_NO_LETTER)
        is_word = unicode.is_letter()[first] & (letters + size <= stops)
        lacks_space = is_word & ~has_space & ("space" in self.kinds)
        small = _small_letter_bytes()
        is_capital = is_word & small[first, 0].astype(bool) & ("capital" in self.kinds)
        words = np.flatnonzero(is_capital)
        second, second_size = characters_at(text, (letters + size)[words])
        is_all_capitals = small[second.clip(max=_NO_LETTER), 0].astype(bool) & (
            (letters + size)[words] + second_size <= stops[words]
        )
        is_capital[words[is_all_capitals]] = False
        for byte in range(3):
            words = np.flatnonzero(is_capital & (size > byte))
            text[letters[words] + byte] = small[first[words], byte]

        marked = np.flatnonzero(is_capital | lacks_space)
        is_added = np.column_stack([is_capital[marked], lacks_space[marked], lacks_space[marked]])
        rows, columns = np.nonzero(is_added)
        text = np.insert(text, starts[marked][rows], np.array([CAPITAL, NO_SPACE, _SPACE])[columns])
        offsets = offsets + offsets_of(is_capital + 2 * lacks_space)
        return cut_in_two(
            Ragged(text, offsets), marked, offsets[marked] + is_added[:, :2].sum(axis=1)
        )

    def add_to_file(self, components: list[Json]) -> list[Json]:
        return [{"type": "BpeFastMarkers"}, *components]

    def options(self) -> Iterable[tuple[str, Any]]:
        return [("markers", self.kinds)]

    def restore(self, joined: bytes) -> bytes:
        """Return the original text, given the joined bytes of tokens that hold markers.

        A marker that is out of place, as a language model may generate one, is left in.
        """
        return _MARKED.sub(_unmarked, joined)

    def readable(self, token: bytes) -> bytes:
        """Return a token's bytes with ⇧ in place of CAPITAL and ⌫ in place of NO_SPACE."""
        return token.replace(bytes([CAPITAL]), "⇧".encode()).replace(
            bytes([NO_SPACE]), "⌫".encode()
        )

    def added_bytes(self, token_bytes: UInt8s) -> Int8s:
        """Return, for each byte of `token_bytes`, how many bytes `restore` removes because of it.

        `token_bytes` is some tokens laid end to end. CAPITAL and ESCAPE count 1. NO_SPACE counts 2:
        itself, and the space that was added after it. With "boundary" that byte is a boundary
        marker, and counts 1. Any other byte counts 0.
        """
        has_space = (token_bytes == NO_SPACE) & ("boundary" not in self.kinds)
        return (token_bytes >= ESCAPE).astype(np.int8) + has_space


def _escaped(pieces: Strings) -> Strings:
    """Return a padded copy of the pieces, with any byte that looks like a marker escaped.

    Such a byte becomes two: ESCAPE, and its own value less ESCAPE_SHIFT.
    """
    text, offsets = padded(pieces.values[: pieces.offsets[-1]]), pieces.offsets
    if text.max() < ESCAPE:
        return Ragged(text, offsets)
    places = np.flatnonzero(text >= ESCAPE)
    text[places] -= ESCAPE_SHIFT
    return Ragged(np.insert(text, places, ESCAPE), offsets + np.searchsorted(places, offsets))


def _unmarked(match: re.Match[bytes]) -> bytes:
    escaped, space, letter = match.groups(b"")
    if escaped:
        return bytes([escaped[0] + ESCAPE_SHIFT])
    size = 1 + (letter >= b"\xc0") + (letter >= b"\xe0")  # stray bytes may follow the letter
    return space + _capitals().get(letter[:size], letter[:size]) + letter[size:]


@cache
def small_letters() -> dict[str, str]:
    """Return the small letter of each capital that a marker can stand for.

    The pairs are those of Unicode 3.2, so that they never change. Both letters of a pair are
    equally long in UTF-8, and each leads back to the other.
    """
    old = unicodedata.ucd_3_2_0
    capitals = [c for c in map(chr, range(0x2000)) if old.category(c) in ("Lu", "Lt")]
    return {
        capital: small
        for capital in capitals
        if len(small := capital.lower()) == 1
        and old.category(small) == "Ll"
        and small.title() == capital
        and len(small.encode()) == len(capital.encode())
    }


@cache
def _capitals() -> dict[bytes, bytes]:
    return {small.encode(): capital.encode() for capital, small in small_letters().items()}


@cache
def _small_letter_bytes() -> UInt8s:
    """Return a (65536, 3) table of the UTF-8 of each capital's small letter, by code point.

    Rows are filled up with zeros, and are all zeros for a character that is not in `small_letters`.
    """
    table = np.zeros((1 << 16, 3), np.uint8)
    for capital, small in small_letters().items():
        table[ord(capital)] = list(small.encode().ljust(3, b"\0"))
    return table
