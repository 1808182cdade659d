import pytest
import torch

import gpt
from bpe_fast import InputError
from gpt.device import choose_device, clock, device_name, training_dtype
from tests.gpt.fake_gpus import CUDA_13, install_gpus


@pytest.fixture
def gpus(monkeypatch):
    return lambda *arguments, **options: install_gpus(monkeypatch, *arguments, **options)


def test_a_driver_that_is_too_old_stops_all_but_the_cpu(gpus):
    gpus(1, fault="The NVIDIA driver on your system is too old (found version 12040)")
    with pytest.raises(InputError, match=r"too old.*update the driver.*--device cpu"):
        gpt.default_device()
    assert choose_device("cpu") == torch.device("cpu")


@pytest.mark.parametrize(
    ("capability", "targets", "remedy"),
    [
        ((7, 0), CUDA_13, "an older CUDA"),
        ((12, 0), ["sm_70", "sm_90a"], "a newer CUDA"),
        ((8, 9), CUDA_13, None),
        ((13, 0), CUDA_13, None),
        ((9, 4), ["gfx90a", "gfx942"], None),
    ],
)
def test_a_gpu_needs_kernels(gpus, capability, targets, remedy):
    gpus(1, capability, targets)
    if remedy:
        with pytest.raises(InputError, match=f"no kernels.*{remedy}"):
            gpt.default_device()
    else:
        assert gpt.default_device() == torch.device("cuda:0")


def test_a_slurm_job_that_holds_a_gpu_does_not_train_on_the_cpu(gpus, monkeypatch):
    gpus(0)
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: False)
    assert gpt.default_device().type == "cpu"
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    with pytest.raises(InputError, match="built without CUDA"):
        gpt.default_device()
    for hidden in ("", "-1", "NoDevFiles"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
        assert gpt.default_device().type == "cpu"


def test_each_process_of_torchrun_takes_its_own_gpu(gpus, monkeypatch):
    gpus(2)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert choose_device("cuda") == gpt.default_device() == torch.device("cuda:1")
    with pytest.raises(InputError, match="give cuda, not cuda:0"):
        choose_device("cuda:0")
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(InputError, match="only 2 GPU"):
        gpt.default_device()


@pytest.mark.parametrize("name", ["gpu", "", "cuda:x", "cuda:01", "cuda:2", "mps"])
def test_a_device_that_is_not_there_is_refused(gpus, name):
    gpus(2)
    with pytest.raises(InputError):
        choose_device(name)


def test_apples_gpu(gpus, monkeypatch):
    gpus(0)
    mps, waited = torch.device("mps"), []
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    monkeypatch.setattr("torch.backends.mps.get_name", lambda: "Apple M4")
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda: mps)
    monkeypatch.setattr("torch.accelerator.synchronize", waited.append)
    for kind in ("cpu", "mps", "meta"):
        clock(torch.device(kind))
    assert waited == [mps] and gpt.default_device() == mps
    assert (training_dtype(mps), device_name(mps)) == (torch.float32, "Apple M4 GPU")
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert gpt.default_device().type == "cpu"
