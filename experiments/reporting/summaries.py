"""Build the tables of a study's report, and the sentences that state its finding."""

from collections.abc import Iterable
from typing import Any

from scipy.stats import spearmanr

from bpe_fast import storage
from experiments import metrics
from experiments.reporting.best_vocabulary import fit_best_vocabulary
from experiments.reporting.intervals import Interval
from experiments.reporting.results import Results
from experiments.reporting.tables import SETTING_COLUMNS, Columns, Table
from experiments.stored import FREQUENCIES, PPMD, Setting

_MOST_AUTHORS = 8

_DIFFERENCE: Columns = {
    "against": ("against", "{}"),
    "difference": ("difference", "{:+.4f}"),
    "margin": ("±", "{:.4f}"),
    "verdict": ("verdict", "{}"),
}


def finding(results: Results) -> str:
    """State, in one sentence for each model, which setting is best and how the others compare.

    The best setting is chosen on the validation split, and the comparisons are on the test split.
    """
    sentences = [_finding(results, model) for model in results.distinct("model")]
    return " ".join(sentences) or "No run has bits per byte, so nothing is ranked."


def _finding(results: Results, model: str) -> str:
    best = results.best(model=model)
    sentence = (
        f"For the model “{model}” the best on validation is {best.arm} with {best.vocab_size:,} "
        f"tokens, which scores {results.mean(best, 'test_bpb'):.4f} bits per byte on the test split"
    )
    by_verdict: dict[str, list[str]] = {}
    for other in results.among(model=model):
        if other != best:
            verdict = _judged(results.difference(best, other))["verdict"]
            by_verdict.setdefault(verdict, []).append(
                results.label(other).removeprefix(f"{model} ")
            )
    phrases = {"lower": "lower than", "higher": "higher than", "unresolved": "unresolved against"}
    phrases["no interval"] = "with no interval, which needs two seeds and two test groups, against"
    clauses = [f"{phrases[v]} {_listed(by_verdict[v])}" for v in phrases if v in by_verdict]
    return f"{sentence}: {'; '.join(clauses)}." if clauses else f"{sentence}."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _judged(interval: Interval | None) -> dict[str, Any]:
    """Return the table cells `difference`, `margin` and `verdict` for a difference in loss.

    The verdict is "lower" or "higher" if the interval excludes zero, "unresolved" if it does not,
    and "no interval" if `interval` or its margin is None.
    """
    if interval is None:
        return {"difference": None, "margin": None, "verdict": "no interval"}
    side = "lower" if interval.estimate < 0 else "higher"
    undecided = "no interval" if interval.margin is None else "unresolved"
    verdict = side if interval.is_resolved else undecided
    return {"difference": interval.estimate, "margin": interval.margin, "verdict": verdict}


def _against_reference(results: Results, setting: Setting, **part: Any) -> dict[str, Any]:
    """Return the table cells that compare a setting's test loss with its `Results.reference`.

    They are `difference`, `margin`, `verdict`, and `against`, the reference's label. All are None
    for a lossy setting, and all but the verdict for the reference itself. One keyword, such as
    `author="Homer"`, limits the text that counts.
    """
    if setting not in results.ranked:
        return {**_judged(None), "against": None, "verdict": None}
    if (reference := results.reference(setting)) == setting:
        return {**_judged(None), "against": None, "verdict": "reference"}
    judged = _judged(results.difference(setting, reference, **part))
    return {**judged, "against": results.label(reference)}


def _setting_columns(results: Results) -> Columns:
    has_models = len({setting.model for setting in results.runs}) > 1
    return {name: form for name, form in SETTING_COLUMNS.items() if has_models or name != "model"}


def _means(results: Results, caption: str, columns: Columns) -> Table:
    """Return a table with a row for each setting, whose cells are means over its seeds.

    `columns` maps each column to show to its heading and format string. Those that the results lack
    are left out.
    """
    rows = [
        {name: results.mean(setting, name) for name in runs[0]}
        for setting, runs in results.runs.items()
    ]
    # An older study lacks the metrics that were added since.
    present = {name: form for name, form in columns.items() if all(name in row for row in rows)}
    return Table(caption, _setting_columns(results) | present, rows)


def losses(results: Results) -> Table:
    """Tabulate each setting's held-out bits per byte, and its difference from its reference.

    A setting's reference is the setting that `Results.reference` compares it with.
    """
    caption = "Held-out bits per byte (lower is better), and differences on test with 95% margins."
    columns = {"validation_bpb": ("validation", "{:.4f}"), "test_bpb": ("test", "{:.4f}")}
    means = _means(results, caption, columns)
    rows = [{**row, **_against_reference(results, Setting.of(row))} for row in means.rows]
    return Table(caption, means.columns | _DIFFERENCE, rows)


def costs(results: Results) -> Table:
    """Tabulate what each setting's training took, such as its steps, FLOPs and speed."""
    columns = metrics.headings("run", results.own_metrics) | {"rate_factor": ("rates ×", "{:g}")}
    return _means(results, "What a run took. The embedding is about as large as the head.", columns)


def tokenizers(results: Results) -> Table:
    """Tabulate the metrics of each setting's tokenizer, such as its bytes per token."""
    caption = "The tokenizers, measured on the validation split."
    return _means(results, caption, metrics.headings("tokenizer", results.own_metrics))


def yardsticks(results: Results) -> Table:
    """Tabulate each GPT's test bits per byte beside those of bigram and unigram models."""
    caption = "Test bits per byte beside simpler models that learned from all the training text."
    columns = {
        "test_bpb": ("GPT", "{:.4f}"),
        PPMD: ("PPMd", "{:.4f}"),
        "bigram_test_bpb": ("bigram", "{:.4f}"),
        "unigram_test_bpb": ("unigram", "{:.4f}"),
    }
    return _means(results, caption, columns)


