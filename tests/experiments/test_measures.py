import math

import numpy as np
import pyarrow as pa
import pytest

import bpe_fast
import data_prep
import gpt
from experiments import equal_text, measures


def arrays_of(corpus, folder, vocab_size):
    tokenizer = bpe_fast.train(corpus["text"], vocab_size, special_tokens=["[EOS]"])
    return bpe_fast.TokenArrays.write(folder, corpus, tokenizer)


def small_corpus(*texts):
    splits = ["train"] + ["test"] * (len(texts) - 1)
    return pa.table({"id": list(map(str, range(len(texts)))), "split": splits, "text": texts})


def uniform_model(vocab_size):
    return gpt.GPT(gpt.Shape(1, 1, 8), vocab_size, context=16)  # its head starts at zero


def test_a_uniform_model_over_bytes_and_eos_scores_log2_257(sample_path, tmp_path):
    arrays = arrays_of(data_prep.open_corpus(sample_path), tmp_path, 257)
    losses = measures.held_out_losses(uniform_model(257), arrays, "test")["loss"].to_numpy()
    bits = measures.bits_per_byte(losses, measures.source_bytes(arrays, "test"))
    assert bits == pytest.approx(math.log2(257), rel=1e-6)


def test_losses_say_where_their_tokens_are(tmp_path):
    arrays = arrays_of(small_corpus("λλλλ", "aλ", "", "λb"), tmp_path, 258)
    losses = measures.held_out_losses(uniform_model(258), arrays, "test").to_pydict()
    assert losses["document"] == ["1", "1", "3", "3"]
    assert losses["byte_offset"] == [0, 1, 0, 2]
    assert losses["token"] == [97, 256, 256, 98]


def test_the_unigram_model(tmp_path):
    arrays = arrays_of(small_corpus("aaab", "ac"), tmp_path, 257)
    expected = -(math.log2(3.5 / 132) + math.log2(0.5 / 132)) / 2
    assert measures.unigram_bits_per_byte(arrays, "test") == pytest.approx(expected)


def test_all_vocabularies_read_the_same_passages(sample_path, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.equal_text._CHUNK", 10_000)
    corpus, positions = data_prep.open_corpus(sample_path), []
    for vocab_size in (257, 2000):
        arrays = arrays_of(corpus, tmp_path / str(vocab_size), vocab_size)
        windows = equal_text.windows_by_bytes(arrays, "train", 256)
        starts = next(windows.batches(200, equal_text.context_tokens(arrays, windows, 256), seed=4))
        positions.append(np.cumsum(measures.text_lengths(arrays)[windows.tokens])[starts])
    assert np.abs(positions[0] - positions[1]).max() < arrays.tokenizer.token_lengths.max()
