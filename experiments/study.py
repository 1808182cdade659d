"""A study: a GPT for each pre-tokenizer, vocabulary size and seed, all on the same text."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import pyarrow as pa

import bpe_fast
import data_prep
import gpt
from bpe_fast import TokenArrays, Tokenizer, storage
from bpe_fast.progress import progress_bar
from bpe_fast.storage import StrPath
from bpe_fast.token_arrays import EOS
from data_prep.corpus import SPLITS
from experiments.reporting import write_report
from experiments.run import run
from experiments.stored import folder_name, read_results, write_results


def sweep(
    corpus: StrPath,
    output: StrPath,
    *,
    vocab_sizes: Sequence[int],
    pretokenizers: Sequence[str] = ("words",),
    seeds: int = 1,
    model: str | gpt.Preset = "tiny",
    steps: int | None = None,
    progress: bool = False,
) -> pa.Table:
    """Run a study, write its results, figures and report, and return the results.

    Args:
        corpus: A corpus file. Tokenizers and models learn from its training split alone.
        output: The study's folder. Runs that it already holds are not repeated.
        vocab_sizes: Each counts the 256 bytes and `[EOS]`, so 257 is plain bytes.
        pretokenizers: One line of the figure each.
        seeds: Runs of each setting. A seed fixes the first weights and the order of the text.
        model: A name in `gpt.PRESETS`, or a preset of your own.
        steps: In place of the preset's number.
        progress: Show progress bars on a terminal.
    """
    preset = _preset(model, steps)
    if not vocab_sizes or not pretokenizers or seeds < 1:
        raise ValueError("a study needs at least one vocabulary size, pre-tokenizer and seed")
    documents = data_prep.open_corpus(corpus)
    texts = {split: data_prep.split_of(documents, split)["text"] for split in SPLITS}
    # All tokenizers come first, so that a mistake in the grid shows before any long work.
    tokenizers = [
        tokenizer
        for name in dict.fromkeys(pretokenizers)
        for tokenizer in _tokenizers(texts["train"], name, sorted(set(vocab_sizes)), progress)
    ]
    rows = []
    with progress_bar(progress, "Study", " runs", len(tokenizers) * seeds) as bar:
        for tokenizer, seed in product(tokenizers, range(seeds)):
            arrays = _arrays(Path(output, "tokens"), documents, tokenizer, progress)
            arm = tokenizer.pretokenizer
            rows.append(run(Path(output, "runs"), arm, arrays, preset, seed, progress))
            bar.update()
    header = {"preset": asdict(preset), "corpus": storage.header_of(documents)}
    write_results(output, pa.Table.from_pylist(rows), corpus_name=Path(corpus).name, **header)
    write_report(output)
    return read_results(output)


def _preset(model: str | gpt.Preset, steps: int | None) -> gpt.Preset:
    if isinstance(model, str):
        if model not in gpt.PRESETS:
            raise ValueError(f"unknown model {model!r}: choose from {', '.join(gpt.PRESETS)}")
        model = gpt.PRESETS[model]
    return model if steps is None else replace(model, recipe=replace(model.recipe, steps=steps))


def _tokenizers(
    texts: pa.ChunkedArray, pretokenizer: str, sizes: list[int], progress: bool
) -> list[Tokenizer]:
    """One training serves all sizes, since a smaller vocabulary is the start of a larger."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no pair is left")
        largest = bpe_fast.train(
            texts, sizes[-1], pretokenizer=pretokenizer, special_tokens=[EOS], progress=progress
        )
    if largest.vocab_size < sizes[-1]:
        raise ValueError(
            f"with {pretokenizer!r} this corpus gives at most {largest.vocab_size} tokens, "
            f"not {sizes[-1]}: choose smaller vocabulary sizes"
        )
    return [largest.truncate(size) for size in sizes]


def _arrays(folder: Path, corpus: pa.Table, tokenizer: Tokenizer, progress: bool) -> TokenArrays:
    label = f"{tokenizer.pretokenizer}-{tokenizer.vocab_size}"
    folder /= folder_name(label, storage.header_of(corpus))
    if folder.exists():
        return TokenArrays.open(folder)
    return TokenArrays.write(folder, corpus, tokenizer, progress=progress)
