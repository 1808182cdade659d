"""What a GPU would run, run on the `meta` device, whose tensors have shapes but no values."""

from importlib import import_module
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gpt
from gpt.trainer import Trainer

aten = torch.ops.aten
READS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}
ALLOCATIONS = {aten.empty, aten.empty_like, aten.new_empty, aten._unsafe_view}
BATCH = np.random.default_rng(0).integers(50, size=(4, 9))


class AsOnAGpu(TorchDispatchMode):
    """Refuses an operation on tensors of two devices, and counts what costs a GPU time."""

    def __init__(self):
        super().__init__()
        self.launches = self.uploads = self.waits = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, kind = kwargs or {}, operation.overloadpacket
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if len({tensor.device for tensor in tensors}) > 1:
            raise RuntimeError(f"{operation} mixes devices")
        is_on_device = any(tensor.is_meta for tensor in tensors)
        target = kwargs.get("device") or (args[1] if kind == aten.to else None)
        if is_on_device and (kind in READS or target == torch.device("cpu")):
            self.waits += 1
            return 0 if kind in READS else torch.zeros_like(args[0], device="cpu")
        self.uploads += bool(tensors) and not is_on_device and target == torch.device("meta")
        self.launches += is_on_device and not operation.is_view and kind not in ALLOCATIONS
        if operation.name().startswith(("aten::_amp_", "aten::_fused_")):  # no meta kernels
            return args[0] if kind == aten._amp_update_scale_ else None
        return operation(*args, **kwargs)


@pytest.fixture(params=[False, True], ids=["default", "classic"])
def model(request, monkeypatch):
    adam = import_module("torch.optim.adam")  # which torch.optim hides
    monkeypatch.setattr(adam, "_device_dtype_check_for_fused", lambda weight: None)
    return gpt.GPT(gpt.Shape(2, 2, 16, 0.1, request.param), 50, context=8).to("meta")


def counted_step(model, **recipe):
    trainer = Trainer(model, gpt.Recipe(9, 4, **recipe), np.ones((4, 8), bool), compiled=False)
    for step in range(2):  # the first also makes the optimizers' state
        with AsOnAGpu() as counts:
            trainer.step(BATCH, step)
    return counts


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_step_sends_its_batch_and_never_waits(model, precision, dtype, optimizer):
    precision(dtype)
    counts = counted_step(model, optimizer=optimizer, accumulation=2)
    assert (counts.uploads, counts.waits) == (1, 0)


def test_a_step_has_no_more_launches_than_it_needs(model, precision):
    precision(torch.bfloat16)  # on meta, attention and the norms are several calls each
    assert 100 < counted_step(model).launches <= (320 if model.shape.classic else 490)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_scoring_waits_once(model, monkeypatch, dtype):
    monkeypatch.setattr("gpt.evaluation._NUMBERS_AT_ONCE_ON_A_GPU", 1000)
    with AsOnAGpu() as counts:
        assert len(gpt.token_losses(model, np.arange(50), dtype=dtype)) == 49
    assert counts.waits == 1 < counts.uploads


def test_sampling_waits_once_a_token(model):
    with AsOnAGpu() as counts:
        assert len(list(islice(gpt.sample(model, [1, 2], top_p=0.9), 12))) == 12
    assert counts.waits == 12


def test_a_planted_tensor_of_the_host_is_caught(model, precision, monkeypatch):
    monkeypatch.setattr("gpt.model.dropout", lambda x, share: x * torch.tensor(1.0))
    with pytest.raises(RuntimeError, match="mixes devices"):
        counted_step(model)


def test_a_planted_wait_is_counted(model, precision, monkeypatch):
    monkeypatch.setattr("gpt.model.dropout", lambda x, share: x * x.sum().item())
    assert counted_step(model).waits == 4
