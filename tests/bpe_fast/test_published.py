"""Other models' tokenizers keep their ids when they are run, extended, shortened and saved."""

import json
import pickle
import random
import unicodedata

import numpy as np
import pytest
import tokenizers
from tiktoken_ext import openai_public

import bpe_fast
from bpe_fast import InputError, Tokenizer
from bpe_fast.arrays import Ragged, ragged_of
from bpe_fast.models.byte_spelling import spell
from bpe_fast.pretokenization import nfc
from tests.published import (
    BYTE_LEVEL,
    HUB_NAMES,
    SPLITS,
    added,
    assert_same_ids,
    document,
    every_split,
    hub_file,
    written,
)
from tests.strategies import long_mixture

# One has its ids in no order, and one has added tokens that are not in its vocabulary.
EXTENDED = ("FacebookAI/roberta-base", "EleutherAI/pythia-70m")
NFC = {"type": "NFC"}
KEPT = ("normalizer", "post_processor", "padding", "truncation", "added_tokens")


def mixtures(rng, fragments, n_texts, longest=30):
    return ["".join(rng.choices(fragments, k=rng.randint(0, longest))) for _ in range(n_texts)]


@pytest.fixture(scope="module")
def texts(books):
    rng, greek = random.Random(0), books[3][:1500]
    tokens = ["<|endoftext|>", "<mask>", "[MASK]", "<|0.02|>", "[unused1]", "<s>", "<think>"]
    return [
        *(long_mixture(rng, 40).decode() for _ in range(60)),
        greek,
        unicodedata.normalize("NFD", greek),
        *mixtures(rng, [*tokens, " ", "  ", " " * 23, "\n", "a", "e\u0301", " καὶ", "2024"], 40),
    ]


@pytest.mark.parametrize("name", HUB_NAMES)
def test_a_real_file_keeps_its_ids(name, texts, books, tmp_path):
    ours = Tokenizer.load(hub_file(name))
    known = {token[0] for token in ours.model.tokens if len(token) == 1}
    usable = [text for text in texts if known.issuperset(text.encode())]
    assert len(usable) > 80
    assert_same_ids(ours, hub_file(name), usable)
    if name not in EXTENDED:
        return
    extended = bpe_fast.train_further(ours, books[:2], ours.vocab_size + 200)
    assert extended.model.tokens[: ours.vocab_size] == ours.model.tokens
    assert extended.model.added_tokens == ours.model.added_tokens
    extended.save(tmp_path / "t.json")
    assert_same_ids(extended, tmp_path / "t.json", usable)


def look_alike(kind, books):
    """A small tokenizer.json that is built like the file of Llama 3, Qwen or DeepSeek V3."""
    trained = bpe_fast.train(books[0][:20_000], 700, pretokenizer=kind)
    names = list(map(spell, trained.model.tokens))
    merges = [[names[left], names[right]] for left, right in trained.merges]
    names, splits = names[256:], SPLITS[kind]
    if kind == "llama3":
        # Some merges now come before those of their parts, and some tokens cannot be reached.
        names[100:200], names[210:220] = names[199:99:-1], []
        sequence = {"Sequence": {"id": "A", "type_id": 0}}
        template = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, sequence]
        special = {"<s>": {"id": "<s>", "ids": [256 + len(names)], "tokens": ["<s>"]}}
        start = {"single": template, "pair": template, "special_tokens": special}
        processors = [BYTE_LEVEL, {"type": "TemplateProcessing", **start}]
        return document(
            names,
            every_split(names),
            [added("<s>", "special"), added("<|endoftext|>", "special")],
            splits,
            model={"ignore_merges": True},
            post_processor={"type": "Sequence", "processors": processors},
        )
    if kind == "deepseek3":
        first, nothing = ["<｜begin▁of▁sentence｜>", "<s>"], {"type": "Sequence", "normalizers": []}
        tokens = [*(added(name, "special") for name in first), added("<think>", "normalized")]
        return document(names, map(" ".join, merges), tokens, splits, first, normalizer=nothing)
    tokens = [added("<|endoftext|>", "special"), added("<think>")]
    affixes = {"continuing_subword_prefix": "", "end_of_word_suffix": ""}
    return document(
        names, merges, tokens, splits, model=affixes, normalizer=NFC, post_processor=BYTE_LEVEL
    )


