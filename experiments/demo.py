"""A small study of the Greek New Testament, from end to end: `python -m experiments.demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import data_prep
import experiments
from experiments import terminal
from experiments.reporting.page import summary

app = terminal.new_app()


@app.command()
def main(
    folder: Annotated[Path, Option("--output", "-o", help="The folder.")] = Path("demo"),
    device: terminal.Device = None,
    compiled: terminal.Compiled = None,
) -> None:
    """Build the sample corpus, run a small study on it, and print its results."""
    print(data_prep.build_sample(folder / "corpus.arrow").audit, end="\n\n", flush=True)
    study = experiments.Study(
        vocab_sizes=[512, 1024, 2048],
        arms=["words", "none"],
        seeds=2,
        budget=experiments.Budget(1e6),
        compiled=compiled,
    )
    results = experiments.sweep(
        folder / "corpus.arrow", folder, study, device=device, progress=True
    )
    print(summary(folder))
    best = folder / "runs" / results.sort_by("validation_bpb")["run"][0].as_py()
    print("\nA continuation:")
    print("".join(experiments.generate(best, "Ἐν ἀρχῇ ἦν ὁ λόγος", tokens=80, device=device)))
    print(f"\nReport: {folder / 'report.html'}")


if __name__ == "__main__":
    terminal.run_app(app, "python -m experiments.demo")
