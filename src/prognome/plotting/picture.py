"""Lay out plots as figures, and turn those into SVG, PNG or PDF."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Format = Literal["svg", "png"]

# A user's own matplotlibrc changes nothing. Text stays text, and the same run gives the same bytes.
_STYLE = ["default", {"svg.fonttype": "none", "svg.hashsalt": "prognome", "pdf.fonttype": 42}]
_NO_METADATA = {
    "svg": ("Date", "Creator", "Format", "Type"),
    "png": ("Software",),
    "pdf": ("CreationDate", "Creator", "Producer"),
}
_DPI, _PER_ROW, _MARGIN = 300, 3, 0.1


@dataclass(frozen=True, eq=False)
class Picture:
    """Plots side by side, and their caption, for a report or as a panel of Figure 1.

    Attributes
    ----------
    name : str
        Of its file, without the suffix.
    description : str
    plots : sequence of callable
        Each takes ``ax``.
    size : pair of float
        Of each plot, in inches.
    is_brain : bool
        A brain lays out its own axes, and is a PNG at 300 dpi.
    least_height : float
        The inches that it needs in Figure 1, if a legend or a table takes much of its room.
    """

    name: str
    description: str
    plots: Sequence[Callable[..., Axes]]
    size: tuple[float, float] = (3.3, 3.1)
    is_brain: bool = False
    least_height: float = 0

    @property
    def width(self) -> int:
        """The width to show it at, in CSS pixels."""
        return round(self.size[0] * min(_PER_ROW, len(self.plots)) * 104)

    @property
    def media_type(self) -> str:
        """That of ``shown``."""
        return "image/png" if self.is_brain else "image/svg+xml"

    @cached_property
    def shown(self) -> bytes:
        """The figure as the page holds it. A brain is drawn once, for the page and its file."""
        return self._render("png" if self.is_brain else "svg")

    def files(self, kind: Format) -> dict[str, bytes]:
        """Return its file, by name. Brains are always PNG."""
        if self.is_brain:
            return {f"{self.name}.png": self.shown}
        return {f"{self.name}.{kind}": self.shown if kind == "svg" else self._render(kind)}

    def _render(self, kind: Format) -> bytes:
        return _saved(self._draw, [kind], is_cropped=True)[kind]

    def _draw(self) -> Figure:
        columns = min(_PER_ROW, len(self.plots))
        rows = -(-len(self.plots) // columns)
        size = (self.size[0] * columns, self.size[1] * rows)
        # One plot needs only the quicker of the two layouts.
        layout: Literal["constrained", "tight"] = "constrained" if self.plots[1:] else "tight"
        figure = Figure(size, layout=None if self.is_brain else layout)
        for place, plot in enumerate(self.plots, start=1):
            if self.is_brain:
                plot(ax=figure.add_axes((0.01, 0.03, 0.93, 0.94)))
            else:
                plot(ax=figure.add_subplot(rows, columns, place))
        return figure


@dataclass(frozen=True)
class PaperFigure:
    """A whole figure, which is saved at its exact size. A page shows only its caption, ``text``."""

    name: str
    text: str
    draw: Callable[[], Figure]

    def files(self, kind: Format) -> dict[str, bytes]:
        """Return it as PDF and SVG, whatever the kind of the other files, and its caption."""
        files = _saved(self.draw, ["pdf", "svg"]) | {"txt": f"{self.text}\n".encode()}
        return {f"{self.name}.{suffix}": content for suffix, content in files.items()}


def rows_tall(count: int, width: float = 6.0) -> tuple[float, float]:
    """Size a plot that names its rows."""
    return width, 0.9 + 0.22 * count


def _saved(
    draw: Callable[[], Figure], kinds: Sequence[str], *, is_cropped: bool = False
) -> dict[str, bytes]:
    """Draw a figure once, and return it in each of some formats."""
    with style.context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
        figure, files = draw(), {}
        # Place the axes for good. Otherwise each saving would draw the figure twice to do so.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        box = figure.get_tightbbox().padded(_MARGIN) if is_cropped else None
        for kind in kinds:
            content, metadata = io.BytesIO(), dict.fromkeys(_NO_METADATA[kind])
            figure.savefig(content, format=kind, dpi=_DPI, metadata=metadata, bbox_inches=box)
            files[kind] = content.getvalue()
    return files
