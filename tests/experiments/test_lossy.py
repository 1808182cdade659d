"""A lossy arm is named before anything is trained."""

import warnings

import pytest
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers

import data_prep
import experiments
from experiments import Study

ROWS = [
    {"id": "a", "text": "ab\tba ab", "split": "train"},
    {"id": "b", "text": "λb a  b\ta", "split": "validation"},
    {"id": "c", "text": "ba\tb", "split": "test"},
]
CALLS = {
    "sweep": lambda corpus, arms: experiments.sweep(corpus, corpus.parent, Study([258], arms)),
    "dry_run": lambda corpus, arms: experiments.dry_run(corpus, corpus.parent, Study([258], arms)),
    "compare": lambda corpus, arms: experiments.compare(corpus, arms, vocab_size=258),
}


class Trained(Exception):
    pass


def saved(path, normalizer):
    """A tokenizer of single bytes, which also puts a space before each text."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.normalizer, tokenizer.decoder = normalizer, decoders.ByteLevel()
    tokenizer.save(str(path))
    return str(path)


@pytest.mark.parametrize("call", CALLS)
def test_each_lossy_arm_is_named_with_its_first_loss(call, tmp_path, monkeypatch):
    def train(*_, **__):
        raise Trained

    monkeypatch.setattr("bpe_fast.train", train)
    data_prep.build_from_texts(ROWS, tmp_path / "c.arrow", normalize=False)
    whole = saved(tmp_path / "whole.json", normalizers.Lowercase())
    no_tabs = saved(tmp_path / "no_tabs.json", normalizers.Replace("\t", " "))
    with warnings.catch_warnings(record=True, action="always") as caught, pytest.raises(Trained):
        CALLS[call](tmp_path / "c.arrow", ["words", whole, no_tabs, "hf-whitespace"])
    first, second = (str(warning.message) for warning in caught)
    assert first.startswith(f"{no_tabs} is lossy") and second.startswith("hf-whitespace is lossy")
    assert r"byte 8 of the document 'b', where 'λb a  b\ta' comes back as 'λb a  b a'" in first
    assert "byte 3 of the document 'b'" in second
