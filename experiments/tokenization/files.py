"""Train and apply tokenizers, given the paths of a corpus or of raw files."""

import warnings
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

import bpe_fast
import data_prep
from bpe_fast import storage
from bpe_fast.errors import InputError
from bpe_fast.models.model import check_special_tokens
from bpe_fast.options import EOS
from bpe_fast.storage import StrPath
from bpe_fast.token_arrays import Encodes
from data_prep.corpus import with_true_hash
from experiments.tokenization.hub import tokenizer_file


def train_on_files(
    paths: Sequence[StrPath],
    vocab_size: int,
    *,
    special_tokens: Sequence[str] = (EOS,),
    text_column: str = "text",
    encoding: str = "utf-8",
    progress: bool = False,
    **options: Any,
) -> bpe_fast.Tokenizer:
    """Train a tokenizer on files, as the command `bpe-fast train` does.

    Args:
        paths: One corpus file, of which the training split is used; or raw files and folders, of
            which all the text is used as it stands.
        vocab_size: The number of ids, counting the bytes, the merges and the special tokens.
        special_tokens: They get the last ids.
        text_column: The column in which tables have their text.
        encoding: The encoding of files that do not declare their own.
        progress: Whether to show progress bars on a terminal.
        **options: The other options of `bpe_fast.train`.

    Returns:
        The trained tokenizer.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("aeneid.txt").write_text("arma virumque cano")
        >>> train_on_files(["aeneid.txt"], 260).special_tokens
        {'[EOS]': 259}
    """
    texts = _training_texts(paths, text_column, encoding, progress)
    return bpe_fast.train(
        texts, vocab_size, special_tokens=special_tokens, progress=progress, **options
    )


def train_further_on_files(
    source: StrPath,
    paths: Sequence[StrPath],
    vocab_size: int,
    *,
    special_tokens: Sequence[str] = (),
    text_column: str = "text",
    encoding: str = "utf-8",
    progress: bool = False,
) -> bpe_fast.Tokenizer:
    """Add merges to a finished tokenizer, as the command `bpe-fast train --from` does.

    Args:
        source: A tokenizer.json, a folder that holds one, or a name on the Hugging Face Hub.
        paths: One corpus file, of which the training split is used; or raw files and folders.
        vocab_size: The new number of ids, counting all the old ones.
        special_tokens: Special tokens to add, if the tokenizer lacks them.
        text_column: The column in which tables have their text.
        encoding: The encoding of files that do not declare their own.
        progress: Whether to show progress bars on a terminal.

    Returns:
        The tokenizer that `bpe_fast.train_further` gives.

    Example:
        >>> from pathlib import Path
        >>> bpe_fast.train("arma", 259).save("latin.json")
        >>> _ = Path("iliad.txt").write_text("μῆνιν ἄειδε", "utf-8")
        >>> train_further_on_files("latin.json", ["iliad.txt"], 260).token_text(259)
        'ν'
    """
    tokenizer = bpe_fast.Tokenizer.load(tokenizer_file(source))
    for token in check_special_tokens(special_tokens):
        tokenizer = tokenizer.with_special_token(token)
    texts = _training_texts(paths, text_column, encoding, progress)
    return bpe_fast.train_further(tokenizer, texts, vocab_size, progress=progress)


def encode_files[AnyTokenizer: Encodes](
    paths: Sequence[StrPath],
    tokenizer: AnyTokenizer,
    output: StrPath,
    *,
    text_column: str = "text",
    encoding: str = "utf-8",
    progress: bool = False,
) -> bpe_fast.TokenArrays[AnyTokenizer]:
    """Encode files into a folder of token arrays, as the command `bpe-fast encode` does.

    Args:
        paths: One corpus file, or raw files and folders.
        tokenizer: The tokenizer to encode with.
        output: The folder to write.
        text_column: The column in which tables have their text.
        encoding: The encoding of files that do not declare their own.
        progress: Whether to show progress bars on a terminal.

    Returns:
        The arrays, opened.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("aeneid.txt").write_text("arma arma")
        >>> tokenizer = train_on_files(["aeneid.txt"], 260)
        >>> encode_files(["aeneid.txt"], tokenizer, "tokens").tokens.tolist()
        [259, 258, 32, 258]
    """
    documents = _documents(paths, text_column, encoding, progress)
    if storage.header_of(documents):
        documents = with_true_hash(documents)
    return bpe_fast.TokenArrays.write(output, documents, tokenizer, progress=progress)


def _training_texts(
    paths: Sequence[StrPath], text_column: str, encoding: str, progress: bool
) -> pa.ChunkedArray:
    return data_prep.split_of(_documents(paths, text_column, encoding, progress), "train")["text"]


def _documents(
    paths: Sequence[StrPath], text_column: str, encoding: str, progress: bool
) -> pa.Table:
    """Return the documents of one corpus file, or of raw files read as they stand."""
    if len(paths) == 1 and storage.is_arrow_of(paths[0], "corpus"):
        return data_prep.open_corpus(paths[0])
    if corpora := [path for path in paths if storage.is_arrow_of(path, "corpus")]:
        raise InputError(f"{corpora[0]} is a corpus, so give it alone")
    raw = data_prep.read_raw(paths, text_column=text_column, encoding=encoding, progress=progress)
    for line in raw.audit.left_out():
        warnings.warn(line, stacklevel=3)
    return raw.corpus
