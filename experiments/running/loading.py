"""Load the model and the tokenizer of a finished run."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import data_prep
import gpt
from bpe_fast import Tokenizer
from bpe_fast.errors import InputError
from bpe_fast.pretokenization.segmenters import NOT_GIVEN, Function, parts_at
from bpe_fast.storage import StrPath
from experiments.stored import read_run
from experiments.tokenization.arms import load_tokenizer
from experiments.tokenization.interface import StudyTokenizer
from gpt.device import DeviceName, choose_device

type _Function = Callable[[str], Iterable[str]]
type RunSegmenter = _Function | Mapping[str, _Function] | None  # one, or one for each arm

_WORDS_CHECKED = 1000


class LoadedRun(NamedTuple):
    """A run's GPT, in evaluation mode, and the tokenizer on whose ids it was trained."""

    model: gpt.GPT
    tokenizer: StudyTokenizer


def load_run(
    run: StrPath, *, segmenter: RunSegmenter = None, device: DeviceName = None
) -> LoadedRun:
    """Load the trained model and the tokenizer of a run, whichever kind of arm it belongs to.

    Args:
        run: A folder in a study's `runs/`.
        segmenter: If the run's arm cuts words by a function, that function. It is needed only for
            words that the study's corpus lacks. A dictionary may give one for each arm by name.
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
    tokenizer = tokenizer_of(run, segmenter)
    return LoadedRun(model_of(run, tokenizer, device), tokenizer)


def tokenizer_of(run: StrPath, segmenter: RunSegmenter) -> StudyTokenizer:
    """Load a run's tokenizer. If it cuts words by a function, `segmenter` cuts the new ones."""
    arm = read_run(run)["settings"]["arm"]
    tokenizer = load_tokenizer(Path(run, "tokenizer.json"))
    functions = segmenter if isinstance(segmenter, Mapping) else {arm: segmenter}
    if not all(each is None or callable(each) for each in functions.values()):
        raise InputError("segmenter must be a function, or a dictionary of functions by arm")
    if not (function := functions.get(arm)) or not isinstance(tokenizer, Tokenizer):
        return tokenizer
    stored = tokenizer.active_pretokenizer.segmenter
    if not isinstance(stored, Function):
        return tokenizer
    _check_cuts_alike(arm, stored, Function(stored.when, function))
    options = tokenizer.options.with_segmenter(replace(stored, function=function))
    return Tokenizer(tokenizer.model, options)


def _check_cuts_alike(arm: str, stored: Function, given: Function) -> None:
    """Raise `InputError` unless `given` cuts a sample of the corpus' words as the study did."""
    words = list(stored.known)[:: 1 + len(stored.known) // _WORDS_CHECKED]
    for word, cuts in zip(words, given.cuts_in(words), strict=True):
        if cuts != stored.known[word]:
            raise InputError(
                f"this is not the segmenter of the arm {arm!r}: it gives {parts_at(word, cuts)}, "
                f"where the study had {parts_at(word, stored.known[word])}"
            )


@contextmanager
def asking_for_the_segmenter(run: StrPath) -> Iterator[None]:
    """If the `with` block meets a word that needs the run's function, say how to give that."""
    try:
        yield
    except InputError as error:
        if NOT_GIVEN not in str(error):
            raise
        advice = (
            f"the arm {read_run(run)['settings']['arm']!r} cuts words by a function, and its "
            "corpus lacks this one: in Python, give that function as segmenter="
        )
        raise InputError(str(error).replace(NOT_GIVEN, advice)) from error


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


def normalized(run: StrPath, texts: Iterable[str], is_canonical: bool = False) -> list[str]:
    """Return the texts normalised and folded as the corpus was on which the run was trained.

    Set `is_canonical` if they have been put into `canonical_form` already.
    """
    settings = read_run(run)["settings"]["corpus"]["settings"]
    if settings["normalize"] and not is_canonical:
        texts = map(data_prep.canonical_form, texts)
    return [data_prep.folded_form(text, settings.get("fold", ())) for text in texts]
