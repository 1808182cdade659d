"""Read a tokenizer.json: one of ours, or another library's byte-level BPE.

Anything in the file that would change the ids, and is not implemented here, is refused by name.
"""

import json
import re
from dataclasses import replace
from pathlib import Path

from bpe_fast import storage
from bpe_fast.arrays import Json
from bpe_fast.errors import InputError
from bpe_fast.formats import batching
from bpe_fast.formats.writing import components_of, document_of
from bpe_fast.models.algorithms import MODELS
from bpe_fast.models.model import Model
from bpe_fast.models.unigram.stored import algorithm_of as unigram_algorithm_of
from bpe_fast.models.units import Unit
from bpe_fast.options import Algorithm, Options, Ties
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.enclitics import Rule
from bpe_fast.pretokenization.patterns import PRETOKENIZERS, Pretokenizer, choose
from bpe_fast.pretokenization.segmenters import FUNCTION, Function, Segmenter, WordSplitter
from bpe_fast.storage import StrPath
from bpe_fast.streaming.added_tokens import AddedToken

_MODEL_SETTINGS = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
# What JSON of the wrong shape raises when it is taken apart.
_MALFORMED = (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError)


def read(path: StrPath, segmenter: WordSplitter | None = None) -> tuple[Model, Options]:
    """Return the model and the options that a tokenizer.json holds, or raise an `InputError`.

    `segmenter` is the one with which the tokenizer was trained. If that was a function and is not
    given, the options have a stand-in for it, which is enough for decoding.
    """
    content = Path(path).read_bytes()
    try:
        model, options = _contents(json.loads(content), path)
        return model, options if segmenter is None else _with_segmenter(options, segmenter)
    except KeyError as error:
        raise InputError(f"cannot load the tokenizer {path}: it lacks {error}") from error
    except _MALFORMED as error:
        raise InputError(f"cannot load the tokenizer {path}: {error}") from error


def _with_segmenter(options: Options, splitter: WordSplitter) -> Options:
    """Return a file's options with the segmenter that it could not hold."""
    if (stored := options.first_pretokenizer.segmenter) is None:
        raise InputError("it was trained without a segmenter")
    given = Segmenter.of(splitter, stored.when)
    if not stored.is_missing and stored != given:
        raise InputError("it holds a lexicon of its own, so leave the segmenter out")
    return options.with_segmenter(given)


def _contents(document: Json, path: StrPath) -> tuple[Model, Options]:
    components = _components(document.get("pre_tokenizer"), "pretokenizers")
    options = _stored_options(document["model"], components, path)
    if options and not _is_plain_byte_level(options):
        model = _model(document, options.algorithm, options.unit)
        written = json.loads(json.dumps(document_of(model, options)))
        # The header may give as a pattern what we now write as a built-in pre-tokenizer's name.
        written["model"]["bpe_fast"] = document["model"]["bpe_fast"]
        if document != written:
            raise InputError("its parts do not agree")
        return model, options
    algorithm = _algorithm_of(document["model"])
    is_nfc, kept = _is_nfc(document), batching.with_names(document)
    _refuse_other_decoders(document)
    model = _model(document, algorithm, Unit())
    if not (options and _expresses(components, options.pretokenizer_at(model.size))):
        ties: Ties = "huggingface" if algorithm == "bpe" else "first"
        options = Options(_recognize(components), ties=ties, keeps_ids=True)
    return model, replace(options, algorithm=algorithm, is_nfc=is_nfc, batching=kept)


def _is_plain_byte_level(options: Options) -> bool:
    """Return whether the options are those of a byte-level model with no markers.

    A file with such options is read leniently, since another library may have edited it.
    """
    steps = options.first_pretokenizer.steps
    return options.unit.is_byte_level and not any(step.adds_bytes for step in steps)


def _model(document: Json, algorithm: Algorithm, unit: Unit) -> Model:
    entries, section = document.get("added_tokens", []), document["model"]
    added = {_added_token(entry): entry["id"] for entry in entries}
    if len({token.content for token in added}) < len(entries):
        raise InputError("an added token is there twice")
    if "vocab" in section:
        # Other libraries number these themselves, whatever ids the file gives them.
        late = [i for token, i in added.items() if token.content not in section["vocab"]]
        if late != list(range(len(section["vocab"]), len(section["vocab"]) + len(late))):
            raise InputError("the added tokens do not follow the vocabulary in order")
    if section.get("ignore_merges") and any(token.single_word for token in added):
        raise _unsupported("single_word on an added token, together with ignore_merges,")
    return MODELS[algorithm].from_json(section, added, unit)


def _added_token(entry: Json) -> AddedToken:
    if not (isinstance(entry["content"], str) and entry["content"].encode()):
        raise InputError("an added token has no text")
    return AddedToken(entry["content"], *(bool(entry.get(f)) for f in AddedToken._fields[1:]))


def _unsupported(component: str) -> InputError:
    return InputError(f"{component} is not supported")


