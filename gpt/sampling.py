"""Sample continuations of a sequence of token ids from a model."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from bpe_fast.errors import InputError
from gpt.model import GPT, Cache
from gpt.settings import check_seed


def sample(
    model: GPT,
    prompt: Sequence[int],
    *,
    samples: int = 1,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    seed: int = 0,
) -> Iterator[list[int]]:
    """Continue a prompt one token at a time, without end.

    Whenever the model's context is full, its older half is forgotten.

    Args:
        model: The model, which is put in evaluation mode.
        prompt: At least one token id. Only as many of the last ids as fit the context are read.
        samples: The number of continuations to draw side by side.
        temperature: The divisor of the logits. At 0, the most likely id is always taken.
        top_k: If given, each id is drawn from only this many of the most likely ids.
        top_p: After `top_k`, each id is drawn from only the fewest most likely ids that together
            have this probability.
        seed: The seed of the draws.

    Yields:
        A list with the next id of each continuation.

    Example:
        >>> from itertools import islice
        >>> import gpt
        >>> model = gpt.GPT(gpt.Shape(layers=1, heads=2, width=16), vocab_size=50, context=8)
        >>> steps = islice(gpt.sample(model, [1, 2, 3], samples=2, top_k=10), 20)
        >>> first, second = zip(*steps)
        >>> len(first), len(second)
        (20, 20)
    """
    if not temperature >= 0:
        raise InputError(f"the temperature must be 0 or more, not {temperature}")
    for name, count in (("samples", samples), ("top_k", top_k)):
        if count is not None and count < 1:
            raise InputError(f"{name} must be at least 1, not {count}")
    if not 0 < top_p <= 1:
        raise InputError(f"top_p must be above 0 and at most 1, not {top_p}")
    if not len(prompt) or not 0 <= min(prompt) <= max(prompt) < model.vocab_size:
        raise InputError(f"a prompt needs at least one id, and all below {model.vocab_size}")
    check_seed(seed)
    # The draws are made on the CPU: a seed then suits any device, and Apple's GPU has no float64.
    random = torch.Generator().manual_seed(seed)

    @torch.inference_mode()
    def continuations() -> Iterator[list[int]]:
        model.eval()
        ids = torch.tensor([list(map(int, prompt))] * samples)[:, -model.context :]
        while True:
            caches, read = [Cache(model.context) for _ in model.blocks], [ids]
            while caches[0].length < model.context:
                x = model.embedding(read[-1].to(model.device))
                logits = model.head(model.body(x, caches)[:, -1]).cpu()
                read.append(draw(logits, temperature, top_k, top_p, random))
                yield read[-1][:, 0].tolist()
            ids = torch.cat(read, dim=1)[:, -max(model.context // 2, 1) :]

    return continuations()


def draw(
    logits: Tensor, temperature: float, top_k: int | None, top_p: float, random: torch.Generator
) -> Tensor:
    """Draw one id for each row of logits, and return the ids with shape (rows, 1).

    `logits` has the shape (rows, vocabulary). `temperature`, `top_k` and `top_p` are as for
    `sample`, so a temperature of 0 takes the likeliest id.
    """
    if not temperature:
        return logits.argmax(1, keepdim=True)
    ids = None
    if top_k or top_p < 1:
        logits, ids = logits.topk(min(top_k or logits.shape[1], logits.shape[1]))
    totals = (logits.double() / temperature).softmax(1).cumsum(1)
    reach = totals[:, -1:]
    if top_p < 1:
        reach = totals.gather(1, torch.searchsorted(totals, top_p * reach))
    point = reach * torch.rand(reach.shape, generator=random)
    place = torch.searchsorted(totals, point, right=True)
    return place if ids is None else ids.gather(1, place)
