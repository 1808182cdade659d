import numpy as np
import pytest
import torch

import gpt


@pytest.mark.parametrize("n_tokens", [1, 2, 8, 9, 10, 13, 40])
def test_each_token_is_scored_once_as_a_slow_loop_scores_it(model, n_tokens):
    tokens = np.random.default_rng(0).integers(20, size=n_tokens).astype(np.uint16)
    expected = []
    for target in range(1, n_tokens):
        # The first window to hold it, of those that start every 4 ids and the one that ends last.
        start = min(max(-(-(target - 8) // 4) * 4, 0), max(n_tokens - 9, 0))
        context = torch.tensor([tokens[start:target].tolist()], device=model.device)
        expected.append(-model(context)[0, -1].log_softmax(0)[int(tokens[target])].item())
    np.testing.assert_allclose(gpt.token_losses(model, tokens), expected, atol=1e-4)


def test_half_precision_hardly_moves_the_mean_loss(device):
    random = np.random.default_rng(0)
    tokens = np.cumsum(random.zipf(2, 60_000)) % 200
    model = gpt.GPT(gpt.Shape(1, 2, 32), 200, context=16).to(device)
    gpt.train(model, gpt.Windows.covering(tokens[:30_000], 16), gpt.Recipe(40, 32, head_lr=0.05))
    exact, half = (
        gpt.token_losses(model, tokens[30_000:], dtype=dtype)
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert 0 < np.abs(half - exact).max() < 0.2
    assert half.mean() == pytest.approx(exact.mean(), abs=0.001)
