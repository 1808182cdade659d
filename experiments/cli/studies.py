"""Define the commands that run a study and redraw its report."""

from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import experiments
from bpe_fast.errors import InputError
from experiments.cli import terminal
from experiments.cli.terminal import items, numbers
from experiments.cli.tokenizers import ARMS_HELP
from experiments.study import Budget, BudgetUnit, Study, presets_named
from gpt.settings import PRESETS, Preset


def sweep(
    corpus: Annotated[Path, Argument(help="A corpus file.")],
    output: Annotated[Path, Option("--output", "-o", help="The study's folder.")] = Path("study"),
    vocab_sizes: Annotated[str, Option(help="Separated by commas.")] = "512,2048,8192",
    pretokenizers: Annotated[str, Option("--pretokenizers", "--arms", help=ARMS_HELP)] = "words",
    seeds: Annotated[int, Option(help="Runs of each setting.")] = 1,
    model: Annotated[str, Option(help=f"One or more of {', '.join(PRESETS)}.")] = "tiny",
    layers: Annotated[str, Option(help="In place of the model's own, such as 4 or 2,4.")] = "",
    width: Annotated[str, Option(help="Likewise. The learning rates follow it.")] = "",
    heads: Annotated[str, Option(help="Likewise. By default heads keep their size.")] = "",
    context: Annotated[str, Option(help="Likewise, in bytes (for baseline, in tokens).")] = "",
    steps: Annotated[int | None, Option(help="Training steps, if not the model's own.")] = None,
    budget: Annotated[str, Option(help="In place of steps, such as 5e6 or 2e6,8e6.")] = "",
    budget_unit: Annotated[BudgetUnit, Option(help="What the budget counts.")] = "bytes",
    train_bytes: Annotated[
        str, Option(help="Learn from only so much text, such as 4e6 or 4e6,all.")
    ] = "all",
    mixture: Annotated[
        str, Option(help="Each language's share of the training text, such as lat=0.5,grc=0.5.")
    ] = "",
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
    budgets = [Budget(amount, budget_unit) for amount in numbers("--budget", budget, float)]
    if steps is not None:
        if budgets:
            raise InputError("give --steps or --budget, not both")
        budgets = [Budget(steps, "steps")]
    study = Study(
        vocab_sizes=numbers("--vocab-sizes", vocab_sizes),
        arms=items(pretokenizers),
        models=_models(model, layers=layers, width=width, heads=heads, context=context),
        seeds=seeds,
        budget=budgets or None,
        train_bytes=numbers("--train-bytes", train_bytes, _cap),
        mixture=_mixture(mixture),
        rate_factors=numbers("--rate-factors", rate_factors, float),
        held_out_bytes=held_out_bytes,
        accumulation=accumulation,
        compiled=compiled,
    )
    terminal.run_study(corpus, output, study, dry_run, workers, slurm, device)


def _models(names: str, **options: str) -> dict[str, Preset]:
    """Return each named preset in every shape that the options list, such as `width="64,128"`."""
    choices = [
        [(option, value) for value in numbers(f"--{option}", listed)]
        for option, listed in options.items()
        if items(listed)
    ]
    return {
        name + "".join(f"-{option}{value}" for option, value in changes): (
            preset.resized(**dict(changes)) if changes else preset
        )
        for name, preset in presets_named(items(names)).items()
        for changes in product(*choices)
    }


def _cap(text: str) -> float | None:
    return None if text.lower() == "all" else float(text)


def _mixture(listed: str) -> dict[str, float] | None:
    pairs = [item.partition("=") for item in items(listed)]
    try:
        shares = {language.strip(): float(share) for language, _, share in pairs}
    except ValueError:
        shares = {}
    if len(shares) < len(pairs):
        raise InputError(
            f"--mixture takes a share for each language, as in lat=0.5,grc=0.5, not {listed!r}"
        )
    return shares or None


def report(
    studies: Annotated[
        list[Path], Argument(help="A study's folder, or several studies of one corpus to compare.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The folder for a comparison; by default comparison."),
    ] = None,
) -> None:
    """Redraw a study's report, or compare studies of differently folded versions of a corpus."""
    if len(studies) > 1:
        from experiments.reporting.versions import comparison_text

        output = output or Path("comparison")
        print(comparison_text(experiments.compare_studies(studies, output)))
        print(f"Report: {output / 'report.html'}")
    elif output:
        raise InputError("--output is for comparing studies: one study's report goes in its folder")
    else:
        print(f"Report: {experiments.write_report(studies[0])}")
