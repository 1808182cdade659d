"""Fill a study's `tokens/` folder with each tokenizer's arrays and metrics."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

import data_prep
from bpe_fast import TokenArrays, storage
from bpe_fast import metrics as id_metrics
from bpe_fast.options import EOS
from bpe_fast.streaming.workers import Encoded
from data_prep.corpus import SPLITS
from experiments import metrics
from experiments.held_out import HELD_OUT
from experiments.running.source import Source
from experiments.stored import METHOD_VERSION, folder_name, lock
from experiments.tokenization.arms import (
    Arm,
    encodings_of,
    identity_on,
    load_tokenizer,
    markers_of,
    sizes_of,
)
from experiments.tokenization.excerpts import Excerpts
from experiments.tokenization.interface import StudyTokenizer

StudyArrays = TokenArrays[StudyTokenizer]


class Measured(NamedTuple):
    """What is stored beside a tokenizer's arrays.

    Attributes:
        metrics: The value of each of the tokenizer's metrics.
        sizes: For each split, its `bytes` and `characters`, and if it is held out its `words`.
        code: A hash of the file that declares the metrics. If that changes, they are computed anew.
    """

    metrics: dict[str, Any]
    sizes: dict[str, dict[str, int]]
    code: str


def name_of(source: Source, arm: Arm, vocab_size: int | None) -> str:
    """Return the name of the folder in `tokens/` for this text, encoded by this arm at this size.

    The name has a hash of the text and of the arm's options. With None for the size, it names the
    arm as a whole, as its lock does.
    """
    label = f"{arm.options.get('pretokenizer', 'tokens')}-{vocab_size}"
    identity = identity_on(arm, source.content_hash, lambda: _whole_corpus(source)["text"])
    return folder_name(label, [METHOD_VERSION, *source.identity, identity])


def prepare(
    study: Path, source: Source, arm: Arm, vocab_sizes: Sequence[int], progress: bool
) -> list[int]:
    """Train an arm's tokenizer at each size, and store the encoded text and its metrics.

    They go into `tokens/` in the folder `study`, and what is there already is not made again.
    Return the sizes that the arm then has, which may be fewer than were asked for if the corpus is
    small. A ready-made tokenizer has only its own size.
    """
    folders = {s: study / "tokens" / name_of(source, arm, s) for s in sizes_of(arm, vocab_sizes)}
    with lock(study, name_of(source, arm, None)):
        if unmeasured := [folder for folder in folders.values() if not _is_measured(folder)]:
            documents = source.documents()
            if missing := [size for size, folder in folders.items() if not folder.is_dir()]:
                for tokenizer, ids in _encodings(source, documents, arm, missing, progress):
                    TokenArrays.write(
                        folders[tokenizer.vocab_size], documents, tokenizer, encoded=ids
                    )
            _measure([folder for folder in unmeasured if folder.is_dir()], _by_split(documents))
    return [size for size, folder in folders.items() if folder.is_dir()]


def _encodings(
    source: Source, documents: pa.Table, arm: Arm, vocab_sizes: Sequence[int], progress: bool
) -> Iterator[tuple[StudyTokenizer, Iterable[Encoded]]]:
    """Yield the arm's tokenizer at each size, with its ids for the rows of `source.documents()`."""
    training = data_prep.split_of(documents, "train")["text"]
    if "boundary" not in markers_of(arm):
        yield from encodings_of(arm, training, documents["text"], vocab_sizes, progress)
        return
    excerpts = Excerpts.of(documents, _whole_corpus(source))
    for tokenizer, ids in encodings_of(arm, training, excerpts.texts, vocab_sizes, progress):
        yield tokenizer, excerpts.own_ids(tokenizer, ids)


def _whole_corpus(source: Source) -> pa.Table:
    return data_prep.open_corpus(source.path)


def open_arrays(folder: Path) -> StudyArrays:
    """Open a folder of token arrays, together with the tokenizer that is stored in it."""
    return TokenArrays.open(folder, load_tokenizer(folder / "tokenizer.json"))


def read_measured(folder: Path) -> Measured:
    """Read the tokenizer's metrics that are stored beside a folder of token arrays."""
    return Measured(**json.loads(folder.with_suffix(".json").read_bytes()))


def sizes_of_text(texts: pa.ChunkedArray, split: str) -> dict[str, int]:
    """Return the `bytes` and `characters` of a split's texts, and if it is held out the `words`."""
    lengths = {"bytes": pc.binary_length(texts), "characters": pc.utf8_length(texts)}
    if split in HELD_OUT:
        lengths["words"] = metrics.word_counts(texts)
    return {unit: pc.sum(each).as_py() for unit, each in lengths.items()}


def measure_own(
    folders: Iterable[Path], source: Source, own: metrics.Metrics
) -> dict[Path, dict[str, Any]]:
    """Compute a study's `own` metrics of tokenizers, for each of some folders of token arrays."""
    if not any(isinstance(metric, metrics.TokenizerMetric) for metric in own):
        return {folder: {} for folder in folders}
    texts = _by_split(source.documents())
    return {folder: metrics.measure_tokenizer(_encoded(folder, texts), own) for folder in folders}


def _by_split(documents: pa.Table) -> dict[str, pa.ChunkedArray]:
    return {split: data_prep.split_of(documents, split)["text"] for split in SPLITS}


def _encoded(folder: Path, texts: Mapping[str, pa.ChunkedArray]) -> metrics.EncodedCorpus:
    arrays = open_arrays(folder)
    stored = {split: arrays.split(split)[0] for split in SPLITS}
    ids = {split: t[t != arrays.tokenizer.special_tokens[EOS]] for split, t in stored.items()}
    return metrics.EncodedCorpus(arrays.tokenizer, texts, ids)


def _measure(folders: list[Path], texts: Mapping[str, pa.ChunkedArray]) -> None:
    sizes = {split: sizes_of_text(texts[split], split) for split in SPLITS}
    for folder in folders:
        values = metrics.measure_tokenizer(_encoded(folder, texts))
        content = storage.to_json(Measured(values, sizes, _metrics_code())._asdict(), indent=2)
        storage.write_text(folder.with_suffix(".json"), content)


def _is_measured(folder: Path) -> bool:
    is_there = folder.is_dir() and folder.with_suffix(".json").is_file()
    return is_there and read_measured(folder).code == _metrics_code()


def _metrics_code() -> str:
    """Return a hash of the metrics' names and of their source files, to detect stale values."""
    names = " ".join(metric.name for metric in metrics.METRICS)
    code = b"".join(Path(str(module.__file__)).read_bytes() for module in (metrics, id_metrics))
    return hashlib.sha256(code + names.encode()).hexdigest()
