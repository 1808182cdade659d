"""Every metric that a study reports. To add one, add a line to `METRICS`.

A metric becomes a column of results.parquet, and appears in the report's tables. A tokenizer's
metric also appears in `bpe-fast compare`. `Study(metrics=...)` adds metrics to a single study.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import metrics
from bpe_fast.arrays import Float64s, Ids, Int64s
from experiments.held_out import HELD_OUT
from experiments.tokenization.interface import StudyTokenizer, is_lossless_on
from gpt.settings import RATES

WORD_CHARACTER = r"[^\s\v\x85\pZ]"  # any but white space, as Arrow's regular expressions say it


@dataclass(frozen=True)
class EncodedCorpus:
    """What a tokenizer's metric is computed from.

    Attributes:
        tokenizer: The tokenizer.
        texts: The texts of each split: "train", "validation" and, in a sweep, "test".
        ids: The ids of each split's texts, end to end and without `[EOS]`.
    """

    tokenizer: StudyTokenizer
    texts: Mapping[str, pa.ChunkedArray]
    ids: Mapping[str, Ids]

    def n_bytes(self, split: str = "validation") -> int:
        return pc.sum(pc.binary_length(self.texts[split])).as_py()

    @cached_property
    def counts(self) -> Int64s:
        """The number of times that each token occurs in the validation split, indexed by its id."""
        return metrics.token_counts(self.ids["validation"], self.tokenizer.vocab_size)

    @cached_property
    def is_lossless(self) -> bool:
        """Whether the tokenizer gives all the held-out text back."""
        held_out = (texts for split, texts in self.texts.items() if split != "train")
        return is_lossless_on(
            self.tokenizer, (text.as_py() for texts in held_out for text in texts)
        )

    @cached_property
    def count_models(self) -> dict[str, metrics.UnigramModel | metrics.BigramModel]:
        """A unigram and a bigram model of the training ids, under "unigram" and "bigram"."""
        training = self.ids["train"], self.tokenizer.vocab_size
        return {
            "unigram": metrics.UnigramModel(*training),
            "bigram": metrics.BigramModel(*training),
        }


@dataclass(frozen=True)
class FinishedRun:
    """What a run's metric is computed from.

    Attributes:
        recorded: The values that the run recorded as it trained, and its tokenizer's metrics.
        sizes: For each split, the `bytes` and `characters` that were trained on or scored. A
            held-out split also has its `words`.
        log: The run's log.parquet.
        losses: The run's losses.parquet, with a row for each held-out token.
    """

    recorded: Mapping[str, Any]
    sizes: Mapping[str, Mapping[str, int]]
    log: pa.Table
    losses: pa.Table

    def nats(self, split: str) -> Float64s:
        """Return the loss in nats of each scored token of the split "validation" or "test"."""
        in_split = pc.equal(self.losses["split"], split)
        return self.losses["loss"].filter(in_split).to_numpy().astype(np.float64)

    def last(self, column: str) -> Any:
        """Return a column's value in the last entry of the log."""
        return self.log[column][-1].as_py()


@dataclass(frozen=True)
class Metric[Subject]:
    """One column of a study's results.

    Attributes:
        name: The column's name.
        function: Computes the value, or None where there is none.
        heading: The heading in tables for people. A metric without one is only stored.
        form: The format of its numbers in those tables.
        better: Which direction should mean a lower loss. The report then shows how well this
            metric predicted the order of the GPTs.
        type: The column's Arrow type. By default it follows from the values.
    """

    name: str
    function: Callable[[Subject], Any]
    heading: str | None = None
    form: str = "{:.3f}"
    better: Literal["lower", "higher"] | None = None
    type: pa.DataType | None = None


@dataclass(frozen=True)
class TokenizerMetric(Metric[EncodedCorpus]):
    """A metric of a tokenizer, which is computed from an `EncodedCorpus` and needs no GPT.

    Set `needs_test` if it reads the test split. `bpe-fast compare` then leaves it out.
    """

    needs_test: bool = False


class RunMetric(Metric[FinishedRun]):
    """A metric of a trained GPT, which is computed from a `FinishedRun`."""


