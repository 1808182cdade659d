"""Time training and encoding on more and more threads, up to the number of cores."""

from dataclasses import dataclass

import pyarrow as pa
import pytest

import bpe_fast
from benchmarks import texts
from benchmarks.contest import Contestant, race
from benchmarks.test_encode import digest
from bpe_fast.parallel import thread_count


@dataclass
class Train(Contestant):
    """Times training on eight copies of the code, which needs no corpus to be at hand."""

    threads: int

    def prepare(self):
        self.texts = pa.chunked_array(texts.read("code").chunks * 8)

    def run(self):
        return bpe_fast.train(self.texts, 32768, pretokenizer="gpt2", threads=self.threads)

    def outcome(self, result):
        return digest(result.merges)


class Encode(Train):
    def prepare(self):
        super().prepare()
        self.tokenizer = super().run()
        self.tokenizer.encode_batch(["a"])

    def run(self):
        return self.tokenizer.encode_batch(self.texts, threads=self.threads)

    def outcome(self, result):
        return digest(result.values.to_numpy())


@pytest.mark.parametrize(("job", "kind"), [("train", Train), ("encode", Encode)])
def test_threads(benchmark, job, kind):
    texts.read("code")
    counts = [count for count in (1, 2, 4, 8, 16) if count <= thread_count(None)]
    contestants = {f"threads={count}": kind(count) for count in counts}
    assert len(set(race(benchmark, f"threads: {job}", contestants, rounds=3).values())) == 1
