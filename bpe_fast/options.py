"""The options of training, which a tokenizer keeps so that it can be saved and trained further."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple, get_args

from bpe_fast.arrays import Json
from bpe_fast.errors import InputError
from bpe_fast.models.units import MaxWords, Unit, choose_unit
from bpe_fast.pretokenization.patterns import Pretokenizer, choose
from bpe_fast.pretokenization.segmenters import Segmenter, SegmentWhen, WordSplitter

Algorithm = Literal["bpe", "unigram", "mingram"]
Ties = Literal["first", "huggingface"]

EOS = "[EOS]"

_NOT_NAMED = {"first_pretokenizer", "is_nfc", "batching"}  # a file has these in sections of its own


class Stage(NamedTuple):
    """A part of training, in which the vocabulary grows to `vocab_size` under one pre-tokenizer."""

    vocab_size: int
    pretokenizer: Pretokenizer


@dataclass(frozen=True)
class Options:
    """The options of `bpe_fast.train`, which describes them, checked and turned into objects.

    Attributes:
        first_pretokenizer: The pre-tokenizer with which training starts. Superwords later change
            it, and its segmenter may be for training only, so a trained tokenizer cuts text by its
            own `active_pretokenizer`.
        superword_from: The size from which superwords were made. If the pairs inside words ran out
            before the size that was asked for, this is smaller, and `superword_asked` has that
            size.
        keeps_ids: Whether further training leaves the special tokens' ids as they are. That is so
            for a tokenizer from another library, since a model may depend on them.
        is_nfc: Whether text is first normalized to NFC, as another library's file may ask.
        batching: What `formats.batching` keeps of such a file, to write it back.
    """

    first_pretokenizer: Pretokenizer
    unit: Unit = field(default_factory=Unit)
    algorithm: Algorithm = "bpe"
    ties: Ties = "first"
    min_frequency: int = 1
    max_token_length: int | None = None
    superword_from: int | None = None
    superword_asked: int | None = None
    keeps_ids: bool = False
    is_nfc: bool = False
    batching: Json = field(default_factory=dict, hash=False)

    @classmethod
    def named(
        cls,
        pretokenizer: str = "words",
        pattern: str | None = None,
        suffixes: Sequence[str] | None = None,
        markers: Sequence[str] = (),
        unit: str = "byte",
        max_words: MaxWords = "half",
        *,
        segmenter: WordSplitter | None = None,
        segment_when: SegmentWhen = "always",
        **others: Any,
    ) -> "Options":
        """Return the options for these arguments of `bpe_fast.train`, or raise `InputError`.

        `others` sets the remaining fields of `Options`, such as `ties` and `min_frequency`.
        """
        if unknown := set(others) - (set(cls.__annotations__) - _NOT_NAMED):
            raise InputError(f"{min(unknown)!r} is not an option of training")
        chosen = choose(pretokenizer, pattern, suffixes, markers, segmenter, segment_when)
        options = cls(chosen, choose_unit(unit, max_words, chosen.is_lossless), **others)
        if markers and (not options.unit.is_byte_level or options.superword_from):
            raise InputError("markers go with unit='byte' only, and not with superword_from")
        if chosen.segmenter and (options.unit.merges_cross_pieces or options.superword_from):
            raise InputError("merges would cross a segmenter's cuts with unit='word' or superwords")
        return options

    def by_name(self) -> dict[str, Any]:
        """Return the arguments for which `named` gives these options, as JSON can hold them.

        A segmenter that is a function is only mentioned, as "function".
        """
        named = {
            **self.first_pretokenizer.options(),
            "unit": self.unit.name,
            "max_words": self.unit.max_words,
            "ties": self.ties,
            "min_frequency": self.min_frequency,
            "max_token_length": self.max_token_length,
            "superword_from": self.superword_from,
        }
        seldom_set = {
            "algorithm": self.algorithm != "bpe" and self.algorithm,
            "superword_asked": self.superword_asked,
            "keeps_ids": self.keeps_ids,
        }
        return named | {name: value for name, value in seldom_set.items() if value}

    def __post_init__(self) -> None:
        if self.ties not in get_args(Ties):
            raise InputError(f"ties must be one of {get_args(Ties)}, not {self.ties!r}")
        self._check_integer("min_frequency", 0)
        self._check_integer("max_token_length", 1, None)
        self._check_integer("superword_from", 256, None)
        self._check_integer("superword_asked", 256, None)
        self._check_algorithm()
        if self.superword_from and not self.unit.is_lossless:
            raise InputError("a pre-tokenizer that drops white space has no superwords")
        if self.superword_from and self.unit.merges_cross_pieces:
            raise InputError(
                "with unit='word' all merges cross spaces, so leave superword_from out"
            )

    def _check_algorithm(self) -> None:
        if (name := self.algorithm) not in get_args(Algorithm):
            raise InputError(f"algorithm must be one of {get_args(Algorithm)}, not {name!r}")
        if name != "bpe" and not self.unit.is_byte_level:
            raise InputError(f"{name} goes with unit='byte' only, and keeps all white space")
        if name != "bpe" and self.superword_from:
            raise InputError(f"only BPE has superwords, so they do not go with {name}")
        if name == "unigram" and self.ties != "first":
            raise InputError("unigram merges no pairs, so leave ties out")

    def _check_integer(self, name: str, least: int, *also_allowed: Any) -> None:
        value = getattr(self, name)
        if isinstance(value, Integral) and least <= int(value) < 1 << 63:
            object.__setattr__(self, name, int(value))  # JSON cannot hold NumPy's integers
        elif value not in also_allowed:
            raise InputError(f"{name} must be an integer of at least {least}, not {value!r}")

    def stages(self, vocab_size: int) -> list[Stage]:
        """Return the stages of training to this size: one, or two if it reaches superwords."""
        first = self.first_pretokenizer
        if self.superword_from is None or vocab_size <= self.superword_from:
            return [Stage(vocab_size, first)]
        return [Stage(self.superword_from, first), Stage(vocab_size, first.across_spaces())]

    def pretokenizer_at(self, vocab_size: int) -> Pretokenizer:
        """Return the pre-tokenizer by which a trained tokenizer of this size cuts text."""
        return self.stages(vocab_size)[-1].pretokenizer.after_training()

    def with_first_stage_ended_at(self, vocab_size: int) -> "Options":
        """Return a copy in which superwords start early, at `vocab_size`.

        It is for a training whose pairs inside words ran out at that size. The former
        `superword_from` is kept as `superword_asked`.
        """
        return replace(self, superword_from=vocab_size, superword_asked=self.superword_from)

    def with_segmenter(self, other: Segmenter) -> "Options":
        """Return a copy with `other` in place of the segmenter that these options have."""
        return replace(self, first_pretokenizer=self.first_pretokenizer.with_segmenter(other))

    def with_one_more_id(self) -> "Options":
        """Return a copy for a vocabulary that gains a special token.

        The sizes `superword_from` and `superword_asked` count special tokens, so each that is set
        rises by one.
        """
        first, asked = (size and size + 1 for size in (self.superword_from, self.superword_asked))
        return replace(self, superword_from=first, superword_asked=asked)

    def truncated(self, vocab_size: int) -> tuple["Options", int]:
        """Return the options and the size with which training to a smaller `vocab_size` would end.

        They are these options and `vocab_size`, unless superwords started early and `vocab_size` is
        at most `superword_asked`. Such a training makes no superwords, so it keeps the
        `superword_from` that was asked for, and stops no later than where the pairs inside words
        ran out.
        """
        if self.superword_from and vocab_size <= (self.superword_asked or 0):
            as_asked = replace(self, superword_from=self.superword_asked, superword_asked=None)
            return as_asked, min(vocab_size, self.superword_from)
        return self, vocab_size
