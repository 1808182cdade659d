"""Define the arms of a study, which are the tokenizers that it compares, and train or load them."""

import hashlib
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

import bpe_fast
from bpe_fast import Tokenizer
from bpe_fast.arrays import as_pieces
from bpe_fast.errors import InputError
from bpe_fast.formats import reading
from bpe_fast.models.bpe.vocabulary import MAX_SIZE
from bpe_fast.models.model import check_special_tokens
from bpe_fast.options import EOS, Options
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.segmenters import Function, Lexicon, Segmenter
from bpe_fast.storage import StrPath
from bpe_fast.streaming.counting import TrainingText
from bpe_fast.streaming.workers import Encoded
from experiments.tokenization.arm_names import (
    LEXICONS,
    MODIFIERS,
    RECIPES,
    is_file_or_hub_name,
    lexicon_in,
)
from experiments.tokenization.hub import tokenizer_file
from experiments.tokenization.interface import StudyTokenizer
from experiments.tokenization.lexicon import read_lexicon
from experiments.tokenization.sentencepiece_model import SentencePieceTokenizer, is_sentencepiece

_TRAINING_OPTIONS = list(inspect.signature(bpe_fast.train).parameters)[2:]  # after texts and size


@dataclass(frozen=True)
class Arm:
    """One of the tokenizers that a study compares, at every vocabulary size of the study.

    Attributes:
        name: What the results and the report call it.
        options: Options of `bpe_fast.train`, with which the study trains it.
        source: Instead of options, the path or Hugging Face Hub name of a finished tokenizer.
        superword_share: Superwords start when this share of each vocabulary size is reached.
        dropout: The probability of BPE-dropout on the training text, drawn anew for each epoch.

    Example:
        >>> short_tokens = Arm("short", {"pretokenizer": "latin", "max_token_length": 4})
        >>> ready_made = Arm("gpt2", source="openai-community/gpt2")
    """

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    source: str | None = None
    superword_share: float | None = None
    dropout: float = 0.0

    @classmethod
    def named(cls, name: str) -> "Arm":
        """Make an arm from a name as the command line takes it.

        Args:
            name: A pre-tokenizer with any modifiers, such as `latin`, `greek+markers+dropout` or
                `words+lexicon=stems.tsv`; or a tokenizer.json or a SentencePiece `.model`; or a
                Hub name, such as `openai-community/gpt2`.

        Returns:
            The arm.

        Example:
            >>> Arm.named("latin+char").options
            {'pretokenizer': 'latin', 'unit': 'char'}
        """
        if is_file_or_hub_name(name):
            return cls(name, source=name)
        lexicon = lexicon_in(name)
        pretokenizer, *modifiers = (name.replace(lexicon[0], "") if lexicon else name).split("+")
        settings: dict[str, Any] = {"pretokenizer": pretokenizer, **RECIPES.get(pretokenizer, {})}
        for modifier in modifiers:
            if modifier not in MODIFIERS:
                known = ", ".join([*MODIFIERS, *(f"{kind}=FILE" for kind in LEXICONS)])
                raise InputError(f"unknown '+{modifier}': choose from {known}")
            if any(settings.get(key, value) != value for key, value in MODIFIERS[modifier].items()):
                raise InputError(f"{name}: '+{modifier}' contradicts what comes before it")
            settings |= MODIFIERS[modifier]
        if lexicon:
            settings["segmenter"] = read_lexicon(lexicon["path"])
            settings["segment_when"] = LEXICONS[lexicon["kind"]]
        own = {key: settings.pop(key) for key in ("superword_share", "dropout") if key in settings}
        return cls(name, settings, **own)

    def __post_init__(self) -> None:
        with _naming(self):
            if unknown := set(self.options) - set(_TRAINING_OPTIONS):
                raise InputError(f"{min(unknown)!r} is not an option of training")
            if self.source and (self.options or self.superword_share):
                raise InputError("a finished tokenizer takes no options of training")
            if not (0 <= self.dropout <= 1 and 0 <= (self.superword_share or 0) <= 1):
                raise InputError("dropout and superword_share must be from 0 to 1")
            check_special_tokens(self.options.get("special_tokens", []))
            options = _resolved(self)
            if self.dropout and (self.source or options.unit.merges_cross_pieces):
                raise InputError("dropout needs a tokenizer trained here, not by words")
            if self.dropout and options.algorithm != "bpe":
                raise InputError(
                    f"only BPE has dropout, so it does not go with {options.algorithm}"
                )

    def __getstate__(self) -> dict[str, Any]:
        made_anew = ("finished", "segmenter")
        return {name: value for name, value in vars(self).items() if name not in made_anew}

    @cached_property
    def finished(self) -> StudyTokenizer | None:
        """The ready-made tokenizer that `source` names, with `[EOS]` added, or None without one."""
        return load_tokenizer(self.source).with_special_token(EOS) if self.source else None

    @cached_property
    def segmenter(self) -> Segmenter | None:
        """The refining step for the option `segmenter`, which all of the arm's tokenizers share."""
        splitter, when = self.options.get("segmenter"), self.options.get("segment_when", "always")
        step = None if splitter is None else Segmenter.of(splitter, when)
        return replace(step, is_recorded=True) if isinstance(step, Function) else step

    @cached_property
    def _digests(self) -> dict[str, str]:
        """What `identity_on` has found out about a segmenter that is a function, by corpus."""
        return {}

    @cached_property
    def identity(self) -> Any:
        """A JSON-serialisable value that identifies the arm's tokenizer, apart from text and size.

        It is the hash of a ready-made tokenizer's file, or else a list of all that decides
        training. A segmenter that is a function can be told from another only on some text.
        """
        if self.source:
            return hashlib.sha256(tokenizer_file(self.source).read_bytes()).hexdigest()
        options = _resolved(self)
        named = options.by_name()
        if isinstance(self.segmenter, Lexicon):
            named["segmenter"] = self.segmenter.digest
        patterns = [asdict(s.pretokenizer.with_segmenter(None)) for s in options.stages(MAX_SIZE)]
        return [named, _special_tokens(self), patterns, unicode.VERSION]


