"""Rank tokenizers on held-out text, before any GPT is trained."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

import data_prep
from bpe_fast import storage
from bpe_fast.arrays import id_dtype
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from bpe_fast.streaming.encoding import collected
from experiments import held_out
from experiments.metrics import EncodedCorpus, described, headings, measure_tokenizer
from experiments.own_metrics import OwnMetrics, declared
from experiments.reporting.tables import SETTING_COLUMNS, Columns, Table
from experiments.tokenization import treebank
from experiments.tokenization.arms import Arm, arms_of, tokenizers_of
from experiments.tokenization.by_language import Languages, language_tables
from experiments.tokenization.interface import StudyTokenizer, is_lossless_on, token_starts_in
from experiments.tokenization.lossy import warn_of_lossy_arms
from experiments.tokenization.morphemes import COLUMNS as MORPHEME_COLUMNS
from experiments.tokenization.morphemes import GoldWords

_TREEBANK_COLUMNS: Columns = {
    f"{level}_{score}": (f"{level} {score}", "{:.1%}")
    for level in ("piece", "token")
    for score in ("precision", "recall")
}


def compare(
    corpus: StrPath,
    arms: Sequence[str | Arm],
    *,
    vocab_size: int = 8192,
    conllu: StrPath | None = None,
    enclitics: Sequence[str] = (),
    morphemes: StrPath | None = None,
    metrics: OwnMetrics = (),
    progress: bool = False,
) -> pa.Table:
    """Rank tokenizers on a corpus' validation split in seconds, without training a GPT.

    Args:
        corpus: A corpus file. Its training split trains the tokenizers, and a bigram model of each.
        arms: The tokenizers: each an `Arm`, or a name that `Arm.named` takes.
        vocab_size: The size of the tokenizers that are trained here.
        conllu: A treebank file. Cuts inside words are then scored against its multi-word tokens.
        enclitics: Score only the multi-word tokens that end in one of these.
        morphemes: A file that `read_lexicon` reads. Cuts between tokens are then scored against
            its morphemes, on those of its words that the corpus has and no arm's lexicon lists.
        metrics: Metrics of your own, as for `Study`. Those that need a GPT or the test split are
            left out.
        progress: Whether to show progress bars on a terminal.

    Returns:
        A table with a row for each arm and a column for each metric. The best arm, by the bigram
        model's bits per byte, comes first. A lossy tokenizer has no such figure, and comes last.
        If the corpus has several languages, each metric also has a column for each language of the
        validation text, such as `bytes_per_token_lat`.

    Example:
        >>> import data_prep
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> compare("corpus.arrow", ["none", "words"], vocab_size=2000)["arm"].to_pylist()
        ['words', 'none']
    """
    chosen, own = arms_of(arms), declared(metrics, _TREEBANK_COLUMNS | MORPHEME_COLUMNS)
    if any(arm.dropout for arm in chosen):
        raise InputError("dropout changes only how a GPT is trained: sweep it instead")
    if enclitics and not conllu:
        raise InputError("enclitics are scored against a treebank, so name its CoNLL-U file too")
    documents = data_prep.open_corpus(corpus)
    training, validation = (data_prep.split_of(documents, s) for s in ("train", "validation"))
    spans = held_out.choose(documents, ("validation",), None)["validation"].spans
    scored = pa.chunked_array([held_out.texts_of(validation["text"], spans)])
    texts = {"train": training["text"], "validation": scored}
    warn_of_lossy_arms(chosen, held_out.rows_of(validation, spans))
    languages = Languages.of(documents, validation["language"].take(spans[:, 0]))
    words = treebank.read_words(conllu, enclitics) if conllu else None
    both = pa.concat_tables([training, validation])["text"]
    gold = GoldWords.of(morphemes, both, chosen) if morphemes else None
    rows = []
    for arm in chosen:
        tokenizers = tokenizers_of(arm, texts["train"], [vocab_size], progress)
        if not tokenizers:
            raise InputError(f"{arm.name}: this corpus is too small for {vocab_size} tokens")
        (tokenizer,), dtype = tokenizers, id_dtype(tokenizers[0].vocab_size)
        ids = {split: collected(tokenizer.encode_stream(texts[split]), dtype) for split in texts}
        encoded = EncodedCorpus(tokenizer, texts, {split: ids[split].values for split in ids})
        measured = measure_tokenizer(encoded) | measure_tokenizer(encoded, own)
        row = {"arm": arm.name, "vocab_size": tokenizer.vocab_size, **measured}
        row |= _score_cuts(tokenizer, words) if words else {}
        row |= gold.scores(arm, tokenizer) if gold else {}
        rows.append(row | languages.measured(encoded, ids["validation"].offsets, own))
    rows.sort(key=lambda row: row["bigram_validation_bpb"] or math.inf)
    header = {
        "metrics": described(own),
        "morphemes": gold.caption if gold else None,
        "languages": languages.sizes(scored),
    }
    return storage.with_header(pa.Table.from_pylist(rows), header)


def comparison_text(comparison: pa.Table) -> str:
    """Lay out what `compare` returned for a terminal."""
    header, rows = storage.header_of(comparison), comparison.to_pylist()
    known = SETTING_COLUMNS | headings("tokenizer", header["metrics"]) | _TREEBANK_COLUMNS
    columns = {name: form for name, form in known.items() if name in comparison.column_names}
    tables = [
        Table("", columns, rows),
        *language_tables(rows, header["languages"], header["metrics"]),
    ]
    if header["morphemes"]:
        columns = {"arm": SETTING_COLUMNS["arm"], **MORPHEME_COLUMNS}
        scores = comparison.select(list(columns)).to_pylist()
        tables.append(Table(header["morphemes"], columns, scores))
    parts = [table.text() for table in tables]
    if absent := [name for name, n_bytes in header["languages"].items() if not n_bytes]:
        parts.append(f"The validation text has nothing in {', '.join(absent)}.")
    return "\n\n".join(parts)


def _score_cuts(tokenizer: StudyTokenizer, words: list[treebank.Word]) -> dict[str, float | None]:
    """Score how well a tokenizer's cuts inside words match those of a treebank.

    The keys are `piece_precision`, `piece_recall`, `token_precision` and `token_recall`, for the
    boundaries of pieces and of tokens. All are None if the tokenizer is lossy on these words, and
    the first two if it does not show its pieces.
    """
    text, scores = treebank.running_text(words), dict[str, float | None].fromkeys(_TREEBANK_COLUMNS)
    if is_lossless_on(tokenizer, [text]):
        cuts = {"token": _token_cuts(tokenizer, text)}
        if pieces := tokenizer.pretokenize(text):
            cuts["piece"] = accumulate(map(len, pieces))
        for level, found in cuts.items():
            precision, recall = treebank.precision_and_recall(words, found)
            scores |= {f"{level}_precision": precision, f"{level}_recall": recall}
    return scores


def _token_cuts(tokenizer: StudyTokenizer, text: str) -> Iterable[int]:
    """Return, for each token of the text, the index of the character in which it starts."""
    starts, encoded = token_starts_in(tokenizer, text), np.frombuffer(text.encode(), np.uint8)
    return (np.flatnonzero(encoded & 0xC0 != 0x80).searchsorted(starts, "right") - 1).tolist()
