"""Do the runs that a study's folder still lacks, and write its results and its report."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from bpe_fast.errors import InputError
from bpe_fast.parallel import progress_bar
from bpe_fast.storage import StrPath
from experiments.reporting.page import write_report
from experiments.running import launching, tokens
from experiments.running.collecting import collect
from experiments.running.launching import Job, Outcome
from experiments.running.plan import Run, by_setting, first_runs, with_seeds
from experiments.running.slurm import Queue
from experiments.running.source import Source
from experiments.stored import Condition, check_study_folder, lock, read_results, read_run, wait_for
from experiments.study import Study
from experiments.tokenization.arms import arms_of
from experiments.tokenization.lossy import warn_of_lossy_arms
from gpt import compiling, processes
from gpt.device import DeviceName, choose_device, parse_device

Launcher = Callable[[Sequence[Job]], Iterator[Outcome]]
JobMaker = Callable[[Sequence[Run]], list[Job]]


def sweep(
    corpus: StrPath,
    output: StrPath,
    study: Study,
    *,
    device: DeviceName = None,
    workers: int | None = None,
    slurm: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> pa.Table:
    """Run a study: train and score a GPT for each setting and seed, and write the report.

    Args:
        corpus: A corpus file. Tokenizers and models learn from its training split alone.
        output: The study's folder. Runs that it already holds are not repeated.
        study: What to compare.
        device: Where to train: "cpu", "cuda" for all CUDA GPUs, one of them such as "cuda:1", or
            "mps" for Apple's GPU. By default it is a GPU, if the machine that does a run has one.
        workers: How many other processes do the runs. By default there is one for each CUDA GPU,
            and without one this process does them.
        slurm: Submit the runs as a Slurm job array, with these options of submitit's
            `SlurmExecutor`.
        progress: Whether to show progress bars on a terminal.

    Returns:
        The results, with a row for each run. A run that failed has the reason in the column `error`
        and its traceback in the folder `failures/`, and is tried again the next time.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> experiments.sweep("corpus.arrow", "study", study)["vocab_size"].to_pylist()
        [300]
    """
    folder, source = Path(output).resolve(), Source.of(corpus, study)
    check_study_folder(folder)
    with ExitStack() as stack:
        if sum([workers is not None, slurm is not None, processes.count() > 1]) > 1:
            raise InputError("choose one of workers, slurm and torchrun")
        launcher, jobs_of = (
            _on_this_machine(device, study.compiled, workers, stack)
            if slurm is None
            else _on_slurm(device, study.compiled, slurm, folder)
        )
        arms = arms_of(study.arms)
        if processes.rank() == 0:
            warn_of_lossy_arms(arms, source.documents())
        # Tokenizers and their metrics come first, so that a mistake shows before any long work.
        trials, measured = list[Run](), dict[Path, dict[str, Any]]()
        for text in source.capped(study):
            sizes = {
                arm.name: tokens.prepare(folder, text, arm, study.vocab_sizes, progress)
                for arm in arms
            }
            trials += (own := list(first_runs(study, folder, text, sizes)))
            measured |= tokens.measure_own({run.tokens for run in own}, text, study.own_metrics())
        errors: dict[Path, str] = {}
        finish = partial(_finish, launcher, jobs_of, errors, progress and processes.rank() == 0)
        chosen = trials
        if len(set(study.rate_factors)) > 1:
            finish(trials)
            chosen = processes.from_leader(_best_rates(trials))
        runs = with_seeds(chosen, study.seeds)
        finish(sorted(runs, key=lambda run: run.seed))
    if processes.rank():
        return processes.from_leader(None)
    with lock(folder, "results"):
        collect(study, runs, trials, errors, measured)
        write_report(folder)
        return processes.from_leader(read_results(folder))


def _on_this_machine(
    name: DeviceName, compiled: bool | None, workers: int | None, stack: ExitStack
) -> tuple[Launcher, JobMaker]:
    """Return a function that does jobs on the device `name`, and one that makes jobs of runs.

    The first uses `workers` processes (by default one for each CUDA GPU), which end when `stack`
    closes. With no workers, or under `torchrun`, it does the jobs in this process.
    """
    device = choose_device(name)
    processes.join(device)

    def jobs_of(runs: Sequence[Run]) -> list[Job]:
        if compiled is not None:
            return [Job(run, name, compiled) for run in runs]
        conditions = _conditions_to_compile(runs, device)
        return [Job(run, name, run.setting.condition in conditions) for run in runs]

    gpus: Sequence[int] = []
    if device.type == "cuda":
        is_one = name is not None and parse_device(name).index is not None
        gpus = [device.index] if is_one else range(torch.cuda.device_count())
    count = len(gpus) if workers is None else workers
    if count < 0:
        raise InputError("workers must be 0 or more")
    if not count or processes.count() > 1:
        return launching.here, jobs_of
    return stack.enter_context(closing(launching.Workers(count, gpus))), jobs_of


def _on_slurm(
    name: DeviceName, compiled: bool | None, options: Mapping[str, Any], folder: Path
) -> tuple[Launcher, JobMaker]:
    """Return a function that does jobs on Slurm, and one that makes jobs of runs.

    This machine's hardware decides nothing: each job looks for the device `name` on its own node.
    """
    with_gpu = name is None or parse_device(name).type == "cuda"
    launcher = partial(launching.on_slurm, Queue(folder / "slurm", options, with_gpu))
    return launcher, lambda runs: [Job(run, name, compiled) for run in runs]


def _finish(
    launcher: Launcher,
    jobs_of: JobMaker,
    errors: dict[Path, str],
    progress: bool,
    runs: Sequence[Run],
) -> None:
    """Launch the unfinished runs, and return when each has either finished or failed.

    The reason for each failure is added to `errors` under the run's folder, and a run that is
    already there is not tried again. Runs that another process is doing are passed over at first,
    and then waited for.
    """

    def missing() -> list[Run]:
        return [run for run in runs if not run.folder.exists() and run.folder not in errors]

    with progress_bar(progress, "Study", " runs", len(runs)) as bar:
        while to_do := processes.from_leader(missing()):
            bar.update(len(runs) - len(to_do) - bar.n)
            for run, error in launcher([replace(job, progress=progress) for job in jobs_of(to_do)]):
                if error:
                    errors[run.folder] = error
                bar.update(bool(error) or run.folder.exists())
            if processes.rank() == 0:
                wait_for([lock(run.study_folder, run.folder.name) for run in missing()])


def _conditions_to_compile(runs: Sequence[Run], device: torch.device) -> set[Condition]:
    """Return the conditions whose runs together are long enough to repay compiling."""
    sizes = defaultdict(list)
    for run in runs:
        size = run.size(tokens.read_measured(run.tokens).metrics["bytes_per_token"])
        sizes[run.setting.condition, run.preset.shape].append(size)
    return {
        condition
        for (condition, shape), own in sizes.items()
        if compiling.is_worthwhile(
            shape, sum(s.recipe.steps for s in own), sum(s.tokens for s in own), device
        )
    }


def _best_rates(trials: Sequence[Run]) -> list[Run]:
    """Return, for each setting, the one of its `trials` with the lowest validation loss.

    A setting's trials are runs that differ only in their learning rate. If none of them has
    finished, the first is returned.
    """

    def loss(run: Run) -> float:
        return (
            read_run(run.folder)["result"]["validation_loss"] if run.folder.exists() else math.inf
        )

    return [min(runs, key=loss) for runs in by_setting(trials).values()]
