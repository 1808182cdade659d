"""Carry out runs in this process, in worker processes, under `torchrun`, or on Slurm."""

import os
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import filelock
import loky
import submitit

from bpe_fast import storage
from data_prep.workers import worker_pool
from experiments.running.plan import Run
from experiments.running.run import train_and_store
from experiments.running.slurm import Queue
from experiments.stored import lock, traceback_file
from gpt import processes
from gpt.device import DeviceName, choose_device

Outcome = tuple[Run, str | None]  # a run, and the reason if it failed

_IDLE_SECONDS = 30  # after which a worker ends, and gives its memory back


@dataclass(frozen=True)
class Job(submitit.helpers.Checkpointable):
    """A callable that trains one run, unless the run is finished or another process has it.

    If Slurm requeues the job, training goes on from the run's checkpoint.

    Attributes:
        run: The run to train.
        device: The device to train on. None leaves the choice to the process that does the job.
        compiled: Whether to use `torch.compile`. None lets the run decide, which suits a run that
            has a process to itself.
        progress: Whether to show progress bars on a terminal.
    """

    run: Run
    device: DeviceName
    compiled: bool | None
    progress: bool = False

    def __call__(self) -> str | None:
        """Train the run, and return the reason if it failed, or else None.

        A run that is finished, or that another process has locked, is skipped and also gives None.
        """
        with ExitStack() as held:
            is_ours = processes.rank() == 0 and self._claim(held)
            try:
                if processes.from_leader(is_ours):
                    device = choose_device(self.device)
                    train_and_store(self.run, device, self.compiled, self.progress)
                    traceback_file(self.run.study_folder, self.run.folder.name).unlink(
                        missing_ok=True
                    )
            except Exception as error:
                # Only a diverging loss reaches all of torchrun's processes alike.
                if processes.count() > 1 and not isinstance(error, FloatingPointError):
                    raise
                return _record_failure(self.run, error)
        return None

    def _claim(self, held: ExitStack) -> bool:
        """Try to lock the run until `held` closes, and return whether this job is to train it.

        It is not to, if another process has the lock or the run is already finished.
        """
        try:
            claim = lock(self.run.study_folder, self.run.folder.name)
            held.enter_context(claim.acquire(blocking=False))
        except filelock.Timeout:
            return False
        return not self.run.folder.exists()


def here(jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Do the jobs one after another in this process, and yield the outcome of each.

    An outcome is a pair of the job's run and the reason why it failed, or None if it did not.
    """
    return ((job.run, job()) for job in jobs)


class Workers:
    """A pool of processes that do jobs, sharing this machine's GPUs or else its cores.

    A process is reused, so that it keeps what it has compiled. It is replaced if it dies or its run
    fails. `gpus` has the numbers of the CUDA GPUs that the `count` workers share, if any.
    """

    def __init__(self, count: int, gpus: Sequence[int]) -> None:
        self._count = count
        self._idle = [(each, self._start(each)) for each in worker_environments(count, gpus)]
        self._busy: dict[Future[str | None], tuple[Run, dict[str, str], Any]] = {}

    def __call__(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        """Hand the jobs to idle workers, and yield each outcome as soon as it is known.

        An outcome is a pair of the job's run and the reason why it failed, or None if it did not.
        """
        waiting = list(reversed(jobs))
        while waiting or self._busy:
            while waiting and self._idle:
                job, (environment, worker) = waiting.pop(), self._idle.pop()
                if self._count > 1:  # their bars would write over each other
                    job = replace(job, progress=False)
                if "CUDA_VISIBLE_DEVICES" in environment:  # the worker sees only its own GPU
                    job = replace(job, device="cuda")
                self._busy[worker.submit(job)] = job.run, environment, worker
            for future in wait(self._busy, return_when=FIRST_COMPLETED).done:
                run, environment, worker = self._busy.pop(future)
                death = future.exception()
                error = _record_failure(run, death) if death else future.result()
                if error:  # a CUDA error spoils a process for good
                    worker.shutdown(kill_workers=True)
                self._idle.append((environment, self._start(environment) if error else worker))
                yield run, error

    def close(self) -> None:
        """Shut all workers down, and kill any that are still busy."""
        for _, worker in self._idle:
            worker.shutdown()
        for _, _, worker in self._busy.values():
            worker.shutdown(kill_workers=True)

    @staticmethod
    def _start(environment: dict[str, str]) -> Any:
        return worker_pool(1, environment, _IDLE_SECONDS)


def worker_environments(count: int, gpus: Sequence[int]) -> list[dict[str, str]]:
    """Return the environment variables of each of `count` workers, which share out this machine.

    Each worker gets an equal number of threads and, in rotation, one of the `gpus`, which are
    numbered as this process sees them.
    """
    threads = {"OMP_NUM_THREADS": str(max(loky.cpu_count() // count, 1))}
    if not gpus:
        return [threads] * count
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [visible.split(",")[gpu].strip() if visible else str(gpu) for gpu in gpus]
    return [{**threads, "CUDA_VISIBLE_DEVICES": name} for name in islice(cycle(names), count)]


def on_slurm(queue: Queue, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Submit the jobs to Slurm, then wait for each in order and yield its outcome.

    An outcome is a pair of the job's run and the reason why it failed, or None if it did not. The
    jobs go on if this process ends.
    """
    for job, queued in zip(jobs, queue.submit(jobs), strict=True):
        death = queued.exception()
        yield job.run, _record_failure(job.run, death) if death else queued.result()


def _record_failure(run: Run, error: BaseException) -> str:
    """Store the error's traceback in the study's folder, and return its reason as one line."""
    with suppress(OSError):  # a full disk may be the very reason
        text = "".join(traceback.format_exception(error))
        storage.write_text(traceback_file(run.study_folder, run.folder.name), text)
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]
