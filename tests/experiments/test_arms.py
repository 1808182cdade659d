import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

import pyarrow.parquet as pq
import pytest
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

import bpe_fast
import data_prep
import experiments
import gpt
from bpe_fast.pretokenization.enclitics import Rule
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from experiments import Budget, Study
from experiments.tokenization import treebank
from experiments.tokenization.arms import load_tokenizer
from tests.published import added, document, written

MODELS = {"m": gpt.Preset(gpt.Shape(1, 2, 16), gpt.Recipe(steps=30, batch_size=32), 96)}
ONE_STEP = Budget(1, "steps")
OURS = ["greek", "words+char", "words+word", "words+superword", "greek+markers", "words+dropout"]


@pytest.fixture(scope="module")
def foreign(corpus):
    """A lossless Unigram and a lossy WordPiece."""
    unigram = tokenizers.Tokenizer(models.Unigram())
    unigram.pre_tokenizer, unigram.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    pieces = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
    pieces.normalizer, pieces.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    paths = [str(corpus.with_name(name)) for name in ("unigram.json", "pieces.json")]
    kinds = [
        (unigram, trainers.UnigramTrainer(vocab_size=500, unk_token="?", special_tokens=["?"])),
        (pieces, trainers.WordPieceTrainer(vocab_size=500, special_tokens=["[UNK]"])),
    ]
    for (tokenizer, trainer), path in zip(kinds, paths, strict=True):
        tokenizer.train_from_iterator(data_prep.open_corpus(corpus)["text"].to_pylist(), trainer)
        tokenizer.save(path)
    return paths


def test_every_kind_of_arm_reads_the_same_text_and_lossy_ones_are_not_ranked(
    corpus, foreign, tmp_path
):
    arms = [*OURS, foreign[0], "hf-whitespace", foreign[1]]
    rows = experiments.sweep(corpus, tmp_path, Study([600], arms, MODELS)).to_pylist()
    assert [row["test_bpb"] is None for row in rows] == [False] * 7 + [True] * 2
    for row in rows:
        assert row["bytes_seen"] == pytest.approx(30 * 32 * 96, rel=0.03), row["arm"]
        assert (
            len("".join(experiments.generate(tmp_path / "runs" / row["run"], "καὶ", tokens=9))) > 3
        )
    assert "hf-whitespace (lossy)" in (tmp_path / "report.html").read_text("utf-8")
    offsets = pq.read_table(tmp_path / "runs" / rows[4]["run"] / "losses.parquet")["byte_offset"]
    assert min(offsets.to_pylist()) == 0


def test_arms_that_differ_only_in_options_share_no_run(corpus, tmp_path):
    arms = [experiments.Arm("a", {"max_token_length": length}) for length in (4, 8)]
    runs = [
        experiments.sweep(corpus, tmp_path, Study([300], [arm], MODELS, budget=ONE_STEP))
        for arm in arms
    ]
    assert runs[0]["run"] != runs[1]["run"]


@pytest.mark.parametrize(
    ("arm", "built_in", "change"),
    [
        ("words", "words", {"pattern": r"\s+|\S+"}),
        ("words+superword", "phrases", {"pattern": r"\s+|\S+"}),
        ("latin", "latin", {"steps": (Rule("arma", ("que",)),)}),
    ],
)
def test_an_arms_identity_follows_its_resolved_patterns(monkeypatch, arm, built_in, change):
    before = experiments.Arm.named(arm).identity
    assert replace(experiments.Arm.named(arm), name="other").identity == before
    monkeypatch.setitem(PRETOKENIZERS, built_in, replace(PRETOKENIZERS[built_in], **change))
    assert experiments.Arm.named(arm).identity != before


def test_an_arm_that_normalizes_is_lossless_on_text_that_is_normal(corpus, tmp_path):
    path = written(document([""], tokens=[added("καὶ")], normalizer={"type": "NFC"}), tmp_path)
    study = Study([300], [path], MODELS, budget=ONE_STEP)
    (row,) = experiments.sweep(corpus, tmp_path / "s", study).to_pylist()
    assert row["pretokenizer"] == "gpt2" and row["lossless"] and row["test_bpb"] > 0
    assert "(lossy)" in str(experiments.show([path], "e\u0301"))


