"""Lay out plots as figures, and turn those into SVG or PNG."""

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
_STYLE = ["default", {"svg.fonttype": "none", "svg.hashsalt": "prognome"}]
_NO_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "png": ("Software",)}
_SCREEN_DPI, _PRINT_DPI = 150, 300
_PER_ROW = 3


@dataclass(frozen=True, eq=False)
class Picture:
    """Plots side by side, and the words that stand in for them.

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
        nilearn lays out its own axes, and its outlines would be megabytes as SVG.
    """

    name: str
    description: str
    plots: Sequence[Callable[..., Axes]]
    size: tuple[float, float] = (6.0, 2.6)
    is_brain: bool = False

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
        """The figure as the page holds it."""
        return self._render("png" if self.is_brain else "svg", _SCREEN_DPI)

    def file(self, kind: Format) -> tuple[str, bytes]:
        """Return the name and content of a file. Brains are always PNG."""
        if kind == "png":
            return f"{self.name}.png", self._render("png", _PRINT_DPI)
        return f"{self.name}.{'png' if self.is_brain else 'svg'}", self.shown

    def _render(self, kind: Format, dpi: int) -> bytes:
        columns = min(_PER_ROW, len(self.plots))
        rows, content = -(-len(self.plots) // columns), io.BytesIO()
        with style.context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
            size = (self.size[0] * columns, self.size[1] * rows)
            figure = Figure(size, layout=None if self.is_brain else "constrained")
            for place, plot in enumerate(self.plots, start=1):
                if self.is_brain:
                    plot(ax=figure.add_axes((0.01, 0.03, 0.93, 0.94)))
                else:
                    plot(ax=figure.add_subplot(rows, columns, place))
            metadata = dict.fromkeys(_NO_METADATA[kind])
            figure.savefig(content, format=kind, dpi=dpi, metadata=metadata, bbox_inches="tight")
        return content.getvalue()


def rows_tall(count: int) -> tuple[float, float]:
    """Size a plot that names its rows."""
    return 6.0, 0.9 + 0.22 * count
