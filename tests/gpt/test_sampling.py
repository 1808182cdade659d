from itertools import islice

import numpy as np
import torch

import gpt


def test_draws_follow_the_softmax_at_the_temperature(model):
    draws = [next(gpt.sample(model, [1, 2], temperature=2, seed=seed)) for seed in range(1000)]
    logits = model(torch.tensor([[1, 2]], device=model.device))[0, -1].detach().cpu()
    shares = np.bincount(draws, minlength=20) / len(draws)
    np.testing.assert_allclose(shares, (logits / 2).softmax(0), atol=0.035)


def test_a_seed_fixes_the_text_even_past_the_context(model):
    first, again, other = (list(islice(gpt.sample(model, [1], seed=s), 30)) for s in (0, 0, 1))
    assert first == again != other
