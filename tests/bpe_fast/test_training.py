import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bpe_fast
from bpe_fast import reference
from bpe_fast.arrays import Counted, Ragged
from bpe_fast.models.bpe import training
from bpe_fast.models.bpe.training import learn
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.options import Options
from bpe_fast.pretokenization.patterns import choose
from tests.strategies import any_bytes, pretokenizers, small_alphabet_texts, unicode_text


def merges_of(tokenizer):
    return list(map(tuple, tokenizer.merges.tolist()))


def assert_equals_reference(texts, vocab_size, **options):
    expected = reference.train(texts, vocab_size, **options)
    assert merges_of(bpe_fast.train(texts, vocab_size, **options)) == expected


@settings(max_examples=800)
@given(small_alphabet_texts(), st.integers(256, 330), pretokenizers)
def test_small_alphabets(texts, vocab_size, pretokenizer):
    assert_equals_reference(texts, vocab_size, pretokenizer=pretokenizer)


@settings(max_examples=300)
@given(st.lists(unicode_text | any_bytes, max_size=5), st.integers(256, 400), pretokenizers)
def test_mixed_unicode_and_raw_bytes(texts, vocab_size, pretokenizer):
    assert_equals_reference(texts, vocab_size, pretokenizer=pretokenizer)


@pytest.mark.parametrize("seed", range(40))
def test_repeated_words_where_rare_pairs_are_left_out_of_the_index(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abc", k=rng.randint(1, 12))) for _ in range(60)]
    texts = rng.choices(words, [1 / rank for rank in range(1, 61)], k=500)
    assert_equals_reference(texts, 256 + rng.randint(1, 50))


@pytest.mark.parametrize("pretokenizer", ["none", "gpt2", "words"])
def test_real_text(books, pretokenizer):
    assert_equals_reference([book[:500] for book in books], 700, pretokenizer=pretokenizer)


@settings(max_examples=200)
@given(st.lists(st.text("ab<>", max_size=40), max_size=4))
def test_nothing_is_learned_from_special_tokens(texts):
    assert_equals_reference(texts, 300, pretokenizer="none", special_tokens=["<a", "<a>", "><"])


@pytest.mark.parametrize(("limit", "n_tries"), [(None, 1), (2, 2)])
def test_a_guess_at_the_rarest_merge_that_is_too_high_is_taken_back(limit, n_tries, monkeypatch):
    """With tokens of two bytes, `bc` and `cd` are frequent at first and then run out."""
    tries, merge = [], training._merge
    monkeypatch.setattr(training, "_merge", lambda *given: tries.append(1) or merge(*given))
    text = "abcde" * 40 + "xyzw"
    assert_equals_reference([text], 260, pretokenizer="none", max_token_length=limit)
    assert len(tries) == n_tries


def test_ties_go_to_the_pair_that_occurs_first():
    assert merges_of(bpe_fast.train("zyxa", 258)) == [(122, 121), (256, 120)]


def test_long_pieces_that_differ_late_are_told_apart():
    words = [
        "a" * n + ending for n in (22, 30, 31, 32, 39, 300) for ending in ("", "b", "cd", "ba")
    ]
    assert_equals_reference(words + words[::3], 300)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_and_blocks_change_nothing(books, threads, tiny_blocks):
    texts = [book[:300] for book in books]
    assert merges_of(bpe_fast.train(texts, 500, threads=threads)) == reference.train(texts, 500)


@pytest.mark.parametrize(
    "form",
    [
        iter,
        lambda texts: [text.encode() for text in texts],
        pa.array,
        lambda texts: pa.array(["skipped", *texts], pa.large_string())[1:],
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.binary()),
    ],
)
def test_forms_of_input(form):
    texts = ["arma virumque", "", "μῆνιν ἄειδε", "arma"]
    assert merges_of(bpe_fast.train(form(texts), 280)) == reference.train(texts, 280)


def test_truncating_equals_training_to_that_size(books, greek):
    smaller = bpe_fast.train(books, 600, special_tokens=["[EOS]", "<|pad|>"])
    truncated = greek.truncate(600)
    assert merges_of(truncated) == merges_of(smaller)
    assert truncated.special_tokens == {"[EOS]": 598, "<|pad|>": 599}
    with pytest.raises(ValueError, match="cannot truncate"):
        greek.truncate(1501)


def test_running_out_of_pairs_is_reported():
    with pytest.warns(UserWarning, match="has 259 tokens, not 300"):
        assert bpe_fast.train("aaaa", 300, special_tokens=["[EOS]"]).vocab_size == 259


def test_counts_past_32_bits():
    data, offsets = np.frombuffer(bytearray(b"abcd"), np.uint8), np.array([0, 2, 4])
    pieces, start = Counted(Ragged(data, offsets), np.array([5, 2**32 + 1])), Vocabulary([], [])
    merges = learn(pieces, np.diff(offsets), start, 2, Options(choose()), progress=False)
    assert merges.tolist() == [[99, 100], [97, 98]]


@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        ("a", {"vocab_size": 256, "special_tokens": ["[EOS]"]}, ValueError, "from 257"),
        ("a", {"vocab_size": 300.0}, TypeError, "integer"),
        ("a", {"special_tokens": "[EOS]"}, TypeError, "must be a list"),
        ("a", {"special_tokens": ["[A]", "[A]"]}, ValueError, "twice"),
        ("a", {"special_tokens": [""]}, ValueError, "not empty"),
        ("a", {"special_tokens": ["§"]}, ValueError, "ordinary bytes"),
        ("a", {"threads": 0}, ValueError, "at least 1"),
        ("a\ud800", {}, ValueError, "lone surrogate at character 1"),
        ({"text": "a"}, {}, TypeError, "dictionary"),
        ([None], {}, TypeError, "not NoneType"),
        (pa.array(["a", None]), {}, ValueError, "null"),
        (pa.array([1]), {}, TypeError, "not int64"),
    ],
)
def test_mistakes(texts, options, error, message):
    with pytest.raises(error, match=message):
        bpe_fast.train(texts, **{"vocab_size": 300, **options})
