"""Wrap each library's BPE trainer as a contestant, with the text in the form that suits it best."""

from dataclasses import dataclass
from io import BytesIO

from benchmarks import texts
from benchmarks.contest import Contestant
from bpe_fast.models.byte_spelling import ALPHABET
from bpe_fast.parallel import thread_count
from bpe_fast.pretokenization.patterns import PRETOKENIZERS

SEPARATOR = b"\x1e\x00\x1e"


def unspell(token):
    """Return the bytes of a token that is written in GPT-2's printable byte alphabet."""
    return bytes(map(ALPHABET.index, token))


@dataclass
class Trainer(Contestant):
    """Times training on a corpus. The outcome is the bytes of the merged tokens, in order."""

    corpus: str
    vocab_size: int
    pattern: str = PRETOKENIZERS["gpt2"].pattern
    is_slow: bool = False

    def documents(self):
        return (text.as_py() for text in texts.read(self.corpus))


class Ours(Trainer):
    def prepare(self):
        self.texts = texts.read(self.corpus)

    def run(self):
        import bpe_fast
        from bpe_fast.pretokenization.scan_table import _users_table

        _users_table.cache_clear()  # so that every round pays for the table of a user's pattern
        return bpe_fast.train(self.texts, self.vocab_size, pattern=self.pattern)

    def outcome(self, result):
        return result.model.tokens[256:]


class OursFromStr(Ours):
    def prepare(self):
        self.texts = list(self.documents())


class Reference(Trainer):
    def run(self):
        from bpe_fast import reference

        return reference.train(self.documents(), self.vocab_size, pattern=self.pattern)

    def outcome(self, result):
        from bpe_fast.models.bpe.vocabulary import Vocabulary

        return Vocabulary(result, []).token_bytes()[256:]


class Gigabpe(Trainer):
    def prepare(self):
        self.path = texts.FOLDER / f"{self.corpus}.txt"
        if not self.path.exists():
            with self.path.open("wb") as file:
                file.writelines(text.encode() + b"\n" for text in self.documents())

    def run(self):
        import gigabpe

        return gigabpe.train_bpe([str(self.path)], self.vocab_size, pretokenizer="bytelevel")

    def outcome(self, result):
        return [unspell(left + right) for left, right in result[1]]


class Gigatoken(Trainer):
    def prepare(self):
        self.data = SEPARATOR.join(text.encode() for text in self.documents())

    def run(self):
        import gigatoken

        return gigatoken.train_bpe(self.data, self.vocab_size, [], separator=SEPARATOR)

    def outcome(self, result):
        return [left + right for left, right in result[1]]


class Rustbpe(Trainer):
    def run(self):
        import rustbpe

        tokenizer = rustbpe.Tokenizer()
        tokenizer.train_from_iterator(self.documents(), self.vocab_size, pattern=self.pattern)
        return tokenizer

    def outcome(self, result):
        return [bytes(token) for token, _ in result.get_mergeable_ranks()[256:]]


class Sentencepiece(Gigabpe):
    """It starts from characters and cuts in its own way, so only the number of tokens compares."""

    def run(self):
        import sentencepiece

        model = BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            input=str(self.path),
            model_writer=model,
            model_type="bpe",
            vocab_size=self.vocab_size,
            normalization_rule_name="identity",
            max_sentence_length=1 << 30,
            num_threads=thread_count(None),
            minloglevel=2,
        )
        return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())

    def outcome(self, result):
        return result.get_piece_size()


class Tokenizers(Trainer):
    def run(self):
        from tokenizers import Tokenizer, models, pre_tokenizers, trainers

        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(
            vocab_size=self.vocab_size, initial_alphabet=list(ALPHABET), show_progress=False
        )
        tokenizer.train_from_iterator(self.documents(), trainer)
        return tokenizer

    def outcome(self, result):
        return [unspell(result.id_to_token(i)) for i in range(256, result.get_vocab_size())]


TRAINERS = {
    "bpe-fast": Ours,
    "bpe-fast from str": OursFromStr,
    "gigabpe": Gigabpe,
    "gigatoken": Gigatoken,
    "sentencepiece": Sentencepiece,
    "rustbpe": Rustbpe,
    "tokenizers 0.23": Tokenizers,
}
