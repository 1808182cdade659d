"""Express a GPT as a model of Hugging Face's `transformers` that computes the same logits.

The default model is that library's NanoChat, and a classic one is its GPT-2.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from bpe_fast.arrays import Json
from gpt.model import GPT, RMS_EPSILON, ROTARY_BASE

_GPT2_PARTS = {
    "attention_norm": "ln_1",
    "attention.qkv": "attn.c_attn",
    "attention.out": "attn.c_proj",
    "feed_forward_norm": "ln_2",
    "up": "mlp.c_fc",
    "down": "mlp.c_proj",
}


class TransformersModel(NamedTuple):
    """What `transformers` reads from a config.json and from a model.safetensors."""

    config: Json
    weights: dict[str, Tensor]


@torch.no_grad()
def for_transformers(model: GPT) -> TransformersModel:
    """Return the configuration and the weights with which `transformers` runs a model."""
    config, weights = _as_gpt2(model) if model.shape.classic else _as_nanochat(model)
    shared = {"vocab_size": model.vocab_size, "tie_word_embeddings": False, "dtype": "float32"}
    stored = {name: weight.detach().float().contiguous() for name, weight in weights.items()}
    return TransformersModel(config | shared, stored)


def _as_nanochat(model: GPT) -> TransformersModel:
    shape, ours = model.shape, model.state_dict()
    config = {
        "architectures": ["NanoChatForCausalLM"],
        "model_type": "nanochat",
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.heads,
        "hidden_size": shape.width,
        "intermediate_size": 4 * shape.width,
        "max_position_embeddings": model.context,
        "hidden_act": "relu2",
        "attention_bias": False,
        "rms_norm_eps": RMS_EPSILON,
        "rope_parameters": {"rope_type": "default", "rope_theta": float(ROTARY_BASE)},
        "final_logit_softcapping": None,
    }
    weights = {
        "model.embed_tokens.weight": ours["embedding.weight"],
        "lm_head.weight": ours["head.weight"],
    }
    for layer in range(shape.layers):
        queries, keys, values = ours[f"blocks.{layer}.attention.qkv.weight"].chunk(3)
        parts = {
            "self_attn.q_proj": _mirrored(queries, shape.heads),
            "self_attn.k_proj": _mirrored(keys, shape.heads),
            "self_attn.v_proj": values,
            "self_attn.o_proj": ours[f"blocks.{layer}.attention.out.weight"],
            "mlp.fc1": ours[f"blocks.{layer}.up.weight"],
            "mlp.fc2": ours[f"blocks.{layer}.down.weight"],
        }
        weights |= {f"model.layers.{layer}.{name}.weight": each for name, each in parts.items()}
    return TransformersModel(config, weights)


def _mirrored(projection: Tensor, heads: int) -> Tensor:
    """Return a projection to queries or keys with the second half of each head's channels negated.

    NanoChat turns each pair of channels the other way round than `rotate` does. In a mirror that is
    the same turn, and mirroring both the queries and the keys leaves their products as they were.
    """
    first, second = projection.unflatten(0, (heads, -1)).chunk(2, dim=1)
    return torch.cat([first, -second], dim=1).flatten(0, 1)


def _as_gpt2(model: GPT) -> TransformersModel:
    shape, ours = model.shape, model.state_dict()
    config = {
        "architectures": ["GPT2LMHeadModel"],
        "model_type": "gpt2",
        "n_layer": shape.layers,
        "n_head": shape.heads,
        "n_embd": shape.width,
        "n_positions": model.context,
        "activation_function": "relu",
        "layer_norm_epsilon": model.norm.eps,
        "embd_pdrop": 0.0,
        "attn_pdrop": shape.dropout,
        "resid_pdrop": shape.dropout,
    }
    weights = {
        "transformer.wte.weight": ours["embedding.weight"],
        "transformer.wpe.weight": ours["positions.weight"],
        "transformer.ln_f.weight": torch.ones(shape.width),
        "transformer.ln_f.bias": torch.ones(shape.width),
        "lm_head.weight": _head_without_bias(ours),
    }
    for layer in range(shape.layers):
        ours[f"blocks.{layer}.attention.qkv.bias"] = torch.zeros(3 * shape.width)
        for our_name, their_name in _GPT2_PARTS.items():
            for kind in ("weight", "bias"):
                transposed = ours[f"blocks.{layer}.{our_name}.{kind}"].t()  # vectors stay as is
                weights[f"transformer.h.{layer}.{their_name}.{kind}"] = transposed
    return TransformersModel(config, weights)


def _head_without_bias(ours: dict[str, Tensor]) -> Tensor:
    """Return one matrix that does the work of the head and of the last norm's weight and bias.

    GPT-2's head has no bias, but there is room for one, since a normalised state `z` has a mean of
    0. The exported norm gives `z + 1`. Each row of the matrix is shifted by a constant, which `z`
    does not notice, so that the row's sum is its token's bias.
    """
    head = ours["head.weight"].double()
    matrix = head * ours["norm.weight"]
    bias = head @ ours["norm.bias"].double() + ours["head.bias"]
    return matrix + ((bias - matrix.sum(1)) / matrix.shape[1])[:, None]
