"""Time BPE training in each library, and check that all learn the same tokens."""

from dataclasses import dataclass
from pathlib import Path

import pytest

import bpe_fast
from benchmarks import texts
from benchmarks.contest import Contestant, measure, megabytes, race
from benchmarks.trainers import TRAINERS, Ours, Reference
from bpe_fast.pretokenization.patterns import PRETOKENIZERS

JOBS = [
    ("1MB", 8192),
    ("sample", 8192),
    ("greek", 1024),
    ("greek", 32768),
    ("greek", 131072),
    ("latin", 32768),
    ("english", 32768),
    ("code", 32768),
    ("chinese", 32768),
    ("gigabyte", 32768),
]
FAR_BEHIND = ["rustbpe", "tokenizers 0.23"]
WITH_EVERY_PEER = [("sample", 8192), ("greek", 32768)]


def assert_agrees(name, tokens, corpus, vocab_size, **options):
    """Assert that a library learned the tokens that bpe-fast learns under the same conditions.

    gigabpe reads its input line by line, and spends no ids on unseen bytes, so it may learn a few
    more tokens. rustbpe and gigatoken break ties in other ways, so only 95% of theirs must match.
    """
    if name == "sentencepiece":
        assert tokens == vocab_size
        return
    column = texts.read(corpus)
    if name == "gigabpe":
        column = (texts.FOLDER / f"{corpus}.txt").open("rb")
    ties = "first" if name.startswith(("bpe-fast", "reference")) else "huggingface"
    expected = bpe_fast.train(column, vocab_size, ties=ties, **options).model.tokens[256:]
    if name == "gigabpe":
        column.close()
    if name in ("rustbpe", "gigatoken"):
        assert len(set(tokens) & set(expected)) > 0.95 * len(expected)
    else:
        assert tokens[: len(expected)] == expected


@pytest.mark.parametrize(("corpus", "vocab_size"), JOBS)
def test_train(benchmark, corpus, vocab_size):
    size, trainers = texts.read(corpus).nbytes, {}
    for name, kind in TRAINERS.items():
        if name not in FAR_BEHIND or (corpus, vocab_size) in WITH_EVERY_PEER:
            is_slow = not name.startswith("bpe-fast") and size > (5e8 if name == "gigabpe" else 1e7)
            trainers[name] = kind(corpus, vocab_size, is_slow=is_slow)
    for name, tokens in race(benchmark, f"train {corpus} {vocab_size}", trainers).items():
        assert_agrees(name, tokens, corpus, vocab_size, pretokenizer="gpt2")


@pytest.mark.parametrize("corpus", ["greek", "latin", "english", "code", "chinese"])
def test_train_with_a_pattern(benchmark, corpus):
    texts.read(corpus)
    pattern = r" ?\p{L}+| ?\p{N}{1,2}| ?[^\s\p{L}\p{N}]+|\s+"
    trainers = {
        n: TRAINERS[n](corpus, 32768, pattern, n == "rustbpe") for n in ("bpe-fast", "rustbpe")
    }
    for name, tokens in race(benchmark, f"pattern {corpus} 32768", trainers, rounds=3).items():
        assert_agrees(name, tokens, corpus, 32768, pattern=pattern)


@dataclass
class Memory(Contestant):
    """Finds how many megabytes training on the Greek adds to a process that trained on 1 kB."""

    name: str
    is_slow = True

    def prepare(self):
        small, self.trainer = (
            TRAINERS[self.name](*job) for job in [("1kB", 300), ("greek", 32768)]
        )
        small.prepare()
        small.run()
        self.trainer.prepare()
        for text in getattr(self.trainer, "texts", []):
            text.as_py()  # a mapped input is not memory that training adds
        Path("/proc/self/clear_refs").write_text("5")  # this resets the peak, VmHWM
        self.before = megabytes("VmRSS")

    def run(self):
        return self.trainer.run()

    def outcome(self, result):
        return megabytes("VmHWM") - self.before


@pytest.mark.skipif(not megabytes("VmRSS"), reason="memory is read from Linux's /proc")
@pytest.mark.parametrize("name", ["bpe-fast", "gigabpe"])
def test_memory(benchmark, name):
    texts.read("1kB")
    added = measure(benchmark, "memory greek", name, Memory(name))
    benchmark.extra_info["note"] = f"training adds {added:.0f} MB"


@pytest.mark.parametrize("name", ["bpe-fast", "reference"])
@pytest.mark.parametrize(("corpus", "n_merges"), [("sample", 20), ("atticus", 1000)])
def test_beside_the_reference(benchmark, corpus, n_merges, name):
    texts.read(corpus)
    kind = Reference if name == "reference" else Ours
    trainer = kind(corpus, 256 + n_merges, PRETOKENIZERS["none"].pattern, kind is Reference)
    tokens = measure(benchmark, f"naive {corpus} {n_merges} merges", name, trainer)
    assert_agrees(name, tokens, corpus, 256 + n_merges, pretokenizer="none")
