"""The text of a study: a corpus file, perhaps with excerpts in place of its held-out splits."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import data_prep
from bpe_fast import storage
from bpe_fast.storage import StrPath
from experiments.study import Study

HELD_OUT = ("validation", "test")
_SHORTEST_EXCERPT = 1000  # bytes, so that most of its tokens have a full context
_REST_OF_A_WORD = re.compile(r"\S{0,40}")


@dataclass(frozen=True)
class Source:
    """Small enough to send to another process, which maps the file for itself."""

    path: Path
    content_hash: str
    held_out_bytes: int | None

    @classmethod
    def of(cls, corpus: StrPath, study: Study) -> "Source":
        documents = data_prep.open_corpus(corpus)
        if study.seeds > 1 and len(data_prep.split_of(documents, "test")["group"].unique()) < 2:
            warnings.warn(
                "the test split is one group, so no difference can have an interval: "
                "build the corpus from more works, or with a larger --held-out",
                stacklevel=3,
            )
        content_hash = storage.header_of(documents)["content_hash"]
        return cls(Path(corpus).resolve(), content_hash, study.held_out_bytes)

    def documents(self) -> pa.Table:
        corpus = data_prep.open_corpus(self.path)
        if storage.header_of(corpus)["content_hash"] != self.content_hash:
            raise ValueError(f"{self.path} has changed since the study began: run it again")
        held_out = [data_prep.split_of(corpus, split) for split in HELD_OUT]
        if self.held_out_bytes:
            held_out = [excerpts(split, self.held_out_bytes) for split in held_out]
        return pa.concat_tables([data_prep.split_of(corpus, "train"), *held_out])


def excerpts(documents: pa.Table, n_bytes: int) -> pa.Table:
    """The same share of each document, from its start, so that offsets stay true. Where that would
    be very short, fewer documents give more each."""
    sizes = pc.binary_length(documents["text"]).to_numpy().clip(min=1)
    share = n_bytes / sizes.sum()
    if share >= 1:
        return documents
    shares = np.clip(_SHORTEST_EXCERPT / sizes, share, 1)
    is_taken = np.diff(np.ceil(np.cumsum(share / shares) - 1e-9), prepend=0) > 0
    taken = documents.filter(is_taken)
    texts = map(_start_of, taken["text"].to_pylist(), shares[is_taken])
    field = taken.schema.field("text")
    return taken.set_column(
        taken.schema.get_field_index("text"), field, pa.array(list(texts), field.type)
    )


def _start_of(text: str, share: float) -> str:
    cut = round(share * len(text))
    return text[:cut] + _REST_OF_A_WORD.findall(text, cut, cut + 40)[0]
