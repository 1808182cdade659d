"""Time a benchmark's contestants, each in its own process so that none shares caches or memory.

The speed of a shared machine drifts by the minute, so the contestants of a `race` take turns.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

_STATUS = Path("/proc/self/status")
_WARM_BYTES = 1 << 29
_LONG = 2  # if the warm-up takes more seconds than this, there are fewer rounds


class Contestant:
    """One library's way to do a benchmark's job. It is pickled and sent to a new process.

    Attributes:
        is_slow: Whether to run it just once, with no warm-up.
    """

    is_slow = False

    def set_up(self):
        """Do what is needed only once, such as compiling. A race's contestants do it together."""

    def prepare(self):
        """Set up the next round. This is not timed."""
        pass

    def run(self):
        """Do the work that is timed, and return its result."""
        raise NotImplementedError

    def outcome(self, result):
        """Reduce the last round's result to the value that the benchmark checks for correctness."""
        return result


class _Child:
    """Holds the contestant and its last result inside the child process, between calls."""

    contestant = result = None

    @classmethod
    def enter(cls, contestant):
        cls.contestant, cls.result = contestant, None
        if contestant:
            contestant.set_up()

    @classmethod
    def prepare(cls):
        cls.result = None
        cls.contestant.prepare()

    @classmethod
    def prepare_in_a_race(cls):
        cls.prepare()
        # A virtual machine's host takes back pages that lie free for seconds, and returns them
        # slowly. That would count against whoever runs after a slow contestant.
        np.ones(_WARM_BYTES, np.uint8)

    @classmethod
    def run(cls):
        began = time.perf_counter()
        cls.result = cls.contestant.run()
        return time.perf_counter() - began

    @classmethod
    def outcome(cls):
        return cls.contestant.outcome(cls.result)


def megabytes(field):
    """Return a memory field of /proc/self/status, such as "VmRSS", in MB, or None off Linux."""
    lines = _STATUS.read_text().splitlines() if _STATUS.exists() else []
    return next((int(line.split()[1]) / 1000 for line in lines if field in line), None)


def _put_first_on_path(folders):
    sys.path[:0] = folders


def _new_process(name):
    """Start a process in which the contestant of this name finds its library."""
    if name == "tokenizers 1.x" and "TOKENIZERS_1" not in os.environ:
        pytest.skip("TOKENIZERS_1 does not name a folder with tokenizers 1.x")
    folders = [os.environ["TOKENIZERS_1"]] if name == "tokenizers 1.x" else []
    return ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), _put_first_on_path, [folders]
    )


_kept_process = cache(_new_process)  # starting one takes longer than most races


def _call(process, step, *arguments):
    return process.submit(step, *arguments).result()


def _seconds(process, prepare=_Child.prepare_in_a_race):
    _call(process, prepare)
    return _call(process, _Child.run)


def race(benchmark, group, contestants, rounds=5):
    """Time some contestants in turns, and return the outcome of each by its name.

    `benchmark` is pytest-benchmark's fixture, which tracks the first of `contestants`, a dictionary
    by name. The times of all go into its `extra_info`. Each has a warm-up unless it is slow.
    """
    processes = {name: _kept_process(name) for name in contestants}
    first, *others = contestants
    seconds = {name: [] for name in contestants}
    for entering in [processes[name].submit(_Child.enter, contestants[name]) for name in processes]:
        entering.result()
    for name, process in processes.items():
        if not contestants[name].is_slow:
            _seconds(process)

    def others_and_then_prepare():
        for name in others:
            if not (contestants[name].is_slow and seconds[name]):
                seconds[name].append(_seconds(processes[name]))
        _call(processes[first], _Child.prepare_in_a_race)

    def run_first():
        seconds[first].append(_call(processes[first], _Child.run))

    benchmark.group, benchmark.name = group, first
    benchmark.pedantic(run_first, setup=others_and_then_prepare, rounds=rounds)
    benchmark.extra_info["seconds"] = seconds
    outcomes = {name: _call(process, _Child.outcome) for name, process in processes.items()}
    for process in processes.values():
        _call(process, _Child.enter, None)
    return outcomes


def measure(benchmark, group, name, contestant):
    """Time one contestant in a new process, record its peak memory, and return its outcome.

    `benchmark` is pytest-benchmark's fixture. Contestants of one `group` are compared by `name`.
    """
    benchmark.group, benchmark.name = group, name
    with _new_process(name) as process:
        _call(process, _Child.enter, contestant)
        rounds = 1 if contestant.is_slow else 3 if _seconds(process, _Child.prepare) > _LONG else 5
        prepare, run = (partial(_call, process, step) for step in (_Child.prepare, _Child.run))
        benchmark.pedantic(run, setup=prepare, rounds=rounds)
        benchmark.extra_info["peak_megabytes"] = _call(process, megabytes, "VmHWM")
        return _call(process, _Child.outcome)
