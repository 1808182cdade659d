"""A decoder-only transformer with rotary positions, RMSNorm, QK-norm and squared ReLU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gpt.settings import Shape

_ROTARY_BASE = 10_000


def norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    """Turn pairs of channels by their position's angles, so that attention sees distances."""
    first, second = x.chunk(2, dim=-1)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """A new model's blocks add nothing, and its head finds every token equally likely."""
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.qkv = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.out = _zero_linear(shape.width, shape.width)

    def forward(self, x: Tensor, angles: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        q, k = rotate(norm(q), angles), rotate(norm(k), angles)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention = Attention(shape)
        self.up = nn.Linear(shape.width, 4 * shape.width, bias=False)
        self.down = _zero_linear(4 * shape.width, shape.width)
        self.dropout = nn.Dropout(shape.dropout)

    def forward(self, x: Tensor, angles: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(norm(x), angles))
        return x + self.dropout(self.down(F.relu(self.up(norm(x))).square()))


class GPT(nn.Module):
    """Takes ids of shape (batch, time) to the logits of each next id."""

    angles: Tensor

    def __init__(self, shape: Shape, vocab_size: int, context: int, seed: int = 0) -> None:
        super().__init__()
        self.shape, self.vocab_size, self.context = shape, vocab_size, context
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            # The body comes first, so that a seed gives the same one whatever the vocabulary.
            self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
            self.embedding = nn.Embedding(vocab_size, shape.width)
            self.head = _zero_linear(shape.width, vocab_size)
        n_pairs = shape.width // shape.heads // 2
        frequencies = _ROTARY_BASE ** -(torch.arange(n_pairs) / n_pairs)
        angles = torch.outer(torch.arange(context), frequencies)
        self.register_buffer("angles", angles, persistent=False)

    @property
    def device(self) -> torch.device:
        return self.angles.device

    def forward(self, ids: Tensor) -> Tensor:
        x = norm(self.embedding(ids))
        for block in self.blocks:
            x = block(x, self.angles[: ids.shape[1]])
        return self.head(norm(x))

    def losses(self, windows: Tensor) -> Tensor:
        """The loss in nats of each id of each window but its first."""
        logits = self(windows[:, :-1]).float()
        losses = F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten(), reduction="none")
        return losses.view(len(windows), -1)
