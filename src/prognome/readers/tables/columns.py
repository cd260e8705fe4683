"""The columns that a study reads, and its codes for "not measured" in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from prognome.data.faults import Fault, Remedy
from prognome.errors import InputError, listed
from prognome.readers.tables.codes import are_codes, suspect_codes
from prognome.readers.tables.table import Codes, as_missing, plain


@dataclass(frozen=True)
class Columns:
    """The columns to read: as numbers, as labels, or as whichever they hold.

    ``categories`` are those of ``either`` that are labels unless every cell is a number.
    ``auxiliary`` are those of ``scores`` whose sign means nothing, so any two words will do.
    """

    scores: Sequence[str] = ()
    labels: Sequence[str] = ()
    either: Sequence[str] = ()
    missing: Codes | Mapping[str, Codes] = ()
    not_missing: Sequence[float] = ()
    categories: Sequence[str] = ()
    auxiliary: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """Every column, once."""
        return list(dict.fromkeys([*self.scores, *self.labels, *self.either]))

    def codes(self, name: str) -> Codes:
        """Return the codes for "not measured" in one column."""
        if not isinstance(self.missing, Mapping):
            return self.missing
        titles = (plain(name), plain(name.rpartition("@")[0]))
        return [
            code for key, codes in self.missing.items() if plain(key) in titles for code in codes
        ]

    def declaring(self, name: str, codes: Codes) -> Remedy:
        """Offer to add some codes of a column to ``missing``, in the form that the study uses."""
        is_by_column = isinstance(self.missing, Mapping)
        return as_missing(self.missing).joined_with(
            as_missing({name: codes} if is_by_column else codes)
        )

    def keeping(self, codes: Sequence[float]) -> Remedy:
        """Offer to add some values to ``not_missing``."""
        return Remedy("If it is a real value", "not_missing", [*self.not_missing, *codes])


def refuse_codes_among_values(column: pd.Series, blanked: pd.Series, columns: Columns) -> None:
    """Stop where a code for one score, such as 99, may be a real value of another."""
    inside = blanked[blanked.between(column.min(), column.max())]
    if len(inside) and not isinstance(columns.missing, Mapping):
        raise InputError(
            f"'missing' would blank {inside.iloc[0]:g} in '{column.name}', where it lies among "
            f"the real values ({listed(inside.index, 3)}). Give the codes by column, as in "
            f"missing = {{ COLUMN = [{inside.iloc[0]:g}] }}."
        )


def refuse_undeclared_codes(column: pd.Series, columns: Columns) -> None:
    """Stop on a value such as -9999 until the user has said what it is."""
    values = column.to_numpy()
    codes = [
        code for code in suspect_codes(values) if not are_codes([code], columns.not_missing)[0]
    ]
    if codes:
        name = str(column.name)
        people = listed(column.index[are_codes(values, codes)], 3)
        raise Fault.of(
            f"'{name}' holds {listed(codes)} for {people}, far outside its other values.",
            columns.declaring(name, codes),
            columns.keeping(codes),
        )
