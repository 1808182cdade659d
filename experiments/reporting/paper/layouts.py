"""Arrange each full table of a report as a compact one, for a paper."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from experiments.reporting.comparisons import MARKS_TEXT, mark_of, references_text
from experiments.reporting.names import Names, joined, shortened, typeset
from experiments.reporting.paper.grids import Cell, Grid, Heading, Line, fitted
from experiments.reporting.results import Results, condition_of, grouped
from experiments.reporting.summaries import directions, setting_columns
from experiments.reporting.tables import Table
from experiments.stored import FREQUENCIES, PPMD, Setting

Row = Mapping[str, Any]

_MARGINS_TEXT = f"Margins are those of 95% intervals for other works. {MARKS_TEXT}"
_BOLD_TEXT = "The best on validation is in bold."


def number(value: Any, form: str = "{:.3f}", is_bold: bool = False, mark: str = "") -> Cell:
    """Return the cell for a number, or a dash for None."""
    if value is None:
        return Cell("–")
    (text,) = shortened([typeset(form.format(value))]).values()
    return Cell(text, is_bold, mark)


def difference(row: Row, is_bold: bool = False) -> Cell:
    """Return one cell with a row's difference from its reference, and the margin of that."""
    if row["verdict"] == "reference":
        return Cell("ref.")
    cell = number(row["difference"], "{:+.3f}", is_bold, mark_of(row["p"], row["holm_p"]))
    if row["margin"] is None:
        return cell
    return cell._replace(margin=f"\N{THIN SPACE}±\N{THIN SPACE}{row['margin']:.3f}")


def _line(results: Results, setting: Setting, cells: Mapping[Heading, Cell], section: str) -> Line:
    label = results.short_names.tokenizer(setting) + " (lossy)" * (setting not in results.ranked)
    return Line(label, cells, section, results.ranks[setting])


def _by_setting(
    results: Results, caption: str, cells: Mapping[Setting, Mapping[Heading, Cell]], **options: int
) -> Grid:
    """Lay out a row of cells for each setting, keeping the conditions apart."""
    names = results.short_names
    lines = [_line(results, s, own, names.condition(s.condition)) for s, own in cells.items()]
    return _compact(caption, names.tokenizer_heading, lines, **options)


def _compact(caption: str, corner: str, lines: Sequence[Line], **options: int) -> Grid:
    """Lay out the sections of a table side by side if they fit so, and else below one another."""
    grid = fitted(caption, corner, _side_by_side(lines), **options)
    is_whole = grid.caption == caption and len(grid.blocks) == 1
    return grid if is_whole else fitted(caption, corner, lines, **options)


def _side_by_side(lines: Sequence[Line]) -> list[Line]:
    """Make the last part of each section's title, such as its budget, a group of columns."""
    moved = []
    for line in lines:
        section, _, group = line.section.rpartition(", ")
        cells = {Heading(heading.name, group): cell for heading, cell in line.cells.items()}
        moved.append(line._replace(cells=cells, section=section))
    return _merged(moved)


def _merged(lines: Sequence[Line]) -> list[Line]:
    """Join the lines that have the same section and label."""
    return [
        min(alike, key=lambda line: line.rank)._replace(
            cells={heading: cell for line in alike for heading, cell in line.cells.items()}
        )
        for alike in grouped(lines, lambda line: (line.section, line.label)).values()
    ]


def _losses(results: Results, table: Table) -> Grid:
    names, lines = results.short_names, []
    for row in table.rows:
        setting = Setting.of(row)
        is_best = setting in results.ranked and setting == results.best(condition=setting.condition)
        section = names.condition(setting.condition)
        splits = ["test"] if section else ["validation", "test"]
        cells = {Heading(s): number(row[f"{s}_bpb"], is_bold=is_best) for s in splits}
        if results.compared:
            cells[Heading("difference")] = difference(row)
        lines.append(_line(results, setting, cells, section))
    caption = f"Held-out bits per byte, of which fewer are better. {_BOLD_TEXT}"
    if results.compared:
        caption += f" {references_text(results)} {_MARGINS_TEXT}"
    return fitted(caption, names.tokenizer_heading, _side_by_side(lines))


