"""State in sentences what a study found."""

from collections.abc import Iterator

from bpe_fast import storage
from experiments.reporting.best_vocabulary import Curve, curves_of
from experiments.reporting.comparisons import verdict
from experiments.reporting.equal_compute import equal_compute_curves
from experiments.reporting.intervals import SIGNIFICANCE
from experiments.reporting.names import Names, flops_text, joined, listed, typeset
from experiments.reporting.results import Results, grouped
from experiments.reporting.summaries import losses
from experiments.stored import Condition

_MOST_LISTED = 8
_PHRASES = {
    "lower": "lower than",
    "higher": "higher than",
    "unresolved": "unresolved against",
    "no interval": "with no interval, which needs two seeds and two test groups, against",
}


def findings(results: Results, names: Names) -> list[str]:
    """State which setting is best in each condition, and whether the best size moves with budget.

    The best setting is chosen on the validation split, and the comparisons are on the test split.
    """
    if not results.ranked:
        return ["No run has bits per byte, so nothing is ranked."]
    return [
        *_folding(results),
        *_best_sizes(results, names),
        *(_best_setting(results, names, condition) for condition in results.conditions),
        *_counts(results),
    ]


def _folding(results: Results) -> Iterator[str]:
    if results.folds:
        yield (
            f"The corpus is folded ({', '.join(results.folds)}), so these bits per byte compare "
            "with those of no other text. To compare it with another version of the corpus, by "
            "bits per word, give both studies to bpe-fast report."
        )


def _best_setting(results: Results, names: Names, condition: Condition) -> str:
    best, training = results.best(condition=condition), names.training(condition)
    sentence = (
        f"For the model “{names.models[best.model]}”{f' ({training})' * bool(training)} the best "
        f"on validation is {names.arms[best.arm]} with {best.vocab_size:,} tokens, which scores "
        f"{results.mean(best, 'test_bpb'):.4f} bits per byte on the test split"
    )
    others = [other for other in results.conditions[condition] if other != best]
    by_verdict = grouped(others, lambda other: verdict(results.difference(best, other)))
    clauses = [
        f"{phrase} {_some([names.tokenizer(other) for other in by_verdict[kind]])}"
        for kind, phrase in _PHRASES.items()
        if kind in by_verdict
    ]
    return f"{joined(sentence, '; '.join(clauses), by=': ')}."


def _some(names: list[str]) -> str:
    return listed(names) if len(names) <= _MOST_LISTED else f"{len(names)} other settings"


def _best_sizes(results: Results, names: Names) -> Iterator[str]:
    """State the reference arm's best size at each budget, and then at each amount of compute."""
    arm = results.ranked[0].arm
    curves = [c for c in curves_of(results, 2) + equal_compute_curves(results) if c.arm == arm]
    by_series = grouped(curves, lambda c: (c.flops is None, c.condition._replace(budget=None)))
    for (were_run, series), own in by_series.items():
        if len(own) < 2 and were_run:
            continue
        sizes = [
            f"{_lowest(results, curve)} at "
            + (flops_text(curve.flops) if curve.flops else names.budget(curve.condition))
            for curve in own
        ]
        subject = joined(names.arms[arm], names.series(series))
        start = "The" if were_run else "At equal compute, by interpolation, the"
        sentence = f"{start} best size on validation ({subject}) is {listed(sizes)}."
        yield joined(sentence, _shift(results, own[0], own[-1]), by=" ")


def _lowest(results: Results, curve: Curve) -> str:
    size = curve.lowest(results)
    end = {min(curve.points): "smallest", max(curve.points): "largest"}.get(size)
    return f"{size:,} (the {end} compared)" if end else f"{size:,}"


def _shift(results: Results, first: Curve, last: Curve) -> str:
    """State whether the test split bears out that the best size differs between two curves."""
    before, after = first.lowest(results), last.lowest(results)
    if before == after:
        return ""
    if before not in last.points or after not in first.points:
        return "Not all of these sizes could be compared at both ends."
    weights = dict(first.weights({after: 1, before: -1}))
    for setting, weight in last.weights({after: -1, before: 1}).items():
        weights[setting] = weights.get(setting, 0) + weight
    if not (gain := results.contrast(weights, "test")) or gain.margin is None:
        return ""
    return (
        f"From the first to the last, {after:,} tokens gain {typeset(f'{gain.estimate:.3f}')} ± "
        f"{gain.margin:.3f} test bits per byte on {before:,}, so the shift is "
        f"{'resolved' if verdict(gain) == 'higher' else 'not resolved'}."
    )


def _counts(results: Results) -> Iterator[str]:
    if rows := [row for row in losses(results).rows if row["p"] is not None]:
        text, works, holm_text, holm_works = (
            sum(row[p] < SIGNIFICANCE for row in rows)
            for p in ("seed_p", "p", "seed_holm_p", "holm_p")
        )
        yield (
            f"Differences from the reference that are resolved: {text} of {len(rows)} for this "
            f"test text and {works} for other works, or {holm_text} and {holm_works} after Holm's "
            "correction."
        )


def domain_text(results: Results, name: str) -> str:
    """State how much of the other corpus called `name` was scored, and how much was left out."""
    header = storage.header_of(results.domains[name])
    scored, excerpts = header["scored"], " of excerpts" if header["held_out_bytes"] else ""
    return (
        f"Scored in “{name}”: {scored['bytes']:,} bytes{excerpts} in {scored['groups']:,} "
        f"group(s). Another {scored['repeated_bytes']:,} bytes were left out, since they stand in "
        "the training split."
    )
