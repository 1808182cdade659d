"""Unigram and MinGram against their naive twins, against `tokenizers`, and at their edges."""

import json
import math
import os
import pickle
import random
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import bpe_fast
from bpe_fast import InputError, Tokenizer, reference
from bpe_fast.arrays import ragged_of
from bpe_fast.kernels.unigram.lattice import BATCH_NODES, SHORT
from bpe_fast.models.unigram import lattices
from bpe_fast.models.unigram.scores import probabilities, unigram_scores
from bpe_fast.options import Options
from bpe_fast.reference import unigram as naive
from bpe_fast.reference.pieces import cut
from bpe_fast.reference.plain import BYTES
from tests.strategies import any_bytes, pretokenizers, small_alphabet_texts, unicode_text

pytestmark = pytest.mark.filterwarnings("ignore:no substring is left")

ALGORITHMS = ["unigram", "mingram"]
MARKERS = [(), ("space", "capital"), ("boundary", "capital")]
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def vocabulary_of(tokenizer):
    tokens, scores = tokenizer.model.learned
    return list(zip(tokens, scores.tolist(), strict=True))


def assert_equals_the_twin(algorithm, texts, size, other_text, **options):
    pretokenizer = Options.named(**options).first_pretokenizer
    pieces = [piece for text in texts for piece in cut(text, pretokenizer)]
    if algorithm == "unigram":
        limits = options.get("min_frequency", 1), options.get("max_token_length")
        scores = naive.train_unigram(pieces, size, *limits)
    else:
        limit = {"max_token_length": options.get("max_token_length") or 256}
        merges = reference.train(texts, 256 + (size - 256) * 115 // 100, **options | limit)
        scores = naive.train_mingram(pieces, size, merges)
    tokenizer = bpe_fast.train(texts, size, algorithm=algorithm, **options)
    assert vocabulary_of(tokenizer) == list(scores.items())
    for text in [*texts, other_text]:
        spellings = (naive.best_spelling(piece, scores) for piece in cut(text, pretokenizer))
        ids = tokenizer.encode(text)
        assert list(map(tokenizer.token_bytes, ids)) == [t for each in spellings for t in each]
        assert tokenizer.decode_bytes(ids) == (text if isinstance(text, bytes) else text.encode())


@each_algorithm
@settings(max_examples=30)
@given(
    small_alphabet_texts(),
    st.integers(256, 280),
    st.text("abc λ", max_size=30),
    st.sampled_from([1, 1, 3]),
    st.sampled_from([None, None, 1, 3]),
)
def test_runs_and_ties_equal_the_twin(algorithm, texts, size, other, min_frequency, max_length):
    options = {"min_frequency": min_frequency, "max_token_length": max_length}
    assert_equals_the_twin(algorithm, texts, size, other, **options)


@each_algorithm
@settings(max_examples=25)
@given(st.lists(any_bytes, max_size=3), any_bytes, pretokenizers, st.sampled_from(MARKERS))
def test_any_bytes_equal_the_twin(algorithm, texts, other, pretokenizer, markers):
    options = {"markers": markers} if markers else {"pretokenizer": pretokenizer}
    assert_equals_the_twin(algorithm, texts + texts[:1], 270, other, **options)


@each_algorithm
def test_real_text_equals_the_twin(algorithm, books):
    assert_equals_the_twin(algorithm, [books[0][:2500]], 330, books[1][:500])


def test_a_piece_too_long_for_a_float_equals_the_twin():
    text = bytes(random.Random(0).choices(range(33, 127), k=260)) + "λόγος".encode() * 4
    scores = naive.train_unigram([text], 258)
    assert sum(scores[t] for t in naive.best_spelling(text, scores)) / naive.NAT < math.log(5e-324)
    assert_equals_the_twin("unigram", [text], 258, "λόγος", pretokenizer="none")


def lattice_of(tokens, pieces):
    return lattices.TokenFinder(ragged_of(tokens)).lattice(ragged_of(pieces))


@settings(max_examples=60)
@given(st.integers(), st.sampled_from([b"ab", b"\0\1\xfe\xff", bytes(range(256))]))
def test_the_longest_token_is_found_at_every_byte(seed, alphabet):
    rng = random.Random(seed)
    strings = [bytes(rng.choices(alphabet, k=rng.randint(0, 6))) for _ in range(300)]
    ids = {t: i for i, t in enumerate(dict.fromkeys(filter(None, [*BYTES, *strings[:150]])))}
    pieces = [*strings[100:], b"".join(strings[:40])]
    expected = [
        next(ids[piece[at : at + n]] for n in range(6, 0, -1) if piece[at : at + n] in ids)
        for piece in pieces
        for at in range(len(piece))
    ]
    assert lattice_of(list(ids), pieces).longest[: len(expected)].tolist() == expected


def test_tokens_that_leave_gaps_between_their_states():
    tokens = [bytes([first, last]) for last in range(256) for first in range(0, 256, 17)]
    tokens += [b"a" * length + bytes([length]) for length in range(2, 200)]
    lattice = lattice_of([*BYTES, *tokens], tokens)
    assert lattice.longest[lattice.offsets[:-1]].tolist() == list(range(256, 256 + len(tokens)))


def test_tokens_too_long_to_match_are_refused(monkeypatch):
    monkeypatch.setattr(lattices, "_MOST_STATES", 2000)
    with pytest.raises(InputError, match="too many to match: train with max_token_length"):
        bpe_fast.train(bytes(range(99)), 340, algorithm="mingram", pretokenizer="none")


@pytest.mark.parametrize("rare", [b"", b"z" * 100])
def test_batches_of_short_long_and_improbable_pieces_equal_the_twin(rare):
    rng = random.Random(0)
    sizes = [*rng.choices(range(40), k=150), SHORT + 1, 3, SHORT, *rng.choices(range(9), k=30)]
    pieces = list(dict.fromkeys([*(bytes(rng.choices(b"ab", k=size)) for size in sizes), rare]))
    assert sum(map(len, pieces[: pieces.index(max(pieces, key=len))])) > BATCH_NODES
    counts = dict.fromkeys(BYTES, 0) | dict.fromkeys([b"a", b"b", b"aa", b"ab", b"bab"], 1 << 30)
    tokens, array = list(counts), np.array(list(counts.values()))
    lattice, weights = lattice_of(tokens, pieces), np.full(len(pieces), naive.ONCE)
    expected = lattices.expected_counts(lattice, weights, probabilities(array), 1)
    assert expected.tolist() == list(naive.expected_counts(pieces, counts).values())
    ids, offsets = lattices.best_spellings(lattice, unigram_scores(array))
    spellings = [[tokens[i] for i in row] for row in np.split(ids, offsets[1:-1])]
    scores = naive.scores_of(counts)
    assert spellings == [naive.best_spelling(piece, scores) for piece in pieces]


def all_spellings(piece, tokens):
    if not piece:
        yield []
    for size in range(1, len(piece) + 1):
        if piece[:size] in tokens:
            yield from ([piece[:size], *rest] for rest in all_spellings(piece[size:], tokens))


def test_the_twin_agrees_with_listing_every_spelling():
    counts = {b"a": 5, b"b": 3, b"ab": 4, b"ba": 1, b"aba": 2, b"bb": 7}
    counts = {token: count * naive.ONCE for token, count in counts.items()}
    scores, total = naive.scores_of(counts), sum(counts.values())
    for piece in map(bytes, product(b"ab", repeat=6)):
        ways = list(all_spellings(piece, counts))
        chances = [math.prod(counts[token] / total for token in way) for way in ways]
        for token, count in naive.expected_counts([piece], counts).items():
            expected = np.average([way.count(token) for way in ways], weights=chances)
            assert count / naive.ONCE == pytest.approx(expected, abs=1e-4)
        best = naive.best_spelling(piece, scores)
        assert sum(map(scores.get, best)) == max(sum(map(scores.get, way)) for way in ways)
        shortest = naive.best_spelling(piece, naive.scores_of(counts, 100_000 * naive.NAT))
        assert len(shortest) == min(map(len, ways))


@pytest.fixture(scope="module", params=ALGORITHMS)
def trained(request, books):
    return bpe_fast.train(books[:4], 1500, algorithm=request.param, special_tokens=["[EOS]"])


def test_threads_and_blocks_change_nothing(trained, books, monkeypatch):
    monkeypatch.setattr("bpe_fast.models.unigram.lattices._BLOCK_BYTES", 9000)
    options = {"algorithm": trained.options.algorithm, "special_tokens": ["[EOS]"]}
    for threads in (1, 3):
        again = bpe_fast.train(books[:4], 1500, threads=threads, **options)
        assert vocabulary_of(again) == vocabulary_of(trained)


@each_algorithm
@pytest.mark.parametrize("size", [257, 258, 700, 2000])
def test_the_size_is_exact_even_if_tokens_go_unused(algorithm, size, books):
    tokenizer = bpe_fast.train(books[0][:9000], size, algorithm=algorithm, special_tokens=["[EOS]"])
    assert tokenizer.vocab_size == len(set(tokenizer.model.tokens)) == size
    assert tokenizer.special_tokens == {"[EOS]": size - 1}


def test_too_few_substrings_give_a_warning():
    with pytest.warns(UserWarning, match="no substring is left .* 259 tokens, not 300"):
        bpe_fast.train("abc", 300, algorithm="unigram")


def test_new_text_takes_few_tokens(books):
    """On a small text, seeds that occur once would make Unigram far worse than BPE."""
    n_ids = {
        name: len(bpe_fast.train(books[0][:30_000], 2000, algorithm=name).encode(books[2]))
        for name in ["bpe", *ALGORITHMS]
    }
    assert n_ids["mingram"] < n_ids["bpe"] and n_ids["unigram"] < 1.12 * n_ids["bpe"]


@each_algorithm
def test_one_long_piece(algorithm):
    text = "a" * 200_000
    tokenizer = bpe_fast.train(text, 270, algorithm=algorithm)
    ids = tokenizer.encode(text + "a")
    assert tokenizer.decode(ids) == text + "a" and len(ids) <= len(text) // 16 + 1


def test_mingram_s_tokens_do_not_grow_with_the_text(books):
    def longest(**options):
        text = books[0][:1000]
        trained = bpe_fast.train(text, 2000, algorithm="mingram", pretokenizer="none", **options)
        return trained.token_lengths.max()

    assert 200 < longest() <= 256 < longest(max_token_length=1000)


def test_ids_beyond_16_bits():
    words = ["".join(letters) for letters in product("abcdefghijklmnopq", repeat=4)]
    tokenizer = bpe_fast.train(words, 70_000, algorithm="unigram")
    ids = tokenizer.encode_batch(words).values.to_numpy()
    assert ids.max() >= 1 << 16 and tokenizer.decode(ids) == "".join(words)


def test_a_saved_file_gives_the_same_ids_everywhere(trained, books, tmp_path):
    from transformers import PreTrainedTokenizerFast

    path, text = tmp_path / "tokenizer.json", books[5] + "[EOS] 😀 aaaaa\0"
    trained.save(path)
    ids = trained.encode(text, allow_special=True).tolist()
    for twin in (Tokenizer.load(path), pickle.loads(pickle.dumps(trained))):
        assert twin.encode(text, allow_special=True).tolist() == ids
        assert (type(twin.model), twin.options) == (type(trained.model), trained.options)
    theirs = tokenizers.Tokenizer.from_file(str(path))
    assert theirs.encode(text).ids == ids and theirs.decode(ids, False) == text
    wrapped = PreTrainedTokenizerFast(tokenizer_file=str(path), pad_token="[EOS]")
    assert wrapped([text], padding=True)["input_ids"] == [ids]
    wrapped.save_pretrained(tmp_path / "copy")
    Tokenizer.load(tmp_path / "copy/tokenizer.json").save(path)
    copy = Tokenizer.load(path)
    assert copy.encode(text, allow_special=True).tolist() == ids
    assert copy.options.algorithm == trained.options.algorithm
    assert json.loads(path.read_bytes())["padding"]["pad_id"] == 1499


@pytest.mark.skipif("TOKENIZERS_1" not in os.environ, reason="TOKENIZERS_1 names no folder")
def test_tokenizers_1_refuses_a_saved_file(trained, tmp_path):
    trained.save(path := tmp_path / "t.json")
    script = "import sys, tokenizers; tokenizers.Tokenizer.from_file(sys.argv[1]).compile()"
    environment = {**os.environ, "PYTHONPATH": os.environ["TOKENIZERS_1"]}
    run = subprocess.run([sys.executable, "-c", script, path], env=environment, capture_output=True)
    assert b"needs a BPE model" in run.stderr


@each_algorithm
@settings(max_examples=30)
@given(small_alphabet_texts(), st.integers(257, 280), unicode_text, pretokenizers)
def test_ties_fall_as_in_tokenizers(algorithm, tmp_path_factory, texts, size, other, pretokenizer):
    path = tmp_path_factory.getbasetemp() / "ties.json"
    options = {"algorithm": algorithm, "pretokenizer": pretokenizer, "special_tokens": ["[EOS]"]}
    tokenizer = bpe_fast.train(texts, size, **options)
    tokenizer.save(path)
    theirs = tokenizers.Tokenizer.from_file(str(path))
    theirs.encode_special_tokens = True
    runs = [letter * n for letter in "abcλ" for n in range(2, 20)]
    for text in [*texts, *runs, other, "[EOS]"]:
        assert theirs.encode(text).ids == tokenizer.encode(text).tolist()


@each_algorithm
@pytest.mark.parametrize("markers", MARKERS[1:])
def test_files_with_markers_are_ours_alone(algorithm, markers, books, tmp_path):
    tokenizer = bpe_fast.train(books[0], 600, algorithm=algorithm, markers=markers)
    tokenizer.save(tmp_path / "t.json")
    ids = Tokenizer.load(tmp_path / "t.json").encode(books[1])
    assert np.array_equal(ids, tokenizer.encode(books[1])) and tokenizer.decode(ids) == books[1]
    with pytest.raises(Exception, match="PreTokenizer"):
        tokenizers.Tokenizer.from_file(str(tmp_path / "t.json"))


@each_algorithm
def test_no_token_crosses_a_segmenter_s_cut(algorithm):
    tokenizer = bpe_fast.train(
        "amat amat", 259, algorithm=algorithm, segmenter={"amat": ["am", "at"]}
    )
    assert list(map(tokenizer.token_text, tokenizer.encode("amat"))) == ["am", "at"]


def test_a_new_special_token_keeps_the_other_ids(trained, books, tmp_path):
    trained.with_special_token("<pad>").save(tmp_path / "t.json")
    longer = Tokenizer.load(tmp_path / "t.json")
    assert longer.special_tokens == {"[EOS]": 1499, "<pad>": 1500}
    assert np.array_equal(longer.encode(books[5]), trained.encode(books[5]))
    clash = bpe_fast.train("ab", 257, algorithm="unigram").with_special_token("ab")
    with pytest.raises(InputError, match="spelled alike, as 'ab'"):
        clash.save(tmp_path / "t.json")


@pytest.mark.parametrize(
    ("place", "entry", "message"),
    [
        (0, ["ab", -1.0], "a Unigram model is not supported"),
        (300, ["", -1.0], "a Unigram model is not supported"),
        (300, ["a", -1.0], "spelled alike"),
        (300, ["abc", -0.1], "multiples of"),
        (300, ["abc", math.nan], "multiples of"),
        (300, ["abc"], "cannot load"),
    ],
)
def test_an_edited_file_is_refused(trained, tmp_path, place, entry, message):
    trained.save(path := tmp_path / "t.json")
    document = json.loads(path.read_bytes())
    document["model"]["vocab"][place] = entry
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        Tokenizer.load(path)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda t: t.merges, "has no merges"),
        (lambda t: t.encode("λόγος", dropout=0.1), "only BPE has dropout"),
        (lambda t: t.truncate(300), "cannot be truncated"),
        (lambda t: list(t.encode_at_sizes(["λόγος"], [300])), "cannot be truncated"),
        (lambda t: bpe_fast.train_further(t, "λόγος", 2000), "or trained further"),
        (lambda t: t.to_tiktoken(), "only BPE"),
    ],
)
def test_what_only_bpe_does_is_refused(trained, use, message):
    with pytest.raises(InputError, match=message):
        use(trained)


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (300, {"algorithm": "wordpiece"}, "algorithm must be one of"),
        (300, {"algorithm": "unigram", "unit": "char"}, "unit='byte'"),
        (300, {"algorithm": "mingram", "unit": "word"}, "unit='byte'"),
        (300, {"algorithm": "mingram", "superword_from": 280}, "only BPE has superwords"),
        (300, {"algorithm": "unigram", "ties": "huggingface"}, "leave ties out"),
        (255, {"algorithm": "unigram"}, "must be from 256"),
    ],
)
def test_options_that_do_not_fit_are_refused(size, options, message):
    with pytest.raises(InputError, match=message):
        bpe_fast.train("arma", size, **options)


def test_the_twin_of_bpe_refuses_other_algorithms():
    with pytest.raises(InputError, match=r"reference\.unigram"):
        reference.train("arma", 257, algorithm="unigram")