@pytest.mark.parametrize("kind", SPLITS)
def test_a_file_built_like_a_models(kind, texts, books, tmp_path):
    content = look_alike(kind, books)
    ours = Tokenizer.load(path := written(content, tmp_path))
    vocabulary = ours.model.vocabulary
    assert ours.pretokenizer == kind and len(ours.merges) > 300
    assert kind != "llama3" or (vocabulary.whole_tokens() and not vocabulary.is_in_order)
    assert_same_ids(pickle.loads(pickle.dumps(ours)), path, texts)
    extended = bpe_fast.train_further(ours, books[3], 900)
    assert extended.vocab_size == 900
    assert extended.model.tokens[: ours.vocab_size] == ours.model.tokens
    assert extended.truncate(ours.vocab_size).model.tokens == ours.model.tokens
    for each in (ours, extended, ours.truncate(450), extended.with_special_token("<think>")):
        each.save(tmp_path / "t.json")
        assert_same_ids(each, tmp_path / "t.json", texts)
        assert_same_ids(Tokenizer.load(tmp_path / "t.json"), tmp_path / "t.json", texts)
    saved = json.loads((tmp_path / "t.json").read_bytes())
    *splits, _ = saved["pre_tokenizer"]["pretokenizers"]
    assert [split["pattern"]["Regex"] for split in splits] == SPLITS[kind]


def test_one_pattern_cuts_as_deepseeks_three_splits_do():
    cutters = tokenizers.pre_tokenizers
    splits = [cutters.Split(tokenizers.Regex(each), "isolated") for each in SPLITS["deepseek3"]]
    theirs, rng = cutters.Sequence(splits), random.Random(0)
    kana = list(map(chr, range(0x303F, 0x3101)))
    others = [*"aZλ1²!'€。 \t\r\n\0\xad\u0301\u3000\ue000一龥龦\u3040\u3097\u3099\u309b・", "  "]
    for text in [*mixtures(rng, others, 4000, 10), *(f"a{c}あ{c}・{c} {c}\u3040{c}" for c in kana)]:
        expected = [piece for piece, _ in theirs.pre_tokenize_str(text)]
        assert bpe_fast.pretokenize(text, "deepseek3") == expected


def test_a_split_that_removes_what_its_pattern_leaves(texts, tmp_path):
    content = document(splits=SPLITS["llama3"])
    split = content["pre_tokenizer"]["pretokenizers"][0]
    split.update(behavior="Removed", invert=True)
    assert Tokenizer.load(written(content, tmp_path)).pretokenizer == "llama3"
    split["pattern"]["Regex"] = "a+"
    with pytest.raises(InputError, match="Removed"):
        Tokenizer.load(written(content, tmp_path))


def test_tiktokens_spelling_of_cl100k_means_something_else_in_a_file(monkeypatch, tmp_path):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    path = written(document(splits=[openai_public.cl100k_base()["pat_str"]]), tmp_path)
    assert len(tokenizers.Tokenizer.from_file(path).pre_tokenizer.pre_tokenize_str("1234")) == 1
    with pytest.raises(InputError, match="the pre-tokenizer"):
        Tokenizer.load(path)


