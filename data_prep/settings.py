"""The settings with which a corpus is built, and which are stored in its header."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import regex

from bpe_fast.errors import InputError
from data_prep.languages import language_code

EDITORIAL_KINDS = ("notes", "bibl", "variants", "commentary", "headings", "speakers")
FOLDS = ("case", "accents", "uv", "whitespace", "newlines")
WAYS_TO_GROUP = ("folder", "name", "author")


def text_codec(encoding: str) -> codecs.CodecInfo:
    """Return the codec of a text encoding, or raise `InputError` if there is no such encoding."""
    try:
        "a".encode(encoding)  # which, unlike a look-up, refuses codecs such as hex and rot13
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding: {encoding!r}") from None
    return codecs.lookup(encoding)


def checked_folds(fold: Sequence[str]) -> tuple[str, ...]:
    """Return the named folds in the order of `FOLDS`, with `whitespace` if `newlines` is named."""
    if isinstance(fold, str):
        raise TypeError(f"fold must be a list, such as {fold.split(',')}")
    if unknown := (chosen := set(fold)).difference(FOLDS):
        raise InputError(f"cannot fold {min(unknown)!r}: choose from {', '.join(FOLDS)}")
    if "newlines" in chosen:
        chosen.add("whitespace")
    return tuple(name for name in FOLDS if name in chosen)


def _checked_patterns(patterns: Sequence[str]) -> tuple[str, ...]:
    if isinstance(patterns, str):
        raise TypeError(f"drop_lines must be a list, such as [{patterns!r}]")
    for pattern in (patterns := tuple(patterns)):
        if not isinstance(pattern, str):
            raise TypeError(f"drop_lines must hold strings, not {type(pattern).__name__}")
        try:
            compiled = regex.compile(pattern)
        except regex.error as error:
            raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
        if compiled.search("") and compiled.search("any line"):
            raise InputError(f"the pattern {pattern!r} would drop every line")
    return patterns


def _checked_labels(labels: str | Mapping[Any, str] | None) -> str | dict[str, str] | None:
    """Return `label_language` with codes for its languages, and strings for its paths."""
    if isinstance(labels, Mapping):
        return {os.fspath(path): _checked_code(name) for path, name in labels.items()}
    return None if labels is None else _checked_code(labels)


def _checked_code(language: str) -> str:
    if not isinstance(language, str):
        raise TypeError("label_language must be a language, or a dictionary of languages by path")
    if not (code := language_code(language)).isalpha():
        raise InputError(f"{language!r} is not a language: give a code such as lat or grc")
    return code


@dataclass(frozen=True)
class Settings:
    """How files are read, cleaned and split. `build_corpus` takes these fields as keywords.

    Attributes:
        language: The language to keep, such as `grc`, `lat` or `eng`. Text that is known to be in
            another is left out. By default a Perseus folder gives its original texts and no
            translations.
        division: The name, type or subtype of the TEI divisions that become documents, such as
            `div2` or `letter`. By default each file is one document.
        keep: The kinds of editorial matter to keep in TEI: any of `notes`, `bibl`, `variants`,
            `commentary`, `headings` and `speakers`. By default all are dropped.
        text_column: The column or JSON key that holds the text of a table.
        encoding: The encoding of the files that do not declare their own.
        revision: The commit or branch to download for a `perseus:` source.
        normalize: Whether to put the text into `canonical_form`.
        held_out: The share of the bytes for the validation split, and again for the test split. It
            must lie between 0 and 0.5.
        seed: The seed that decides which documents are held out.
        strict: Whether a faulty file stops the build. By default it is left out, and named in the
            audit.
        attested: Whether to keep the spelling of the stone or manuscript (TEI's `orig` and `sic`,
            and abbreviations) in place of the editor's.
        gap_mark: The text that stands for a TEI `gap`, such as `[…]`. By default a space does.
        fold: The differences of spelling to remove, once the splits are drawn. `case` makes
            capitals small, `accents` takes all marks off Latin and Greek letters, and `uv` writes u
            for v and i for j. `whitespace` makes each run of white space one space or line break,
            and `newlines` makes it one space.
        group_by: What keeps documents in one split: their file's `folder`, its `name` without
            numbers, or their `author`. A document that comes with a group keeps that.
        drop_lines: Regular expressions. A line in which one of them matches is removed.
        label_language: The language of the documents that state none, such as plain files. A
            dictionary gives a language for each file, folder, archive or glob pattern.

    Example:
        >>> import data_prep
        >>> settings = data_prep.Settings(language="Latin", keep=["headings"])
        >>> settings.wanted_language, settings.held_out
        ('lat', 0.05)
    """

    language: str | None = None
    division: str | None = None
    keep: Sequence[str] = ()
    text_column: str = "text"
    encoding: str = "utf-8"
    revision: str | None = None
    normalize: bool = True
    held_out: float = 0.05
    seed: int = 0
    strict: bool = False
    attested: bool = False
    gap_mark: str = ""
    fold: Sequence[str] = ()
    group_by: str | None = None
    drop_lines: Sequence[str] = ()
    label_language: str | Mapping[Any, str] | None = None

    @property
    def wanted_language(self) -> str | None:
        """The code of `language`, such as `lat` for `Latin`, or None if no language was chosen."""
        return language_code(self.language) if self.language else None

    def __post_init__(self) -> None:
        if isinstance(self.keep, str):
            raise TypeError(f"keep must be a list, such as [{self.keep!r}]")
        if not set(self.keep) <= set(EDITORIAL_KINDS):
            raise InputError(f"cannot keep {self.keep!r}: choose from {', '.join(EDITORIAL_KINDS)}")
        if not 0 < self.held_out < 0.5:
            raise InputError(f"the held-out share must be between 0 and 0.5, not {self.held_out}")
        text_codec(self.encoding)
        if self.division and not self.division.isprintable():
            raise InputError(f"{self.division!r} cannot be the name or type of a TEI division")
        if self.group_by not in (None, *WAYS_TO_GROUP):
            raise InputError(
                f"cannot group by {self.group_by!r}: choose from {', '.join(WAYS_TO_GROUP)}"
            )
        # The header stores these, so each gets one form, however it was given.
        object.__setattr__(self, "fold", checked_folds(self.fold))
        object.__setattr__(self, "drop_lines", _checked_patterns(self.drop_lines))
        object.__setattr__(self, "label_language", _checked_labels(self.label_language))
