"""Generate text with the model of a finished run."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import Any

import gpt
from bpe_fast.errors import InputError
from bpe_fast.options import EOS
from bpe_fast.storage import StrPath
from experiments.running.loading import RunSegmenter, asking_for_the_segmenter, load_run, normalized
from experiments.tokenization.interface import StudyTokenizer, drops_white_space
from gpt.device import DeviceName

_NO_CHARACTER = "\ufffd"
_MOST_HELD_BACK = 32  # tokens that may be held back until they complete a character
_PROMPT_TAIL = 8  # earlier tokens that are decoded along with a new one, as its context


def generate(
    run: StrPath,
    prompt: str = "",
    *,
    tokens: int = 200,
    temperature: float = 0.8,
    segmenter: RunSegmenter = None,
    device: DeviceName = None,
    **options: Any,
) -> Iterator[str]:
    """Continue a text with a trained model, and give the result as it is written.

    Args:
        run: A folder in a study's `runs/`.
        prompt: The text to continue. It is normalised as the run's corpus was.
        tokens: The most tokens to add. The model may end the text sooner.
        temperature: Lower values favour likelier tokens, and 0 always takes the likeliest.
        segmenter: If the run's arm cuts words by a function, that function. It is needed only for
            words that the study's corpus lacks. A dictionary may give one for each arm by name.
        device: Where to run the model, such as "cpu" or "cuda". By default it is a GPU, if there is
            one.
        **options: `top_k`, `top_p` and `seed`, as for `gpt.sample`.

    Yields:
        First the prompt, and then its continuation, a few whole characters at a time.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> name = experiments.sweep("corpus.arrow", "study", study)["run"][0]
        >>> "".join(generate(f"study/runs/{name}", "καὶ", tokens=5)).startswith("καὶ")
        True
    """
    model, tokenizer, prompt = _open(run, prompt, segmenter, device)
    options["temperature"] = temperature
    with asking_for_the_segmenter(run):
        context, steps = _steps(model, tokenizer, prompt, tokens, **options)
    yield prompt
    yield from stream_text(tokenizer, context, (token for (token,) in steps))


def generate_batch(
    run: StrPath,
    prompt: str = "",
    *,
    samples: int,
    tokens: int = 200,
    temperature: float = 0.8,
    segmenter: RunSegmenter = None,
    device: DeviceName = None,
    **options: Any,
) -> list[str]:
    """Continue a text in several ways at once, which is faster than one after another.

    Args:
        run: A folder in a study's `runs/`.
        prompt: The text to continue. It is normalised as the run's corpus was.
        samples: How many continuations to write.
        tokens: The most tokens to add to each.
        temperature: Lower values favour likelier tokens, and 0 always takes the likeliest.
        segmenter: If the run's arm cuts words by a function, that function. It is needed only for
            words that the study's corpus lacks. A dictionary may give one for each arm by name.
        device: Where to run the model, such as "cpu" or "cuda". By default it is a GPU, if there is
            one.
        **options: `top_k`, `top_p` and `seed`, as for `gpt.sample`.

    Returns:
        The texts, each starting with the prompt.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> name = experiments.sweep("corpus.arrow", "study", study)["run"][0]
        >>> len(generate_batch(f"study/runs/{name}", "καὶ", samples=3, tokens=5))
        3
    """
    model, tokenizer, prompt = _open(run, prompt, segmenter, device)
    options |= {"samples": samples, "temperature": temperature}
    with asking_for_the_segmenter(run):
        texts = continuations(model, tokenizer, prompt, tokens, **options)
    return [prompt + text for text in texts]


def continuations(
    model: gpt.GPT, tokenizer: StudyTokenizer, prompt: str, tokens: int, **options: Any
) -> list[str]:
    """Sample continuations of a prompt, of at most `tokens` tokens, and return them without it.

    `options` are passed to `gpt.sample`. There is one continuation unless `samples` asks for more.
    """
    context, steps = _steps(model, tokenizer, prompt, tokens, **options)
    rows = list(zip(*steps, strict=True)) or [()] * options.get("samples", 1)
    return ["".join(stream_text(tokenizer, context, row)) for row in rows]


def stream_text(tokenizer: StudyTokenizer, before: list[int], ids: Iterable[int]) -> Iterator[str]:
    """Decode `ids` as they arrive, and yield their text up to the first `[EOS]`.

    `before` has the ids that precede them, such as a prompt's. Its text is not yielded, but it is
    needed because a token's text can depend on the tokens before it. Bytes that form no character
    are dropped.
    """

    def text_of(ids: list[int]) -> str:
        if drops_white_space(tokenizer):
            return "".join(f" {tokenizer.token_text(token)}" for token in ids)
        return tokenizer.decode(ids).replace(_NO_CHARACTER, "")

    before, held = before[-_PROMPT_TAIL:], []
    for token in takewhile(tokenizer.special_tokens[EOS].__ne__, ids):
        held.append(token)
        text = text_of(before + held)[len(text_of(before)) :]
        is_whole = text and not tokenizer.decode(held).endswith(_NO_CHARACTER)
        if is_whole or len(held) == _MOST_HELD_BACK:
            yield text
            before, held = (before + held)[-len(held) - _PROMPT_TAIL :], []
    yield text_of(before + held)[len(text_of(before)) :]


def _open(
    run: StrPath, prompt: str, segmenter: RunSegmenter, device: DeviceName
) -> tuple[gpt.GPT, StudyTokenizer, str]:
    """Return a run's model and tokenizer, and the prompt normalised as its corpus was."""
    # Folding strips white space from the end of a text, but a prompt's text goes on.
    prompt = normalized(run, [prompt + "."])[0][:-1]
    return *load_run(run, segmenter=segmenter, device=device), prompt


def _steps(
    model: gpt.GPT, tokenizer: StudyTokenizer, prompt: str, tokens: int, **options: Any
) -> tuple[list[int], Iterator[list[int]]]:
    """Return the prompt's ids, and an iterator over `tokens` steps of sampling after them.

    Each step is a list with the next id of every sample. `options` are passed to `gpt.sample`.
    """
    if tokens < 0:
        raise InputError("the number of tokens must be 0 or more")
    context = tokenizer.encode(prompt).tolist()
    steps = gpt.sample(model, [tokenizer.special_tokens[EOS], *context], **options)
    return context, islice(steps, tokens)
