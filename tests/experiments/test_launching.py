import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import Future
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest

import experiments
import gpt
import gpt.weights
from experiments import Budget, Study
from experiments.cli import main
from experiments.running import launching
from experiments.stored import read_results
from tests.experiments import small_study
from tests.experiments.small_study import PRESET, STUDY
from tests.gpt.fake_gpus import install_gpus

pytestmark = pytest.mark.skipif(
    gpt.default_device().type != "cpu", reason="only a CPU repeats itself exactly"
)


@pytest.fixture(scope="module")
def expected(corpus, tmp_path_factory):
    return experiments.sweep(corpus, tmp_path_factory.mktemp("alone"), STUDY)[
        "test_bpb"
    ].to_pylist()


def start(corpus, folder, stdin=subprocess.DEVNULL):
    line = [sys.executable, small_study.__file__, corpus, folder]
    return subprocess.Popen(line, stdin=stdin, stdout=subprocess.PIPE, text=True)


def test_a_sweep_killed_at_random_moments_ends_with_the_same_results(corpus, tmp_path, expected):
    chance = random.Random(0)
    for most_lines in (6, 20, 20):  # the first dies among the tokenizers
        with start(corpus, tmp_path, subprocess.PIPE) as process:
            list(islice(process.stdout, chance.randint(most_lines // 2, most_lines)))
            time.sleep(chance.uniform(0, 0.01))
            process.kill()
        assert process.returncode
    assert experiments.sweep(corpus, tmp_path, STUDY)["test_bpb"].to_pylist() == expected


def test_two_sweeps_at_once_share_the_runs(corpus, tmp_path, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with start(corpus, tmp_path) as first, start(corpus, tmp_path) as second:
        lines = (first.stdout.read() + second.stdout.read()).split()
    assert (first.returncode, second.returncode, lines.count("train")) == (0, 0, 4)
    assert read_results(tmp_path)["test_bpb"].to_pylist() == pytest.approx(expected, rel=1e-3)


class Deadly(gpt.Shape):
    """It kills the worker that builds it, as running out of memory may."""

    def __getattribute__(self, name):
        if name == "classic" and sys._getframe(1).f_code.co_name == "__init__":
            os._exit(9)
        return super().__getattribute__(name)


def test_workers_share_the_runs_and_a_dead_one_is_replaced(corpus, tmp_path, expected):
    models = {"deadly": replace(PRESET, shape=Deadly(1, 2, 16)), "m": PRESET}
    study = replace(STUDY, vocab_sizes=[280], seeds=1, models=models)
    dead, alive = experiments.sweep(corpus, tmp_path, study, workers=2).to_pylist()
    assert "TerminatedWorkerError" in dead["error"]
    assert alive["test_bpb"] == pytest.approx(expected[0], rel=1e-3)


@pytest.mark.parametrize(
    ("device", "workers", "gpus"),
    [
        (None, None, ["3", "5"]),
        ("cuda", 3, ["3", "3", "5"]),
        ("cuda:1", 8, ["5"] * 8),
        ("cpu", 2, ["all", "all"]),
    ],
)
def test_workers_take_the_chosen_gpus_in_turn(corpus, tmp_path, monkeypatch, device, workers, gpus):
    install_gpus(monkeypatch, 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    given = []

    def pool(count, environment, timeout):
        def submit(job):
            given.append((environment.get("CUDA_VISIBLE_DEVICES", "all"), job.device))
            (future := Future()).set_result("not trained")
            return future

        return SimpleNamespace(submit=submit, shutdown=lambda **_: None)

    monkeypatch.setattr(launching, "worker_pool", pool)
    monkeypatch.setattr("experiments.running.sweeping.write_report", lambda folder: None)
    study = replace(STUDY, vocab_sizes=[280], seeds=len(gpus))
    experiments.sweep(corpus, tmp_path, study, device=device, workers=workers)
    assert sorted(given) == [(gpu, "cpu" if device == "cpu" else "cuda") for gpu in gpus]


def test_an_unusable_gpu_stops_a_sweep_at_once_unless_the_cpu_is_chosen(
    corpus, tmp_path, monkeypatch
):
    install_gpus(monkeypatch, 1, fault="the driver is too old")
    study = replace(STUDY, vocab_sizes=[280], seeds=1, budget=Budget(1, "steps"))
    for function in (experiments.sweep, experiments.dry_run):
        with pytest.raises(ValueError, match="driver is too old"):
            function(corpus, tmp_path, study)
    assert not list(tmp_path.iterdir())
    assert len(experiments.dry_run(corpus, tmp_path, study, device="cpu")) == 1
    (row,) = experiments.sweep(corpus, tmp_path, study, device="cpu").to_pylist()
    run = tmp_path / "runs" / row["run"]
    assert "CPU" in row["device"]
    assert len(experiments.generate_batch(run, samples=2, tokens=1, device="cpu")) == 2
    with pytest.raises(SystemExit) as exit:
        main(["generate", str(run), "--tokens=1", "--device=cpu"])
    assert not exit.value.code


def test_a_study_may_decide_on_compiling_which_makes_no_new_run(corpus, tmp_path, monkeypatch):
    asked, train = [], gpt.train

    def uncompiled(*arguments, compiled, **options):
        asked.append(compiled)
        return train(*arguments, compiled=False, **options)

    monkeypatch.setattr("gpt.train", uncompiled)
    monkeypatch.setattr("experiments.running.sweeping.write_report", lambda folder: None)
    for seeds, (compiled, pays) in enumerate([(True, False), (False, True), (None, True)], 1):
        monkeypatch.setattr("gpt.compiling.is_worthwhile", lambda *_, pays=pays, **__: pays)
        study = replace(STUDY, vocab_sizes=[280], seeds=seeds, compiled=compiled)
        experiments.sweep(corpus, tmp_path, replace(study, budget=Budget(1, "steps")))
    assert asked == [True, False, True]


def test_a_sweep_under_torchrun_equals_one_process(corpus, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    line = ["-m", "experiments", "sweep", corpus, "--vocab-sizes=300", "--steps=4", "-o", tmp_path]
    line += ["--device=cpu"]
    printed = subprocess.check_output([*torchrun, "--local-addr=127.0.0.1", *line])
    (together,) = read_results(tmp_path).to_pylist()
    study = Study([300], budget=Budget(4, "steps"))
    (alone,) = experiments.sweep(corpus, tmp_path / "alone", study).to_pylist()
    assert printed.count(b"Report:") == 1 and together["device"].startswith("2 × ")
    assert together["test_bpb"] == pytest.approx(alone["test_bpb"], rel=1e-3)


@pytest.mark.skipif(shutil.which("srun") is not None, reason="Slurm is here")
def test_no_slurm_is_a_clear_error(corpus, tmp_path):
    with pytest.raises(ValueError, match="cannot submit to Slurm"):
        experiments.sweep(corpus, tmp_path, STUDY, slurm={})


@pytest.mark.skipif("BPE_FAST_SLURM" not in os.environ, reason="BPE_FAST_SLURM names no partition")
def test_slurm_requeues_a_run_which_then_resumes(corpus, tmp_path):
    """It takes some minutes: the run must outlast a checkpoint, and Slurm holds a requeued job."""
    options = [f"partition={os.environ['BPE_FAST_SLURM']}", "gpus_per_node=0", "cpus_per_task=1"]
    line = ["sweep", corpus, "--vocab-sizes=300", "--steps=400", "-o", tmp_path]
    line += [f"--slurm={option}" for option in options]
    with subprocess.Popen([sys.executable, "-m", "experiments", *line]) as process:
        while not (saved := list(tmp_path.glob("work/*/checkpoint.safetensors"))):
            assert process.poll() is None
            time.sleep(0.2)
        before = gpt.weights.read_tensors(saved[0], "checkpoint")[1]["log"]
        (log,) = Path(tmp_path, "slurm").glob("*_log.out")
        subprocess.run(["scancel", "--signal=USR2", log.name.partition("_")[0]], check=True)
    assert process.returncode == 0 and "Requeued job" in log.read_text()
    curve = read_results(tmp_path, "curves")
    assert curve["seconds"].to_pylist()[: len(before)] == [entry["seconds"] for entry in before]
    assert curve["step"][-1].as_py() == 400
