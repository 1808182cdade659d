"""Choose the tokens from which Unigram's training starts: the pieces' most frequent substrings."""

from functools import partial

import numpy as np

from bpe_fast.arrays import (
    Counted,
    Int64s,
    Ragged,
    Strings,
    UInt8s,
    as_pieces,
    offsets_of,
    padded,
    ranges,
    zeros,
)
from bpe_fast.errors import InputError
from bpe_fast.kernels.unigram.substrings import (
    COUNT,
    END,
    START,
    Characters,
    Tallies,
    extend_groups,
)
from bpe_fast.models.unigram.lattices import add_counts
from bpe_fast.models.unigram.scores import are_greatest
from bpe_fast.options import Options
from bpe_fast.parallel import interruptible
from bpe_fast.streaming.counting import TOO_MANY_PIECES
from bpe_fast.streaming.piece_table import PieceTable

MOST_CHARACTERS = 16  # as in SentencePiece
_SEEDS_A_TOKEN = 7  # fewer leave out useful tokens, and more fit rare words at the cost of new ones


def seeds_for(pieces: Counted[UInt8s], n_tokens: int, options: Options) -> Counted[UInt8s]:
    """Return the 256 bytes and the seeds for `n_tokens` more tokens, with their counts.

    A substring that occurs once is a seed only if there would otherwise be too few. Training would
    spell rare words in such long seeds, and never learn the parts that new words need.
    """
    least, n_most = max(1, options.min_frequency), _SEEDS_A_TOKEN * n_tokens
    chosen = _frequent_substrings(pieces, n_most, max(2, least), options.max_token_length)
    if len(chosen) < n_tokens:
        chosen = _frequent_substrings(pieces, n_tokens, least, options.max_token_length)
    return _after_the_bytes(pieces, *chosen.T)


def _frequent_substrings(
    pieces: Counted[UInt8s], n_most: int, min_count: int, max_bytes: int | None
) -> Int64s:
    """Return the `n_most` most frequent substrings, as rows of a first start, a stop and a count.

    A substring has whole characters, up to `MOST_CHARACTERS`, and from 2 to `max_bytes` bytes. Of
    equally frequent ones, those of fewer characters come first, and then those that occur first.
    No substring is more frequent than its prefix, so only those chosen so far need be extended.
    """
    text, byte_at = _characters(pieces)
    places, new_places = np.arange(len(byte_at), dtype=np.uint32), np.zeros(len(byte_at), np.uint32)
    n_kinds = int(text.numbers.max(initial=END)) + 1
    sizes, counts = np.zeros((2, n_kinds), np.int64)
    tallies = Tallies(sizes, counts, np.empty(n_kinds + 1, np.uint32), np.empty_like(places))
    groups, room = np.array([[0, len(places), 0]]), zeros((len(places), 3), np.int64)
    chosen = np.zeros((0, 3), np.int64)
    for length in range(MOST_CHARACTERS if n_most else 0):
        arguments = text, length, min_count, groups, places, tallies, room, new_places
        groups = room[: interruptible(len(places), partial(extend_groups, *arguments))]
        places, new_places = new_places, places
        firsts = places[groups[:, START]]
        starts, stops = byte_at[firsts], byte_at[firsts + length + 1]
        fits = stops - starts <= (max_bytes or np.inf)
        new = np.column_stack([starts, stops, groups[:, COUNT]])
        new = new.compress(fits & (stops - starts > 1), axis=0)
        chosen = np.concatenate([chosen, new.take(new[:, START].argsort(), axis=0)])
        chosen = chosen.compress(are_greatest(chosen[:, COUNT], n_most), axis=0)
        if len(chosen) == n_most:
            min_count = int(chosen[:, COUNT].min()) + 1
        groups = groups.compress(fits & (groups[:, COUNT] >= min_count), axis=0)
    return chosen.take(np.argsort(-chosen[:, COUNT], kind="stable"), axis=0)


def _after_the_bytes(
    pieces: Counted[UInt8s], starts: Int64s, stops: Int64s, counts: Int64s
) -> Counted[UInt8s]:
    """Return the 256 bytes and then some stretches of the pieces' bytes, with their counts."""
    values, offsets = pieces.rows
    byte_counts, own = np.zeros(256, np.int64), offsets_of(stops - starts)
    add_counts(Ragged(values[: offsets[-1]], offsets), pieces.counts, byte_counts)
    text = padded(np.append(np.arange(256, dtype=np.uint8), values[ranges(starts, stops - starts)]))
    tokens = Ragged(text, np.append(np.arange(256), 256 + own))
    return Counted(tokens, np.append(byte_counts, counts))


def _characters(pieces: Counted[UInt8s]) -> tuple[Characters, Int64s]:
    """Return the pieces as numbered characters, and the byte at which each of those starts.

    A character is a byte with the UTF-8 continuation bytes that follow it in its piece.
    """
    values, offsets = pieces.rows
    starts_character = values[: offsets[-1] + 1] & 0xC0 != 0x80
    starts_character[offsets] = True
    characters: Strings = Ragged(values, np.flatnonzero(starts_character))
    if len(characters.offsets) + len(offsets) >= 1 << 32:
        raise InputError(TOO_MANY_PIECES)
    firsts = characters.offsets.searchsorted(offsets)
    numbers = np.insert(PieceTable().add(as_pieces(characters)) + 1, firsts[1:], END)
    weights = np.repeat(pieces.counts, np.diff(firsts) + 1)
    return Characters(numbers, weights), np.insert(characters.offsets[:-1], firsts[1:], offsets[1:])
