import csv
import math
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import bpe_fast
import data_prep
import experiments
import gpt
from experiments import Arm, Budget, Study
from experiments.metrics import METRICS, RunMetric, TokenizerMetric
from experiments.reporting.page import summary
from experiments.running.plan import Run
from experiments.stored import METHOD_VERSION, results_table
from experiments.tokenization.comparing import comparison_text

PRESET = gpt.Preset(gpt.Shape(1, 2, 32), gpt.Recipe(steps=60, batch_size=16, head_lr=0.02), 96)
ARMS = ["words", Arm("$_<u>", {"pretokenizer": "none"})]
STUDY = Study([400, 300], ARMS, {"m": PRESET}, seeds=2)
UNSET = ["budget", "budget_unit", "train_bytes", "error"]
SMALL = Study([300], models={"m": PRESET}, budget=Budget(2, "steps"))


@pytest.fixture(scope="module")
def study(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    experiments.sweep(corpus, folder, STUDY)
    return folder


@pytest.fixture
def sweep(corpus, tmp_path, monkeypatch):
    """The rows of a small study with some changes. It draws no report."""
    monkeypatch.setattr("experiments.running.sweeping.write_report", lambda folder: None)
    return lambda **changes: experiments.sweep(
        corpus, tmp_path, replace(SMALL, **changes), workers=0
    ).to_pylist()


def test_results(study):
    rows = pq.read_table(study / "results.parquet").to_pylist()
    assert [(row["pretokenizer"], row["vocab_size"], row["seed"]) for row in rows] == [
        (arm, size, seed) for arm in ("words", "none") for size in (300, 400) for seed in (0, 1)
    ]
    for row in rows:
        assert [name for name, value in row.items() if value is None] == UNSET
        assert row["validation_bpb"] < row["unigram_validation_bpb"]
        assert row["test_bpb"] < row["unigram_test_bpb"]
        assert 1.6 < row["test_bpc"] / row["test_bpb"] < 2
        assert row["bytes_seen"] == pytest.approx(60 * 16 * 96, rel=0.01)
        assert row["context_tokens"] % 8 == 0
        assert (row["head_parameters"], row["body_parameters"]) == (32 * row["vocab_size"], 12_288)


def test_the_parts_of_each_run_add_up_to_its_loss(study):
    parts = pq.read_table(study / "parts.parquet").filter(pc.field("split") == "test")
    for row in pq.read_table(study / "results.parquet").to_pylist():
        own = parts.filter(pc.field("run") == row["run"]).to_pydict()
        assert sum(own["bits"]) / sum(own["n_bytes"]) == pytest.approx(row["test_bpb"])


def test_the_report_stands_alone_and_text_in_it_stays_text(study, tmp_path):
    for path in [*study.glob("*.parquet"), study / "examples.json"]:
        shutil.copy(path, tmp_path)
    page = experiments.write_report(tmp_path).read_text("utf-8")
    assert page.count('src="data:image/png') == len(list(tmp_path.glob("figures/*.pdf"))) == 4
    assert page.count("src=") == 4 and "href=" not in page
    assert "&lt;b&gt;nt.arrow" in page and "<span>&lt;</span>" in page
    assert not any(markup in page for markup in ("<b>nt", "<b>0", "<i>", "<u>"))
    assert r"\$\_\textless{}u\textgreater{}" in (tmp_path / "tables/losses.tex").read_text("utf-8")
    with (tmp_path / "tables/by_author.csv").open(encoding="utf-8") as file:
        assert {row["author"] for row in csv.DictReader(file)} == {"'=<b>0_", "'=<b>1_"}


def test_only_what_is_missing_is_made(sweep, monkeypatch):
    (first,) = sweep()
    trained, train = [], gpt.train
    monkeypatch.setattr("gpt.train", lambda *a, **k: trained.append(k["seed"]) or train(*a, **k))
    monkeypatch.delattr("experiments.running.tokens.TokenArrays.write")
    assert sweep() == [first] and trained == []
    assert sweep(seeds=2, arms=["words", "words+dropout"])[0] == first and trained == [0, 1, 1]


def test_the_corpus_is_encoded_once_for_all_sizes(sweep, tmp_path, corpus, monkeypatch):
    calls, stream = [], bpe_fast.Tokenizer.encode_stream

    def counted(*arguments, **options):
        calls.append(1)
        return stream(*arguments, **options)

    monkeypatch.setattr("bpe_fast.Tokenizer.encode_stream", counted)
    assert len(sweep(vocab_sizes=[280, 300, 320])) == 3 and len(calls) == 1
    training = data_prep.split_of(data_prep.open_corpus(corpus), "train")["text"].to_pylist()
    for arrays in map(bpe_fast.TokenArrays.open, tmp_path.glob("tokens/*/")):
        eos = arrays.tokenizer.special_tokens["[EOS]"]
        expected = [token for text in training for token in [eos, *arrays.tokenizer.encode(text)]]
        assert arrays.split("train")[0].tolist() == expected


def test_a_new_metric_reaches_the_results_the_report_and_compare(study, corpus, tmp_path):
    folder = shutil.copytree(study, tmp_path / "study")  # whose runs are older than the metrics
    added = [
        TokenizerMetric(
            "most", lambda c: int(c.counts.max()), "commonest token", "{:d}", better="lower"
        ),
        RunMetric("worst", lambda run: run.nats("test").max(), "worst token"),
    ]
    METRICS.extend(added)
    try:
        results = experiments.sweep(corpus, folder, STUDY)
        compared = comparison_text(experiments.compare(corpus, ["words"], vocab_size=300))
        assert "worst token" not in experiments.write_report(study).read_text("utf-8")
    finally:
        del METRICS[-len(added) :]
    page = (folder / "report.html").read_text("utf-8")
    assert min(results["most"].to_pylist()) > 10 and min(results["worst"].to_pylist()) > 5
    assert all(h in page for h in ("<th>commonest token", "lower commonest token", "worst token"))
    assert "commonest token" in compared


@pytest.mark.parametrize("name", ["examples.json", "parts.parquet", "runs/*/losses.parquet"])
def test_a_damaged_file_is_named(study, corpus, tmp_path, name):
    path = min(shutil.copytree(study, tmp_path / "s").glob(name))
    path.write_bytes(path.read_bytes()[:99])
    with pytest.raises(bpe_fast.InputError, match=f"{path.name} is damaged"):
        experiments.write_report(tmp_path / "s")
        experiments.sweep(corpus, tmp_path / "s", STUDY)


def test_a_value_that_no_metric_declares_is_not_dropped_silently():
    with pytest.raises(KeyError, match="stepps"):
        results_table([{"stepps": 3}])


def test_a_failed_run_leaves_its_traceback_until_it_succeeds(sweep, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gpt.train", lambda *_, **__: np.zeros(2) + np.zeros(3))
        (failed,) = sweep()
    path = tmp_path / "failures" / f"{failed['run']}.txt"
    assert "in train_and_store" in path.read_text("utf-8") and str(path) in summary(tmp_path)
    assert sweep()[0]["error"] is None and not path.exists()


def test_a_changed_tokenizer_file_makes_another_run(sweep, books, tmp_path):
    arm, names = Arm("file", source=str(tmp_path / "t.json")), set()
    for book in books[:2]:
        bpe_fast.train(book, 300).save(arm.source)
        names.add(sweep(arms=[arm])[0]["run"])
    assert len(names) == 2


def test_other_text_or_settings_make_other_runs(books, tmp_path):
    names = set()
    for text, steps in [(books[0][:4000], 1), (books[0][:4000], 2), (books[1][:4000], 2)]:
        data_prep.build_from_texts([text], tmp_path / "c.arrow")
        study = replace(SMALL, budget=Budget(steps, "steps"))
        names.add(experiments.sweep(tmp_path / "c.arrow", tmp_path, study)["run"][0].as_py())
    assert len(names) == 3


def test_a_corpus_edited_with_pyarrow_is_another_corpus(sweep, corpus, tmp_path):
    (first,), table = sweep(), pa.ipc.open_file(corpus).read_all()
    table = table.set_column(1, table.field("text"), pc.replace_substring(table["text"], "α", "ω"))
    with pa.ipc.new_file(edited := tmp_path / "edited.arrow", table.schema) as file:
        file.write_table(table)
    (again,) = experiments.sweep(edited, tmp_path, SMALL).to_pylist()
    (fresh,) = experiments.sweep(edited, tmp_path / "fresh", SMALL).to_pylist()
    assert first["run"] != again["run"] == fresh["run"]
    assert first["unigram_test_bpb"] != again["unigram_test_bpb"] == fresh["unigram_test_bpb"]


def test_neither_runs_nor_tokens_of_another_method_version_are_reused(sweep, tmp_path, monkeypatch):
    names = {sweep()[0]["run"]}
    for module in ("plan", "tokens"):
        monkeypatch.setattr(f"experiments.running.{module}.METHOD_VERSION", METHOD_VERSION + 1)
        names.add(sweep()[0]["run"])
    assert len(names) == 3 and len(list(tmp_path.glob("tokens/*/tokens.npy"))) == 2


@pytest.mark.parametrize(
    ("budget", "column"),
    [
        (Budget(60_000), "bytes_seen"),
        (Budget(20_000, "tokens"), "tokens_seen"),
        (Budget(3e9, "flops"), "flops"),
    ],
)
def test_budgets_are_met(sweep, budget, column):
    rows = sweep(vocab_sizes=[257, 600], budget=budget)
    assert [row[column] for row in rows] == pytest.approx([budget.amount] * 2, rel=0.04)
    assert (rows[0]["steps"] == rows[1]["steps"]) == (budget.unit == "bytes")


def test_plain_bytes_get_the_presets_context_and_all_are_scored_with_as_much_text(sweep):
    rows = sweep(vocab_sizes=[257, 330, 600], budget=Budget(20, "steps"))
    assert [row["context_bytes"] for row in rows] == pytest.approx([96] * 3, rel=0.04)
    assert rows[0]["context_tokens"] == 96


def test_more_accumulation_and_numpys_numbers_reuse_a_run(sweep):
    numbers = {"vocab_sizes": np.array([300]), "budget": Budget(np.int64(2), "steps")}
    assert sweep(held_out_bytes=900) == sweep(
        held_out_bytes=np.int64(900), accumulation=2, **numbers
    )


@pytest.mark.parametrize("tokens", [47.6, 48, 48.05, 48.4])
def test_rounding_the_context_costs_no_arm_any_text(tokens):
    size = Run(None, None, "m", PRESET, None, None, 300, 0, 1).size(bytes_per_token=96 / tokens)
    assert size.mean_length == pytest.approx(tokens, rel=0.002) and size.context in (48, 56)


def test_a_context_in_tokens_is_kept(sweep):
    rows = sweep(
        vocab_sizes=[257, 600], models={"m": replace(PRESET, context=11, context_unit="tokens")}
    )
    assert [(row["context_tokens"], row["tokens_seen"]) for row in rows] == [(11, 2 * 16 * 11)] * 2


def test_the_rate_is_chosen_on_validation_and_serves_all_seeds(sweep, tmp_path):
    rows = sweep(rate_factors=[0.01, 1, 1e30], seeds=2, budget=Budget(10, "steps"))
    assert [(row["seed"], row["rate_factor"]) for row in rows] == [(0, 1), (1, 1)]
    slow, chosen, diverged = pq.read_table(tmp_path / "trials.parquet").to_pylist()
    assert chosen["validation_bpb"] < slow["validation_bpb"] and "lower the" in diverged["error"]


@pytest.mark.parametrize("others", [{}, {"good": PRESET}])
def test_a_failed_run_stops_no_other_and_shows_in_the_report(corpus, tmp_path, others):
    bad = replace(PRESET, recipe=PRESET.recipe.with_rates_times(1e30))
    study = replace(SMALL, models={"bad": bad, **others}, budget=Budget(5, "steps"))
    failed, *rest = experiments.sweep(corpus, tmp_path, study).to_pylist()
    assert failed["test_bpb"] is None and [row["error"] for row in rest] == [None] * len(others)
    assert f"{failed['run']}</b>: FloatingPointError" in (tmp_path / "report.html").read_text(
        "utf-8"
    )


@pytest.mark.parametrize("name", ["report.html", "examples.json", "trials.parquet"])
def test_other_peoples_files_are_not_replaced(sweep, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="name another folder"):
        sweep()
    assert (tmp_path / name).read_text() == "mine"


def test_somebody_elses_table_of_trials_does_not_make_a_folder_a_study(sweep, tmp_path):
    pq.write_table(pa.table({"patient": [1, 2]}), tmp_path / "trials.parquet")
    with pytest.raises(ValueError, match=r"has a trials\.parquet that is no study's"):
        sweep()
    assert [path.name for path in tmp_path.iterdir()] == ["trials.parquet"]
    assert pq.read_table(tmp_path / "trials.parquet").to_pydict() == {"patient": [1, 2]}


def test_one_test_group_is_said_to_give_no_interval(books, tmp_path):
    rows = [{"text": book[:1000], "group": str(n)} for n, book in enumerate(books[:3])]
    data_prep.build_from_texts(rows, tmp_path / "c.arrow")
    with pytest.warns(UserWarning, match="one group"):
        experiments.sweep(
            tmp_path / "c.arrow", tmp_path, replace(SMALL, vocab_sizes=[257, 300], seeds=2)
        )
    assert "with no interval, which needs two seeds and two test groups" in summary(tmp_path)


def test_sizes_that_the_corpus_cannot_fill_are_left_out(sweep):
    with pytest.warns(UserWarning, match="gives at most"):
        assert [row["vocab_size"] for row in sweep(vocab_sizes=[300, 50_000])] == [300]
        with pytest.raises(ValueError, match="choose smaller"):
            sweep(vocab_sizes=[50_000])


def test_a_dry_run_writes_nothing_and_knows_what_is_done(corpus, study, tmp_path):
    plan = experiments.dry_run(corpus, study, replace(STUDY, seeds=3)).to_pylist()
    assert [(bool(row["seconds"]), row["steps"]) for row in plan] == [
        (s == 2, 60) for s in range(3)
    ] * 4
    searched = experiments.dry_run(corpus, tmp_path, replace(SMALL, seeds=2, rate_factors=[1, 2]))
    assert searched["rate_factor"].to_pylist() == [1, 2, None] and not list(tmp_path.iterdir())


def test_the_log_is_in_bits_per_byte_too(study):
    log = pq.read_table(next(study.glob("runs/*/log.parquet"))).to_pylist()
    nats = log[0]["loss"] * log[0]["tokens_seen"]
    assert log[0]["train_bpb"] == pytest.approx(nats / math.log(2) / log[0]["bytes_seen"])


def test_a_prompt_gets_the_corpus_form_and_a_continuation(study):
    run = next((study / "runs").iterdir())
    prompt, *continuation = experiments.generate(run, "α\u0313λλ’", tokens=20)
    assert prompt == "ἀλλʼ" and len(continuation) > 5
    texts = experiments.generate_batch(run, "α\u0313λλ’", tokens=20, samples=3)
    assert len(set(texts)) == 3 and all(text.startswith(prompt) for text in texts)
