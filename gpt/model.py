"""A decoder-only transformer, built from today's usual parts or, if `Shape.classic`, GPT-2's."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gpt.operations import attend, dropout
from gpt.settings import Shape, check_seed

ROTARY_BASE = 10_000
RMS_EPSILON = 1e-6


class Cache:
    """One layer's keys and values for the tokens read so far, as (batch, head, time, channel).

    The first call of `extend` may add many tokens. Each later call must add exactly one.
    """

    def __init__(self, context: int) -> None:
        self.context, self.length = context, 0

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Append the keys and values of new tokens, and return those of all the tokens so far."""
        batch, heads, time, channels = keys.shape
        if not self.length:
            self._keys, self._values = keys.new_empty(2, batch, heads, self.context, channels)
        start, self.length = self.length, self.length + time
        self._keys[:, :, start : self.length] = keys
        self._values[:, :, start : self.length] = values
        return self._keys[:, :, : self.length], self._values[:, :, : self.length]


def rms_norm(x: Tensor) -> Tensor:
    """Scale the last dimension to a root mean square of 1, with no learned weight."""
    return F.rms_norm(x, x.shape[-1:], eps=RMS_EPSILON)


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Apply rotary position embeddings, so that attention depends on the distance between tokens.

    `x` and the result have the shape (batch, time, head, channel). Each channel of the first half
    is paired with one of the second, and the pair is turned by an angle. `turns` has the cosines
    and the sines of those angles, in the shape (2, time, 1, channel / 2).
    """
    (first, second), (cos, sin) = x.chunk(2, dim=-1), turns.to(x.dtype)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


def _norm(shape: Shape) -> nn.Module:
    if shape.classic:
        return nn.LayerNorm(shape.width)
    return nn.RMSNorm(shape.width, eps=RMS_EPSILON, elementwise_affine=False)


def _projection(shape: Shape, inputs: int, outputs: int) -> nn.Linear:
    """Return a linear layer from `inputs` to `outputs` features, to end a sublayer or be the head.

    If `shape.classic`, it has a bias and torch's usual random weights. Otherwise it has no bias and
    starts from zero, so that a new model's blocks add nothing and all tokens are equally likely.
    """
    layer = nn.Linear(inputs, outputs, bias=shape.classic)
    if not shape.classic:
        nn.init.zeros_(layer.weight)
    return layer


class Attention(nn.Module):
    """Causal self-attention with several heads."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.dropout = shape, shape.dropout if shape.classic else 0.0
        self.qkv = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.out = _projection(shape, shape.width, shape.width)

    def forward(self, x: Tensor, turns: Tensor, cache: Cache | None) -> Tensor:
        heads = self.qkv(x).unflatten(-1, (3 * self.shape.heads, -1))
        qk, v = heads.split([2 * self.shape.heads, self.shape.heads], dim=2)
        if not self.shape.classic:
            qk = rotate(rms_norm(qk), turns).to(v.dtype)
        (q, k), v = qk.transpose(1, 2).chunk(2, dim=1), v.transpose(1, 2)
        if cache is not None:
            k, v = cache.extend(k, v)
        mixed = attend(q, k, v, self.dropout if self.training else 0.0)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    """One transformer layer: attention and then a feed-forward network, each added to its input."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.attention_norm, self.attention = _norm(shape), Attention(shape)
        self.feed_forward_norm = _norm(shape)
        self.up = nn.Linear(shape.width, 4 * shape.width, bias=shape.classic)
        self.down = _projection(shape, 4 * shape.width, shape.width)

    def forward(self, x: Tensor, turns: Tensor, cache: Cache | None = None) -> Tensor:
        dropped = self.shape.dropout if self.training else 0.0
        x = x + dropout(self.attention(self.attention_norm(x), turns, cache), dropped)
        active = F.relu(self.up(self.feed_forward_norm(x)))
        return x + dropout(self.down(active if self.shape.classic else active * active), dropped)


class GPT(nn.Module):
    """A decoder-only transformer, which predicts each next token from the tokens before it.

    A new model is on the CPU. Move it with `model.to(gpt.default_device())`.

    Args:
        shape: The size and the kind of the transformer's layers.
        vocab_size: The number of token ids.
        context: The most tokens that the model reads at once.
        seed: The seed of the initial weights. One seed gives the same layers whatever the
            vocabulary, and torch's global generator is left as it was.

    Example:
        >>> import gpt
        >>> import torch
        >>> model = gpt.GPT(gpt.Shape(layers=1, heads=2, width=16), vocab_size=50, context=8)
        >>> model(torch.tensor([[1, 2, 3]])).shape
        torch.Size([1, 3, 50])
    """

    turns: Tensor

    def __init__(self, shape: Shape, vocab_size: int, context: int, seed: int = 0) -> None:
        super().__init__()
        check_seed(seed)
        self.shape, self.vocab_size, self.context = shape, vocab_size, context
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            # The body comes first, so that a seed gives the same one whatever the vocabulary.
            self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
            self.norm = _norm(shape)
            self.positions = nn.Embedding(context, shape.width) if shape.classic else None
            self.embedding = nn.Embedding(vocab_size, shape.width)
            self.head = _projection(shape, shape.width, vocab_size)
        n_pairs = shape.width // shape.heads // 2
        frequencies = ROTARY_BASE ** -(torch.arange(n_pairs) / n_pairs)
        angles = torch.outer(torch.arange(context), frequencies)[:, None]
        self.register_buffer("turns", torch.stack([angles.cos(), angles.sin()]), persistent=False)

    @property
    def device(self) -> torch.device:
        """The device that the model is on."""
        return self.turns.device

    def body(
        self,
        x: Tensor,
        caches: list[Cache] | None = None,
        run_block: Callable[..., Tensor] = Block.forward,
    ) -> Tensor:
        """Run the transformer's layers, which are all that lies between the embedding and the head.

        Nothing here depends on the vocabulary.

        Args:
            x: Token embeddings of shape (batch, time, width).
            caches: For sampling, each layer's keys and values so far. `x` then continues the tokens
                that they hold, and they are extended.
            run_block: The function that runs one layer, such as a compiled `Block.forward`.

        Returns:
            The normalised hidden states that the head reads, in the shape of `x`.

        Example:
            >>> import gpt
            >>> import torch
            >>> model = gpt.GPT(gpt.Shape(1, 2, 16), vocab_size=50, context=8)
            >>> model.body(model.embedding(torch.tensor([[1, 2, 3]]))).shape
            torch.Size([1, 3, 16])
        """
        start = caches[0].length if caches else 0
        places = slice(start, start + x.shape[1])
        x = rms_norm(x) if self.positions is None else x + self.positions.weight[places]
        turns = self.turns[:, places]
        for layer, block in enumerate(self.blocks):
            x = run_block(block, x, turns, caches[layer] if caches else None)
        return self.norm(x)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the logits of the next token at every position. Calling the model calls this.

        Args:
            ids: Token ids of shape (batch, time), where time is at most the context.

        Returns:
            Logits of shape (batch, time, vocab_size).

        Example:
            >>> import gpt
            >>> import torch
            >>> model = gpt.GPT(gpt.Shape(1, 2, 16), vocab_size=4, context=8)
            >>> model(torch.tensor([[1, 2]]))[0, -1].softmax(0).tolist()
            [0.25, 0.25, 0.25, 0.25]
        """
        return self.head(self.body(self.embedding(ids)))
