"""Time Unigram's training and encoding in each library, and compare the vocabularies learned."""

import json
from dataclasses import dataclass
from io import BytesIO

import numpy as np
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
VOCAB_SIZE = 8192
TOLERANCE = 1.005
# SentencePiece learns no token with a line break or a tab, so it gets private characters for them.
HIDDEN = str.maketrans("\n\t", "\ue000\ue001")
SHOWN = str.maketrans("\ue000\ue001▁", "\n\t ")


def split_of(corpus, is_held_out):
    """Return every tenth document of a corpus, or all the others."""
    documents = enumerate(texts.read(corpus).to_pylist())
    return [text for number, text in documents if (number % 10 == 9) == is_held_out]


@dataclass
class Trainer(Contestant):
    """Times training. The outcome is the log-probability of each token, by its bytes."""

    corpus: str
    is_slow: bool = False

    def prepare(self):
        self.texts = split_of(self.corpus, is_held_out=False)


class Ours(Trainer):
    def run(self):
        return bpe_fast.train(self.texts, VOCAB_SIZE, algorithm="unigram", pretokenizer="gpt2")

    def outcome(self, result):
        tokens, scores = result.model.learned
        return dict(zip(tokens, scores / NAT, strict=True))

    def encoder(self, trained):
        return bpe_fast.Tokenizer(trained.model, trained.options).encode_batch  # with no cache yet


class Sentencepiece(Trainer):
    def prepare(self):
        self.texts = [text.translate(HIDDEN) for text in split_of(self.corpus, is_held_out=False)]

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

    def outcome(self, result):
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

    def outcome(self, result):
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
    held_out = TrainingText(split_of(corpus, is_held_out=True)).pieces(PRETOKENIZERS["gpt2"])
    trainers = {
        "bpe-fast": Ours(corpus),
        "sentencepiece": Sentencepiece(corpus, is_slow=True),
        "tokenizers 0.23": Tokenizers(corpus, is_slow=True),
    }
    learned = race(benchmark, f"unigram train {corpus} {VOCAB_SIZE}", trainers, rounds=3)
    ours, *theirs = (costs(vocabulary, held_out) for vocabulary in learned.values())
    ratios = ours / np.min(theirs, axis=0)
    note = "held out, {:.3f} of the best peer's tokens and {:.3f} of its nats"
    benchmark.extra_info["note"] = note.format(*ratios)
    assert (ratios <= TOLERANCE).all()


@dataclass
class Encoder(Contestant):
    """Times encoding the training text with a library's own model. The outcome is its decoding."""

    trainer: Trainer
    trained = None

    def prepare(self):
        if self.trained is None:
            self.trainer.prepare()
            self.trained = self.trainer.run()
        self.encode = self.trainer.encoder(self.trained)

    def run(self):
        return self.encode(self.trainer.texts)

    def outcome(self, result):
        return self.trained.decode(result[0]).translate(SHOWN)


@pytest.mark.parametrize("corpus", CORPORA)
def test_encode_unigram(benchmark, corpus):
    first = split_of(corpus, is_held_out=False)[0].translate(SHOWN)
    encoders = {"bpe-fast": Encoder(Ours(corpus)), "sentencepiece": Encoder(Sentencepiece(corpus))}
    decoded = race(benchmark, f"unigram encode {corpus} {VOCAB_SIZE}", encoders)
    assert decoded == dict.fromkeys(encoders, first)
