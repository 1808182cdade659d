"""Time Unigram's training and encoding in each library, and compare the vocabularies learned."""

import json
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import pyarrow.compute as pc
import pytest

import bpe_fast
from benchmarks import texts
from benchmarks.contest import Contestant, race
from bpe_fast.arrays import ragged_of
from bpe_fast.models.byte_spelling import ALPHABET, unspell
from bpe_fast.models.unigram.lattices import TokenFinder, best_counts
from bpe_fast.models.unigram.scores import NAT
from bpe_fast.parallel import thread_count
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from bpe_fast.reference.plain import BYTES
from bpe_fast.streaming.counting import TrainingText

CORPORA = ["1MB", "latin", "greek", "english", "code", "chinese"]
SAMPLE_BYTES = dict.fromkeys(CORPORA, 10e6) | {"chinese": 2e6}  # on 6 MB a peer takes minutes
VOCAB_SIZE = 8192
TOLERANCE = 1.005
# SentencePiece learns no token with a line break or a tab, so it gets private characters for them.
SHOWN = str.maketrans("\ue000\ue001▁", "\n\t ")

_trained = {}  # each library's process keeps its model of each corpus, to encode with it later


def hidden(documents):
    return [text.replace("\n", "\ue000").replace("\t", "\ue001") for text in documents]


def split_of(corpus, is_held_out):
    """Return every tenth document of a corpus, or a sample of the others, drawn at random."""
    documents = texts.read(corpus)
    numbers = np.flatnonzero((np.arange(len(documents)) % 10 == 9) == is_held_out)
    if not is_held_out:
        numbers = np.random.default_rng(0).permutation(numbers)
        sizes = pc.binary_length(documents).to_numpy()[numbers]
        numbers = np.sort(numbers[sizes.cumsum() <= SAMPLE_BYTES[corpus]])
    return documents.take(numbers).to_pylist()


@dataclass
class Trainer(Contestant):
    """Times training. The outcome is the log-probability of each token, by its bytes."""

    corpus: str
    is_slow: bool = False

    def prepare(self):
        self.texts = self.as_input(split_of(self.corpus, is_held_out=False))

    def as_input(self, documents):
        return documents

    def outcome(self, result):
        _trained[self.corpus] = result
        return self.log_probabilities(result)


class Ours(Trainer):
    def run(self):
        return bpe_fast.train(self.texts, VOCAB_SIZE, algorithm="unigram", pretokenizer="gpt2")

    def log_probabilities(self, result):
        tokens, scores = result.model.learned
        return dict(zip(tokens, scores / NAT, strict=True))

    def encoder(self, trained):
        return bpe_fast.Tokenizer(trained.model, trained.options).encode_batch  # with no cache yet


class Sentencepiece(Trainer):
    def as_input(self, documents):
        return hidden(documents)

    def run(self):
        import sentencepiece

        model = BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(self.texts),
            model_writer=model,
            vocab_size=VOCAB_SIZE,
            byte_fallback=True,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            max_sentence_length=1 << 30,
            num_threads=thread_count(None),
            minloglevel=2,
        )
        return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())

    def log_probabilities(self, result):
        names = {result.id_to_piece(i): result.get_score(i) for i in range(len(result))}
        # Its bytes and special tokens have a score of 0.
        return {name.translate(SHOWN).encode(): score for name, score in names.items() if score}

    def encoder(self, trained):
        return lambda batch: trained.encode(batch, num_threads=thread_count(None))


class Tokenizers(Trainer):
    def run(self):
        from tokenizers import Tokenizer, models, pre_tokenizers, trainers

        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.UnigramTrainer(
            vocab_size=VOCAB_SIZE, initial_alphabet=list(ALPHABET), show_progress=False
        )
        tokenizer.train_from_iterator(self.texts, trainer)
        return tokenizer

    def log_probabilities(self, result):
        vocab = json.loads(result.to_str())["model"]["vocab"]
        return {unspell(name): score for name, score in vocab}


def costs(log_probabilities, held_out):
    """Return the tokens and the nats that the best spellings of the held-out pieces take."""
    rarest = min(log_probabilities.values())
    known = dict.fromkeys(BYTES, rarest) | log_probabilities
    logs = np.array(list(known.values()))
    logs -= np.logaddexp.reduce(logs)
    lattice = TokenFinder(ragged_of(list(known))).lattice(held_out.rows)
    counts = best_counts(lattice, held_out.counts, np.rint(logs * NAT).astype(np.int64), None)
    return np.array([counts.sum(), -counts @ logs])


@pytest.mark.parametrize("corpus", CORPORA)
def test_train_unigram(benchmark, corpus):
    documents = split_of(corpus, is_held_out=True)
    held_out = TrainingText(documents).pieces(PRETOKENIZERS["gpt2"])
    n_bytes = sum(len(text.encode()) for text in documents)
    trainers = {
        "bpe-fast": Ours(corpus),
        "sentencepiece": Sentencepiece(corpus, is_slow=True),
        "tokenizers 0.23": Tokenizers(corpus, is_slow=True),
    }
    learned = race(benchmark, f"unigram train {corpus} {VOCAB_SIZE}", trainers, rounds=3)
    spent = {name: costs(vocabulary, held_out) for name, vocabulary in learned.items()}
    n_trained = sum(len(text.encode()) for text in split_of(corpus, is_held_out=False))
    benchmark.extra_info["note"] = f"from {n_trained / 1e6:.1f} MB; held out, " + "; ".join(
        f"{name} {n_bytes / n_tokens:.3f} bytes a token and {nats / n_bytes:.4f} nats a byte"
        for name, (n_tokens, nats) in spent.items()
    )
    ours, *theirs = spent.values()
    assert (ours <= TOLERANCE * np.min(theirs, axis=0)).all()


@dataclass
class Encoder(Contestant):
    """Times encoding a whole corpus with a library's own model. The outcome is a decoded text."""

    trainer: Trainer
    is_slow: bool = False

    def set_up(self):
        if (corpus := self.trainer.corpus) not in _trained:
            self.trainer.prepare()
            _trained[corpus] = self.trainer.run()
        self.trained = _trained[corpus]
        self.texts = self.trainer.as_input(texts.read(corpus).to_pylist())

    def prepare(self):
        self.encode = self.trainer.encoder(self.trained)

    def run(self):
        return self.encode(self.texts)

    def outcome(self, result):
        return self.trained.decode(result[0]).translate(SHOWN)


@pytest.mark.parametrize("corpus", CORPORA)
def test_encode_unigram(benchmark, corpus):
    encoders = {
        "bpe-fast": Encoder(Ours(corpus)),
        "sentencepiece": Encoder(Sentencepiece(corpus), is_slow=corpus not in ("1MB", "chinese")),
    }
    decoded = race(benchmark, f"unigram encode {corpus} {VOCAB_SIZE}", encoders)
    assert decoded == dict.fromkeys(encoders, texts.read(corpus)[0].as_py().translate(SHOWN))
