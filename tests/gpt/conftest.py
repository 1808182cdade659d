import pytest
import torch

import gpt

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(params=[False, True], ids=["default", "classic"])
def model(request, device):
    """With random weights throughout, since a new model ignores its input."""
    model = gpt.GPT(gpt.Shape(2, 2, 16, classic=request.param), vocab_size=20, context=8)
    random = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4, generator=random)
    return model.to(device)


@pytest.fixture
def precision(monkeypatch):
    """Choose the training dtype. It is float32 until then, whatever the hardware."""

    def choose(dtype):
        monkeypatch.setattr("gpt.trainer.training_dtype", lambda device: dtype)

    choose(torch.float32)
    return choose
