"""Score all the runs of a finished study on another corpus, which the report calls a domain."""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import TokenArrays, metrics, storage
from bpe_fast.errors import InputError
from bpe_fast.parallel import progress_bar
from bpe_fast.storage import StrPath
from data_prep.splits import undivided_groups
from experiments import held_out, stored
from experiments.reporting.page import write_report
from experiments.reporting.results import Results
from experiments.running.loading import (
    RunSegmenter,
    asking_for_the_segmenter,
    model_of,
    normalized,
    tokenizer_of,
    window_of,
)
from experiments.running.scoring import held_out_losses
from experiments.running.source import grouped_corpus
from experiments.running.tokens import open_arrays
from experiments.tokenization.excerpts import Excerpts
from experiments.tokenization.interface import is_lossless_on
from gpt.device import DeviceName, choose_device

_SPLIT = "test"  # all of another corpus is test text, whichever splits it has of its own


def score_study(
    study: StrPath,
    corpus: StrPath,
    *,
    name: str | None = None,
    held_out_bytes: int | None = None,
    segmenter: RunSegmenter = None,
    device: DeviceName = None,
    progress: bool = False,
) -> pa.Table:
    """Score every run of a study on another corpus, with no training, and add that to the report.

    All splits of the corpus are scored, except the passages that stand in the study's training
    split. Runs that have been scored on the same text before are not scored again.

    Args:
        study: The study's folder, with its `runs/` and `tokens/`.
        corpus: A corpus file.
        name: What the report calls the corpus. By default it is the file's name without its suffix.
        held_out_bytes: Score only about this many bytes, in excerpts that are spread through the
            corpus and are the same for every arm.
        segmenter: The function by which an arm cuts words, if the study has such an arm. For
            several, give a dictionary of functions by the arms' names.
        device: Where to run the models, such as "cpu" or "cuda". By default it is a GPU, if there
            is one.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        The table that is stored as `domains/NAME.parquet` in the study's folder. It has the `bits`,
        `n_bytes` and `n_tokens` of each `run` on each `group` of the corpus.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> _ = experiments.sweep("corpus.arrow", "study", study)
        >>> _ = data_prep.build_from_texts([f"Letter {n:03}." for n in range(100)], "letters.arrow")
        >>> sum(score_study("study", "letters.arrow")["n_bytes"].to_pylist())
        1100
    """
    if held_out_bytes is not None and held_out_bytes < 1:
        raise InputError("held_out_bytes must be at least 1")
    folder, device, results = Path(study), choose_device(device), Results(study)
    if not (marks := results.marks):
        raise InputError(f"no run of {study} has bits per byte, so there is nothing to score")
    path, other = stored.domain_file(folder, name or Path(corpus).stem), grouped_corpus(corpus)
    # Every run is scored on the same text, so what any of them has learned from is left out.
    by_cap = {each.train_bytes: results.runs[each][0]["run"] for each in results.ranked}
    selection = {"held_out_bytes": held_out_bytes, "train_bytes": sorted(by_cap, key=str)}
    header, sums = _start(path, Path(corpus), other, selection, marks)
    if runs := [folder / "runs" / run for run in marks if run not in header["runs"]]:
        for run in runs:
            _require(run / "model.safetensors")
        learned_from = _by_tokens(folder, [folder / "runs" / run for run in by_cap.values()])
        training = pa.chunked_array(map(_training_text, learned_from), pa.large_string())
        rows, excerpts, header["scored"] = _rows_to_score(other, runs[0], training, held_out_bytes)
        with progress_bar(progress, f"Scoring {path.stem}", " runs", len(runs)) as bar:
            for alike in _by_tokens(folder, runs).values():
                for table in _sums_of_runs(alike, rows, excerpts, segmenter, device):
                    sums = pa.concat_tables([sums, table])
                    bar.update()
                header["runs"] |= {run.name: marks[run.name] for run in alike}
                stored.write_table(path, header, sums)  # so that an interruption loses little
    with stored.lock(folder, "results"):
        write_report(folder)
    return stored.read_table(path)


def _start(
    path: Path, corpus: Path, other: pa.Table, selection: dict[str, Any], marks: dict[str, float]
) -> tuple[dict[str, Any], pa.Table]:
    """Return the header and the rows with which the domain's table at `path` starts.

    They hold what an earlier table there says about the same text and the runs in `marks`. `other`
    is the content of the file `corpus`, and `selection` has what decides which of it is scored.
    """
    own = storage.header_of(other)
    header = {
        "corpus_name": corpus.name,
        "corpus": {key: own[key] for key in ("content_hash", "settings")},
        "path_hash": stored.folder_name("path", str(corpus.resolve())),
        **selection,
        "runs": {},
    }
    if path.exists():  # `Results` has checked that it is a domain's table
        before = storage.header_of(sums := stored.read_table(path))
        is_same = before["corpus"]["content_hash"] == own["content_hash"]
        if not is_same and before["path_hash"] != header["path_hash"]:
            raise InputError(
                f"{path} has the scores of another corpus: choose another name, or delete that file"
            )
        if is_same and selection.items() <= before.items():
            kept = {run: mark for run, mark in before["runs"].items() if marks.get(run) == mark}
            is_kept = pc.is_in(sums["run"], pa.array(kept, pa.string()))
            return header | {"runs": kept, "scored": before["scored"]}, sums.filter(is_kept)
    return header, stored.DOMAIN_SCHEMA.empty_table()


