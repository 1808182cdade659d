"""Turn differences in loss into the cells of a table, judged one by one and as a family."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments.reporting.intervals import SIGNIFICANCE, Interval, holm
from experiments.reporting.names import joined, listed
from experiments.reporting.results import Results
from experiments.reporting.tables import Columns
from experiments.stored import Setting

Row = dict[str, Any]

DIFFERENCE_COLUMNS: Columns = {
    "against": ("against", "{}"),
    "difference": ("difference", "{:+.4f}"),
    "margin": ("± other works", "{:.4f}"),
    "verdict": ("verdict", "{}"),
    "seed_margin": ("± this text", "{:.4f}"),
    "share_lower": ("works lower", "{:.0%}"),
    "holm_p": ("Holm's p", "{:.3f}"),
}
DIFFERENCE_DETAILS = ("p", "seed_p", "seed_holm_p", "share_higher", "n_groups")
_BLANK = dict.fromkeys([*DIFFERENCE_COLUMNS, *DIFFERENCE_DETAILS])
MARKS_TEXT = "An interval excludes zero (†), or does so after Holm’s correction too (∗)."


def verdict(interval: Interval | None) -> str:
    """Return "lower" or "higher" if the interval excludes zero, or else why neither can be said."""
    if interval is None or interval.margin is None:
        return "no interval"
    if not interval.is_resolved:
        return "unresolved"
    return "lower" if interval.estimate < 0 else "higher"


def judged(interval: Interval | None, against: str) -> Row:
    """Return the cells for a difference from the reference called `against`.

    Holm's p-values are left for `corrected` to fill in.
    """
    cells = _BLANK | {"against": against, "verdict": verdict(interval)}
    if interval is None:
        return cells
    on_this_text = interval.on_this_text
    return cells | {
        "difference": interval.estimate,
        "margin": interval.margin,
        "p": interval.p_value,
        "seed_margin": on_this_text.margin,
        "seed_p": on_this_text.p_value,
        "share_lower": float((interval.by_group < 0).mean()),
        "share_higher": float((interval.by_group > 0).mean()),
        "n_groups": len(interval.by_group),
    }


def as_reference() -> Row:
    """Return the cells of a row with which others are compared."""
    return _BLANK | {"verdict": "reference"}


def against_reference(results: Results, setting: Setting, **part: Any) -> Row:
    """Return the cells that compare a setting's test loss with that of its `Results.reference`.

    All are None for a lossy setting. One keyword, such as `author="Homer"`, limits the text.
    """
    if setting not in results.compared:
        return as_reference() if setting in results.ranked else dict(_BLANK)
    other, names = results.compared[setting], results.names
    against = joined(names.model(other.condition), names.tokenizer(other), by=" ")
    return judged(results.difference(setting, other, **part), against)


def unseen_comparisons(results: Results) -> int:
    """Count the other pairs of settings that would have been compared, had another size been best.

    The best size has had lucky seeds, on the test split too. Correcting for only the comparisons
    with it would therefore resolve too many.
    """
    pairs = {
        frozenset((setting, other))
        for setting in results.ranked
        for other in results.possible_references(setting)
        if other != setting
    }
    return len(pairs) - len(results.compared)


def corrected(rows: Sequence[Mapping[str, Any]], n_unseen: int = 0) -> list[Row]:
    """Return the rows with Holm's p-values, taking them and `n_unseen` more as one family."""
    for_works, for_text = (holm([row[p] for row in rows], n_unseen) for p in ("p", "seed_p"))
    return [
        {**row, "holm_p": p, "seed_holm_p": seed_p}
        for row, p, seed_p in zip(rows, for_works, for_text, strict=True)
    ]


def mark_of(p: float | None, holm_p: float | None) -> str:
    """Return the mark that `MARKS_TEXT` explains, for a p-value before and after correction."""
    if p is None or holm_p is None or p >= SIGNIFICANCE:
        return ""
    return "∗" if holm_p < SIGNIFICANCE else "†"


def references_text(results: Results) -> str:
    """Say, for a caption, with what the settings of a study are compared."""
    arms = dict.fromkeys(reference.arm for reference in results.compared.values())
    named = listed([f"“{results.short_names.arms[arm]}”" for arm in arms])
    if not results.names.varies("vocab_size"):
        return f"The reference is {named}."
    if not results.names.varies("arm"):
        return "The reference is the size that is best on validation."
    return f"The reference is {named} at the same size, or else at its best size."
