"""Give documents the groups that `--group-by` asks for."""

import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast.errors import InputError
from data_prep import containers, perseus

# A number such as 12 or 12a, or a Roman one that stands apart from the word before it.
_NUMBER = re.compile(r"\d+(?:[a-z](?![a-z]))?|(?<![^\W_])[ivxlc]+(?![^\W_])")
_SEPARATORS = re.compile(r"[\W_]+")
_NEEDS = {
    "folder": "files in several folders",
    "name": "files without Perseus' names",
    "author": "TEI files or rows that name their author",
}


def groups_by(way: str, fields: pa.Table) -> pa.ChunkedArray:
    """Return each document's group: the one that it came with, or else one found in this `way`.

    `way` is `folder`, `name` or `author`. If that gives no document a group, raise `InputError`.
    """
    if way == "author":
        found = fields["author"]
    elif way == "name":
        found = _by_file(fields["source"], name_without_numbers)
    else:
        folders = _by_file(fields["source"], posixpath.dirname)
        top = posixpath.commonpath(folders.unique().drop_null().to_pylist() or [""])
        found = pc.if_else(pc.equal(folders, top), None, folders)
    groups = pc.coalesce(fields["group"], found)
    if groups.null_count == fields["group"].null_count:
        raise InputError(
            f"--group-by {way} gives no document a group: it takes {_NEEDS[way]}, and leaves the "
            "groups of a corpus or a table as they are"
        )
    return groups


def name_without_numbers(source: str) -> str | None:
    """Return the name that a file shares with the other numbered files of its work and folder.

    It is None for a Perseus file, whose numbers tell works apart.

    >>> [name_without_numbers(name) for name in ("livy/book10.txt", "livy/Book IV.txt.gz")]
    ['livy/book*', 'livy/book*']
    """
    path = PurePosixPath(source)
    if perseus.edition_of(path.name):
        return None
    stem = path.name.lower()
    if suffix := containers.format_suffix(path):
        stem = stem.rpartition(suffix)[0]
    return str(path.with_name(_SEPARATORS.sub(" ", _NUMBER.sub(" ", stem)).strip() + "*"))


def perseus_works(sources: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the name of the work for each Perseus file name, and null for any other name."""

    def work_of(source: str) -> str | None:
        edition = perseus.edition_of(posixpath.basename(source))
        return edition.work if edition else None

    return _by_file(sources, work_of)


def _by_file(sources: pa.ChunkedArray, name_of: Callable[[str], str | None]) -> pa.ChunkedArray:
    """Return `name_of(source)` for each source that is not null, calling it once for each file."""
    files = sources.unique().drop_null()
    names = pa.array(map(name_of, files.to_pylist()), pa.string())
    return pc.take(names, pc.index_in(sources, files))
