"""Slurm's commands are replaced by shell scripts, and submitit is the real one."""

import os
import re
from dataclasses import replace

import pytest

import experiments
from bpe_fast import InputError
from experiments.cli import main
from experiments.running.slurm import Queue
from tests.experiments.small_study import STUDY
from tests.gpt.fake_gpus import install_gpus

ONE_STEP = experiments.Budget(1, "steps")
COMMANDS = {
    "srun": "",
    "sbatch": 'cat "$1" >> "$CLUSTER/scripts"; echo Submitted batch job $$',
    "sacct": 'cat "$CLUSTER/states"',
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, script in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("CLUSTER", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path


def submitted(cluster, options, count=1):
    jobs = Queue(cluster / "jobs", options, with_gpu=True).submit([int] * count)
    return jobs, (cluster / "scripts").read_text()


@pytest.fixture
def queued(cluster, corpus, monkeypatch):
    """Run `bpe-fast sweep` as far as its first job, and return that job and its script."""

    class Submitted(BaseException):
        pass

    def stop(job):
        raise Submitted(job.submission().function, (cluster / "scripts").read_text())

    def run(*options):
        with pytest.raises(Submitted) as stopped:
            main(["sweep", str(corpus), "--vocab-sizes=280", "-o", f"{cluster}/study", *options])
        return stopped.value.args

    monkeypatch.setattr("submitit.Job.exception", stop)
    return run


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({"setup": "module load cuda"}, "\nmodule load cuda\n", None),
        ({"setup": ["a b", "c"], "teardown": "d e"}, "\na b\nc\n.*\nd e$", None),
        ({"srun_args": "--cpu-bind none -J 'a b'"}, " --cpu-bind none -J 'a b' ", None),
        ({"use_srun": False}, None, "srun --"),
        ({"mem": 0, "signal_delay_s": 0}, "--mem=0\n.*USR2@0\n", None),
        ({"gpus_per_node": 0, "exclusive": False}, None, "--gpus|--exclusive"),
        ({"exclusive": "True"}, "--exclusive\n", None),
        ({"exclusive": "user", "account": "007"}, "--account=007\n.*--exclusive=user\n", None),
        ({"gres": "gpu:a100:1"}, "--gres=gpu:a100:1\n", "--gpus"),
    ],
)
def test_options_reach_the_script(cluster, options, present, absent):
    _, script = submitted(cluster, options)
    assert not present or re.search(present, script, re.DOTALL)
    assert not absent or not re.search(absent, script)


@pytest.mark.parametrize(("time", "minutes"), [("2:00:00", 120), ("1-0", 1440), (30, 30)])
def test_submitit_gets_the_minutes_with_which_it_requeues(cluster, time, minutes):
    (job,), script = submitted(cluster, {"time": time})
    assert job.submission()._timeout_min == minutes and f"--time={minutes}\n" in script


@pytest.mark.parametrize("options", [{"time": "2h"}, {"use_srun": "maybe"}, {"partion": "gpu"}])
def test_a_mistaken_option_is_named_before_any_work(cluster, corpus, options):
    with pytest.raises(InputError, match=min(options)):
        experiments.sweep(corpus, cluster / "study", STUDY, slurm=options)
    assert not (cluster / "study/tokens").exists()


def test_no_array_is_longer_than_slurm_allows(cluster):
    jobs, scripts = submitted(cluster, {}, count=1002)
    assert re.findall(r"--array=0-(\d+)", scripts) == ["999", "1"]
    assert len({job.job_id for job in jobs}) == 1002


def test_only_a_job_that_has_ended_is_done(cluster):
    states = {"SUSPENDED": False, "CONFIGURING": False, "REQUEUE_HOLD": False, "RUNNING": False}
    states |= {"CANCELLED by 7": True, "OUT_OF_MEMORY": True}
    jobs, _ = submitted(cluster, {}, count=len(states))
    rows = [f"{job.job_id}|{state}|node" for job, state in zip(jobs, states, strict=True)]
    (cluster / "states").write_text("\n".join(["JobID|State|NodeList", *rows]))
    assert [job.done() for job in jobs] == list(states.values())


def test_the_command_leaves_the_device_and_compiling_to_the_job(queued, monkeypatch):
    install_gpus(monkeypatch, 1, fault="the login node's driver is too old")
    options = ["setup=module load cuda", "setup=echo hi", "use-srun=false", "gpus_per_node=2"]
    job, script = queued(*(f"--slurm={option}" for option in options))
    assert (job.device, job.compiled) == (None, None) and "--gpus-per-node=2\n" in script
    assert "\nmodule load cuda\necho hi\n" in script and "srun --" not in script
    assert "driver is too old" in job()  # as it says on a node with such a driver
    assert replace(job, device="cpu", run=replace(job.run, budget=ONE_STEP))() is None


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_job_gets_the_device_that_was_named(queued, monkeypatch, device):
    install_gpus(monkeypatch, 0, fault="there is no driver")
    job, script = queued("--slurm=partition=p", "--device", device, "--no-compile")
    assert (job.device, job.compiled) == (device, False)
    assert ("--gpus-per-node=1" in script) == (device == "cuda")
