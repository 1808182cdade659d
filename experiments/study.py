"""A study: a GPT for each arm, vocabulary size and seed, all on the same text."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

import data_prep
import gpt
from bpe_fast import TokenArrays, storage
from bpe_fast.progress import progress_bar
from bpe_fast.storage import StrPath
from data_prep.corpus import SPLITS
from experiments.arms import AnyTokenizer, Arm, arms_of, is_lossless_on
from experiments.reporting import write_report
from experiments.run import Setup, run
from experiments.stored import folder_name, read_results, write_results


def sweep(
    corpus: StrPath,
    output: StrPath,
    *,
    vocab_sizes: Sequence[int],
    arms: Sequence[str | Arm] = ("words",),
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
        arms: One line of the figure each: an `Arm`, or a name that `Arm.named` takes.
        seeds: Runs of each setting. A seed fixes the first weights and the order of the text.
        model: A name in `gpt.PRESETS`, or a preset of your own.
        steps: In place of the preset's number.
        progress: Show progress bars on a terminal.
    """
    preset = _preset(model, steps)
    if not vocab_sizes or seeds < 1:
        raise ValueError("a study needs at least one vocabulary size and one seed")
    documents = data_prep.open_corpus(corpus)
    texts = {split: data_prep.split_of(documents, split)["text"] for split in SPLITS}
    # All tokenizers come first, so that a mistake in the grid shows before any long work.
    grid = [
        (arm, t)
        for arm in arms_of(arms)
        for t in arm.tokenizers(texts["train"], vocab_sizes, progress)
    ]
    rows = []
    with progress_bar(progress, "Study", " runs", len(grid) * seeds) as bar:
        for arm, tokenizer in grid:
            arrays, key = _arrays(Path(output, "tokens"), documents, tokenizer, progress)
            held_out = (text.as_py() for split in SPLITS[1:] for text in texts[split])
            setup = Setup(
                arm, tokenizer, documents, arrays, key, is_lossless_on(tokenizer, held_out)
            )
            for seed in range(seeds):
                rows.append(run(Path(output, "runs"), setup, preset, seed, progress))
                bar.update()
    header = {"preset": asdict(preset), "corpus": storage.header_of(documents)}
    write_results(output, _as_table(rows), corpus_name=Path(corpus).name, **header)
    write_report(output)
    return read_results(output)


def _as_table(rows: list[dict[str, Any]]) -> pa.Table:
    """Bits per byte are numbers even where all arms are lossy, and so have none."""
    table = pa.Table.from_pylist(rows)
    fields = [f.with_type(pa.float64()) if f.name.endswith("_bpb") else f for f in table.schema]
    return table.cast(pa.schema(fields))


def _preset(model: str | gpt.Preset, steps: int | None) -> gpt.Preset:
    if isinstance(model, str):
        if model not in gpt.PRESETS:
            raise ValueError(f"unknown model {model!r}: choose from {', '.join(gpt.PRESETS)}")
        model = gpt.PRESETS[model]
    return model if steps is None else replace(model, recipe=replace(model.recipe, steps=steps))


def _arrays(
    folder: Path, corpus: pa.Table, tokenizer: AnyTokenizer, progress: bool
) -> tuple[TokenArrays, str]:
    """The corpus in this tokenizer's ids, and the name of their folder."""
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer.save(file := Path(scratch, "tokenizer.json"))
        contents = [file.read_text("utf-8"), storage.header_of(corpus)["content_hash"]]
    folder /= folder_name(f"{tokenizer.pretokenizer}-{tokenizer.vocab_size}", contents)
    if folder.exists():
        return TokenArrays.open(folder, tokenizer), folder.name
    return TokenArrays.write(folder, corpus, tokenizer, progress=progress), folder.name
