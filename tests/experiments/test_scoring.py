import csv
import math
import shutil
import unicodedata
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import torch

import data_prep
import experiments
import gpt
from bpe_fast import InputError, storage
from experiments import Study
from experiments.cli import main
from experiments.reporting.intervals import paired_interval
from experiments.reporting.results import Results
from experiments.running import domains

PRESET = gpt.Preset(gpt.Shape(1, 2, 16), gpt.Recipe(steps=8, batch_size=8, head_lr=0.02), 96)
STUDY = Study([300], ["words", "words+markers", "hf-whitespace"], {"m": PRESET}, seeds=2)


@pytest.fixture(scope="module", autouse=True)
def no_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("experiments.reporting.page.save_figure", lambda figure, stem: b"")
        yield


@pytest.fixture(scope="module")
def finished(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    experiments.sweep(corpus, folder, STUDY, workers=0)
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


@pytest.fixture(scope="module")
def runs(finished):
    rows = pq.read_table(finished / "results.parquet").to_pylist()
    return {row["arm"]: finished / "runs" / row["run"] for row in rows}


def built(path, texts, **options):
    splits = ["train", "validation", *["test"] * (len(texts) - 2)]
    rows = [{"text": text, "split": split} for text, split in zip(texts, splits, strict=True)]
    data_prep.build_from_texts(rows, path, **options)
    return path


@pytest.fixture
def texts(books):
    return [book[2000:2400].strip() for book in books[:4]]


@pytest.fixture
def other(texts, tmp_path):
    return built(tmp_path / "<u>other.arrow", texts)


@pytest.mark.parametrize("arm", STUDY.arms)
def test_bits_are_the_models_log_probabilities_after_eos(runs, arm):
    model, tokenizer = experiments.load_run(runs[arm], device="cpu")
    clean = ["Ἀλλʼ ὁ λόγος", "", "καὶ [EOS]"]
    typed = [unicodedata.normalize("NFD", "Ἀλλ’ ὁ λόγος"), *clean[1:]]
    whole = experiments.score(runs[arm], typed).to_pylist()
    tokens = experiments.score(runs[arm], pa.array(typed), per_token=True)
    for row, text in enumerate(clean):
        ids = torch.tensor([tokenizer.special_tokens["[EOS]"], *tokenizer.encode(text).tolist()])
        logs = model(ids[None])[0, :-1].log_softmax(1).gather(1, ids[1:, None]).flatten()
        bits, own = (-logs / math.log(2)).tolist(), tokens.filter(pc.field("row") == row)
        assert own["token"].to_pylist() == ids[1:].tolist()
        assert own["bits"].to_pylist() == pytest.approx(bits, rel=1e-4)
        assert whole[row] == {
            "text": text,
            "bits": pytest.approx(sum(bits), rel=1e-4),
            "n_bytes": len(text.encode()),
            "n_tokens": len(bits),
            "lossless": arm != "hf-whitespace",
        }
    assert bool(tokens["byte_offset"].null_count) == (arm == "hf-whitespace")


def test_texts_of_one_length_score_together_as_they_do_alone(runs):
    texts = ["q.", "q" * 200, "", "q,", "x", "x." * 100, "", "qq"]
    together = experiments.score(runs["words"], texts)["bits"].to_pylist()
    alone = [experiments.score(runs["words"], text)["bits"][0].as_py() for text in texts]
    assert together == pytest.approx(alone, rel=1e-6) and len(set(together)) == 7


def test_offsets_and_odd_lists_of_texts(runs):
    tokens = experiments.score(runs["words"], "q qq", per_token=True)
    assert tokens["byte_offset"].to_pylist() == [0, 1, 2, 3]
    assert tokens["token_text"].to_pylist() == list("q qq")
    assert experiments.score(runs["words"], [], per_token=True).schema == tokens.schema
    assert len(experiments.score(runs["words"], iter([]))) == 0
    with pytest.raises(TypeError, match=r"texts\[1\]"):
        experiments.score(runs["words"], ["a", None])
    with pytest.raises(InputError, match="not valid Unicode"):
        experiments.score(runs["words"], ["\udcff"])


def test_a_long_text_scores_as_it_did_in_the_study(runs, corpus):
    text = data_prep.split_of(data_prep.open_corpus(corpus), "test")["text"][0].as_py()
    bits = experiments.score(runs["words"], text, per_token=True)["bits"].to_numpy()
    losses = pq.read_table(runs["words"] / "losses.parquet").filter(pc.field("split") == "test")
    ours, stored = bits[:300] * math.log(2), losses["loss"].to_numpy()[:300]
    assert ours == pytest.approx(stored, rel=0.01)  # a study may score in bfloat16
    assert ours.mean() == pytest.approx(stored.mean(), rel=0.003)


def test_excerpts_of_another_corpus_get_the_boundary_markers_of_a_study(corpus, tmp_path):
    one_step = experiments.Budget(1, "steps")
    study = experiments.Study([300], ["words+boundary"], budget=one_step, held_out_bytes=3000)
    run = experiments.sweep(corpus, tmp_path / "study", study)["run"][0].as_py()
    test = data_prep.split_of(data_prep.open_corpus(corpus), "test")
    storage.write_arrow(test, tmp_path / "test.arrow")
    sums = experiments.score_study(tmp_path / "study", tmp_path / "test.arrow", held_out_bytes=3000)
    losses = pq.read_table(tmp_path / "study/runs" / run / "losses.parquet")
    assert sum(sums["n_tokens"].to_pylist()) == len(losses.filter(pc.field("split") == "test"))


def test_the_studys_own_training_and_test_text_gives_its_test_loss(study, corpus, tmp_path):
    own = data_prep.open_corpus(corpus)
    path = tmp_path / "same.arrow"
    training = own.filter(pc.field("split") == "train")
    storage.write_arrow(pa.concat_tables([training, data_prep.split_of(own, "test")]), path)
    sums = experiments.score_study(study, path)
    results = Results(study)
    assert storage.header_of(sums)["scored"] == {
        "bytes": results.header["held_out"]["test"]["bytes"],
        "groups": 3,
        "repeated_bytes": pc.sum(pc.binary_length(training["text"])).as_py(),
    }
    plain, marked = results.ranked
    assert results.level(plain, domain="same") == pytest.approx(results.level(plain), rel=1e-5)
    there, here = (
        results.difference(marked, plain, domain="same"),
        results.difference(marked, plain),
    )
    assert (there.estimate, there.margin) == pytest.approx((here.estimate, here.margin), rel=1e-3)
    storage.write_arrow(training, path)
    with pytest.raises(InputError, match="all of this corpus"):
        experiments.score_study(study, path)


def test_the_report_is_redrawn_from_the_table_alone(study, other, texts):
    sums = experiments.score_study(study, other)
    experiments.score_study(study, other, name="part", held_out_bytes=1000)
    page = (study / "report.html").read_text("utf-8")
    for folder in ("runs", "tokens", "tables"):
        shutil.rmtree(study / folder)
    assert experiments.write_report(study).read_text("utf-8") == page
    assert "<td>&lt;u&gt;other" in page and "<u>" not in page and "of excerpts" in page
    bits, n_bytes = (sums[name].to_numpy().reshape(2, 2, 4) for name in ("bits", "n_bytes"))
    assert (n_bytes == [len(text.encode()) for text in texts]).all()
    rows = list(csv.DictReader((study / "tables/by_domain.csv").read_text("utf-8").splitlines()))
    assert [row["domain"] for row in rows] == ["<u>other", "<u>other", "part", "part"]
    interval = paired_interval(bits[1] - bits[0], n_bytes[0, 0])
    assert (float(rows[1]["difference"]), float(rows[1]["margin"])) == pytest.approx(
        (interval.estimate, interval.margin)
    )
    part = pq.read_table(study / "domains/part.parquet")["n_bytes"].to_numpy()
    assert part.sum() / 4 == pytest.approx(1000, abs=60)
    with pytest.raises(InputError, match="runs/ and tokens/"):
        experiments.score_study(study, other, name="third")


def test_a_corpus_is_normalised_as_the_studys_was(study, other, texts, tmp_path):
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    raw = built(tmp_path / "raw.arrow", decomposed, normalize=False)
    assert experiments.score_study(study, raw).equals(experiments.score_study(study, other))


def test_a_later_sweep_drops_the_domain_until_its_new_runs_are_scored(study, corpus, other):
    def is_reported():
        in_page = "Other corpora" in (study / "report.html").read_text("utf-8")
        assert in_page == (study / "tables/by_domain.csv").exists()
        return in_page

    before = experiments.score_study(study, other)
    experiments.sweep(corpus, study, replace(STUDY, arms=["words"]), workers=0)
    assert is_reported()
    with pytest.warns(UserWarning, match="leaves out the domain"):
        experiments.sweep(corpus, study, replace(STUDY, arms=["words"], seeds=3), workers=0)
    assert not is_reported()
    for run in before["run"].unique().to_pylist():
        (study / "runs" / run / "model.safetensors").unlink()
    after = experiments.score_study(study, other)
    assert is_reported() and len(after) == 12 and after[:8].equals(before[:8])


def test_a_run_that_was_trained_again_makes_the_domain_stale(study, corpus, other, monkeypatch):
    (name, *_) = experiments.score_study(study, other)["run"].to_pylist()
    shutil.rmtree(study / "runs" / name)
    train = gpt.train
    monkeypatch.setattr(gpt, "train", lambda *given, **more: train(*given, **more | {"seed": 9}))
    with pytest.warns(UserWarning, match="leaves out the domain"):
        experiments.sweep(corpus, study, STUDY, workers=0)


def test_a_tokenizer_that_loses_some_of_the_domain_has_no_score(study, other, monkeypatch):
    answers = iter([True, False])
    monkeypatch.setattr(domains, "is_lossless_on", lambda tokenizer, texts: next(answers))
    with pytest.warns(UserWarning, match=r"words\+markers with 300 tokens drops"):
        experiments.score_study(study, other)
    results = Results(study)
    levels = [results.level(setting, domain=other.stem) for setting in results.ranked]
    assert levels[0] > 0 and levels[1] is None


def test_only_the_same_file_replaces_a_domain(study, other, texts, tmp_path):
    experiments.score_study(study, other)
    with pytest.raises(InputError, match="another corpus"):
        experiments.score_study(study, built(tmp_path / "more" / other.name, texts[:3]))
    assert len(experiments.score_study(study, built(other, texts[:3]))) == 12
    (study / "domains/mine.parquet").write_text("notes")
    with pytest.raises(InputError, match="is damaged"):
        experiments.score_study(study, other, name="mine")


def test_the_command(study, other, runs, capsys):
    def command(*arguments):
        with pytest.raises(SystemExit):
            main(["score", *map(str, arguments)])
        return "".join(capsys.readouterr())

    run = runs["words"]
    (bits,) = experiments.score(run, "καὶ")["bits"].to_pylist()
    assert f"{bits:.3f}" in command(run, "καὶ", "δέ")
    assert "'q'" in command(run, "qq", "--per-token")
    assert "costs too little" in command(runs["hf-whitespace"], "καὶ δέ")
    assert "Scored in “x”" in command(study, other, "--name", "x", "--device", "cpu")
    for arguments, message in [
        ((run, other), "name the study's folder"),
        ((run, "a", "--name", "x"), "--name is for a study"),
        ((study, "one", "two"), "name a run"),
        ((study / "runs", "a"), "neither"),
        ((study, study / "results.parquet"), "not a bpe-fast corpus"),
        ((study, other, "--name", "../results"), "cannot name a domain"),
        ((study, other, "--held-out-bytes", 0), "at least 1"),
    ]:
        assert message in command(*arguments)


def test_the_blocks_into_which_a_small_domain_was_cut_count_as_their_works(study, books, tmp_path):
    built = data_prep.build_from_texts(
        [book[2000:6000] for book in books[:2]], tmp_path / "d.arrow"
    )
    assert len(built.corpus["group"].unique()) > 2
    sums = experiments.score_study(study, tmp_path / "d.arrow")
    assert len(sums["group"].unique()) == 2
