"""Agreement with tokenizers 0.23 and 1.x, transformers and tiktoken."""

import json
import os
import random
import subprocess
import sys

import pytest
import regex
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext import openai_public

import bpe_fast
import data_prep
from bpe_fast import Tokenizer
from bpe_fast.models.bpe import Bpe
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.models.byte_spelling import ALPHABET, spell
from bpe_fast.options import Options
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.patterns import PRETOKENIZERS, choose
from tests.strategies import LOSSLESS, long_mixture, small_alphabet_texts, unicode_text

PATTERNS = [r"\p{N}{1,3}+|\p{L}+", r"\w+|[^\w\s]+", r"^\s+|\S+$|\b.", r"[\p{Greek}a-z\x20-]+?|\W"]
CUTTERS = [{"pretokenizer": name} for name in LOSSLESS] + [{"pattern": p} for p in PATTERNS]
CUTTERS += [
    {"pretokenizer": "latin-suffix", "suffixes": ["s", "ve"]},
    {"superword_from": 700},
    *({"unit": "char", "pretokenizer": name} for name in ("none", "gpt2", "greek")),
]


@pytest.fixture(scope="module")
def texts(books):
    rng = random.Random(0)
    mixtures = [long_mixture(rng, 60).decode() for _ in range(150)]
    return [*mixtures, books[3][:3000], "1234567890123 a[EOS] [EOS]\n", "", "x\n\n"]


def saved(texts, folder, **options):
    tokenizer = bpe_fast.train(texts[::2], 900, special_tokens=["[EOS]"], **options)
    tokenizer.save(folder / "tokenizer.json")
    return str(folder / "tokenizer.json"), tokenizer.encode_batch(
        texts, allow_special=True
    ).to_pylist()


def bpe_trainer(texts, vocab_size, **options):
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"initial_alphabet": list(ALPHABET), "show_progress": False, **options}
    theirs.train_from_iterator(
        texts, tokenizers.trainers.BpeTrainer(vocab_size=vocab_size, **options)
    )
    return theirs


def assert_merges_equal_bpe_trainers(texts, vocab_size, **options):
    ours = bpe_fast.train(texts, vocab_size, pretokenizer="gpt2", ties="huggingface", **options)
    names = [spell(token) for token in ours.model.tokens]
    theirs = json.loads(bpe_trainer(texts, vocab_size, **options).to_str())["model"]["merges"]
    assert [[names[left], names[right]] for left, right in ours.merges] == theirs


@settings(max_examples=300)
@given(small_alphabet_texts() | st.lists(unicode_text, max_size=4), st.integers(1, 3))
def test_bpe_trainer_on_fuzzed_text(texts, min_frequency):
    assert_merges_equal_bpe_trainers(texts, 320, min_frequency=min_frequency)


def test_bpe_trainer_on_the_sample(books):
    assert_merges_equal_bpe_trainers(books, 20_000)


def test_bpe_trainer_on_the_greek_corpus(corpora):
    corpus = data_prep.read_raw([corpora / "canonical-greekLit"]).corpus
    assert_merges_equal_bpe_trainers(corpus["text"].to_pylist(), 32_768)


@pytest.mark.parametrize("cutter", CUTTERS, ids=str)
def test_a_saved_file_here_and_in_tokenizers(texts, tmp_path, cutter):
    path, ids = saved(texts, tmp_path, **cutter)
    assert Tokenizer.load(path).encode_batch(texts, allow_special=True).to_pylist() == ids
    theirs = tokenizers.Tokenizer.from_file(path)
    assert [encoding.ids for encoding in theirs.encode_batch(texts)] == ids
    assert theirs.decode_batch(ids, skip_special_tokens=False) == texts
    theirs.save(path)  # which drops our header
    if cutter.keys() <= {"pretokenizer", "pattern", "superword_from"}:
        assert Tokenizer.load(path).encode_batch(texts, allow_special=True).to_pylist() == ids


