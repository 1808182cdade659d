"""Lay out a table of results as plain text, as cells for a web page or as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Columns = dict[str, tuple[str, str]]  # for each key of a row, its heading and its format string

SETTING_COLUMNS: Columns = {
    "model": ("model", "{}"),
    "arm": ("arm", "{}"),
    "vocab_size": ("vocabulary", "{:,}"),
}

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Table(NamedTuple):
    """A table of results for people to read.

    Attributes:
        caption: A sentence that says what the table shows.
        columns: The keys of a row that are shown, each with its heading and its format string.
        rows: The values of each row, by key. A row whose `lossless` is false is marked as lossy.
        details: Further keys of a row, which only the CSV has.
    """

    caption: str
    columns: Columns
    rows: Sequence[Mapping[str, Any]]
    details: Sequence[str] = ()

    def cells(self) -> list[list[str]]:
        """Return the headings and then each row as formatted strings, with "-" for None."""
        cells = [[heading for heading, _ in self.columns.values()]]
        for row in self.rows:
            if not row.get("lossless", True):
                row = {**row, "arm": f"{row['arm']} (lossy)"}
            forms = self.columns.items()
            cells.append(["-" if row[n] is None else form.format(row[n]) for n, (_, form) in forms])
        return cells

    def text(self) -> str:
        """Return the caption and the table as aligned plain text."""
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        if not all(row.get("lossless", True) for row in self.rows):
            lines.append(
                "A lossy tokenizer predicts less than the text, so it has no bits per byte."
            )
        return "\n".join(filter(None, [self.caption, *lines]))

    def csv(self) -> str:
        """Return the table as CSV, with the keys as headings and the numbers unrounded.

        A string that a spreadsheet would run as a formula gets an apostrophe before it.
        """
        writer = csv.writer(written := io.StringIO())
        keys = [*self.columns, *self.details]
        for values in [keys, *([row[key] for key in keys] for row in self.rows)]:
            writer.writerow(
                f"'{v}" if isinstance(v, str) and v.startswith(_FORMULA_STARTS) else v
                for v in values
            )
        return written.getvalue()
