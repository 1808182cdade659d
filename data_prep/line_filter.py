"""Drop the lines that `--drop-lines` matches, such as the footers of web pages."""

import numpy as np
import regex

from data_prep.audit import Audit
from data_prep.canonical import canonical_form
from data_prep.settings import Settings
from data_prep.spool import Spooled


def without_lines(documents: Spooled, settings: Settings, audit: Audit) -> Spooled:
    """Return the documents without the lines that `settings.drop_lines` matches, and count those.

    A pattern may match anywhere in a line, as it stands or with its white space tidied, since a
    user cannot see that. A document that has no other text is left out.
    """
    patterns = {
        typed: regex.compile(canonical_form(typed) if settings.normalize else typed)
        for typed in settings.drop_lines
    }
    audit.dropped_lines = dict.fromkeys(patterns, 0)

    def is_kept(line: str) -> bool:
        forms = {line, line.strip(), " ".join(line.split())}
        for typed, pattern in patterns.items():
            if any(map(pattern.search, forms)):
                audit.dropped_lines[typed] += 1
                audit.dropped["lines"] += len(line)
                return False
        return True

    def filtered(text: str) -> str:
        lines = text.removesuffix("\n")
        kept = "\n".join(filter(is_kept, lines.split("\n")))
        return kept + text[len(lines) :] if kept.strip() else ""

    documents = documents.rewritten(filtered)
    audit.emptied = int((documents.sizes == 0).sum())
    return documents.take(np.flatnonzero(documents.sizes))
