"""Interpret the file names of the Perseus Digital Library, and download its two repositories."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from bpe_fast.errors import InputError
from data_prep import containers
from data_prep.languages import GREEK, LATIN

CATALOGUE_FILE = "__cts__.xml"
PREFIX = "perseus:"

_REPOSITORIES = {
    "greek": ("canonical-greekLit", "master"),
    "latin": ("canonical-latinLit", "422896dde7f07509f151d18bb5fe351b77458748"),
}
SOURCES = tuple(PREFIX + name for name in _REPOSITORIES)
_NAME = re.compile(r"(([a-z]+\d+\w*\.[a-z]+\d+\w*)\.\w+-([a-z]{3})\w*)\.")


class Edition(NamedTuple):
    """What a Perseus file name, such as `tlg0012.tlg001.perseus-grc2.xml`, says of its text.

    Attributes:
        name: The edition, here `tlg0012.tlg001.perseus-grc2`.
        work: The work, which all its editions and translations share, here `tlg0012.tlg001`.
        language: The edition's language, here `grc`.
    """

    name: str
    work: str
    language: str

    @property
    def is_translation(self) -> bool:
        """Whether the edition is in a language that the work cannot have been written in.

        A work whose name starts with `tlg` must be Greek, and any other Greek or Latin.
        """
        return self.language not in ([GREEK] if self.work.startswith("tlg") else [GREEK, LATIN])

    @property
    def urn(self) -> str:
        """The edition's Canonical Text Services (CTS) name."""
        in_greek = self.work.startswith("tlg") or (
            self.language == GREEK and "phi" not in self.work
        )
        return f"urn:cts:{'greekLit' if in_greek else 'latinLit'}:{self.name}"


def edition_of(file_name: str) -> Edition | None:
    """Return what a file name says of its edition, or None if it is not a Perseus name."""
    match = _NAME.match(file_name.lower())
    return Edition(*match.groups()) if match else None


def download(
    source: str, revision: str | None, scratch: Path
) -> tuple[Path, dict[str, str | None]]:
    """Fetch `perseus:greek` or `perseus:latin` unless it is cached, and unpack it in `scratch`.

    `revision` is a commit or a branch, and None takes this package's default for that source.

    Returns:
        The folder of texts, and a record for the audit of the repository, revision, commit and
        hash.
    """
    import pooch  # slow to import, and seldom needed

    if source not in SOURCES:
        raise InputError(f"unknown source {source!r}: choose perseus:greek or perseus:latin")
    repository, default_revision = _REPOSITORIES[source.removeprefix(PREFIX)]
    revision = revision or default_revision
    host = os.environ.get("BPE_FAST_PERSEUS_URL", "https://github.com/PerseusDL")
    url = f"{host}/{repository}/archive/{quote(revision)}.tar.gz"
    cache = Path(os.environ.get("BPE_FAST_CACHE") or pooch.os_cache("bpe-fast"), "perseus")
    pooch.get_logger().setLevel("WARNING")
    try:
        fetch = pooch.HTTPDownloader(progressbar=os.isatty(2))
        archive = Path(pooch.retrieve(url, known_hash=None, path=cache, downloader=fetch))
    except OSError as error:
        raise InputError(f"cannot download {url}: {error}") from None
    try:
        commit = containers.unpack(archive, scratch)
        folders = list(scratch.glob("*/data"))
        if len(folders) != 1:
            raise InputError(f"it has {len(folders)} folders named data, and not one")
    except InputError as error:
        archive.unlink()
        raise InputError(f"{url} did not give a Perseus repository: {error}") from None
    came = {"commit": commit, "sha256": pooch.file_hash(str(archive))}
    return folders[0], {"repository": f"PerseusDL/{repository}", "revision": revision, **came}
