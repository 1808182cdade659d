"""Build the full tables of a study's report, which have a row for everything that was measured."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from experiments import metrics
from experiments.reporting.best_vocabulary import Curve, curves_of, fit_best_vocabulary
from experiments.reporting.comparisons import (
    DIFFERENCE_COLUMNS,
    DIFFERENCE_DETAILS,
    Row,
    against_reference,
    as_reference,
    corrected,
    judged,
    unseen_comparisons,
)
from experiments.reporting.equal_compute import equal_compute_curves
from experiments.reporting.names import Names
from experiments.reporting.results import Results
from experiments.reporting.tables import SETTING_COLUMNS, Columns, Table
from experiments.stored import FREQUENCIES, PPMD, Condition, Setting

_MOST_AUTHORS, _MOST_PARTS = 8, 50  # a folder of loose files has a collection for each
CONDITION_DETAILS = ("budget", "budget_unit", "train_bytes")
_DETAILS = (*DIFFERENCE_DETAILS, *CONDITION_DETAILS)
_SPLIT_COLUMNS = {"validation_bpb": ("validation", "{:.4f}"), "test_bpb": ("test", "{:.4f}")}
_FLOPS_COLUMN = {"flops": ("FLOPs", "{:.1e}")}


def setting_columns(names: Names, *, with_model: bool = False) -> Columns:
    """Return the columns that say which setting a row is. `setting_cells` fills them."""
    model, arm, size = ({name: form} for name, form in SETTING_COLUMNS.items())
    training = {"training": ("training", "{}")} if names.varies(*CONDITION_DETAILS) else {}
    return (model if with_model or names.varies("model") else {}) | training | arm | size


def setting_cells(names: Names, setting: Setting) -> Row:
    return {**setting._asdict(), "training": names.training(setting.condition)}


def _condition_columns(results: Results) -> Columns:
    columns = setting_columns(results.names, with_model=True)
    return {name: form for name, form in columns.items() if name not in ("arm", "vocab_size")}


def _condition_cells(results: Results, condition: Condition) -> Row:
    return {**condition._asdict(), "training": results.names.training(condition)}


def _means(results: Results, caption: str, columns: Columns) -> Table:
    """Return a table with a row for each setting, whose cells are means over its seeds.

    `columns` maps each column to show to its heading and format string. Those that the results lack
    are left out.
    """
    rows = [
        setting_cells(results.names, setting)
        | {name: results.mean(setting, name) for name in results.columns}
        for setting in results.runs
    ]
    # An older study lacks the metrics that were added since.
    present = {name: form for name, form in columns.items() if name in results.columns}
    return Table(caption, setting_columns(results.names) | present, rows, CONDITION_DETAILS)


def losses(results: Results) -> Table:
    """Tabulate each setting's held-out bits per byte, and its difference from its reference.

    A setting's reference is the setting that `Results.reference` compares it with.
    """
    caption = "Held-out bits per byte (lower is better), and differences on test with 95% margins."
    means = _means(results, caption, _SPLIT_COLUMNS)
    rows = [{**row, **against_reference(results, Setting.of(row))} for row in means.rows]
    totals = [name for name in ("test_bpw", "test_bits") if name in results.columns]
    rows = corrected(rows, unseen_comparisons(results))
    return Table(caption, means.columns | DIFFERENCE_COLUMNS, rows, (*_DETAILS, *totals))


def costs(results: Results) -> Table:
    """Tabulate what each setting's training took, such as its steps, FLOPs and speed."""
    columns = metrics.headings("run", results.own_metrics) | {"rate_factor": ("rates ×", "{:g}")}
    return _means(results, "What a run took. The embedding is about as large as the head.", columns)


def tokenizers(results: Results) -> Table:
    """Tabulate the metrics of each setting's tokenizer, such as its bytes per token."""
    caption = "The tokenizers, measured on the validation split."
    return _means(results, caption, metrics.headings("tokenizer", results.own_metrics))


def yardsticks(results: Results) -> Table:
    """Tabulate each GPT's test bits per byte beside those of PPMd, and of n-gram models."""
    caption = (
        "Test bits per byte beside simpler models that learned from all the training text. PPMd "
        "also learns from the test text as it goes."
    )
    columns = {
        "test_bpb": ("GPT", "{:.4f}"),
        PPMD: ("PPMd", "{:.4f}"),
        "bigram_test_bpb": ("bigram", "{:.4f}"),
        "unigram_test_bpb": ("unigram", "{:.4f}"),
    }
    return _means(results, caption, columns)


