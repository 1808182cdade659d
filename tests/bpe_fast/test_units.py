"""Characters, words, superwords, markers and dropout, against the reference."""

import random

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import bpe_fast
from bpe_fast import reference, train_further
from tests.strategies import (
    any_bytes,
    long_mixture,
    pretokenizers,
    small_alphabet_texts,
    unicode_text,
)

texts = small_alphabet_texts() | st.lists(unicode_text | any_bytes, max_size=5)
VARIANTS = [
    {},
    {"unit": "char"},
    {"unit": "char", "superword_from": 450},
    {"unit": "word", "max_words": 3},
    {"unit": "word", "max_words": None},
    {"unit": "word"},
    {"superword_from": 262},
    {"markers": ["space"]},
    {"markers": ["capital"]},
    {"markers": ["space", "capital"]},
    {"markers": ["boundary", "capital"]},
]
common = st.fixed_dictionaries(
    {
        "pretokenizer": pretokenizers,
        "ties": st.sampled_from(["first", "huggingface"]),
        "max_token_length": st.none() | st.integers(2, 9),
        "special_tokens": st.sampled_from([[], ["ca"]]),
    }
)


def assert_equals_reference(training, others, vocab_size, options, **encoding):
    merges, units = reference.train_with_units(training, vocab_size, **options)
    tokenizer = bpe_fast.train(training, vocab_size, **options)
    assert list(map(tuple, tokenizer.merges.tolist())) == merges
    assert list(tokenizer.model.vocabulary.base_tokens) == units
    options = {**options, "superword_from": tokenizer.options.superword_from}
    for text in others:
        ids = tokenizer.encode(text, **encoding)
        assert ids.tolist() == reference.encode(text, merges, units=units, **options, **encoding)
        data = text.encode() if isinstance(text, str) else text
        assert tokenizer.decode_bytes(ids) == data
        assert tokenizer.byte_lengths(ids).sum() == len(data)
    return tokenizer


@pytest.mark.parametrize("variant", VARIANTS[:-1], ids=str)  # the last takes few pre-tokenizers
@settings(max_examples=60)
@given(texts, common, st.booleans())
def test_merges_and_ids(variant, texts, options, allow_special):
    options = {**options, **variant}
    assert_equals_reference(texts[::2], texts, 500, options, allow_special=allow_special)


@pytest.mark.parametrize("variant", VARIANTS[1:], ids=str)
def test_real_text_in_many_blocks_and_saved(books, variant, tiny_blocks, tmp_path):
    training, others = [book[:300] for book in books[:12]], [book[:300] for book in books[10:15]]
    options = {"pretokenizer": "greek", **variant}
    tokenizer = assert_equals_reference(training, others, 800, options)
    tokenizer.save(tmp_path / "t.json")
    loaded = bpe_fast.Tokenizer.load(tmp_path / "t.json")
    assert loaded.options == tokenizer.options
    assert loaded.encode_batch(others).to_pylist() == [tokenizer.encode(t).tolist() for t in others]


@pytest.mark.parametrize("variant", [v for v in VARIANTS if v != {"unit": "word"}], ids=str)
def test_truncating_and_training_further(books, variant):
    training = [book[:200] for book in books[:4]]
    small, large = (bpe_fast.train(iter(training), size, **variant) for size in (400, 480))
    assert large.truncate(400).encode_batch(books[5]).equals(small.encode_batch(books[5]))
    assert bpe_fast.train_further(small, training, 480).merges.tolist() == large.merges.tolist()


@pytest.mark.parametrize("unit", ["byte", "char"])
@settings(max_examples=150)
@given(small_alphabet_texts(), st.lists(st.integers(258, 275), min_size=3, max_size=3))
@example(["ab cd ef gh ij kl"], [270, 269, 272])
def test_truncated_superwords_equal_training_at_once(tmp_path_factory, unit, texts, sizes):
    options, path = {"unit": unit, "superword_from": sizes[0]}, tmp_path_factory.mktemp("t") / "t"
    small, large = (bpe_fast.train(texts, size, **options) for size in sorted(sizes[1:]))
    large.save(path)
    assume(large.vocab_size >= min(sizes[1:]))
    cut = bpe_fast.Tokenizer.load(path).truncate(min(sizes[1:]))
    assert (cut.merges.tolist(), cut.options) == (small.merges.tolist(), small.options)
    again = train_further(cut, texts, max(sizes[1:]))
    assert (again.merges.tolist(), again.options) == (large.merges.tolist(), large.options)


