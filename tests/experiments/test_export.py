import io
import json
import random
import shutil
import subprocess
import sys
import unicodedata
from itertools import islice
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
import torch
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer

import bpe_fast
import experiments
import gpt
from bpe_fast import InputError
from experiments.cli import main
from experiments.tokenization.arms import load_tokenizer
from experiments.tokenization.sentencepiece_model import SentencePieceTokenizer
from tests import published
from tests.strategies import LOSSLESS, long_mixture

RELEASED = Path(__file__).parents[1] / "formats/1/run"
SHAPES = [gpt.Shape(2, 3, 24, dropout=0.1), gpt.Shape(2, 3, 24, dropout=0.1, classic=True)]
CONTEXT = 40
LEXICON = {"λόγος": ["λόγ", "ος"]}


@pytest.fixture(scope="module")
def texts(books):
    rng = random.Random(0)
    mixtures = [long_mixture(rng, 40).decode() for _ in range(30)]
    return [books[3][:3000], *mixtures, " virumque , a[EOS] [EOS]\n", "", "e\u0301 ."]


def trained(texts, **options):
    return bpe_fast.train(texts[::2], 500, **{"special_tokens": ["[EOS]"], **options})


def run_of(tokenizer, folder, shape=SHAPES[0], **corpus_settings):
    """A run in which every weight is random, since many of a new model's are 0 or 1."""
    model, generator = gpt.GPT(shape, tokenizer.vocab_size, CONTEXT), torch.Generator()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3, generator=generator)
    header = json.loads((RELEASED / "run.json").read_bytes())
    header["settings"]["arm"] = "mine"
    header["settings"]["corpus"]["settings"] |= {"normalize": False, **corpus_settings}
    gpt.save_model(model, folder / "run/model.safetensors")
    tokenizer.save(folder / "run/tokenizer.json")
    (folder / "run/run.json").write_text(json.dumps(header))
    return folder / "run"


WITHOUT_THIS_PROJECT = """
import json, sys
sys.modules.update(dict.fromkeys(["bpe_fast", "data_prep", "experiments", "gpt"]))
from transformers import AutoModelForCausalLM, AutoTokenizer

for folder in sys.argv[1:]:
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model, loading = AutoModelForCausalLM.from_pretrained(
        folder, trust_remote_code=False, output_loading_info=True
    )
    assert not any(loading.values()), loading
    ids = model.generate(**tokenizer("the", return_tensors="pt"))
    print(json.dumps([ids[0].tolist(), model(ids).logits[0].tolist()]))
"""


