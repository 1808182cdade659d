"""Find where a lexicon cuts the words of a text, with little work in Python for each word."""

from itertools import repeat

import numpy as np

from bpe_fast.arrays import Int64s, Ragged, UInt32s, offsets_of, power_of_two, ranges
from bpe_fast.kernels.pieces.word_table import SPACE, UNLISTED, WordTable, enter_words, find_words
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.folding import folded_characters
from bpe_fast.pretokenization.word_arrays import CutRows, only, words_at


class CutIndex:
    """The entries of a lexicon, by their folded words.

    A word gets the cuts on which all the entries agree that fold as it does. If they dispute some,
    it also gets those of any entry that is spelled exactly as it is.
    """

    def __init__(self, words: list[str], lengths: Int64s, cuts: CutRows) -> None:
        self._cuts = cuts
        plain, starts, folded_cuts = _folded_entries(words, lengths, cuts)
        self._table = WordTable(
            np.zeros(power_of_two(4 * len(words) + 1), np.uint32), plain, starts
        )
        # Of the entries that fold alike, the first stands for all, with the cuts that they share.
        groups = np.empty(len(words), np.int64)
        enter_words(self._table, groups)
        self._agreed = _shared(folded_cuts, groups)
        has_more = np.diff(cuts.offsets) > np.diff(self._agreed.offsets)[groups]
        self._with_more_cuts = {words[i]: i for i in np.flatnonzero(has_more).tolist()}
        self._is_disputed = np.bincount(groups[has_more], minlength=len(words)) > 0

    def places_in(self, characters: UInt32s, firsts: Int64s) -> Int64s:
        """Return where to cut a text of words and spaces, given where its words start."""
        plain, kept = folded_characters(characters)
        starts = kept.searchsorted(firsts) if len(kept) < len(characters) else firsts
        entries = np.empty(len(starts), np.int64)
        find_words(self._table, plain, starts, entries)
        listed = np.flatnonzero(entries != UNLISTED)
        entries = entries[listed]
        agreed = kept[_placed(self._agreed, entries, starts[listed])]
        if not len(disputed := firsts[listed[self._is_disputed[entries]]]):
            return agreed
        own = _numbers_in(self._with_more_cuts, words_at(characters, disputed))
        return np.union1d(agreed, _placed(self._cuts, own[own >= 0], disputed[own >= 0]))


def _folded_entries(
    words: list[str], lengths: Int64s, cuts: CutRows
) -> tuple[UInt32s, Int64s, CutRows]:
    """Return the folded words with a space after each, where they start, and their cuts.

    A cut before a diacritic is lost.
    """
    starts = offsets_of(lengths + 1)
    characters = unicode.code_points_of(" ".join([*words, ""]))
    characters = np.where(characters == SPACE, 0, characters)  # such an entry matches no word
    characters[starts[1:] - 1] = SPACE
    plain, kept = folded_characters(characters)
    if len(plain) == len(characters):
        return plain, starts[:-1], cuts
    n_cuts, new_starts = np.diff(cuts.offsets), kept.searchsorted(starts[:-1])
    old_places = np.repeat(starts[:-1], n_cuts) + cuts.values
    places = kept.searchsorted(old_places)
    moved = places - np.repeat(new_starts, n_cuts)
    is_left = (kept[places] == old_places) & (moved > 0)
    return plain, new_starts, only(Ragged(moved, cuts.offsets), is_left)


def _shared(cuts: CutRows, groups: Int64s) -> CutRows:
    """Return a row g with the cuts that all the rows have whose entry in `groups` is g."""
    width, sizes = cuts.values.max(initial=0) + 1, np.bincount(groups, minlength=len(groups))
    pairs = np.repeat(groups, np.diff(cuts.offsets)) * width + cuts.values
    distinct, counts = np.unique(pairs, return_counts=True)
    owners, positions = np.divmod(distinct[counts == sizes[distinct // width]], width)
    return Ragged(positions, offsets_of(np.bincount(owners, minlength=len(groups))))


def _placed(cuts: CutRows, rows: Int64s, starts: Int64s) -> Int64s:
    """Return the cuts of some rows as places in a text, where their words have these starts."""
    n_cuts = cuts.offsets[rows + 1] - cuts.offsets[rows]
    return cuts.values[ranges(cuts.offsets[rows], n_cuts)] + np.repeat(starts, n_cuts)


def _numbers_in(numbers: dict[str, int], words: list[str]) -> Int64s:
    """Return the number of each word, or -1 if it has none."""
    return np.fromiter(map(numbers.get, words, repeat(-1)), np.int64, len(words))