@pytest.mark.parametrize("ignore_merges", [True, False])
def test_merges_in_any_order_and_several_for_a_token(ignore_merges, tmp_path):
    rng = random.Random(0)
    for _ in range(25):
        names = [name for name in dict.fromkeys(mixtures(rng, "ab", 40, 6)) if len(name) > 1]
        merges = every_split(names)
        rng.shuffle(merges)
        content = document(names, merges, model={"ignore_merges": ignore_merges})
        ours, texts = Tokenizer.load(written(content, tmp_path)), mixtures(rng, "aaabbb\n", 30)
        assert_same_ids(ours, tmp_path / "theirs.json", texts + names)
        extended = bpe_fast.train_further(ours, texts, ours.vocab_size + 5)
        assert extended.model.tokens[: ours.vocab_size] == ours.model.tokens
        for each in (extended, ours.truncate(ours.vocab_size - len(ours.merges) // 2)):
            each.save(tmp_path / "t.json")
            assert_same_ids(each, tmp_path / "t.json", texts + names)


@pytest.mark.parametrize("window", [3, 1 << 20])
def test_added_tokens_with_any_flags(window, tmp_path, monkeypatch):
    monkeypatch.setattr("bpe_fast.streaming.special_tokens._WINDOW", window)
    rng, flags = random.Random(0), ["single_word", "lstrip", "rstrip", "normalized", "special"]
    contents = ["<a>", "<a>b", "a>", "ab", "b", "bb", "α\u0301x", "<a  b>", "  ", *"λ\u0301\n"]
    fragments = [*contents, *" \u3000_-1<α😀𐐀", "άx"]
    for _ in range(50):
        tokens = [added(c, *rng.sample(flags, rng.randint(0, 3))) for c in rng.sample(contents, 5)]
        for token in tokens:  # `tokenizers` can crash on white space that strips only to its left
            token["rstrip"] |= token["lstrip"] and token["content"].isspace()
        content = document(["ab"], ["a b"], tokens, normalizer=rng.choice([NFC, None]))
        path = written(content, tmp_path)
        assert_same_ids(Tokenizer.load(path), path, mixtures(rng, fragments, 20, 12))


def in_nfc(texts):
    values, offsets = ragged_of(texts)
    values, offsets = nfc.normalized(Ragged(values[: offsets[-1]], offsets))
    return list(map(np.ndarray.tobytes, np.split(values, offsets[1:-1])))


def test_nfc_is_that_of_tokenizers(monkeypatch):
    monkeypatch.setattr(nfc, "_USUAL_SPANS", 100)
    characters = map(chr, [*range(0xD800), *range(0xE000, 0x30000)])
    changing = [c for c in characters if unicodedata.combining(c) or unicodedata.decomposition(c)]
    texts = [f"{c} a{c}\u0334\u0301 {unicodedata.normalize('NFD', c)}" for c in changing]
    joining = "aω가각\u1100\u1161\u11a8\u0313\u0301\u0345\u1ac3\u0b47\u0b3e\0"
    texts += mixtures(random.Random(0), joining, 3000, 6)
    expected = map(tokenizers.normalizers.NFC().normalize_str, texts)
    assert in_nfc([text.encode() for text in texts]) == [text.encode() for text in expected]


def test_nfc_keeps_bytes_that_are_not_utf8(tiny_blocks, tmp_path):
    ours, rng = Tokenizer.load(written(document(normalizer=NFC), tmp_path)), random.Random(0)
    fragments = [b"e", b" ", b"\xcc", b"\x81", b"\xcc\x81", b"\xe0\x8c\x81", b"\xff", b"\xf4\x90"]
    texts = [b"".join(rng.choices(fragments, k=rng.randint(0, 60))) for _ in range(200)]
    for text, ids in zip(texts, ours.encode_batch(texts), strict=True):
        expected = unicodedata.normalize("NFC", text.decode(errors="surrogateescape"))
        assert ours.decode_bytes(ids) == expected.encode(errors="surrogateescape")


def test_what_a_tokenizer_that_changes_text_gives_and_refuses(tmp_path):
    tokens = [added("  ", "normalized"), added("<mask>", "special", "lstrip")]
    ours = Tokenizer.load(written(document([""], tokens=tokens, normalizer=NFC), tmp_path))
    assert not ours.is_lossless and ours.special_tokens == {"<mask>": 258}
    assert ours.token_lengths[256:].tolist() == [0, 2, 6]
    assert ours.pretokenize("e\u0301   a<mask>") == ["é", "  ", " a", "<", "mask", ">"]
    assert ours.offsets(ours.encode("e\u0301  a")).tolist() == [[0, 1], [0, 1], [1, 3], [3, 4]]
    ids = ours.encode("a <mask>", allow_special=True)
    assert ours.decode(ids) == "a<mask>"
    with pytest.raises(InputError, match="strips white space"):
        ours.offsets(ids)
    with pytest.raises(InputError, match="does not normalize"):
        ours.to_tiktoken()
    with pytest.raises(InputError, match="no added tokens but special ones"):
        Tokenizer.load(written(document(tokens=tokens), tmp_path)).to_tiktoken()


def test_training_sees_the_text_as_encoding_does(tmp_path):
    content = document(["xy"], tokens=[added("ab")], normalizer=NFC, model={"ignore_merges": True})
    ours = Tokenizer.load(written(content, tmp_path))
    extended = bpe_fast.train_further(ours, ["ababab", "xy", "xy", "e\u0301"], 259)
    assert extended.token_text(258) == "é" and len(extended.merges) == 1
    with pytest.raises(InputError, match="use truncate"):
        list(extended.encode_at_sizes(["xy"], [258]))


def test_what_transformers_saved_is_kept_but_not_applied(books, tmp_path):
    from transformers import PreTrainedTokenizerFast

    bpe_fast.train(books[0], 300, special_tokens=["<s>", "</s>", "<pad>"]).save(tmp_path / "t.json")
    theirs = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "t.json"), pad_token="<pad>")
    processor = tokenizers.processors.RobertaProcessing(("</s>", 298), ("<s>", 297))
    theirs.backend_tokenizer.post_processor = processor
    theirs.add_tokens(["λόγος"])
    theirs(["a"], padding="max_length", truncation=True, max_length=8)
    theirs.save_pretrained(tmp_path / "theirs")
    path, text = tmp_path / "theirs/tokenizer.json", books[3][:200]
    Tokenizer.load(path).save(tmp_path / "t.json")
    ours = Tokenizer.load(tmp_path / "t.json")
    assert_same_ids(ours, path, [text, ""])

    bpe_fast.train_further(ours, books[3], 350).save(tmp_path / "t.json")
    before, after = json.loads(path.read_bytes()), json.loads((tmp_path / "t.json").read_bytes())
    assert before["padding"] and [after[key] for key in KEPT] == [before[key] for key in KEPT]
    again = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "t.json"))
    ids = Tokenizer.load(tmp_path / "t.json").encode(text).tolist()
    assert again(text)["input_ids"] == [297, *ids, 298]

    ours.truncate(281).save(tmp_path / "t.json")
    padded = tokenizers.Tokenizer.from_file(str(tmp_path / "t.json")).encode("a")
    assert padded.ids == [277, 97, 278, *[279] * 5]


