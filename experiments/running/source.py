"""Select the text of a study: a corpus' training split, and the held-out text that is scored."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import data_prep
from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from data_prep.corpus import with_true_hash
from data_prep.languages import language_code
from experiments import held_out
from experiments.running.training_text import training_rows
from experiments.study import Study


@dataclass(frozen=True)
class Source:
    """A reference to the text that a study trains and scores on.

    It holds no text, so it is cheap to send to another process, which maps the file for itself.

    Attributes:
        path: The corpus file.
        content_hash: The hash of the corpus when the study began.
        held_out_bytes: About how much of each held-out split is scored, or None for all of it.
        scored: For each held-out split, the spans that are scored.
        mixture: The share of the training text that each language gets, if the study sets that.
        train_bytes: About how much of the training split is kept at most, or None for no cap.
    """

    path: Path
    content_hash: str
    held_out_bytes: int | None
    scored: dict[str, held_out.Scored] = field(compare=False, repr=False)
    mixture: dict[str, float] | None = field(default=None, hash=False)
    train_bytes: int | None = None

    @classmethod
    def of(cls, corpus: StrPath, study: Study) -> "Source":
        """Open a corpus file, and choose the held-out text that the study will score.

        The result has no cap on its training text. `capped` gives it the study's.
        """
        documents = grouped_corpus(corpus)
        scored = held_out.choose(documents, held_out.HELD_OUT, study.held_out_bytes)
        groups = data_prep.split_of(documents, "test")["group"].take(scored["test"].spans[:, 0])
        if study.seeds > 1 and len(groups.unique()) < 2:
            warnings.warn(
                "the test split is one group, so no difference can have an interval: "
                "build the corpus from more works, or with a larger --held-out",
                stacklevel=3,
            )
        content_hash = storage.header_of(documents)["content_hash"]
        mixture = _shares(study.mixture) if study.mixture else None
        return cls(Path(corpus).resolve(), content_hash, study.held_out_bytes, scored, mixture)

    def capped(self, study: Study) -> list["Source"]:
        """Return a source with the same held-out text for each of the study's `train_bytes`."""
        return [replace(self, train_bytes=cap) for cap in study.caps]

    @property
    def identity(self) -> list[Any]:
        """All that decides which text this is, as JSON can hold it."""
        return [self.content_hash, self.held_out_bytes, self.train_bytes, self.mixture]

    def documents(self) -> pa.Table:
        """Return a table of the training text, followed by the held-out spans to be scored.

        A span may follow a row with the split "context", which has the text just before it and is
        read but not scored. The column `byte_offset` says where each row starts in its document. It
        raises `InputError` if the corpus has changed since the study began.
        """
        corpus = grouped_corpus(self.path)
        if storage.header_of(corpus)["content_hash"] != self.content_hash:
            raise InputError(f"{self.path} has changed since the study began: run it again")
        training = data_prep.split_of(corpus, "train")
        tables = [training_rows(training, self.train_bytes, self.mixture)]
        for split, (spans, _) in self.scored.items():
            tables.append(held_out.rows_of(data_prep.split_of(corpus, split), spans))
        return pa.concat_tables(tables)


def _shares(mixture: Mapping[str, float]) -> dict[str, float]:
    """Return a mixture by the codes of its languages, in their order, with shares that sum to 1."""
    total = sum(mixture.values())
    shares = {language_code(name): share / total for name, share in mixture.items()}
    if len(shares) < len(mixture):
        raise InputError(f"the mixture names a language twice: {', '.join(mixture)}")
    return dict(sorted(shares.items()))


def grouped_corpus(path: StrPath) -> pa.Table:
    """Open a corpus with its hash computed from its content, and with a group for every row.

    A row that a user has added without a group becomes a group of its own.
    """
    corpus = with_true_hash(data_prep.open_corpus(path))
    groups = pc.coalesce(corpus["group"], corpus["id"])
    return corpus.set_column(corpus.column_names.index("group"), "group", groups)