IN_TOKENIZERS_1 = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1.")
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
ids = [encoding.ids for encoding in tokenizer.encode_batch(json.load(sys.stdin))]
print(json.dumps([ids, [tokenizer.decode(row, skip_special_tokens=False) for row in ids]]))
"""


@pytest.mark.skipif("TOKENIZERS_1" not in os.environ, reason="TOKENIZERS_1 names no folder")
@pytest.mark.parametrize("cutter", CUTTERS, ids=str)
def test_a_saved_file_in_tokenizers_1(texts, tmp_path, cutter):
    path, ids = saved(texts, tmp_path, **cutter)
    answer = subprocess.check_output(
        [sys.executable, "-c", IN_TOKENIZERS_1, path],
        input=json.dumps(texts).encode(),
        env={**os.environ, "PYTHONPATH": os.environ["TOKENIZERS_1"]},
    )
    assert json.loads(answer) == [ids, texts]


@pytest.mark.parametrize("pretokenizer", LOSSLESS)
def test_a_saved_file_in_transformers(texts, tmp_path, pretokenizer):
    from transformers import PreTrainedTokenizerFast

    path, ids = saved(texts, tmp_path, pretokenizer=pretokenizer)
    theirs = PreTrainedTokenizerFast(tokenizer_file=path, eos_token="[EOS]")
    assert theirs(texts)["input_ids"] == ids
    assert theirs.batch_decode(ids) == texts


@pytest.mark.parametrize(
    "pattern", [r"\X", "[[:alpha:]]+", r"\d{2}?", "(?i)ss", r"\pL+", r"[\x80-\xff]+", r"[\w-.]+"]
)
def test_a_pattern_that_others_would_misread_is_refused_by_them(texts, tmp_path, pattern):
    path, ids = saved(texts, tmp_path, pattern=pattern)
    assert Tokenizer.load(path).encode_batch(texts, allow_special=True).to_pylist() == ids
    with pytest.raises(Exception, match="did not match any variant"):
        tokenizers.Tokenizer.from_file(path)


@pytest.mark.parametrize(
    ("pretokenizer", "encoding"), [("gpt4", "cl100k_base"), ("o200k", "o200k_base")]
)
def test_patterns_are_tiktokens(texts, pretokenizer, encoding, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    pattern = getattr(openai_public, encoding)()["pat_str"]
    for text in map(unicode.freeze, texts):
        assert bpe_fast.pretokenize(text, pretokenizer) == regex.findall(pattern, text)


@pytest.mark.parametrize("pretokenizer", [n for n in LOSSLESS if not PRETOKENIZERS[n].steps])
def test_export_to_tiktoken(texts, tmp_path, pretokenizer):
    path, ids = saved(texts, tmp_path, pretokenizer=pretokenizer)
    assert Tokenizer.load(path).to_tiktoken().encode_batch(texts, allowed_special="all") == ids


@pytest.mark.parametrize(
    ("vocabulary", "pattern", "message"),
    [
        (Vocabulary([], []), "a+", "unmatched"),
        (Vocabulary([], ["<a>", "<a>b"]), None, "start of another"),
        (Vocabulary([(97, 98), (98, 99)], [], [*range(256), 257, 256]), None, "order"),
        (Vocabulary([(97, 98), (98, 99), (97, 257)], []), None, "from its own bytes"),
    ],
)
def test_tiktoken_is_refused_where_it_would_differ(vocabulary, pattern, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer(Bpe(vocabulary), Options(choose(pattern=pattern))).to_tiktoken()


def test_ids_of_its_own_with_bytes_missing(tmp_path):
    theirs = bpe_trainer(["abab cd"], 10, initial_alphabet=[], special_tokens=["<s>"])
    theirs.save(str(tmp_path / "t.json"))
    ours = Tokenizer.load(tmp_path / "t.json")
    assert ours.encode("<s>ab cdab", allow_special=True).tolist() == theirs.encode("<s>ab cdab").ids
    for encode in (ours.encode, ours.encode_batch):
        with pytest.raises(ValueError, match="byte 0x7a, which this tokenizer lacks"):
            encode("abz")
    further = bpe_fast.train_further(ours, "da da", 11)
    assert further.model.tokens == [*ours.model.tokens, b"da"]
    assert further.truncate(8).model.tokens == ours.model.tokens[:8]


def test_offsets_are_those_of_tokenizers(texts, tmp_path):
    path, all_ids = saved(texts, tmp_path)
    ours, theirs = Tokenizer.load(path), tokenizers.Tokenizer.from_file(path)
    for text, ids in zip(texts, all_ids, strict=True):
        assert list(map(tuple, ours.offsets(ids).tolist())) == theirs.encode(text).offsets
        spans = ours.offsets(ids, unit="byte")
        assert [text.encode()[a:b] for a, b in spans] == list(map(ours.token_bytes, ids))


RECIPE = {
    "pretokenizer": "hf-whitespace",
    "unit": "char",
    "ties": "huggingface",
    "special_tokens": ["[EOS]", "[UNK]"],
}


def assert_the_recipe_equals_bpe_trainer(training, others, vocab_size, folder):
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="[UNK]"))
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=RECIPE["special_tokens"], show_progress=False
    )
    theirs.train_from_iterator(training, trainer)
    bpe_fast.train(training, vocab_size, **RECIPE).save(folder / "recipe.json")
    ours, expected = json.loads((folder / "recipe.json").read_bytes()), json.loads(theirs.to_str())
    assert ours["model"]["vocab"] == expected["model"]["vocab"]
    assert ours["model"]["merges"] == expected["model"]["merges"]
    ids = [encoding.ids for encoding in theirs.encode_batch(others)]
    assert Tokenizer.load(folder / "recipe.json").encode_batch(others).to_pylist() == ids
    reloaded = tokenizers.Tokenizer.from_file(str(folder / "recipe.json"))
    assert [encoding.ids for encoding in reloaded.encode_batch(others)] == ids


def test_the_whitespace_recipe_on_the_sample(books, texts, tmp_path):
    others = [text for text in texts if "[EOS]" not in text]
    assert_the_recipe_equals_bpe_trainer(books, others, 30_000, tmp_path)
    tokenizer = Tokenizer.load(tmp_path / "recipe.json")
    assert tokenizer.decode(tokenizer.encode("καὶ 漢")) == "καὶ[UNK]" and "lossy" in repr(tokenizer)


@settings(max_examples=100)
@given(st.lists(unicode_text, min_size=2, max_size=4))
def test_the_whitespace_recipe_on_fuzzed_text(tmp_path_factory, texts):
    assert_the_recipe_equals_bpe_trainer(texts[1:], texts, 200, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize("options", [{"unit": "word"}, {"markers": ["space"]}], ids=str)
def test_what_the_format_cannot_express_is_refused_by_others(texts, tmp_path, options):
    path, ids = saved(texts, tmp_path, **options)
    assert Tokenizer.load(path).encode_batch(texts, allow_special=True).to_pylist() == ids
    with pytest.raises(Exception, match="did not match any variant"):
        tokenizers.Tokenizer.from_file(path)
