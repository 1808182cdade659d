"""Define the commands that use trained models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import experiments
from bpe_fast.errors import InputError
from experiments.cli import terminal


def score(
    context: Context,
    folder: Annotated[Path, Argument(help="A study's folder, or a folder in its runs/.")],
    inputs: Annotated[list[str], Argument(help="For a study a corpus file, for a run texts.")],
    per_token: Annotated[bool, Option("--per-token", help="Show each token of the texts.")] = False,
    name: Annotated[str | None, Option(help="The corpus' name in the report.")] = None,
    held_out_bytes: Annotated[int | None, Option(help="Score only so much of the corpus.")] = None,
    device: terminal.Device = None,
) -> None:
    """Score a whole study on another corpus, or some texts with one run."""
    from bpe_fast import storage
    from experiments.reporting.page import domain_summary
    from experiments.running.text_scores import scores_text

    if (folder / "run.json").is_file():
        for option in terminal.given(context, ["name", "held_out_bytes"]):
            raise InputError(f"{option} is for a study and a corpus, and {folder} is a single run")
        if any(text.endswith(".arrow") and storage.is_arrow_of(text, "corpus") for text in inputs):
            raise InputError("a corpus is scored by a whole study: name the study's folder")
        print(scores_text(experiments.score(folder, inputs, per_token=per_token, device=device)))
        return
    if not (folder / "results.parquet").is_file():
        raise InputError(
            f"{folder} is neither a finished study nor one of the folders in its runs/"
        )
    if per_token or inputs[1:]:
        raise InputError(
            f"a study takes one corpus file: for texts, name a run in {folder / 'runs'}"
        )
    name = name or Path(inputs[0]).stem
    experiments.score_study(
        folder, inputs[0], name=name, held_out_bytes=held_out_bytes, device=device, progress=True
    )
    print(f"{domain_summary(folder, name)}\nReport: {folder / 'report.html'}")


def generate(
    run: Annotated[Path, Argument(help="A folder in a study's runs/.")],
    prompt: Annotated[str, Option(help="The text to continue.")] = "",
    tokens: Annotated[int, Option(help="The most tokens to add.")] = 200,
    temperature: Annotated[float, Option(help="0 always takes the likeliest token.")] = 0.8,
    top_k: Annotated[int | None, Option(help="Draw from only so many likeliest tokens.")] = None,
    top_p: Annotated[float, Option(help="Draw from the fewest with this probability.")] = 1.0,
    seed: Annotated[int, Option(help="Another seed gives another text.")] = 0,
    samples: Annotated[int, Option(help="Texts to write. Only a single one is streamed.")] = 1,
    device: terminal.Device = None,
) -> None:
    """Continue a text with a trained model."""
    options: dict[str, Any] = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    options |= {"tokens": tokens, "seed": seed, "device": device}
    if samples != 1:
        print(
            *experiments.generate_batch(run, prompt, samples=samples, **options),
            sep="\n\n* * *\n\n",
        )
        return
    for text in experiments.generate(run, prompt, **options):
        print(text, end="", flush=True)
    print()


def export(
    run: Annotated[Path, Argument(help="A folder in a study's runs/.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")],
) -> None:
    """Write a trained model and its tokenizer for Hugging Face's transformers."""
    experiments.export(run, output)
    print(f"Wrote {output}, for AutoModelForCausalLM and AutoTokenizer.")
