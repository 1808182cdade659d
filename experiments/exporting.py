"""Write a finished run as a folder that Hugging Face's `transformers` loads by itself."""

import json
import warnings
from pathlib import Path

import safetensors.torch

from bpe_fast import storage
from bpe_fast.arrays import Json
from bpe_fast.errors import InputError
from bpe_fast.options import EOS
from bpe_fast.storage import StrPath
from experiments.running.loading import load_run
from experiments.stored import read_run
from experiments.tokenization.interface import StudyTokenizer, drops_white_space
from gpt.transformers_format import for_transformers

_WEIGHTS = "model.safetensors"
_METADATA = {"format": "pt", "exported_by": "bpe-fast"}

# A tokenizer.json has a type of our own for each thing that other libraries cannot run.
_OWN_TYPES = {
    "BpeFastMarkers": "has markers",
    "BpeFastSegmenter": "cuts words by a lexicon or a function when it encodes",
    "BpeFastWords": "has words as its units",
    "BpeFastPattern": "has a pattern that other libraries could read differently",
    "BpeFastSentencePiece": "is a SentencePiece model",
}


def export(run: StrPath, output: StrPath) -> None:
    """Write a run's model and tokenizer for `AutoModelForCausalLM` and `AutoTokenizer`.

    Loading the folder needs `transformers` 5, but neither this project nor remote code. The
    tokenizer there puts `[EOS]` before each text, as a study does. If the run's corpus was
    normalised, it applies NFC, but not the rules for Greek elision of `data_prep.canonical_form`.
    Nor does it fold text, so a run on a folded corpus is exported with a warning.

    Args:
        run: A folder in a study's `runs/`.
        output: The folder to write. It may replace an earlier export, but no other files.

    Raises:
        InputError: If `transformers` cannot run the tokenizer, such as one with markers. Nothing is
            written then.

    Example:
        >>> import data_prep, experiments
        >>> from pathlib import Path
        >>> _ = data_prep.build_sample("corpus.arrow")
        >>> one_step = experiments.Budget(1, "steps")
        >>> study = experiments.Study([300], budget=one_step, held_out_bytes=500)
        >>> name = experiments.sweep("corpus.arrow", "study", study)["run"][0]
        >>> export(f"study/runs/{name}", "exported")
        >>> Path("exported/config.json").is_file()
        True
    """
    model, tokenizer = load_run(run, device="cpu")
    folds = read_run(run)["settings"]["corpus"]["settings"].get("fold")
    config, weights = for_transformers(model)
    eos = tokenizer.special_tokens[EOS]
    ids = {"bos_token_id": eos, "eos_token_id": eos}
    documents = {
        # NanoChat never trains the embedding of the padding that its config.json names.
        "config.json": config | ids | {"pad_token_id": None},
        "generation_config.json": ids | {"pad_token_id": eos, "max_length": model.context},
        "tokenizer.json": _tokenizer_json(run, tokenizer),
        "tokenizer_config.json": _tokenizer_config(model.context),
    }
    # `save_pretrained` writes files of the same names, so those alone do not tell an export.
    storage.check_replaceable(Path(output, _WEIGHTS), "model exported by bpe-fast", _is_exported)
    with storage.atomic_folder(output, (_WEIGHTS, *documents)) as staging:
        (staging / _WEIGHTS).write_bytes(safetensors.torch.save(weights, _METADATA))
        for name, document in documents.items():
            (staging / name).write_text(json.dumps(document, indent=2, ensure_ascii=False), "utf-8")
    if folds:
        warnings.warn(
            f"this model was trained on folded text ({', '.join(folds)}), and the exported "
            "tokenizer does not fold: fold each text first, as by data_prep.folded_form",
            stacklevel=2,
        )


def _is_exported(path: Path) -> bool:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return file.metadata() == _METADATA
    except safetensors.SafetensorError:
        return False


def _tokenizer_json(run: StrPath, tokenizer: StudyTokenizer) -> Json:
    """Return a run's tokenizer.json, changed to prepare a text for the model as a study does."""
    settings = read_run(run)["settings"]
    document = json.loads(Path(run, "tokenizer.json").read_bytes())
    _check_runs_in_transformers(document, settings["arm"])
    document["model"].pop("bpe_fast", None)  # our header describes the file before these changes
    if settings["corpus"]["settings"]["normalize"]:
        steps = [{"type": "NFC"}, document["normalizer"]]
        document["normalizer"] = {"type": "Sequence", "normalizers": list(filter(None, steps))}
    if drops_white_space(tokenizer):
        document["decoder"] = {"type": "Fuse"}  # with no decoder, spaces are put between tokens
    post_processor = _eos_first(tokenizer.special_tokens[EOS])
    return document | {"truncation": None, "padding": None, "post_processor": post_processor}


def _check_runs_in_transformers(document: Json, arm: str) -> None:
    """Raise `InputError`, naming the arm and the cause, if a tokenizer.json needs this project."""
    pre_tokenizer = document.get("pre_tokenizer") or {}
    components = [document["model"], *pre_tokenizer.get("pretokenizers", [pre_tokenizer])]
    types = {component.get("type") for component in components}
    if causes := [cause for name, cause in _OWN_TYPES.items() if name in types]:
        raise InputError(
            f"cannot export the arm {arm!r}: transformers cannot run a tokenizer that "
            f"{' and '.join(causes)}. In Python, experiments.load_run gives any run's model"
        )


def _eos_first(eos: int) -> Json:
    """Return the post-processor that puts `[EOS]`, whose id is `eos`, before each text."""
    start = {"SpecialToken": {"id": EOS, "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    return {
        "type": "TemplateProcessing",
        "single": [start, first],
        "pair": [start, first, start, second],
        "special_tokens": {EOS: {"id": EOS, "ids": [eos], "tokens": [EOS]}},
    }


def _tokenizer_config(context: int) -> Json:
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",  # which follows tokenizer.json to the letter
        "bos_token": EOS,
        "eos_token": EOS,
        "pad_token": EOS,
        "model_max_length": context,
        "model_input_names": ["input_ids", "attention_mask"],
        "split_special_tokens": True,  # in a study, "[EOS]" in a text is plain text
        "clean_up_tokenization_spaces": False,
    }