def directions(results: Results) -> metrics.Descriptions:
    """Describe each metric of which a lower value, or a higher one, should mean a lower loss."""
    known = metrics.described(metrics.METRICS) | results.own_metrics
    return {
        name: each for name, each in known.items() if each["better"] and name in results.columns
    }


def cheap_metrics(results: Results) -> Table:
    """Tabulate how well each metric that needs no GPT predicted the GPTs' test loss.

    The measure is Spearman's correlation over a condition's settings, of which it needs three.
    """
    rows = []
    for condition, settings in results.conditions.items():
        losses = [results.mean(setting, "test_bpb") for setting in settings]
        for column, metric in directions(results).items():
            values = [results.mean(setting, column) for setting in settings]
            if len(values) > 2 and None not in values and all(map(_vary, (values, losses))):
                sign = 1 if metric["better"] == "lower" else -1
                name = f"{metric['better']} {metric['heading'] or column}"
                cells = {"metric": name, "correlation": sign * _spearman(values, losses)}
                rows.append(_condition_cells(results, condition) | cells)
    caption = "How each cheap metric ranked the settings: 1 is as the GPTs did, −1 the reverse."
    columns = {"metric": ("metric", "{}"), "correlation": ("Spearman", "{:+.2f}")}
    return Table(caption, _condition_columns(results) | columns, rows, CONDITION_DETAILS)


def _vary(values: Sequence[float]) -> bool:
    return len(set(values)) > 1


def _spearman(*samples: Sequence[float]) -> float:
    """Return the correlation of two samples' ranks. scipy.stats would take a second to import."""
    ranks = [
        np.searchsorted(sorted(s), s) + np.searchsorted(sorted(s), s, "right") for s in samples
    ]
    return float(np.corrcoef(ranks)[0, 1])


def _curve_cells(results: Results, curve: Curve) -> Row:
    cells = _condition_cells(results, curve.condition) | {"arm": curve.arm, "flops": curve.flops}
    if curve.flops:  # which lies between budgets
        cells["training"] = results.names.cap(curve.condition)
    return cells


def _curve_columns(results: Results, curves: Sequence[Curve]) -> Columns:
    columns = _condition_columns(results) | {"arm": SETTING_COLUMNS["arm"]}
    if not any(curve.flops for curve in curves):
        return columns
    if not results.names.varies("train_bytes"):
        del columns["training"]
    return columns | _FLOPS_COLUMN


def best_vocabularies(results: Results, curves: Sequence[Curve], caption: str) -> Table:
    """Tabulate the best vocabulary size of each curve. `caption` is how the caption begins."""
    rows = [
        _curve_cells(results, curve)
        | fit_best_vocabulary(results, curve)._asdict()
        | {
            "run": curve.lowest(results),
            "smallest": min(curve.points),
            "largest": max(curve.points),
        }
        | {"body": results.mean(results.best(model=curve.condition.model), "body_parameters")}
        for curve in curves
    ]
    caption += (
        ", by a parabola through the best size that was run and its neighbours, with a 95% "
        "interval. A dash is a minimum or a bound that those sizes do not enclose."
    )
    headings = {"body": "body", "run": "best run", "best": "fitted", "low": "from", "high": "to"}
    headings |= {"smallest": "smallest size", "largest": "largest size"}
    numbers = {name: (heading, "{:,}") for name, heading in headings.items()}
    return Table(caption, _curve_columns(results, curves) | numbers, rows, CONDITION_DETAILS)


def equal_flops(results: Results, curves: Sequence[Curve]) -> Table:
    """Tabulate each size's loss on interpolated curves, and its difference from the best size."""
    rows, n_unseen = [], 0
    for curve in curves:
        best = curve.lowest(results)
        n_unseen += (len(curve.points) - 1) * (len(curve.points) - 2) // 2
        for size in curve.points:
            cells = as_reference()
            if size != best:
                interval = results.contrast(curve.weights({size: 1, best: -1}), "test")
                cells = judged(interval, f"{best:,}")
            levels = {f"{s}_bpb": curve.loss(results, size, s) for s in ("validation", "test")}
            rows.append(_curve_cells(results, curve) | {"vocab_size": size} | levels | cells)
    caption = (
        "Bits per byte at equal compute, interpolated in log FLOPs between each size's budgets, "
        "and differences on test from the size that is best on validation."
    )
    columns = _curve_columns(results, curves) | {"vocab_size": SETTING_COLUMNS["vocab_size"]}
    columns |= _SPLIT_COLUMNS | DIFFERENCE_COLUMNS
    return Table(caption, columns, corrected(rows, n_unseen), _DETAILS)


