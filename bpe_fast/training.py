"""Train a tokenizer, from the start or from an earlier one."""

import warnings
from collections.abc import Sequence

from bpe_fast.errors import InputError
from bpe_fast.models.algorithms import MODELS
from bpe_fast.models.model import Model, check_special_tokens
from bpe_fast.models.units import MaxWords, UnitName
from bpe_fast.options import Algorithm, Options, Ties
from bpe_fast.pretokenization.segmenters import SegmentWhen, WordSplitter
from bpe_fast.streaming.added_tokens import AddedToken
from bpe_fast.streaming.counting import TrainingText
from bpe_fast.streaming.special_tokens import Splitter
from bpe_fast.streaming.texts import Texts, held
from bpe_fast.tokenizer import Tokenizer


def train(
    texts: Texts,
    vocab_size: int,
    *,
    algorithm: Algorithm = "bpe",
    pretokenizer: str = "words",
    pattern: str | None = None,
    suffixes: Sequence[str] | None = None,
    special_tokens: Sequence[str] = (),
    unit: UnitName = "byte",
    max_words: MaxWords = "half",
    superword_from: int | None = None,
    markers: Sequence[str] = (),
    segmenter: WordSplitter | None = None,
    segment_when: SegmentWhen = "always",
    ties: Ties = "first",
    min_frequency: int = 1,
    max_token_length: int | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Tokenizer:
    """Train a tokenizer on some texts, by default with byte-pair encoding (BPE).

    The result is exactly what the naive algorithm in `bpe_fast.reference` learns.

    Args:
        texts: One string or bytes object (the text itself, never a path), an iterable of them, or
            an Arrow array or column. It is read once. No token crosses from one text to the next.
        vocab_size: The number of ids, counting the bytes, the learned and the special tokens. If
            the text gives too few tokens, there is a warning and the tokenizer is smaller.
        algorithm: "bpe" merges frequent pairs. "unigram" spells each piece in its most probable
            tokens, and "mingram" in the fewest. Only BPE has other units and superwords.
        pretokenizer: The name of the way in which text is cut into pieces, such as "words",
            "latin" or "gpt2". No token crosses from one piece to the next.
        pattern: A `regex` pattern to cut by instead. Text between its matches makes pieces too.
        suffixes: The suffixes that "latin-suffix" cuts off, in place of its own six.
        special_tokens: Tokens such as "[EOS]" that get the last ids. Where one stands in the text,
            training cuts the text there and skips the token.
        unit: What merges start from: "byte", "char" for the characters of the text, or "word" for
            its most frequent pieces, which merges then join. Anything else falls back to its bytes.
        max_words: With word units, how many pieces are units: "half" the vocabulary, a number, or
            None for all of them.
        superword_from: The vocabulary size from which merges may cross the spaces between words.
        markers: With "space" and "capital", a word has the same tokens whether or not it follows a
            space or starts with a capital, and a marker token records the difference. "boundary",
            in place of "space", marks both ends of each word and drops the space between two.
        segmenter: Cuts each word further: a function from a word to the list of its parts, or a
            mapping from words to such lists. A mapping's words match in any case, with or without
            diacritics, and with u or v and i or j. A word that it lacks stays whole.
        segment_when: With "always", no token ever crosses the segmenter's cuts. With "training",
            they only constrain what is learned, and the result is an ordinary tokenizer.
        ties: Which of the most frequent pairs is merged. "first" takes the one that occurs first in
            the text, and "huggingface" the one that the `tokenizers` library's BpeTrainer takes.
        min_frequency: A pair or substring that occurs less often than this never becomes a token.
        max_token_length: No learned token has more bytes than this.
        threads: By default one for each core, up to 16. The result never depends on it.
        progress: Whether to show progress bars on a terminal.

    Returns:
        The trained tokenizer.

    Example:
        >>> tokenizer = train("aaabdaaabac", vocab_size=259)
        >>> [tokenizer.token_text(token) for token in tokenizer.encode("aaabac")]
        ['aaab', 'a', 'c']
    """
    options = Options.named(
        pretokenizer,
        pattern,
        suffixes,
        markers,
        unit,
        max_words,
        segmenter=segmenter,
        segment_when=segment_when,
        algorithm=algorithm,
        ties=ties,
        min_frequency=min_frequency,
        max_token_length=max_token_length,
        superword_from=superword_from,
    )
    special_tokens = check_special_tokens(special_tokens)
    for token in set(options.unit.required_special_tokens) - set(special_tokens):
        raise InputError(f"{pretokenizer!r} needs the special token {token!r}")
    splitter = Splitter(map(AddedToken, special_tokens))
    text = _training_text(texts, options, splitter, threads, progress)
    model = MODELS[options.algorithm].untrained(text, options, special_tokens, vocab_size)
    return _grown(model, text, options, vocab_size)


def train_further(
    tokenizer: Tokenizer,
    texts: Texts,
    vocab_size: int,
    *,
    threads: int | None = None,
    progress: bool = False,
) -> Tokenizer:
    """Add merges to a BPE tokenizer by training it on more text, with the options that it has.

    On the text that it was first trained on, the result equals training to `vocab_size` at once.
    A tokenizer from another library keeps every id, and `Tokenizer.old_ids` tells what the new
    tokens were made of.

    Args:
        tokenizer: The tokenizer to start from. It is not changed.
        texts: The texts to learn from, in any form that `train` takes.
        vocab_size: The new size, which may not be below the tokenizer's own.
        threads: By default one for each core, up to 16. The result never depends on it.
        progress: Whether to show progress bars on a terminal.

    Returns:
        A new tokenizer with all the old merges, followed by the new ones.

    Example:
        >>> latin = train("arma arma", vocab_size=259)
        >>> both = train_further(latin, "λλλλ", vocab_size=260)
        >>> [both.token_text(token) for token in (258, 259)]
        ['arma', 'λ']
    """
    if vocab_size < tokenizer.vocab_size:
        raise InputError(
            f"the tokenizer has {tokenizer.vocab_size} tokens already: "
            f"ask for more than that, not {vocab_size}, or truncate it"
        )
    model, options = tokenizer.model, tokenizer.options
    model.check_resizable(vocab_size)
    splitter = Splitter(model.added_tokens, options.is_nfc)
    text = _training_text(texts, options, splitter, threads, progress)
    return _grown(model, text, options, vocab_size)


def _training_text(
    texts: Texts,
    options: Options,
    splitter: Splitter,
    threads: int | None,
    progress: bool,
) -> TrainingText:
    is_counted_twice = options.unit.merges_cross_pieces or options.superword_from
    return TrainingText(held(texts) if is_counted_twice else texts, splitter, threads, progress)


def _grown(model: Model, text: TrainingText, options: Options, vocab_size: int) -> Tokenizer:
    """Train a model further until it has `vocab_size` ids, and return it as a tokenizer.

    Superwords, if the options ask for them, are a second stage. If the pairs run out, there is a
    warning and the tokenizer is smaller.
    """
    *earlier, last = options.stages(vocab_size)
    for stage in earlier:
        if model.size <= stage.vocab_size:
            model = model.trained(text, stage.pretokenizer, stage.vocab_size, options)
        if model.size < stage.vocab_size:
            options = options.with_first_stage_ended_at(model.size)
    model = model.trained(text, last.pretokenizer, vocab_size, options)
    if model.size < vocab_size:
        warnings.warn(
            f"{model.shortage}: the vocabulary has {model.size} tokens, not {vocab_size}",
            stacklevel=3,
        )
    return Tokenizer(model, options)
