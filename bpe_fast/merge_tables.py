"""The tables that the encoder's kernels search."""

import numpy as np

from bpe_fast.buffers import power_of_two
from bpe_fast.kernels.encode import prepare
from bpe_fast.kernels.merge_lookup import LEFT, LENGTH, MERGED, RIGHT, Merges
from bpe_fast.kernels.trie import NO_TOKEN
from bpe_fast.ragged import Ragged
from bpe_fast.vocabulary import Vocabulary


def merge_tables(vocabulary: Vocabulary) -> Merges:
    n_tokens, lengths = vocabulary.first_special, vocabulary.lengths
    tokens = np.full((n_tokens, 4), NO_TOKEN, np.uint32)
    tokens[256:, [LEFT, RIGHT]], tokens[:, LENGTH] = vocabulary.merges, lengths
    pairs = np.zeros((power_of_two(2 * n_tokens), 2), np.int64)
    pairs[:, MERGED] = NO_TOKEN
    most_nodes = 256 + int(lengths[vocabulary.merges[:, 1]].sum())
    merges = Merges(
        tokens=tokens,
        ids=vocabulary.ids,
        pairs=pairs,
        maybe_merged=np.zeros(power_of_two(4 * n_tokens), np.uint8),
        trie=np.zeros(power_of_two(2 * most_nodes), np.uint64),
    )
    prepare(merges, *Ragged.of(vocabulary.merged_bytes), np.zeros(n_tokens, np.int64))
    return merges
