"""Provide the command line that experiment scripts share: `python -m experiments.NAME CORPUS`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, NoReturn

from typer import Argument, Option

import data_prep
from bpe_fast.errors import InputError
from data_prep.languages import language_code
from experiments.cli import terminal
from experiments.study import Budget, Study

Scale = Literal["quick", "cpu", "gpu"]
ScaleOption = Annotated[
    Scale | None, Option(help="By default gpu if the device is CUDA, and else cpu.")
]
CORPUS_HELP = "A corpus file; sample; or a file, a folder, perseus:greek or perseus:latin."


def main(name: str, declare: Callable[[Scale, str], Study]) -> NoReturn:
    """Parse an experiment script's command line, run its study, and exit.

    `name` is the script's module name. `declare` returns the study, given the scale ("quick",
    "cpu" or "gpu") and the code of the corpus' main language. Its docstring becomes the text of
    `--help`.
    """
    app = terminal.new_app()

    @app.command(help=declare.__doc__)
    def run(
        corpus: Annotated[str, Argument(help=CORPUS_HELP)],
        output: Annotated[
            Path | None, Option("--output", "-o", help=f"By default {name}-CORPUS.")
        ] = None,
        language: Annotated[
            str | None, Option(help="Such as lat, if the corpus does not say.")
        ] = None,
        scale: ScaleOption = None,
        vocab_sizes: Annotated[
            str | None, Option(help="In place of the script's, separated by commas.")
        ] = None,
        seeds: Annotated[int | None, Option(help="In place of the script's.")] = None,
        steps: Annotated[int | None, Option(help="In place of the script's budget.")] = None,
        also: Annotated[
            list[str] | None, Option(help="A further arm, such as words+lexicon=FILE. Repeatable.")
        ] = None,
        device: terminal.Device = None,
        compiled: terminal.Compiled = None,
        dry_run: terminal.DryRun = False,
        workers: terminal.Workers = None,
        slurm: terminal.Slurm = None,
    ) -> None:
        from experiments.tokenization.arms import arms_of

        scale = scale or (_scale_on_slurm(device) if slurm else scale_here(device))
        output = output or Path(f"{name}-{_name_of(corpus)}")
        path = corpus_file(corpus, output)
        language = language_code(language) if language else _main_language(path)
        study = declare(scale, language)
        if compiled is not None:
            study = replace(study, compiled=compiled)
        if also:
            study = replace(study, arms=[*arms_of(study.arms), *also])
        if vocab_sizes is not None:
            study = replace(study, vocab_sizes=terminal.numbers("--vocab-sizes", vocab_sizes))
        if seeds is not None:
            study = replace(study, seeds=seeds)
        if steps is not None:
            study = replace(study, budget=Budget(steps, "steps"))
        terminal.run_study(path, output, study, dry_run, workers, slurm, device)

    terminal.run_app(app, f"python -m experiments.{name}")


def scale_here(device: str | None = None) -> Scale:
    """Return "gpu" if `device`, by default this machine's, is a CUDA GPU, and otherwise "cpu"."""
    from gpt.device import choose_device

    return "gpu" if choose_device(device).type == "cuda" else "cpu"


def _scale_on_slurm(device: str | None) -> Scale:
    """Return "gpu" unless `device` names another kind than CUDA, whatever this machine has."""
    from gpt.device import parse_device

    return "gpu" if parse_device(device or "cuda").type == "cuda" else "cpu"


def corpus_file(corpus: str, folder: Path) -> Path:
    """Return the path of the corpus file that a command-line argument stands for.

    An argument that is not already a corpus file ("sample", raw files, a Perseus collection) is
    first built into one in `folder`, with the default settings.
    """
    from bpe_fast import storage

    if storage.is_arrow_of(corpus, "corpus"):
        return Path(corpus)
    if folder.resolve().is_relative_to(Path(corpus).resolve()):
        raise InputError(f"{folder} would be read as part of {corpus}: give an output outside it")
    path = folder / f"{_name_of(corpus)}.arrow"
    if corpus == "sample" and not Path(corpus).exists():
        built = data_prep.build_sample(path)
    else:
        built = data_prep.build_corpus(corpus, path, progress=True)
    print(built.audit, end="\n\n", flush=True)
    return path


def _name_of(corpus: str) -> str:
    return Path(corpus).resolve().stem.replace(":", "-")


def _main_language(corpus: Path) -> str:
    """Return the code of the language that has the most bytes of text in the corpus.

    Documents of no stated language count together, and the result is "" if they have the most.
    """
    documents, sizes = data_prep.open_corpus(corpus), Counter[str]()
    for language, text in zip(documents["language"].to_pylist(), documents["text"], strict=True):
        sizes[language or ""] += text.as_buffer().size
    return max(sizes, key=sizes.__getitem__)