type Metrics = Sequence[TokenizerMetric | RunMetric]
type Descriptions = dict[str, dict[str, Any]]  # as `described` gives them


def _count_model_bpb(model: str, split: str, corpus: EncodedCorpus) -> float | None:
    if not corpus.is_lossless:
        return None
    nats = corpus.count_models[model].nats(corpus.ids[split])
    return metrics.bits_per_byte(nats, corpus.n_bytes(split))


def word_counts(texts: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """Count the words of each text. A word is whatever stands between white space."""
    return pc.count_substring_regex(texts, f"{WORD_CHARACTER}+")


def _tokens_per_word(corpus: EncodedCorpus) -> float:
    n_words = pc.sum(word_counts(corpus.texts["validation"])).as_py()
    return len(corpus.ids["validation"]) / max(n_words, 1)


def _partial_tokens(corpus: EncodedCorpus) -> float:
    """Return the share of the validation text's tokens that hold only part of some character."""
    text_of, used = corpus.tokenizer.token_text, np.flatnonzero(corpus.counts).tolist()
    partial_ids = [token for token in used if text_of(token, "ignore") != text_of(token)]
    return float(corpus.counts[partial_ids].sum() / corpus.counts.sum())


def _bits(split: str, run: FinishedRun) -> float | None:
    return float(metrics.bits(run.nats(split).sum())) if run.recorded["lossless"] else None


def _bits_per(unit: str, split: str, run: FinishedRun) -> float | None:
    bits = _bits(split, run)
    return None if bits is None else bits / max(run.sizes[split][unit], 1)


def _mean_loss(split: str, run: FinishedRun) -> float:
    return float(run.nats(split).mean())


def _scored_bytes(split: str, run: FinishedRun) -> int:
    return run.sizes[split]["bytes"]


def _context_bytes(run: FinishedRun) -> int:
    return round(run.recorded["window_tokens"] * run.last("bytes_seen") / run.last("tokens_seen"))


def _median_after_warm_up(column: str, run: FinishedRun) -> float:
    values = run.log[column].to_pylist()
    return median(values[1:] or values)


def _recorded(
    name: str, kind: pa.DataType, heading: str | None = None, form: str = "{:,.0f}"
) -> RunMetric:
    return RunMetric(name, lambda run: run.recorded[name], heading, form, type=kind)


def _logged(name: str, column: str, kind: pa.DataType, heading: str | None = None) -> RunMetric:
    return RunMetric(name, lambda run: run.last(column), heading, "{:,.0f}", type=kind)


_INTEGER, _FLOAT, _STRING = pa.int64(), pa.float64(), pa.string()
VERSIONS = ("bpe_fast", "torch", "numba", "python", "device", "precision")

# fmt: off
METRICS: list[TokenizerMetric | RunMetric] = [
    # The GPT's loss
    *(RunMetric(f"{split}_bpb", partial(_bits_per, "bytes", split)) for split in HELD_OUT),
    *(RunMetric(f"{split}_bpc", partial(_bits_per, "characters", split)) for split in HELD_OUT),
    *(RunMetric(f"{split}_bpw", partial(_bits_per, "words", split)) for split in HELD_OUT),
    *(RunMetric(f"{split}_bits", partial(_bits, split)) for split in HELD_OUT),
    *(RunMetric(f"{split}_loss", partial(_mean_loss, split)) for split in HELD_OUT),
    *(RunMetric(f"{s}_bytes", partial(_scored_bytes, s), type=_INTEGER) for s in HELD_OUT),

    # The model and its training
    _recorded("embedding_parameters", _INTEGER),
    _recorded("body_parameters", _INTEGER),
    _recorded("head_parameters", _INTEGER, "head"),
    _recorded("context_tokens", _INTEGER, "context"),
    _recorded("window_tokens", _INTEGER),
    RunMetric("context_bytes", _context_bytes, "window bytes", "{:,.0f}", type=_INTEGER),
    _logged("steps", "step", _INTEGER, "steps"),
    _logged("tokens_seen", "tokens_seen", _INTEGER),
    _logged("bytes_seen", "bytes_seen", _INTEGER, "bytes seen"),
    _recorded("batch_size", _INTEGER),
    *(_recorded(name, _FLOAT) for name in (*RATES, "weight_decay")),
    RunMetric("epochs", lambda run: run.last("bytes_seen") / run.sizes["train"]["bytes"]),
    _recorded("flops", _FLOAT, "FLOPs", "{:.2e}"),
    _logged("train_seconds", "seconds", _FLOAT),
    RunMetric("tokens_per_second", partial(_median_after_warm_up, "tokens_per_second"),
              "tokens/s", "{:,.0f}"),
    RunMetric("flop_utilisation", partial(_median_after_warm_up, "flop_utilisation")),
    *(_recorded(name, _STRING) for name in VERSIONS),

    # The tokenizer
    TokenizerMetric("pretokenizer", lambda corpus: corpus.tokenizer.pretokenizer, type=_STRING),
    TokenizerMetric("lossless", lambda corpus: corpus.is_lossless, type=pa.bool_()),
    TokenizerMetric("bigram_validation_bpb", partial(_count_model_bpb, "bigram", "validation"),
                    "bigram bits/byte", "{:.4f}", "lower"),
    TokenizerMetric("unigram_validation_bpb", partial(_count_model_bpb, "unigram", "validation"),
                    "unigram bits/byte", "{:.4f}", "lower"),
    TokenizerMetric("bigram_test_bpb", partial(_count_model_bpb, "bigram", "test"),
                    needs_test=True),
    TokenizerMetric("unigram_test_bpb", partial(_count_model_bpb, "unigram", "test"),
                    needs_test=True),
    TokenizerMetric("bytes_per_token", lambda corpus: corpus.n_bytes() / int(corpus.counts.sum()),
                    "bytes/token", "{:.2f}", "higher"),
    TokenizerMetric("tokens_per_word", _tokens_per_word, "tokens/word", "{:.2f}"),
    TokenizerMetric("vocabulary_used", lambda corpus: float((corpus.counts > 0).mean()),
                    "used", "{:.1%}"),
    TokenizerMetric("partial_tokens", _partial_tokens, "partial", "{:.2%}", "lower"),
    TokenizerMetric("renyi_efficiency", lambda corpus: metrics.renyi_efficiency(corpus.counts),
                    "Rényi", "{:.3f}", "higher"),
]
# fmt: on


def measure_tokenizer(corpus: EncodedCorpus, among: Metrics | None = None) -> dict[str, Any]:
    """Compute each `TokenizerMetric` in `among`, or else in `METRICS`, and return them by name.

    Those that need the test split are left out if `corpus` has none.
    """
    return {
        metric.name: metric.function(corpus)
        for metric in (METRICS if among is None else among)
        if isinstance(metric, TokenizerMetric) and ("test" in corpus.texts or not metric.needs_test)
    }


def measure_run(run: FinishedRun, among: Metrics | None = None) -> dict[str, Any]:
    """Compute each `RunMetric` in `among`, or else in `METRICS`, and return the values by name."""
    return {
        metric.name: metric.function(run)
        for metric in (METRICS if among is None else among)
        if isinstance(metric, RunMetric)
    }


def described(declared: Metrics) -> Descriptions:
    """Return what a table needs to know of each metric, by its name, as JSON can hold it."""
    return {
        metric.name: {
            "kind": "run" if isinstance(metric, RunMetric) else "tokenizer",
            "heading": metric.heading,
            "form": metric.form,
            "better": metric.better,
        }
        for metric in declared
    }


def headings(kind: Literal["tokenizer", "run"], own: Descriptions) -> dict[str, tuple[str, str]]:
    """Return the table heading and the format string of each metric of one kind, by its name.

    A user's `own` metrics follow those in `METRICS`. Metrics that have no heading are left out.
    """
    return {
        name: (metric["heading"], metric["form"])
        for name, metric in (described(METRICS) | own).items()
        if metric["kind"] == kind and metric["heading"]
    }
