"""Define the `bpe-fast` command.

Each subcommand calls one library function, which is imported only when that subcommand runs.
"""

import sys
from typing import NoReturn

from experiments.cli import corpora, runs, studies, tokenizers
from experiments.cli import script as script  # which copied scripts import from `experiments`
from experiments.cli import terminal as terminal

app = terminal.new_app(
    "How do vocabulary size and pre-tokenization change a language model's loss?"
)
for _command in (
    corpora.corpus,
    tokenizers.train,
    tokenizers.encode,
    tokenizers.show,
    tokenizers.compare,
    studies.sweep,
    studies.report,
    runs.score,
    runs.generate,
    runs.export,
):
    app.command()(_command)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the `bpe-fast` command and exit. With no arguments, print its help."""
    arguments = sys.argv[1:] if arguments is None else arguments
    terminal.run_app(app, "bpe-fast", arguments or ["--help"])
