import pytest
import torch

import gpt

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def model(device):
    """With random weights throughout, since a new model ignores its input."""
    model = gpt.GPT(gpt.Shape(layers=2, heads=2, width=16), vocab_size=20, context=8)
    random = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4, generator=random)
    return model.to(device)
