"""Define the commands that train, apply and compare tokenizers."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import bpe_fast
import experiments
from bpe_fast.errors import InputError
from bpe_fast.models.units import UnitName
from bpe_fast.options import EOS, Algorithm, Ties
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from experiments.cli import terminal
from experiments.cli.corpora import Encoding, TextColumn
from experiments.cli.terminal import items
from experiments.tokenization.arm_names import LEXICONS, MODIFIERS

_PRETOKENIZER_NAMES = ", ".join(PRETOKENIZERS)
ARMS_HELP = (
    f"Some of {_PRETOKENIZER_NAMES}, each with any of +{', +'.join(MODIFIERS)}, "
    f"and with +{'=FILE or +'.join(LEXICONS)}=FILE; "
    "or tokenizer.json files, SentencePiece .model files, or Hub names."
)

Inputs = Annotated[list[Path], Argument(help="A corpus file, or raw files and folders.")]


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


def compare(
    corpus: Annotated[Path, Argument(help="A corpus file.")],
    arms: Annotated[list[str], Argument(help=ARMS_HELP)],
    vocab_size: Annotated[int, Option(help="For those that are trained here.")] = 8192,
    conllu: Annotated[Path | None, Option(help="A treebank to score cuts against.")] = None,
    enclitics: Annotated[str, Option(help="Score only these, such as que,ne,ve.")] = "",
    morphemes: Annotated[
        Path | None,
        Option(help="Words with their morphemes, or morphgnt_lexicon.yaml, to score cuts against."),
    ] = None,
) -> None:
    """Rank tokenizers on held-out text, and on each of its languages, without training a GPT."""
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


def _caveat(tokenizer: "bpe_fast.Tokenizer") -> str:
    """Return a remark to append to a message if the tokenizer changes text, and otherwise ""."""
    from experiments.tokenization.interface import drops_white_space

    if drops_white_space(tokenizer):
        return " (lossy: it drops white space and has [UNK])"
    return " (it normalizes text to NFC)" if tokenizer.options.is_nfc else ""
