"""Give an excerpt the boundary markers that it has inside its document.

Held-out excerpts start and end before a space, where other tokenizers part anyway. Boundary markers
drop that space only if they see both of its sides, and would otherwise be charged for tokens that
no running text has. So an excerpt is encoded between stand-in words, whose ids are then taken off.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from bpe_fast.arrays import Bools, id_dtype, offsets_of
from bpe_fast.streaming.encoding import collected
from bpe_fast.streaming.workers import Encoded
from experiments.tokenization.interface import StudyTokenizer

_STAND_IN = "a"
_LONGEST_CHARACTER = 4  # bytes


@dataclass(frozen=True)
class Excerpts:
    """Some texts, with a stand-in word on each side where they were cut off at a single space.

    Attributes:
        texts: The texts with their stand-ins.
        has_before: Whether each text has one before it.
        has_after: Whether each text has one after it.
    """

    texts: pa.ChunkedArray
    has_before: Bools
    has_after: Bools

    @classmethod
    def of(cls, rows: pa.Table, corpus: pa.Table) -> "Excerpts":
        """Return the texts of `rows`, each of which has the `id` of a document of `corpus`.

        The column `byte_offset` says where a row's text starts in that document.
        """
        owners = pc.index_in(rows["id"], corpus["id"].combine_chunks()).to_pylist()
        documents = [corpus["text"][owner] for owner in owners]
        starts = rows["byte_offset"].to_pylist()
        before, after = np.array(list(map(_cut_at_spaces, rows["text"], documents, starts))).T
        kind = rows["text"].type
        word, spaced, nothing = (pa.scalar(text, kind) for text in (_STAND_IN, f" {_STAND_IN}", ""))
        sides = pc.if_else(before, word, nothing), pc.if_else(after, spaced, nothing)
        return cls(
            pc.binary_join_element_wise(sides[0], rows["text"], sides[1], nothing), before, after
        )

    def own_ids(self, tokenizer: StudyTokenizer, encoded: Iterable[Encoded]) -> list[Encoded]:
        """Return the ids of `texts`, which `encoded` has, without those of the stand-ins."""
        ids, offsets = collected(encoded, id_dtype(tokenizer.vocab_size))
        width = len(tokenizer.encode(_STAND_IN))
        firsts = np.append(offsets[:-1][self.has_before], offsets[1:][self.has_after] - width)
        lengths = np.diff(offsets) - width * self.has_before - width * self.has_after
        kept = np.delete(ids, (firsts[:, None] + np.arange(width)).ravel())
        return [Encoded(kept, offsets_of(lengths)[1:])]


def _cut_at_spaces(row: pa.Scalar, document: pa.Scalar, start: int) -> tuple[bool, bool]:
    """Return whether a row was cut out of its document before a single space, at each end."""
    own, whole = memoryview(row.as_buffer()), memoryview(document.as_buffer())
    return _is_at_space(whole[:start], own), _is_at_space(own, whole[start + len(own) :])


def _is_at_space(left: memoryview, right: memoryview) -> bool:
    """Return whether `right` starts with a space that has no white space on either side."""
    last = str(left[-_LONGEST_CHARACTER:], "utf-8", "ignore")[-1:]
    following = str(right[: 1 + _LONGEST_CHARACTER], "utf-8", "ignore")[:2]
    return bool(regex.fullmatch(r"\S \S", last + following))
