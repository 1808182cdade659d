"""Find the merges of a file that can ever be applied.

A file that was converted from tiktoken, such as Llama 3's, lists every way to join two tokens into
a third. But the bytes of a token are merged in the same order wherever they become that token. So
only the merge that ends the encoding of its own bytes can make it, and the others change no ids.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise

Merge = tuple[str, str]


def are_in_order(merges: Sequence[Merge], units: Collection[str]) -> bool:
    """Return whether each merge makes a new token, out of `units` and those of earlier merges."""
    known = set(units)
    for left, right in merges:
        if left not in known or right not in known or left + right in known:
            return False
        known.add(left + right)
    return True


def live_merges(merges: Sequence[Merge], units: Collection[str]) -> list[Merge]:
    """Return, in their order, the merges that can be applied to text made of `units`.

    Tokens are given by name, and each unit is one character.

    >>> live_merges([("a", "b"), ("b", "c"), ("a", "bc"), ("ab", "c")], "abc")
    [('a', 'b'), ('b', 'c'), ('ab', 'c')]
    """
    rank_of, never = {merge: rank for rank, merge in enumerate(merges)}, len(merges)
    alphabet, live = set(units), []
    for name in filter(alphabet.issuperset, set(map("".join, merges))):
        tokens = list(name)
        ranks = [rank_of.get(pair, never) for pair in pairwise(name)]
        while len(ranks) > 1 and (lowest := min(ranks)) != never:
            site = ranks.index(lowest)
            tokens[site] += tokens.pop(site + 1)
            del ranks[site]
            if site:
                ranks[site - 1] = rank_of.get((tokens[site - 1], tokens[site]), never)
            if site < len(ranks):
                ranks[site] = rank_of.get((tokens[site], tokens[site + 1]), never)
        if len(ranks) == 1 and ranks[0] != never:
            live.append(ranks[0])
    return [merges[rank] for rank in sorted(live)]
