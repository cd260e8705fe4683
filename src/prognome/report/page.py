"""Render sections into one HTML file that loads nothing from anywhere."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
from matplotlib.figure import Figure

from prognome.report.formatting import TextTable
from prognome.version import __version__


@dataclass(frozen=True)
class Picture:
    """A figure, and the words that stand in for it."""

    figure: Figure
    description: str

    @property
    def width(self) -> int:
        """The width to show it at, in CSS pixels."""
        return round(self.figure.get_figwidth() * 96)

    @property
    def source(self) -> str:
        """The figure as a data URI."""
        image = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
            self.figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Section:
    """A heading, a plain explanation, and then tables, pictures, paragraphs or lists."""

    heading: str
    explanation: str
    parts: Sequence[TextTable | Picture | str | list[str]]


def render(
    title: str,
    lead: Sequence[str],
    remarks: Sequence[str],
    sections: Sequence[Section],
    *,
    simulated: bool,
    supported: bool = False,
) -> str:
    """Return the page. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("prognome.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.tests["table"] = lambda part: isinstance(part, TextTable)
    environment.tests["picture"] = lambda part: isinstance(part, Picture)
    return environment.get_template("page.html").render(
        title=title,
        lead=lead,
        remarks=remarks,
        sections=[section for section in sections if section.parts],
        simulated=simulated,
        supported=supported,
        version=__version__,
    )
