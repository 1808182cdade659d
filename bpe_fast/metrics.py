"""Cheap measures of a tokenizer, from ids alone."""

import math

import numpy as np

from bpe_fast.kernels.jit import Array

_RENYI_ORDER = 2.5
_DISCOUNT = 0.75


def token_counts(ids: Array, vocab_size: int) -> Array:
    chunks = np.array_split(ids, len(ids) // (1 << 22) + 1)  # bincount widens its input
    return np.sum([np.bincount(chunk, minlength=vocab_size) for chunk in chunks], axis=0)


def renyi_efficiency(counts: Array) -> float:
    """Rényi entropy of the tokens over its maximum: low if a few tokens are most of the text.

    >>> renyi_efficiency(np.array([5, 5, 0, 0]))
    0.5
    """
    entropy = math.log(((counts / counts.sum()) ** _RENYI_ORDER).sum()) / (1 - _RENYI_ORDER)
    return round(entropy / math.log(len(counts)), 12)


def unigram_probabilities(counts: Array) -> Array:
    """Every token counts a half more than it was seen."""
    return (counts + 0.5) / (counts + 0.5).sum()


def bigram_nats(training: Array, held_out: Array, vocab_size: int) -> float:
    """The loss of `held_out` under an interpolated Kneser-Ney bigram model of `training`."""
    pairs, counts = np.unique(_pair_codes(training, vocab_size), return_counts=True)
    lefts, rights = np.divmod(pairs, vocab_size)
    alone = unigram_probabilities(np.bincount(rights, minlength=vocab_size))
    times_left = np.bincount(lefts, counts, vocab_size)
    n_followers = np.bincount(lefts, minlength=vocab_size)

    asked, times = np.unique(_pair_codes(held_out, vocab_size), return_counts=True)
    left, right = np.divmod(asked, vocab_size)
    seen = np.zeros(len(asked))
    _, in_asked, in_training = np.intersect1d(asked, pairs, assume_unique=True, return_indices=True)
    seen[in_asked] = counts[in_training] - _DISCOUNT
    mixed = (seen + _DISCOUNT * n_followers[left] * alone[right]) / np.maximum(times_left[left], 1)
    probabilities = np.where(times_left[left] > 0, mixed, alone[right])
    return float(-(times * np.log(probabilities)).sum() - np.log(alone[held_out[:1]]).sum())


def _pair_codes(ids: Array, vocab_size: int) -> Array:
    return ids[:-1].astype(np.int64) * vocab_size + ids[1:]
