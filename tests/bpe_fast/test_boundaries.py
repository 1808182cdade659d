"""Boundary markers, against their definition. test_units.py compares them with the reference."""

import random
from itertools import pairwise

import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bpe_fast
from bpe_fast import reference
from bpe_fast.pretokenization import unicode
from tests.bpe_fast.test_units import assert_equals_reference
from tests.strategies import any_bytes, long_mixture

BOTH = ("boundary", "capital")
WITH_WORDS = ["words", "latin", "latin-suffix", "greek"]
spaced = st.lists(any_bytes.map(lambda text: text[:7]), max_size=12).map(b" ".join)


def tokens(tokenizer, text):
    return [tokenizer.token_text(token) for token in tokenizer.encode(text)]


def test_every_form_of_a_word_has_the_same_token():
    text = "arma, arma (arma) 1 2\narma  arma"
    tokenizer = bpe_fast.train(text, 300, markers=BOTH)
    expected = "⇧|¦arma¦|¦arma¦|,¦|¦arma¦|¦(|¦arma¦|)¦|¦1¦|¦2|\n|¦arma¦|  |¦arma¦"
    assert tokens(tokenizer, f"Arma {text}") == expected.split("|")
    spans = tokenizer.offsets(tokenizer.encode("arma Arma, arma")).tolist()
    assert spans == [[0, 4], [4, 5], [5, 9], [9, 10], [10, 15]]


def test_an_enclitic_has_only_the_closing_marker():
    tokenizer = bpe_fast.train("virumque", 300, pretokenizer="latin", markers=BOTH)
    assert tokens(tokenizer, "Virumque") == ["⇧", "¦virum", "que¦"]


def test_a_frequent_name_is_one_token():
    assert tokens(bpe_fast.train("Roma", 300, markers=BOTH), "Roma") == ["⇧¦roma¦"]


def by_definition(text):
    """The marked text, made from the whole text and not piece by piece."""
    frozen, marked = unicode.freeze(text), ""
    units = [m.span() for m in regex.finditer(r"\p{L}[\p{L}\p{M}]*|[\s\S]", frozen)]
    kinds = [" " if regex.match(r"\s", frozen[a]) else unicode.category(text[a]) for a, _ in units]
    for i, (start, stop) in enumerate(units):
        beside = kinds[i - 1 : i] + kinds[i + 1 : i + 2]
        if text[start] == " " and len(beside) == 2 and " " not in beside:
            marked += "\udcfe" * sum(kind[0] != "L" for kind in beside)
        else:
            marked += text[start:stop].join(["\udcfe" * (kinds[i][0] == "L")] * 2)
    return marked.encode(errors="surrogateescape")


@settings(max_examples=100)
@given(spaced.map(lambda text: text.decode(errors="ignore")))
@example("𐀀 a 𐀀, . 1 a")
def test_the_markers_stand_where_the_definition_puts_them(text):
    tokenizer = bpe_fast.train("", 256, markers=["boundary"])
    assert bytes(tokenizer.encode(text).tolist()) == by_definition(text)


@settings(max_examples=80)
@given(st.lists(spaced | any_bytes, max_size=4), st.sampled_from(WITH_WORDS), st.booleans())
@example(["δ’ἐγώ ¦ ⇧¦¦ A".encode(), b"\xfe\xff\xfe a\xfe \xfdA \xf0\x90"], "greek", True)
def test_merges_ids_and_offsets_on_any_bytes(texts, pretokenizer, capital):
    markers = BOTH[: 1 + capital]
    options = {"pretokenizer": pretokenizer, "markers": markers, "special_tokens": ["ca"]}
    tokenizer = assert_equals_reference(texts[::2], texts, 300, options, allow_special=True)
    merges = list(map(tuple, tokenizer.merges.tolist()))
    for text in texts:
        assert reference.decode_bytes(tokenizer.encode(text), merges, markers=markers) == text


def test_a_token_spans_the_text_that_it_adds_to_the_decoding(books):
    text = books[0][:1500] + " 1 . , Ω ¦"
    tokenizer = bpe_fast.train(text, 330, markers=BOTH)
    ids = tokenizer.encode(text)
    decoded = (tokenizer.decode_bytes(ids[:n]).replace(b"\xff", b"") for n in range(len(ids) + 1))
    for (start, stop), expected, token in zip(
        tokenizer.offsets(ids, unit="byte"), pairwise(map(len, decoded)), ids, strict=True
    ):
        # The space before a capital is decoded only with the marker that follows.
        assert abs(start - expected[0]) + abs(stop - expected[1]) <= 1, token
    assert tokenizer.offsets(ids)[-1, 1] == len(text)


@pytest.mark.parametrize("pretokenizer", ["words", "greek"])
def test_blocks_end_nowhere_that_changes_a_marker(pretokenizer, tiny_blocks):
    rng = random.Random(0)
    texts = [b" ".join(long_mixture(rng, rng.randint(0, 3)) for _ in range(300)) for _ in range(4)]
    assert_equals_reference(texts[:1], texts, 270, {"pretokenizer": pretokenizer, "markers": BOTH})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"markers": ["boundary", "space"]}, "not both"),
        ({"markers": BOTH, "pretokenizer": "gpt4"}, "words, latin, latin-suffix, greek"),
        ({"markers": BOTH, "pattern": "a"}, "boundary markers need"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(bpe_fast.InputError, match=message):
        bpe_fast.train("arma", 300, **options)
