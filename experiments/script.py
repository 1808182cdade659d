"""The command line of an experiment script: `python -m experiments.NAME CORPUS`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, NoReturn

from typer import Argument, Option

import data_prep
from experiments import terminal
from experiments.study import Budget, Study

Scale = Literal["cpu", "gpu"]
ScaleOption = Annotated[Scale | None, Option(help="By default gpu, if there is one.")]
CORPUS_HELP = "A corpus file; sample; or a file, a folder, perseus:greek or perseus:latin."


def main(name: str, declare: Callable[[Scale, str], Study]) -> NoReturn:
    """`declare` gives the study for a scale and for the code of the corpus' main language."""
    app = terminal.new_app()

    @app.command(help=declare.__doc__)
    def run(
        corpus: Annotated[str, Argument(help=CORPUS_HELP)],
        output: Annotated[Path, Option("--output", "-o", help="The study's folder.")] = Path(name),
        scale: ScaleOption = None,
        seeds: Annotated[int | None, Option(help="In place of the script's.")] = None,
        steps: Annotated[int | None, Option(help="In place of the script's budget.")] = None,
        dry_run: terminal.DryRun = False,
        workers: terminal.Workers = None,
        slurm: terminal.Slurm = None,
    ) -> None:
        path = corpus_file(corpus, output)
        study = declare(scale or ("gpu" if slurm else scale_here()), _main_language(path))
        if seeds is not None:
            study = replace(study, seeds=seeds)
        if steps is not None:
            study = replace(study, budget=Budget(steps, "steps"))
        terminal.run_study(path, output, study, dry_run, workers, slurm)

    terminal.run_app(app, f"python -m experiments.{name}")


def scale_here() -> Scale:
    import gpt

    return "gpu" if gpt.default_device().type == "cuda" else "cpu"


def corpus_file(corpus: str, folder: Path) -> Path:
    """What is not yet a corpus is built, with the default settings, in the folder."""
    from bpe_fast import storage

    if storage.is_arrow_of(corpus, "corpus"):
        return Path(corpus)
    if folder.resolve().is_relative_to(Path(corpus).resolve()):
        raise ValueError(f"{folder} would be read as part of {corpus}: give an output outside it")
    path = folder / f"{Path(corpus).stem.replace(':', '-')}.arrow"
    if corpus == "sample" and not Path(corpus).exists():
        built = data_prep.build_sample(path)
    else:
        built = data_prep.build_corpus(corpus, path, progress=True)
    print(built.audit, end="\n\n", flush=True)
    return path


def _main_language(corpus: Path) -> str:
    counts = data_prep.open_corpus(corpus)["language"].value_counts().to_pylist()
    return max(counts, key=lambda row: row["counts"])["values"]
