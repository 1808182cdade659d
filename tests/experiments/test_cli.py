import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import data_prep
from bpe_fast import InputError, Tokenizer, train
from experiments.cli import app, main
from tests.published import added, document, written

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as exit:
            main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert (exit.value.code or 0) == status, err
        return err if status else out

    return run


def test_the_commands_in_turn(command, tmp_path):
    assert "validation" in command("corpus --sample -o c.arrow")
    assert "600 tokens" in command("train c.arrow --vocab-size 600 --pretokenizer gpt2 -o t.json")
    assert "27 documents" in command("encode c.arrow --tokenizer t.json -o tokens/")
    assert "| καὶ|" in command("show t.json", "λόγος καὶ")
    assert "greek+char" in command("compare c.arrow t.json greek+char --vocab-size 600")
    command("sweep c.arrow --vocab-sizes 600 --pretokenizers none --seeds 2 --steps 2")
    assert command("report study/") == "Report: study/report.html\n"
    first, _ = (tmp_path / "study/runs").iterdir()
    assert command("generate --samples 3 --top-k 5 --top-p 0.9 --prompt q", first).count("q") >= 3
    assert "1 of 3 runs" in command(
        "sweep c.arrow --vocab-sizes 600 --arms none --seeds 3 --steps 2 --dry-run"
    )
    assert command("generate --tokens 5 --prompt μῆνιν", first).startswith("μῆνιν")


def test_a_corpus_trains_on_its_training_split_and_raw_files_on_everything(command, tmp_path):
    texts = {"train": "ab\n" * 200, "validation": "z" * 100 + "\n", "test": "z" * 900}
    (tmp_path / "a.txt").write_text("".join(texts.values()))
    data_prep.build_from_texts([{"split": s, "text": t} for s, t in texts.items()], "corpus.arrow")
    command("train corpus.arrow --vocab-size 258")
    assert Tokenizer.load("tokenizer.json").token_bytes(256) == b"ab"
    command("train a.txt --vocab-size 258")
    assert Tokenizer.load("tokenizer.json").token_bytes(256) == b"zz"
    command("encode a.txt --tokenizer tokenizer.json")
    assert len(np.load("tokens/tokens.npy")) == 1 + 600 + 50 + 1 + 450


def test_training_from_a_finished_tokenizer(command, tmp_path):
    content = document(tokens=[added("<s>", "special")], normalizer={"type": "NFC"})
    (tmp_path / "model").mkdir()
    Path(written(content, tmp_path)).rename("model/tokenizer.json")
    (tmp_path / "a.txt").write_text("λόγος λόγος", "utf-8")
    assert "262 tokens" in command("train a.txt --from model --vocab-size 262 --special-token [P]")
    assert Tokenizer.load("tokenizer.json").special_tokens == {"<s>": 256, "[P]": 257}
    assert "normalizes" in command("encode a.txt --tokenizer model")
    assert "257 tokens already" in command("train a.txt --from model --vocab-size 256", status=1)
    assert "leave --max-words out" in command("train a.txt --from model --max-words 9", status=1)
    assert "needs --vocab-size" in command("train a.txt --from model", status=1)
    Path("empty").mkdir()
    assert "has no tokenizer.json" in command("train a.txt --from empty --vocab-size 300", status=1)


def test_an_algorithm_and_a_file_of_morphemes(command, corpus):
    command("train --vocab-size 300 --algorithm mingram --markers boundary,capital", corpus)
    trained = Tokenizer.load("tokenizer.json")
    assert trained.options.algorithm == "mingram" and "boundary" in trained.markers
    Path("gold.tsv").write_text("ωστε\tωσ τε", "utf-8")
    printed = command("compare --morphemes gold.tsv --vocab-size 257", corpus, "words")
    assert printed.split()[-3:-1] == ["12.5%", "100.0%"]  # ὥστε has 9 bytes


@pytest.mark.parametrize("name", COMMANDS)
def test_help(command, name):
    assert name in command("--help")
    assert command(f"{name} --help").startswith(f"Usage: bpe-fast {name}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("corpus", "either files and folders, or --sample"),
        ("corpus absent.txt", "absent.txt: No such file"),
        ("corpus a.txt --encoding klingon", "unknown encoding"),
        ("corpus --sample -o .", "is not a file"),
        ("train a.txt --vocab-size 100", "from 257"),
        ("train a.txt --vocab-size many", "Invalid value for '--vocab-size'"),
        ("train a.txt --pretokenizer wrds", "choose from"),
        ("train a.txt -o a.txt", "exists and is not a tokenizer"),
        ("train absent.arrow", "absent.arrow"),
        ("encode a.txt", "Missing option"),
        ("show a.txt word", "cannot load the tokenizer a.txt"),
        ("sweep a.txt", "not a bpe-fast corpus"),
        ("sweep .", "make one with `bpe-fast corpus`"),
        ("sweep absent.arrow", "absent.arrow: No such file"),
        ("sweep a.txt --vocab-sizes 8k", "takes numbers"),
        ("sweep a.txt --model huge", "choose from"),
        ("sweep a.txt --steps 1 --budget 5", "not both"),
        ("sweep a.txt --budget 0", "at least 1"),
        ("sweep a.txt --slurm gpu", "NAME=VALUE"),
        ("report .", "not a study"),
        ("generate .", "not a run"),
        ("tokenise", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(capsys, tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("some text\n" * 50)
    with pytest.raises(SystemExit) as exit:
        main(line.split())
    (error,) = capsys.readouterr().err.splitlines()
    assert exit.value.code and error.startswith("Error: ") and message in error


def test_a_switch_shows_the_traceback_of_a_mistake(command):
    with pytest.raises(InputError, match="not a study"):
        command("report . --traceback")
    assert "--traceback" in command("--help")
    train("a", 256).save("t.json")
    assert "|b|a|c|k|" in command("show t.json -- --traceback")


def test_an_error_of_numpys_is_not_blamed_on_the_user(command, monkeypatch):
    monkeypatch.setattr("experiments.write_report", lambda _: np.zeros(2) + np.zeros(3))
    with pytest.raises(ValueError, match="a fault in bpe-fast"):
        command("report .")


def test_a_command_imports_only_what_it_runs():
    code = "import sys, experiments.cli; print({'numba', 'torch', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
