"""Read tables, making a document of each row: JSON, CSV, TSV, Parquet, Arrow and Python's rows."""

import csv
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from io import BytesIO
from itertools import chain, islice, tee
from pathlib import PurePath
from typing import Any, BinaryIO

import pyarrow as pa

from bpe_fast import storage
from bpe_fast.errors import InputError
from data_prep.containers import format_suffix
from data_prep.corpus import SPLITS
from data_prep.decoding import text_lines
from data_prep.document import Document
from data_prep.languages import language_code
from data_prep.settings import Settings

_COLUMNS_TAKEN = ("id", "split", "group", "author", "title", "language", "urn")
_SPLIT_NAMES = {
    **{name: name for name in SPLITS},
    **dict.fromkeys(["val", "valid", "dev"], SPLITS[1]),
}
_ROWS_AT_ONCE = 256


def row_document(row: Any, place: str, blank: Document, text_column: str) -> Document:
    """Make a document of one row, which is a string or a mapping from column names to cells.

    The result is `blank` with the text of `text_column`, and any `id`, `split`, `group`, `author`,
    `title`, `language` and `urn` of the row. Column names are matched without regard to case or
    surrounding spaces. `place` says where the row is, as in "line 3", for error messages and for
    the default id.
    """
    if isinstance(row, str):
        row = {text_column: row}
    if not isinstance(row, Mapping):
        raise InputError(f"{place} is neither a text nor a row, but {type(row).__name__}")
    cells = {_plain(name): value for name, value in row.items()}
    text = row.get(text_column, cells.get(_plain(text_column), ...))
    if text is ...:
        raise InputError(
            f"{place} has no {text_column!r}: name one of {list(row)} as --text-column"
        )
    text = "" if _is_missing(text) else text
    if not isinstance(text, str):
        raise InputError(f"the text of {place} is not a string, but {type(text).__name__}")
    fields = {
        name: value
        for name, cell in cells.items()
        if name in _COLUMNS_TAKEN and not _is_missing(cell) and (value := str(cell).strip())
    }
    if "split" in fields:
        if _plain(fields["split"]) not in _SPLIT_NAMES:
            raise InputError(f"{place} has the split {fields['split']!r}, not one of {SPLITS}")
        fields["split"] = _SPLIT_NAMES[_plain(fields["split"])]
    if "language" in fields:
        fields["language"] = language_code(fields["language"])
    fields.setdefault("id", f"{blank.id}:{place.split()[-1]}")
    return blank._replace(text=text.replace("\r\n", "\n").replace("\r", "\n"), **fields)


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _plain(name: Any) -> str:
    return str(name).strip().lower()


def read_rows(rows: Iterable[Any], blank: Document, settings: Settings) -> Iterator[Document]:
    """Yield a document for each row, which is a string or a mapping from column names to cells.

    Each is a copy of `blank` with the row's fields filled in. A row without an id gets that of
    `blank`, a colon and the row's number, counted from 1.
    """
    for number, row in enumerate(rows, 1):
        yield row_document(row, f"row {number}", blank, settings.text_column)


def arrow_rows(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], settings: Settings
) -> Iterator[dict[str, Any]]:
    """Yield the rows of Arrow batches as dictionaries of the columns that a corpus takes.

    If the batches are a corpus that was built with another `held_out` or `seed`, the rows lose
    their splits, so that they are split again. A folded corpus raises `InputError` unless the
    settings have its folds, since the new corpus would not record how its text is spelled.
    """
    with _reading_arrow():
        all_names, is_corpus = schema.names, storage.is_of_kind(schema, "corpus")
    wanted = {_plain(settings.text_column), *_COLUMNS_TAKEN}
    columns = [number for number, name in enumerate(all_names) if _plain(name) in wanted]
    if _plain(settings.text_column) not in map(_plain, all_names):
        columns = list(range(len(all_names)))  # so that the error lists them all
    header = storage.header_of(schema.empty_table()) if is_corpus else {}
    if header and not set(folds := header["settings"].get("fold", ())) <= set(settings.fold):
        raise InputError(f"its text is folded, so give --fold {','.join(folds)} again")
    is_split_anew = header and any(
        header["settings"][name] != getattr(settings, name) for name in ("held_out", "seed")
    )
    for row in _rows_of(batches, columns):
        yield _without_split(row, header.get("has_given_groups")) if is_split_anew else row


