"""Define the GPT contestants: implementations of one architecture that train or sample."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import gpt
from benchmarks.contest import Contestant
from gpt import compiling
from gpt.device import training_dtype
from gpt.trainer import Trainer
from gpt.windows import on_device


@dataclass
class Steps(Contestant):
    """Times training steps on one batch of random ids. The outcome is the last step's loss.

    A subclass defines `build(device)`, which returns a function that takes one step.
    """

    preset: gpt.Preset
    vocab_size: int
    context: int
    steps: int
    compiled: bool = False

    @cached_property
    def batch(self):
        size = self.preset.recipe.batch_size, self.context + 1
        return np.random.default_rng(0).integers(self.vocab_size, size=size)

    def set_up(self):
        self.step = self.build(gpt.default_device())
        for _ in range(3):  # to compile, and to record CUDA graphs
            loss = self.step()
        loss.item()

    def run(self):
        return [self.step() for _ in range(self.steps)][-1].item()


class Ours(Steps):
    """Trains this project's GPT with its own trainer."""

    def build(self, device):
        shape, recipe = self.preset.shape, self.preset.recipe
        model = gpt.GPT(shape, self.vocab_size, self.context).to(device)
        compiled = self.compiled and not compiling.missing_tool(device)
        trainer = Trainer(model, recipe, np.ones_like(self.batch[:, 1:], bool), compiled)
        return lambda: trainer.step(self.batch, recipe.steps // 4)


class Plain(Steps):
    """Trains a model with a textbook PyTorch loop: AdamW, autocast and a gradient scaler."""

    def loop(self, model, loss_of, dtype):
        """Return a function that takes one step on the loss `loss_of(inputs, targets)`."""
        device = next(model.parameters()).device
        optimizer = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)
        scaler = torch.amp.GradScaler(device.type, enabled=dtype == torch.float16)

        def step():
            ids = on_device(self.batch, device)
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                loss = loss_of(ids[:, :-1].contiguous(), ids[:, 1:].contiguous())
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            return loss.detach().clone()

        return step


class Transformers(Plain):
    """Trains the GPT-2 of Hugging Face's `transformers`, at the same shape as ours."""

    def build(self, device):
        import transformers

        shape = self.preset.shape
        sizes = {"n_embd": shape.width, "n_layer": shape.layers, "n_head": shape.heads}
        dropouts = {"resid_pdrop": shape.dropout, "attn_pdrop": shape.dropout, "embd_pdrop": 0.0}
        others = {"use_cache": False, "bos_token_id": 0, "eos_token_id": 0}
        config = transformers.GPT2Config(
            vocab_size=self.vocab_size, n_positions=self.context, **sizes, **dropouts, **others
        )
        model = transformers.GPT2LMHeadModel(config).to(device).train()
        model.loss_type = "ForCausalLM"
        mode = "reduce-overhead" if device.type == "cuda" else None
        forward = torch.compile(model, mode=mode) if self.compiled else model
        return self.loop(model, lambda x, _: forward(x, labels=x).loss, training_dtype(device))


class HeadByHead(nn.Module):
    """Computes attention as courses first do: one head at a time, each with its own matrices."""

    def __init__(self, shape):
        super().__init__()
        size = shape.width // shape.heads
        self.parts = nn.ModuleList(
            nn.Linear(shape.width, size, False) for _ in range(3 * shape.heads)
        )
        self.out = nn.Linear(shape.width, shape.width)

    def forward(self, x, turns, cache):
        future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        parts, mixed = (part(x) for part in self.parts), []
        for q, k, v in zip(parts, parts, parts, strict=True):
            scores = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(future, -torch.inf)
            mixed.append(scores.softmax(-1) @ v)
        return self.out(torch.cat(mixed, -1))


class Classroom(Plain):
    """Trains a GPT as courses do: head by head, in float32, with all logits at once, no dropout."""

    def build(self, device):
        model = gpt.GPT(self.preset.shape, self.vocab_size, self.context).eval()
        for block in model.blocks:
            block.attention = HeadByHead(self.preset.shape)
        return self.loop(
            model, lambda x, y: cross_entropy(model(x).flatten(0, 1), y.flatten()), torch.float32
        )


@dataclass
class Sampling(Contestant):
    """Times sampling 2,000 tokens, with a key-value cache or by rereading the context each time.

    The outcome is the number of ids that were sampled.
    """

    shape: gpt.Shape
    vocab_size: int
    context: int
    cached: bool
    is_slow = True

    def prepare(self):
        self.model = gpt.GPT(self.shape, self.vocab_size, self.context).eval()
        self.model.to(gpt.default_device())
        self.run(tokens=3)

    @torch.inference_mode()
    def run(self, tokens=2000):
        if self.cached:
            return len(list(islice(gpt.sample(self.model, [0]), tokens)))
        ids = torch.zeros(1, 1, dtype=torch.int64, device=self.model.device)
        for _ in range(tokens):
            probabilities = self.model(ids[:, -self.context :])[:, -1].softmax(-1)
            ids = torch.cat([ids, torch.multinomial(probabilities, 1)], dim=1)
        return len(ids[0, 1:].tolist())
