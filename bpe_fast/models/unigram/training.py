"""Train Unigram and MinGram. Both start from too many tokens, estimate their counts, and prune."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Bools, Counted, Float64s, Int64s, Strings, UInt8s
from bpe_fast.kernels.unigram.lattice import Lattice
from bpe_fast.models.bpe import Bpe
from bpe_fast.models.bpe.vocabulary import MAX_SIZE, Vocabulary
from bpe_fast.models.unigram import lattices
from bpe_fast.models.unigram.scores import (
    ONCE,
    are_greatest,
    log_scores,
    mingram_scores,
    probabilities,
    smoothed,
    unigram_scores,
)
from bpe_fast.models.unigram.seeds import seeds_for
from bpe_fast.options import Options
from bpe_fast.parallel import progress_bar
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.streaming.counting import TrainingText

_ESTIMATES = 2  # before each pruning, and after the last
_MINGRAM_SEED_PERCENT = 115
# On a small text with long pieces, BPE's last merges join ever longer tokens that occur once. Their
# bytes, all of which MinGram must match, would grow with the square of a piece's length.
MINGRAM_TOKEN_BYTES = 256


class Learned(NamedTuple):
    """The tokens of a model, the 256 bytes and then the most probable, and their scores."""

    tokens: list[bytes]
    scores: Int64s


class _Candidates:
    """The tokens that are not yet pruned, with their counts and the lattice of the pieces."""

    def __init__(
        self, seeds: Strings, counts: Int64s, pieces: Counted[UInt8s], threads: int | None
    ) -> None:
        self._seeds, self._numbers, self.counts = seeds, np.arange(len(counts)), counts * ONCE
        self._weights, self._threads = pieces.counts * ONCE, threads
        self.finder = lattices.TokenFinder(seeds)
        self._lattice = self.finder.lattice(pieces.rows, threads)

    def __len__(self) -> int:
        return len(self.counts)

    def count_expected(self) -> None:
        """Count the tokens anew over all spellings, each by its probability: one step of EM."""
        chances = probabilities(self.counts)
        self.counts = lattices.expected_counts(self._lattice, self._weights, chances, self._threads)

    def count_shortest(self) -> None:
        """Count the tokens anew in the spellings that MinGram would choose."""
        scores = mingram_scores(self.counts)
        self.counts = lattices.best_counts(self._lattice, self._weights, scores, self._threads)

    def keep_best(self, worths: Int64s | Float64s, size: int) -> Bools:
        """Keep `size` tokens, the bytes and those of the most worth, and return which they were."""
        is_kept = np.append(np.ones(256, bool), are_greatest(worths[256:], size - 256))
        if not is_kept.all():
            self._lattice = lattices.with_tokens(self._lattice, is_kept, self._threads)
            self._numbers, self.counts = self._numbers[is_kept], self.counts[is_kept]
        return is_kept

    def learned(self, scores: Int64s) -> Learned:
        """Return the bytes, and then the others by falling count, the earlier of equals first."""
        order = np.append(np.arange(256), 256 + np.argsort(-self.counts[256:], kind="stable"))
        text, offsets = self._seeds
        numbers, whole = self._numbers[order], text.tobytes()
        spans = zip(offsets[numbers].tolist(), offsets[numbers + 1].tolist(), strict=True)
        return Learned([whole[start:stop] for start, stop in spans], scores[order])


def learn_unigram(
    text: TrainingText, pretokenizer: Pretokenizer, size: int, options: Options
) -> Learned:
    """Learn `size` tokens, the bytes included, or fewer if the pieces have too few substrings.

    Each round estimates the probabilities, and drops the quarter of the tokens that matter least.
    """
    pieces = text.pieces(pretokenizer)
    seeds, counts = seeds_for(pieces, size - 256, options)
    candidates = _Candidates(seeds, counts, pieces, text.threads)
    parts = _without_whole_tokens(candidates.finder.lattice(seeds, text.threads))
    with progress_bar(text.progress, "Pruning", " tokens", len(candidates) - size) as bar:
        while True:
            for _ in range(_ESTIMATES):
                candidates.count_expected()
            if (n_tokens := len(candidates)) <= size:
                return candidates.learned(unigram_scores(candidates.counts))
            losses = _losses(smoothed(candidates.counts), parts)
            is_kept = candidates.keep_best(losses, max(size, 256 + (n_tokens - 256) * 3 // 4))
            parts = lattices.with_tokens(lattices.with_pieces(parts, is_kept), is_kept, 1)
            bar.update(n_tokens - len(candidates))


def _without_whole_tokens(own: Lattice) -> Lattice:
    """Change the lattice of the tokens' own bytes so that only a byte can be spelled by itself."""
    own.longest[own.offsets[256:-1]] = own.shorter[256:]
    return own


def _losses(counts: Int64s, parts: Lattice) -> Float64s:
    """Estimate for each token how much less likely the text would be without it.

    The token would give way to its best spelling in `parts`, whose tokens would gain its count.
    """
    scores = unigram_scores(counts)
    others, offsets = lattices.best_spellings(parts, scores)
    n_others, total = np.diff(offsets), counts.sum()
    new_totals = np.repeat(total + counts * (n_others - 1), n_others)
    new_scores = log_scores((counts[others] + np.repeat(counts, n_others)) / new_totals)
    drops = scores - np.add.reduceat(new_scores, offsets[:-1])
    return counts.astype(np.float64) * drops


def learn_mingram(
    text: TrainingText, pretokenizer: Pretokenizer, size: int, options: Options
) -> Learned:
    """Learn `size` tokens, the bytes included, or fewer if BPE runs out of pairs before that.

    A slightly larger BPE gives the seeds and their first counts. It is pruned once, by frequency.
    """
    n_seeds = min(256 + (size - 256) * _MINGRAM_SEED_PERCENT // 100, MAX_SIZE)
    options = replace(options, max_token_length=options.max_token_length or MINGRAM_TOKEN_BYTES)
    bpe = Bpe(Vocabulary([], [])).trained(text, pretokenizer, n_seeds, options)
    pieces, counts = text.pieces(pretokenizer), np.zeros(bpe.size, np.int64)
    lattices.add_counts(bpe.encode_pieces(pieces.rows, text.threads), pieces.counts, counts)
    candidates = _Candidates(bpe.token_table, counts, pieces, text.threads)
    for _ in range(_ESTIMATES):
        candidates.count_shortest()
        n_used = 256 + np.count_nonzero(candidates.counts[256:])
        candidates.keep_best(candidates.counts, max(size, int(n_used)))
    candidates.keep_best(candidates.counts, size)
    for _ in range(_ESTIMATES):
        candidates.count_shortest()
    return candidates.learned(mingram_scores(candidates.counts))
