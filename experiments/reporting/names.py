"""Name a study's settings and conditions, and write numbers as a printed page has them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable

from experiments.stored import Condition, Setting
from experiments.study import Budget, size_text

LONGEST_NAME = 22  # characters, which leave room for a plot beside them in one column
_PREFIXES = ("", *"kMGTPEZ")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Names:
    """Names that are made of only those fields which vary among some settings.

    Attributes:
        arms: What each arm is called, by its full name.
        models: What each model is called, likewise.
    """

    def __init__(self, settings: Collection[Setting], *, short: bool = False) -> None:
        """With `short`, long names of arms and models are cut down to fit a figure or a table."""
        self._varied = {f for f in Setting._fields if len({getattr(s, f) for s in settings}) > 1}
        self.arms, self.models = (
            shortened(names) if short else {name: name for name in names}
            for names in ([s.arm for s in settings], [s.model for s in settings])
        )

    def varies(self, *fields: str) -> bool:
        """Return whether the settings differ in any of these fields."""
        return not self._varied.isdisjoint(fields)

    def tokenizer(self, setting: Setting) -> str:
        """Name a setting within its condition, by its arm and its size."""
        parts = {"arm": self.arms[setting.arm], "vocab_size": f"{setting.vocab_size:,}"}
        return " ".join([part for f, part in parts.items() if self.varies(f)] or parts.values())

    @property
    def tokenizer_heading(self) -> str:
        """The heading of a column of the names that `tokenizer` gives."""
        if self.varies("arm") == self.varies("vocab_size"):
            return "tokenizer"
        return "arm" if self.varies("arm") else "vocabulary"

    def model(self, condition: Condition) -> str:
        return self.models[condition.model] if self.varies("model") else ""

    def cap(self, condition: Condition) -> str:
        if not self.varies("train_bytes"):
            return ""
        return f"cap {size_text(condition.train_bytes)}" if condition.train_bytes else "no cap"

    def budget(self, condition: Condition) -> str:
        if not self.varies("budget", "budget_unit"):
            return ""
        if condition.budget is None or condition.budget_unit is None:
            return "own steps"
        if condition.budget_unit == "flops":
            return flops_text(condition.budget)
        return str(Budget(condition.budget, condition.budget_unit))

    def series(self, condition: Condition) -> str:
        """Name a condition by all but its budget. The name is empty if nothing else varies."""
        return joined(self.model(condition), self.cap(condition))

    def training(self, condition: Condition) -> str:
        """Name a condition by all but its model."""
        return joined(self.cap(condition), self.budget(condition))

    def condition(self, condition: Condition) -> str:
        """Name a condition. The name is empty if there is only one."""
        return joined(self.model(condition), self.training(condition))

    def curve(self, condition: Condition, arm: str, flops: float | None) -> tuple[str, str]:
        """Name one arm in one condition, or at an amount of compute, in two parts.

        The second is the last thing that varies, and the first has all the others.
        """
        amount = flops_text(flops) if flops else self.budget(condition)
        parts = [self.arms[arm] * self.varies("arm"), self.model(condition), self.cap(condition)]
        *others, last = [part for part in [*parts, amount] if part] or [self.arms[arm]]
        return joined(*others), last

    def setting(self, setting: Setting) -> str:
        return joined(self.condition(setting.condition), self.tokenizer(setting), by=": ")


def joined(*parts: str, by: str = ", ") -> str:
    """Join the parts that are not empty."""
    return by.join(filter(None, parts))


def listed(names: list[str]) -> str:
    """Join names as a sentence does.

    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    return joined(", ".join(names[:-1]), names[-1], by=" and ")


def shortened(names: Iterable[str], longest: int = LONGEST_NAME) -> dict[str, str]:
    """Return a short form of each name. Forms that would be alike are numbered.

    >>> list(shortened(["words", "none+lexicon=/my/stems.tsv", "/a/long/way/to/the/file"]).values())
    ['words', 'none+lexico…/stems.tsv', '/a/long/way…o/the/file']
    """
    forms = {name: _cut(name, longest) for name in names}
    counts = Counter(forms.values())
    alike = [name for name, form in forms.items() if counts[form] > 1]
    return forms | {name: f"{_cut(name, longest - 4)} ({n})" for n, name in enumerate(alike, 1)}


def _cut(name: str, longest: int) -> str:
    name = " ".join(name.split())
    return name if len(name) <= longest else f"{name[: longest // 2]}…{name[1 - longest // 2 :]}"


def flops_text(flops: float) -> str:
    """Write an amount of compute for people to read.

    >>> flops_text(4.2e11)
    '420 GFLOPs'
    """
    power = min(int(math.log10(flops)) // 3, len(_PREFIXES) - 1)
    return f"{flops / 1000**power:g} {_PREFIXES[power]}FLOPs"


def typeset(number: str) -> str:
    """Give a formatted number a true minus sign, and a power of ten in place of an exponent.

    >>> typeset("-0.5"), typeset("4.2e+11")
    ('−0.5', '4.2×10¹¹')
    """
    number = re.sub(
        r"(?<=\d)e([+-]\d+)", lambda e: "×10" + str(int(e[1])).translate(_SUPERSCRIPTS), number
    )
    return re.sub(r"-(?=\d)", "−", number)
