"""Find the longest token that starts at each byte of some pieces, in time linear in the bytes.

This is the automaton of Aho and Corasick, run from right to left. A *state* stands for a string
with which some token ends. After reading back to a byte, the automaton is in the state of the
longest such string that starts there. State b stands for the single byte b.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int32s, Int64s, UInt8s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import signed, unsigned
from bpe_fast.kernels.pair_table import EMPTY, KEY, find_row, pair_key

NONE = -1  # in place of a token or a state
TARGET = 1  # the column of `Matcher.moves` beside the key


class Matcher(NamedTuple):
    """The automaton of a vocabulary whose first 256 tokens are the bytes.

    Attributes:
        moves: A pair table from a state and a byte to the state of that byte and then that string.
        fallbacks: For each state, that of the longest proper prefix of its string, or NONE.
        longest: For each state, the longest token with which its string starts.
    """

    moves: Int64s
    fallbacks: Int32s
    longest: Int32s


@inline
def _next_state(matcher: Matcher, state: int, byte: int) -> int:
    """Return the state after reading one more byte to the left. `state` may be NONE."""
    while state != NONE:
        row = find_row(matcher.moves, pair_key(state, byte))
        if matcher.moves[row, KEY] != EMPTY:
            return matcher.moves[row, TARGET]
        state = matcher.fallbacks[unsigned(state)]
    return signed(byte)


@kernel
def build_matcher(
    text: UInt8s,
    offsets: Int64s,
    longest_first: Int64s,
    states: Int64s,
    matcher: Matcher,
    shorter: Int32s,
) -> None:
    """Enter distinct tokens into a matcher that has only the bytes.

    Token t is `text[offsets[t] : offsets[t + 1]]`, and `longest_first` lists all tokens by falling
    length. `states` starts as each token's last byte. `shorter[t]` becomes the longest token that
    is a proper prefix of t, unless t is a byte. The matcher has room for a state for each byte.

    States are made in the order of their lengths, so a state's fallback is complete before it.
    """
    n_states = 256
    for length in range(2, offsets[longest_first[0] + 1] - offsets[longest_first[0]] + 1):
        for token in longest_first:
            place = offsets[token + 1] - length
            if place < offsets[token]:
                break
            key = pair_key(states[token], text[place])
            row = find_row(matcher.moves, key)
            if matcher.moves[row, KEY] == EMPTY:
                fallback = _next_state(matcher, matcher.fallbacks[states[token]], text[place])
                matcher.moves[row, KEY], matcher.moves[row, TARGET] = key, n_states
                matcher.fallbacks[n_states] = fallback
                matcher.longest[n_states] = matcher.longest[fallback]
                n_states += 1
            state = states[token] = matcher.moves[row, TARGET]
            if place == offsets[token]:
                shorter[token], matcher.longest[state] = matcher.longest[state], token


@kernel
def match_longest(matcher: Matcher, text: UInt8s, offsets: Int64s, longest: Int32s) -> None:
    """Set `longest[i]` to the longest token that starts at `text[i]` and stays within its piece."""
    for piece in range(len(offsets) - 1):
        state = NONE
        for place in range(offsets[piece + 1] - 1, offsets[piece] - 1, -1):
            state = _next_state(matcher, state, text[unsigned(place)])
            longest[unsigned(place)] = matcher.longest[unsigned(state)]