def _rows_of(batches: Iterable[pa.RecordBatch], columns: list[int]) -> Iterator[dict[str, Any]]:
    with _reading_arrow():
        for batch in batches:
            chosen = batch.select(columns)
            chosen.validate(full=True)  # Arrow trusts a file's offsets, and would crash on bad ones
            for start in range(0, len(chosen), _ROWS_AT_ONCE):
                yield from chosen.slice(start, _ROWS_AT_ONCE).to_pylist()


@contextmanager
def _reading_arrow() -> Iterator[None]:
    """Raise `InputError` for the errors by which Arrow reports damaged or unsupported data."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise InputError(str(error)) from error


def _without_split(row: dict[str, Any], has_given_groups: bool | None) -> dict[str, Any]:
    """Return a copy of a corpus' row with no split, so that it can be split again.

    A group that equals the row's id is taken to be one that the build made up, and is cleared too,
    unless `has_given_groups` says that the user gave the corpus its groups.
    """
    is_kept = has_given_groups or row.get("group") != row.get("id")
    return {**row, "split": None, "group": row.get("group") if is_kept else None}


def read_json(
    file: BinaryIO, blank: Document, settings: Settings, _: Counter[str]
) -> Iterator[Document]:
    """Yield a document for each row of JSON Lines, or of one JSON array of rows or strings.

    A file may also be a single indented object. An array is held in memory whole.
    """
    lines = text_lines(file, settings.encoding)
    numbered = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
    for count, (number, line) in enumerate(numbered):
        if not count and line.lstrip().startswith("["):
            yield from read_rows(_parsed("".join([line, *lines]), number, "JSON"), blank, settings)
        elif not count and line.strip() == "{":  # one row, indented over several lines
            yield from read_rows(
                [_parsed("".join([line, *lines]), number, "JSON")], blank, settings
            )
        else:
            row = _parsed(line.rstrip(), number, "JSON on one line")
            yield row_document(row, f"line {number}", blank, settings.text_column)


def _parsed(text: str, first_line: int, expected: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"line {line} is not {expected}: {error.msg}") from None
    except RecursionError:
        raise InputError(f"line {first_line} is nested too deeply") from None
    except ValueError as error:  # an integer of thousands of digits
        raise InputError(f"line {first_line} is not {expected}: {error}") from None


def read_csv(
    file: BinaryIO, blank: Document, settings: Settings, _: Counter[str]
) -> Iterator[Document]:
    """Yield a document for each row of a CSV or TSV file.

    The header is the first line that names the text column. Whichever of comma, semicolon, tab and
    bar separates its names is taken as the delimiter.
    """
    csv.field_size_limit(2**31 - 1)
    lines = text_lines(file, settings.encoding)
    is_tsv = format_suffix(PurePath(blank.id)) == ".tsv"
    delimiters = "\t,;|" if is_tsv else ",;\t|"
    n_above, header, delimiter = _csv_header(lines, settings.text_column, delimiters)
    rows = (
        _tsv_rows(lines, len(header)) if delimiter == "\t" else _csv_rows(lines, header, delimiter)
    )
    first_line = n_above + 2
    try:
        for cells in rows:
            if any(cells[len(header) :]):
                raise csv.Error(f"it has more cells than the header: is a {delimiter!r} unquoted?")
            row = dict(zip(header, chain(cells, [""] * len(header)), strict=False))
            yield row_document(row, f"line {first_line}", blank, settings.text_column)
            first_line += 1 + sum(cell.count("\n") for cell in cells)
    except csv.Error as error:
        raise InputError(
            f"line {first_line} is not CSV, in which quotes are doubled: {error}"
        ) from None


def _csv_rows(lines: Iterator[str], header: list[str], delimiter: str) -> Iterator[list[str]]:
    is_spaced = len(header) > 1 and header[1].startswith(" ")  # as in `id, text`
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)


def _tsv_rows(lines: Iterator[str], n_columns: int) -> Iterator[list[str]]:
    """Yield the cells of each row of a TSV file, whether a spreadsheet or a person wrote it.

    A row whose quoting is well-formed is unquoted, and any other is taken as it was typed. If the
    line has all its columns and its quotes would swallow another line with tabs, they are taken for
    the quotation marks of a speech that goes on in the next row.
    """
    (lines,) = tee(lines, 1)  # which can be copied, to read ahead
    while (line := next(lines, None)) is not None:
        cells = line.removesuffix("\n").split("\t")
        if any(cell.startswith('"') for cell in cells):
            ahead = copy(lines)
            reader = csv.reader(chain([line], ahead), "excel-tab", strict=True)
            with suppress(csv.Error):
                quoted = next(reader)
                swallows = any("\n" in cell and "\t" in cell for cell in quoted)
                if not (swallows and len(cells) >= n_columns):
                    cells = quoted
                    list(islice(lines, reader.line_num - 1))
            del ahead, reader  # or the lines would be kept for them
        yield cells


def _csv_header(
    lines: Iterator[str], text_column: str, delimiters: str
) -> tuple[int, list[str], str]:
    """Consume lines up to the header, and return how many were above it, its names and delimiter.

    The header is the line that names `text_column` when it is split at one of the characters in
    `delimiters`. If a line with several cells comes first, or there is no header in the first 20
    lines, it raises `InputError`.
    """
    first = ""
    for n_above, line in zip(range(20), lines, strict=False):
        first = first or line.strip()
        readings = [(_header_names(line, d), d) for d in delimiters]
        for header, delimiter in sorted(readings, key=lambda reading: -len(reading[0])):
            if _plain(text_column) in map(_plain, header):
                return n_above, header, delimiter
        if not line.startswith("sep=") and max(sum(map(bool, cells)) for cells, _ in readings) > 1:
            break  # only a title may stand above the header
    raise InputError(f"line 1 has no {text_column!r}: name one of {first[:99]!r} as --text-column")


def _header_names(line: str, delimiter: str) -> list[str]:
    """Split a CSV header line into its column names, and remove their quotes.

    A space after a delimiter stays in the name, so that the caller can expect one in the rows too.
    """
    names = next(csv.reader([line], delimiter=delimiter), [])
    return [name.replace('"', "") if name.startswith(' "') else name for name in names]


def _seekable(file: BinaryIO) -> BinaryIO:
    return file if file.seekable() else BytesIO(file.read())


def read_parquet(
    file: BinaryIO, blank: Document, settings: Settings, _: Counter[str]
) -> Iterator[Document]:
    """Yield a document for each row of a Parquet file."""
    import pyarrow.parquet as pq  # slow to import, and seldom needed

    with _reading_arrow():
        reader = pq.ParquetFile(_seekable(file))
        schema, batches = reader.schema_arrow, reader.iter_batches(_ROWS_AT_ONCE)
    return read_rows(arrow_rows(schema, batches, settings), blank, settings)


def read_arrow(
    file: BinaryIO, blank: Document, settings: Settings, _: Counter[str]
) -> Iterator[Document]:
    """Yield a document for each row of an Arrow IPC file, or a stream as Hugging Face saves."""
    file = _seekable(file)
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    with _reading_arrow():
        if is_stream:
            batches = reader = pa.ipc.open_stream(file)
        else:
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
    return read_rows(arrow_rows(reader.schema, batches, settings), blank, settings)
