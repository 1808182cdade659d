"""Compressed files and archives."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any, BinaryIO

# What reading a file can raise when the file is at fault. Arrow's errors are among these too.
_FAULTS = (
    *(ValueError, OSError, EOFError, RuntimeError),
    *(zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)


def _open_zstd(path: Path) -> Any:
    import pyarrow as pa  # slow to import, and of no other use to the processes that parse

    return pa.input_stream(path, compression="zstd")


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}


def format_suffix(name: PurePath) -> str:
    """The suffix that names the format, under any compression.

    >>> format_suffix(PurePath("Cicero.XML.gz"))
    '.xml'
    """
    suffix = name.suffix.lower()
    if suffix == ".tgz":
        return ".tar"
    return name.with_suffix("").suffix.lower() if suffix in _OPENERS else suffix


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file, decompressed. Whatever is wrong with it is raised as a ValueError."""
    try:
        with _OPENERS.get(path.suffix.lower(), partial(open, mode="rb"))(path) as file:
            yield file
    except _FAULTS as error:
        raise ValueError(getattr(error, "strerror", None) or str(error)) from error


def is_archive(path: Path) -> bool:
    return format_suffix(path) in (".tar", ".zip")


def unpack(archive: Path, folder: Path) -> str | None:
    """Unpack the plain files. Returns the commit, if `git archive` made it."""
    with opened(archive) as file:
        if format_suffix(archive) == ".zip":
            zipfile.ZipFile(file).extractall(folder)
            return None
        with tarfile.open(fileobj=file, mode="r|") as tar:
            tar.extractall(folder, (member for member in tar if member.isfile()), filter="data")
            return tar.pax_headers.get("comment")
