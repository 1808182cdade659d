"""What any release stored opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import bpe_fast
import data_prep
import experiments
import gpt
from experiments.running.scoring import held_out_losses
from experiments.stored import read_results, read_run
from tests.formats.make import IDS, TEXT, train_with_checkpoint


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_bytes())


def test_the_corpus_and_its_tokens(stored, expected):
    assert data_prep.open_corpus(stored / "corpus.arrow")["text"].to_pylist() == expected["texts"]
    arrays = bpe_fast.TokenArrays.open(stored / "tokens")
    rows = (arrays.tokens[row["start"] : row["stop"]] for row in arrays.documents.to_pylist())
    assert list(map(arrays.tokenizer.decode, rows)) == expected["texts"]


def test_tokenizers(stored, expected):
    loaded = {path.stem: bpe_fast.Tokenizer.load(path) for path in stored.glob("tokenizers/*")}
    assert {name: each.encode(TEXT).tolist() for name, each in loaded.items()} == expected["ids"]


def test_a_model_and_its_checkpoint(stored, expected):
    resumed, log = train_with_checkpoint(stored / "checkpoint.safetensors")
    assert log == expected["log"]
    for model in (resumed, gpt.load_model(stored / "classic.safetensors")):
        np.testing.assert_allclose(gpt.token_losses(model, IDS), expected["classic_losses"], 1e-4)


def test_a_run_scores_as_it_did_and_writes(stored, expected, monkeypatch):
    monkeypatch.setattr("experiments.running.scoring.training_dtype", lambda device: torch.float32)
    run, corpus = stored / "run", data_prep.open_corpus(stored / "corpus.arrow")
    tokenizer = bpe_fast.Tokenizer.load(run / "tokenizer.json")
    arrays = bpe_fast.TokenArrays.write(stored / "again", corpus, tokenizer)
    now = held_out_losses(
        gpt.load_model(run / "model.safetensors"),
        arrays,
        "test",
        read_run(run)["result"]["window_tokens"],
    )
    then = pq.read_table(run / "losses.parquet", filters=[("split", "=", "test")])
    np.testing.assert_allclose(now["loss"], then["loss"], 1e-4)
    assert read_run(run)["result"]["test_bpb"] == expected["test_bpb"][0]
    assert "".join(experiments.generate(run, "the", tokens=30)).startswith("the")


def test_a_study_draws_its_report(stored, expected):
    assert read_results(stored / "study")["test_bpb"].to_pylist() == expected["test_bpb"]
    page = experiments.write_report(stored / "study").read_text("utf-8")
    assert f"{np.mean(expected['test_bpb'][:2]):.4f}" in page
