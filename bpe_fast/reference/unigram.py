"""Unigram and MinGram, written to be read. The fast path must give exactly these results.

A vocabulary is a dictionary from each token to its score, in the order of the ids. Counts are in
65,536ths of an occurrence and scores in 1,024ths of a nat, both rounded, so that sums are exact.
"""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from decimal import Decimal

import regex

from bpe_fast.reference import plain
from bpe_fast.reference.plain import BYTES

Counts = Mapping[bytes, int]
Scores = Mapping[bytes, int]

ONCE, NAT = 65536, 1024


def best_spelling(piece: bytes, scores: Scores) -> list[bytes]:
    """Return the tokens that spell a piece with the highest sum of scores.

    Of equal spellings, the one with the longest last token wins.

    >>> best_spelling(b"aaa", {b"a": -2, b"aa": -3})
    [b'a', b'aa']
    """
    best: list[tuple[int, list[bytes]]] = [(0, [])]  # for each prefix of the piece
    for end in range(1, len(piece) + 1):
        ways = [
            (total + scores[token], [*tokens, token])
            for start, (total, tokens) in enumerate(best)
            if (token := piece[start:end]) in scores
        ]
        best.append(max(ways, key=lambda way: way[0]))
    return best[-1][1]


def train_unigram(
    pieces: Sequence[bytes], size: int, min_count: int = 1, max_bytes: int | None = None
) -> Scores:
    """Learn `size` tokens from all the pieces of a text, in order, by Kudo's algorithm.

    >>> list(train_unigram([b"amo", b"amas", b"amat", b"amat"], 257))[256:]
    [b'amat']
    """
    counts = seeds(pieces, size - 256, min_count, max_bytes or math.inf)
    while True:
        counts = expected_counts(pieces, expected_counts(pieces, counts))
        if len(counts) <= size:
            return by_probability(counts, token_cost=0)
        old = smoothed(counts), scores_of(counts)
        losses = {token: loss(token, *old) for token in list(counts)[256:]}
        counts = keep_best(counts, losses, max(size, 256 + len(losses) * 3 // 4))


def seeds(pieces: Sequence[bytes], n: int, min_count: int, max_bytes: float) -> Counts:
    """Count the bytes, and the 7 `n` most frequent substrings of up to 16 whole characters.

    Substrings that occur once are taken only to make up `n`.
    """
    spelled = [regex.findall(rb"(?s).[\x80-\xbf]*", piece) for piece in pieces]
    found = Counter(
        b"".join(characters[start : start + length])
        for length in range(1, 17)
        for characters in spelled
        for start in range(len(characters) - length + 1)
    )
    allowed = [s for s, k in found.most_common() if k >= min_count and 1 < len(s) <= max_bytes]
    n_repeated = sum(found[substring] > 1 for substring in allowed)
    chosen = allowed[: max(n, min(n_repeated, 7 * n))]
    text = b"".join(pieces)
    return {byte: text.count(byte) * ONCE for byte in BYTES} | {s: found[s] * ONCE for s in chosen}


def expected_counts(pieces: Sequence[bytes], counts: Counts) -> Counts:
    """Count the tokens anew over all spellings of the pieces, each by its probability."""
    total = sum(smoothed(counts).values())
    # Unlike a float, a Decimal can hold the probability of a long piece.
    chance = {token: Decimal(count) / total for token, count in smoothed(counts).items()}
    expected = dict.fromkeys(counts, 0)
    for piece, weight in Counter(pieces).items():
        spans = spans_of(piece, counts)
        before, after = ([Decimal(0)] * (len(piece) + 1) for _ in range(2))
        before[0] = after[-1] = Decimal(1)
        for start, end in spans:
            before[end] += before[start] * chance[piece[start:end]]
        for start, end in reversed(spans):
            after[start] += chance[piece[start:end]] * after[end]
        for start, end in spans:
            share = before[start] * chance[piece[start:end]] * after[end] / after[0]
            expected[piece[start:end]] += int(float(share) * weight * ONCE + 0.5)
    return expected


def spans_of(piece: bytes, tokens: Container[bytes]) -> list[tuple[int, int]]:
    """Return the start and the end of every token that stands in a piece, from left to right."""
    places = range(len(piece) + 1)
    return [(a, b) for a in places for b in places[a + 1 :] if piece[a:b] in tokens]


def loss(token: bytes, counts: Counts, scores: Scores) -> float:
    """Estimate how much less likely the text is if a token gives way to its next best spelling."""
    parts = best_spelling(token, {t: score for t, score in scores.items() if t != token})
    total = sum(counts.values()) + counts[token] * (len(parts) - 1)
    new_score = sum(log_score((counts[part] + counts[token]) / total) for part in parts)
    return float(counts[token]) * (scores[token] - new_score)


def train_mingram(pieces: Sequence[bytes], size: int, merges: Sequence[plain.Pair]) -> Scores:
    """Learn `size` tokens from all the pieces of a text, given the merges of a larger BPE.

    >>> list(train_mingram([b"amat", b"amat"], 257, [(97, 109), (256, 97), (257, 116)]))[256:]
    [b'amat']
    """
    cost, tokens = 100_000 * NAT, plain.token_bytes(merges)
    token_of = {pair: token for token, pair in enumerate(merges, 256)}
    rows = (plain.apply_merges(list(piece), token_of) for piece in pieces)
    counts = counted(tokens, ([tokens[token] for token in row] for row in rows))

    def recounted(counts: Counts) -> Counts:
        scores = scores_of(counts, cost)
        return counted(counts, (best_spelling(piece, scores) for piece in pieces))

    for _ in range(2):
        counts = recounted(counts)
        n_used = sum(count > 0 or token in BYTES for token, count in counts.items())
        counts = keep_best(counts, counts, max(size, n_used))
    return by_probability(recounted(recounted(keep_best(counts, counts, size))), cost)


def counted(tokens: Iterable[bytes], spellings: Iterable[list[bytes]]) -> Counts:
    """Return how often each of the tokens stands in the spellings."""
    found = Counter(token for spelling in spellings for token in spelling)
    return {token: found[token] * ONCE for token in tokens}


def keep_best(counts: Counts, worths: Mapping[bytes, float], size: int) -> Counts:
    """Return the counts of `size` tokens: the bytes, and the others of the most worth."""
    kept = set(ranked(counts, worths)[:size])
    return {token: count for token, count in counts.items() if token in kept}


def ranked(tokens: Iterable[bytes], worths: Mapping[bytes, float]) -> list[bytes]:
    """Return the bytes, and then the other tokens by falling worth, the earlier of equals first."""
    return [*BYTES, *sorted(list(tokens)[256:], key=lambda token: -worths[token])]


def by_probability(counts: Counts, token_cost: int) -> Scores:
    """Return the finished vocabulary: the bytes, and then the others from the most probable on."""
    scores = scores_of(counts, token_cost)
    return {token: scores[token] for token in ranked(counts, counts)}


def scores_of(counts: Counts, token_cost: int = 0) -> Scores:
    """Return the logarithm of each token's probability, less a cost that all tokens have."""
    total = sum(smoothed(counts).values())
    return {token: log_score(n / total) - token_cost for token, n in smoothed(counts).items()}


def smoothed(counts: Counts) -> Counts:
    """Return the counts raised to at least half an occurrence, so that any text can be spelled."""
    return {token: max(count, ONCE // 2) for token, count in counts.items()}


def log_score(probability: float) -> int:
    """Return a probability's logarithm as a score."""
    return round(math.log(probability) * NAT)
