"""Time every command and public function on inputs of many sizes and kinds.

The cost of only reading each input is timed too, for comparison. The aim is to find inputs on which
something is unduly slow, so each case is timed just once.
"""

import ctypes
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bpe_fast
import data_prep
from benchmarks import texts
from benchmarks.contest import megabytes
from benchmarks.test_commands import command

INPUTS = "1kB 1MB chinese hindi emoji code million-documents one-document greek ten-greeks"


class Case:
    """One input with what the jobs need for it: a Parquet file, a trained tokenizer and its ids."""

    def __init__(self, name, folder):
        self.name, self.texts, self.folder = name, texts.read(name), folder
        self.size = 300 if name == "1kB" else 8192
        self.corpus, self.tokenizer_file = folder / "corpus.arrow", folder / "tokenizer.json"
        self.source, self.study = folder / "texts.parquet", folder / "study"
        pq.write_table(pa.table({"text": self.texts}), self.source, row_group_size=1000)
        self.tokenizer = bpe_fast.train(self.texts, self.size, special_tokens=["[EOS]"])
        self.tokenizer.save(self.tokenizer_file)
        self.ids = self.tokenizer.encode_batch(self.texts).values.to_numpy()
        self.tokenizer.decode(self.ids[:9])  # to load its kernels

    @cached_property
    def strings(self):
        if self.name == "ten-greeks":
            pytest.skip("its results would be gigabytes of Python objects")
        return self.texts.to_pylist()


def for_each(function, strings):
    for text in strings:
        function(text)


FUNCTIONS = {
    "read as str": lambda c: c.texts.to_pylist(),
    "train": lambda c: bpe_fast.train(c.texts, c.size),
    "train_further": lambda c: bpe_fast.train_further(c.tokenizer.truncate(280), c.texts, c.size),
    "encode_batch": lambda c: c.tokenizer.encode_batch(c.texts),
    "encode_stream": lambda c: for_each(len, c.tokenizer.encode_stream(c.texts)),
    "encode_at_sizes": lambda c: for_each(len, c.tokenizer.encode_at_sizes(c.texts, [280, c.size])),
    "decode": lambda c: c.tokenizer.decode(c.ids),
    "save, load": lambda c: (
        c.tokenizer.save(c.tokenizer_file) or c.tokenizer.load(c.tokenizer_file)
    ),
    "to_tiktoken": lambda c: c.tokenizer.to_tiktoken(),
}
OF_STRINGS = {
    "encode": lambda c: for_each(c.tokenizer.encode, c.strings),
    "offsets": lambda c: c.tokenizer.offsets(c.ids),
    "pretokenize": lambda c: for_each(bpe_fast.pretokenize, c.strings),
    "canonical_form": lambda c: for_each(data_prep.canonical_form, c.strings),
}
# In this order, since each needs what those before it wrote.
COMMANDS = {
    "corpus": lambda c: [c.source, "-o", c.corpus],
    "train": lambda c: [c.corpus, "--vocab-size", c.size, "-o", c.folder / "t.json"],
    "encode": lambda c: [c.corpus, "--tokenizer", c.tokenizer_file, "-o", c.folder / "tokens"],
    "show": lambda c: [c.tokenizer_file, "--", c.texts[0].as_py()[:1000]],
    "compare": lambda c: [c.corpus, "words", "--vocab-size", c.size],
    "sweep": lambda c: [
        *(c.corpus, "--vocab-sizes", c.size, "-o", c.study),
        *("--steps", 1, "--held-out-bytes", 20_000),
    ],
    "report": lambda c: [c.study],
    "generate": lambda c: [next(c.study.glob("runs/*"))],
}


@pytest.fixture(scope="module", params=INPUTS.split())
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("case"))


@pytest.mark.skipif(not megabytes("VmRSS"), reason="memory is read from Linux's /proc")
@pytest.mark.parametrize("job", [*FUNCTIONS, *OF_STRINGS])
def test_function(benchmark, case, job):
    assert job in FUNCTIONS or case.strings
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # only glibc has malloc_trim
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # this resets the peak memory, VmHWM
    before = megabytes("VmRSS")
    benchmark.group, benchmark.name = f"scale {case.name}", job
    benchmark.pedantic({**FUNCTIONS, **OF_STRINGS}[job], [case])
    benchmark.extra_info["peak_megabytes"] = megabytes("VmHWM") - before


@pytest.mark.parametrize("job", COMMANDS)
def test_command(benchmark, case, job):
    if job in ("show", "report", "generate") and case.name not in ("1kB", "ten-greeks"):
        pytest.skip("it does not read the corpus, so the least and the most are enough")
    benchmark.group, benchmark.name = f"scale {case.name}", f"`{job}`"
    line = [job, *COMMANDS[job](case)]
    benchmark.extra_info["peak_megabytes"] = benchmark.pedantic(command, line)