def _on_parts(results: Results, column: str, labels: dict[Any, str]) -> list[Row]:
    """Return a row for each lossless setting on each part of the text, as one family.

    `labels` has the label of each part, by its value in `column`.
    """
    rows = [
        setting_cells(results.names, setting)
        | {column: label, "test_bpb": results.mean(setting, "test_bpb")}
        | {"share": results.share(setting, **{column: value})}
        | {"bpb": results.level(setting, **{column: value})}
        | against_reference(results, setting, **{column: value})
        for value, label in labels.items()
        for setting in results.ranked
    ]
    return corrected(rows, len(labels) * unseen_comparisons(results))


def _by_part(results: Results, caption: str, column: str, labels: dict[Any, str]) -> Table:
    """Tabulate each lossless setting's test loss on parts of the text, such as each author's.

    `column` is the column of `Results.parts` that divides the text, and `labels` maps each of its
    values that is to be shown to a label.
    """
    present = results.values(column)
    rows = _on_parts(results, column, {v: label for v, label in labels.items() if v in present})
    columns = {column: (column, "{}"), "share": ("share", "{:.1%}")}
    columns |= setting_columns(results.names) | {"bpb": ("bits/byte", "{:.4f}")}
    return Table(caption, columns | DIFFERENCE_COLUMNS, rows, _DETAILS)


def _largest(results: Results, column: str, most: int, fewest: int = 2) -> dict[Any, str]:
    """Label the values of a column of `parts` that have the most text, unless they are too few."""
    values = list(islice(filter(None, results.values(column)), most))
    return {value: value for value in values if len(values) >= fewest}


def by_domain(results: Results, names: Iterable[str]) -> Table:
    """Tabulate each lossless setting's loss on the other corpora that have these names."""
    rows = _on_parts(results, "domain", {name: name for name in names})
    levels = {"test_bpb": ("own test", "{:.4f}"), "bpb": ("bits/byte", "{:.4f}")}
    columns = {"domain": ("domain", "{}")} | setting_columns(results.names) | levels
    return Table("Loss on other corpora.", columns | DIFFERENCE_COLUMNS, rows, _DETAILS)


def all_tables(results: Results) -> dict[str, Table]:
    """Return every table of the report by its file name. Some may have no rows."""
    interpolated, all_losses = equal_compute_curves(results), losses(results)
    compared = [row for row in all_losses.rows if row["difference"] is not None]
    return {
        "losses": all_losses,
        "differences": all_losses._replace(rows=compared),
        "best_vocabulary": best_vocabularies(
            results, curves_of(results), "The best vocabulary on validation"
        ),
        "best_at_equal_flops": best_vocabularies(
            results, interpolated, "The best vocabulary on validation at equal compute"
        ),
        "equal_flops": equal_flops(results, interpolated),
        "by_domain": by_domain(results, results.domains),
        "by_language": _by_part(
            results,
            "Test loss by language. Scripts differ in their bytes, so compare within a language.",
            "language",
            _largest(results, "language", _MOST_PARTS),
        ),
        "by_collection": _by_part(
            results,
            "Test loss by the collection that the text came from.",
            "collection",
            _largest(results, "collection", _MOST_PARTS),
        ),
        "by_enclitic": _by_part(
            results,
            "Test loss on words with and without an enclitic that the Latin or Greek rule cuts.",
            "enclitic",
            {True: "with", False: "without"} if True in results.values("enclitic") else {},
        ),
        "by_frequency": _by_part(
            results,
            "Test loss by how often a word occurs in the training text.",
            "frequency",
            dict(zip(FREQUENCIES, FREQUENCIES, strict=True)),
        ),
        "by_author": _by_part(
            results,
            "Test loss on the authors with the most text. One with a single work has no margin.",
            "author",
            _largest(results, "author", _MOST_AUTHORS, fewest=1),
        ),
        "yardsticks": yardsticks(results),
        "tokenizers": tokenizers(results),
        "cheap_metrics": cheap_metrics(results),
        "costs": costs(results),
    }
