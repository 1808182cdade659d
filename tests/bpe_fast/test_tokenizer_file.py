import json

import pytest
import tokenizers

import bpe_fast
from bpe_fast import Tokenizer
from bpe_fast.pretokenizers import PRETOKENIZERS


@pytest.mark.parametrize("pretokenizer", PRETOKENIZERS)
def test_a_saved_file_gives_the_same_ids_here_and_in_tokenizers(books, pretokenizer, tmp_path):
    trained = bpe_fast.train(books, 800, pretokenizer=pretokenizer, special_tokens=["[EOS]"])
    trained.save(tmp_path / "t.json")
    text = books[3][:3000] + "[EOS] it's  1234567 α\u0301ν!\n\n 漢字😀"
    ids = trained.encode(text, allow_special=True).tolist()
    assert Tokenizer.load(tmp_path / "t.json").encode(text, allow_special=True).tolist() == ids
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "t.json"))
    assert theirs.encode(text).ids == ids
    assert theirs.decode(ids, skip_special_tokens=False) == text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file["model"]["bpe_fast"].update(format_version=2), "upgrade bpe-fast"),
        (lambda file: file["model"]["merges"].reverse(), "cannot load"),
        (lambda file: file["model"]["merges"].append(["no", "such"]), "cannot load"),
        (lambda file: file["model"]["vocab"].update(a=3), "cannot load"),
        (lambda file: file.update(normalizer={"type": "NFC"}), "cannot load"),
        (lambda file: file.pop("model"), "cannot load"),
    ],
)
def test_a_damaged_file_is_refused(greek, tmp_path, damage, message):
    path = tmp_path / "t.json"
    greek.save(path)
    file = json.loads(path.read_bytes())
    damage(file)
    path.write_text(json.dumps(file))
    with pytest.raises(ValueError, match=message):
        Tokenizer.load(path)
