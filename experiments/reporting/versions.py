"""Compare studies of differently folded or normalised versions of one corpus, by bits per word."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pyarrow as pa

from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.reporting import figures, page
from experiments.reporting.common_text import CommonText, common_text
from experiments.reporting.comparisons import (
    DIFFERENCE_COLUMNS,
    DIFFERENCE_DETAILS,
    Row,
    as_reference,
    corrected,
    judged,
)
from experiments.reporting.figures.differences import between_versions
from experiments.reporting.intervals import Interval, paired_interval
from experiments.reporting.names import Names, joined
from experiments.reporting.paper.layouts import versions_grid
from experiments.reporting.results import Results, condition_of
from experiments.reporting.summaries import CONDITION_DETAILS, setting_cells, setting_columns
from experiments.reporting.tables import Table
from experiments.stored import Setting

_TITLE = "Versions of one corpus, by bits per word"
_NAME = "bits_per_word"  # of the table and the figure
_CAUTION = (
    "A folded text holds less information, so fewer bits need not mean a better model of the "
    "original. Under a budget in bytes, a version with shorter words also reads more of them."
)


def compare_studies(studies: Sequence[StrPath], output: StrPath | None = None) -> pa.Table:
    """Compare studies of one corpus that was folded or normalised in different ways.

    Their bits per byte do not compare, since the bytes differ. Each setting of the first study is
    therefore compared with the same setting of the others by bits per word and total bits, paired
    over seeds and test groups.

    Args:
        studies: The folders of two or more studies. The first is the reference.
        output: A folder in which to write the comparison's report.html, its table, its figure and
            paper.tex. By default nothing is written.

    Returns:
        A table with a row for each setting and `study`. It has the bits per word `bpw`, the total
        `bits`, and the `difference` in bits per word from the first study, with its `margin`.

    Raises:
        InputError: If the studies were not tested on the same works, or share no setting.

    Example:
        >>> import data_prep, experiments
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> for name, fold in {"plain": [], "folded": ["accents"]}.items():
        ...     _ = data_prep.build_sample("corpus.arrow", fold=fold)
        ...     _ = experiments.sweep("corpus.arrow", name, study)
        >>> compare_studies(["plain", "folded"])["study"].to_pylist()
        ['plain', 'folded']
    """
    named = _named(studies)
    text, settings = common_text(named), _shared_settings(named)
    names = Names(settings)
    found = [each for setting in settings for each in _compared(named, text, setting, names)]
    rows = corrected([row for row, _ in found])
    table, notes = _table(rows, names), _notes(text)
    if output is not None:
        _check_folder(Path(output))
        short, ranks = Names(settings, short=True), next(iter(named.values())).ranks
        intervals = {(Setting.of(row), row["study"]): each for row, each in found if each}
        with matplotlib.rc_context(figures.STYLE):
            page.publish(
                Path(output),
                "versions.html",
                _TITLE,
                {"Findings": [*_findings(named, rows, names), _CAUTION], "Method": [notes]},
                {_NAME: between_versions(intervals, short, ranks)},
                {_NAME: (table, versions_grid(table, short, ranks))},
            )
    keys = dict.fromkeys([*table.columns, *Setting._fields, *table.details])
    return storage.with_header(pa.Table.from_pylist(rows).select(list(keys)), {"notes": notes})


def comparison_text(comparison: pa.Table) -> str:
    """Lay out what `compare_studies` returned for a terminal."""
    rows = comparison.to_pylist()
    names = Names([Setting.of(row) for row in rows])
    table = _table([setting_cells(names, Setting.of(row)) | row for row in rows], names)
    return f"{table.text()}\n{storage.header_of(comparison)['notes']}\n{_CAUTION}"


def _named(studies: Sequence[StrPath]) -> dict[str, Results]:
    """Open the studies, and name each by as much of the end of its path as tells them apart."""
    if isinstance(studies, str | os.PathLike) or len(studies) < 2:
        raise InputError("a comparison takes a list of at least two studies")
    opened = {Path(study).resolve(): Results(study) for study in studies}
    if len(opened) < len(studies):
        raise InputError("the same study is named twice: name each once")
    depth = 1
    while len({path.parts[-depth:] for path in opened}) < len(opened):
        depth += 1
    return {"/".join(path.parts[-depth:]): results for path, results in opened.items()}


def _shared_settings(studies: Mapping[str, Results]) -> list[Setting]:
    """Return the first study's settings that another has too. Each other study must have one."""
    (first_name, first), *others = studies.items()
    shared = set[Setting]()
    for name, other in others:
        if not (own := [s for s in first.ranked if s in other.ranked and _seeds(s, first, other)]):
            raise InputError(
                f"{name} and {first_name} share no setting: run both with the same model, budget, "
                "arm and vocabulary size"
            )
        for model in {setting.model for setting in own}:
            if _preset(first, model) != _preset(other, model):
                raise InputError(f"{name} and {first_name} mean different models by {model!r}")
        if first.header.get("mixture") != other.header.get("mixture"):
            raise InputError(f"{name} and {first_name} were trained on different mixtures")
        shared.update(own)
    return [setting for setting in first.ranked if setting in shared]