def test_transformers_alone_gives_the_same_logits_and_greedy_sample(texts, tmp_path):
    runs = [run_of(trained(texts), tmp_path / str(n), shape) for n, shape in enumerate(SHAPES)]
    folders = {run: tmp_path / f"out{n}" for n, run in enumerate([*runs, RELEASED])}
    for run, folder in folders.items():
        experiments.export(run, folder)
    command = [sys.executable, "-c", WITHOUT_THIS_PROJECT, *folders.values()]
    for run, line in zip(folders, subprocess.check_output(command).splitlines(), strict=True):
        ids, logits = json.loads(line)
        model, tokenizer = experiments.load_run(run, device="cpu")
        prompt = [tokenizer.special_tokens["[EOS]"], *tokenizer.encode("the").tolist()]
        steps = islice(gpt.sample(model, prompt, temperature=0), model.context - len(prompt))
        assert ids == prompt + [token for (token,) in steps]
        ours = model(torch.tensor([ids]))[0]
        assert ours.std(0).mean() > 0.005
        torch.testing.assert_close(torch.tensor(logits), ours, atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", SHAPES, ids=["default", "classic"])
def test_a_padded_batch_is_continued_as_its_texts_are_alone(texts, tmp_path, shape):
    experiments.export(run_of(trained(texts), tmp_path, shape), tmp_path / "out")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out", padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "out")

    def continued(prompts):
        batch = tokenizer(prompts, padding=True, return_tensors="pt")
        return model.generate(**batch, max_new_tokens=5)[:, -5:].tolist()

    assert continued(["a", "a longer one"]) == continued(["a"]) + continued(["a longer one"])
    assert model.get_input_embeddings().padding_idx is None


def assert_exported_alike(tokenizer, texts, folder):
    experiments.export(run_of(tokenizer, folder), folder / "out")
    theirs, eos = AutoTokenizer.from_pretrained(folder / "out"), tokenizer.special_tokens["[EOS]"]
    ids = [tokenizer.encode(text).tolist() for text in texts]
    assert (len(theirs), theirs.eos_token_id) == (tokenizer.vocab_size, eos)
    assert theirs(texts)["input_ids"] == [[eos, *row] for row in ids]
    assert theirs(texts, add_special_tokens=False)["input_ids"] == ids
    assert list(map(theirs.decode, ids)) == list(map(tokenizer.decode, ids))
    assert load_tokenizer(folder / "out").encode(texts[0]).tolist() == ids[0]


@pytest.mark.parametrize(
    "options",
    [
        *({"pretokenizer": name} for name in LOSSLESS),
        {"pattern": r"\w+|[^\w\s]+"},
        {"pretokenizer": "latin", "superword_from": 400},
        {"pretokenizer": "greek", "unit": "char"},
        {"pretokenizer": "hf-whitespace", "unit": "char", "special_tokens": ["[EOS]", "[UNK]"]},
        {"algorithm": "unigram"},
        {"algorithm": "mingram"},
        {"segmenter": LEXICON, "segment_when": "training"},
        {"segmenter": list, "segment_when": "training", "pretokenizer": "gpt2"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:no (pair|substring) is left")
def test_a_tokenizer_trained_here_keeps_its_ids_and_its_text(texts, tmp_path, options):
    assert_exported_alike(trained(texts, **options), texts, tmp_path)


@pytest.mark.parametrize("kind", ["WordPiece", "Unigram", "byte-level"])
def test_another_librarys_tokenizer_loses_its_template_and_its_truncation(texts, tmp_path, kind):
    special = {"vocab_size": 500, "special_tokens": ["<s>", "<unk>"], "show_progress": False}
    if kind == "byte-level":
        content = published.document(tokens=[published.added("<s>", "special")])
        theirs = tokenizers.Tokenizer.from_str(json.dumps(content))
    elif kind == "Unigram":
        theirs = tokenizers.Tokenizer(models.Unigram())
        theirs.pre_tokenizer, theirs.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        theirs.train_from_iterator(texts[:1], trainers.UnigramTrainer(unk_token="<unk>", **special))
    else:
        theirs = tokenizers.Tokenizer(models.WordPiece(unk_token="<unk>"))
        theirs.normalizer, theirs.pre_tokenizer = normalizers.NFD(), pre_tokenizers.Whitespace()
        theirs.train_from_iterator(texts[:1], trainers.WordPieceTrainer(**special))
    start = ("<s>", theirs.token_to_id("<s>"))
    theirs.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[start])
    theirs.enable_truncation(5)
    theirs.save(str(tmp_path / "theirs.json"))
    tokenizer = experiments.Arm.named(str(tmp_path / "theirs.json")).finished
    assert_exported_alike(tokenizer, [*texts, "a<s>"], tmp_path)


def test_text_is_composed_if_the_corpus_was(texts, tmp_path):
    run = run_of(trained(texts), tmp_path, normalize=True)
    experiments.export(run, tmp_path / "out")
    typed = unicodedata.normalize("NFD", "Ἀλλʼ ὁ λόγος")
    scored = experiments.score(run, typed, per_token=True)["token"].to_pylist()
    assert AutoTokenizer.from_pretrained(tmp_path / "out").encode(typed)[1:] == scored


def test_the_folds_that_the_tokenizer_lacks_are_named(texts, tmp_path):
    with pytest.warns(UserWarning, match=r"folded text \(case, uv\)"):
        experiments.export(run_of(trained(texts), tmp_path, fold=["case", "uv"]), tmp_path / "out")


def assert_refused(tokenizer, folder, cause):
    with pytest.raises(InputError, match=f"the arm 'mine': transformers cannot run .*{cause}"):
        experiments.export(run_of(tokenizer, folder), folder / "new/out")
    assert [path.name for path in folder.iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"markers": ["space", "capital"]}, "markers"),
        ({"markers": ["boundary"]}, "markers"),
        ({"segmenter": LEXICON}, "lexicon"),
        ({"segmenter": list}, "function"),
        ({"segmenter": LEXICON, "markers": ["capital"]}, "markers and .*lexicon"),
        ({"unit": "word", "max_words": 50}, "words as its units"),
        ({"pattern": r"\X"}, "pattern"),
    ],
    ids=str,
)
def test_a_tokenizer_that_transformers_cannot_run_is_refused(texts, tmp_path, options, cause):
    assert_refused(trained(texts, **options), tmp_path, cause)


def test_a_sentencepiece_model_is_refused(texts, tmp_path):
    words, written = iter(texts[0].split()), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=words,
        model_writer=written,
        vocab_size=150,
        minloglevel=2,
    )
    assert_refused(SentencePieceTokenizer(written.getvalue(), ["[EOS]"]), tmp_path, "SentencePiece")


def test_the_command_replaces_only_an_earlier_export(tmp_path, capsys):
    def command(run, output):
        with pytest.raises(SystemExit):
            main(["export", str(run), "-o", str(output)])
        return "".join(capsys.readouterr())

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    run, out = shutil.copytree(RELEASED, tmp_path / "run"), tmp_path / "out"
    assert "Wrote" in command(run, out) and "Wrote" in command(run, out)
    tuned = shutil.copytree(out, tmp_path / "tuned")
    AutoModelForCausalLM.from_pretrained(out).save_pretrained(tuned)
    assert {path.name for path in tuned.iterdir()} == {path.name for path in out.iterdir()}
    (out / "notes.txt").write_text("mine")
    before = contents()
    assert "holds other files" in command(run, out)
    assert "is not a model exported by bpe-fast" in command(run, tuned)
    assert "is not a model exported by bpe-fast" in command(run, run)
    assert "Error:" in command(run, out / "notes.txt")
    assert "is not a run" in command(tmp_path, tmp_path / "other")
    assert contents() == before
