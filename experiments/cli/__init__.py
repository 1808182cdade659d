"""Define the `bpe-fast` command.

Each subcommand calls one library function, which is imported only when that subcommand runs.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

from typer import Argument, Context, Option

import bpe_fast
import data_prep
import experiments
from bpe_fast.errors import InputError
from bpe_fast.models.units import UnitName
from bpe_fast.options import EOS, Algorithm, Ties
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from data_prep.settings import EDITORIAL_KINDS
from experiments.cli import script as script  # which copied scripts import from `experiments`
from experiments.cli import terminal as terminal
from experiments.cli.terminal import items, numbers
from experiments.study import Budget, BudgetUnit, Study
from experiments.tokenization.arm_names import LEXICONS, MODIFIERS
from gpt.settings import PRESETS

app = terminal.new_app(
    "How do vocabulary size and pre-tokenization change a language model's loss?"
)

_PRETOKENIZER_NAMES = ", ".join(PRETOKENIZERS)
_ARMS_HELP = (
    f"Some of {_PRETOKENIZER_NAMES}, each with any of +{', +'.join(MODIFIERS)}, "
    f"and with +{'=FILE or +'.join(LEXICONS)}=FILE; "
    "or tokenizer.json files, SentencePiece .model files, or Hub names."
)

Inputs = Annotated[list[Path], Argument(help="A corpus file, or raw files and folders.")]
Encoding = Annotated[str, Option(help="The encoding of files that do not declare their own.")]
TextColumn = Annotated[str, Option(help="Where tables have their text.")]


@app.command()
def corpus(
    paths: Annotated[
        list[str] | None,
        Argument(help="Files, folders, patterns, archives, perseus:greek or perseus:latin."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The corpus.")] = Path("corpus.arrow"),
    sample: Annotated[bool, Option("--sample", help="Use the Greek New Testament.")] = False,
    language: Annotated[str | None, Option(help="Leave out other languages than this.")] = None,
    division: Annotated[
        str | None, Option(help="A document for each TEI division of this name or type.")
    ] = None,
    keep: Annotated[str, Option(help=f"Some of {', '.join(EDITORIAL_KINDS)}.")] = "",
    attested: Annotated[
        bool, Option("--attested", help="Keep a TEI source's own spelling, and not the editor's.")
    ] = False,
    gap_mark: Annotated[str, Option(help="What stands for a TEI gap, such as […].")] = "",
    text_column: TextColumn = "text",
    encoding: Encoding = "utf-8",
    revision: Annotated[str | None, Option(help="The commit or branch of Perseus.")] = None,
    normalize: Annotated[bool, Option(help="NFC, and one elision mark in Greek.")] = True,
    held_out: Annotated[float, Option(help="Share for validation, and again for test.")] = 0.05,
    seed: Annotated[int, Option(help="Decides which documents are held out.")] = 0,
    strict: Annotated[bool, Option("--strict", help="Stop at a faulty file.")] = False,
) -> None:
    """Turn files into a corpus, split for training, validation and test."""
    if sample == bool(paths):
        raise InputError("give either files and folders, or --sample")
    build = (
        partial(data_prep.build_corpus, paths, progress=True) if paths else data_prep.build_sample
    )
    audit = build(
        output,
        language=language,
        division=division,
        keep=items(keep),
        attested=attested,
        gap_mark=gap_mark,
        text_column=text_column,
        encoding=encoding,
        revision=revision,
        normalize=normalize,
        held_out=held_out,
        seed=seed,
        strict=strict,
    ).audit
    print(f"{audit}\nWrote {output}")


@app.command()
def train(
    context: Context,
    paths: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The file.")] = Path("tokenizer.json"),
    vocab_size: Annotated[int, Option(help="Bytes, merges and special tokens together.")] = 8192,
    source: Annotated[
        str | None,
        Option("--from", help="A tokenizer to extend: a Hub name, a file or a folder."),
    ] = None,
    algorithm: Annotated[Algorithm, Option(help="How the vocabulary is learned.")] = "bpe",
    pretokenizer: Annotated[str, Option(help=f"One of {_PRETOKENIZER_NAMES}.")] = "words",
    special_token: Annotated[
        list[str] | None, Option(help="One more, such as [UNK]. A new tokenizer has [EOS].")
    ] = None,
    pattern: Annotated[str | None, Option(help="A regular expression to cut by instead.")] = None,
    suffixes: Annotated[str, Option(help="For latin-suffix, in place of its own.")] = "",
    unit: Annotated[UnitName, Option(help="What merges start from.")] = "byte",
    max_words: Annotated[str, Option(help="Word units: a number, half or all.")] = "half",
    superword_from: Annotated[int | None, Option(help="From this size, cross spaces.")] = None,
    markers: Annotated[
        str, Option(help="Some of space, boundary and capital, such as boundary,capital.")
    ] = "",
    ties: Annotated[Ties, Option(help="Which of the most frequent pairs is merged.")] = "first",
    min_frequency: Annotated[int, Option(help="Merge no rarer pair.")] = 1,
    max_token_length: Annotated[int | None, Option(help="In bytes.")] = None,
    text_column: TextColumn = "text",
    encoding: Encoding = "utf-8",
) -> None:
    """Train a tokenizer on a corpus' training split, or on raw files."""
    from bpe_fast.formats.writing import check_output

    check_output(output)  # before the work, and not only after it
    options: dict[str, Any] = {
        "algorithm": algorithm,
        "pretokenizer": pretokenizer,
        "pattern": pattern,
        "suffixes": items(suffixes) or None,
        "unit": unit,
        "max_words": int(max_words)
        if max_words.isdecimal()
        else {"all": None}.get(max_words, max_words),
        "superword_from": superword_from,
        "markers": items(markers),
        "ties": ties,
        "min_frequency": min_frequency,
        "max_token_length": max_token_length,
    }
    learn: Callable[..., bpe_fast.Tokenizer]
    if source is None:
        learn, first = partial(experiments.train_on_files, **options), [EOS]
    else:
        for name in terminal.given(context, options):
            raise InputError(f"--from keeps the tokenizer's own options, so leave {name} out")
        if not terminal.given(context, ["vocab_size"]):
            raise InputError("--from needs --vocab-size, which counts the old tokens and the new")
        learn, first = partial(experiments.train_further_on_files, source), []
    tokenizer = learn(
        paths,
        vocab_size,
        special_tokens=list(dict.fromkeys([*first, *(special_token or [])])),
        text_column=text_column,
        encoding=encoding,
        progress=True,
    )
    tokenizer.save(output)
    print(f"Wrote {output}: {tokenizer.vocab_size:,} tokens{_caveat(tokenizer)}")


