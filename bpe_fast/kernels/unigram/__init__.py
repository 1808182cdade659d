"""The kernels of Unigram and MinGram: frequent substrings, and the ways to spell a piece."""
