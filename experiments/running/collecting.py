"""Gather a study's runs into the few small files from which its report is drawn."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

import data_prep
from bpe_fast import storage
from bpe_fast.parallel import thread_count
from experiments import stored
from experiments.held_out import HELD_OUT, sample_of
from experiments.metrics import FinishedRun, Metrics, RunMetric, described, measure_run
from experiments.running import ppmd, tokens
from experiments.running.plan import Run
from experiments.running.words import HeldOutWords
from experiments.study import Study
from experiments.tokenization.showing import show

_PASSAGE_BYTES = 200
_MOST_THREADS = 8  # each of which holds one run's losses


def collect(
    study: Study,
    runs: Sequence[Run],
    trials: Sequence[Run],
    errors: Mapping[Path, str],
    own_values: Mapping[Path, Mapping[str, Any]],
) -> None:
    """Write the Parquet tables and examples.json in a study's folder, from its runs' folders.

    `runs` are the runs to report, and `trials` those among which learning rates were chosen.
    `errors` has the reason for each run that failed, by the run's folder. `own_values` has the
    values of the study's own metrics of tokenizers, by the folder of token arrays.
    """
    own = study.own_metrics()
    folder, documents = runs[0].study_folder, runs[0].source.documents()
    held_out = {split: data_prep.split_of(documents, split) for split in HELD_OUT}
    sizes = {
        split: tokens.sizes_of_text(scored["text"], split)
        | {"groups": len(scored["group"].unique())}
        | {"repeated_bytes": runs[0].source.scored[split].repeated_bytes}
        for split, scored in held_out.items()
    }
    by_folder = {run.folder: run for run in [*runs, *trials]}
    finished = [run for run in runs if run.folder.exists()]
    ranked = [run for run in finished if tokens.read_measured(run.tokens).metrics["lossless"]]
    arms = {run.arm.name: run.arm for run in runs}.values()
    assume_latin = any("latin" in str(arm.options.get("pretokenizer")) for arm in arms)
    sources = {run.source for run in runs}
    words = {source: HeldOutWords(source.documents(), assume_latin) for source in sources}
    corpus = storage.header_of(documents)
    with ThreadPoolExecutor(min(thread_count(None), _MOST_THREADS)) as threads:
        rows = dict(
            zip(by_folder, threads.map(partial(_row, errors), by_folder.values()), strict=True)
        )
        parts = list(
            threads.map(lambda run: words[run.source].parts(_table_of(run, "losses")), ranked)
        )
    yardsticks = {source: ppmd.stored_bits_per_byte(folder, source) for source in sources}
    for path, run in by_folder.items():  # in one thread, which any function of a user's can bear
        rows[path] |= {stored.PPMD: yardsticks[run.source], **own_values[run.tokens]}
        rows[path] |= _own_run_values(run, rows[path], own)
    budgets = [budget and asdict(budget) for budget in study.budgets]
    stored.write_study(
        folder,
        header={
            "corpus_name": runs[0].source.path.name,
            "corpus": {key: corpus[key] for key in ("content_hash", "settings")},
            "presets": {name: asdict(preset) for name, preset in study.presets.items()},
            "budget": budgets if budgets[1:] else budgets[0],
            "mixture": runs[0].source.mixture,
            "rate_factors": sorted({run.rate_factor for run in trials}),
            "ready_made": [arm.name for arm in arms if arm.source],
            "runs": stored.folder_name("finished", [run.folder.name for run in finished]),
            "has_excerpts": study.held_out_bytes is not None,
            "held_out": sizes,
            "metrics": described(own),
        },
        results=stored.results_table([rows[run.folder] for run in runs], described(own)),
        trials=stored.results_table([rows[run.folder] for run in trials], described(own)),
        parts=_of_runs({run.folder: table for run, table in zip(ranked, parts, strict=True)}),
        curves=_of_runs({run.folder: _table_of(run, "log") for run in finished}),
        examples=_examples(held_out["validation"], [run for run in finished if run.seed == 0]),
    )


def _row(errors: Mapping[Path, str], run: Run) -> dict[str, Any]:
    """Return a run's row of results.parquet, which for a failed run has the reason in `error`.

    The run's metrics are computed anew from its files, so a metric added since it ran is there too.

    `errors` has the reason for each run that failed, by the run's folder.
    """
    measured = tokens.read_measured(run.tokens)
    row = {**run.identity, **measured.metrics, "run": run.folder.name, "error": None}
    if not run.folder.exists():
        return {**row, "error": errors.get(run.folder, "it did not finish")}
    header = stored.read_run(run.folder)
    recorded = measured.metrics | header["result"] | header["versions"]
    return row | measure_run(_finished(run, recorded))


def _own_run_values(run: Run, row: Mapping[str, Any], own: Metrics) -> dict[str, Any]:
    """Compute a study's `own` metrics of runs, which may read all that the run's `row` has."""
    is_wanted = not row["error"] and any(isinstance(metric, RunMetric) for metric in own)
    return measure_run(_finished(run, row), own) if is_wanted else {}


def _finished(run: Run, recorded: Mapping[str, Any]) -> FinishedRun:
    sizes = tokens.read_measured(run.tokens).sizes
    return FinishedRun(recorded, sizes, _table_of(run, "log"), _table_of(run, "losses"))


def _table_of(run: Run, name: str) -> pa.Table:
    return stored.read_table(run.folder / f"{name}.parquet")


def _of_runs(tables: Mapping[Path, pa.Table]) -> pa.Table:
    """Concatenate one table for each run folder, adding a `run` column with the folder's name."""
    named = [t.add_column(0, "run", pa.repeat(run.name, len(t))) for run, t in tables.items()]
    return pa.concat_tables(named) if named else pa.table({"run": pa.array([], pa.string())})


def _examples(validation: pa.Table, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Return an entry of examples.json for each run, to show what its tokenizer and model do.

    An entry has the run's `identity`, the `tokens` (as strings) of one short passage of the
    validation documents, and a `sample` of text that the model generated.
    """
    passage = sample_of(validation, _PASSAGE_BYTES)
    examples = []
    for run in runs:
        (cuts,) = show([run.folder / "tokenizer.json"], passage).rows.values()
        sample = stored.read_run(run.folder)["sample"]
        examples.append({**run.identity, "tokens": [text for _, text in cuts], "sample": sample})
    return examples
