"""Bits per byte: the one measure of loss that means the same for every tokenizer."""

import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa

import gpt
from bpe_fast import TokenArrays, Tokenizer, metrics
from bpe_fast.token_arrays import EOS
from gpt.windows import Array


def bits_per_byte(nats: Array, n_bytes: int) -> float:
    return float(nats.sum(dtype=np.float64)) / math.log(2) / int(n_bytes)


def source_bytes(arrays: TokenArrays, split: str) -> int:
    """The UTF-8 length of a split's text."""
    return int(arrays.split(split)[1]["n_bytes"].to_numpy().sum())


def has_exact_lengths(arrays: TokenArrays) -> bool:
    return isinstance(arrays.tokenizer, Tokenizer) and arrays.tokenizer.is_lossless


def text_lengths(arrays: TokenArrays) -> Array:
    """For each id the bytes of source text that it covers: none for `[EOS]`. Where a tokenizer
    cannot tell exactly, they are scaled to add up to the training text."""
    lengths = arrays.tokenizer.token_lengths.copy()
    lengths[arrays.tokenizer.special_tokens[EOS]] = 0
    if has_exact_lengths(arrays):
        return lengths
    return lengths * source_bytes(arrays, "train") / (_token_counts(arrays, "train") @ lengths)


def held_out_losses(
    model: gpt.GPT,
    arrays: TokenArrays,
    split: str,
    on_progress: Callable[[float], object] = lambda share: None,
) -> pa.Table:
    """A row for each token of a split's text. `[EOS]` is context, and is never scored."""
    tokens, documents = arrays.split(split)
    is_text = tokens[1:] != arrays.tokenizer.special_tokens[EOS]
    n_tokens = documents["stop"].to_numpy() - documents["start"].to_numpy()
    document = np.repeat(np.arange(len(documents), dtype=np.int32), n_tokens)
    n_bytes = documents["n_bytes"].to_numpy()
    offsets = pa.nulls(len(document), pa.int64())
    if has_exact_lengths(arrays):
        ends = np.maximum.accumulate(
            np.cumsum(text_lengths(arrays)[tokens])
        )  # a marker takes one back
        offsets = ends[:-1][is_text] - (np.cumsum(n_bytes) - n_bytes)[document]
    return pa.table(
        {
            "split": pa.DictionaryArray.from_arrays(np.zeros_like(document), [split]),
            "document": pa.DictionaryArray.from_arrays(document, documents["id"].combine_chunks()),
            "byte_offset": offsets,
            "token": tokens[1:][is_text],
            "loss": gpt.token_losses(model, tokens, on_progress)[is_text],
        }
    )


def unigram_bits_per_byte(arrays: TokenArrays, split: str) -> float:
    """What a model scores that knows only how often each token occurs in training (plus a half)."""
    is_text = np.arange(arrays.tokenizer.vocab_size) != arrays.tokenizer.special_tokens[EOS]
    training, held_out = (_token_counts(arrays, name)[is_text] for name in ("train", split))
    nats = -np.log(metrics.unigram_probabilities(training))
    return bits_per_byte(held_out * nats, source_bytes(arrays, split))


def _token_counts(arrays: TokenArrays, split: str) -> Array:
    return metrics.token_counts(arrays.split(split)[0], arrays.tokenizer.vocab_size)
