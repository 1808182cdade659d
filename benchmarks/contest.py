"""Time one contestant in a process of its own, so that it shares no cache, pool or memory."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

_LONG = 2  # seconds for a first run, beyond which there are fewer rounds


class Contestant:
    """`prepare` runs before each round and is not timed. `outcome` is what must agree."""

    is_slow = False  # then it runs just once, with no warm-up

    def prepare(self):
        pass

    def run(self):
        raise NotImplementedError

    def outcome(self, result):
        return result


class _Process:
    """The state of the contestant's process."""

    contestant = result = None

    @classmethod
    def start(cls, contestant, first_on_path):
        sys.path[:0] = first_on_path
        cls.contestant = contestant

    @classmethod
    def prepare(cls):
        cls.result = None
        cls.contestant.prepare()

    @classmethod
    def run(cls):
        cls.result = cls.contestant.run()

    @classmethod
    def finish(cls):
        status = Path("/proc/self/status")
        lines = status.read_text().splitlines() if status.exists() else []
        peak = next((int(line.split()[1]) / 1000 for line in lines if "VmHWM" in line), None)
        return cls.contestant.outcome(cls.result), peak


def _environment_of(name):
    if name != "tokenizers 1.x":
        return []
    if "TOKENIZERS_1" not in os.environ:
        pytest.skip("TOKENIZERS_1 does not name a folder with tokenizers 1.x")
    return [os.environ["TOKENIZERS_1"]]


def measure(benchmark, group, name, contestant):
    """Benchmark the contestant, and return its outcome."""
    benchmark.group, benchmark.name = group, name
    spawn, arguments = multiprocessing.get_context("spawn"), (contestant, _environment_of(name))
    with ProcessPoolExecutor(1, spawn, _Process.start, arguments) as process:

        def call(step):
            return process.submit(step).result()

        rounds = 1
        if not contestant.is_slow:
            call(_Process.prepare)
            began = time.perf_counter()
            call(_Process.run)  # which also imports, and loads kernels
            rounds = 3 if time.perf_counter() - began > _LONG else 5
        benchmark.pedantic(
            lambda: call(_Process.run), setup=lambda: call(_Process.prepare), rounds=rounds
        )
        outcome, peak = call(_Process.finish)
    benchmark.extra_info["peak_megabytes"] = peak
    return outcome
