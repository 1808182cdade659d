"""Hold words as an array of code points with a space after each, and their cuts as rows."""

import numpy as np

from bpe_fast.arrays import Bools, Int64s, Ragged, UInt32s, offsets_of, ranges
from bpe_fast.pretokenization import unicode

type CutRows = Ragged[Int64s, Int64s]  # for each of some words, rising positions inside it


def words_at(characters: UInt32s, starts: Int64s) -> list[str]:
    """Return the words with these starts, in a text in which a space follows each word."""
    spaces = np.flatnonzero(characters == ord(" "))
    lengths = spaces[spaces.searchsorted(starts)] + 1 - starts
    return unicode.text_of(characters[ranges(starts, lengths)]).split(" ")[:-1]


def only(cuts: CutRows, is_kept: Bools) -> CutRows:
    """Return the same rows with only some of their cuts."""
    return Ragged(cuts.values[is_kept], offsets_of(is_kept)[cuts.offsets])
