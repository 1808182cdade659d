"""Text from a trained run."""

from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import data_prep
import gpt
from bpe_fast.storage import StrPath
from bpe_fast.token_arrays import EOS
from experiments.arms import load_tokenizer
from experiments.stored import read_run


def generate(
    run: StrPath, prompt: str = "", *, tokens: int = 200, temperature: float = 0.8, seed: int = 0
) -> Iterator[str]:
    """Yield the prompt, in the form that the run's corpus has, and then its continuation a few
    whole characters at a time. It ends after `tokens` tokens, or where the model ends the text."""
    if tokens < 0 or not temperature >= 0:
        raise ValueError("the number of tokens and the temperature must be 0 or more")
    if read_run(run)["settings"]["corpus"]["settings"]["normalize"]:
        prompt = data_prep.canonical_form(prompt)
    tokenizer = load_tokenizer(Path(run, "tokenizer.json"))
    model = gpt.load_model(Path(run, "model.safetensors"))
    eos = tokenizer.special_tokens[EOS]
    context = [eos, *tokenizer.encode(prompt).tolist()]
    sampled = gpt.sample(model, context, temperature=temperature, seed=seed)
    yield prompt
    # A token's text can depend on its neighbours, so all are decoded together each time.
    ids = context[1:]
    shown = len(tokenizer.decode(ids))
    for token in takewhile(lambda token: token != eos, islice(sampled, tokens)):
        ids.append(token)
        text = tokenizer.decode(ids).rstrip("\ufffd")  # which the next token may complete
        yield text[shown:]
        shown = max(shown, len(text))
