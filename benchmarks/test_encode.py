"""Time encoding and decoding in each library, and check that all give the same result."""

from dataclasses import dataclass
from functools import cache
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pytest

import bpe_fast
from benchmarks import texts
from benchmarks.contest import Contestant, race
from benchmarks.libraries import LIBRARIES
from bpe_fast.arrow import strings_of

CORPORA = ["sample", "greek", "latin", "english", "code", "chinese"]
FAST = ["bpe-fast", "gigatoken", "snaptokens", "fastokens", "tokenizers 1.x"]
FROM_STR = ["bpe-fast from str", "gigatoken from str"]
FAR_BEHIND = ["tiktoken", "tokenizers 0.23", "reference"]  # run once, on the sample only
# The peers have no fast path for our spelling of gpt4, so they get Llama 3's, which differs from it
# only in white space at the end of a text.
FOR_PEERS = {"gpt4": "llama3"}


@cache
def tokenizer_file(corpus, pretokenizer):
    """Train a tokenizer on a corpus once, and return the path of its file."""
    path = texts.FOLDER / f"{corpus}-{pretokenizer}.json"
    size = 8192 if corpus == "sample" else 32768
    bpe_fast.train(texts.read(corpus), size, pretokenizer=pretokenizer).save(path)
    return str(path)


def digest(ids):
    """Return a hash of the ids, which is cheap to send between processes and to compare."""
    return sha256(np.ascontiguousarray(ids, np.uint32)).hexdigest()


@dataclass
class Job(Contestant):
    """A contestant that runs the library `name` on a corpus, with the tokenizer.json at `path`."""

    name: str
    corpus: str
    path: str
    is_slow: bool = False

    def load(self):
        """Load the tokenizer anew, so that its tables are built but it has cached no real text."""
        self.library = LIBRARIES[self.name](self.path)
        self.library.encode(["a"])

    def expected_ids(self):
        return bpe_fast.Tokenizer.load(self.path).encode_batch(self.column()).values.to_numpy()

    def column(self):
        return texts.read(self.corpus)


class Encode(Job):
    """Times encoding all the documents of a corpus as one batch."""

    def prepare(self):
        self.load()
        self.inputs = self.library.inputs(self.column())

    def run(self):
        return self.library.encode(self.inputs)

    def outcome(self, result):
        return digest(self.library.flat(result))


class EncodeAsOne(Encode):
    """Times encoding a whole corpus that is joined into a single text."""

    def column(self):
        return pa.array(["\n".join(super().column().to_pylist())], pa.large_string())


class Decode(Job):
    """Times decoding the ids of a whole corpus in one call."""

    def prepare(self):
        if not hasattr(self, "ids"):
            self.load()
            self.ids = self.library.decodable(self.expected_ids())

    def run(self):
        return self.library.decode(self.ids)

    def outcome(self, result):
        return sha256(result.encode() if isinstance(result, str) else result).hexdigest()


@dataclass
class EncodeShort(Job):
    """Times encoding a corpus' first 10 MB as strings of `size` bytes, with one call for each."""

    size: int = 100

    def column(self):
        data = bytes(strings_of(texts.read(self.corpus).chunk(0)).values[: 10**7])
        starts = range(0, len(data), self.size)
        return pa.array([data[i : i + self.size].decode(errors="ignore") for i in starts])

    def prepare(self):
        self.load()
        self.inputs, self.encode = self.column().to_pylist(), self.library.encode_one()
        self.encode("a")

    def run(self):
        return list(map(self.encode, self.inputs))

    def outcome(self, result):
        return digest(np.concatenate([self.library.ids_of_one(ids) for ids in result]))


def race_for_ids(benchmark, group, jobs):
    """Race the jobs, and assert that each gives the ids that bpe-fast gives for its file."""
    expected = {job.path: job for job in jobs}
    expected = {path: digest(job.expected_ids()) for path, job in expected.items()}
    outcomes = race(benchmark, group, {job.name: job for job in jobs})
    assert outcomes == {job.name: expected[job.path] for job in jobs}


@pytest.mark.parametrize("pattern", ["gpt2", "gpt4", "o200k"])
@pytest.mark.parametrize("corpus", CORPORA)
def test_encode(benchmark, corpus, pattern):
    names = FAST + FROM_STR + FAR_BEHIND * ((corpus, pattern) == ("sample", "gpt2"))
    ours, theirs = (tokenizer_file(corpus, p) for p in (pattern, FOR_PEERS.get(pattern, pattern)))
    jobs = [Encode(n, corpus, ours if "bpe-fast" in n else theirs, n in FAR_BEHIND) for n in names]
    race_for_ids(benchmark, f"encode {corpus} {pattern}", jobs)


@pytest.mark.parametrize("corpus", CORPORA[1:])
def test_encode_as_one(benchmark, corpus):
    jobs = [EncodeAsOne(name, corpus, tokenizer_file(corpus, "gpt2")) for name in FAST]
    race_for_ids(benchmark, f"encode-as-one {corpus}", jobs)


@pytest.mark.parametrize("size", [100, 1000, 10_000])
@pytest.mark.parametrize("corpus", CORPORA[1:])
def test_short_strings(benchmark, corpus, size):
    path, names = tokenizer_file(corpus, "gpt2"), [*FAST, "tiktoken"]
    jobs = [EncodeShort(name, corpus, path, name in FAR_BEHIND, size) for name in names]
    race_for_ids(benchmark, f"{size}-bytes {corpus}", jobs)


@pytest.mark.parametrize("corpus", CORPORA)
def test_decode(benchmark, corpus):
    path = tokenizer_file(corpus, "gpt2")
    jobs = {name: Decode(name, corpus, path) for name in FAST}
    text = sha256("".join(texts.read(corpus).to_pylist()).encode()).hexdigest()
    assert set(race(benchmark, f"decode {corpus}", jobs, rounds=3).values()) == {text}
