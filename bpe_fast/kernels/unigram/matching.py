"""Find the longest token that starts at each byte of some pieces, in time linear in the bytes.

This is the automaton of Aho and Corasick, run from right to left. A *state* stands for a string
with which some token ends. After reading back to a byte, the automaton is in the state of the
longest such string that starts there. State b stands for the single byte b, and ROOT for no bytes.

The states are the rows of a *double array*. The child of a state s for the byte b, which stands for
b and then the string of s, is the row `BASE of s + b`, if that row's PARENT is s.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int32s, Int64s, UInt8s
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import either, keep_loops_plain, signed, unsigned

NONE = -1  # in place of a token
ROOT = 256
# The columns of a state. Its FALLBACK is the state of the longest proper prefix of its string, and
# LONGEST is the longest token with which its string starts. A row that is free has the PARENT NONE.
BASE, PARENT, FALLBACK, LONGEST = range(4)
LANES = 64  # pieces that are read in turns, so that none waits for memory or for a branch
PLACE, START, STATE = range(3)  # the columns of a lane


class Growth(NamedTuple):
    """The working memory of `build_matcher`. Each array has an element for each token.

    Attributes:
        longest_first: The tokens by falling length.
        reached: The state of as much of each token's end as is entered. That starts as one byte.
        siblings: The next token that has reached the same state and goes on, or NONE.
        next_bytes: The byte with which each token goes on.
    """

    longest_first: Int64s
    reached: Int32s
    siblings: Int32s
    next_bytes: UInt8s


@kernel
def build_matcher(
    text: UInt8s, offsets: Int64s, growth: Growth, states: Int32s, shorter: Int32s
) -> int:
    """Enter distinct tokens into states that have only ROOT and the bytes, and count the rows used.

    Token t is `text[offsets[t] : offsets[t + 1]]`. `shorter[t]` becomes the longest token that is a
    proper prefix of t, unless t is a byte. Every BASE starts as 0. Return 0 if the rows run out.

    States are made in the order of their lengths, so a state's fallback is complete before it.
    """
    longest_first, reached, siblings, next_bytes = growth
    first_free = end = ROOT + 1
    going_on = longest_first
    for length in range(2, offsets[longest_first[0] + 1] - offsets[longest_first[0]] + 1):
        while offsets[going_on[-1] + 1] - offsets[going_on[-1]] < length:
            going_on = going_on[:-1]
        for token in going_on:  # until a state gets its BASE, that holds -1 - a token that goes on
            next_bytes[token] = text[offsets[token + 1] - length]
            siblings[token] = -1 - states[reached[token], BASE]
            states[reached[token], BASE] = -1 - token
        for token in going_on:
            if states[reached[token], BASE] < 0:
                if end + 512 > len(states):
                    return 0
                while states[first_free, PARENT] != NONE:
                    first_free += 1
                end = _add_children(states, reached[token], growth, first_free, end)
        for token in going_on:
            reached[token] = state = states[reached[token], BASE] + next_bytes[token]
            if offsets[token + 1] - offsets[token] == length:
                shorter[token], states[state, LONGEST] = states[state, LONGEST], token
    return end + 256


@inline
def _add_children(states: Int32s, parent: int, growth: Growth, first_free: int, end: int) -> int:
    """Give a state its BASE and children. All rows from `end` on are free: return the new `end`."""
    head = token = -1 - states[parent, BASE]
    base = first_free - growth.next_bytes[head]
    while token != NONE:
        if states[base + growth.next_bytes[token], PARENT] == NONE:
            token = growth.siblings[token]
        else:  # the gaps that lie further back are left to states with one child
            base, token = max(base + 1, end - 256), head
    states[parent, BASE], token = base, head
    while token != NONE:
        byte = growth.next_bytes[token]
        if states[base + byte, PARENT] == NONE:
            fallback = states[parent, FALLBACK]
            while states[states[fallback, BASE] + byte, PARENT] != fallback:
                fallback = states[fallback, FALLBACK]
            fallback = states[fallback, BASE] + byte
            states[base + byte, PARENT], states[base + byte, FALLBACK] = parent, fallback
            states[base + byte, LONGEST] = states[fallback, LONGEST]
            end = max(end, base + byte + 1)
        token = growth.siblings[token]
    return end


@kernel
def match_longest(
    states: Int32s, text: UInt8s, offsets: Int64s, lanes: Int64s, longest: Int32s
) -> None:
    """Set `longest[i]` to the longest token that starts at `text[i]` and stays within its piece.

    `lanes` is working memory of LANES rows: a queue of the pieces that are being read.
    """
    keep_loops_plain()
    piece = taken = queued = 0
    while piece < len(offsets) - 1:
        while piece < len(offsets) - 1 and queued - taken < LANES:
            lane = unsigned(queued & LANES - 1)
            lanes[lane, PLACE], lanes[lane, START] = offsets[piece + 1] - 1, offsets[piece]
            lanes[lane, STATE] = ROOT
            queued += offsets[piece + 1] > offsets[piece]
            piece += 1
        least = LANES // 2 if piece < len(offsets) - 1 else 0
        while queued - taken > least:
            lane = unsigned(taken & LANES - 1)
            place, start = lanes[lane, PLACE], lanes[lane, START]
            state = unsigned(lanes[lane, STATE])
            child = unsigned(states[state, BASE] + text[unsigned(place)])
            is_child = states[child, PARENT] == signed(state)
            longest[unsigned(place)] = states[child, LONGEST]  # or else a later step mends it
            place -= is_child
            lane = unsigned(queued & LANES - 1)
            lanes[lane, PLACE], lanes[lane, START] = place, start
            lanes[lane, STATE] = either(is_child, child, states[state, FALLBACK])
            taken, queued = taken + 1, queued + (place >= start)
