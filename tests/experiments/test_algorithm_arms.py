"""Unigram, MinGram and SentencePiece models as arms."""

import pytest

import data_prep
import experiments
import gpt
from bpe_fast import InputError
from experiments import Arm, Budget, Study
from experiments.tokenization.arms import load_tokenizer

MODELS = {"m": gpt.Preset(gpt.Shape(1, 2, 16), gpt.Recipe(steps=2, batch_size=4), 96)}
TWO_STEPS = Budget(2, "steps")


def test_each_size_is_trained_apart_and_scored(corpus, tmp_path):
    arms = ["words+unigram", "words+mingram+boundary"]
    study = Study([300, 400], arms, MODELS, budget=TWO_STEPS)
    rows = experiments.sweep(corpus, tmp_path, study).to_pylist()
    found = {(row["arm"], row["vocab_size"]): row for row in rows}
    assert set(found) == {(arm, size) for arm in arms for size in (300, 400)}
    for (arm, size), row in found.items():
        tokenizer = load_tokenizer(tmp_path / "runs" / row["run"])
        assert (tokenizer.vocab_size, tokenizer.options.algorithm) == (size, arm.split("+")[1])
        assert 0 < row["test_bpb"] < 8


def test_compare_tells_the_algorithms_apart(corpus):
    arms = [
        f"words{name}{more}" for name in ("", "+unigram", "+mingram") for more in ("", "+markers")
    ]
    bits = experiments.compare(corpus, arms, vocab_size=500)["bigram_validation_bpb"].to_pylist()
    assert len(set(bits)) == len(arms) and None not in bits
    with pytest.raises(InputError, match="too small"), pytest.warns(match="gives at most"):
        experiments.compare(corpus, ["words+unigram"], vocab_size=1_000_000)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("words+unigram+dropout", "only BPE has dropout"),
        ("words+mingram+superword", "only BPE has superwords"),
        ("words+unigram+char", "unit='byte'"),
        ("hf-whitespace+unigram", "keeps all white space"),
        ("words+unigram+mingram", "contradicts"),
    ],
)
def test_an_arm_that_cannot_be_trained_is_refused_by_name(name, message):
    with pytest.raises(InputError, match=message):
        Arm.named(name)


def test_a_sentencepiece_model_is_an_arm(corpus, tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    texts = data_prep.open_corpus(corpus)["text"].to_pylist()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_prefix=tmp_path / "sp",
        vocab_size=600,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    path, text = str(tmp_path / "sp.model"), "καὶ 😀\n[EOS]"
    study = Study([300], [path], MODELS, budget=TWO_STEPS)
    (row,) = experiments.sweep(corpus, tmp_path / "study", study).to_pylist()
    assert row["vocab_size"] == 601 and 0 < row["test_bpb"] < 8
    kept = load_tokenizer(tmp_path / "study" / "runs" / row["run"])
    ids = sentencepiece.SentencePieceProcessor(path).encode(text)
    assert kept.encode(text).tolist() == ids and kept.decode([*ids, 600]) == text + "[EOS]"
    assert kept.byte_lengths(ids).sum() == len(f" {text}".encode())
    for content in (b"", b"not a model"):
        (tmp_path / "bad.model").write_bytes(content)
        with pytest.raises(InputError, match="cannot load the SentencePiece model"):
            load_tokenizer(tmp_path / "bad.model")
