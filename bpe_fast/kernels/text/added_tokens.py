"""Find added tokens in text, by the rules of Hugging Face's `tokenizers`."""

from typing import NamedTuple

from bpe_fast.arrays import Int64s, UInt8s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.text.spans import character_at, character_before, next_pair

LSTRIP, RSTRIP, SINGLE_WORD, PASSED_OVER = 1, 2, 4, 8  # a token's flags
SPACE, WORD = 1, 2  # the kinds of character that those flags ask about

_NONE = -1


class TokenList(NamedTuple):
    """The tokens to look for, sorted by their bytes.

    Attributes:
        text: The tokens' bytes, end to end.
        offsets: Where each token starts in `text`, and where the last ends.
        flags: The flags of each token.
        terminators: What to report for each token.
        first_pairs: A (256, 256) array that marks the two bytes at which a token may start.
        kinds: The kind of each code point. It may be empty if no token's flags ask about that.
    """

    text: UInt8s
    offsets: Int64s
    flags: UInt8s
    terminators: Int64s
    first_pairs: UInt8s
    kinds: UInt8s


class Progress(NamedTuple):
    """How far a search has come in a text that has parts.

    Attributes:
        position: Where to search on.
        part: A part that starts no later than `position`.
        plain: Where the plain text starts that has not been reported yet.
        first_open: The part in which that text starts.
    """

    position: int = 0
    part: int = 0
    plain: int = 0
    first_open: int = 0


@inline
def _first_from(tokens: TokenList, low: int, high: int, depth: int, byte: int) -> int:
    """Return the first of the tokens from `low` to `high` with at least `byte` at `depth`."""
    if tokens.text[tokens.offsets[high - 1] + depth] < byte:
        return high
    while tokens.text[tokens.offsets[low] + depth] < byte:
        middle = (low + high) >> 1
        if tokens.text[tokens.offsets[middle] + depth] < byte:
            low = middle + 1
        else:
            low, high = low + 1, middle
    return low


@inline
def _longest(tokens: TokenList, text: UInt8s, start: int, limit: int) -> tuple[int, int]:
    """Return the longest token that `text[start:limit]` begins with, or _NONE, and its stop."""
    token, stop, low, high = _NONE, start, 0, len(tokens.flags)
    for depth in range(limit - start):  # the tokens from low to high go on beyond `depth` bytes
        byte = text[start + depth] + 0
        low, high = (
            _first_from(tokens, low, high, depth, byte),
            _first_from(tokens, low, high, depth, byte + 1),
        )
        if low < high and tokens.offsets[low + 1] - tokens.offsets[low] == depth + 1:
            token, stop, low = low, start + depth + 1, low + 1
        if low == high:
            break
    return token, stop


@inline
def _touches_word(kinds: UInt8s, text: UInt8s, start: int, stop: int, low: int, high: int) -> bool:
    """Return whether a word character adjoins `text[start:stop]` within `text[low:high]`."""
    if start > low and kinds[character_before(text, start, low)[0]] == WORD:
        return True
    return stop < high and kinds[character_at(text, stop, high)[0]] == WORD


@inline
def _before_spaces(kinds: UInt8s, text: UInt8s, position: int, limit: int) -> int:
    while position > limit:
        code_point, start = character_before(text, position, limit)
        if kinds[code_point] != SPACE:
            break
        position = start
    return max(position, limit)


@inline
def _after_spaces(kinds: UInt8s, text: UInt8s, position: int, limit: int) -> int:
    while position < limit:
        code_point, stop = character_at(text, position, limit)
        if kinds[code_point] != SPACE:
            break
        position = stop
    return position


@kernel
def cut_at_tokens(
    tokens: TokenList,
    text: UInt8s,
    offsets: Int64s,
    terminators: Int64s,
    progress: Progress,
    until: int,
    rows: Int64s,
) -> tuple[int, Progress]:
    """Cut the parts of a text at the tokens that start before `until`, leftmost and longest first.

    Part p is `text[offsets[p] : offsets[p + 1]]`, and `terminators[p]` ends it. Each stretch of
    plain text, up to the last token found, gets a row in `rows`: its start, its stop and its
    terminator. The search stops early if `rows` has no room for the next token.

    The result is the number of rows, and the progress after them.
    """
    position, part, plain, first_open = progress
    n_rows = 0
    while True:
        start = next_pair(tokens.first_pairs, text, position, until)
        if start >= until:
            return n_rows, Progress(start, part, plain, first_open)
        while offsets[part + 1] <= start:
            part += 1
        if n_rows + part - first_open >= len(rows):
            return n_rows, Progress(start, part, plain, first_open)
        low, high = offsets[part], offsets[part + 1]
        token, stop = _longest(tokens, text, start, high)
        position = max(stop, start + 1)
        if token == _NONE or tokens.flags[token] & PASSED_OVER:
            continue
        flags = tokens.flags[token]
        if flags & SINGLE_WORD and _touches_word(tokens.kinds, text, start, stop, low, high):
            continue
        if flags & LSTRIP:
            start = _before_spaces(tokens.kinds, text, start, max(plain, low))
        if flags & RSTRIP:
            stop = _after_spaces(tokens.kinds, text, max(stop, plain), high)
        if start >= stop:  # it is white space that the token before has stripped
            continue
        while first_open < part:
            end = offsets[first_open + 1]
            rows[n_rows, 0], rows[n_rows, 1], rows[n_rows, 2] = plain, end, terminators[first_open]
            n_rows, plain, first_open = n_rows + 1, end, first_open + 1
        rows[n_rows, 0], rows[n_rows, 1] = plain, max(start, plain)
        rows[n_rows, 2] = tokens.terminators[token]
        n_rows, plain = n_rows + 1, stop
