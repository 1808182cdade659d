"""The metrics that a user gives to a study or to `compare`."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import experiments
from bpe_fast import InputError
from experiments import Study
from experiments.metrics import RunMetric, TokenizerMetric
from experiments.tokenization.comparing import comparison_text
from tests.experiments.test_arms import MODELS, ONE_STEP

STUDY = Study([280, 300, 320], models=MODELS, budget=ONE_STEP, held_out_bytes=1000)


def size(corpus):
    return np.int64(corpus.tokenizer.vocab_size)


def test_they_reach_the_report_and_repeat_no_run(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.reporting.figures.all_figures", lambda results: {})
    lock = threading.Lock()  # which could not be sent to a worker
    own = [
        TokenizerMetric("=<b>", lambda c: size(c) + lock.locked(), form="{:.1f}", better="lower"),
        RunMetric("margin", lambda run: run.nats("test").mean(), "mean nats"),
    ]
    first = experiments.sweep(corpus, tmp_path, replace(STUDY, metrics=own), workers=1)
    assert first["=<b>"].to_pylist() == [280, 300, 320] and first["margin"] == first["test_loss"]
    page = experiments.write_report(tmp_path).read_text("utf-8")
    assert "<th>=&lt;b&gt;" in page and "<td>320.0" in page and "lower =&lt;b&gt;" in page
    assert f"<td>{first['margin'][2].as_py():.3f}" in page.partition("<th>mean nats")[2]
    assert ",'=<b>," in (tmp_path / "tables/tokenizers.csv").read_text("utf-8")

    monkeypatch.delattr("experiments.running.launching.train_and_store")
    changed = replace(STUDY, metrics={"=<b>": lambda corpus: -size(corpus)})
    second = experiments.sweep(corpus, tmp_path, changed, workers=0)
    assert second["=<b>"].to_pylist() == [-280, -300, -320] and second["run"] == first["run"]
    assert second["error"].null_count == 3 and "margin" not in second.column_names


def test_they_reach_compare(corpus):
    own = {"size": size, "unknown": lambda corpus: float("nan")}
    found = experiments.compare(corpus, ["words"], vocab_size=300, metrics=own)
    heading, row = map(str.split, comparison_text(found).splitlines())
    assert (heading[-2:], row[-2:]) == (["size", "unknown"], ["300.000", "-"])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"test_bpb": size}, "a column 'test_bpb' already"),
        ([TokenizerMetric("a", size)] * 2, "a column 'a' already"),
        ([TokenizerMetric("a", size, form="{:d}")], "must suit a float"),
        ([size], "must be a dictionary"),
        (size, "must be a dictionary"),
        ({"a": 3}, "must be a dictionary"),
        ({"a": lambda corpus: "3"}, "'a' gave no number"),
        ({"a": lambda corpus: 1 / 0}, "'a' gave no number: ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named_before_any_gpt_is_trained(corpus, tmp_path, metrics, message):
    with pytest.raises(InputError, match=message):
        experiments.sweep(corpus, tmp_path, replace(STUDY, metrics=metrics))
    assert not (tmp_path / "runs").exists()
