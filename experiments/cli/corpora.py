"""Define the command that builds a corpus."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import data_prep
from bpe_fast.errors import InputError
from data_prep.settings import EDITORIAL_KINDS, FOLDS, WAYS_TO_GROUP
from experiments.cli.terminal import items

Encoding = Annotated[str, Option(help="The encoding of files that do not declare their own.")]
TextColumn = Annotated[str, Option(help="Where tables have their text.")]


def corpus(
    paths: Annotated[
        list[str] | None,
        Argument(help="Files, folders, patterns, archives, perseus:greek or perseus:latin."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The corpus.")] = Path("corpus.arrow"),
    sample: Annotated[bool, Option("--sample", help="Use the Greek New Testament.")] = False,
    language: Annotated[str | None, Option(help="Leave out other languages than this.")] = None,
    label_language: Annotated[
        list[str] | None,
        Option(
            metavar="[PATH=]CODE",
            help="The language of files that state none, such as lat. Repeat it for several paths.",
        ),
    ] = None,
    division: Annotated[
        str | None, Option(help="A document for each TEI division of this name or type.")
    ] = None,
    keep: Annotated[str, Option(help=f"Some of {', '.join(EDITORIAL_KINDS)}.")] = "",
    attested: Annotated[
        bool, Option("--attested", help="Keep a TEI source's own spelling, and not the editor's.")
    ] = False,
    gap_mark: Annotated[str, Option(help="What stands for a TEI gap, such as […].")] = "",
    text_column: TextColumn = "text",
    encoding: Encoding = "utf-8",
    revision: Annotated[str | None, Option(help="The commit or branch of Perseus.")] = None,
    normalize: Annotated[bool, Option(help="NFC, and one elision mark in Greek.")] = True,
    drop_lines: Annotated[
        list[str] | None,
        Option(metavar="REGEX", help="Remove the lines in which this matches. It can be repeated."),
    ] = None,
    fold: Annotated[
        list[str] | None,
        Option(metavar="FOLDS", help=f"Remove differences of some of {', '.join(FOLDS)}."),
    ] = None,
    group_by: Annotated[
        str | None,
        Option(
            metavar=f"<{'|'.join(WAYS_TO_GROUP)}>",
            help="Keep documents in one split if they share this. Numbers in a name are ignored.",
        ),
    ] = None,
    held_out: Annotated[float, Option(help="Share for validation, and again for test.")] = 0.05,
    seed: Annotated[int, Option(help="Decides which documents are held out.")] = 0,
    strict: Annotated[bool, Option("--strict", help="Stop at a faulty file.")] = False,
) -> None:
    """Turn files into a corpus, split for training, validation and test."""
    if sample == bool(paths):
        raise InputError("give either files and folders, or --sample")
    build = (
        partial(data_prep.build_corpus, paths, progress=True) if paths else data_prep.build_sample
    )
    audit = build(
        output,
        language=language,
        division=division,
        keep=items(keep),
        attested=attested,
        gap_mark=gap_mark,
        text_column=text_column,
        encoding=encoding,
        revision=revision,
        normalize=normalize,
        held_out=held_out,
        seed=seed,
        strict=strict,
        fold=items(",".join(fold or [])),
        group_by=group_by,
        drop_lines=drop_lines or [],
        label_language=_labels(label_language or []),
    ).audit
    print(f"{audit}\nWrote {output}")


def _labels(given: list[str]) -> str | dict[str, str] | None:
    """Parse the values of `--label-language`, which are one CODE or any number of PATH=CODE."""
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    labels: dict[str, str] = {}
    for label in given:
        path, _, language = label.rpartition("=")
        if not path:
            raise InputError(
                f"--label-language takes one CODE or several PATH=CODE, and {label!r} has no path"
            )
        if labels.setdefault(path, language) != language:
            raise InputError(f"{path} is labelled with two languages")
    return labels or None
