"""Time training and encoding with each tokenizer option, beside the default `words`."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import bpe_fast
import data_prep
import experiments
from benchmarks import texts
from benchmarks.contest import Contestant, race
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from bpe_fast.streaming.counting import TrainingText
from experiments.tokenization.lexicon import read_lexicon

RECIPE = {"unit": "char", "ties": "huggingface", "special_tokens": ["[UNK]"]}
OPTIONS = {
    "words": {},
    "latin": {"pretokenizer": "latin"},
    "latin-suffix": {"pretokenizer": "latin-suffix"},
    "greek": {"pretokenizer": "greek"},
    "char": {"unit": "char"},
    "markers": {"markers": ["space", "capital"]},
    "boundary": {"markers": ["boundary", "capital"]},
    "lexicon": {},  # `Train.set_up` makes it
    "mingram": {"algorithm": "mingram"},
    "hf-whitespace": {"pretokenizer": "hf-whitespace", **RECIPE},
    "word": {"unit": "word"},
    "superword": {"superword_from": 26_214},
    "dropout": {},
}
SLOW = ("word", "superword", "dropout")
NAMES = {
    "greek": [name for name in OPTIONS if not name.startswith("latin")],
    "latin": [
        "words",
        "latin",
        "latin-suffix",
        "char",
        "markers",
        "boundary",
        "lexicon",
        "mingram",
    ],
}


def frequent_words(corpus):
    """Return a lexicon of the 100,000 most frequent words, each cut before its last two letters."""
    (text, offsets), counts = TrainingText(texts.read(corpus)).pieces(PRETOKENIZERS["words"])
    pieces = (text[offsets[i] : offsets[i + 1]].tobytes() for i in np.argsort(-counts))
    words = dict.fromkeys(filter(str.isalpha, (piece.decode().strip() for piece in pieces)))
    return {word: [word[:-2], word[-2:]] for word in list(words)[:100_000]}


@dataclass
class Train(Contestant):
    """Times training 32,768 tokens with the options that `name` has in `OPTIONS`."""

    corpus: str
    name: str
    lexicon_file: Path | None = None

    def set_up(self):
        self.options = OPTIONS[self.name]
        if self.name == "lexicon":
            path = self.lexicon_file
            self.options = {
                "segmenter": read_lexicon(path) if path else frequent_words(self.corpus)
            }

    def prepare(self):
        self.texts = texts.read(self.corpus)
        if self.is_slow:
            bpe_fast.train(self.texts[:3], 32_768, **self.options)  # loads the kernels

    @property
    def is_slow(self):
        return self.name in SLOW

    def run(self):
        return bpe_fast.train(self.texts, 32_768, **self.options)

    def outcome(self, result):
        return result.vocab_size == 32_768


class Encode(Train):
    """Times encoding a corpus with those options, and checks that its first text decodes back."""

    def prepare(self):
        self.texts, self.dropout = texts.read(self.corpus), 0.1 * (self.name == "dropout")
        trained = getattr(self, "tokenizer", None) or super().run()
        self.tokenizer = copy(trained)  # which has cached no text
        self.tokenizer.encode_batch(["a"], dropout=self.dropout)

    def run(self):
        return self.tokenizer.encode_batch(self.texts, dropout=self.dropout)

    def outcome(self, result):
        first = self.texts[0].as_py()
        expected = first if self.tokenizer.is_lossless else "".join(first.split())
        return self.tokenizer.decode(result[0]) == expected


@pytest.mark.parametrize("corpus", NAMES)
@pytest.mark.parametrize(("job", "kind"), [("train", Train), ("encode", Encode)])
def test_options(benchmark, job, kind, corpus):
    texts.read(corpus)
    names = [name for name in NAMES[corpus] if (job, name) != ("train", "dropout")]
    contestants = {name: kind(corpus, name) for name in names}
    assert all(race(benchmark, f"options: {job} {corpus}", contestants).values())


def test_real_lexicon(benchmark):
    """The lexicon is the Latin development set of SIGMORPHON 2022's task on morphemes."""
    path = texts.perseus_folder("lat.word.dev.tsv")
    contestants = {"words": Train("latin", "words"), "lexicon": Train("latin", "lexicon", path)}
    assert all(race(benchmark, "options: train latin, real lexicon", contestants).values())


@pytest.mark.parametrize("arm", ["words", "google-bert/bert-base-multilingual-cased"])
def test_compare(benchmark, tmp_path, arm):
    data_prep.build_sample(tmp_path / "c.arrow")
    benchmark.group, benchmark.name = "options: compare on the sample", arm
    table = benchmark.pedantic(experiments.compare, [tmp_path / "c.arrow", [arm]], warmup_rounds=1)
    assert table["lossless"].to_pylist() == [arm == "words"]
