"""Name, write and read the files of runs and studies. Reading them does not import torch."""

import errno
import hashlib
import json
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.metrics import METRICS
from experiments.study import BudgetUnit

# Part of the name of every run and token folder. Raise it with any change to the code that would
# give the same settings another result, so that no study mixes results from before and after.
METHOD_VERSION = 3

RUN_FILES = ("run.json", "model.safetensors", "tokenizer.json", "log.parquet", "losses.parquet")
_TABLES = ("results", "trials", "parts", "curves")
_PAGE_TITLE = b"<title>Tokenization and loss on "

_LEASE_SECONDS = 120  # longer than the minute for which NFS may show an old time of a file
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as Lustre, NFS and others say it

# parts.parquet sums each run's loss by these columns. `frequency` is how often a word occurs in the
# training split, in the bins of FREQUENCIES.
DOCUMENT_KEYS = ["split", "group", "author", "language", "source", "collection"]
PART_KEYS = [*DOCUMENT_KEYS, "frequency", "enclitic"]
FREQUENCIES = ["0", "1–9", "10–99", "100–999", "1,000–9,999", "10,000+", "no word"]

# The columns of results.parquet that say which run a row is.
_RUN_COLUMNS = {
    "model": pa.string(),
    "arm": pa.string(),
    "vocab_size": pa.int64(),
    "budget": pa.float64(),
    "budget_unit": pa.string(),
    "train_bytes": pa.int64(),
    "seed": pa.int64(),
    "rate_factor": pa.float64(),
    "run": pa.string(),
    "error": pa.string(),
}
PPMD = "ppmd_test_bpb"  # the one column that depends on a run's text alone

DOMAIN_SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "group": pa.string(),
        "bits": pa.float64(),
        "n_bytes": pa.int64(),
        "n_tokens": pa.int64(),
    }
)


class Condition(NamedTuple):
    """What runs must share for their tokenizers to be compared on equal terms.

    Attributes:
        model: The name of the GPT's preset.
        budget: The amount of the run's budget, or None for the preset's own steps.
        budget_unit: What that amount counts, or None likewise.
        train_bytes: The cap on the training text, or None for the whole training split.
    """

    model: str
    budget: float | None = None
    budget_unit: BudgetUnit | None = None
    train_bytes: int | None = None


class Setting(NamedTuple):
    """One cell of a study's grid. Its runs differ only in their seed and learning rate.

    It has the fields of a `Condition`, and these two.

    Attributes:
        arm: The name of the tokenizer that is being compared.
        vocab_size: The tokenizer's number of ids.
    """

    model: str
    arm: str
    vocab_size: int
    budget: float | None = None
    budget_unit: BudgetUnit | None = None
    train_bytes: int | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Setting":
        """Return the setting of a row of results."""
        return cls(**{name: row[name] for name in cls._fields if name in row})

    @property
    def condition(self) -> Condition:
        return Condition(self.model, self.budget, self.budget_unit, self.train_bytes)


def result_types() -> dict[str, pa.DataType | None]:
    """Return the columns that every results.parquet has, each with its type if that is declared."""
    return _RUN_COLUMNS | {metric.name: metric.type for metric in METRICS} | {PPMD: pa.float64()}


def results_table(rows: list[dict[str, Any]], own: Iterable[str] = ()) -> pa.Table:
    """Make the table for results.parquet from a dictionary for each run.

    It has the columns that identify a run, `error`, `PPMD`, and one for each of `METRICS` and the
    study's `own` metrics. A value that a row lacks is null, and a key that is none of these columns
    raises `KeyError`.
    """
    types = result_types() | dict.fromkeys(own, pa.float64())
    if undeclared := {name for row in rows for name in row} - set(types):
        raise KeyError(f"{sorted(undeclared)} must be declared in experiments.metrics.METRICS")
    columns = {name: pa.array([row.get(name) for row in rows], types[name]) for name in types}
    return pa.table(
        {n: c.cast(pa.float64()) if c.type == pa.null() else c for n, c in columns.items()}
    )


def lock(study: Path, name: str) -> BaseFileLock:
    """Return a file lock, not yet acquired, for the piece of work `name` in a study's folder.

    Processes that share the folder use it to do that work only once. The operating system frees it
    when its holder dies. On a file system without locks it is a lease, which its holder keeps
    renewing, and which a waiting process takes over once it has seen no renewal for two minutes.
    """
    (work := study / "work").mkdir(parents=True, exist_ok=True)
    if _has_locks(work):
        return FileLock(work / f"{name}.lock")
    return SoftFileLease(work / f"{name}.lease", lease_duration=_LEASE_SECONDS)


@cache
def _has_locks(folder: Path) -> bool:
    # filelock's own fallback is a file that stays for ever if its holder dies on another machine.
    try:
        _is_free(FileLock(folder / "probe.lock", fallback_to_soft=False))
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return False
    return True


def wait_for(locks: Sequence[BaseFileLock]) -> None:
    """Return once each lock has been free. All are watched at once, so leases expire together."""
    while locks := [each for each in locks if not _is_free(each)]:
        time.sleep(0.05 * len(locks))  # which bounds the load on a shared file system


