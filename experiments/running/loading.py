"""Load the model and the tokenizer of a finished run."""

from pathlib import Path
from typing import NamedTuple

import data_prep
import gpt
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.stored import read_run
from experiments.tokenization.arms import load_tokenizer
from experiments.tokenization.interface import StudyTokenizer
from gpt.device import DeviceName, choose_device


class LoadedRun(NamedTuple):
    """A run's GPT, in evaluation mode, and the tokenizer on whose ids it was trained."""

    model: gpt.GPT
    tokenizer: StudyTokenizer


def load_run(run: StrPath, *, device: DeviceName = None) -> LoadedRun:
    """Load the trained model and the tokenizer of a run, whichever kind of arm it belongs to.

    Args:
        run: A folder in a study's `runs/`.
        device: Where to put the model, such as "cpu" or "cuda". By default it is a GPU, if there is
            one.

    Returns:
        The named tuple `(model, tokenizer)`. The model is a `gpt.GPT` in evaluation mode.

    Example:
        >>> import data_prep, experiments
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> name = experiments.sweep("corpus.arrow", "study", study)["run"][0]
        >>> model, tokenizer = load_run(f"study/runs/{name}")
        >>> model.vocab_size, tokenizer.decode(tokenizer.encode("λόγος"))
        (300, 'λόγος')
    """
    read_run(run)  # which refuses any other folder
    tokenizer = load_tokenizer(Path(run, "tokenizer.json"))
    return LoadedRun(model_of(run, tokenizer, device), tokenizer)


def model_of(run: StrPath, tokenizer: StudyTokenizer, device: DeviceName) -> gpt.GPT:
    """Load a run's model, and check that it has the vocabulary size of the run's `tokenizer`."""
    model = gpt.load_model(Path(run, "model.safetensors"), choose_device(device))
    if tokenizer.vocab_size != model.vocab_size:
        raise InputError(
            f"the model and the tokenizer in {run} have vocabularies of different sizes"
        )
    return model


def window_of(run: StrPath) -> int:
    """Return the length in tokens of the windows in which a run's held-out text was scored."""
    return read_run(run)["result"]["window_tokens"]


def normalized(run: StrPath, texts: list[str]) -> list[str]:
    """Return the texts normalised as the corpus was on which the run was trained."""
    if read_run(run)["settings"]["corpus"]["settings"]["normalize"]:
        return list(map(data_prep.canonical_form, texts))
    return texts
