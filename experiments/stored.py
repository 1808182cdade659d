"""The files of runs and studies. Reading them takes no torch."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bpe_fast import storage
from bpe_fast.storage import StrPath

RUN_FILES = ("run.json", "model.safetensors", "tokenizer.json", "log.parquet", "losses.parquet")


def folder_name(label: str, settings: Any) -> str:
    """A name that changes whenever the settings do."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w-]", "_", label) + "-" + digest[:10]


def read_run(folder: StrPath) -> dict[str, Any]:
    """A run's `settings`, `versions` and `result`."""
    path = Path(folder, "run.json")
    if not path.is_file():
        raise ValueError(f"{folder} is not a run: name one of the folders in a study's runs/")
    try:
        return storage.check_stamp(json.loads(path.read_bytes()), "run", path)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def write_results(study: StrPath, results: pa.Table, **settings: Any) -> None:
    with storage.atomic_file(Path(study, "results.parquet")) as temporary:
        pq.write_table(storage.with_header(results, storage.stamp("study", **settings)), temporary)


def read_results(study: StrPath) -> pa.Table:
    path = Path(study, "results.parquet")
    if not path.is_file():
        raise ValueError(f"{study} is not a study: it has no results.parquet")
    results = pq.read_table(path)
    storage.check_stamp(storage.header_of(results), "study", path)
    return results
