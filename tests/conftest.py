import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import data_prep

# The first example may wait for a compile, so there is no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "corpus.arrow"
    data_prep.build_sample(path)
    return path


@pytest.fixture(scope="session")
def books(sample_path):
    """The 27 books of the Greek New Testament."""
    return data_prep.open_corpus(sample_path)["text"].to_pylist()


@pytest.fixture(scope="session")
def corpora():
    if "BPE_FAST_CORPORA" not in os.environ:
        pytest.skip("BPE_FAST_CORPORA does not name a folder of Perseus texts")
    return Path(os.environ["BPE_FAST_CORPORA"])