def identity_on(arm: Arm, corpus_hash: str, texts: Callable[[], pa.ChunkedArray]) -> Any:
    """Return the arm's `identity`, and if its segmenter is a function, a hash of the cuts it makes.

    The function is judged by what it does to the corpus' `texts` and not by its code, since it may
    depend on other functions, on variables and on files. The arm keeps the hash under
    `corpus_hash`, and takes it along to other processes.
    """
    if not isinstance(arm.segmenter, Function):
        return arm.identity
    if corpus_hash not in arm._digests:
        pretokenizer = _resolved(arm).first_pretokenizer
        matches = TrainingText(texts()).pieces(replace(pretokenizer, steps=())).rows
        with _naming(arm):
            parts = pretokenizer.refine(as_pieces(matches)).values
        arm._digests[corpus_hash] = hashlib.sha256(parts.offsets.astype("<u4").data).hexdigest()
    return [arm.identity, arm._digests[corpus_hash]]


def markers_of(arm: Arm) -> Sequence[str]:
    """Return the kinds of marker that the arm's tokenizers have."""
    return arm.finished.markers if arm.finished else arm.options.get("markers", ())


def trains_lossy(arm: Arm) -> bool:
    """Return whether the arm is trained with a pre-tokenizer that drops white space."""
    return not arm.source and not _resolved(arm).first_pretokenizer.is_lossless


def sizes_of(arm: Arm, vocab_sizes: Sequence[int]) -> list[int]:
    """Return the vocabulary sizes at which an arm is run, in rising order and without repeats.

    They are `vocab_sizes`, unless the arm is a ready-made tokenizer, which has only its own size.
    """
    return [arm.finished.vocab_size] if arm.finished else sorted(set(map(int, vocab_sizes)))


def tokenizers_of(
    arm: Arm, training: pa.ChunkedArray, vocab_sizes: Sequence[int], progress: bool = False
) -> Sequence[StudyTokenizer]:
    """Train an arm's tokenizer on `training` at each size, and return them from the smallest up.

    Each has `[EOS]`. A size that the text has too few pairs to reach is left out, with a warning.
    An arm that is a ready-made tokenizer gives just that one, whatever the sizes.
    """
    return [arm.finished] if arm.finished else _trained(arm, training, vocab_sizes, progress)


