"""The tables that the encoder's kernels search."""

import numpy as np

from bpe_fast.buffers import power_of_two
from bpe_fast.kernels.encode import prepare
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.merge_lookup import LEFT, LENGTH, MERGED, RIGHT, MergeTables
from bpe_fast.kernels.trie import NO_TOKEN
from bpe_fast.options import UNKNOWN
from bpe_fast.ragged import Ragged
from bpe_fast.vocabulary import ABSENT, Vocabulary


def merge_tables(vocabulary: Vocabulary) -> MergeTables:
    n_base, n_tokens, codes = (
        vocabulary.first_merge,
        vocabulary.first_special,
        Ragged.of(vocabulary.codes()),
    )
    lengths = np.diff(codes.offsets)
    tokens = np.full((n_tokens, 4), NO_TOKEN, np.uint32)
    tokens[n_base:, [LEFT, RIGHT]], tokens[:, LENGTH] = vocabulary.merges, lengths
    pairs = np.zeros((power_of_two(2 * n_tokens), 2), np.int64)
    pairs[:, MERGED] = NO_TOKEN
    most_nodes = int(lengths[:n_base].sum() + lengths[vocabulary.merges[:, 1]].sum())
    merges = MergeTables(
        tokens=tokens,
        ids=_ids(vocabulary),
        pairs=pairs,
        maybe_merged=np.zeros(power_of_two(4 * n_tokens), np.uint8),
        trie=np.zeros(power_of_two(2 * most_nodes), np.uint64),
    )
    prepare(merges, *codes, np.zeros(n_tokens, np.int64), n_base)
    return merges


def _ids(vocabulary: Vocabulary) -> Array:
    """Without bytes to fall back on, a character's first byte gives [UNK] and the rest nothing."""
    ids = vocabulary.ids.copy()
    if vocabulary.unit == "char" and ABSENT in ids:
        starts_character = np.arange(256) & 0xC0 != 0x80
        unknown = vocabulary.special_ids[vocabulary.special_tokens.index(UNKNOWN)]
        ids[:256][(ids[:256] == ABSENT) & starts_character] = unknown
    return ids
