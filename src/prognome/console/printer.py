"""Print sentences, lists and tables. Users' names are never read as markup."""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from prognome.report.formatting import TextTable

LOG_WIDTH = 80
_SPACING = 2
_INTERVAL = re.compile(r" \[[^\[\]]*\]$")
_CONFIDENCE = "95% confidence intervals"


class Printer:
    """Writes to a terminal or a log file."""

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or Console(markup=False, highlight=False, emoji=False)
        self._width = self.console.width if self.console.is_terminal else LOG_WIDTH

    def say(self, *sentences: str, style: str = "") -> None:
        """Break lines between words on a terminal. A log keeps each whole, to be searched."""
        for sentence in sentences:
            self.console.print(Text(sentence, style), soft_wrap=not self.console.is_terminal)

    def say_whole(self, line: str) -> None:
        """Print a line that is not to be broken, because it holds a path to copy."""
        self.console.print(Text(line), soft_wrap=True)

    def named_values(self, values: dict[str, str]) -> None:
        """Print a line for each value."""
        width = max(map(len, values))
        self.say("", *(f"{name:<{width}}  {value}" for name, value in values.items()))

    def table(
        self, content: TextTable, keep: Collection[str] | None = None, intervals: str = _CONFIDENCE
    ) -> None:
        """Print as much of a table as fits, and always the columns in ``keep``: by default all."""
        content = fitted(content, content.header if keep is None else keep, self._width)
        table = Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            padding=(0, 0, 0, _SPACING - 1),
            width=_width_of(content),
        )
        for place, title in enumerate(content.header):
            table.add_column(Text(title), justify="left" if place < content.n_labels else "right")
        for row in content.rows:
            table.add_row(*map(Text, row))
        self.console.print("", table, crop=False)
        if any(_INTERVAL.search(cell) for row in content.rows for cell in row[content.n_labels :]):
            self.say(f"Square brackets hold {intervals}.", style="dim")


def fitted(table: TextTable, keep: Collection[str], width: int) -> TextTable:
    """Return the fullest version of a table that fits a width, or else the narrowest."""
    versions = [one for each in _shortened(table, keep) for one in (each, _with_tall_header(each))]
    return next((each for each in versions if _width_of(each) <= width), versions[-1])


def _shortened(table: TextTable, keep: Collection[str]) -> Iterator[TextTable]:
    """Give up the spare columns' intervals, then those columns, and then all intervals."""
    yield table
    spare = [at for at in range(table.n_labels, len(table.header)) if table.header[at] not in keep]
    yield (table := _without_intervals(table, spare))
    for at in reversed(spare):
        if len(kept := [n for n in range(len(table.header)) if n != at]) > table.n_labels:
            yield (table := table.only(kept))
    yield _without_intervals(table, range(table.n_labels, len(table.header)))


def _without_intervals(table: TextTable, columns: Sequence[int]) -> TextTable:
    header, *rows = (
        [_INTERVAL.sub("", cell) if at in columns else cell for at, cell in enumerate(row)]
        for row in [table.header, *table.rows]
    )
    return replace(table, header=header, rows=rows)


def _with_tall_header(table: TextTable) -> TextTable:
    """Break each title that is wider than its column over several lines."""
    header = [
        textwrap.fill(title, max(1, *map(len, [*cells, *title.split()])))
        for title, *cells in zip(table.header, *table.rows, strict=True)
    ]
    return replace(table, header=header)


def _width_of(table: TextTable) -> int:
    columns = zip(table.header, *table.rows, strict=True)
    return (
        sum(_SPACING + max(map(cell_len, "\n".join(cells).split("\n"))) for cells in columns)
        - _SPACING
    )
