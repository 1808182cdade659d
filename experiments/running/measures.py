"""Bits per byte: the one measure of loss that means the same for every tokenizer."""

import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import gpt
from bpe_fast import TokenArrays, Tokenizer, metrics
from bpe_fast.options import EOS
from gpt.evaluation import window_losses
from gpt.windows import Array, cut_windows

_CURVE_WINDOWS = 64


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
    counts = metrics.token_counts(arrays.split("train")[0], len(lengths))
    return lengths * source_bytes(arrays, "train") / (counts @ lengths)


def held_out_losses(
    model: gpt.GPT,
    arrays: TokenArrays,
    split: str,
    context: int | None = None,
    on_progress: Callable[[float], object] = lambda share: None,
) -> pa.Table:
    """A row for each token of a split's text. `[EOS]` is context, and is never scored."""
    tokens, documents = arrays.split(split)
    is_text = tokens[1:] != arrays.tokenizer.special_tokens[EOS]
    n_tokens = documents["stop"].to_numpy() - documents["start"].to_numpy()
    document = np.repeat(np.arange(len(documents), dtype=np.int32), n_tokens)
    rows = np.flatnonzero(pc.equal(arrays.documents["split"], split).to_numpy())
    n_bytes = documents["n_bytes"].to_numpy()
    offsets = pa.nulls(len(document), pa.int64())
    if has_exact_lengths(arrays):
        ends = np.cumsum(text_lengths(arrays)[tokens])
        ends = np.maximum.accumulate(ends)  # a marker takes one back
        offsets = ends[:-1][is_text] - (np.cumsum(n_bytes) - n_bytes)[document]
    return pa.table(
        {
            "split": pa.DictionaryArray.from_arrays(np.zeros_like(document), [split]),
            "document": documents["id"].combine_chunks().dictionary_encode().take(document),
            "row": rows.astype(np.int32)[document],
            "byte_offset": offsets,
            "token": tokens[1:][is_text],
            "loss": gpt.token_losses(model, tokens, context, on_progress)[is_text],
        }
    )


def validation_sample(
    model: gpt.GPT, arrays: TokenArrays, context: int
) -> tuple[Callable[[], float], float]:
    """For the training curve: a function that gives the loss a token on a few fixed windows, and
    their tokens a byte. They are scored whole, as those of training are."""
    tokens = arrays.split("validation")[0]
    length = min(context, len(tokens) - 1)
    starts = np.unique(np.linspace(0, len(tokens) - length - 1, _CURVE_WINDOWS).astype(np.int64))
    targets = cut_windows(tokens, starts, length + 1)[:, 1:]
    is_text = targets != arrays.tokenizer.special_tokens[EOS]

    def loss() -> float:
        return float(window_losses(model, tokens, starts, is_text).mean())

    return loss, is_text.sum() / text_lengths(arrays)[targets].sum()
