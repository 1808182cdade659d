"""Take the metrics that a user gives to one study or comparison, beside those in `METRICS`.

They are computed anew each time, by the process that was given them. They are thus never stale, are
sent to no worker, and have no part in the name of a run.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bpe_fast.errors import InputError
from experiments.metrics import EncodedCorpus, RunMetric, TokenizerMetric
from experiments.stored import result_types

type OwnMetrics = (
    Mapping[str, Callable[[EncodedCorpus], float | None]] | Sequence[TokenizerMetric | RunMetric]
)


def declared(given: OwnMetrics, taken: Iterable[str] = ()) -> list[TokenizerMetric | RunMetric]:
    """Return a user's metrics, each with a heading and a function that gives a float or None.

    No name may be that of a column of results.parquet, or among those that are `taken`.
    """
    listed: Any = given
    if isinstance(given, Mapping):
        listed = [TokenizerMetric(name, function) for name, function in given.items()]
    if not isinstance(listed, Sequence) or not all(map(_is_metric, listed)):
        raise InputError(
            'metrics must be a dictionary such as {"name": function}, '
            "or a list of TokenizerMetric and RunMetric"
        )
    names = {*result_types(), *taken}
    for metric in listed:
        if metric.name in names:
            raise InputError(f"there is a column {metric.name!r} already: rename your metric")
        names.add(metric.name)
        try:
            metric.form.format(0.5)
        except (ValueError, LookupError) as error:
            raise InputError(f"the form of the metric {metric.name!r} must suit a float") from error
    return [
        replace(m, function=partial(_value, m.name, m.function), heading=m.heading or m.name)
        for m in listed
    ]


def _is_metric(given: Any) -> bool:
    is_of_a_kind = isinstance(given, TokenizerMetric | RunMetric)
    return is_of_a_kind and isinstance(given.name, str) and callable(given.function)


def _value(name: str, function: Callable[[Any], Any], subject: Any) -> float | None:
    try:
        value = function(subject)
        return None if value is None or math.isnan(value) else float(value)
    except Exception as error:  # it is in the user's code, or that gave something else
        raise InputError(
            f"the metric {name!r} gave no number: {type(error).__name__}: {error}"
        ) from error
