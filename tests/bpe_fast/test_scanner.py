import random
from functools import partial
from itertools import product

import numpy as np
import pytest
import regex
from hypothesis import given, settings

from bpe_fast import pretokenize, reference, train
from bpe_fast.arrays import ragged_of
from bpe_fast.kernels.text.scan import STRETCH
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.automaton.alphabet import alphabet_of
from bpe_fast.pretokenization.automaton.syntax import parse
from bpe_fast.pretokenization.patterns import PRETOKENIZERS, choose
from bpe_fast.pretokenization.scan_table import scan_table
from bpe_fast.pretokenization.scanner import Scanner
from bpe_fast.streaming.blocks import blocks_of_pieces
from bpe_fast.streaming.texts import batches
from tests.strategies import any_bytes, long_mixture, pretokenizers, unicode_text

EVERY_CHARACTER = "".join(chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000)


@pytest.mark.parametrize(
    ("pretokenizer", "pieces"),
    [
        ("none", ["it's  12 α\u0301ν!\n"]),
        ("gpt2", ["it", "'s", " ", " 12", " α", "\u0301", "ν", "!", "\n"]),
        ("words", ["it", "'", "s", " ", " 12", " α\u0301ν", "!", "\n"]),
    ],
)
def test_known_cuts(pretokenizer, pieces):
    assert pretokenize("".join(pieces), pretokenizer) == pieces


def test_a_mark_on_a_sign_does_not_join_the_next_word():
    assert pretokenize("❤\ufe0fab") == ["❤\ufe0f", "ab"]


@settings(max_examples=600)
@given(unicode_text | any_bytes, pretokenizers)
def test_pieces_equal_the_references(text, pretokenizer):
    data = text.encode() if isinstance(text, str) else text
    assert pretokenize(data, pretokenizer) == reference.pretokenize(text, pretokenizer)


@pytest.mark.parametrize("pretokenizer", PRETOKENIZERS)
def test_every_short_sequence_of_symbols(pretokenizer):
    pattern = PRETOKENIZERS[pretokenizer].pattern
    examples = alphabet_of(parse(pattern)).examples
    length = max(n for n in range(1, 8) if len(examples) ** n <= 150_000)
    texts = ["".join(characters) for characters in product(examples, repeat=length)]
    scanner, find = Scanner(PRETOKENIZERS[pretokenizer]), regex.compile(pattern).findall
    sizes = []
    for batch in batches(texts):
        sizes += np.diff(scanner.scan(batch).values.offsets).tolist()
    assert sizes == [len(piece.encode()) for text in texts for piece in find(text)]


@pytest.mark.parametrize("valid", [True, False])
@pytest.mark.parametrize("pretokenizer", PRETOKENIZERS)
def test_long_texts_in_lanes_and_blocks(pretokenizer, valid, monkeypatch):
    rng = random.Random(0)
    for _ in range(60):
        monkeypatch.setattr(
            "bpe_fast.streaming.blocks._BLOCK_BYTES", rng.choice([50, 1000, 1 << 20])
        )
        text = long_mixture(rng, rng.choice([200, 6000]), valid)
        assert pretokenize(text, pretokenizer) == reference.pretokenize(text, pretokenizer)


def assert_cut_as_in_the_reference(texts, pretokenizer):
    (batch,) = batches(texts)
    (_, offsets), groups = Scanner(PRETOKENIZERS[pretokenizer]).scan(batch)
    expected = [reference.pretokenize(text, pretokenizer) for text in texts]
    assert np.diff(offsets).tolist() == [len(piece) for pieces in expected for piece in pieces]
    assert np.diff(groups).tolist() == list(map(len, expected))


@pytest.mark.parametrize("valid", [True, False])
@pytest.mark.parametrize("pretokenizer", ["none", "words", "gpt2", "gpt4", "o200k", "deepseek3"])
def test_texts_that_end_anywhere_in_a_lane(pretokenizer, valid):
    rng = random.Random(0)
    for _ in range(10):
        texts = [long_mixture(rng, rng.choice([0, 1, 2, 9, 300]), valid) for _ in range(60)]
        assert_cut_as_in_the_reference(texts, pretokenizer)


@pytest.mark.parametrize("pretokenizer", ["words", "gpt2", "gpt4", "o200k"])
def test_every_alignment_to_words_lanes_and_stretches(pretokenizer):
    """The run of spaces takes back a cut from far away, and no lane can guess its way in digits."""
    tricky = f"a'll \u2003\u2003😀漢Aλ  'r\n{' ' * 70}\n{'7' * 70} x\u3000\u3000".encode()
    for edge in (256, STRETCH // 8, STRETCH):
        for shift in range(len(tricky) + 1):
            before = b"x" * (edge - shift) + tricky
            assert_cut_as_in_the_reference([before + b"y" * 7 * (edge % STRETCH)], pretokenizer)
            for end in (edge - 1, edge):
                assert_cut_as_in_the_reference([before[:end], before[end:] + b"a"], pretokenizer)


@pytest.mark.parametrize(
    ("pattern", "has_table"),
    [
        (r" ?\p{L}+| ?\p{N}{1,2}|\s+", True),
        (r"(?s:.{3})", True),
        (r"(.)\1|\w+", False),
        (r"\p{L}{1,150}|\s", False),
    ],
)
def test_a_users_pattern_runs_on_the_table_if_it_can(pattern, has_table, tiny_blocks):
    assert (scan_table(choose(pattern=pattern)) is not None) == has_table
    rng = random.Random(0)
    for text in (long_mixture(rng, 2500, valid) for valid in (True, False) * 4):
        assert pretokenize(text, pattern=pattern) == reference.pretokenize(text, pattern=pattern)


@pytest.mark.parametrize("n_fragments", [0, 1, 30, 9000])
def test_strings_are_cut_as_their_bytes_are(n_fragments):
    rng = random.Random(0)
    for text in (long_mixture(rng, n_fragments) for _ in range(10)):
        assert pretokenize(text.decode()) == [piece.decode() for piece in pretokenize(text)]


def test_a_small_block_size_reaches_every_user_of_blocks(tiny_blocks, monkeypatch):
    """Otherwise the tests that ask for tiny blocks would never cross one."""
    scans, scan = [], Scanner.scan
    monkeypatch.setattr(Scanner, "scan", lambda *arguments: scans.append(1) or scan(*arguments))
    text, counts = b"arma virumque cano " * 20, []
    tokenizer = train(text, 260)
    for use in (partial(train, vocab_size=260), tokenizer.encode, pretokenize):
        scans.clear()
        use(text)
        counts.append(len(scans))
    assert min(counts) >= 9
    assert len(list(blocks_of_pieces(ragged_of([b"arma"] * 100)))) >= 9


def test_every_code_point_is_classed_as_in_the_reference():
    text = EVERY_CHARACTER.encode()
    assert pretokenize(text) == reference.pretokenize(text)


def test_categories_are_frozen_at_unicode_16():
    letters = sum(unicode.category(character)[0] == "L" for character in EVERY_CHARACTER)
    assert letters == 141_028
    assert pretokenize("a\U000323b0") == ["a", "\U000323b0"]  # a letter since Unicode 17


def test_unknown_pretokenizer():
    with pytest.raises(ValueError, match="'wrds': choose from none, "):
        pretokenize("a", "wrds")
