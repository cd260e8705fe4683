"""Join the tables of a study on the id, and read the columns that it names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.errors import InputError, listed, suggestion
from prognome.io.codes import suspect_codes
from prognome.io.ids import match
from prognome.io.numbers import readings
from prognome.io.tables import Codes, Row, Table


@dataclass(frozen=True)
class Columns:
    """The columns to read: as numbers, as labels, or as whichever they hold."""

    scores: Sequence[str] = ()
    labels: Sequence[str] = ()
    either: Sequence[str] = ()
    missing: Codes = ()
    not_missing: Sequence[float] = ()


class Participants:
    """Everyone in one or more tables. An id is spelt as in the first table that has it."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self._rows: list[dict[str, list[Row]]] = []
        self.ids: dict[str, None] = {}
        self.notes: list[str] = []
        for table in tables:
            rows = defaultdict(list)
            for row in table.rows:
                rows[table.id_of(row)].append(row)
            if nameless := rows.pop("", None):
                lines = listed(row.line for row in nameless)
                self.notes.append(f"{table.path.name} has rows with no id, on lines {lines}.")
            known = {
                theirs: ours for ours, theirs in match(self.ids, rows, table.path.name).items()
            }
            self._rows.append({known.get(name, name): found for name, found in rows.items()})
            self.ids |= dict.fromkeys(self._rows[-1])

    def read(self, people: Sequence[str], columns: Columns) -> pd.DataFrame:
        """Return the named columns for some people, and no others."""
        frame = pd.DataFrame(index=pd.Index(people, dtype=str))
        for name in dict.fromkeys([*columns.scores, *columns.labels, *columns.either]):
            labels = self._column(people, name, columns, as_numbers=False)
            if name in columns.scores or (name not in columns.labels and _mostly_numbers(labels)):
                frame[name] = self._column(people, name, columns, as_numbers=True).astype(float)
                _refuse_codes(frame[name], columns)
            else:
                frame[name] = labels
                _refuse_mixed_case(frame[name])
        return frame

    def _column(
        self, people: Sequence[str], name: str, columns: Columns, *, as_numbers: bool
    ) -> pd.Series:
        merged, sources = pd.Series(np.nan, index=people, dtype=object), []
        for table, rows in zip(self._tables, self._rows, strict=True):
            if (position := table.find(name)) is None:
                continue
            present = [person for person in people if person in rows]
            single = [_only_row(table, person, rows[person]) for person in present]
            read = table.numbers if as_numbers else table.labels
            values = pd.Series(read(single, position, columns.missing), present, object).dropna()
            sources.append(table.path.name)
            earlier = merged[values.index].dropna()
            differs = earlier.index[earlier != values[earlier.index]]
            if len(differs) and (as_numbers or not _mostly_numbers(values)):
                raise InputError(f"{listed(sources)} disagree on '{name}' for {listed(differs)}.")
            merged[values.index] = values
        if not sources:
            titles = [title for table in self._tables for title in table.header if title]
            files = listed(table.path for table in self._tables)
            raise InputError(f"There is no column '{name}' in {files}. {suggestion(name, titles)}")
        return merged


def _only_row(table: Table, person: str, rows: Sequence[Row]) -> Row:
    if len(rows) > 1:
        raise InputError(
            f"{table.path} has {len(rows)} rows for {person}, on lines "
            f"{listed(row.line for row in rows)}. Keep one row per person."
        )
    return rows[0]


def _mostly_numbers(labels: pd.Series) -> bool:
    given = labels.dropna()
    return bool(2 * sum(bool(readings(cell)) for cell in given) > len(given))


def _refuse_codes(column: pd.Series, columns: Columns) -> None:
    codes = [code for code in suspect_codes(column.to_numpy()) if code not in columns.not_missing]
    if codes:
        declared = ", ".join(repr(code) for code in [*columns.missing, *codes])
        raise InputError(
            f"'{column.name}' holds {listed(codes)} for "
            f"{listed(column.index[column.isin(codes)], 3)}, far outside its other values. If that "
            'means "not measured", add this line under '
            f"[participants]:\n  missing = [{declared}]\nIf it is a real value, add instead:\n"
            f"  not_missing = {[*columns.not_missing, *codes]}"
        )


def _refuse_mixed_case(column: pd.Series) -> None:
    spellings = pd.Series(column.dropna().unique(), dtype=str)
    clashing = spellings[spellings.str.casefold().duplicated(keep=False)]
    if len(clashing):
        raise InputError(
            f"'{column.name}' has values that differ only in letter case: "
            f"{listed(sorted(clashing))}. Spell each one way."
        )
