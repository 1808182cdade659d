"""The algorithm itself, on lists of tokens."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

Pair = tuple[int, int]


def count_pairs(pieces: Iterable[list[int]]) -> Counter[Pair]:
    """How many adjacent positions hold each pair, in the order in which the pairs first occur.

    >>> count_pairs([[1, 1, 1], [1, 2]])
    Counter({(1, 1): 2, (1, 2): 1})
    """
    return Counter(pair for piece in pieces for pair in pairwise(piece))


def replace_pair(piece: list[int], pair: Pair, new_token: int) -> list[int]:
    """Replace every occurrence of a pair, from left to right.

    >>> replace_pair([1, 1, 1, 2], (1, 1), 9)
    [9, 1, 2]
    """
    result: list[int] = []
    for token in piece:
        if token == pair[1] and result and result[-1] == pair[0]:
            result[-1] = new_token
        else:
            result.append(token)
    return result


def learn(
    pieces: list[list[int]], first_token: int, choose: Callable[[Counter[Pair]], Pair | None]
) -> Iterator[Pair]:
    """Count the pairs, merge the chosen one, and repeat.

    >>> list(learn([[1, 2, 1, 2]], 9, lambda counts: max(counts, key=counts.get, default=None)))
    [(1, 2), (9, 9)]
    """
    new_token = first_token
    while pair := choose(count_pairs(pieces)):
        yield pair
        pieces = [replace_pair(piece, pair, new_token) for piece in pieces]
        new_token += 1


def apply_merges(tokens: list[int], token_of: dict[Pair, int]) -> list[int]:
    """Apply the earliest merge that fits, until none does.

    >>> apply_merges([1, 2, 3], {(2, 3): 8, (1, 2): 9})
    [1, 8]
    """
    while mergeable := [pair for pair in pairwise(tokens) if pair in token_of]:
        earliest = min(mergeable, key=lambda pair: token_of[pair])
        tokens = replace_pair(tokens, earliest, token_of[earliest])
    return tokens


def apply_with_dropout(
    tokens: list[int], token_of: dict[Pair, int], dropout: float, draws: Iterator[float]
) -> list[int]:
    """At each step try the sites in the usual order, and pass over each with this probability.

    >>> apply_with_dropout([1, 2, 3], {(2, 3): 8, (1, 2): 9}, 0.5, iter([0.1, 0.9]))
    [9, 3]
    """
    while True:
        sites = [(token_of[p], site) for site, p in enumerate(pairwise(tokens)) if p in token_of]
        for new_token, site in sorted(sites):
            if next(draws) >= dropout:
                tokens = [*tokens[:site], new_token, *tokens[site + 2 :]]
                break
        else:
            return tokens


def draws_for(seed: int, origin: int) -> Iterator[float]:
    """SplitMix64, started afresh for each piece, so that pieces can be encoded in any order."""

    def stir(state: int) -> int:
        state %= 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    state = stir(stir(seed) + origin)
    while True:
        state += 0x9E3779B97F4A7C15
        yield (stir(state) >> 32) / 2**32
