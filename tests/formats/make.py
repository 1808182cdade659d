"""Write one small file of each stored format: `python -m tests.formats.make tests/formats/N`.

Run it into a new folder whenever a format's version rises. The folders that exist never change.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

import bpe_fast
import data_prep
import experiments
import gpt

WORDS = ["the", "quiet", "river", "Carries", "rivusque", "ὥστε", "λόγος", "ποταμός", "42", "水"]
TEXT = "The quiet rivusque, ὥστε λόγος 水 7.\n"
TOKENIZERS = {
    "words": {},
    "latin": {"pretokenizer": "latin"},
    "char": {"unit": "char", "pretokenizer": "greek"},
    "word": {"unit": "word"},
    "markers": {"markers": ("space", "capital")},
    "superword": {"superword_from": 275},
    "pattern": {"pattern": r"\w+|\W"},
    "lossy": {"pretokenizer": "hf-whitespace", "unit": "char"},
}
PRESET = gpt.Preset(gpt.Shape(1, 1, 4), gpt.Recipe(steps=4, batch_size=2), 16)
STUDY = experiments.Study([270], ["words", "none"], {"small": PRESET}, seeds=2)
IDS = np.arange(40, dtype=np.uint16) % 7


def train_with_checkpoint(path, **options):
    model = gpt.GPT(gpt.Shape(1, 1, 4, classic=True), 7, 4)
    windows = gpt.Windows.covering(IDS, 4)
    return model, gpt.train(model, windows, PRESET.recipe, checkpoint=path, **options)


def main(folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, 12)) + "." for _ in range(20)]
    corpus = data_prep.build_from_texts(texts, folder / "corpus.arrow", held_out=0.1).corpus
    ids = {}
    for name, options in TOKENIZERS.items():
        tokenizer = bpe_fast.train(texts, 285, special_tokens=["[EOS]", "[UNK]"], **options)
        tokenizer.save(folder / "tokenizers" / f"{name}.json")
        ids[name] = tokenizer.encode(TEXT).tolist()
    words = bpe_fast.Tokenizer.load(folder / "tokenizers/words.json")
    bpe_fast.TokenArrays.write(folder / "tokens", corpus, words)
    model, log = train_with_checkpoint(folder / "checkpoint.safetensors", checkpoint_seconds=0)
    gpt.save_model(model, folder / "classic.safetensors")
    results = experiments.sweep(folder / "corpus.arrow", study := folder / "study", STUDY)
    (study / "runs" / results["run"][0].as_py()).rename(folder / "run")
    for name in ("figures", "tables", "tokens", "work", "runs"):
        shutil.rmtree(study / name)
    for name in ("report.html", "paper.tex"):
        (study / name).unlink()
    expected = {
        "texts": corpus["text"].to_pylist(),
        "ids": ids,
        "log": log,
        "classic_losses": gpt.token_losses(model, IDS).tolist(),
        "test_bpb": results["test_bpb"].to_pylist(),
    }
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
