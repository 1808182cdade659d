from .build import build_corpus as build_corpus
from .build import build_from_texts as build_from_texts
from .build import build_sample as build_sample
from .build import read_raw as read_raw
from .canonical import canonical_form as canonical_form
from .corpus import open_corpus as open_corpus
from .corpus import split_of as split_of
from .settings import Settings as Settings
