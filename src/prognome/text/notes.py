"""A note is a code and some values. Its words are a Jinja template in one of this folder's files.

No code reads the words, so they can be changed freely.
"""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from prognome.errors import continuing, counted, joined, listed, plural
from prognome.text.numbers import ci, rounded, stated, stated_p

JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined)
JINJA.filters |= {each.__name__: each for each in (continuing, counted, joined, listed, plural)}
JINJA.filters |= {"f": format, "p": stated_p, "rounded": rounded, "ci": ci, "stated": stated}


class Note(str):
    """A sentence or two for the user. ``codes`` has its own code, then those of any notes in it.

    Examples
    --------
    >>> note = Note("few_permutations", distinct=20)
    >>> note.codes, note[-30:]
    (('few_permutations',), 'p cannot fall much below 0.05.')
    """

    codes: tuple[str, ...]

    def __new__(cls, code: str, /, **values: Any) -> "Note":
        """Fill in the template that has this code."""
        return cls.stored(_template(code).render(values).strip(), (code, *codes(values.values())))

    @classmethod
    def stored(cls, text: str, codes: Iterable[str]) -> "Note":
        """Make it again in the words that it had."""
        note = str.__new__(cls, text)
        note.codes = tuple(codes)
        return note

    @classmethod
    def of(cls, *parts: str) -> "Note":
        """Join several into one paragraph."""
        return cls.stored(" ".join(parts), codes(parts))

    def __reduce__(self) -> tuple[Any, ...]:
        return Note.stored, (str(self), self.codes)


def codes(notes: Iterable[object]) -> list[str]:
    """Return the codes of some notes. Plain text, such as a user's own note, has none."""
    return [code for note in notes if isinstance(note, Note) for code in note.codes]


@cache
def catalogue() -> dict[str, str]:
    """Return every template by its code, without the line breaks of the files."""
    sources = (path for path in files(__package__).iterdir() if path.name.endswith(".toml"))
    tables = (tomllib.loads(path.read_text("utf-8")) for path in sources)
    return {code: " ".join(text.split()) for table in tables for code, text in table.items()}


@cache
def _template(code: str) -> jinja2.Template:
    return JINJA.from_string(catalogue()[code])
