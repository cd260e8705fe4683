"""The parts of a report, and their rendering into one HTML file that loads nothing."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import jinja2
import pandas as pd

from prognome.plotting.picture import PaperFigure, Picture
from prognome.report.formatting import TextTable
from prognome.text.numbers import ci
from prognome.version import __version__


@dataclass(frozen=True)
class Subheading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Draft:
    """A paragraph for the user to paste."""

    text: str


@dataclass(frozen=True)
class Download:
    """A table that travels inside the page."""

    name: str
    label: str
    text: str


@dataclass(frozen=True)
class KeyFigure:
    """A number to see first, with its name above and its context below."""

    name: str
    value: str
    context: Sequence[str]

    @classmethod
    def of(cls, name: str, row: pd.Series, *context: str) -> "KeyFigure":
        """Show a row's value with its interval."""
        limits = ci(row["low"], row["high"])
        value = "n/a" if pd.isna(row["value"]) else f"{row['value']:z.2f}"
        return cls(name, value, [*context, limits] if limits else context)


@dataclass(frozen=True)
class SideBySide:
    """Parts side by side, or one below another on a narrow screen."""

    parts: Sequence["Part"]


@dataclass(frozen=True)
class Details:
    """Details that a click opens. They are always printed."""

    label: str
    parts: Sequence["Part"]


Drawn = Picture | PaperFigure
Part = TextTable | Drawn | Subheading | Draft | Download | SideBySide | Details | str | list[str]


@dataclass(frozen=True)
class Section:
    """A heading, a plain explanation, and its parts. Without parts it is not shown."""

    heading: str
    explanation: str = ""
    parts: Sequence[Part] = ()
    starts_sheet: bool = False
    is_folded: bool = False

    def folded(self) -> "Section":
        """Make it one of the details at the end of a page, which a click opens."""
        return replace(self, is_folded=True)

    def as_fold(self) -> list[Part]:
        """Make it a detail inside another section."""
        return [Details(self.heading, [self.explanation, *self.parts])] if self.parts else []


@dataclass(frozen=True)
class Page:
    """A conclusion, and the sections behind it. A single sheet has no list of contents.

    The first screen has the title, ``subtitle``, ``lead``, the key figures, and then ``overview``
    side by side with the remarks.
    """

    title: str
    lead: Sequence[str]
    remarks: Sequence[str]
    sections: Sequence[Section]
    key_figures: Sequence[KeyFigure] = ()
    simulated: bool = False
    supported: bool = False
    is_sheet: bool = False
    subtitle: str = ""
    overview: Sequence[Part] = ()

    @property
    def pictures(self) -> list[Drawn]:
        """Every figure, in order."""
        parts = [part for section in self.sections for part in section.parts]
        return list(_pictures([*self.overview, *parts]))

    def html(self, version: str = __version__) -> str:
        """Render the page. All text is escaped."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("prognome.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        environment.filters["kind"] = lambda part: type(part).__name__
        environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
        sections = sorted((each for each in self.sections if each.parts), key=lambda s: s.is_folded)
        template = environment.get_template("page.html")
        return template.render(page=self, sections=sections, version=version)


def with_file_prefix(parts: Sequence[Part], prefix: str) -> list[Part]:
    """Rename the files of all figures, so that several results can share a folder."""

    def renamed(part: Part) -> Part:
        if isinstance(part, SideBySide | Details):
            return replace(part, parts=with_file_prefix(part.parts, prefix))
        return replace(part, name=prefix + part.name) if isinstance(part, Drawn) else part

    return [renamed(part) for part in parts]


def _pictures(parts: Sequence[Part]) -> Iterator[Drawn]:
    for part in parts:
        if isinstance(part, SideBySide | Details):
            yield from _pictures(part.parts)
        elif isinstance(part, Drawn):
            yield part
