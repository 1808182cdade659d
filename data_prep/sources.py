"""Find the files to read in folders, glob patterns, archives and the Perseus repositories."""

import glob
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from data_prep import containers, perseus
from data_prep.audit import Audit
from data_prep.document import Source
from data_prep.settings import Settings

_NOT_TEXTS = (perseus.CATALOGUE_FILE, "__MACOSX")
_MOST_COLLECTIONS = 20  # more inputs than this come from a pattern, and were not chosen one by one


class Found(NamedTuple):
    """What the inputs of a build lead to.

    Attributes:
        sources: Each file once, in an order that does not depend on that of the inputs.
        collections: The name of each collection, by the path with which its files' names start.
    """

    sources: list[Source]
    collections: dict[str, str]


def find_sources(
    paths: Sequence[StrPath], scratch: Path, settings: Settings, audit: Audit
) -> Found:
    """Return the files that the paths lead to, and the collections that those form.

    Archives and downloads are unpacked in `scratch`. A broken archive is recorded in the audit.
    """
    if not paths:
        raise InputError("name at least one file or folder")
    remote = sorted({str(path) for path in paths if str(path).startswith(perseus.PREFIX)})
    roots = {root for path in paths if str(path) not in remote for root in _matches(path)}
    sources, collections = [], {name: name for name in remote}
    for name in remote:
        folder, record = perseus.download(name, settings.revision, _new_folder(scratch))
        audit.downloads.append(record)
        sources += _sources_in(folder, f"{name}/")
    base = Path()
    if roots:
        base = Path(os.path.commonpath([root if root.is_dir() else root.parent for root in roots]))
        collections |= _collections(roots, base)
    for file in {file for root in roots for file in _files_under(root, set())}:
        name = file.relative_to(base).as_posix()
        if not containers.is_archive(file):
            sources.append(Source(name, file, file in roots))
            continue
        try:
            containers.unpack(file, folder := _new_folder(scratch))
        except InputError as error:
            audit.fault(name, str(error), settings.strict)
        else:
            sources += _sources_in(folder, f"{name}/")
    return Found(_labelled(sorted(sources), base, settings.label_language), collections)


def _collections(roots: set[Path], base: Path) -> dict[str, str]:
    """Return a name for each collection that the `roots` form, by its path from the folder `base`.

    Each root that is not inside another is a collection. If that makes too many, loose files count
    as their folders, and then the deepest paths as their parents, until there are few enough.
    """
    tops = {root for root in roots if roots.isdisjoint(root.parents)}
    if len(tops) > _MOST_COLLECTIONS:
        tops = {top if top.is_dir() or containers.is_archive(top) else top.parent for top in tops}
    while len(tops) > _MOST_COLLECTIONS:
        depth = max(len(top.parts) for top in tops)
        tops = {top.parent if len(top.parts) == depth else top for top in tops}
    named_from = base.parent if base in tops else base

    def path_from(folder: Path, top: Path) -> str:
        return os.fsencode("/".join(top.relative_to(folder).parts)).decode(errors="replace")

    return {path_from(base, top): path_from(named_from, top) for top in sorted(tops)}


def _labelled(
    sources: list[Source], base: Path, labels: str | Mapping[str, str] | None
) -> list[Source]:
    """Give the sources, whose names are paths from `base`, the languages of `label_language`.

    Of the labelled paths that hold a file, the innermost counts. A path may lead into an archive.
    """
    if not isinstance(labels, Mapping):
        return [source._replace(language=labels) for source in sources]
    matches = {name: _matches(name, must_exist=False) for name in labels}
    languages: dict[Path, str] = {}
    for name, paths in matches.items():
        if any(languages.setdefault(path, labels[name]) != labels[name] for path in paths):
            raise InputError(f"{name} is labelled with two languages")
    labelled, used = [], set()
    for source in sources:
        file = base / source.name
        holders = [path for path in (file, *file.parents) if path in languages]
        labelled.append(source._replace(language=languages[holders[0]]) if holders else source)
        used.update(holders)
    if unused := [name for name, paths in matches.items() if used.isdisjoint(paths)]:
        raise InputError(f"cannot label {unused[0]} with a language: no input file is there")
    return labelled


def _matches(path: StrPath, must_exist: bool = True) -> list[Path]:
    """Return the path itself if it exists, and otherwise the paths that it matches as a glob.

    The paths are made absolute. If there is none, it raises `FileNotFoundError`, unless
    `must_exist` is false: the path itself is then returned.
    """
    name = os.path.expanduser(Path(path))  # noqa: PTH111 (pathlib raises for an unknown user)
    found = [] if Path(name).exists() else glob.glob(name, recursive=True)  # noqa: PTH207
    if must_exist and not found:
        Path(name).stat()
    # Not resolved, because a link's own name may say what format and edition it is.
    return [Path(os.path.normpath(Path(match).absolute())) for match in found or [name]]


def _new_folder(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))


def _sources_in(folder: Path, prefix: str) -> list[Source]:
    files = _files_under(folder, set())
    return [Source(prefix + file.relative_to(folder).as_posix(), file, False) for file in files]


def _files_under(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if path.name not in _NOT_TEXTS:
            yield path
    elif path.resolve() not in visited:  # links can lead in circles
        visited.add(path.resolve())
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and entry.name not in _NOT_TEXTS:
                yield from _files_under(entry, visited)
