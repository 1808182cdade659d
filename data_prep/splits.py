"""Assign documents to the training, validation and test splits, so that no text leaks between them.

Documents with the same `group`, the editions of one Perseus work, and documents that overlap stay
in one split. Where that leaves too few groups for splits of the right size, `assign_splits` relaxes
these rules as little as it can.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.arrays import Bools, Int64s, UInt8s
from bpe_fast.errors import InputError
from data_prep import cutting
from data_prep.corpus import SPLITS
from data_prep.drawing import TRAIN, UNDECIDED, Candidates, random_places
from data_prep.grouping import perseus_works
from data_prep.repeats.hashing import HashSet
from data_prep.repeats.index import Index, indexed
from data_prep.repeats.overlaps import find_overlaps, joined
from data_prep.settings import Settings
from data_prep.spool import Digests, Spooled

# The share of a group that must be new for it to be drawn first. Blocks are many, so a draw of
# blocks can afford to pass over any that has a repeat.
_NEW_ENOUGH, _NEW_ENOUGH_BLOCK = 0.5, 0.98
_BLOCKS_A_SPLIT, _FEWEST_BLOCKS_A_SPLIT = 20, 5
_USEFUL_BLOCK_BYTES = 1000


class Division(NamedTuple):
    """Documents that have been assigned to splits.

    Attributes:
        documents: The documents, with `group` and `split` filled in. Some may have been cut in
            parts.
        method: A phrase for the audit that says how the held-out text was chosen.
    """

    documents: Spooled
    method: str


def split_codes(documents: Spooled) -> UInt8s:
    """Return each document's split as `TRAIN`, `VALIDATION`, `TEST` or `UNDECIDED`."""
    codes = pc.index_in(documents.fields["split"], pa.array(SPLITS)).fill_null(UNDECIDED)
    return codes.to_numpy().astype(np.uint8)


def assign_splits(
    documents: Spooled, digests: Digests, index: Index, settings: Settings
) -> Division:
    """Fill in every document's `group` and `split`.

    A split that the user gave stays as it is, and a group that the user gave stays whole. The first
    of these methods that holds out enough text is used: whole groups, TEI divisions, blocks cut
    from the documents, the smallest groups, and blocks that may also occur in training.

    Args:
        documents: The documents, without duplicates.
        digests: The digest of each document's text.
        index: The index of the passages that the documents share.
        settings: The source of `held_out`, `seed` and `division`.
    """
    pairs, boilerplate = find_overlaps(index)
    given, brought = split_codes(documents), documents.fields["group"]
    may_cut = pc.is_null(brought).to_numpy() & (given == UNDECIDED)
    has_given = (given != UNDECIDED).any()

    def finished(splits: UInt8s, names: pa.ChunkedArray, labels: Int64s, method: str) -> Division:
        grouped = _assigned(documents, splits, names, labels)
        return Division(_without_boilerplate(grouped, may_cut, index, boilerplate), method)

    attempts = {"whole groups": pc.coalesce(brought, perseus_works(documents.fields["source"]))}
    if settings.division:
        attempts["divisions, as there are few works"] = brought
    for method, names in attempts.items():
        groups = _candidates(documents, names, pairs, index)
        places = random_places(names, digests, settings.seed)
        splits = groups.draw(places, given, settings.held_out, _NEW_ENOUGH)
        if (given != UNDECIDED).all():
            method = "as the documents came, so --held-out and --seed had no effect"
        if groups.is_enough(splits, settings.held_out) or (has_given and not may_cut.any()):
            return finished(splits, names, groups.labels, method)

    blocks = _Blocks(documents, may_cut, index, settings)
    if cut := blocks.drawn_without_leaks():
        return Division(cut, "blocks from all through the text, as there are few groups")
    if has_given:
        return finished(splits, names, groups.labels, method)
    if (smallest := groups.smallest(settings.held_out)) is not None:
        return finished(smallest, names, groups.labels, "whole groups, too few to meet the shares")
    if cut := blocks.drawn_anyhow():
        return Division(cut, "blocks that may stand in training too, as the text repeats itself")
    raise InputError(
        "too little text for three splits: it takes three groups, or a longer document that is in "
        "no group of yours"
    )


def _candidates(
    documents: Spooled, names: pa.ChunkedArray, pairs: Int64s, index: Index
) -> Candidates:
    """Put the documents into groups for the draw, and estimate how much text only each group has.

    `names` has each document's group name, or null for a document by itself. `pairs` is an (n, 2)
    array of the rows of overlapping documents, whose groups are merged.
    """
    labels = joined(_ranks(documents, names), pairs)
    repeated = index.count_repeated(labels) / index.n_passages.clip(min=1)
    return Candidates(labels, documents.sizes, documents.sizes * (1 - repeated))


def _ranks(documents: Spooled, names: pa.ChunkedArray) -> Int64s:
    """Return a group number for each document, which rises with the name of its group.

    `names` has each document's group name, and where it is null the document's id is used. A number
    is the count of documents with an earlier name, so the numbers may have gaps.
    """
    ranks = pc.rank(pc.coalesce(names, documents.fields["id"]), tiebreaker="min")
    return ranks.to_numpy().astype(np.int64) - 1