@app.command()
def encode(
    paths: Inputs,
    tokenizer: Annotated[str, Option(help="A tokenizer.json, its folder, or a Hub name.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder.")] = Path("tokens"),
    text_column: TextColumn = "text",
    encoding: Encoding = "utf-8",
) -> None:
    """Encode a corpus, or raw files, into NumPy and Arrow arrays."""
    from experiments.tokenization.hub import tokenizer_file

    loaded = bpe_fast.Tokenizer.load(tokenizer_file(tokenizer))
    arrays = experiments.encode_files(
        paths, loaded, output, text_column=text_column, encoding=encoding, progress=True
    )
    size = f"{len(arrays.tokens):,} tokens in {len(arrays.documents):,} documents"
    print(f"Wrote {output}: {size}{_caveat(loaded)}")


@app.command()
def show(
    tokenizers: Annotated[
        list[str], Argument(help="tokenizer.json or .model files, or Hub names.")
    ],
    text: Annotated[str, Argument(help="The text to cut.")],
    ids: Annotated[bool, Option("--ids", help="Show the ids too.")] = False,
) -> None:
    """Show how one or more tokenizers cut a text."""
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(experiments.show(tokenizers, text).text(colour=colour, ids=ids))


@app.command()
def compare(
    corpus: Annotated[Path, Argument(help="A corpus file.")],
    arms: Annotated[list[str], Argument(help=_ARMS_HELP)],
    vocab_size: Annotated[int, Option(help="For those that are trained here.")] = 8192,
    conllu: Annotated[Path | None, Option(help="A treebank to score cuts against.")] = None,
    enclitics: Annotated[str, Option(help="Score only these, such as que,ne,ve.")] = "",
    morphemes: Annotated[
        Path | None,
        Option(help="Words with their morphemes, or morphgnt_lexicon.yaml, to score cuts against."),
    ] = None,
) -> None:
    """Rank tokenizers on held-out text, without training a GPT."""
    from experiments.tokenization.comparing import comparison_text

    comparison = experiments.compare(
        corpus,
        items(",".join(arms)),
        vocab_size=vocab_size,
        conllu=conllu,
        enclitics=items(enclitics),
        morphemes=morphemes,
        progress=True,
    )
    print(comparison_text(comparison))


@app.command()
def sweep(
    corpus: Annotated[Path, Argument(help="A corpus file.")],
    output: Annotated[Path, Option("--output", "-o", help="The study's folder.")] = Path("study"),
    vocab_sizes: Annotated[str, Option(help="Separated by commas.")] = "512,2048,8192",
    pretokenizers: Annotated[str, Option("--pretokenizers", "--arms", help=_ARMS_HELP)] = "words",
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


@app.command()
def report(study: Annotated[Path, Argument(help="A study's folder.")]) -> None:
    """Redraw a study's figures and report from its stored results."""
    print(f"Report: {experiments.write_report(study)}")


@app.command()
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


@app.command()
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


def _caveat(tokenizer: "bpe_fast.Tokenizer") -> str:
    """Return a remark to append to a message if the tokenizer changes text, and otherwise ""."""
    from experiments.tokenization.interface import drops_white_space

    if drops_white_space(tokenizer):
        return " (lossy: it drops white space and has [UNK])"
    return " (it normalizes text to NFC)" if tokenizer.options.is_nfc else ""


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the `bpe-fast` command and exit. With no arguments, print its help."""
    arguments = sys.argv[1:] if arguments is None else arguments
    terminal.run_app(app, "bpe-fast", arguments or ["--help"])
