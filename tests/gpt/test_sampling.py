from itertools import islice

import numpy as np
import pytest
import torch

import gpt
from bpe_fast.errors import InputError
from gpt.sampling import draw


def take(n, *arguments, **options):
    return np.array(list(islice(gpt.sample(*arguments, **options), n))).T.tolist()


@pytest.mark.parametrize("temperature", [0, 1.5])
def test_it_equals_uncached_sampling_that_forgets_half_a_full_context(model, temperature):
    random = torch.Generator().manual_seed(7)
    ids, first = torch.tensor([[1, 2, 3]] * 4), 0
    for _ in range(20):
        first = first if ids.shape[1] - first <= 8 else ids.shape[1] - 4
        logits = model(ids[:, first:].to(model.device))[:, -1].cpu()
        ids = torch.cat([ids, draw(logits, temperature, None, 1, random)], dim=1)
    cached = take(20, model, [1, 2, 3], samples=4, temperature=temperature, seed=7)
    assert cached == ids[:, 3:].tolist()


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "weights"),
    [
        (1, None, 1, [2, 4, 1, 3]),
        (0.5, None, 1, [4, 16, 1, 9]),
        (1, 3, 1, [2, 4, 0, 3]),
        (1, 99, 1, [2, 4, 1, 3]),
        (1, None, 0.6, [0, 4, 0, 3]),
        (1, 2, 0.5, [0, 1, 0, 0]),
        (0, None, 1, [0, 1, 0, 0]),
    ],
)
def test_draws_have_the_right_chances(temperature, top_k, top_p, weights):
    logits = torch.tensor([[2.0, 4, 1, 3]] * 20_000).log()
    ids = draw(logits, temperature, top_k, top_p, torch.Generator().manual_seed(0))
    shares = np.bincount(ids[:, 0], minlength=4) / len(ids)
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), rtol=0.06)


def test_a_seed_fixes_the_text_even_after_a_prompt_longer_than_the_context(model):
    first, again, other = (take(30, model, range(12), samples=2, seed=s) for s in (0, 0, 1))
    assert first == again != other and first[0] != first[1]


@pytest.mark.parametrize(
    "options", [{"temperature": -1}, {"top_k": 0}, {"top_p": 0}, {"samples": 0}, {"prompt": [20]}]
)
def test_a_wrong_option_is_refused_at_once(model, options):
    with pytest.raises(InputError, match=next(iter(options))):
        gpt.sample(model, **{"prompt": [1], **options})