def _assigned(
    documents: Spooled, splits: UInt8s, names: pa.ChunkedArray, labels: Int64s
) -> Spooled:
    """Return the documents with their `split` and `group` columns filled in.

    `splits`, `names` and `labels` have each document's split code, its group name or null, and its
    group number. Documents with one number all get the name that sorts first among theirs, where a
    document's id stands in for a null.
    """
    ranks = _ranks(documents, names)
    first_ranks = np.full(labels.max() + 1, len(ranks))
    np.minimum.at(first_ranks, labels, ranks)
    ordered = pc.coalesce(names, documents.fields["id"]).sort()
    return documents.with_fields(
        group=ordered.take(first_ranks[labels]), split=pa.array(SPLITS).take(splits)
    )


def _without_boilerplate(
    documents: Spooled, may_cut: Bools, index: Index, boilerplate: HashSet
) -> Spooled:
    """Move each long run of boilerplate in a held-out document to a training row of its own.

    Return all the documents, with those cut in parts. Only those for which `may_cut` is set are
    cut, and `boilerplate` has the hashes of the passages to look for.
    """
    held_out = np.flatnonzero(may_cut & (split_codes(documents) != TRAIN))
    runs = cutting.long_boilerplate(documents.take(held_out), index, boilerplate)
    if not len(runs):
        return documents
    parts, _ = cutting.cut_at(documents, runs.ravel())
    is_moved, fields = np.isin(parts.starts, runs[:, 0]), parts.fields
    return parts.with_fields(
        split=pc.if_else(is_moved, SPLITS[TRAIN], fields["split"]),
        group=pc.if_else(is_moved, fields["id"], fields["group"]),
    )


class _Blocks:
    """Documents cut into blocks, which are then grouped and drawn as whole documents would be."""

    def __init__(self, documents: Spooled, may_cut: Bools, index: Index, settings: Settings):
        share = settings.held_out * documents.sizes.sum()
        size = min(
            max(share / _BLOCKS_A_SPLIT, _USEFUL_BLOCK_BYTES), share / _FEWEST_BLOCKS_A_SPLIT
        )
        starts = cutting.block_starts(documents.take(np.flatnonzero(may_cut)), index, size)
        self._documents, self._held_out = documents, settings.held_out
        self._blocks, self._rows = cutting.cut_at(documents, starts)
        self._names = self._blocks.fields["group"]
        self._places = random_places(self._names, self._blocks.digests(), settings.seed)

    def drawn_without_leaks(self) -> Spooled | None:
        """Assign the blocks to splits, keeping overlapping ones together, and return them.

        Adjacent training blocks of a document are joined again. Return None if this does not hold
        out enough text that occurs nowhere else.
        """
        with indexed(self._blocks.texts, self._blocks.sizes) as index:
            groups = _candidates(self._blocks, self._names, find_overlaps(index).pairs, index)
        groups = groups._replace(new_sizes=groups.new_sizes * ~self._is_boilerplate(groups.labels))
        splits = self._draw(groups)
        return self._rejoined(splits, groups) if groups.is_enough(splits, self._held_out) else None

    def _is_boilerplate(self, labels: Int64s) -> Bools:
        """Return for each block whether it is boilerplate, judged by its number of copies.

        `labels` has each block's group number, which its copies share. A work in several editions
        has copies too, so a group is boilerplate only if it has at least two blocks more than the
        median group.
        """
        n_copies = np.bincount(labels, pc.is_null(self._names).to_numpy())
        usual = np.median(n_copies[n_copies > 0]) if n_copies.any() else 0
        return n_copies[labels] >= usual + 2

    def drawn_anyhow(self) -> Spooled | None:
        """Assign the blocks to splits without regard to overlaps, and return them.

        Adjacent training blocks of a document are joined again. Return None if there are too few
        blocks for three splits.
        """
        sizes = self._blocks.sizes
        groups = Candidates(_ranks(self._blocks, self._names), sizes, sizes.astype(np.float64))
        drawn = self._draw(groups)
        is_enough = groups.is_enough(drawn, self._held_out)
        splits = drawn if is_enough else groups.smallest(self._held_out)
        return None if splits is None else self._rejoined(splits, groups)

    def _draw(self, groups: Candidates) -> UInt8s:
        return groups.draw(
            self._places, split_codes(self._blocks), self._held_out, _NEW_ENOUGH_BLOCK
        )

    def _rejoined(self, splits: UInt8s, groups: Candidates) -> Spooled:
        """Return the blocks with their `split` and `group`, and adjacent training blocks joined.

        `splits` has each block's split code. Only blocks of one document are joined. Held-out
        blocks keep their groups from `groups`, while each training part is a group by itself,
        unless the user gave it one.
        """
        is_train = splits == TRAIN
        goes_on = np.append(False, is_train[1:] & is_train[:-1] & (np.diff(self._rows) == 0))
        parts, _ = cutting.cut_at(self._documents, self._blocks.starts[~goes_on])
        names, labels = parts.fields["group"], groups.labels[~goes_on]
        labels = np.where(is_train[~goes_on], labels.max() + 1 + _ranks(parts, names), labels)
        return _assigned(parts, splits[~goes_on], names, labels)


def undivided_groups(corpus: pa.Table) -> pa.ChunkedArray:
    """Return each row's group, but the name of its whole work if that was cut to fill the splits.

    Such a part is a group of its own, named by the work, a `#`, and its place there.
    """
    if not storage.header_of(corpus)["audit"]["held_out"].startswith(("blocks", "divisions")):
        return corpus["group"]
    works = pc.replace_substring_regex(corpus["group"], "#[^#]*$", "")
    return pc.if_else(pc.is_in(corpus["group"], corpus["id"]), works, corpus["group"])
