"""Windows neither renames nor deletes a file that is open or mapped. These tests forbid it too."""

import errno
import gc
import os
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

import data_prep
import experiments
import gpt
from bpe_fast import InputError
from experiments.cli import main
from tests.experiments.small_study import PRESET

pytestmark = pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="it needs /proc")


def files_in_use():
    lines = Path("/proc/self/maps").read_text().splitlines()
    names = {line.split(maxsplit=5)[-1] for line in lines}
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            names.add(str(descriptor.readlink()))
    return {name for name in names if not name.endswith("(deleted)")}


@pytest.fixture
def refused(monkeypatch, tmp_path):
    """The files that were in use when they or their folders were to be renamed or deleted."""
    found = []

    def as_on_windows(function, n_paths):
        def checked(*arguments, **options):
            paths = [] if options.get("dir_fd") else map(os.path.realpath, arguments[:n_paths])
            for path in paths:
                if used := [name for name in files_in_use() if f"{name}/".startswith(f"{path}/")]:
                    found.extend(used)
                    raise PermissionError(errno.EACCES, "Access is denied")
            return function(*arguments, **options)

        return checked

    monkeypatch.chdir(tmp_path)
    for name, n_paths in {"replace": 2, "rename": 2, "unlink": 1, "remove": 1}.items():
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name), n_paths))
    monkeypatch.setattr(shutil, "rmtree", as_on_windows(shutil.rmtree, 1))
    gc.disable()  # a file that only the collector would close is in use
    yield found
    gc.enable()


def test_corpora_tokenizers_and_tokens_are_written_and_replaced(refused, books):
    with zipfile.ZipFile("texts.zip", "w") as archive:
        for number, book in enumerate(books):
            archive.writestr(f"{number}.txt", book[:1000])
    lines = ["corpus texts.zip -o c.arrow", "corpus c.arrow -o c.arrow"]
    lines += ["train c.arrow --vocab-size 280", "encode c.arrow --tokenizer tokenizer.json"] * 2
    for line in lines:
        with pytest.raises(SystemExit) as exit:
            main(line.split())
        assert not refused and not exit.value.code


def test_a_study_is_resumed_and_written_again(refused, books, monkeypatch):
    data_prep.build_from_texts([book[:1000] for book in books], "c.arrow")
    study, train, failures = experiments.Study([280], models={"m": PRESET}), gpt.train, [OSError]

    def fail_once(step):
        if step == 9 and failures:
            raise failures.pop()

    changes = {"checkpoint_seconds": 0, "on_step": fail_once}
    monkeypatch.setattr("gpt.train", lambda *given, **options: train(*given, **options | changes))
    errors = [experiments.sweep("c.arrow", "study", study)["error"][0].as_py() for _ in range(2)]
    data_prep.build_from_texts([book[:999] for book in books], "c.arrow")
    assert not refused and errors == ["OSError:", None]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b"arma \xff virumque"),
        ("a.jsonl", b'{"text": "\\ud800"}\n{"text": "arma"}'),
        ("a.jsonl", b'{"text": "arma", "title": "\\ud800"}\n' * 5000),
        ("a.csv", b"words\narma\n"),
        ("a.xml", b"<TEI><text>arma"),
    ],
    ids=["bytes", "text", "title", "column", "xml"],
)
def test_a_faulty_file_is_closed_before_its_unpacked_archive_is_deleted(refused, name, content):
    with zipfile.ZipFile("texts.zip", "w") as archive:
        archive.writestr(name, content)
    with pytest.raises(InputError, match=name):
        data_prep.read_raw("texts.zip", strict=True)
    assert not refused


def test_a_corpus_that_the_caller_still_holds_is_kept_and_the_remedy_named(refused):
    held = data_prep.build_from_texts([f"Old {n:03}." for n in range(100)], "c.arrow").corpus
    with pytest.raises(PermissionError, match=r"close that.*c\.arrow"):
        data_prep.build_from_texts([f"New {n:03}." for n in range(100)], "c.arrow")
    assert data_prep.open_corpus("c.arrow") == held
