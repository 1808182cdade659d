"""Define the GPT contestants: this project's model and trainer, and the usual ones beside them."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import nn

import gpt
from benchmarks.contest import Contestant
from bpe_fast.metrics import bits_per_byte
from experiments.running import equal_text, scoring, tokens
from experiments.running.plan import Run
from gpt import compiling
from gpt.device import training_dtype
from gpt.memory import keeping_freed_memory
from gpt.trainer import Trainer
from gpt.windows import cut_windows, on_device


class Gpt2(nn.Module):
    """The GPT-2 of Hugging Face's `transformers`, with the attributes by which a GPT is scored."""

    def __init__(self, shape, vocab_size, context):
        import transformers

        super().__init__()
        self.shape, self.context = shape, context
        sizes = {"n_embd": shape.width, "n_layer": shape.layers, "n_head": shape.heads}
        dropouts = {"resid_pdrop": shape.dropout, "attn_pdrop": shape.dropout, "embd_pdrop": 0.0}
        others = {"use_cache": False, "bos_token_id": 0, "eos_token_id": 0}
        config = transformers.GPT2Config(
            vocab_size=vocab_size, n_positions=context, **sizes, **dropouts, **others
        )
        torch.manual_seed(0)
        self.whole = transformers.GPT2LMHeadModel(config)
        self.whole.loss_type = "ForCausalLM"
        self.embedding, self.head = self.whole.transformer.wte, self.whole.lm_head

    @property
    def device(self):
        return self.whole.device

    def body(self, x):
        return self.whole.transformer(inputs_embeds=x).last_hidden_state


class Gpt2Trainer:
    """Trains a `Gpt2` by the usual loop: autocast, fused AdamW and, on a GPU, CUDA graphs.

    It takes the arguments of our `Trainer`, and the recipe's `matrix_lr` as its only rate.
    """

    clips_gradients = False

    def __init__(self, model, recipe, scored, compiled):
        self.model, self.recipe, device = model, recipe, model.device
        self.dtype, self.unscored = training_dtype(device), on_device(~scored, device)
        mode = "reduce-overhead" if device.type == "cuda" else None
        self.forward = torch.compile(model.whole, mode=mode) if compiled else model.whole
        groups = [
            {"params": [p for p in model.parameters() if p.ndim > 1]},
            {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=recipe.betas, weight_decay=recipe.weight_decay, fused=True
        )
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        model.train()

    def step(self, batch, steps_done):
        ids = on_device(batch, self.model.device)
        inputs, targets = ids[:, :-1].contiguous(), ids[:, 1:].masked_fill(self.unscored, -100)
        with torch.autocast(ids.device.type, self.dtype, enabled=self.dtype != torch.float32):
            loss = self.forward(inputs, labels=targets, shift_labels=targets).loss
        self.scaler.scale(loss).backward()
        if self.clips_gradients:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.matrix_lr * self.recipe.rate_factor(steps_done)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return loss.detach().clone()


@dataclass(kw_only=True)
class Training(Contestant):
    """What the contestants that train share.

    Attributes:
        is_ours: Whether to train this project's GPT, or else GPT-2.
        compiled: Whether to use `torch.compile`, if this machine can.
        keeps_memory: Whether GPT-2 too has glibc keep freed memory, as `gpt.train` does.
    """

    is_ours: bool
    compiled: bool = True
    keeps_memory: bool = False

    def new_trainer(self, preset, vocab_size, scored):
        device = gpt.default_device()
        kind, trainer = (gpt.GPT, Trainer) if self.is_ours else (Gpt2, Gpt2Trainer)
        model = kind(preset.shape, vocab_size, scored.shape[1]).to(device)
        compiled = self.compiled and not compiling.missing_tool(device)
        return trainer(model, preset.recipe, scored, compiled)

    def take_steps(self, batches):
        """Take a step for each pair of a number of steps done and a batch. Return the last loss."""
        with keeping_freed_memory() if self.is_ours or self.keeps_memory else nullcontext():
            return [self.trainer.step(batch, done) for done, batch in batches][-1].item()


@dataclass
class Steps(Training):
    """Times training steps on one batch of random ids. The outcome is the last step's loss."""

    preset: gpt.Preset
    vocab_size: int
    context: int
    steps: int

    def set_up(self):
        size = self.preset.recipe.batch_size, self.context + 1
        self.batch = np.random.default_rng(0).integers(self.vocab_size, size=size)
        preset = replace(self.preset, recipe=self.preset.recipe.with_rates_times(0.01))
        scored = np.ones_like(self.batch[:, 1:], bool)
        self.trainer = self.new_trainer(preset, self.vocab_size, scored)
        self.take_steps(enumerate([self.batch] * 3))  # to compile, and to record CUDA graphs

    def run(self):
        return self.take_steps(enumerate([self.batch] * self.steps))


@dataclass
class Learning(Training):
    """Trains the model of a study's run, in `parts` rounds. The outcome is its bits per byte."""

    study_run: Run
    parts: int

    def set_up(self):
        run, self.arrays = self.study_run, tokens.open_arrays(self.study_run.tokens)
        self.size, windows = equal_text.training_windows(run, self.arrays)
        recipe, context = (
            self.size.recipe.for_epochs(windows.epochs(self.size.recipe)),
            self.size.context,
        )
        scored = windows.scored(recipe.batch_size, context)
        self.trainer = self.new_trainer(replace(run.preset, recipe=recipe), run.vocab_size, scored)
        self.trainer.clips_gradients = True  # which GPT-2 needs at its best rate, and ours ignores
        starts = windows.batches(recipe.batch_size, context, run.seed)
        self.batches = enumerate(cut_windows(windows.tokens, s, context + 1) for s in starts)
        self.rounds = map(len, np.array_split(range(recipe.steps), self.parts))

    def run(self):
        self.take_steps(islice(self.batches, next(self.rounds)))

    def outcome(self, result):
        model, split = self.trainer.model, "validation"
        nats = scoring.held_out_losses(model, self.arrays, split, self.size.window)["loss"]
        return bits_per_byte(nats.to_numpy().sum(), scoring.source_bytes(self.arrays, split))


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
