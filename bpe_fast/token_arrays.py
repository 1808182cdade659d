"""Store an encoded corpus as a folder of tokens.npy, documents.arrow and tokenizer.json."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.arrays import Ids, Int64s, id_dtype
from bpe_fast.options import EOS
from bpe_fast.storage import StrPath
from bpe_fast.streaming.workers import Encoded
from bpe_fast.tokenizer import Tokenizer

_FILES = ("tokens.npy", "documents.arrow", "tokenizer.json")


class Encodes(Protocol):
    """What token arrays need of a tokenizer, so that another library's tokenizer can serve too."""

    @property
    def vocab_size(self) -> int: ...
    @property
    def special_tokens(self) -> dict[str, int]: ...
    def encode_stream(self, texts: pa.ChunkedArray, *, progress: bool) -> Iterator[Encoded]: ...
    def save(self, path: StrPath) -> None: ...


@dataclass(frozen=True)
class TokenArrays[AnyTokenizer: Encodes]:
    """The token ids of a whole corpus, in one array on disk. `write` and `open` return one.

    Attributes:
        tokens: All the ids, memory-mapped. If the tokenizer has `[EOS]`, one precedes each
            document.
        documents: A table with the columns `id`, `split`, `start`, `stop` and `n_bytes`. A
            document's ids are `tokens[start:stop]`.
        tokenizer: The tokenizer that made them.
    """

    tokens: Ids
    documents: pa.Table
    tokenizer: AnyTokenizer

    @classmethod
    def write(
        cls,
        folder: StrPath,
        corpus: pa.Table,
        tokenizer: AnyTokenizer,
        *,
        encoded: Iterable[Encoded] | None = None,
        progress: bool = False,
    ) -> "TokenArrays[AnyTokenizer]":
        """Encode a corpus straight to disk, so that its ids need not fit in memory.

        Args:
            folder: The folder to write. It must be new, empty, or hold earlier token arrays.
            corpus: A table with the columns `id`, `split` and `text`.
            tokenizer: The tokenizer to encode with. It is saved in the folder too.
            encoded: What `encode_stream` gives for the texts, if the caller has that already.
            progress: Whether to show a progress bar on a terminal.

        Returns:
            The arrays, opened.

        Example:
            >>> import bpe_fast, pyarrow
            >>> corpus = pyarrow.table({"id": ["a"], "split": ["train"], "text": ["arma arma"]})
            >>> tokenizer = bpe_fast.train(corpus["text"], 260, special_tokens=["[EOS]"])
            >>> bpe_fast.TokenArrays.write("tokens", corpus, tokenizer).tokens.tolist()
            [259, 258, 32, 258]
        """
        is_ours = partial(storage.is_arrow_of, kind="tokens")
        storage.check_replaceable(Path(folder, "documents.arrow"), "bpe-fast tokens file", is_ours)
        with storage.atomic_folder(folder, _FILES) as staging:
            if encoded is None:
                encoded = tokenizer.encode_stream(corpus["text"], progress=progress)
            with (staging / "tokens.npy").open("wb") as file:
                starts, stops = _write_tokens(file, encoded, tokenizer)
            n_bytes = pc.binary_length(corpus["text"]).cast(pa.int64())
            spans = {"start": starts, "stop": stops, "n_bytes": n_bytes}
            if "byte_offset" in corpus.column_names:  # the rows are parts of documents
                spans["byte_offset"] = corpus["byte_offset"]
            documents = pa.table({"id": corpus["id"], "split": corpus["split"], **spans})
            header = storage.stamp("tokens", corpus=storage.header_of(corpus))
            storage.write_arrow(storage.with_header(documents, header), staging / "documents.arrow")
            tokenizer.save(staging / "tokenizer.json")
        return cls.open(folder, tokenizer)

    @classmethod
    def open(
        cls, folder: StrPath, tokenizer: AnyTokenizer | None = None
    ) -> "TokenArrays[AnyTokenizer]":
        """Open stored token arrays, without reading the ids into memory.

        Args:
            folder: A folder that `write` or `bpe-fast encode` wrote.
            tokenizer: The arrays' tokenizer, if it is one that `Tokenizer.load` cannot read.

        Returns:
            The arrays.

        Example:
            >>> import bpe_fast, pyarrow
            >>> corpus = pyarrow.table({"id": ["a"], "split": ["train"], "text": ["arma"]})
            >>> _ = bpe_fast.TokenArrays.write("tokens", corpus, bpe_fast.train("arma", 259))
            >>> bpe_fast.TokenArrays.open("tokens").documents.to_pylist()
            [{'id': 'a', 'split': 'train', 'start': 0, 'stop': 1, 'n_bytes': 4}]
        """
        documents = storage.read_arrow(Path(folder, "documents.arrow"), "tokens")
        tokens = np.load(Path(folder, "tokens.npy"), mmap_mode="r")
        loaded: Any = tokenizer or Tokenizer.load(Path(folder, "tokenizer.json"))
        return cls(tokens, documents, loaded)

    def split(self, name: str) -> tuple[Ids, pa.Table]:
        """Select the tokens of one split.

        Args:
            name: "train", "validation" or "test".

        Returns:
            The split's ids, each `[EOS]` included, and its rows of `documents`. The ids stay on
            disk if the documents are adjacent, as they are in a corpus that `data_prep` built.

        Example:
            >>> import bpe_fast, pyarrow
            >>> rows = {"id": ["a", "b"], "split": ["train", "test"], "text": ["arma", "ab"]}
            >>> tokenizer = bpe_fast.train("arma", 259)
            >>> arrays = bpe_fast.TokenArrays.write("tokens", pyarrow.table(rows), tokenizer)
            >>> arrays.split("test")[0].tolist()
            [97, 98]
        """
        rows = self.documents.filter(pc.field("split") == name)
        if not len(rows):
            return self.tokens[:0], rows
        starts = rows["start"].to_numpy() - (EOS in self.tokenizer.special_tokens)
        stops = rows["stop"].to_numpy()
        if np.array_equal(starts[1:], stops[:-1]):
            return self.tokens[starts[0] : stops[-1]], rows
        return np.concatenate([self.tokens[a:b] for a, b in zip(starts, stops, strict=True)]), rows


def _write_tokens(
    file: BinaryIO, encoded: Iterable[Encoded], tokenizer: Encodes
) -> tuple[Int64s, Int64s]:
    """Write the ids as an .npy file, and return the arrays of each text's start and stop in them.

    If the tokenizer has `[EOS]`, one is written before each text, outside its start and stop.
    """
    dtype = np.dtype(id_dtype(tokenizer.vocab_size))
    eos = tokenizer.special_tokens.get(EOS)
    separator = np.array([] if eos is None else [eos], dtype)

    def write_header(length: int) -> None:  # NumPy pads it, so that a longer shape fits later
        header = {"descr": dtype.str, "fortran_order": False, "shape": (length,)}
        np.lib.format.write_array_header_1_0(file, header)

    write_header(0)
    data_start = file.tell()
    file.write(separator.data)
    ends, done = [np.zeros(1, np.int64)], 0
    for part in encoded:
        file.write((part.ids if eos is None else np.insert(part.ids, part.text_ends, eos)).data)
        ends.append(done + part.text_ends)
        done += len(part.ids)
    offsets = np.concatenate(ends)
    length = done + len(separator) * (len(offsets) - 1)
    file.truncate(data_start + length * dtype.itemsize)  # no document follows the last [EOS]
    file.seek(0)
    write_header(length)
    shifts = len(separator) * np.arange(1, len(offsets))
    return offsets[:-1] + shifts, offsets[1:] + shifts
