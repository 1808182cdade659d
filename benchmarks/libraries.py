"""Wrap each library's fastest way to load a tokenizer.json, encode and decode in one interface."""

import numpy as np


class Library:
    """The interface through which the benchmarks use a tokenizer library.

    A subclass is made from the path of a tokenizer.json, and defines `encode(inputs)` for a batch.
    """

    def inputs(self, column):
        """Convert an Arrow column of texts to the form that the library encodes fastest."""
        return column.to_pylist()  # new strings, with no UTF-8 form cached in them

    def flat(self, encoded):
        """Convert what `encode` returned to one NumPy array of all the ids."""
        return np.concatenate([np.asarray(ids, np.uint32) for ids in encoded])

    def decodable(self, ids):
        """Convert a NumPy array of ids to the form that the library decodes fastest."""
        return ids.tolist()

    def encode_one(self):
        """Return the library's function that encodes a single string."""
        return self.tokenizer.encode

    def ids_of_one(self, encoded):
        """Return the ids in what the function of `encode_one` returned."""
        return getattr(encoded, "ids", encoded)

    def decode(self, ids):
        return self.tokenizer.decode(ids)


class OursFromStr(Library):
    def __init__(self, path):
        import bpe_fast

        self.tokenizer = bpe_fast.Tokenizer.load(path)

    def encode(self, inputs):
        return self.tokenizer.encode_batch(inputs)

    def flat(self, encoded):
        return encoded.values.to_numpy()

    def decodable(self, ids):
        return ids

    def decode(self, ids):
        return self.tokenizer.decode_bytes(ids)


class Ours(OursFromStr):
    def inputs(self, column):
        return column


class Reference(Library):
    def __init__(self, path):
        from bpe_fast import Tokenizer, reference

        self.merges = list(map(tuple, Tokenizer.load(path).merges.tolist()))
        self.reference = reference

    def encode(self, inputs):
        return [self.reference.encode(text, self.merges, pretokenizer="gpt2") for text in inputs]

    def decode(self, ids):
        return self.reference.decode_bytes(ids, self.merges)


class GigatokenFromStr(Library):
    def __init__(self, path):
        import gigatoken

        self.tokenizer = gigatoken.Tokenizer(path)

    def encode(self, inputs):
        return self.tokenizer.encode_batch(inputs, parallel=True)

    def decodable(self, ids):
        return ids.astype(np.uint32)


class Gigatoken(GigatokenFromStr):
    def inputs(self, column):
        return [text.encode() for text in column.to_pylist()]


class Fastokens(Library):
    def __init__(self, path):
        import fastokens

        self.tokenizer = fastokens.Tokenizer.from_file(path)

    def encode(self, inputs):
        return self.tokenizer.encode_batch_flat(inputs)

    def flat(self, encoded):
        return np.frombuffer(encoded[0], np.uint32)


class Snaptokens(Fastokens):
    def __init__(self, path):
        import snaptokens

        self.tokenizer = snaptokens.Tokenizer.from_file(path)


class Tiktoken(Library):
    def __init__(self, path):
        import tiktoken
        from tiktoken_ext.openai_public import r50k_pat_str  # its own, faster form of the pattern

        from bpe_fast import Tokenizer

        ranks = {token: i for i, token in enumerate(Tokenizer.load(path).model.tokens)}
        self.tokenizer = tiktoken.Encoding(
            "peer", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}
        )

    def encode(self, inputs):
        from bpe_fast.parallel import thread_count

        return self.tokenizer.encode_ordinary_batch(inputs, num_threads=thread_count(None))

    def encode_one(self):
        return self.tokenizer.encode_ordinary

    def decode(self, ids):
        return self.tokenizer.decode_bytes(ids)


class Tokenizers0(Library):
    def __init__(self, path):
        import tokenizers

        self.tokenizer = tokenizers.Tokenizer.from_file(path)

    def encode(self, inputs):
        return self.tokenizer.encode_batch_fast(inputs)

    def flat(self, encoded):
        return super().flat(encoding.ids for encoding in encoded)


class Tokenizers1(Tokenizers0):
    def __init__(self, path):
        super().__init__(path)
        self.tokenizer = self.tokenizer.compile()

    def encode(self, inputs):
        return self.tokenizer.encode_batch(inputs)

    def decodable(self, ids):
        return ids.astype(np.uint32)


LIBRARIES = {
    "bpe-fast": Ours,
    "bpe-fast from str": OursFromStr,
    "gigatoken": Gigatoken,
    "gigatoken from str": GigatokenFromStr,
    "tokenizers 1.x": Tokenizers1,
    "fastokens": Fastokens,
    "snaptokens": Snaptokens,
    "tiktoken": Tiktoken,
    "tokenizers 0.23": Tokenizers0,
    "reference": Reference,
}