def _differences(results: Results, table: Table) -> Grid:
    rows, cells = {Setting.of(row): row for row in table.rows}, {}
    for setting in results.ranked:
        values = [Cell("ref."), Cell(), Cell(), Cell()]
        if row := rows.get(setting):
            values = [
                number(row["difference"], "{:+.3f}"),
                number(row["seed_margin"], mark=mark_of(row["seed_p"], row["seed_holm_p"])),
                number(row["margin"], mark=mark_of(row["p"], row["holm_p"])),
                Cell(f"{round(row['share_lower'] * row['n_groups'])}/{row['n_groups']}"),
            ]
        names = ["difference", "± this\ntext", "± other\nworks", "works\nlower"]
        cells[setting] = dict(zip(map(Heading, names), values, strict=True))
    caption = (
        "Differences in test bits per byte. The 95% margin for this test text allows for other "
        "seeds, and that for other works for other test texts too. “Works lower” counts the "
        f"works that favour the row over its reference. {references_text(results)} {MARKS_TEXT}"
    )
    return _by_setting(results, caption, cells)


def _best_sizes(results: Results, table: Table) -> Grid:
    lines = []
    for row in table.rows:
        section, label = results.short_names.curve(condition_of(row), row["arm"], row["flops"])
        keys = {"best\nrun": "run", "fitted": "best", "from": "low", "to": "high"}
        cells = {Heading(name): number(row[key], "{:,}") for name, key in keys.items()}
        if row["flops"]:
            cells[Heading("among\nsizes")] = Cell(f"{row['smallest']:,}–{row['largest']:,}")
        lines.append(Line(label, cells, section))
    return fitted(table.caption, "", lines)


def _equal_flops(results: Results, table: Table) -> Grid:
    lines = []
    for row in table.rows:
        section = joined(*results.short_names.curve(condition_of(row), row["arm"], row["flops"]))
        level = number(row["test_bpb"], is_bold=row["verdict"] == "reference")
        cells = {Heading("test"): level, Heading("difference"): difference(row)}
        lines.append(Line(f"{row['vocab_size']:,}", cells, section))
    return _compact(f"{table.caption} That size is in bold. {_MARGINS_TEXT}", "vocabulary", lines)


def _by_part(column: str, results: Results, table: Table, **options: int) -> Grid:
    """Lay out a row for each setting, and a column for each value of `column`, such as "author"."""
    labels = shortened((row[column] for row in table.rows), longest=30)  # since headings wrap
    cells: dict[Setting, dict[Heading, Cell]] = {setting: {} for setting in results.ranked}
    known = {(row[column], row["share"]) for row in table.rows if row["share"] is not None}
    # Under several caps a part may have several shares, which no heading can give.
    shares = dict(known) if "share" in table.columns and len(known) == len(labels) else {}
    for rows in grouped(table.rows, lambda row: (row[column], condition_of(row))).values():
        least = min((row["bpb"] for row in rows if row["bpb"] is not None), default=None)
        for row in rows:
            share = f"\n({shares[row[column]]:.0%})" if shares else ""
            is_best = row["bpb"] == least
            cells[Setting.of(row)][Heading(labels[row[column]] + share)] = (
                number(row["bpb"], is_bold=is_best)
                if row["verdict"] == "reference"
                else difference(row, is_best)
            )
    caption = joined(
        table.caption,
        "Shares of the text are in brackets." * bool(shares),
        "A number with no sign is a reference's bits per byte, and the lowest loss is in bold.",
        f"{references_text(results)} {_MARGINS_TEXT}" if results.compared else "",
        by=" ",
    )
    return _by_setting(results, caption, cells, **options)


def _by_frequency(results: Results, table: Table) -> Grid:
    words = [row for row in table.rows if row["frequency"] != FREQUENCIES[-1]]
    return _by_part("frequency", results, table._replace(rows=words or table.rows))


