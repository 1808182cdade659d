import copy
import json
import random

import pytest

import bpe_fast
from bpe_fast import Tokenizer


@pytest.fixture
def file(tmp_path):
    bpe_fast.train("abab abc abc", 262, special_tokens=["[EOS]"]).save(tmp_path / "t.json")
    return json.loads((tmp_path / "t.json").read_bytes())


def load(file, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(file))
    return Tokenizer.load(tmp_path / "t.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f["model"]["bpe_fast"].update(format_version=2), "upgrade bpe-fast"),
        (lambda f: f["model"]["merges"].append(["a", "z"]), "that the vocabulary lacks"),
        (lambda f: f["model"]["vocab"].update(a=3), "without gaps or repeats"),
        (lambda f: f["model"].update(type="WordPiece"), "a WordPiece model is not"),
        (lambda f: f.update(model={"vocab": [["a", -1.0]]}), "a Unigram model is not"),
        (lambda f: f.update(model={"vocab": {}, "max_input_chars_per_word": 9}), "a WordPiece"),
        (lambda f: f["model"].update(byte_fallback=True), "a BPE model with byte_fallback"),
        (lambda f: f["added_tokens"][0].update(id=5), "another id in the vocabulary"),
        (lambda f: f["added_tokens"][0].update(content="é", id=0xE9), "a token of other bytes"),
        (lambda f: f["added_tokens"].append(f["added_tokens"][0]), "there twice"),
        (lambda f: f.update(normalizer={"type": "NFKC"}), "the normalizer NFKC is not"),
        (lambda f: f.update(pre_tokenizer={"type": "Metaspace"}), "Metaspace"),
        (lambda f: f["pre_tokenizer"]["pretokenizers"][1].update(add_prefix_space=True), "prefix"),
        (lambda f: f.update(post_processor={"type": "Novel"}), "post-processor Novel is not"),
        (lambda f: f.pop("model"), "lacks 'model'"),
    ],
)
def test_what_is_wrong_or_not_implemented_is_named(file, tmp_path, change, message):
    change(file)
    with pytest.raises(ValueError, match=message):
        load(file, tmp_path)


def test_a_truncated_file(file, tmp_path):
    whole = json.dumps(file)
    for length in range(0, len(whole), 97):
        (tmp_path / "t.json").write_text(whole[:length])
        with pytest.raises(ValueError, match="cannot load the tokenizer"):
            Tokenizer.load(tmp_path / "t.json")


def test_a_fuzzed_file_is_refused_or_works(file, tmp_path):
    rng, refused = random.Random(0), 0
    values = [
        None,
        True,
        -1,
        0,
        97,
        257,
        2**31,
        2**70,
        1.5,
        "",
        "a",
        "a b",
        "(",
        [],
        {},
        ["a", "a"],
    ]
    for _ in range(1500):
        node = damaged = copy.deepcopy(file)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
                break
            node = node[key]
        node[key] = rng.choice(values)
        if rng.random() < 0.2:
            del node[key]
        try:
            tokenizer = load(damaged, tmp_path)
        except ValueError:
            refused += 1
        else:
            assert tokenizer.decode(tokenizer.encode("abc abab λ")) == "abc abab λ"
    assert 300 < refused < 1400
