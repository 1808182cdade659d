import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import gpt
import gpt.compiling
from gpt.device import training_dtype
from gpt.head import Head
from gpt.muon import orthogonalize
from gpt.trainer import Trainer

BATCH = np.random.default_rng(0).integers(20, size=(6, 9))
SCORED = np.arange(8) < np.array([8, 8, 7, 6, 5, 3])[:, None]


def assert_a_step_matches_plain_float32(model, tolerance, accumulation=1, compiled=False):
    plain, ids = copy.deepcopy(model).cpu(), torch.from_numpy(BATCH)
    expected = F.cross_entropy(plain(ids[:, :-1])[SCORED], ids[:, 1:][SCORED])
    expected.backward()
    recipe = gpt.Recipe(1, 6, accumulation).with_rates_times(0)
    trainer = Trainer(model, recipe, SCORED, compiled)
    trainer.scaler = torch.amp.GradScaler(
        model.device.type, init_scale=256, enabled=trainer.scaler.is_enabled()
    )
    for _ in range(4):  # by the last, a CUDA graph is replayed
        assert trainer.step(BATCH, 0).item() == pytest.approx(expected.item(), rel=tolerance)
    ours, theirs = (
        torch.cat([weight.grad.flatten().cpu() for weight in each.parameters()])
        for each in (model, plain)
    )
    assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.parametrize("accumulation", [1, 4])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float16, 0.03), (torch.bfloat16, 0.15)]
)
def test_loss_and_gradients(model, precision, monkeypatch, dtype, tolerance, accumulation):
    precision(dtype)
    for name in ("_FEWEST_ROWS", "_LOGITS_AT_ONCE_ON_A_CPU", "_LOGITS_AT_ONCE_ON_A_GPU"):
        monkeypatch.setattr(f"gpt.head.{name}", 5)
    assert_a_step_matches_plain_float32(model, tolerance, accumulation)


@pytest.mark.filterwarnings("ignore")  # torch's, about its own insides
@pytest.mark.parametrize("model", [False], indirect=True)
def test_loss_and_gradients_when_compiled(model):
    if gpt.compiling.missing_tool(model.device):
        pytest.skip("torch cannot compile here")
    tolerance = 1e-4 if training_dtype(model.device) == torch.float32 else 0.15
    assert_a_step_matches_plain_float32(model, tolerance, accumulation=2, compiled=True)


@pytest.mark.parametrize(
    ("capability", "dtype"),
    [((6, 1), torch.float32), ((7, 5), torch.float16), ((9, 0), torch.bfloat16)],
)
def test_precision_follows_the_gpu(monkeypatch, capability, dtype):
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda device: capability)
    assert training_dtype(torch.device("cuda")) == dtype


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_evens_out_singular_values(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)) * 100
    values = torch.linalg.svdvals(orthogonalize(matrices))
    assert 0.85 < values.min() < values.max() < 1.15
    assert not orthogonalize(matrices * 0).any()


@pytest.mark.parametrize("vocab_size", [257, 4096, 50_258])
def test_the_padded_head_has_the_gradients_of_the_plain_one(device, vocab_size):
    random = torch.Generator().manual_seed(0)
    layer, hidden = torch.nn.Linear(16, vocab_size), torch.randn(300, 16, generator=random)
    targets = torch.randint(vocab_size, (300,), generator=random)
    losses = F.cross_entropy(layer(hidden.requires_grad_()), targets, reduction="none")
    (losses.sum() / 4).backward()
    ours = copy.deepcopy(layer).to(device)
    for weight in ours.parameters():
        weight.grad = torch.zeros_like(weight)
    head = Head(ours, torch.float32, most_rows=300)
    head.refresh()
    inputs = hidden.detach().to(device), targets.to(device)
    loss, by_hidden = head.backward(*inputs, torch.tensor(1 / 4, device=device))
    torch.testing.assert_close(
        [head.losses(*inputs), loss, by_hidden, ours.weight.grad, ours.bias.grad],
        [losses, losses.sum(), hidden.grad, layer.weight.grad, layer.bias.grad],
        check_device=False,
    )


@pytest.mark.parametrize("model", [False], indirect=True)
def test_a_step_in_which_float16_overflows_changes_nothing(model, precision):
    precision(torch.float16)
    trainer = Trainer(model, gpt.Recipe(9, 6), SCORED, compiled=False)
    trainer.scaler = torch.amp.GradScaler(model.device.type, init_scale=2.0**26)
    before, changed = copy.deepcopy(model.state_dict()), []
    for _ in range(20):  # each overflow halves the scale
        trainer.step(BATCH, 0)
        changed.append(not torch.equal(before["blocks.0.up.weight"], model.blocks[0].up.weight))
    assert not any(changed[:4]) and changed[-1]
    assert all(weight.isfinite().all() for weight in model.parameters())
