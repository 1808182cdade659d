"""A study's results as a table for people: a row for each arm and vocabulary size."""

import pyarrow as pa

_COLUMNS = {
    "arm": ("arm", "{}"),
    "vocab_size": ("vocabulary", "{:,}"),
    "validation_bpb": ("validation", "{:.4f}"),
    "test_bpb": ("test", "{:.4f}"),
    "unigram_test_bpb": ("unigram (test)", "{:.4f}"),
    "bytes_per_token": ("bytes/token", "{:.2f}"),
    "bytes_seen": ("bytes seen", "{:,.0f}"),
    "tokens_per_second": ("tokens/s", "{:,.0f}"),
}
_KEYS = ["arm", "vocab_size"]


def mean_over_seeds(results: pa.Table) -> pa.Table:
    measured = [name for name in _COLUMNS if name not in _KEYS]
    grouped = results.group_by(_KEYS, use_threads=False)  # one thread keeps the order
    means = grouped.aggregate([(name, "mean") for name in measured])
    return means.rename_columns({f"{name}_mean": name for name in measured})


def table_cells(results: pa.Table) -> list[list[str]]:
    """The headings, then the rows."""
    rows = mean_over_seeds(results).to_pylist()
    cells = [[form.format(row[name]) for name, (_, form) in _COLUMNS.items()] for row in rows]
    return [[heading for heading, _ in _COLUMNS.values()], *cells]


def table_text(results: pa.Table) -> str:
    cells = table_cells(results)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
    return "\n".join(["Held-out loss in bits per byte; lower is better.", *lines])
