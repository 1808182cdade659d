"""Measure whole studies: the loss reached in a fixed time, and a GPU's time outside training."""

import pytest

import data_prep
import experiments
from benchmarks import texts
from benchmarks.test_gpt import on_cpu
from experiments import Budget, Study

pytestmark = pytest.mark.filterwarnings("ignore")  # torch.compile warns about its own internals


@on_cpu
@pytest.mark.parametrize(
    ("model", "vocab_size", "seconds"),
    [("tiny", 30_000, 55), ("tiny", 2048, 55), ("baseline", 30_000, 1200)],
)
def test_quality(benchmark, tmp_path, model, vocab_size, seconds):
    def run(steps):
        study = Study(
            [vocab_size], models=[model], budget=Budget(steps, "steps"), held_out_bytes=200_000
        )
        return experiments.sweep(corpus, tmp_path, study).to_pylist()[0]

    corpus = tmp_path / "corpus.arrow"
    data_prep.build_corpus(texts.perseus_folder("canonical-greekLit"), corpus)
    trial = run(6 if model == "baseline" else 24)
    steps = seconds * trial["tokens_per_second"] * trial["steps"] / trial["tokens_seen"]
    benchmark.group, benchmark.name = "quality on Greek", f"{model} {vocab_size}"
    row = benchmark.pedantic(run, [round(steps)])
    benchmark.extra_info["note"] = (
        "{test_bpb:.3f} bits per byte after {steps} steps, {train_seconds:.0f} s".format(**row)
    )
    assert row["error"] is None
