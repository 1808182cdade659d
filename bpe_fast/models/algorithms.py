"""The model that each value of the option `algorithm` stands for."""

from bpe_fast.models.bpe import Bpe
from bpe_fast.models.model import Model
from bpe_fast.models.unigram import MinGram, Unigram
from bpe_fast.options import Algorithm

MODELS: dict[Algorithm, type[Model]] = {"bpe": Bpe, "unigram": Unigram, "mingram": MinGram}
