"""Studies with several budgets, caps on the training text, mixtures and other shapes."""

import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyppmd
import pytest

import bpe_fast
import data_prep
import experiments
import gpt
from bpe_fast import InputError
from experiments import Budget, Study
from experiments.cli import main
from experiments.reporting.results import Results
from experiments.reporting.summaries import all_tables
from experiments.running import ppmd
from experiments.running.source import Source
from experiments.running.tokens import open_arrays
from experiments.stored import Setting, read_results, read_run

PRESET = gpt.Preset(gpt.Shape(1, 2, 16), gpt.Recipe(steps=4, batch_size=8), 64)
STUDY = Study([300], models={"m": PRESET}, budget=[Budget(2048), Budget(8192)])
CAPPED = replace(STUDY, train_bytes=[8e3, None])


def latin(number, n_words):
    """Words with all kinds of spaces and signs, numbered so that no passage occurs twice."""
    words = ["arma", "uirumque", "cano,", "Troiae", "primus\xa0ab", "12", "Italiam—fato\n"]
    chosen = random.Random(number).choices(words, k=n_words)
    return " ".join(word if n % 5 else f"x{number}y{n}" for n, word in enumerate(chosen))


@pytest.fixture(scope="module")
def joint(books, tmp_path_factory):
    """Three times as much Greek as Latin."""
    path = tmp_path_factory.mktemp("joint") / "joint.arrow"
    splits = ["test"] * 2 + ["validation"] * 2 + ["train"] * 16
    rows = [
        {"text": text, "split": split, "language": language}
        for number, split in enumerate(splits)
        for language, text in [("grc", books[number][:1500]), ("lat", latin(number, 140))]
    ]
    data_prep.build_from_texts(rows, path)
    return path


@pytest.fixture(scope="module")
def study(joint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    experiments.sweep(joint, folder, CAPPED)
    return folder


def training_of(corpus, **changes):
    changed = replace(STUDY, **changes)
    (source,) = Source.of(corpus, changed).capped(changed)
    return data_prep.split_of(source.documents(), "train")


def n_bytes(documents, language=None):
    return sum(
        len(row["text"].encode())
        for row in documents.to_pylist()
        if language in (None, row["language"])
    )


def test_each_budget_and_cap_has_its_runs_and_all_are_scored_on_the_same_text(study):
    rows = read_results(study).to_pylist()
    conditions = [(cap, budget, "bytes") for cap in (8000, None) for budget in (2048, 8192)]
    assert [(r["train_bytes"], r["budget"], r["budget_unit"]) for r in rows] == conditions
    assert [r["bytes_seen"] for r in rows] == pytest.approx([2048, 8192] * 2, rel=0.15)
    assert rows[1]["epochs"] == pytest.approx(1, rel=0.1) and rows[3]["epochs"] < 0.2
    assert len({(r["validation_bytes"], r["test_bytes"]) for r in rows}) == 1
    assert rows[0]["ppmd_test_bpb"] == rows[1]["ppmd_test_bpb"] > rows[2]["ppmd_test_bpb"]


def test_under_each_cap_a_bin_of_frequency_has_its_own_bytes(study):
    results = Results(study)
    rows = all_tables(results)["by_frequency"].rows
    for setting in results.ranked:
        own = [row for row in rows if Setting.of(row) == setting and row["share"]]
        assert sum(row["share"] for row in own) == pytest.approx(1)
        whole = sum(row["share"] * row["bpb"] for row in own)
        assert whole == pytest.approx(results.mean(setting, "test_bpb"))
    tables = study / "tables"
    assert r"\%" in (tables / "by_language.tex").read_text("utf-8")
    assert r"\%" not in (tables / "by_frequency.tex").read_text("utf-8")


def test_the_method_gives_the_mixture_and_the_batches_and_rates_that_were_used(joint, tmp_path):
    scaling = replace(STUDY, models={"m": replace(PRESET, follows_budget=True)})
    results = experiments.sweep(joint, tmp_path, replace(scaling, mixture={"lat": 199, "grc": 1}))
    assert results["batch_size"].to_pylist() == [8, 12]
    method = " ".join((tmp_path / "report.html").read_text("utf-8").split())
    assert "batches of 8 to 12 windows" in method and "0.0052 to 0.006 (head)" in method
    assert "0.5% grc and 99.5% lat. The held-out text has all the languages" in method
    assert "with 1 layer, 2 heads" in method


def test_the_tokenizer_and_the_gpt_learn_from_the_capped_text_alone(study, joint):
    texts = training_of(joint, train_bytes=8e3)["text"]
    run = study / "runs" / read_results(study)["run"][0].as_py()
    arrays = open_arrays(study / "tokens" / read_run(run)["settings"]["tokens"])
    expected = bpe_fast.train(texts, 300, special_tokens=["[EOS]"])
    assert arrays.tokenizer.merges.tolist() == expected.merges.tolist()
    read = arrays.tokenizer.decode(arrays.split("train")[0])
    assert read == "".join(f"[EOS]{text}" for text in texts.to_pylist())


def test_a_dry_run_lists_every_budget_and_cap_and_knows_which_are_done(study, joint):
    more = replace(CAPPED, budget=[*CAPPED.budgets, Budget(1, "steps")])
    plan = experiments.dry_run(joint, study, more)
    assert plan["seconds"].is_null().to_pylist() == [True, True, False] * 2
    assert plan["steps"].to_pylist() == [4, 16, 1] * 2


@pytest.mark.parametrize("cap", [1, 700, 5_000, 30_000])
def test_a_cap_keeps_about_that_much_of_the_training_split(joint, cap):
    kept, corpus = training_of(joint, train_bytes=cap), data_prep.open_corpus(joint)
    assert n_bytes(kept) == pytest.approx(cap, rel=0.02, abs=30)
    whole = {row["id"]: row for row in data_prep.split_of(corpus, "train").to_pylist()}
    for row in kept.to_pylist():
        rest = whole[row["id"]]["text"].encode()[row["byte_offset"] :]
        assert rest.startswith(row["text"].encode())
    assert len(kept["id"].unique()) >= min(cap // 2000, len(whole))


def test_a_cap_above_the_split_keeps_all_of_it(joint):
    assert training_of(joint, train_bytes=1e9) == training_of(joint)


@pytest.mark.parametrize("cap", [None, 12_000, 1e9])
def test_a_mixture_keeps_as_much_text_as_its_shares_allow(joint, cap):
    kept = training_of(joint, mixture={"Latin": 3, "grc": 1}, train_bytes=cap)
    expected = 9000 if cap == 12_000 else n_bytes(training_of(joint), "lat")
    assert n_bytes(kept, "lat") == pytest.approx(expected, rel=0.02)
    assert n_bytes(kept, "grc") == pytest.approx(expected / 3, rel=0.02)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mixture": {"eng": 1}}, "'eng', but the training split has only grc, lat"),
        ({"mixture": {"la": 1, "lat": 1}}, "a language twice"),
        ({"mixture": {"lat": 1, "grc": 0}}, "shares above 0"),
        ({"mixture": {}}, "at least one language"),
        ({"train_bytes": 0}, "at least 1"),
        ({"train_bytes": "4e6"}, "at least 1"),
        ({"train_bytes": []}, "a number of bytes"),
        ({"budget": [2e6]}, "takes a Budget"),
        ({"budget": []}, "takes a Budget"),
    ],
)
def test_a_mistake_is_named(joint, changes, message):
    with pytest.raises(InputError, match=message):
        training_of(joint, **changes)


