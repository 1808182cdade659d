import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bpe_fast
from bpe_fast import reference
from bpe_fast.models.bpe import Bpe
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import choose
from bpe_fast.reference import plain
from bpe_fast.streaming.piece_cache import PieceCache
from tests.strategies import (
    any_bytes,
    long_mixture,
    pretokenizers,
    small_alphabet_texts,
    unicode_text,
)


def reference_ids(tokenizer, text, allow_special=False):
    return reference.encode(
        text,
        list(map(tuple, tokenizer.merges.tolist())),
        pretokenizer=tokenizer.pretokenizer,
        special_tokens=list(tokenizer.special_tokens),
        allow_special=allow_special,
    )


def assert_equals_reference(tokenizer, texts, **options):
    expected = [reference_ids(tokenizer, text, **options) for text in texts]
    assert [tokenizer.encode(text, **options).tolist() for text in texts] == expected
    assert tokenizer.encode_batch(texts, **options).to_pylist() == expected


@settings(max_examples=400)
@given(small_alphabet_texts() | st.lists(unicode_text | any_bytes, max_size=5), pretokenizers)
def test_ids_equal_the_references(texts, pretokenizer):
    tokenizer = bpe_fast.train(texts[::2], 290, pretokenizer=pretokenizer)
    assert_equals_reference(tokenizer, texts)


@pytest.mark.parametrize("pretokenizer", ["none", "gpt2", "words"])
def test_real_text(books, pretokenizer):
    tokenizer = bpe_fast.train(books, 1000, pretokenizer=pretokenizer)
    assert_equals_reference(tokenizer, [books[0][:5000], books[20][:900]])


@settings(max_examples=300)
@given(any_bytes | st.binary())
def test_all_bytes_come_back(greek, data):
    assert greek.decode_bytes(greek.encode(data)) == data


def test_a_corpus_comes_back(books, greek):
    text = "".join(books)
    assert greek.decode(greek.encode(text)) == text