def _metric_cells(
    results: Results, table: Table, better: Mapping[str, str]
) -> dict[Setting, dict[Heading, Cell]]:
    """Return each setting's cells in a table of means, with the best of a condition in bold.

    `better` says for some of the columns whether "lower" or "higher" is better.
    """
    columns = {
        k: form for k, form in table.columns.items() if k not in setting_columns(results.names)
    }
    names = shortened(heading for heading, _ in columns.values())
    cells: dict[Setting, dict[Heading, Cell]] = {}
    for rows in grouped(table.rows, condition_of).values():
        for key, (heading, form) in columns.items():
            values = {row[key] for row in rows} - {None}
            choose = min if better.get(key) == "lower" else max
            best = choose(values) if key in better and len(values) > 1 else None
            for row in rows:
                cell = number(row[key], form.replace(".4f", ".3f"), row[key] == best)
                cells.setdefault(Setting.of(row), {})[Heading(names[heading])] = cell
    return cells


def _yardsticks(results: Results, table: Table) -> Grid:
    cells = _metric_cells(results, table, {key: "lower" for key in table.columns if key != PPMD})
    return _by_setting(results, f"{table.caption} The lowest of a column is in bold.", cells)


def _tokenizers(results: Results, table: Table) -> Grid:
    better = {name: metric["better"] for name, metric in directions(results).items()}
    names = results.short_names
    lines = [  # all models and budgets share the tokenizers
        _line(results, setting, cells, names.cap(setting.condition))
        for setting, cells in _metric_cells(results, table, better).items()
    ]
    caption = f"{table.caption} Where a metric has a better direction, the best is in bold."
    return fitted(caption, names.tokenizer_heading, _merged(lines))


def _costs(results: Results, table: Table) -> Grid:
    return _by_setting(results, table.caption, _metric_cells(results, table, {}))


def _cheap_metrics(results: Results, table: Table) -> Grid:
    labels = shortened((row["metric"] for row in table.rows), longest=30)
    lines = []
    for row in table.rows:
        heading = Heading(results.short_names.condition(condition_of(row)) or "Spearman")
        lines.append(Line(labels[row["metric"]], {heading: number(row["correlation"], "{:+.2f}")}))
    return fitted(table.caption, "metric", _merged(lines))


def versions_grid(table: Table, names: Names, ranks: Mapping[Setting, int]) -> Grid:
    """Lay out a comparison of studies, with a row for each setting and columns for each study."""
    studies, lines = shortened(row["study"] for row in table.rows), []
    for setting, rows in grouped(table.rows, Setting.of).items():
        cells, least = {}, min(row["bpw"] for row in rows)
        for row in rows:
            study = studies[row["study"]]
            cells[Heading("bits/word", study)] = number(row["bpw"], "{:.2f}", row["bpw"] == least)
            if row["verdict"] != "reference":
                cells[Heading("difference", study)] = difference(row)
                cells[Heading("all bits", study)] = number(row["change"], "{:+.1%}")
        section = names.condition(setting.condition)
        lines.append(Line(names.tokenizer(setting), cells, section, ranks[setting]))
    caption = f"{table.caption} The lowest of a row is in bold. {_MARGINS_TEXT}"
    return fitted(caption, names.tokenizer_heading, lines)


LAYOUTS: dict[str, Callable[[Results, Table], Grid]] = {
    "losses": _losses,
    "differences": _differences,
    "best_vocabulary": _best_sizes,
    "best_at_equal_flops": _best_sizes,
    "equal_flops": _equal_flops,
    "by_domain": partial(_by_part, "domain"),
    "by_language": partial(_by_part, "language"),
    "by_collection": partial(_by_part, "collection", most_blocks=1),
    "by_enclitic": partial(_by_part, "enclitic"),
    "by_frequency": _by_frequency,
    "by_author": partial(_by_part, "author", most_blocks=1),
    "yardsticks": _yardsticks,
    "tokenizers": _tokenizers,
    "cheap_metrics": _cheap_metrics,
    "costs": _costs,
}