def _is_free(lock: BaseFileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return True
    except Timeout:
        return False


def traceback_file(study: StrPath, run: str) -> Path:
    """Return the path in a study's folder for the traceback of the failed run named `run`."""
    return Path(study, "failures", f"{run}.txt")


def folder_name(label: str, settings: Any) -> str:
    """Return a folder name made of the label and a hash of the JSON-serialisable settings.

    Other settings give another name, so a stored result is reused only for the same ones.
    """
    digest = hashlib.sha256(storage.to_json(settings, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w-]", "_", label) + "-" + digest[:10]


def read_run(folder: StrPath) -> dict[str, Any]:
    """Read a finished run's run.json, with its `settings`, `versions`, `result` and `sample`."""
    path = Path(folder, "run.json")
    if not path.is_file():
        raise InputError(f"{folder} is not a run: name one of the folders in a study's runs/")
    return storage.check_stamp(_read_json(path), "run", path)


def check_study_folder(folder: Path) -> None:
    """Raise `InputError` if a study in `folder` would overwrite a file that no study wrote."""
    tables = [path for name in _TABLES if (path := folder / f"{name}.parquet").exists()]
    others = [path for path in tables if not _is_study_table(path)]
    if not tables:  # a study writes these only after a table
        others += [
            path
            for name in ("examples.json", "figures", "tables")
            if (path := folder / name).exists()
        ]
    if (page := folder / "report.html").exists() and not (
        page.is_file() and _PAGE_TITLE in page.read_bytes()
    ):
        others.append(page)
    if others:
        raise InputError(
            f"{folder} has a {others[0].name} that is no study's, or is damaged: "
            "move that file away, or name another folder"
        )


def _is_study_table(path: Path) -> bool:
    try:
        return storage.is_of_kind(pq.read_schema(path), "study")
    except (OSError, pa.ArrowInvalid):
        return False


def write_study(
    study: Path, header: dict[str, Any], examples: list[dict[str, Any]], **tables: pa.Table
) -> None:
    """Write each keyword's table as KEYWORD.parquet in a study's folder, and then examples.json.

    `header` describes the whole study, and is stored in every table's metadata. `examples` has each
    setting's tokenized passage and generated sample. results.parquet is the last table written, so
    a folder that has it has the other tables too.
    """
    for name in sorted(tables, key="results".__eq__):
        write_table(study / f"{name}.parquet", header, tables[name])
    storage.write_text(study / "examples.json", json.dumps(examples, ensure_ascii=False))


def write_table(path: Path, header: dict[str, Any], table: pa.Table) -> None:
    """Write one of a study's tables atomically, with `header` in its metadata."""
    table = storage.with_header(table, storage.stamp("study", **header))
    with storage.atomic_file(path) as temporary:
        pq.write_table(table, temporary, compression="zstd")


def domain_file(study: StrPath, name: str) -> Path:
    """Return the path of the table with a study's scores on the other corpus called `name`."""
    if re.search(r"^\.|[/\\]", name) or not name.isprintable():
        raise InputError(f"{name!r} cannot name a domain: choose a name that suits a file")
    return Path(study, "domains", f"{name}.parquet")


def read_domains(study: StrPath) -> dict[str, pa.Table]:
    """Read the study's scores on each other corpus, by name, whether or not they are up to date."""
    domains = {}
    for path in sorted(Path(study, "domains").glob("*.parquet")):
        if not path.name.startswith("."):  # such as the ._ files that macOS adds to archives
            domains[path.stem] = table = read_table(path)
            storage.check_stamp(storage.header_of(table), "study", path)
            if table.column_names != DOMAIN_SCHEMA.names:
                raise InputError(f"{path} is not the table of a domain: move it away")
    return domains


def read_results(study: StrPath, name: str = "results") -> pa.Table:
    """Read one of a study's tables: "results", "trials", "parts" or "curves".

    They hold the metrics of each run, those of the runs among which learning rates were chosen, the
    held-out loss summed by kind of document and of word, and the training logs.
    """
    path = Path(study, f"{name}.parquet")
    if not path.is_file():
        raise InputError(f"{study} is not a study: it has no {path.name}")
    table = read_table(path)
    storage.check_stamp(storage.header_of(table), "study", path)
    if name not in ("results", "trials"):
        return table
    table = _with_conditions(table)
    if lacking := set(_RUN_COLUMNS) - set(table.column_names):
        raise InputError(f"{path} lacks the column {min(lacking)!r}: run the study again")
    return table


def _with_conditions(table: pa.Table) -> pa.Table:
    """Migrate a table of version 0.1.0, whose one budget stands only in its header."""
    if "budget_unit" in table.column_names:
        return table
    budget = storage.header_of(table)["budget"] or {}
    values = {
        "budget": budget.get("amount"),
        "budget_unit": budget.get("unit"),
        "train_bytes": None,
    }
    for name, value in values.items():
        table = table.append_column(name, pa.array([value] * len(table), _RUN_COLUMNS[name]))
    return table


def read_table(path: Path) -> pa.Table:
    """Read a Parquet file of a study or a run, or raise `InputError` if it is damaged."""
    content = path.read_bytes()
    try:
        return pq.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_examples(study: StrPath) -> list[dict[str, Any]]:
    """Read each setting's tokenized passage and generated sample from examples.json.

    The list is empty if the file is missing: it quotes the corpus, so a study may be published
    without it.
    """
    path = Path(study, "examples.json")
    return _read_json(path) if path.exists() else []