def _preset(results: Results, model: str) -> dict[str, Any]:
    """Return what a study means by a model. Taking its batches in parts makes it no other one."""
    preset = results.header["presets"][model]
    return preset | {"recipe": preset["recipe"] | {"accumulation": 1}}


def _seeds(setting: Setting, *studies: Results) -> list[int]:
    """Return the seeds with which all of these studies ran a setting."""
    seeds = ({run["seed"] for run in results.runs[setting]} for results in studies)
    return sorted(set.intersection(*seeds))


def _compared(
    studies: Mapping[str, Results], text: CommonText, setting: Setting, names: Names
) -> Iterator[tuple[Row, Interval | None]]:
    """Yield each study's row for a setting, and the interval of its difference from the first."""
    first_name, first = next(iter(studies.items()))
    base, n_words = text.bits(first, setting), text.n_words.sum()
    for name, results in studies.items():
        if setting not in results.ranked or not (seeds := _seeds(setting, first, results)):
            continue
        bits = text.bits(results, setting)
        own, other = (np.array([each[seed] for seed in seeds]) for each in (bits, base))
        total, change = own.sum() / len(seeds), own.sum() / other.sum() - 1
        row = setting_cells(names, setting) | {"study": name, "fold": ",".join(results.folds)}
        row |= {"bpw": total / n_words, "bits": total, "n_words": int(n_words)}
        if results is first:
            yield row | as_reference() | {"change": None}, None
        else:
            interval = paired_interval(own - other, text.n_words, is_one_text=text.is_same)
            yield row | judged(interval, first_name) | {"change": change}, interval


def _table(rows: Sequence[Row], names: Names) -> Table:
    columns = setting_columns(names) | {"study": ("study", "{}"), "fold": ("fold", "{}")}
    columns |= {"bpw": ("bits/word", "{:.3f}"), "bits": ("bits", "{:,.0f}")}
    columns |= {"change": ("change", "{:+.1%}"), **DIFFERENCE_COLUMNS}
    caption = "Test loss on each version of the corpus, and differences in bits per word."
    return Table(caption, columns, rows, ("n_words", *DIFFERENCE_DETAILS, *CONDITION_DETAILS))


def _findings(studies: Mapping[str, Results], rows: Iterable[Row], names: Names) -> Iterator[str]:
    """State each study's change at the setting that is best on the first one's validation split."""
    (first_name, first), *others = studies.items()
    for name, results in others:
        own = [row for row in rows if row["study"] == name]
        row = min(own, key=lambda row: first.mean(Setting.of(row), "validation_bpb"))
        margin = "" if row["margin"] is None else f" ± {row['margin']:.3f}"
        condition = names.condition(condition_of(row))
        setting = joined(row["arm"], f"{row['vocab_size']:,} tokens", condition)
        amount = "fewer" if row["change"] < 0 else "more"
        folds = f" (folded: {', '.join(results.folds)})" if results.folds else ""
        yield (
            f"In the best setting ({setting}), “{name}”{folds} takes "
            f"{abs(row['change']):.1%} {amount} bits than “{first_name}”, which is "
            f"{abs(row['difference']):.3f}{margin} {amount} bits per word."
        )


def _notes(text: CommonText) -> str:
    """State on what text the studies are compared."""
    notes = [
        f"The studies are compared on {text.n_words.sum():,.0f} words of {len(text.groups):,} test "
        "group(s). Each group's bits are scaled to the fewest words that any study scored in it."
    ]
    if text.n_left_out:
        notes.append(
            f"Another {text.n_left_out:,} group(s) are left out, since the studies did not score "
            "the same words of them."
        )
    if not text.is_same:
        notes.append(
            "The studies scored different excerpts of these groups, which adds noise and leaves no "
            "interval for one test text. Without --held-out-bytes they score the same passages."
        )
    return " ".join(notes)


def _check_folder(folder: Path) -> None:
    """Raise `InputError` unless `folder` is new, empty, or that of an earlier comparison."""
    report = folder / "report.html"
    is_earlier = report.is_file() and f"<title>{_TITLE}".encode() in report.read_bytes()
    if folder.exists() and any(folder.iterdir()) and not is_earlier:
        raise InputError(f"{folder} has files that are no comparison's: name another folder")
