import shutil

import pyarrow.parquet as pq
import pytest

import data_prep
import experiments
import gpt

PRESET = gpt.Preset(gpt.Shape(1, 2, 32), gpt.Recipe(steps=120, batch_size=16, head_lr=0.02), 96)
GRID = {"vocab_sizes": [400, 300], "arms": ["words", "none"], "model": PRESET}


@pytest.fixture(scope="module")
def corpus(sample_path, tmp_path_factory):
    return shutil.copy(sample_path, tmp_path_factory.mktemp("corpus") / "<b>nt.arrow")


@pytest.fixture(scope="module")
def study(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    experiments.sweep(corpus, folder, **GRID)
    return folder


def test_results(study):
    rows = pq.read_table(study / "results.parquet").to_pylist()
    settings = [(row["arm"], row["pretokenizer"], row["vocab_size"], row["seed"]) for row in rows]
    assert settings == [(arm, arm, size, 0) for arm in ("words", "none") for size in (300, 400)]
    for row in rows:
        assert row["validation_bpb"] < row["unigram_validation_bpb"]
        assert row["test_bpb"] < row["unigram_test_bpb"]
        assert row["bytes_seen"] == pytest.approx(120 * 16 * 96, rel=0.02)
        assert row["tokens_per_second"] > 0


def test_the_report_stands_alone_and_escapes_names(study):
    shutil.rmtree(study / "figures")
    page = experiments.write_report(study).read_text("utf-8")
    assert page.count('src="data:image/png') == len(list((study / "figures").iterdir())) == 2
    assert "&lt;b&gt;nt.arrow" in page and "<b>nt" not in page


def test_finished_runs_are_not_repeated(corpus, study, monkeypatch):
    before = pq.read_table(study / "results.parquet")
    monkeypatch.delattr("gpt.train")
    assert experiments.sweep(corpus, study, **GRID).equals(before)


def test_other_text_or_settings_make_other_runs(books, tmp_path):
    names = set()
    for text, steps in [(books[0][:4000], 1), (books[0][:4000], 2), (books[1][:4000], 2)]:
        (tmp_path / "a.txt").write_text(text, "utf-8")
        data_prep.build_corpus([tmp_path / "a.txt"], tmp_path / "c.arrow")
        options = {"vocab_sizes": [257], "model": PRESET, "steps": steps}
        names.add(experiments.sweep(tmp_path / "c.arrow", tmp_path, **options)["run"][0].as_py())
    assert len(names) == 3


def test_a_prompt_gets_the_corpus_form_and_a_continuation(study):
    run = next((study / "runs").iterdir())
    prompt, *continuation = experiments.generate(run, "α\u0313λλ’", tokens=20)
    assert prompt == "ἀλλʼ"
    assert len(continuation) == 20 and "".join(continuation)
