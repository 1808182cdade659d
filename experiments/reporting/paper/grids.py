"""Fit a table to a printed page, by wrapping its columns and leaving out its least useful rows."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from experiments.reporting.names import joined
from experiments.reporting.results import grouped

# In points. They are those of LaTeX's own two-column article, which most venues' styles exceed.
COLUMN_WIDTH, PAGE_WIDTH, PADDING = 229, 469, 4
_MOST_LINES = 48
_WRAPPER = textwrap.TextWrapper(12, break_long_words=False, break_on_hyphens=False)

# The widths of characters in 8 pt Computer Modern, rounded up.
_WIDTHS = {
    "\N{THIN SPACE}": 1.5,
    **dict.fromkeys(".,:;ijl", 2.6),
    **dict.fromkeys(" ()frst", 3.4),
    **dict.fromkeys("acegoz0123456789/–", 4.26),
    **dict.fromkeys("bdhknpquvxy", 4.75),
    **dict.fromkeys("+−±×w", 6.62),
    **dict.fromkeys("MW—…", 10),
}
_OTHER_WIDTH, _BOLD = 7.2, 1.16


class Cell(NamedTuple):
    """A value in a table.

    Attributes:
        text: The value.
        is_bold: Whether it is the best.
        mark: A sign that is raised at the cell's end, as for a footnote.
        margin: What follows the value and is never bold, such as " ± 0.010".
    """

    text: str = ""
    is_bold: bool = False
    mark: str = ""
    margin: str = ""


class Heading(NamedTuple):
    """The `name` of a column, and that of the `group` of columns which it belongs to, if any."""

    name: str
    group: str = ""

    @property
    def lines(self) -> list[str]:
        """The lines of the name, which are kept about as narrow as a column of numbers."""
        return [line for part in self.name.split("\n") for line in _WRAPPER.wrap(part)] or [""]


def spans(headings: Iterable[Heading]) -> list[tuple[str, int]]:
    """Return the name of each group of columns, with its number of columns."""
    return [(group, len(list(own))) for group, own in groupby(headings, lambda h: h.group)]


class Line(NamedTuple):
    """A row of a table.

    Attributes:
        label: What the row is about.
        cells: Its values, by their columns.
        section: The title above the rows that belong together, if there is one.
        rank: Rows of higher rank are left out first.
    """

    label: str
    cells: Mapping[Heading, Cell]
    section: str = ""
    rank: int = 0


class Grid(NamedTuple):
    """A table that fits a printed page. `fitted` makes one.

    Attributes:
        caption: What the table shows.
        corner: The heading of the rows' labels.
        sections: The rows, by the titles of their sections.
        blocks: The columns. If they are too many for the page's width, they form several blocks,
            which stand below one another and repeat the labels.
        is_wide: Whether it needs both columns of the page.
    """

    caption: str
    corner: str
    sections: dict[str, list[Line]]
    blocks: list[list[Heading]]
    is_wide: bool


def fitted(caption: str, corner: str, lines: Sequence[Line], most_blocks: int = 3) -> Grid:
    """Lay out as much of a table as fits a page. The caption then says if something is left out."""
    headings = dict.fromkeys(heading for line in lines for heading in line.cells)
    groups = list(grouped(headings, lambda heading: heading.group or heading).values())
    widths = _column_widths(groups, lines)
    labels = _widest([corner, *(line.label for line in lines)])

    def width(blocks: Sequence[Sequence[Heading]]) -> float:
        columns = zip_longest(*([widths[h] for h in block] for block in blocks), fillvalue=0)
        return labels + sum(map(max, columns))

    for n_blocks in range(1, len(groups) + 1):
        size = -(-len(groups) // n_blocks)
        if most_blocks == 1:
            size = len(groups) + 1 - n_blocks
        starts = range(0, len(groups), size)[:most_blocks]
        blocks = [[h for group in groups[start : start + size] for h in group] for start in starts]
        if width(blocks) <= PAGE_WIDTH:
            break
    n_heading_lines = 2 + max(len(heading.lines) for heading in headings)
    kept = _leading(lines, _MOST_LINES // len(blocks) - n_heading_lines)
    if len(kept) < len(lines) or sum(map(len, blocks)) < len(headings):
        caption = joined(caption, "What does not fit here is in the table's CSV file.", by=" ")
    sections = grouped(kept, lambda line: line.section)
    return Grid(
        caption, corner, sections, blocks, max(width(blocks), _widest(sections)) > COLUMN_WIDTH
    )


def _leading(lines: Sequence[Line], room: int) -> list[Line]:
    """Return the rows of lowest rank that fill `room` lines, with the titles of their sections."""
    places, sections = list[int](), set[str]()
    for place in sorted(range(len(lines)), key=lambda place: lines[place].rank):
        sections.add(lines[place].section)
        if len(places) + 1.5 * len(sections - {""}) >= room:
            break
        places.append(place)
    return [lines[place] for place in sorted(places)]


def _column_widths(groups: list[list[Heading]], lines: Sequence[Line]) -> dict[Heading, float]:
    widths = {}
    for group in groups:
        for heading in group:
            cells = (line.cells.get(heading, Cell()) for line in lines)
            widest = max(
                _width(c.text) * (_BOLD if c.is_bold else 1) + _width(c.margin) for c in cells
            )
            widths[heading] = max(widest + 2 * PADDING, _widest(heading.lines))
        widths[group[-1]] += max(_widest([group[0].group]) - sum(map(widths.__getitem__, group)), 0)
    return widths


def _widest(texts: Iterable[str]) -> float:
    """Estimate the width in points of a column that holds these texts."""
    return max(map(_width, texts), default=0) + 2 * PADDING


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, _OTHER_WIDTH) for character in text)
