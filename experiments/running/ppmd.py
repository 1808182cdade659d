"""Score the test text with the compressor PPMd, as a yardstick that needs no tokenizer or GPT."""

import json
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyppmd

import data_prep
from bpe_fast import storage
from experiments.running.source import Source
from experiments.running.tokens import sizes_of_text
from experiments.running.training_text import training_rows
from experiments.stored import METHOD_VERSION, folder_name

_ORDER = 8  # characters of context
_MOST_PRIMING_BYTES = 128_000_000
# PPMd forgets everything when its memory is full. Only the pages that it fills are ever touched.
_MEMORY_A_BYTE, _LEAST_MEMORY, _MOST_MEMORY = 100, 2**24, 2**32 - 2**20


def stored_bits_per_byte(study: Path, source: Source) -> float:
    """Return PPMd's bits per byte on a source's test text, computing it only once for a study."""
    name = folder_name("ppmd", [METHOD_VERSION, version("pyppmd"), *source.identity])
    if not (path := study / "work" / f"{name}.json").exists():
        documents = source.documents()
        splits = (data_prep.split_of(documents, split) for split in ("train", "test"))
        storage.write_text(path, json.dumps(bits_per_byte(*splits)))
    return json.loads(path.read_bytes())


def bits_per_byte(training: pa.Table, test: pa.Table) -> float:
    """Return the bits per byte that the `test` documents add to an archive of the `training`."""
    priming = training_rows(training, _MOST_PRIMING_BYTES, None)["text"]
    sizes = sizes_of_text(test["text"], "test")
    order = round(_ORDER * sizes["bytes"] / sizes["characters"])
    memory = _MEMORY_A_BYTE * (sizes_of_text(priming, "train")["bytes"] + sizes["bytes"])
    encoder = pyppmd.Ppmd7Encoder(order, min(max(memory, _LEAST_MEMORY), _MOST_MEMORY))
    for text in priming:
        encoder.encode(text.as_buffer())
    written = sum(len(encoder.encode(text.as_buffer())) for text in test["text"])
    return 8 * written / sizes["bytes"]
