"""Run what a study still lacks, and write its results and its report."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

import gpt
from bpe_fast.progress import progress_bar
from bpe_fast.storage import StrPath
from experiments.arms import arms_of
from experiments.reporting.page import write_report
from experiments.running import launching, tokens
from experiments.running.collecting import collect
from experiments.running.launching import Job, Outcome
from experiments.running.plan import Run, first_runs, with_seeds
from experiments.running.sharing import lock
from experiments.running.source import Source
from experiments.stored import read_results, read_run
from experiments.study import Study
from gpt import compiling, processes

Launcher = Callable[[Sequence[Job]], Iterator[Outcome]]


def sweep(
    corpus: StrPath,
    output: StrPath,
    study: Study,
    *,
    workers: int | None = None,
    slurm: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> pa.Table:
    """Run a study, write its results, figures and report, and return the results. A run that fails
    has its reason in the column `error`, and is tried again the next time.

    Args:
        corpus: A corpus file. Tokenizers and models learn from its training split alone.
        output: The study's folder. Runs that it already holds are not repeated.
        workers: Runs at a time on this machine: by default one for each GPU, or one.
        slurm: Submit the runs as a job array, with these of submitit's `SlurmExecutor` options.
        progress: Show progress bars on a terminal.
    """
    folder, source = Path(output).resolve(), Source.of(corpus, study.held_out_bytes)
    with ExitStack() as stack:
        launcher = _launcher(workers, slurm, stack)
        # All tokenizers come first, so that a mistake in the grid shows before any long work.
        sizes = {
            arm.name: tokens.prepare(folder, source, arm, study.vocab_sizes, progress)
            for arm in arms_of(study.arms)
        }
        trials = list(first_runs(study, folder, source, sizes))
        errors: dict[Path, str] = {}
        compiled = _models_to_compile(trials, study.seeds, on_slurm=slurm is not None)
        finish = partial(_finish, launcher, compiled, errors, progress and processes.rank() == 0)
        chosen = trials
        if len(set(study.rate_factors)) > 1:
            finish(trials)
            chosen = processes.from_leader(_best_rates(trials))
        runs = with_seeds(chosen, study.seeds)
        finish(sorted(runs, key=lambda run: run.seed))
    if processes.rank():
        return processes.from_leader(None)
    with lock(folder, "results"):
        collect(study, runs, trials, errors)
        write_report(folder)
        return processes.from_leader(read_results(folder))


def _launcher(workers: int | None, slurm: Mapping[str, Any] | None, stack: ExitStack) -> Launcher:
    if sum([workers is not None, slurm is not None, processes.count() > 1]) > 1:
        raise ValueError("choose one of workers, slurm and torchrun")
    if workers is not None and workers < 1:
        raise ValueError("workers must be at least 1")
    if slurm is not None:
        return partial(launching.on_slurm, slurm)
    count = workers or torch.cuda.device_count()
    if count <= 1 or processes.count() > 1:
        return launching.here
    return stack.enter_context(closing(launching.Workers(count)))


def _models_to_compile(trials: Sequence[Run], seeds: int, on_slurm: bool) -> set[str] | None:
    """A model's runs share one compile. On Slurm each run is a process, and decides for itself."""
    if on_slurm:
        return None
    flops: dict[str, float] = defaultdict(float)
    for run in trials:
        flops[run.model] += (
            seeds * run.size(tokens.read_metrics(run.tokens)["bytes_per_token"]).flops
        )
    shapes, device = {run.model: run.preset.shape for run in trials}, gpt.default_device()
    return {
        model for model in flops if compiling.is_worthwhile(shapes[model], flops[model], device)
    }


def _finish(
    launcher: Launcher,
    compiled: set[str] | None,
    errors: dict[Path, str],
    progress: bool,
    runs: Sequence[Run],
) -> None:
    """Runs that another process is doing are passed over at first, and then waited for."""
    with progress_bar(progress, "Study", " runs", len(runs)) as bar:
        for waits in (False, True):
            missing = [run for run in runs if not run.folder.exists() and run.folder not in errors]
            missing = processes.from_leader(missing)
            bar.update(len(runs) - len(missing) - bar.n)
            shown = progress and launcher is launching.here
            jobs = [
                Job(run, None if compiled is None else run.model in compiled, waits, shown)
                for run in missing
            ]
            for run, error in launcher(jobs):
                if error:
                    errors[run.folder] = error
                bar.update(bool(error) or run.folder.exists())


def _best_rates(trials: Sequence[Run]) -> list[Run]:
    def loss(run: Run) -> float:
        return (
            read_run(run.folder)["result"]["validation_loss"] if run.folder.exists() else math.inf
        )

    by_setting = defaultdict(list)
    for run in trials:
        by_setting[run.setting].append(run)
    return [min(runs, key=loss) for runs in by_setting.values()]