def test_the_parts_have_each_language_with_its_bytes_and_words(study, joint):
    test = data_prep.split_of(data_prep.open_corpus(joint), "test")
    row, parts = read_results(study).to_pylist()[0], read_results(study, "parts")
    parts = parts.filter((pc.field("run") == row["run"]) & (pc.field("split") == "test"))
    for language in ("lat", "grc"):
        own = parts.filter(pc.field("language") == language)
        texts = test.filter(pc.field("language") == language)["text"].to_pylist()
        assert pc.sum(own["n_bytes"]).as_py() == n_bytes(test, language)
        assert pc.sum(own["n_words"]).as_py() == sum(len(text.split()) for text in texts)
    assert row["test_bits"] == pytest.approx(pc.sum(parts["bits"]).as_py())
    assert row["test_bpw"] == pytest.approx(row["test_bits"] / pc.sum(parts["n_words"]).as_py())


def test_all_runs_are_scored_on_the_same_part_of_another_corpus(study, joint, tmp_path):
    seen = training_of(joint)["text"].to_pylist()
    data_prep.build_from_texts([*seen, latin(99, 50)], tmp_path / "other.arrow")
    sums = experiments.score_study(study, tmp_path / "other.arrow")
    assert len(sums["run"].unique()) == len(sums) == 4
    assert set(sums["n_bytes"].to_pylist()) == {len(latin(99, 50).strip().encode())}


def test_ppmd_is_charged_for_what_the_test_text_adds_to_an_archive():
    training, test = ["".join(filter(str.isascii, latin(n, 4000))) for n in (0, 1)]
    alone, both = (
        len(pyppmd.compress(text, max_order=8, variant="H")) for text in (training, training + test)
    )
    tables = (pa.table({"text": pa.array([text], pa.large_string())}) for text in (training, test))
    assert ppmd.bits_per_byte(*tables) * len(test) / 8 == pytest.approx(both - alone, abs=8)


@pytest.fixture
def declared(monkeypatch, capsys):
    """The study that `bpe-fast sweep` makes of some options, or else its error message."""
    studies = []
    monkeypatch.setattr("experiments.terminal.run_study", lambda *given: studies.append(given[2]))

    def run(options):
        with pytest.raises(SystemExit):
            main(["sweep", "corpus.arrow", *options.split()])
        return studies.pop() if studies else capsys.readouterr().err

    return run


def test_the_command_line_sets_every_dimension(declared):
    study = declared("--budget 2e6,8e6 --train-bytes 4e6,all --mixture lat=1,grc=2")
    assert study.budgets == [Budget(2e6), Budget(8e6)] and study.caps == [4_000_000, None]
    assert study.mixture == {"lat": 1, "grc": 2} and study.presets == {"tiny": gpt.PRESETS["tiny"]}
    presets = declared("--layers 3 --width 64,256 --context 512").presets
    assert list(presets) == ["tiny-layers3-width64-context512", "tiny-layers3-width256-context512"]
    assert [p.shape for p in presets.values()] == [gpt.Shape(3, 1, 64), gpt.Shape(3, 4, 256)]
    assert {p.context * p.recipe.batch_size for p in presets.values()} == {256 * 32}
    assert np.divide(*(p.recipe.head_lr for p in presets.values())) == pytest.approx(4)
    assert declared("--heads 4").presets["tiny-heads4"].shape == gpt.Shape(2, 4, 128)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--width 100 --heads 3", "does not make 3 even heads"),
        ("--width 101", "a width of 101"),
        ("--layers 0", "layers must be at least 1"),
        ("--context wide", "--context takes numbers"),
        ("--budget 2MB", "--budget takes numbers"),
        ("--train-bytes half", "--train-bytes takes numbers"),
        ("--mixture lat,grc", "lat=0.5,grc=0.5"),
        ("--mixture lat=1,lat=2", "lat=0.5,grc=0.5"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(declared, options, message):
    assert message in declared(options)
