"""Compute with a model in half precision, while its own weights stay in float32."""

import copy

import torch
from torch import Tensor

from gpt.head import Head
from gpt.model import GPT


class WorkingCopy:
    """A model's body and head in another precision.

    Unlike `torch.autocast`, it converts all the weights in one call, and keeps the hidden states in
    half precision throughout.

    Args:
        model: The model, on its device.
        dtype: The precision to compute in.
        most_rows: The most tokens whose logits will be asked for in one call.

    Attributes:
        model: The copy, of which only the body is to be run. In float32 it is the model itself.
        weights: The parameters of its body, which are the first of the model's, in the same order.
        head: The copy of the head.
    """

    def __init__(self, model: GPT, dtype: torch.dtype, most_rows: int) -> None:
        self.model, self.dtype, self._embedding = model, dtype, model.embedding
        if dtype != model.embedding.weight.dtype:
            left_out = {id(model.embedding): None, id(model.head): None}
            self.model = copy.deepcopy(model, left_out).to(dtype)
        self.weights, self._originals = _body_weights(self.model), _body_weights(model)
        self.head = Head(model.head, dtype, most_rows)
        self.head.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        """Copy the model's present weights."""
        if self.weights[0] is not self._originals[0]:
            torch._foreach_copy_(self.weights, self._originals)
        self.head.refresh()

    @torch.no_grad()
    def embed(self, ids: Tensor) -> Tensor:
        """Return the embeddings of the ids, as the input of the copy's body."""
        return self._embedding(ids).to(self.dtype)


def _body_weights(model: GPT) -> list[Tensor]:
    named = model.named_parameters()
    return [weight for name, weight in named if not name.startswith(("embedding.", "head."))]