def _by_tokens(study: Path, runs: Sequence[Path]) -> dict[Path, list[Path]]:
    """Group the folders of runs by their folder in `tokens/`, and thus by their tokenizer."""
    grouped = defaultdict(list)
    for run in runs:
        grouped[study / "tokens" / stored.read_run(run)["settings"]["tokens"]].append(run)
    return grouped


def _require(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} is missing: scoring needs the study's runs/ and tokens/ folders")


def _training_text(tokens: Path) -> pa.Array:
    """Decode a lossless tokenizer's training split, since the corpus may have moved or changed."""
    _require(tokens)
    arrays = open_arrays(tokens)
    documents = arrays.split("train")[1]
    spans = zip(documents["start"].to_numpy(), documents["stop"].to_numpy(), strict=True)
    texts = (arrays.tokenizer.decode(arrays.tokens[start:stop]) for start, stop in spans)
    return pa.array(texts, pa.large_string())


def _rows_to_score(
    corpus: pa.Table, run: Path, training: pa.ChunkedArray, n_bytes: int | None
) -> tuple[pa.Table, Excerpts, dict[str, int]]:
    """Return the text of `corpus` to score, as rows and as `Excerpts`, and its sizes.

    It is normalised and folded as the corpus of `run` was, and has no passage of the `training`
    text.
    """
    is_canonical = storage.header_of(corpus)["settings"]["normalize"]
    chunks = (normalized(run, chunk.to_pylist(), is_canonical) for chunk in corpus["text"].chunks)
    texts = pa.chunked_array(
        (pa.array(chunk, pa.large_string()) for chunk in chunks), pa.large_string()
    )
    spans, repeated_bytes = held_out.choose_from(texts, training, n_bytes)
    columns = {"id": corpus["id"], "text": texts, "group": undivided_groups(corpus)}
    rows = held_out.rows_of(pa.table(columns | {"split": pa.repeat(_SPLIT, len(corpus))}), spans)
    n_groups = len(columns["group"].take(spans[:, 0]).unique())
    n_scored = int((spans[:, 2] - spans[:, 1]).sum())
    sizes = {"bytes": n_scored, "groups": n_groups, "repeated_bytes": repeated_bytes}
    return rows, Excerpts.of(rows, pa.table(columns)), sizes


def _sums_of_runs(
    runs: Sequence[Path],
    rows: pa.Table,
    excerpts: Excerpts,
    segmenter: RunSegmenter,
    device: DeviceName,
) -> Iterator[pa.Table]:
    """Encode the `rows` once, and yield the sums by group of each of the runs of one tokenizer.

    Nothing is yielded if the tokenizer loses some of this text.
    """
    tokenizer = tokenizer_of(runs[0], segmenter)
    if not is_lossless_on(tokenizer, (text.as_py() for text in rows["text"])):
        settings = stored.read_run(runs[0])["settings"]
        warnings.warn(
            f"{settings['arm']} with {settings['vocab_size']:,} tokens drops or changes some of "
            "this corpus, so it has no bits per byte there",
            stacklevel=3,
        )
        return
    with tempfile.TemporaryDirectory() as scratch:
        with asking_for_the_segmenter(runs[0]):
            ids = None
            if "boundary" in tokenizer.markers:
                ids = excerpts.own_ids(tokenizer, tokenizer.encode_stream(excerpts.texts))
            arrays = TokenArrays.write(scratch, rows, tokenizer, encoded=ids)
        try:
            for run in runs:
                model = model_of(run, tokenizer, device)
                # Sums by group need no byte offsets.
                losses = held_out_losses(model, arrays, _SPLIT, window_of(run), is_lossless=False)
                yield _sums_by_group(run.name, losses, rows)
        finally:
            del arrays  # Windows removes no file that is mapped


def _sums_by_group(run: str, losses: pa.Table, rows: pa.Table) -> pa.Table:
    """Sum the `losses` of a run's tokens over the groups to which their `rows` belong."""
    owners, nats = losses["row"].to_numpy(), losses["loss"].to_numpy()
    bits = metrics.bits(nats.astype(np.float64))
    by_row = {
        "group": rows["group"],
        "bits": np.bincount(owners, bits, len(rows)),
        "n_bytes": pc.binary_length(rows["text"]),
        "n_tokens": np.bincount(owners, minlength=len(rows)),
    }
    scored = pa.table(by_row).filter(pc.equal(rows["split"], _SPLIT))
    names = scored.column_names[1:]
    sums = scored.group_by("group", False).aggregate([(name, "sum") for name in names])
    columns = [pa.repeat(run, len(sums)), sums["group"], *(sums[f"{n}_sum"] for n in names)]
    return pa.table(columns, stored.DOMAIN_SCHEMA)
