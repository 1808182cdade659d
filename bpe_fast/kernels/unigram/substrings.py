"""Count the substrings of pieces, one length after another, by sorting the places where they start.

A *group* lists the places of one substring, in rising order. Sorting a group by the character that
follows the substring gives the groups of the substrings that are one character longer.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int64s, UInt32s
from bpe_fast.kernels.jit import kernel
from bpe_fast.kernels.machine import prefetch, unsigned

END = 0  # the character after each piece
START, STOP, COUNT = range(3)  # the columns of a group: its rows in `places`, and its count
_AHEAD = 16


class Characters(NamedTuple):
    """Pieces as numbered characters, with END after each piece.

    Attributes:
        numbers: The character at each place.
        weights: For each place, how often its piece occurs.
    """

    numbers: UInt32s
    weights: Int64s


class Tallies(NamedTuple):
    """The working memory of `extend_groups`.

    Attributes:
        sizes: For each character, how many of a group's places it follows. Zero between groups.
        counts: For each character, the weight of those places. Zero between groups.
        seen: The distinct characters that follow a group's substring.
        followers: The character that follows it at each of the group's places.
    """

    sizes: Int64s
    counts: Int64s
    seen: UInt32s
    followers: UInt32s


@kernel
def extend_groups(
    text: Characters,
    length: int,
    least: int,
    groups: Int64s,
    places: UInt32s,
    tallies: Tallies,
    new_groups: Int64s,
    new_places: UInt32s,
) -> int:
    """List the substrings that add a character to those of `groups`, and return how many there are.

    `groups` has substrings of `length` characters. Only those that occur at least `least` times are
    listed in `new_groups`, which has a row for each place. Their places go to `new_places`.
    """
    sizes, counts, seen, followers = tallies
    n_new = 0
    for group in range(len(groups)):
        start, stop, n_seen = groups[group, START], groups[group, STOP], 0
        for row in range(start, stop):
            later = places[unsigned(min(row + _AHEAD, len(places) - 1))] + length
            prefetch(text.numbers, later)
            prefetch(text.weights, later)
            place = unsigned(places[unsigned(row)] + length)
            followers[unsigned(row)] = seen[unsigned(n_seen)] = character = text.numbers[place]
            n_seen += sizes[character] == 0
            sizes[character] += 1
            counts[character] += text.weights[place]
        end = start
        for character in seen[:n_seen]:  # `sizes` turns into the row at which to write next
            sizes[character], end = end, end + sizes[character]
            if character != END and counts[character] >= least:
                new_groups[n_new, START], new_groups[n_new, STOP] = sizes[character], end
                new_groups[n_new, COUNT] = counts[character]
                n_new += 1
        for row in range(start, stop):
            character = followers[unsigned(row)]
            new_places[unsigned(sizes[character])] = places[unsigned(row)]
            sizes[character] += 1
        for character in seen[:n_seen]:
            sizes[character] = counts[character] = 0
    return n_new
