"""Write files atomically, and give every stored format a header with its version."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from bpe_fast.errors import InputError

StrPath = str | os.PathLike[str]

FORMAT_VERSIONS = {
    "corpus": 1,
    "tokenizer": 1,
    "tokens": 1,
    "model": 1,
    "checkpoint": 1,
    "run": 1,
    "study": 1,
}
_METADATA_KEY = b"bpe_fast"


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """Yield a scratch folder beside `path`, so that a rename out of it is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        yield Path(folder)


@contextmanager
def _explaining_a_file_in_use(path: StrPath) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        remedy = "If a program has it open, or this one has a table or array from it, close that"
        raise PermissionError(error.errno, f"{error.strerror}. {remedy}", str(path)) from error


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block ends without an error.

    The block must close and unmap what it opens: Windows renames no file that is in use.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it exists and is not a file")
    with _staging(target) as staging:
        yield staging / target.name
        with _explaining_a_file_in_use(path):
            (staging / target.name).replace(target)


def write_text(path: StrPath, text: str) -> None:
    """Write a text atomically, as UTF-8, and with its line ends as they are."""
    with atomic_file(path) as temporary:
        temporary.write_text(text, "utf-8", newline="")


@contextmanager
def atomic_folder(path: StrPath, own_files: tuple[str, ...]) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block ends without an error.

    It replaces only a folder that is empty or holds exactly the names `own_files`, which is to say
    an earlier output of the same kind. For any other folder it raises `InputError` at the start.
    """
    target = Path(path).resolve()
    if target.exists() and {entry.name for entry in target.iterdir()} not in (set(), {*own_files}):
        raise InputError(f"cannot write {path}: it holds other files; name a new or empty folder")
    with _staging(target) as staging:
        (staging / "new").mkdir()
        yield staging / "new"
        if target.exists():
            with _explaining_a_file_in_use(path):
                target.replace(staging / "old")
        (staging / "new").replace(target)


def check_replaceable(path: StrPath, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """Raise `InputError` if writing `path` would destroy a file that is not an earlier output.

    `is_of_kind` tells whether a file is such an output, and `kind` names that in the message. A
    missing or empty file passes.
    """
    if Path(path).is_file() and Path(path).stat().st_size and not is_of_kind(Path(path)):
        raise InputError(f"cannot write {path}: it exists and is not a {kind}; name another")


def stamp(kind: str, **settings: Any) -> dict[str, Any]:
    """Return the header of a stored file: its kind, its format version and its settings.

    `kind` is a key of `FORMAT_VERSIONS`, such as "corpus" or "tokenizer".
    """
    return {"format": kind, "format_version": FORMAT_VERSIONS[kind], **settings}


def check_stamp(header: Any, kind: str, path: StrPath) -> dict[str, Any]:
    """Return a header that `stamp` made, after checking its kind and its format version.

    Raise `InputError`, naming the file `path`, unless it is of `kind` and this release reads it.
    """
    if not isinstance(header, dict) or header.get("format") != kind:
        raise InputError(f"{path} is not a bpe-fast {kind} file")
    if header.get("format_version") != FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{path} has {kind} format version {header.get('format_version')}, and this release "
            f"reads version {FORMAT_VERSIONS[kind]}: upgrade bpe-fast"
        )
    return header


def to_json(value: Any, **options: Any) -> str:
    """Return a value as JSON text, passing `options` on to `json.dumps`.

    The value may hold NumPy's numbers and arrays, and sets, which become sorted lists.
    """

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else sorted(other)

    return json.dumps(value, default=plain, **options)


def with_header(table: pa.Table, header: Mapping[str, Any]) -> pa.Table:
    """Return the table with a header, which is stored as JSON in its schema's metadata."""
    return table.replace_schema_metadata({_METADATA_KEY: to_json(header)})


def header_of(table: pa.Table) -> Any:
    """Return the header that `with_header` stored, or None."""
    return json.loads((table.schema.metadata or {}).get(_METADATA_KEY, "null"))


def write_arrow(table: pa.Table, path: StrPath, more: Iterable[pa.Table] = ()) -> None:
    """Write an uncompressed Arrow IPC file, with the rows of `more` after the table's."""
    with (
        atomic_file(path) as temporary,
        pa.OSFile(str(temporary), "wb") as file,  # the writer does not close a file that it opens
        pa.ipc.new_file(file, table.schema) as writer,
    ):
        for part in chain([table], more):
            writer.write_table(part)


def read_arrow(path: StrPath, kind: str) -> pa.Table:
    """Memory-map an Arrow IPC file as a table.

    Raise `InputError` unless its header has this `kind`, such as "corpus", and a format version
    that this release reads.
    """
    try:
        table = pa.ipc.open_file(pa.memory_map(os.fspath(path))).read_all()
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is not a bpe-fast {kind} file: {error}") from error
    check_stamp(header_of(table), kind, path)
    return table


def is_of_kind(schema: pa.Schema, kind: str) -> bool:
    """Whether the schema has a header of the given kind, in any format version."""
    header = header_of(schema.empty_table())
    return isinstance(header, dict) and header.get("format") == kind


def is_arrow_of(path: StrPath, kind: str) -> bool:
    """Whether the path is an Arrow IPC file of the given kind, in any format version."""
    try:
        with pa.memory_map(os.fspath(path)) as file:
            return is_of_kind(pa.ipc.open_file(file).schema, kind)
    except (OSError, pa.ArrowInvalid):
        return False
