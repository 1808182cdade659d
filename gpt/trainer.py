"""Take single training steps: the forward pass, the backward pass and the optimizers' update."""

import numpy as np
import torch
from torch import Tensor

from bpe_fast.arrays import Bools, Int64s
from bpe_fast.errors import InputError
from gpt import compiling, processes
from gpt.device import training_dtype
from gpt.graphs import Graph
from gpt.model import GPT
from gpt.muon import Muon
from gpt.settings import Recipe
from gpt.windows import on_device
from gpt.working_copy import WorkingCopy


class Trainer:
    """A model together with its optimizers, trained one step at a time.

    A step never waits for the device, and all that changes from step to step (the batch and the
    learning rates) lies in tensors that stay in place. So a GPU can replay it as a CUDA graph.

    Args:
        model: The model, already on its device.
        recipe: The batch size, the optimizer and the learning rates.
        scored: A mask of shape (batch size, context) of the targets that count in every batch's
            loss.
        compiled: Whether to use `torch.compile`.
    """

    def __init__(self, model: GPT, recipe: Recipe, scored: Bools, compiled: bool) -> None:
        device = model.device
        self.model, self.recipe, self.compiled = model, recipe, compiled
        self.dtype = training_dtype(device)
        self.optimizers = _optimizers(model, recipe, self.dtype)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self._full_rates, self._rates = _rates_in_one_tensor(self.optimizers, device)
        self._parts = [
            (rows, on_device(np.flatnonzero(scored[rows]), device)) for rows in _own_parts(recipe)
        ]
        self._working = WorkingCopy(model, self.dtype, max(len(own) for _, own in self._parts))
        self._gradients = _one_gradient_buffer(model)
        self._batch = torch.zeros(len(scored), model.context + 1, dtype=torch.int64, device=device)
        self._loss = torch.zeros((), device=device)
        self._token_share = torch.tensor(1 / int(scored.sum()), device=device)
        # Two graphs, so that the exchange between processes is in neither.
        self._backward_graph, self._update_graph = Graph(device), Graph(device)

    def step(self, batch: Int64s, steps_done: int) -> Tensor:
        """Update the model from a whole batch of ids, of shape (batch size, context + 1).

        `steps_done` is the number of earlier steps, which sets the learning rates.

        Returns:
            This process' share of the mean loss in nats. It stays on the device, so that the step
            need not wait for the device to finish.
        """
        self._batch.copy_(on_device(batch, self.model.device))
        torch.mul(self._full_rates, self.recipe.rate_factor(steps_done), out=self._rates)
        self._backward_graph.run(self._backward)
        processes.add_up(self._gradients)
        self._update_graph.run(self._update)
        return self._loss * self._token_share

    def _backward(self) -> None:
        """Compute the summed loss and the gradients of this process' parts of the batch."""
        self._working.model.train()
        self._working.refresh()
        self._gradients.zero_()
        self._loss.zero_()
        for rows, scored in self._parts:
            self._add_part(self._batch[rows], scored)

    def _add_part(self, windows: Tensor, scored: Tensor) -> None:
        """Add the loss and the gradients of one part of a batch.

        `windows` has ids in the shape (rows, context + 1). `scored` has the indices of the targets
        that count, in `windows[:, 1:]` flattened.
        """
        working, inputs = self._working, windows[:, :-1].contiguous()
        x = working.embed(inputs).requires_grad_()
        hidden = working.model.body(x, run_block=compiling.block(self.compiled))
        hidden = hidden.flatten(0, 1).index_select(0, scored)
        targets = windows[:, 1:].flatten()[scored]
        scale = self.scaler.scale(self._token_share)
        loss, by_hidden = working.head.backward(hidden, targets, scale)
        by_x, *by_weights = torch.autograd.grad(hidden, [x, *working.weights], by_hidden)
        by_body = torch.cat([gradient.flatten() for gradient in by_weights])
        self._gradients[: len(by_body)] += by_body
        by_embedding = self.model.embedding.weight.grad
        assert by_embedding is not None
        by_embedding.index_add_(0, inputs.flatten(), by_x.flatten(0, 1).float())
        self._loss += loss

    def _update(self) -> None:
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
            self.scaler.step(optimizer)
        self.scaler.update()


def _own_parts(recipe: Recipe) -> list[slice]:
    """Return the rows of a batch that this process takes, as a slice for each accumulated part."""
    n_parts = processes.count() * recipe.accumulation
    if n_parts > recipe.batch_size:
        raise InputError(
            f"a batch of {recipe.batch_size} windows has no {n_parts} parts: "
            "lower accumulation, or use fewer processes"
        )
    firsts = range(processes.rank(), n_parts, processes.count())
    return [slice(first, None, n_parts) for first in firsts]


def _one_gradient_buffer(model: GPT) -> Tensor:
    """Make the gradients of all parameters views of one tensor, and return that tensor.

    They can then be cleared, and summed between processes, in one call.
    """
    parameters = list(model.parameters())
    sizes = [parameter.numel() for parameter in parameters]
    buffer = torch.zeros(sum(sizes), device=model.device)
    for parameter, gradient in zip(parameters, buffer.split(sizes), strict=True):
        parameter.grad = gradient.view_as(parameter)
    return buffer


def _rates_in_one_tensor(
    optimizers: list[torch.optim.Optimizer], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return the optimizers' learning rates, and a tensor from which they now read them."""
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    full_rates = torch.tensor([float(group["lr"]) for group in groups], device=device)
    rates = full_rates.clone()
    for group, rate in zip(groups, rates, strict=True):
        group["lr"] = rate
    return full_rates, rates


def _optimizers(model: GPT, recipe: Recipe, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    matrices = [weight for weight in model.blocks.parameters() if weight.ndim == 2]
    decayed = {*matrices, model.head.weight}
    tables_and_vectors = [weight for weight in model.parameters() if weight not in decayed]
    groups = [
        {"params": tables_and_vectors, "lr": recipe.embedding_lr, "weight_decay": 0.0},
        {"params": [model.head.weight], "lr": recipe.head_lr},
    ]
    adamw = torch.optim.AdamW(
        groups, betas=recipe.betas, weight_decay=recipe.weight_decay, fused=True, capturable=True
    )
    if recipe.optimizer == "adamw":
        adamw.add_param_group({"params": matrices, "lr": recipe.matrix_lr})
        return [adamw]
    dtype = torch.float32 if dtype == torch.float16 else dtype  # which has too little range
    return [adamw, Muon(matrices, dtype, recipe.matrix_lr, recipe.momentum, recipe.weight_decay)]