def test_half_a_vocabulary_of_words_changes_size_only_if_the_words_stay(books):
    many, few = books[0][:9000], "ab cd ab ef ab cd " * 9
    tokenizer = bpe_fast.train(many, 600, unit="word")
    for resize in (lambda: tokenizer.truncate(580), lambda: train_further(tokenizer, many, 620)):
        with pytest.raises(ValueError, match="the words depend on the vocabulary size"):
            resize()
    small, large = (bpe_fast.train(few, size, unit="word") for size in (262, 265))
    assert train_further(small, few, 265).model.tokens == large.model.tokens
    assert large.truncate(262).model.tokens == small.model.tokens


def test_more_first_tokens_than_a_square_of_tallies_holds(books):
    assert_equals_reference([books[0][:14_000]], [], 1400, {"unit": "word", "max_words": 1100})


@settings(max_examples=100)
@given(texts)
def test_the_lossy_recipe(texts):
    options = {"pretokenizer": "hf-whitespace", "unit": "char", "special_tokens": ["[UNK]"]}
    merges = bpe_fast.train(texts, 220, **options).model.vocabulary.merges.tolist()
    assert list(map(tuple, merges)) == reference.train(texts, 220, **options)


def test_an_unseen_character_falls_back_to_its_bytes():
    tokenizer = bpe_fast.train("λόγος", 265, unit="char")
    assert [tokenizer.token_text(i) for i in tokenizer.encode("λόγοςμ")] == [
        "λόγος",
        r"\xce",
        r"\xbc",
    ]


def test_word_units_and_superwords_join_words():
    for options in ({"unit": "word", "max_words": None}, {"superword_from": 262}):
        tokenizer = bpe_fast.train([" in urbe,"] * 5 + [" in agro,"], 263, **options)
        assert any(token.startswith(b" in urbe") for token in tokenizer.model.tokens)


@pytest.mark.parametrize("pretokenizer", ["whitespace", "greek", "gpt4", "latin"])
def test_superwords_keep_the_tokens_learned_before_them(books, pretokenizer):
    tokenizer = bpe_fast.train(books[0], 1001, pretokenizer=pretokenizer, superword_from=1000)
    assert len(tokenizer.encode(books[0])) < len(tokenizer.truncate(1000).encode(books[0]))


def test_with_markers_three_forms_share_a_token():
    tokenizer = bpe_fast.train(" λόγος", 300, markers=("space", "capital"))
    ids = tokenizer.encode("λόγος λόγος Λόγος")
    assert [tokenizer.token_text(i) for i in ids] == ["⌫", " λόγος", " λόγος", "⇧", " λόγος"]
    assert tokenizer.offsets(ids).tolist() == [[0, 0], [0, 5], [5, 11], [11, 11], [11, 17]]


def test_markers_are_exact_on_every_letter():
    tokenizer = bpe_fast.train("", 256, markers=("space", "capital"))
    text = "".join(f"{chr(c)}ς {chr(c)}Σ," for c in range(0x3000)) + "ΟΔΟΣ Σς ⇧⌫"
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("variant", [v for v in VARIANTS if v.get("unit") != "word"], ids=str)
@pytest.mark.parametrize("dropout", [0.1, 0.7])
def test_dropout(variant, dropout, tiny_blocks):
    rng = random.Random(str(variant))
    texts = [long_mixture(rng, 40, valid=False) + b" Armaque ca" for _ in range(6)]
    options = {"pretokenizer": "latin", "special_tokens": ["ca"], **variant}
    assert_equals_reference(texts, texts, 480, options, dropout=dropout, seed=7, allow_special=True)


def test_dropout_runs_from_the_usual_ids_to_bytes(books, greek):
    text = books[0]
    lengths = [len(greek.encode(text, dropout=p, seed=0)) for p in (0, 0.1, 0.5, 1)]
    assert lengths == sorted(set(lengths)) and lengths[-1] == len(text.encode())
    first, again, other = (
        greek.encode(text, dropout=0.1, seed=s).tolist() for s in np.array([1, 1, 2])
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "letter"}, "unit must be"),
        ({"unit": "char", "vocab_size": 257}, "from 258"),
        ({"markers": "space"}, "markers must be"),
        ({"markers": ["space"], "unit": "char"}, "unit='byte' only"),
        ({"max_words": 5}, "unit='word' only"),
        ({"suffixes": ["que"]}, "latin-suffix"),
        ({"pretokenizer": "hf-whitespace"}, "needs unit='char'"),
        ({"pretokenizer": "hf-whitespace", "unit": "char"}, r"needs the special token '\[UNK"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        bpe_fast.train("λό", **{"vocab_size": 300, **options})


def test_one_more_special_token_does_not_start_superwords():
    tokenizer = bpe_fast.train("arma virumque cano " * 3, 262, superword_from=262)
    assert tokenizer.with_special_token("[EOS]").pretokenize("arma cano") == ["arma", " cano"]
