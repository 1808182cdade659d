"""The algorithms that turn a piece into tokens.

`model` is the interface that each algorithm has, and `algorithms` lists them. `bpe` is byte-pair
encoding, and `unigram` has Unigram and MinGram. `units` holds the choice of what BPE starts from:
bytes, characters or words.
"""
