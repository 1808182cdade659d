"""Hold a tokenizer's merges in the tables in which the encoding kernels look them up.

The kernels read a piece as *symbols*: its bytes or, with word units, the numbers of its bytes and
words. Most merges in a script other than Latin only put a character together again, so they start
from a whole character wherever that cannot change the result.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int32s, Integers, UInt32s
from bpe_fast.kernels.encoding.perfect_hash import NO_TOKEN, PerfectHash, find
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import signed, unsigned
from bpe_fast.kernels.pair_table import pair_key

OTHER = 255  # stands for any symbol that is not a byte, as UTF-8 has no use for it

_LONGER_THAN_ANY_PIECE = 1 << 31


class MergeTables(NamedTuple):
    """A BPE vocabulary, laid out for encoding. The merge that makes the lowest token goes first.

    Attributes:
        pairs: The token that each merge makes, by the `pair_key` of the two that it joins.
        byte_pairs: The same for two bytes, at `left << 8 | right`, with NO_TOKEN for no merge.
        characters: The token of a character that is not ASCII, by its bytes as a little-endian
            number. Such a token is what those bytes alone encode to.
        first_split: At `left << 8 | right`, the first merge that can join two such bytes while one
            of them belongs to a character that is not yet whole, or NO_TOKEN. If a space is merged
            with 0xCE before 0xCE is with 0xBB, then " λ" must not start from the token "λ".
        lengths: The length of each token in symbols.
        ids: For each token, the id that users see. A token with a negative id is left out of the
            output.
    """

    pairs: PerfectHash
    byte_pairs: UInt32s
    characters: PerfectHash
    first_split: UInt32s
    lengths: UInt32s
    ids: Int32s


@inline
def merged(merges: MergeTables, left: int, right: int) -> int:
    """Return the token that a pair is merged into, or NO_TOKEN if no merge joins it."""
    return find(merges.pairs, pair_key(left, right))


@inline
def _byte_at(symbols: Integers, position: int) -> int:
    return min(signed(symbols[unsigned(position)]), OTHER)


@inline
def _whole_character(merges: MergeTables, symbols: Integers, start: int, size: int) -> int:
    """Return the token of the `size` bytes at `start`, or NO_TOKEN if they must stay apart.

    A character is sure to be put together if the merge that completes it comes before any that
    could take its first or its last byte away.
    """
    key = 0
    for offset in range(4):
        key |= _byte_at(symbols, start + offset) << 8 * offset
    token = find(merges.characters, key & (1 << 8 * size) - 1)
    left = _byte_at(symbols, max(start - 1, 0)) << 8 | key & 0xFF
    right = _byte_at(symbols, start + size - 1) << 8 | _byte_at(symbols, start + size)
    threat = min(merges.first_split[unsigned(left)], merges.first_split[unsigned(right)])
    return token if token < threat else NO_TOKEN


@kernel
def first_tokens(
    merges: MergeTables, symbols: Integers, start: int, stop: int, tokens: UInt32s, end: int
) -> int:
    """Write the tokens from which merging `symbols[start:stop]` starts to `tokens[end:]`.

    `symbols` is padded. The result is the index after the last token that was written.
    """
    while start < stop:
        token, size = signed(symbols[unsigned(start)]), 1
        if 0xC0 <= token < 0xF8:
            length = 2 + (token >= 0xE0) + (token >= 0xF0)
            whole = _whole_character(merges, symbols, start, length)
            if whole != NO_TOKEN and start + length <= stop:
                token, size = whole, length
        tokens[unsigned(end)] = token
        start, end = start + size, end + 1
    return end


@kernel
def outline(pairs: Int32s, lengths: UInt32s, heads: UInt32s, lasts: UInt32s) -> None:
    """Work out the length, the first four bytes and the last byte of each token that a merge makes.

    `pairs` is an (n, 2) array of the merges, which make the last n tokens. The other arrays come
    filled for the earlier tokens, and with zeros for those. `heads` are little-endian numbers.
    """
    first_merge, is_done = len(lengths) - len(pairs), False
    while not is_done:  # once, unless some merge uses a token that a later one makes
        is_done = True
        for token in range(first_merge, len(lengths)):
            left, right = pairs[token - first_merge, 0], pairs[token - first_merge, 1]
            if lengths[left] and lengths[right]:
                lengths[token] = min(lengths[left] + lengths[right], _LONGER_THAN_ANY_PIECE)
                lasts[token] = lasts[right]
                heads[token] = heads[left] | heads[right] << 8 * min(lengths[left], 4)
            else:
                is_done = False
