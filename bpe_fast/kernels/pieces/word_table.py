"""Look words up in a lexicon. A text is here an array of code points, with a space after each word.

Unlike the table of pieces, this one is filled once and then only read, so threads may share it.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int64s, UInt32s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import GOLDEN_RATIO, mix, signed, unsigned
from bpe_fast.kernels.slots import next_likely, occupy

SPACE = ord(" ")
UNLISTED = -1


class WordTable(NamedTuple):
    """A hash table of words, which are numbered from 0.

    Attributes:
        slots: As `kernels/slots.py` describes, where a word's entry is its number + 1. All of the
            array is used.
        characters: The words as a text.
        starts: Where each word starts in `characters`.
    """

    slots: UInt32s
    characters: UInt32s
    starts: Int64s


@kernel
def enter_words(table: WordTable, firsts: Int64s) -> None:
    """Fill a table's empty slots, and set `firsts[n]` to the first word that equals word n."""
    for number, start in enumerate(table.starts):
        digest = _hash(table.characters, start)
        firsts[number] = _find(table, table.characters, start, digest)
        if firsts[number] == UNLISTED:
            firsts[number] = number
            occupy(table.slots, len(table.slots) - 1, digest, number + 1)


@kernel
def find_words(table: WordTable, characters: UInt32s, starts: Int64s, numbers: Int64s) -> None:
    """Set `numbers[i]` to the number of the word at `characters[starts[i]]`, or to UNLISTED."""
    for word, start in enumerate(starts):
        numbers[word] = _find(table, characters, start, _hash(characters, start))


@inline
def _hash(characters: UInt32s, place: int) -> int:
    digest = unsigned(1)
    while characters[place] != SPACE:
        digest = mix(digest ^ unsigned(characters[place]), GOLDEN_RATIO)
        place += 1
    return signed(digest) & 0xFFFFFFFF


@inline
def _find(table: WordTable, characters: UInt32s, start: int, digest: int) -> int:
    mask = len(table.slots) - 1
    slot = next_likely(table.slots, mask, digest, digest)
    while table.slots[slot]:
        number = (table.slots[slot] & mask) - 1
        if _are_equal(characters, start, table.characters, table.starts[number]):
            return number
        slot = next_likely(table.slots, mask, slot + 1, digest)
    return UNLISTED


@inline
def _are_equal(text: UInt32s, place: int, other: UInt32s, other_place: int) -> bool:
    """Return whether the same word starts at these places of two texts."""
    while text[place] == other[other_place] and text[place] != SPACE:
        place, other_place = place + 1, other_place + 1
    return text[place] == other[other_place]