def _algorithm_of(model: Json) -> Algorithm:
    """Return the algorithm of a `model` section, or raise if it is none that runs here."""
    kind = model.get("type") or _kind_of(model)
    if kind == "Unigram" and (algorithm := unigram_algorithm_of(model)):
        return algorithm
    if kind == "Unigram":
        raise InputError("a Unigram model is not supported unless bpe-fast trained its tokens")
    if kind != "BPE":
        raise _unsupported(f"a {kind} model")
    for setting in filter(model.get, _MODEL_SETTINGS):
        raise _unsupported(f"a BPE model with {setting}")
    return "bpe"


def _kind_of(model: Json) -> str:
    """Return the type of a `model` section from the time before such sections named theirs."""
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def _is_nfc(document: Json) -> bool:
    """Return whether the file normalizes to NFC, or raise if it has any other normalizer."""
    normalizers = _components(document.get("normalizer"), "normalizers")
    for component in normalizers:
        if component["type"] != "NFC":
            raise _unsupported(f"the normalizer {component['type']}")
    return bool(normalizers)


def _refuse_other_decoders(document: Json) -> None:
    for component in _components(document.get("decoder"), "decoders"):
        if component["type"] != "ByteLevel":
            raise _unsupported(f"the decoder {component['type']}")


def _components(section: Json | None, key: str) -> list[Json]:
    """Return a section of a tokenizer.json, such as its `decoder`, as a list of components.

    A section of the type "Sequence" lists them under `key`. Any other is itself the only component,
    and None has none.
    """
    if section is None:
        return []
    return list(section[key]) if section["type"] == "Sequence" else [section]


def _stored_options(model: Json, components: list[Json], path: StrPath) -> Options | None:
    """Return the training options in the file's bpe-fast header, or None if it has no header.

    `model` is the file's `model` section, and `components` are those of its `pre_tokenizer`, which
    supply any enclitic rule. `path` is only for error messages.
    """
    if "bpe_fast" not in model:
        return None
    header = storage.check_stamp(model["bpe_fast"], "tokenizer", path)
    if header["unicode_version"] != unicode.VERSION:
        raise _unsupported(f"Unicode {header['unicode_version']}")
    named = header["options"]
    if named.get("segmenter") == FUNCTION:
        step = Function.from_record(named["segment_when"], header.get("known_cuts", []))
        named = named | {"segmenter": step}
    options = Options.named(**named)
    pretokenizer = _with_stored_rule(options.first_pretokenizer, components)
    return replace(options, first_pretokenizer=pretokenizer)


def _with_stored_rule(pretokenizer: Pretokenizer, components: list[Json]) -> Pretokenizer:
    """Return the pre-tokenizer with its enclitic rule replaced by the one that a file spells out.

    `components` are those of the file's `pre_tokenizer` section. If they or the pre-tokenizer have
    no such rule, nothing changes. A tokenizer thus keeps its ids when the built-in rule of the same
    name is improved.
    """
    patterns = [each["pattern"].get("Regex") for each in components if each["type"] == "Split"]
    if not (stored := patterns[1:] and re.fullmatch(r"\\A\(\?:(.*)\)", patterns[1])):
        return pretokenizer
    steps = tuple(
        _rule(stored[1]) if isinstance(step, Rule) and step.pattern != stored[1] else step
        for step in pretokenizer.steps
    )
    return replace(pretokenizer, steps=steps)


def _rule(pattern: str) -> Rule:
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"its enclitic rule is not a regular expression: {error}") from None
    return Rule(pattern, endings=None)


def _recognize(components: list[Json]) -> Pretokenizer:
    """Return the pre-tokenizer that cuts text as a file's `pre_tokenizer` components do.

    Raise `InputError` if they match neither a built-in pre-tokenizer nor a split by one pattern.
    """
    is_split = components and components[0]["type"] == "Split"
    pattern = components[0]["pattern"].get("Regex") if is_split else None
    if pattern is not None and _expresses(components, Pretokenizer("pattern", pattern, (), False)):
        return choose(pattern=pattern)  # it is one that all engines read alike
    built_in = [each for each in PRETOKENIZERS.values() if each.is_lossless]
    for pretokenizer in [*built_in, *(_with_stored_rule(each, components) for each in built_in)]:
        if _expresses(components, pretokenizer):
            return pretokenizer
    if any(each["type"] == "ByteLevel" and each["add_prefix_space"] for each in components):
        raise _unsupported("a ByteLevel pre-tokenizer with add_prefix_space")
    raise _unsupported(f"the pre-tokenizer {json.dumps(components or None, ensure_ascii=False)}")


def _expresses(components: list[Json], pretokenizer: Pretokenizer) -> bool:
    """Return whether a file's `pre_tokenizer` components are what we write for `pretokenizer`.

    Byte units are assumed, and `trim_offsets`, which changes no ids, is ignored.
    """

    def effect(component: Json) -> Json:
        keeps_matches = (component.get("behavior"), component.get("invert")) == ("Removed", True)
        if keeps_matches and pretokenizer.is_built_in and len(components) == 2:
            component = component | {"behavior": "Isolated", "invert": False}  # it matches all text
        return {"use_regex": True, **component, "trim_offsets": None}

    return list(map(effect, components)) == list(map(effect, components_of(pretokenizer, Unit())))