def encodings_of(
    arm: Arm,
    training: pa.ChunkedArray,
    texts: pa.ChunkedArray,
    vocab_sizes: Sequence[int],
    progress: bool = False,
) -> Iterator[tuple[StudyTokenizer, Iterable[Encoded]]]:
    """Make an arm's tokenizers as `tokenizers_of` does, and yield each with its ids for `texts`.

    They are trained on `training`. The ids come in batches, as from `Tokenizer.encode_stream`.
    Where the smaller vocabularies are the start of the largest, the texts are encoded only once.
    """
    if arm.source or len(vocab_sizes) < 2 or _resolved(arm).superword_from or not _is_nested(arm):
        for tokenizer in tokenizers_of(arm, training, vocab_sizes, progress):
            yield tokenizer, tokenizer.encode_stream(texts, progress=progress)
    elif trained := _trained(arm, training, vocab_sizes, progress):
        sizes = [each.vocab_size for each in trained]
        at_sizes = trained[-1].encode_at_sizes(texts, sizes, progress=progress)
        for tokenizer, ids in zip(trained, at_sizes, strict=True):
            yield tokenizer, [Encoded(ids.values.to_numpy(), ids.offsets.to_numpy()[1:])]


def _trained(
    arm: Arm, training: pa.ChunkedArray, vocab_sizes: Sequence[int], progress: bool
) -> list[Tokenizer]:
    """Train an arm's tokenizer at each size, and return them from the smallest up.

    A size that the text has too few pairs to reach is left out, with a warning.
    """

    def train(size: int) -> Tokenizer:
        more: dict[str, Any] = {
            "special_tokens": _special_tokens(arm),
            "threads": arm.options.get("threads"),
        }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no (pair|substring) is left")
            return bpe_fast.train(
                training, size, progress=progress, **_options_at(arm, size) | more
            )

    sizes = sizes_of(arm, vocab_sizes)
    with _naming(arm):
        if _is_nested(arm):
            largest = train(sizes[-1])
            trained = [largest.truncate(min(size, largest.vocab_size)) for size in sizes]
        else:
            trained = list(map(train, sizes))
    reached = [each for each, size in zip(trained, sizes, strict=True) if each.vocab_size == size]
    if len(reached) < len(sizes):
        most = trained[-1].vocab_size
        message = f"{arm.name}: this corpus gives at most {most} tokens, so no larger size is run"
        warnings.warn(message, stacklevel=2)
    return reached


def _is_nested(arm: Arm) -> bool:
    """Return whether each of the arm's vocabularies is the start of every larger one."""
    options = _resolved(arm)
    depends_on_size = arm.superword_share or options.unit.merges_cross_pieces
    return options.algorithm == "bpe" and not depends_on_size


def _options_at(arm: Arm, size: int) -> dict[str, Any]:
    """Return the options of training that decide the merges of the tokenizer of this size."""
    apart = ("threads", "progress", "special_tokens")
    options = {name: value for name, value in arm.options.items() if name not in apart}
    if arm.segmenter:
        options["segmenter"] = arm.segmenter
    if arm.superword_share:
        options["superword_from"] = max(round(arm.superword_share * size), 256)
    return options


def _resolved(arm: Arm) -> Options:
    """Return the arm's options as objects, at the largest size, where every stage is reached."""
    return Options.named(**_options_at(arm, MAX_SIZE))


def _special_tokens(arm: Arm) -> list[str]:
    required = _resolved(arm).unit.required_special_tokens
    return list(dict.fromkeys([EOS, *arm.options.get("special_tokens", []), *required]))


@contextmanager
def _naming(arm: Arm) -> Iterator[None]:
    """Put the arm's name before the message of any `InputError` raised in the `with` block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{arm.name}: {error}") from error


def arms_of(arms: str | Sequence[str | Arm]) -> list[Arm]:
    """Return a fresh `Arm` for each name or arm, and check that no two have the same name.

    An `Arm` is copied because it caches its tokenizer's file, which may have changed since.
    """
    listed = [arms] if isinstance(arms, str) else arms
    chosen = [Arm.named(arm) if isinstance(arm, str) else replace(arm) for arm in listed]
    if not chosen or len({arm.name for arm in chosen}) < len(chosen):
        raise InputError("give at least one arm, and none twice")
    return chosen


def load_tokenizer(source: StrPath) -> StudyTokenizer:
    """Load a tokenizer.json, its folder, a SentencePiece `.model`, or a name on the Hub.

    The result is a `bpe_fast.Tokenizer` if that can run it, and otherwise a `ForeignTokenizer`,
    which uses Hugging Face's `tokenizers`. One that cuts words by a function can decode, and if a
    study saved it, can encode the words of that study's corpus. Any other word raises `InputError`.
    """
    path = tokenizer_file(source)
    if is_sentencepiece(path):
        return SentencePieceTokenizer.load(path)
    try:
        return Tokenizer(*reading.read(path))
    except InputError:
        if b'"bpe_fast"' in path.read_bytes():
            raise
    from experiments.tokenization.foreign import ForeignTokenizer

    return ForeignTokenizer.load(path)