def cheap_metrics(results: Results) -> Table:
    """Tabulate how well each metric that needs no GPT predicted the GPTs' test loss.

    The measure is Spearman's correlation over a model's settings, of which it needs three.
    """
    rows, known = [], metrics.described(metrics.METRICS) | results.own_metrics
    predictors = {name: m for name, m in known.items() if m["better"] and name in results.columns}
    for model in results.distinct("model"):
        settings = results.among(model=model)
        losses = [results.mean(setting, "test_bpb") for setting in settings]
        for column, metric in predictors.items():
            values = [results.mean(setting, column) for setting in settings]
            if len(values) > 2 and None not in values and len(set(values)) > 1:
                sign = 1 if metric["better"] == "lower" else -1
                correlation = sign * float(spearmanr(values, losses).statistic)
                name = f"{metric['better']} {metric['heading'] or column}"
                rows.append({"model": model, "metric": name, "correlation": correlation})
    caption = "How each cheap metric ranked the settings: 1 is as the GPTs did, -1 the reverse."
    columns = {"metric": ("metric", "{}"), "correlation": ("Spearman", "{:+.2f}")}
    return Table(caption, {"model": SETTING_COLUMNS["model"], **columns}, rows)


def best_vocabularies(results: Results) -> Table:
    """Tabulate the fitted best vocabulary size of each model and arm with three sizes or more."""
    rows = [
        {"model": model, "arm": arm, **fit_best_vocabulary(results, model, arm)._asdict()}
        | {"run": results.best(model=model, arm=arm).vocab_size}
        | {"body": results.mean(results.best(model=model), "body_parameters")}
        for model in results.distinct("model")
        for arm in results.distinct("arm")
        if len(results.among(model=model, arm=arm)) > 2
    ]
    caption = (
        "The best vocabulary on validation, by a parabola through the best run and its neighbours, "
        "with a 95% interval. A dash is a minimum or a bound that those sizes do not enclose."
    )
    headings = {"body": "body", "run": "best run", "best": "fitted", "low": "from", "high": "to"}
    numbers = {name: (heading, "{:,}") for name, heading in headings.items()}
    return Table(
        caption, {"model": SETTING_COLUMNS["model"], "arm": SETTING_COLUMNS["arm"], **numbers}, rows
    )


def _by_part(results: Results, caption: str, column: str, names: dict[Any, str]) -> Table:
    """Tabulate each lossless setting's test loss on parts of the text, such as each author's.

    `column` is the column of `Results.parts` that divides the text, and `names` maps each of its
    values that is to be shown to a label. There is a row for each value and setting.
    """
    shares = results.shares(column)
    rows = [
        {**setting._asdict(), column: name, "share": shares[value]}
        | {"bpb": results.level(setting, **{column: value})}
        | _against_reference(results, setting, **{column: value})
        for value, name in names.items()
        if value in shares
        for setting in results.ranked
    ]
    part = {column: (column, "{}"), "share": ("share", "{:.1%}")}
    level = {"bpb": ("bits/byte", "{:.4f}")}
    return Table(caption, {**part, **_setting_columns(results), **level, **_DIFFERENCE}, rows)


def by_domain(results: Results, names: Iterable[str]) -> Table:
    """Tabulate each lossless setting's loss on the other corpora that have these names."""
    rows = [
        {**setting._asdict(), "domain": name, "test_bpb": results.mean(setting, "test_bpb")}
        | {"bpb": results.level(setting, domain=name)}
        | _against_reference(results, setting, domain=name)
        for name in names
        for setting in results.ranked
    ]
    caption = "Bits per byte on other corpora, and differences there with 95% margins."
    levels = {"test_bpb": ("own test", "{:.4f}"), "bpb": ("bits/byte", "{:.4f}")}
    columns = {"domain": ("domain", "{}"), **_setting_columns(results), **levels, **_DIFFERENCE}
    return Table(caption, columns, rows)


def domain_text(results: Results, name: str) -> str:
    """State how much of the other corpus called `name` was scored, and how much was left out."""
    header = storage.header_of(results.domains[name])
    scored, excerpts = header["scored"], " of excerpts" if header["held_out_bytes"] else ""
    return (
        f"Scored in “{name}”: {scored['bytes']:,} bytes{excerpts} in {scored['groups']:,} "
        f"group(s). Another {scored['repeated_bytes']:,} bytes were left out, since they stand in "
        "the training split."
    )


def all_tables(results: Results) -> dict[str, Table]:
    """Return every table of the report by its file name. Some may have no rows."""
    authors = [author for author in results.shares("author") if author][:_MOST_AUTHORS]
    return {
        "losses": losses(results),
        "best_vocabulary": best_vocabularies(results),
        "yardsticks": yardsticks(results),
        "tokenizers": tokenizers(results),
        "cheap_metrics": cheap_metrics(results),
        "by_frequency": _by_part(
            results,
            "Test loss by how often a word occurs in the training split.",
            "frequency",
            dict(zip(FREQUENCIES, FREQUENCIES, strict=True)),
        ),
        "by_enclitic": _by_part(
            results,
            "Test loss on the words that the rule for Latin or Greek cuts an enclitic from.",
            "enclitic",
            {True: "with", False: "without"} if True in results.shares("enclitic") else {},
        ),
        "by_author": _by_part(
            results,
            "Test loss on the authors with the most text. One with a single work has no interval.",
            "author",
            dict(zip(authors, authors, strict=True)),
        ),
        "by_domain": by_domain(results, results.domains),
        "costs": costs(results),
    }
