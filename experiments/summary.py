"""Results as tables for people."""

import pyarrow as pa

Columns = dict[str, tuple[str, str]]  # by column, its heading and its format

_COLUMNS: Columns = {
    "arm": ("arm", "{}"),
    "vocab_size": ("vocabulary", "{:,}"),
    "validation_bpb": ("validation", "{:.4f}"),
    "test_bpb": ("test", "{:.4f}"),
    "unigram_test_bpb": ("unigram (test)", "{:.4f}"),
    "bytes_per_token": ("bytes/token", "{:.2f}"),
    "bytes_seen": ("bytes seen", "{:,.0f}"),
    "tokens_per_second": ("tokens/s", "{:,.0f}"),
}
_KEYS = ["arm", "vocab_size", "lossless"]


def mean_over_seeds(results: pa.Table) -> pa.Table:
    measured = [name for name in _COLUMNS if name not in _KEYS]
    grouped = results.group_by(_KEYS, use_threads=False)  # one thread keeps the order
    means = grouped.aggregate([(name, "mean") for name in measured])
    return means.rename_columns({f"{name}_mean": name for name in measured})


def cells_of(table: pa.Table, columns: Columns = _COLUMNS) -> list[list[str]]:
    """The headings, then the rows."""
    cells = [[heading for heading, _ in columns.values()]]
    for row in table.to_pylist():
        row["arm"] += "" if row["lossless"] else " (lossy)"
        cells.append(
            ["-" if row[n] is None else form.format(row[n]) for n, (_, form) in columns.items()]
        )
    return cells


def as_text(table: pa.Table, columns: Columns) -> str:
    cells = cells_of(table, columns)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
    if not all(table["lossless"].to_pylist()):
        lines.append("A lossy tokenizer predicts less than the text, so it has no bits per byte.")
    return "\n".join(lines)


def table_text(results: pa.Table) -> str:
    table = as_text(mean_over_seeds(results), _COLUMNS)
    return f"Held-out loss in bits per byte; lower is better.\n{table}"
