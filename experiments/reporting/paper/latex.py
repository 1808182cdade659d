"""Write tables in LaTeX, and the two-column article that shows a report's tables and figures."""

import hashlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from bpe_fast import storage
from experiments.reporting.paper.escaping import NON_LATIN_DEFINITION, escaped, prose
from experiments.reporting.paper.grids import PADDING, Cell, Grid, Heading, spans

_PREAMBLE = r"""\documentclass[twocolumn]{article}
\usepackage[letterpaper,textwidth=6.85in,textheight=9in,columnsep=0.25in,centering]{geometry}
\usepackage{booktabs,graphicx}
\usepackage[font=small,labelfont=bf,skip=5pt,tableposition=top]{caption}
\DeclareTextCommand{\textdollar}{OT1}{{\upshape\char36}} % which needs no bitmap font
\sloppy\raggedbottom
% This article is nearly all floats, so they may fill any page, from its top.
\setcounter{topnumber}{9}\setcounter{dbltopnumber}{9}\setcounter{totalnumber}{9}
\renewcommand{\topfraction}{1}\renewcommand{\dbltopfraction}{1}\renewcommand{\textfraction}{0}
\makeatletter
\setlength{\@fptop}{0pt}\setlength{\@fpsep}{16pt}
\setlength{\@dblfptop}{0pt}\setlength{\@dblfpsep}{16pt}
\makeatother
"""


def tabular(grid: Grid) -> str:
    """Return a table as a LaTeX `tabular` in 8 pt type, which needs only the package booktabs."""
    n_columns = max(map(len, grid.blocks))
    # Differences are all as wide, and a centred column sets a reference's own loss apart from them.
    centred = {
        place
        for block in grid.blocks
        for place, heading in enumerate(block)
        for lines in grid.sections.values()
        if any(line.cells.get(heading, Cell()).margin for line in lines)
    }
    sides = "".join("c" if place in centred else "r" for place in range(n_columns))
    blocks = ("\n".join(_block(grid, block, n_columns)) for block in grid.blocks)
    body = "\n\\midrule[\\heavyrulewidth]\n".join(blocks)
    lines = [
        f"% {escaped(grid.caption)}",
        f"% It fits {'both columns, in table*' if grid.is_wide else 'one column'}.",
        rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{PADDING}pt}}%",
        *[f"{NON_LATIN_DEFINITION}%"] * (r"\nonlatin" in body),
        rf"\begin{{tabular}}{{l{sides}}}",
        *[r"\toprule", body, r"\bottomrule", r"\end{tabular}\endgroup"],
    ]
    return "\n".join(lines) + "%\n"


def _block(grid: Grid, headings: Sequence[Heading], n_columns: int) -> Iterator[str]:
    if any(heading.group for heading in headings):
        yield from _group_names(headings)
    depth = max(len(heading.lines) for heading in headings)
    stacks = [[grid.corner], *(heading.lines for heading in headings)]
    for names in zip(*([""] * (depth - len(stack)) + stack for stack in stacks), strict=True):
        yield _row(map(escaped, names))
    yield r"\midrule"
    for number, (title, lines) in enumerate(grid.sections.items()):
        yield from [r"\addlinespace[3pt]"] * (number > 0)
        if title:
            yield _row([rf"\multicolumn{{{n_columns + 1}}}{{l}}{{\textit{{{escaped(title)}}}}}"])
        for line in lines:
            cells = (_cell(line.cells.get(heading, Cell())) for heading in headings)
            yield _row([escaped(line.label), *cells])


def _group_names(headings: Sequence[Heading]) -> Iterator[str]:
    names, rules, last = [""], [], 1
    for group, span in spans(headings):
        first, last = last + 1, last + span
        names.append(rf"\multicolumn{{{span}}}{{c}}{{{escaped(group)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{last}}}")
    yield _row(names)
    yield "".join(rules)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{\boldmath {escaped(cell.text)}}}" if cell.is_bold else escaped(cell.text)
    mark = rf"\rlap{{\textsuperscript{{{escaped(cell.mark)}}}}}" if cell.mark else ""
    return text + escaped(cell.margin) + mark


def table_float(name: str, grid: Grid) -> str:
    """Return the float that shows the file tables/`name`.tex."""
    kind = "table*" if grid.is_wide else "table"
    caption = rf"\caption{{{prose(grid.caption)}}}\label{{tab:{name}}}"
    return _float(kind, caption, rf"\input{{tables/{name}.tex}}")


def figure_float(name: str, caption: str) -> str:
    """Return the float that shows the file figures/`name`.pdf."""
    image = rf"\includegraphics[width=\columnwidth]{{figures/{name}.pdf}}"
    return _float("figure", image, rf"\caption{{{prose(caption)}}}\label{{fig:{name}}}")


def _float(kind: str, *lines: str) -> str:
    return "\n".join([rf"\begin{{{kind}}}[tp]", r"\centering", *lines, rf"\end{{{kind}}}"])


def article(title: str, sections: Mapping[str, Sequence[str]], floats: Iterable[str]) -> str:
    """Return an article with the paragraphs of each section, by its heading, and these floats."""
    parts = [
        f"{_PREAMBLE}{NON_LATIN_DEFINITION}",
        rf"\begin{{document}}\twocolumn[{{\centering\Large {prose(title)}\par\bigskip\bigskip}}]",
    ]
    for heading, paragraphs in sections.items():
        parts += [rf"\section*{{{heading}}}", *map(prose, paragraphs)] if paragraphs else []
    return "\n\n".join([*parts, *floats, "\\end{document}\n"])


def write_article(path: Path, source: str) -> None:
    """Write an article, unless the file there is a user's own or one that a user has edited."""
    if path.exists() and not _is_as_written(path):
        warnings.warn(
            f"{path} is your own, or has your changes, so it stays as it is: "
            "rename it to get a new one",
            stacklevel=2,
        )
    else:
        storage.write_text(path, f"{_seal(source)}\n{source}")


def _seal(source: str) -> str:
    digest = hashlib.sha256(source.encode()).hexdigest()[:16]
    return f"% bpe-fast writes this file anew with each report, until you change it. {digest}"


def _is_as_written(path: Path) -> bool:
    seal, _, source = path.read_text("utf-8", "replace").partition("\n")
    return seal == _seal(source)
