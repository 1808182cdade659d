"""Define the commands that run a study and redraw its report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import experiments
from bpe_fast.errors import InputError
from experiments.cli import terminal
from experiments.cli.terminal import items, numbers
from experiments.cli.tokenizers import ARMS_HELP
from experiments.study import Budget, BudgetUnit, Study
from gpt.settings import PRESETS


def sweep(
    corpus: Annotated[Path, Argument(help="A corpus file.")],
    output: Annotated[Path, Option("--output", "-o", help="The study's folder.")] = Path("study"),
    vocab_sizes: Annotated[str, Option(help="Separated by commas.")] = "512,2048,8192",
    pretokenizers: Annotated[str, Option("--pretokenizers", "--arms", help=ARMS_HELP)] = "words",
    seeds: Annotated[int, Option(help="Runs of each setting.")] = 1,
    model: Annotated[str, Option(help=f"One or more of {', '.join(PRESETS)}.")] = "tiny",
    steps: Annotated[int | None, Option(help="Training steps, if not the model's own.")] = None,
    budget: Annotated[float | None, Option(help="In place of steps, such as 5e6.")] = None,
    budget_unit: Annotated[BudgetUnit, Option(help="What the budget counts.")] = "bytes",
    rate_factors: Annotated[str, Option(help="Learning rates to try, such as 0.5,1,2.")] = "1",
    held_out_bytes: Annotated[
        int | None, Option(help="Score only so much of each held-out split.")
    ] = None,
    accumulation: Annotated[
        int | None, Option(help="Take each batch in parts, to need less memory.")
    ] = None,
    device: terminal.Device = None,
    compiled: terminal.Compiled = None,
    dry_run: terminal.DryRun = False,
    workers: terminal.Workers = None,
    slurm: terminal.Slurm = None,
) -> None:
    """Train a GPT for each vocabulary size and pre-tokenizer, on equal text."""
    if steps is not None:
        if budget is not None:
            raise InputError("give --steps or --budget, not both")
        budget, budget_unit = steps, "steps"
    study = Study(
        vocab_sizes=numbers("--vocab-sizes", vocab_sizes),
        arms=items(pretokenizers),
        models=items(model),
        seeds=seeds,
        budget=None if budget is None else Budget(budget, budget_unit),
        rate_factors=numbers("--rate-factors", rate_factors, float),
        held_out_bytes=held_out_bytes,
        accumulation=accumulation,
        compiled=compiled,
    )
    terminal.run_study(corpus, output, study, dry_run, workers, slurm, device)


def report(study: Annotated[Path, Argument(help="A study's folder.")]) -> None:
    """Redraw a study's figures and report from its stored results."""
    print(f"Report: {experiments.write_report(study)}")
