"""Continue a sequence of ids."""

from collections.abc import Iterator, Sequence

import torch

from gpt.model import GPT


@torch.inference_mode()
def sample(
    model: GPT, prompt: Sequence[int], *, temperature: float = 1.0, seed: int = 0
) -> Iterator[int]:
    """Yield next ids without end. At temperature 0 each is the most likely one."""
    if not temperature >= 0:
        raise ValueError(f"the temperature must be 0 or more, not {temperature}")
    if not len(prompt):
        raise ValueError("a prompt needs at least one id, such as that of [EOS]")
    model.eval()
    random = torch.Generator().manual_seed(seed)
    ids = list(prompt)
    while True:
        ids = ids[-model.context :]
        logits = model(torch.tensor([ids], device=model.device))[0, -1].cpu()
        # The largest logit after adding Gumbel noise is a draw from the softmax.
        noise = -torch.empty_like(logits).exponential_(generator=random).log()
        ids.append(int((logits + temperature * noise).argmax()))
        yield ids[-1]