def test_old_ids_spell_each_token(books, tmp_path):
    published = Tokenizer.load(written(look_alike("qwen2", books), tmp_path))
    for original in (published, bpe_fast.train(books[0], 300, special_tokens=["[EOS]"])):
        extended = bpe_fast.train_further(original, books[3], 800).with_special_token("[PAD]")
        rows = extended.old_ids(original)
        assert list(map(original.decode_bytes, rows)) == extended.model.tokens
        assert sorted(row[0] for row in rows if len(row) == 1) == [*range(original.vocab_size)]
        assert original.old_ids(original) == [[i] for i in range(original.vocab_size)]


def test_a_file_whose_own_pattern_is_now_built_in(tmp_path):
    bpe_fast.train("λόγος", 262, pretokenizer="llama3", unit="char").save(tmp_path / "t.json")
    content = json.loads((tmp_path / "t.json").read_bytes())
    as_stored = {"pretokenizer": "pattern", "pattern": SPLITS["llama3"][0]}
    content["model"]["bpe_fast"]["options"] |= as_stored
    assert Tokenizer.load(written(content, tmp_path)).pretokenizer == "llama3"


def test_a_token_whose_merge_never_applies_keeps_its_id_when_training_makes_it(tmp_path):
    names = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "ab", "bc", "abc"]
    vocabulary = {name: token for token, name in enumerate(names)}
    theirs = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocabulary, [("a", "b"), ("b", "c"), ("a", "bc")])
    )
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    theirs.save(str(tmp_path / "old.json"))
    extended = bpe_fast.train_further(
        bpe_fast.Tokenizer.load(tmp_path / "old.json"), "abc abc", 260
    )
    extended.save(tmp_path / "new.json")
    assert extended.encode("abc abc").tolist() == [258, 259]
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "new.json")).encode("abc abc").ids == [
        258,
        259,
    ]
