"""Submit work to Slurm through submitit, with options as people write them for `sbatch`."""

import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError
from submitit.slurm.slurm import SlurmInfoWatcher

from bpe_fast.errors import InputError

_MOST_REQUEUES = 50  # after time limits; those after preemption are not counted
_LONGEST_ARRAY = 1000  # by default, Slurm refuses an array of more than 1,001 jobs
_SECONDS_BETWEEN_QUERIES = 600  # at most; a job that leaves a result is noticed at once

_SWITCHES = ("exclusive", "stderr_to_stdout", "use_srun")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_COUNTS = ("gpus_per_node", "gpus_per_task", "cpus_per_task")  # of which sbatch may refuse 0
_FINAL_STATES = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "REVOKED",
    "TIMEOUT",
)


class Queue:
    """A Slurm cluster's queue, with the options that every job gets.

    Args:
        folder: Where the jobs' scripts, logs and results go.
        options: Those of submitit's `SlurmExecutor`. Any value may be given as text.
        with_gpu: Whether a job asks for a GPU if the options do not say.
    """

    def __init__(self, folder: Path, options: Mapping[str, Any], with_gpu: bool) -> None:
        chosen = _parameters(options, with_gpu)
        with _explaining_a_refusal():
            self._executor = submitit.SlurmExecutor(folder, _MOST_REQUEUES)
            self._executor.update_parameters(**chosen)
        self._watcher = _Watcher(_SECONDS_BETWEEN_QUERIES)

    def submit[T](self, functions: Sequence[Callable[[], T]]) -> list[submitit.Job[T]]:
        """Submit a job for each function, in as few job arrays as possible, and return the jobs."""
        jobs: list[submitit.Job[T]] = []
        with _explaining_a_refusal():
            for first in range(0, len(functions), _LONGEST_ARRAY):
                jobs += self._executor.submit_array(functions[first : first + _LONGEST_ARRAY])
        for job in jobs:
            job.watcher = self._watcher
            self._watcher.register_job(job.job_id)
        return jobs


class _Watcher(SlurmInfoWatcher):
    """Asks Slurm which jobs have ended. submitit's own takes a suspended job for an ended one."""

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode).upper().startswith(_FINAL_STATES)  # "CANCELLED by 7"


@contextmanager
def _explaining_a_refusal() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, FailedJobError) as error:
        raise InputError(f"cannot submit to Slurm: {error}") from error


def _parameters(options: Mapping[str, Any], with_gpu: bool) -> dict[str, Any]:
    """Return the user's options and the defaults, each in the type that submitit needs."""
    given = {name: _typed(name, value) for name, value in options.items() if value is not None}
    defaults: dict[str, Any] = {"time": 240, "job_name": "bpe-fast"}
    # Slurm refuses a job that asks for one resource in two ways.
    if with_gpu and "gpus_per_task" not in given and "gpu" not in str(given.get("gres")):
        defaults["gpus_per_node"] = 1
    if "cpus_per_gpu" not in given:
        defaults["cpus_per_task"] = 4
    # submitit writes these out as they are, and sbatch knows no --exclusive=False.
    unwanted = [name for name in (*_COUNTS, "exclusive") if given.get(name) == 0]
    return {name: value for name, value in (defaults | given).items() if name not in unwanted}


def _typed(name: str, value: Any) -> Any:
    """Return an option's value, which may be text, in the type that submitit needs."""
    if name == "time":  # with which submitit calculates when it requeues a job
        return _minutes(str(value).strip())
    if not isinstance(value, str):
        return value
    if name in ("setup", "teardown"):
        return value.splitlines()
    if name == "srun_args":
        with _explaining_a_refusal():
            return shlex.split(value)
    if name in _SWITCHES and value.lower() in _TRUTHS:
        return _TRUTHS[value.lower()]
    if name in _SWITCHES and name != "exclusive":  # which also takes words, such as "user"
        raise InputError(f"Slurm's option {name} is true or false, not {value!r}")
    return int(value) if re.fullmatch(r"0|[1-9][0-9]*", value) else value


def _minutes(time: str) -> int:
    """Return a time limit in any of `sbatch`'s formats as whole minutes. 0 stands for no limit.

    >>> [_minutes(time) for time in ("90", "90:30", "2:00:00", "1-12", "1-0:30", "unlimited")]
    [90, 91, 120, 2160, 1470, 0]
    """
    if time.lower() in ("infinite", "unlimited"):
        return 0
    if re.fullmatch(r"\d+\.\d+", time):
        return math.ceil(float(time))
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", time):
        raise InputError(
            f"Slurm's time is minutes, hours:minutes:seconds or days-hours, not {time!r}"
        )
    days, _, clock = time.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)  # in seconds
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(days or 0) * 24 * 60 + math.ceil(seconds / 60)
