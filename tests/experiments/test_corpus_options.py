"""Folded and labelled corpora, from the command line to scoring and comparing."""

import math

import pyarrow as pa
import pytest

import data_prep
import experiments
import gpt
from bpe_fast import storage
from experiments.cli import main
from experiments.tokenization.comparing import comparison_text

FOLD = ["case", "accents", "uv", "whitespace"]


def built(path, texts, **options):
    splits = ["test", "validation", *["train"] * (len(texts) - 2)]
    rows = [{"text": text, "split": split} for text, split in zip(texts, splits, strict=True)]
    data_prep.build_from_texts(rows, path, **options)
    return path


def test_the_options_of_the_command(tmp_path, monkeypatch, capsys):
    def run(*options):
        with pytest.raises(SystemExit):
            main(["corpus", "a", "b=c", *options])
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    for folder, word in (("a", "Via"), ("b=c", "Ὁδός")):
        (tmp_path / folder).mkdir()
        for name in "xyz":
            (tmp_path / folder / f"{name}1.txt").write_text(f"{word} {name}\nend, 1\nEND", "utf-8")
    printed = run(
        *("--fold", "uv, case", "--fold", "accents", "--group-by", "name"),
        *("--drop-lines", r"end, \d{1,2}", "--drop-lines", "END"),
        *("--label-language", "a=lat", "--label-language", "b=c=grc"),
    )
    assert "Lines dropped: 6 that match 'END'" in printed
    rows = data_prep.open_corpus("corpus.arrow").to_pylist()
    found = {(row["text"], row["language"], row["group"]) for row in rows}
    assert {("uia x", "lat", "a/x*"), ("οδος z", "grc", "b=c/z*")} < found
    assert "'lat' has no path" in run("--label-language", "lat", "--label-language", "a=grc")


@pytest.fixture(scope="module")
def study(books, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folded")
    corpus = built(folder / "c.arrow", [book[:500] for book in books[:6]], fold=FOLD)
    preset = gpt.Preset(gpt.Shape(1, 2, 16), gpt.Recipe(steps=2, batch_size=4), 64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("experiments.running.domains.write_report", lambda folder: None)
        patch.setattr("experiments.running.sweeping.write_report", lambda folder: None)
        declared = experiments.Study([280], models={"m": preset})
        experiments.sweep(corpus, folder / "study", declared, workers=0)
        yield folder / "study"


def test_text_for_a_run_is_folded_as_its_corpus_was(study):
    (run,) = (study / "runs").iterdir()
    typed, folded = experiments.score(run, [" Ἀλλ’  ὁ ΛΟΓΟΣ\n", "αλλʼ ο λογος"]).to_pylist()
    assert typed == folded and folded["text"] == "αλλʼ ο λογος"
    assert next(experiments.generate(run, "Ὁ  Λόγος \n")) == "ο λογος\n"


@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"fold": ["case"]}])
def test_another_corpus_is_folded_as_the_studys_was(study, tmp_path, options):
    texts = ["Ἀλλ’  ὁ ΛΟΓΟΣ\n", "Vīvit", "τῷ θεῷ"]
    other = built(tmp_path / "other.arrow", texts, **options)
    sums = experiments.score_study(study, other, name=tmp_path.name)
    expected = [len(text.encode()) for text in ("αλλʼ ο λογος", "uiuit", "τω θεω")]
    assert sorted(sums["n_bytes"].to_pylist()) == sorted(expected)


ROWS = [
    {"text": "ab ab ba λα λβ", "split": "train", "language": "ita"},
    {"text": "ab ba", "split": "validation", "language": "lat"},
    {"text": "λα λλ λβ", "split": "validation", "language": "grc"},
    {"text": "bab", "split": "validation", "language": "lat"},
    {"text": "b", "split": "validation"},
]


def test_each_language_gets_the_figures_that_it_would_have_alone(tmp_path):
    def compared(rows):
        data_prep.build_from_texts(rows, tmp_path / "c.arrow")
        own = {"per_a": lambda corpus: 1 / int((corpus.ids["validation"] == ord("a")).sum())}
        return experiments.compare(tmp_path / "c.arrow", ["words"], vocab_size=257, metrics=own)

    joint = compared(ROWS)
    (row,) = joint.to_pylist()
    (latin,) = compared([{**r, "language": "lat"} for r in (ROWS[0], ROWS[1], ROWS[3])]).to_pylist()
    for name in latin.keys() - {"arm", "vocab_size", "pretokenizer"}:
        assert row[f"{name}_lat"] == latin[name], name
    assert (row["tokens_per_word_grc"], row["per_a_grc"]) == (14 / 3, None)
    sizes = {"grc": 14, "ita": 0, "lat": 8, "unknown": 1}
    assert storage.header_of(joint)["languages"] == sizes
    parts = sum(row[f"unigram_validation_bpb_{name}"] * n for name, n in sizes.items() if n)
    assert math.isclose(parts, row["unigram_validation_bpb"] * 23)
    _, greek, _, _, note = comparison_text(joint).split("\n\n")
    assert greek.startswith("Language grc (14 bytes)") and "4.67" in greek
    assert note == "The validation text has nothing in ita."
    assert not any(map(pa.types.is_nested, joint.schema.types))  # so that it can be saved as CSV
