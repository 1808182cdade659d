"""The audit: a report of what went into a corpus and what was left out."""

from collections import Counter
from dataclasses import dataclass, field

from bpe_fast.errors import InputError
from data_prep.spelling import Spelling, spelling_table


@dataclass
class Audit:
    """A report on how a corpus was built. It is stored in the corpus' header, and can be printed.

    Attributes:
        files_read: The number of files that gave at least one document.
        skipped: For each sound file that was left out, the reason.
        faults: For each broken file, what is wrong with it.
        downloads: For each Perseus repository that was fetched, its name, revision, commit and
            hash.
        dropped: The number of characters dropped, by kind, such as `notes`.
        duplicates: The number of documents removed as exact copies of another.
        documents: The number of documents in each split.
        bytes: The number of bytes of text in each split.
        held_out: A phrase that says how the held-out splits were chosen.
        scripts: The share of the letters that each script has.
        impossible_spellings: The number of spellings that no word can have, by kind.
        repeated_lines: The most often repeated lines, with their counts.
        overlap: The share of held-out passages (runs of eight words) that also occur in the
            training split, or None if there are no held-out passages.
        dropped_lines: For each pattern of `drop_lines`, the number of lines that it removed.
        emptied: The number of documents that had no other text than those lines.
        unfolded_bytes: The number of bytes of text before folding, or None if nothing was folded.
        languages: The share of the bytes that each language has. Text of no known language is
            under "unknown".
        spelling: For each collection, figures of how its stored text is spelled, such as `v/u`.
    """

    files_read: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    downloads: list[dict[str, str | None]] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    duplicates: int = 0
    documents: dict[str, int] = field(default_factory=dict)
    bytes: dict[str, int] = field(default_factory=dict)
    held_out: str = ""
    scripts: dict[str, float] = field(default_factory=dict)
    impossible_spellings: Counter[str] = field(default_factory=Counter)
    repeated_lines: dict[str, int] = field(default_factory=dict)
    overlap: float | None = None
    dropped_lines: dict[str, int] = field(default_factory=dict)
    emptied: int = 0
    unfolded_bytes: int | None = None
    languages: dict[str, float] = field(default_factory=dict)
    spelling: dict[str, Spelling] = field(default_factory=dict)

    def fault(self, name: str, cause: str, is_fatal: bool) -> None:
        """Record that the file `name` is broken, with `cause` as the reason.

        If `is_fatal` is set, raise `InputError` instead.
        """
        if is_fatal:
            raise InputError(f"{name}: {cause}")
        self.faults[name] = cause

    def left_out(self) -> list[str]:
        """Return a line for each faulty file, and one for each reason why others were skipped."""
        lines = [f"Left out {name}: {cause}" for name, cause in self.faults.items()]
        firsts = {reason: name for name, reason in reversed(self.skipped.items())}
        for reason, count in Counter(self.skipped.values()).items():
            more = f" and {count - 1:,} more" if count > 1 else ""
            lines.append(f"Left out {firsts[reason]}{more}: {reason}")
        return lines

    def __str__(self) -> str:
        overlap = "none to compare" if self.overlap is None else f"{self.overlap:.2%}"
        return "\n".join(
            [
                *(f"Downloaded {d['repository']} at {d['commit']}" for d in self.downloads),
                f"Files read: {self.files_read:,}",
                *self.left_out(),
                f"Characters dropped: {_listed(self.dropped)}",
                *self._dropped_lines(),
                f"Duplicate documents removed: {self.duplicates:,}",
                *(
                    f"{split:<10} {count:>9,} documents {self.bytes[split]:>14,} bytes"
                    for split, count in self.documents.items()
                ),
                *(
                    [f"Before folding: {self.unfolded_bytes:,} bytes"]
                    if self.unfolded_bytes
                    else []
                ),
                f"Held out: {self.held_out}",
                f"Languages: {_shares(self.languages)}",
                f"Letters: {_shares(self.scripts)}",
                *spelling_table(self.spelling),
                f"Impossible spellings: {_listed(self.impossible_spellings)}",
                f"Most repeated lines:{'' if self.repeated_lines else ' none'}",
                *(f"{n:>10,} times {_quoted(line)}" for line, n in self.repeated_lines.items()),
                f"Held-out word 8-grams that occur in training: {overlap}",
            ]
        )

    def _dropped_lines(self) -> list[str]:
        # Not as `repr` gives it, which would double a pattern's backslashes.
        lines = [f"Lines dropped: {n:,} that match '{p}'" for p, n in self.dropped_lines.items()]
        return lines + [f"Documents with no other lines: {self.emptied:,}"] * bool(self.emptied)


def _shares(shares: dict[str, float]) -> str:
    shown = (f"{name} {share:.2%}" for name, share in shares.items() if share >= 5e-5)
    return ", ".join(shown) or "none"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{kind} {count:,}" for kind, count in counts.most_common()) or "none"


def _quoted(line: str) -> str:
    """Quote a line, shortened for a terminal and with its control characters spelled out."""
    return repr(line if len(line) <= 80 else line[:79] + "…")
