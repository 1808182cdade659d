"""Boundary markers (arXiv 2608.08847), with which a token can tell an ending from a middle.

With ¦ for BOUNDARY, `Arma, cano (2)` becomes `⇧¦arma¦ ,¦ ¦cano¦ ¦( 2 )`. A word has a marker on
both sides. A single space between two words, numbers or signs is dropped, and a number or sign
gets a marker on the side where that happened. So two markers that touch stand for one space, and
a lone one stands for nothing. Any other white space stays as it is. The marker of a capital is in
its word's piece, so a frequent name can become one token.
"""

from dataclasses import dataclass

import numpy as np

from bpe_fast.arrays import Bools, Ids, Int64s, Json, Ragged, Strings, padded
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.markers import CAPITAL, NO_SPACE
from bpe_fast.pretokenization.steps import Parts, Step, characters_at

BOUNDARY = NO_SPACE  # the two never go together, so they share a byte and its escaping

_SPACE = ord(" ")
_MARKER, _CAPITAL = bytes([BOUNDARY]), bytes([CAPITAL])


def pattern_around(word: str) -> str:
    """Return the pattern that `Boundaries` needs, given a pattern for one word.

    It cuts where "words" does, but for the spaces. A step sees each match alone, so the pattern
    puts each space that is to be dropped into the match of every number or sign beside it. Any
    other white space is a match of its own. No two words touch, as their markers then would.
    """
    space, other = r"(?:(?<=\S) )?", r"(?:\p{N}+|[^\s\p{L}\p{N}]+)"
    return rf"{space}(?:{word})+|{space}{other}(?: {other})*(?: (?=\p{{L}}))?|\s+"


@dataclass(frozen=True)
class Boundaries(Step):
    """The last refining step of a pre-tokenizer whose pattern comes from `pattern_around`.

    It puts the markers around all the parts of a match together, and not between them. `Markers`
    must have come first, to escape bytes that look like markers and to take out any capitals.
    """

    adds_bytes = True

    def apply(self, pieces: Strings) -> Parts:
        return self.apply_to_groups(Ragged(pieces, np.arange(len(pieces.offsets))))

    def apply_to_groups(self, matches: Parts) -> Parts:
        (text, cuts), groups = matches
        edges = cuts[groups]
        has_capital = text[edges[:-1]] == CAPITAL
        starts, stops = edges[:-1] + has_capital, edges[1:]
        cuts = np.delete(cuts, groups[:-1][has_capital] + 1)
        has_space = text[starts] == _SPACE
        first, size = characters_at(text, starts + has_space)
        first[starts + has_space + size > stops] = 0  # that character lies beyond the match
        is_word = unicode.is_letter()[first]
        is_white = unicode.is_space()[first] | (starts + has_space == stops)

        marked = text[: edges[-1]].copy()
        is_dropped = (marked == _SPACE) & np.repeat(~is_white, np.diff(edges))
        marked[is_dropped] = BOUNDARY
        is_dropped[starts[has_space]] = is_dropped[stops[~is_white] - 1] = False
        inner = np.flatnonzero(is_dropped)  # such a space needs a marker for each of its sides
        cuts = np.insert(cuts, cuts.searchsorted(inner + 1), inner + 1)

        before_cut, after_cut = stops[is_word], np.append(starts[is_word & ~has_space], inner + 1)
        marked = np.insert(marked, np.append(before_cut, after_cut), BOUNDARY)
        moved = cuts + before_cut.searchsorted(cuts, "right") + _n_below(after_cut, cuts)
        return Ragged(Ragged(padded(marked), moved), cuts.searchsorted(edges))

    def add_to_file(self, components: list[Json]) -> list[Json]:
        return components  # `Markers` has seen to it that other libraries refuse the file

    def restore(self, joined: bytes) -> bytes:
        spaced = joined.replace(_MARKER + _CAPITAL + _MARKER, b" " + _CAPITAL)
        return spaced.replace(2 * _MARKER, b" ").replace(_MARKER, b"")

    def readable(self, token: bytes) -> bytes:
        return token.replace(_MARKER, "¦".encode())

    def follows_dropped_space(self, tokens: Strings, ids: Ids) -> Bools:
        text, offsets = tokens
        opens, closes = text[offsets[:-1]] >= BOUNDARY, text[offsets[1:] - 1] == BOUNDARY
        follows = np.zeros(len(ids), bool)
        follows[1:] = closes[ids[:-1]] & opens[ids[1:]]
        return follows


def _n_below(values: Int64s, limits: Int64s) -> Int64s:
    return np.sort(values).searchsorted(limits)