def test_a_foreign_bpes_own_dropout_is_not_applied(books, tmp_path):
    theirs = tokenizers.Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.Metaspace()
    text = books[0][:5000]
    theirs.train_from_iterator([text], trainers.BpeTrainer(vocab_size=300))
    expected = theirs.encode(text).ids
    theirs.model.dropout = 0.5
    theirs.save(str(tmp_path / "theirs.json"))
    assert theirs.encode(text).ids != expected
    loaded = load_tokenizer(tmp_path / "theirs.json")
    assert [loaded.encode(text).tolist() for _ in range(2)] == [expected] * 2


def theirs(kind, texts):
    """A lossless tokenizer that only `tokenizers` can run, in each common way of spelling bytes."""
    model = models.BPE(byte_fallback=True) if kind == "fallback" else models.Unigram()
    tokenizer, trainer = tokenizers.Tokenizer(model), trainers.UnigramTrainer(vocab_size=500)
    if kind == "metaspace":
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
    elif kind == "bytes":
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.ByteLevel(),
            decoders.ByteLevel(),
        )
    else:
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        )
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
        names = [f"<0x{byte:02X}>" for byte in range(256)]
        trainer = trainers.BpeTrainer(vocab_size=500, limit_alphabet=30, special_tokens=names)
    tokenizer.train_from_iterator(texts, trainer)
    return json.dumps({**json.loads(tokenizer.to_str()), "added_tokens": []})


@pytest.mark.parametrize("kind", ["metaspace", "bytes", "fallback"])
def test_a_foreign_arm_has_offsets_readable_tokens_and_losses_by_word(corpus, tmp_path, kind):
    documents = data_prep.open_corpus(corpus).to_pylist()
    texts = {row["id"]: row["text"].encode() for row in documents}
    (tmp_path / "t.json").write_text(theirs(kind, [row["text"] for row in documents]), "utf-8")
    study = Study([300], [str(tmp_path / "t.json")], MODELS, budget=ONE_STEP)
    (result,) = experiments.sweep(corpus, tmp_path / "s", study).to_pylist()
    tokenizer = load_tokenizer(tmp_path / "t.json")
    losses = pq.read_table(tmp_path / "s/runs" / result["run"] / "losses.parquet").to_pylist()
    for _, tokens in groupby(losses, lambda token: token["row"]):
        for place, (token, following) in enumerate(pairwise(tokens)):
            spanned = texts[token["document"]][token["byte_offset"] : following["byte_offset"]]
            text = spanned.decode(errors="backslashreplace")
            assert tokenizer.token_text(token["token"]) in (text, " " * (place == 0) + text)
    parts = pq.read_table(
        tmp_path / "s/parts.parquet", filters=[("split", "=", "test")]
    ).to_pydict()
    assert None not in parts["frequency"] and len(set(parts["frequency"])) > 2
    assert sum(parts["bits"]) / sum(parts["n_bytes"]) == pytest.approx(result["test_bpb"])
    (tokens,) = experiments.show({"t": tokenizer}, "καὶ τοῦ").rows.values()
    assert "".join(text for _, text in tokens) == " καὶ τοῦ"


def test_an_arm_takes_any_option_of_training_and_names_one_that_is_not(corpus):
    arms = [experiments.Arm("a", {"threads": 1, "progress": False}), "words"]
    assert len(set(experiments.compare(corpus, arms, vocab_size=300)["bytes_per_token"])) == 1
    with pytest.raises(bpe_fast.InputError, match="b: 'treads' is not an option"):
        experiments.Arm("b", {"treads": 1})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"options": {"superword_asked": 300}}, "not an option"),
        ({"options": {"unit": "char"}, "source": "t.json"}, "takes no options"),
        ({"superword_share": 80}, "from 0 to 1"),
        ({"dropout": 10}, "from 0 to 1"),
    ],
)
def test_an_arm_that_makes_no_sense_is_refused(fields, message):
    with pytest.raises(bpe_fast.InputError, match=message):
        experiments.Arm("a", **fields)


def test_modifiers_may_not_contradict_each_other():
    with pytest.raises(bpe_fast.InputError, match="contradicts"):
        experiments.Arm.named("words+char+word")


