import re
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch

import gpt
from bpe_fast.errors import InputError
from gpt import compiling
from tests.gpt import small_run
from tests.gpt.conftest import needs_cuda
from tests.gpt.small_run import CYCLE, trained


def losses(log):
    return [(entry["step"], entry["loss"], entry["bytes_seen"]) for entry in log]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_it_learns_to_use_context(device, precision, dtype):
    precision(dtype)
    model, _ = trained(device, recipe={"steps": 80, "head_lr": 0.03, "repeat_decay": 0})
    assert gpt.token_losses(model, CYCLE)[1:].max() < 0.05
    sampled = islice(gpt.sample(model, [2, 0], temperature=0), 20)
    assert np.ravel(list(sampled)).tolist() == CYCLE[4:24].tolist()


def test_a_classic_model_learns_with_adamw(device):
    rates = dict.fromkeys(["matrix_lr", "embedding_lr", "head_lr"], 0.01)
    recipe = {"steps": 80, "optimizer": "adamw", "repeat_decay": 0, **rates}
    assert trained(device, gpt.Shape(1, 2, 32, classic=True), recipe)[1][-1]["loss"] < 0.1


def test_the_log(device):
    _, log = trained(device, validate=iter(range(99)).__next__)
    assert [entry["validation"] for entry in log] == list(range(13))
    assert (log[-1]["tokens_seen"], log[-1]["bytes_seen"]) == (24 * 7 * 8, 24 * 7 * 8 * 3)
    seconds = log[-1]["seconds"] - log[-2]["seconds"]
    assert log[-1]["tokens_per_second"] == pytest.approx(2 * 7 * 8 / seconds)
    assert log[-1]["flop_utilisation"] > 0


def test_weight_decay_grows_with_repeats():
    recipe = gpt.Recipe(1000, 8, matrix_lr=0.02, weight_decay=0.05)
    decays = [recipe.for_epochs(epochs).weight_decay for epochs in (0.5, 1, 11, 1e6)]
    assert decays == pytest.approx([0.05, 0.05, 0.55, 5.05])
    assert gpt.PRESETS["baseline"].recipe.for_epochs(11).weight_decay == 0.01


def test_a_seed_fixes_the_run():
    first, again, other = (losses(trained("cpu", seed=seed)[1]) for seed in (1, 1, 2))
    assert first == again != other


@needs_cuda
@pytest.mark.parametrize("accumulation", [1, 2])
def test_replayed_cuda_graphs_train_as_the_cpu_does(precision, accumulation):
    (on_gpu, log), (on_cpu, cpu_log) = (
        trained(device, recipe={"accumulation": accumulation}) for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(losses(log), losses(cpu_log), rtol=0, atol=2e-3)
    expected = gpt.token_losses(on_cpu, CYCLE)
    np.testing.assert_allclose(gpt.token_losses(on_gpu, CYCLE), expected, atol=0.01)


def test_a_killed_run_resumes_to_the_same_result(device, precision, tmp_path):
    line = [sys.executable, small_run.__file__, tmp_path, device.type, "13"]
    assert subprocess.run(line).returncode == 9
    shape, steps = gpt.Shape(1, 2, 32, dropout=0.1), []
    resumed, log = trained(device, shape, checkpoint=tmp_path / "checkpoint", on_step=steps.append)
    whole, whole_log = trained(device, shape)
    assert steps == list(range(13, 25))
    slack = 0 if device.type == "cpu" else 0.02
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=slack)
    np.testing.assert_allclose(losses(log), losses(whole_log), rtol=0, atol=slack)


def test_the_checkpoint_of_another_run_is_refused(tmp_path):
    trained("cpu", checkpoint=tmp_path / "c", checkpoint_seconds=0)
    with pytest.raises(InputError, match="another seed"):
        trained("cpu", checkpoint=tmp_path / "c", seed=1)


def test_two_processes_train_as_one(precision, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    line = [*torchrun, "--local-addr=127.0.0.1", small_run.__file__, tmp_path, "cpu"]
    subprocess.run(line, check=True, timeout=120)
    alone, _ = trained("cpu")
    first, second = (gpt.load_model(tmp_path / f"model{rank}", "cpu") for rank in (0, 1))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(first.state_dict(), alone.state_dict(), rtol=0, atol=2e-3)


def test_a_run_that_diverges_names_the_setting(device):
    with pytest.raises(FloatingPointError, match="lower the learning rates"):
        trained(device, recipe={"head_lr": 1e30})


def test_running_out_of_memory_names_the_setting(device, monkeypatch):
    monkeypatch.setattr("gpt.model.attend", lambda q, *_: q.new_empty(1 << 50))
    with pytest.raises(MemoryError, match=r"raise accumulation \(now 1\)"):
        trained(device)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed"),
        ({"recipe": {"betas": (0.9, 1.0)}}, "betas"),
        ({"recipe": {"weight_decay": -0.1}}, "weight_decay"),
    ],
)
def test_settings_that_numpy_or_torch_would_refuse_are_the_users_mistake(options, message):
    with pytest.raises(InputError, match=message):
        trained("cpu", **options)


@pytest.mark.parametrize("text", [0.01, 1, 4, 19])
def test_a_scaled_recipe_reads_that_much_text(text):
    recipe = gpt.Recipe(1000, 32, accumulation=12)
    scaled = recipe.scaled(text=text)
    assert scaled.steps * scaled.batch_size == pytest.approx(text * 32_000, abs=scaled.batch_size)
    assert np.sign(scaled.batch_size - 32) == np.sign(text - 1) and scaled.batch_size >= 12
    assert np.sign(recipe.head_lr - scaled.head_lr) == np.sign(text - 1)
    assert recipe.scaled(width=2).head_lr == recipe.head_lr / 2


@pytest.mark.parametrize("lack", ["g++", "Python.h"])
def test_without_its_tools_compiling_is_off_or_refused(monkeypatch, tmp_path, lack):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr("shutil.which", lambda name: None if name == lack else name)
    if lack == "Python.h":
        monkeypatch.setattr("sysconfig.get_path", lambda name: tmp_path)
    assert not compiling.is_worthwhile(gpt.Shape(2, 2, 128), 10**9, 1e12, torch.device("cpu"))
    with pytest.raises(InputError, match=f"compiling needs .*{re.escape(lack)}"):
        trained("cpu", compiled=True)


def test_a_gpu_compiles_for_many_launches_even_of_little_arithmetic(monkeypatch):
    monkeypatch.setattr("gpt.compiling.missing_tool", lambda device: None)
    shape, gpu = gpt.PRESETS["baseline"].shape, torch.device("cuda")
    assert compiling.is_worthwhile(shape, 20_000, 20_000, gpu)
    assert not compiling.is_worthwhile(shape, 100, 20_000, gpu)


def test_a_gpu_without_triton_does_not_compile(monkeypatch):
    if compiling.missing_tool(torch.device("cpu")):
        pytest.skip("torch cannot compile here")
    monkeypatch.setattr("gpt.compiling.find_spec", lambda name: None)
    assert "triton" in compiling.missing_tool(torch.device("cuda"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_scoring_between_steps_does_not_turn_dropout_off(precision, dtype):
    precision(dtype)
    shape, recipe = gpt.Shape(1, 2, 32, dropout=0.3), gpt.Recipe(24, 7)
    model = gpt.GPT(shape, vocab_size=5, context=8)
    log = gpt.train(
        model, small_run.WINDOWS, recipe, validate=lambda: gpt.token_losses(model, CYCLE).mean()
    )
    assert losses(log) == losses(trained("cpu", shape)[1])