@pytest.mark.parametrize("allow_special", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_special_tokens_across_texts_and_blocks(seed, allow_special, tiny_blocks):
    rng = random.Random(seed)
    fragments = ["<a", "<a>", "><", "a", "b", " ", ">", "ab ab", "λ"]
    texts = ["".join(rng.choices(fragments, k=rng.choice([0, 1, 3, 60]))) for _ in range(12)]
    tokenizer = bpe_fast.train(texts, 280, special_tokens=["<a", "<a>", "><"])
    assert_equals_reference(tokenizer, texts, allow_special=allow_special)


@pytest.mark.parametrize("seed", range(200))
def test_merges_that_no_training_made(seed):
    """Here some tokens cannot be reached, and a seam between runs changes tokens far away."""
    rng, merges = random.Random(seed), []
    for new in range(256, 256 + rng.randint(1, 30)):
        tokens = [97, 98, *range(256, new)]
        merges.append(rng.choice([p for p in product(tokens[:12], repeat=2) if p not in merges]))
    tokenizer = bpe_fast.Tokenizer(Bpe(Vocabulary(merges, [])), Options(choose()))
    assert_equals_reference(
        tokenizer, ["".join(rng.choices("aab", k=k)) for k in (9, 80, 256, 700)]
    )


@pytest.mark.parametrize("seed", range(100))
def test_merges_that_take_parts_of_characters(seed):
    """Encoding starts from whole characters only where no such merge could come first."""
    rng, merges = random.Random(seed), []
    letters = rng.sample(" aλμῆῇ漢😀", 3)
    sample = list("".join(rng.choices(letters, k=200)).encode())
    for new in range(256, 256 + rng.randint(1, 25)):
        merges.append(rng.choice(list(pairwise(sample))))
        sample = plain.replace_pair(sample, merges[-1], new)
    tokenizer = bpe_fast.Tokenizer(Bpe(Vocabulary(merges, [])), Options(choose("none")))
    texts = ["".join(rng.choices(letters, k=k)).encode() for k in (1, 2, 3, 5, 9, 40, 400)]
    assert_equals_reference(tokenizer, [*texts, texts[-2][1:-1]])


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
def test_pieces_of_every_size_around_a_key_a_payload_and_a_run(dtype):
    unused = list(product(range(256), repeat=2))[-300:] if dtype == np.uint32 else []
    unused += product(range(256, 256 + len(unused)), repeat=2)
    merges = [(97, 98), *((a + (a > 255), b + (b > 255)) for a, b in unused)]
    tokenizer = bpe_fast.Tokenizer(Bpe(Vocabulary(merges, [])), Options(choose("none")))
    sizes = [*range(70), *range(250, 260), *range(508, 514)]
    texts = [text for n in sizes for text in ("c" * n, "c" * n + "ab", "\0" * n)] * 2
    expected = [
        [256 if byte == 1 else byte for byte in t.replace("ab", "\1").encode()] for t in texts
    ]
    assert tokenizer.encode("").dtype == dtype
    assert [tokenizer.encode(text).tolist() for text in texts] == expected
    assert tokenizer.encode_batch(texts).to_pylist() == expected
    assert tokenizer.encode_batch(texts).to_pylist() == expected  # now from the cache


@pytest.mark.parametrize("pretokenizer", ["words", "greek"])
def test_caches_that_outlive_a_call_stay_small(books, pretokenizer, monkeypatch):
    monkeypatch.setattr("bpe_fast.streaming.piece_cache._MOST_KEPT", 3000)
    copies, copy = [], PieceCache.copy
    monkeypatch.setattr(PieceCache, "copy", lambda cache: copies.append(1) or copy(cache))
    tokenizer = bpe_fast.train(books[0], 500, pretokenizer=pretokenizer)
    texts = [book[:length] for book in books[:8] for length in (50, 3000, 200)]
    expected = [reference_ids(tokenizer, text) for text in texts]
    for encode in (tokenizer.encode, lambda text: tokenizer.encode_batch([text]).values):
        copies.clear()
        assert [encode(text).tolist() for text in texts] == expected
        assert 1 < len(copies) < len(texts)


def test_special_tokens_are_plain_text_by_default(greek):
    eos = greek.special_tokens["[EOS]"]
    assert eos not in greek.encode("α[EOS]")
    assert greek.encode("α[EOS]", allow_special=True)[-1] == eos
    assert greek.decode([eos]) == "[EOS]"


def test_a_thread_that_forgets_its_pieces_gives_the_same_ids(greek, tiny_blocks, monkeypatch):
    monkeypatch.setattr("bpe_fast.streaming.workers._MOST_REMEMBERED", 50)
    text = long_mixture(random.Random(1), 2000, valid=False)
    assert greek.encode(text).tolist() == reference_ids(greek, text)


@pytest.mark.parametrize("block_rows", [7, 1 << 18])
def test_many_sizes_from_one_encoding(books, greek, block_rows, monkeypatch):
    monkeypatch.setattr("bpe_fast.streaming.joining._BLOCK_ROWS", block_rows)
    texts, sizes = ["", *books[0].splitlines()[:50], "", ""], [1500, 258, 700]
    for size, encoded in zip(sizes, greek.encode_at_sizes(texts, sizes), strict=True):
        assert encoded.equals(greek.truncate(size).encode_batch(texts))
        assert greek.truncate(size).decode(encoded.values) == "".join(texts)


def test_a_batch_is_arrow_over_numpy(greek):
    batch = greek.encode_batch(["λόγος", "", "καί"])
    assert batch.values.to_numpy(zero_copy_only=True).dtype == np.uint16
    assert batch.offsets.to_numpy(zero_copy_only=True).dtype == np.int64
    assert greek.decode(batch[2]) == "καί"
    assert len(greek.encode_batch([])) == 0


@pytest.mark.parametrize(("vocab_size", "dtype"), [(65_536, np.uint16), (66_000, np.uint32)])
def test_ids_around_16_bits(vocab_size, dtype):
    rng = random.Random(0)
    words = [rng.randbytes(6).hex() for _ in range(20_000)]
    tokenizer = bpe_fast.train(words, vocab_size, pretokenizer="none")
    last_token = tokenizer.token_bytes(vocab_size - 1)
    assert tokenizer.encode(last_token).tolist() == [vocab_size - 1]
    assert tokenizer.encode(last_token).dtype == dtype
    assert tokenizer.decode(tokenizer.encode_batch(words).values) == "".join(words)


@pytest.mark.parametrize("ids", [[1500], [-1], [0, 2**40]])
def test_ids_out_of_range(greek, ids):
    with pytest.raises(ValueError, match="outside the vocabulary"):
        greek.decode(ids)


@pytest.mark.parametrize("ids", [[1.5], [[1]], "ab"])
def test_ids_that_are_not_integers(greek, ids):
    with pytest.raises(TypeError, match="flat sequence of integers"):
        greek.decode(ids)


def test_part_of_a_character(greek):
    assert greek.decode([0xCE]) == "\ufffd"
    assert greek.token_text(0xCE) == r"\xce"


def test_pickles_and_threads(books, greek):
    verses = books[0].splitlines()
    expected = [greek.encode(verse).tolist() for verse in verses]
    copy = pickle.loads(pickle.dumps(greek))
    with ThreadPoolExecutor(4) as pool:
        assert [ids.tolist() for ids in pool.map(copy.encode, verses)] == expected