def test_a_study_of_only_lossy_arms(corpus, tmp_path):
    study = Study([300], ["hf-whitespace"], MODELS, budget=ONE_STEP)
    (row,) = experiments.sweep(corpus, tmp_path, study).to_pylist()
    assert row["validation_bpb"] is None and row["validation_loss"] > 0


@pytest.mark.skipif("TOKENIZERS_1" not in os.environ, reason="TOKENIZERS_1 names no folder")
def test_foreign_tokenizers_give_the_same_with_tokenizers_1(corpus, foreign):
    code = (
        "import sys, json, experiments\n"
        "print(json.dumps(experiments.compare(sys.argv[1], sys.argv[2:]).to_pylist()))"
    )
    environment = {**os.environ, "PYTHONPATH": os.environ["TOKENIZERS_1"]}
    answer = subprocess.check_output(
        [sys.executable, "-c", code, corpus, *foreign], env=environment
    )
    assert json.loads(answer) == experiments.compare(corpus, foreign).to_pylist()


def test_compare_on_plain_bytes(tmp_path):
    rows = [{"text": "ab ab", "split": "train"}, {"text": "ab λ", "split": "validation"}]
    data_prep.build_from_texts(rows, tmp_path / "c.arrow")
    (row,) = experiments.compare(tmp_path / "c.arrow", ["words"], vocab_size=257).to_pylist()
    assert (row["bytes_per_token"], row["tokens_per_word"], row["partial_tokens"]) == (1, 2.5, 0.4)
    assert row["vocabulary_used"] == 5 / 257
    assert row["renyi_efficiency"] == pytest.approx(math.log(5) / math.log(257))


CONLLU = (
    "# a\n1-2\tvirumque\n1\tvirum\n2\tque\n3\tbene\n3.1\test\n\n"
    "1-2\tneque\n1\tne\n2\tque\n3-4\tmecum\n3\tme\n4\tcum\n"
)


def test_cuts_are_scored_against_multi_word_tokens(corpus, tmp_path):
    (tmp_path / "a.conllu").write_text(CONLLU)
    found = experiments.compare(
        corpus, ["latin", "latin-suffix"], vocab_size=257, conllu=tmp_path / "a.conllu"
    )
    scores = {
        row["arm"]: (row["piece_precision"], row["piece_recall"]) for row in found.to_pylist()
    }
    assert scores == {"latin": (1, 0.5), "latin-suffix": (0.5, 0.5)}
    assert found["token_precision"].to_pylist() == [2 / 14] * 2


def test_enclitics_are_named_in_any_case_and_with_or_without_a_hyphen(corpus, tmp_path):
    (tmp_path / "a.conllu").write_text(CONLLU)
    words = treebank.read_words(tmp_path / "a.conllu", ["-QUE"])
    assert [word.form for word in words] == ["virumque", "bene"]
    with pytest.raises(bpe_fast.InputError, match="name its CoNLL-U file"):
        experiments.compare(corpus, ["latin"], enclitics=["que"])


def test_the_latin_rule_on_a_treebank(corpora):
    words = treebank.read_words(corpora / "la_perseus-ud-train.conllu", ["que", "ne", "ve", "ue"])

    pieces = bpe_fast.pretokenize(treebank.running_text(words), "latin")
    precision, recall = treebank.precision_and_recall(words, accumulate(map(len, pieces)))
    assert precision >= 0.98 and recall == 65 / 69
    # The four are left whole on purpose: grammars take them as one word.
    missed = [w.form for w in words if w.parts and len(bpe_fast.pretokenize(w.form, "latin")) == 1]
    assert sorted(missed) == ["namque", "namque", "plerique", "plerique"]


def test_show():
    tokenizer = bpe_fast.train("<b>que", 260, pretokenizer="none")
    cuts = experiments.show({"<i>": tokenizer, "b": tokenizer.truncate(256)}, "<b>\n")
    assert str(cuts) == "<i>    2  |<b>|\\n|\nb      4  |<|b|>|\\n|"
    assert "\x1b[" in cuts.text(colour=True)
    assert "&lt;b&gt;" in cuts._repr_html_() and "<i>" not in cuts._repr_html_()
