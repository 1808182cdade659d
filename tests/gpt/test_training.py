from itertools import islice

import numpy as np
import pytest
import torch

import gpt
from gpt.muon import orthogonalize

CYCLE = np.tile(np.array([0, 1, 2, 0, 3, 4], np.uint16), 100)  # after 0, only context tells
WINDOWS = gpt.Windows(CYCLE, np.arange(len(CYCLE)).reshape(-1, 8).T[None])


def trained(device, seed=0, **recipe):
    model = gpt.GPT(gpt.Shape(1, 2, 32), vocab_size=5, context=8, seed=seed).to(device)
    steps = gpt.train(model, WINDOWS, gpt.Recipe(**{"steps": 80, "batch_size": 8, **recipe}), seed)
    return model, [step.loss for step in steps]


def test_it_learns_to_use_context(device):
    model, losses = trained(device, head_lr=0.03)
    assert losses[0] == pytest.approx(np.log(5), rel=1e-3)
    assert gpt.token_losses(model, CYCLE)[1:].max() < 0.05
    assert list(islice(gpt.sample(model, [2, 0], temperature=0), 20)) == CYCLE[4:24].tolist()


def test_a_seed_fixes_the_run():
    assert trained("cpu", 1, steps=5)[1] == trained("cpu", 1, steps=5)[1]
    assert trained("cpu", 1, steps=5)[1] != trained("cpu", 2, steps=5)[1]


def test_a_run_that_diverges_says_so(device):
    with pytest.raises(ValueError, match="lower the learning rates"):
        trained(device, head_lr=1e30)


def test_each_epoch_takes_one_tiling_whole_in_a_new_order():
    windows = gpt.Windows(np.zeros(1000), np.arange(80).reshape(20, 4).T[None])
    epochs = np.concatenate(list(islice(windows.batches(6, 4, seed=0), 10))).reshape(3, 20)
    for epoch in epochs:
        assert sorted(epoch) in windows.starts[0].tolist()
    assert len({tuple(np.argsort(epoch)) for epoch in epochs}) == 3


def test_epochs_take_the_turns_in_order():
    windows = gpt.Windows(np.zeros(100), np.array([[[1, 2]], [[3, 4]]]))
    epochs = islice(windows.batches(2, 4, seed=0), 3)
    assert list(map(sorted, epochs)) == [[1, 2], [3, 4], [1, 2]]


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_evens_out_singular_values(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)) * 100
    values = torch.linalg.svdvals(orthogonalize(matrices))
    assert 0.6 < values.min() < values.max() < 1.25
