"""Build a corpus: read, normalise, split, store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from bpe_fast import storage
from bpe_fast.storage import StrPath
from data_prep import sample
from data_prep.canonical import canonical_form
from data_prep.corpus import SPLITS, Document, split_of, to_table
from data_prep.files import Skipped, find_sources, read_source
from data_prep.splits import assign_splits


@dataclass(frozen=True)
class Build:
    """A corpus, and the files that were left out of it."""

    corpus: pa.Table
    skipped: list[Skipped]

    def left_out(self) -> list[str]:
        """A line for each faulty file, and one for each other reason."""
        reasons = Counter(file.reason for file in self.skipped if not file.is_fault)
        faults = [f"Left out {file.name}: {file.reason}" for file in self.skipped if file.is_fault]
        return faults + [f"Left out {n} file(s): {reason}" for reason, n in reasons.items()]

    def summary(self) -> str:
        lines = self.left_out()
        for split in SPLITS:
            texts = split_of(self.corpus, split)["text"]
            size = pc.sum(pc.binary_length(texts)).as_py()
            lines.append(f"{split:<10} {len(texts):>7,} documents {size:>14,} bytes")
        return "\n".join(lines)


def build_corpus(
    paths: Sequence[StrPath],
    output: StrPath,
    *,
    language: str | None = None,
    encoding: str = "utf-8",
    normalize: bool = True,
    held_out: float = 0.05,
    seed: int = 0,
    progress: bool = False,
) -> Build:
    """Turn text files, TEI files and folders of them into a corpus file, a document for each file.

    Args:
        paths: Files and folders. A file that cannot be read is left out, and listed in the result.
        output: The corpus file to write.
        language: Take only the TEI files in this language, such as `grc`, `lat` or `eng`. By
            default a Perseus folder gives its original texts and not their translations.
        encoding: That of the files which do not declare their own.
        normalize: Put the text into `canonical_form`.
        held_out: The share of the bytes for validation, and again for test.
        seed: Decides which documents are held out.
        progress: Show a progress bar on a terminal.
    """
    documents, skipped = _read(paths, language, encoding, progress)
    corpus = _store(documents, output, normalize, held_out, seed, language=language)
    return Build(corpus, skipped)


def build_sample(
    output: StrPath, *, normalize: bool = True, held_out: float = 0.05, seed: int = 0
) -> Build:
    """Write the Greek New Testament (27 books, 1.7 MB) as a corpus. Options as `build_corpus`."""
    documents = sample.sample_documents()
    return Build(_store(documents, output, normalize, held_out, seed, credit=sample.CREDIT), [])


def read_raw(paths: Sequence[StrPath], *, encoding: str = "utf-8", progress: bool = False) -> Build:
    """All the text of these files, not normalised and all in the training split."""
    documents, skipped = _read(paths, None, encoding, progress)
    return Build(to_table(documents, normalize=False), skipped)


def _read(
    paths: Sequence[StrPath], language: str | None, encoding: str, progress: bool
) -> tuple[list[Document], list[Skipped]]:
    sources = tqdm(find_sources(paths), "Reading", leave=False, disable=None if progress else True)
    results = [read_source(source, language, encoding) for source in sources]
    documents = [result for result in results if isinstance(result, Document)]
    skipped = [result for result in results if isinstance(result, Skipped)]
    if not documents:
        first = max(skipped, key=lambda file: file.is_fault, default=None)
        raise ValueError("found no text" + (f" ({first.name}: {first.reason})" if first else ""))
    return documents, skipped


def _store(
    documents: list[Document],
    output: StrPath,
    normalize: bool,
    held_out: float,
    seed: int,
    **settings: Any,
) -> pa.Table:
    if not 0 < held_out < 0.5:
        raise ValueError(f"the held-out share must be between 0 and 0.5, not {held_out}")
    if normalize:
        documents = [d._replace(text=canonical_form(d.text)) for d in documents]
    documents = assign_splits(documents, held_out, seed)
    corpus = to_table(documents, normalize=normalize, held_out=held_out, seed=seed, **settings)
    storage.write_arrow(corpus, output)
    return corpus
