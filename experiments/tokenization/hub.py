"""Find the file of a finished tokenizer, on disk or on the Hugging Face Hub."""

from pathlib import Path

from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from experiments.tokenization.arm_names import SUFFIXES, is_file_or_hub_name

_FILE_NAME = "tokenizer.json"


def tokenizer_file(source: StrPath) -> Path:
    """Return the path of a tokenizer's file, given that path, its folder or a name on the Hub."""
    name, path = str(source), Path(source)
    if (path / _FILE_NAME).is_file():
        return path / _FILE_NAME
    if path.is_dir():
        raise InputError(f"the folder {name} has no {_FILE_NAME}")
    if path.is_file() or path.suffix in SUFFIXES or not is_file_or_hub_name(name):
        return path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, _FILE_NAME))
    except Exception as error:  # its errors have no common base
        raise InputError(f"{name} is no file, and the Hub did not give it: {error}") from error
