"""Score the cuts between a tokenizer's tokens against the morpheme boundaries of a gold lexicon."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import regex

from bpe_fast import Tokenizer
from bpe_fast.arrays import Float64s, Int64s, offsets_of
from bpe_fast.errors import InputError
from bpe_fast.pretokenization.folding import folded
from bpe_fast.pretokenization.patterns import PRETOKENIZERS
from bpe_fast.pretokenization.segmenters import Lexicon
from bpe_fast.storage import StrPath
from bpe_fast.streaming.counting import TrainingText
from experiments.reporting.tables import Columns
from experiments.tokenization import greek_verbs
from experiments.tokenization.arms import Arm
from experiments.tokenization.interface import StudyTokenizer, is_lossless_on, token_starts_in
from experiments.tokenization.lexicon import is_derived, read_lexicon

COLUMNS: Columns = {
    f"morpheme_{weighting}_{score.lower()}": (f"{weighting} {score}", "{:.1%}")
    for weighting in ("type", "weighted")
    for score in ("precision", "recall", "F1")
}

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")


@dataclass(frozen=True)
class GoldWords:
    """The words on which all arms are scored, as the corpus spells them.

    Attributes:
        text: Every spelling once, with a space before each.
        offsets: The byte of `text` at which each spelling's space stands, and then its length.
        cuts: The bytes of `text` at which a morpheme starts inside a word.
        weights: What each spelling counts for, under "type" and under "weighted".
        unscored: The names of the arms whose segmenters were given all of the words.
        caption: Says how many words there are, which were left out, and whether they are derived.
    """

    text: str
    offsets: Int64s
    cuts: Int64s
    weights: Mapping[str, Float64s]
    unscored: Sequence[str]
    caption: str

    @classmethod
    def of(cls, path: StrPath, texts: pa.ChunkedArray, arms: Sequence[Arm]) -> "GoldWords":
        """Choose the words of a lexicon file that `texts` have and that no arm's lexicon lists."""
        gold, counts = _undisputed(read_lexicon(path)), _word_counts(texts)
        plain = dict(zip(counts, folded(list(counts)), strict=True))
        if not (in_corpus := gold.keys() & plain.values()):
            raise InputError(f"none of the words in {path} occurs in the corpus")
        chosen, unscored = _unseen(in_corpus, arms)
        spellings = sorted(word for word in counts if plain[word] in chosen)
        offsets = offsets_of([1 + len(word.encode()) for word in spellings])
        by_word = Lexicon("always", {word: gold[word] for word in chosen}).cuts_in(spellings)
        cuts = [
            space + 1 + len(word[:cut].encode())
            for word, space, own in zip(spellings, offsets.tolist(), by_word, strict=False)
            for cut in own
        ]
        frequencies = np.array([counts[word] for word in spellings], np.float64)
        types = np.unique([plain[word] for word in spellings], return_inverse=True)[1]
        shares = frequencies / np.bincount(types, frequencies)[types]
        return cls(
            "".join(f" {word}" for word in spellings),
            offsets,
            np.array(cuts, np.int64),
            {"type": shares, "weighted": frequencies},
            unscored,
            _caption(path, len(chosen), int(frequencies.sum()), len(in_corpus) - len(chosen)),
        )

    def scores(self, arm: Arm, tokenizer: StudyTokenizer) -> dict[str, float | None]:
        """Return the `COLUMNS` for an arm's tokenizer. A score with no cuts to count is None.

        All are None if the arm was given these words, or if its tokenizer loses some of them.
        """
        scores = dict[str, float | None].fromkeys(COLUMNS)
        if arm.name in self.unscored or not is_lossless_on(tokenizer, [self.text]):
            return scores
        edges = np.append(self.offsets, self.offsets + 1)
        found = np.setdiff1d(token_starts_in(tokenizer, self.text), edges)
        for weighting, weights in self.weights.items():
            n_right, n_found, n_wanted = (
                float(weights[self.offsets.searchsorted(cuts) - 1].sum())
                for cuts in (np.intersect1d(found, self.cuts), found, self.cuts)
            )
            totals = {"precision": n_found, "recall": n_wanted, "f1": (n_found + n_wanted) / 2}
            for score, total in totals.items():
                scores[f"morpheme_{weighting}_{score}"] = n_right / total if total else None
        return scores


def _undisputed(lexicon: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return a lexicon folded, without the words that are then listed with different cuts."""
    analyses: dict[str, set[str]] = {}
    for analysis in folded(["|".join(parts) for parts in lexicon.values()]):
        analyses.setdefault(analysis.replace("|", ""), set()).add(analysis)
    return {word: found.pop().split("|") for word, found in analyses.items() if len(found) == 1}


def _word_counts(texts: pa.ChunkedArray) -> Counter[str]:
    pieces, counts = TrainingText(texts).pieces(PRETOKENIZERS["words"])
    content, words = pieces.values.tobytes(), Counter[str]()
    for (start, stop), count in zip(pairwise(pieces.offsets.tolist()), counts, strict=True):
        for word in _WORD.findall(content[start:stop].decode()):
            words[word] += int(count)
    return words


def _unseen(words: set[str], arms: Sequence[Arm]) -> tuple[set[str], list[str]]:
    """Return the folded `words` that are in no arm's lexicon, and the arms that cannot be scored.

    Those are the arms whose lexicons have every word, and they take no words from the others.
    """
    given = {arm.name: _given_words(arm) for arm in arms}
    unscored = [name for name, own in given.items() if words <= own]
    for name in unscored:
        warnings.warn(
            f"{name} has no morpheme scores, since its lexicon lists every word that could be "
            "scored: give it only a part of them",
            stacklevel=4,
        )
    unseen = words.difference(*(own for name, own in given.items() if name not in unscored))
    if not unseen:
        raise InputError("between them, the arms' lexicons list every word that could be scored")
    return unseen, unscored


def _given_words(arm: Arm) -> set[str]:
    """Return the folded words of the lexicon with which an arm's tokenizer is or was trained."""
    step = arm.segmenter
    if isinstance(arm.finished, Tokenizer):
        step = arm.finished.options.first_pretokenizer.segmenter
    listed = step.entries if isinstance(step, Lexicon) else {}
    return set(folded([word for word in listed if " " not in word]))


def _caption(path: StrPath, n_words: int, n_occurrences: int, n_given: int) -> str:
    lines = [f"Morpheme scores on {n_words:,} words, which occur {n_occurrences:,} times."]
    if n_given:
        lines[0] += f" Another {n_given:,} were left out, since a segmenter was given them."
    if is_derived(path):
        lines.append(greek_verbs.CREDIT)
    return "\n".join(lines)
