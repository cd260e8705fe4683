"""Join the tables of a study on the id, and read the columns that it names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prognome.errors import InputError, listed, suggestion
from prognome.io.ids import loose, match
from prognome.io.tables.codes import suspect_codes
from prognome.io.tables.numbers import readings
from prognome.io.tables.table import Codes, Row, Table, plain
from prognome.io.tables.visits import rows_for, visits_mixed


@dataclass(frozen=True)
class Columns:
    """The columns to read: as numbers, as labels, or as whichever they hold."""

    scores: Sequence[str] = ()
    labels: Sequence[str] = ()
    either: Sequence[str] = ()
    missing: Codes | Mapping[str, Codes] = ()
    not_missing: Sequence[float] = ()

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


class Participants:
    """Everyone in one or more tables. An id is spelt as in the first table that has it."""

    def __init__(self, tables: Sequence[Table], visit: str | None = None) -> None:
        self._tables, self._visit = tables, visit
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

    @property
    def first_table_ids(self) -> list[str]:
        """The people of the first table, in the order of its rows."""
        return list(self._rows[0])

    @property
    def _titles(self) -> list[str]:
        return [title for table in self._tables for title in table.header if title]

    def has(self, name: str) -> bool:
        """Tell whether any table has a column."""
        return any(table.find_at_visit(name) is not None for table in self._tables)

    def read(self, people: Sequence[str], columns: Columns) -> pd.DataFrame:
        """Return the named columns for some people, and no others."""
        for key in columns.missing if isinstance(columns.missing, Mapping) else ():
            if not self.has(key):
                raise InputError(
                    f"'missing' names '{key}', which is no column. {suggestion(key, self._titles)}"
                )
        frame = pd.DataFrame(index=pd.Index(people, dtype=str))
        for name in columns.names:
            labels = self._column(people, name, columns.codes(name), as_numbers=False)
            if name in columns.scores or (name not in columns.labels and _mostly_numbers(labels)):
                words = [code for code in columns.codes(name) if isinstance(code, str)]
                coded = self._column(people, name, words, as_numbers=True).astype(float)
                frame[name] = coded.mask(coded.isin(columns.codes(name)))
                _refuse_undeclared_codes(frame[name], columns)
                self._count_codes(frame[name], coded[frame[name].isna()].dropna(), columns)
            else:
                frame[name] = labels
                _refuse_mixed_spellings(frame[name])
        return frame

    def _count_codes(self, column: pd.Series, blanked: pd.Series, columns: Columns) -> None:
        """A code for one score, such as 99, may be a real value of another."""
        inside = blanked[blanked.between(column.min(), column.max())]
        if len(inside) and not isinstance(columns.missing, Mapping):
            raise InputError(
                f"'missing' would blank {inside.iloc[0]:g} in '{column.name}', where it lies among "
                f"the real values ({listed(inside.index, 3)}). Give the codes by column, as in "
                f"missing = {{ COLUMN = [{inside.iloc[0]:g}] }}."
            )
        if len(blanked):
            self.notes.append(
                f"'{column.name}' has a declared missing code for {len(blanked)} people."
            )

    def _column(
        self, people: Sequence[str], name: str, missing: Codes, *, as_numbers: bool
    ) -> pd.Series:
        merged, sources = pd.Series(np.nan, index=people, dtype=object), []
        for table, rows in zip(self._tables, self._rows, strict=True):
            if (place := table.find_at_visit(name)) is None:
                continue
            own = {person: rows[person] for person in people if person in rows}
            picked = rows_for(table, own, *place, self._visit, missing)
            if as_numbers and (visits := visits_mixed(table, own, place, self._visit)):
                self.notes.append(
                    f"'{name}' comes from different visits for different people: {listed(visits)}."
                )
            read = table.numbers if as_numbers else table.labels
            cells = read(list(picked.values()), place[0], missing)
            values = pd.Series(cells, list(picked), object).dropna()
            sources.append(table.path.name)
            earlier = merged[values.index].dropna()
            differs = earlier.index[earlier != values[earlier.index]]
            if len(differs) and (as_numbers or not _mostly_numbers(values)):
                raise InputError(f"{listed(sources)} disagree on '{name}' for {listed(differs)}.")
            merged[values.index] = values
        if not sources:
            files = listed(table.path for table in self._tables)
            raise InputError(
                f"There is no column '{name}' in {files}. {suggestion(name, self._titles)}"
            )
        return merged


def _mostly_numbers(labels: pd.Series) -> bool:
    given = labels.dropna()
    return bool(2 * sum(bool(readings(cell)) for cell in given) > len(given))


def _refuse_undeclared_codes(column: pd.Series, columns: Columns) -> None:
    codes = [code for code in suspect_codes(column.to_numpy()) if code not in columns.not_missing]
    if codes:
        name = str(column.name)
        both = [*columns.codes(name), *codes]
        by_column = isinstance(columns.missing, Mapping)
        declared = f"{{ ..., {name!r} = {both} }}" if by_column else str(both)
        raise InputError(
            f"'{column.name}' holds {listed(codes)} for "
            f"{listed(column.index[column.isin(codes)], 3)}, far outside its other values. If that "
            'means "not measured", add this line under '
            f"[participants]:\n  missing = {declared}\nIf it is a real value, add instead:\n"
            f"  not_missing = {[*columns.not_missing, *codes]}"
        )


def _refuse_mixed_spellings(column: pd.Series) -> None:
    spellings = pd.Series(column.dropna().unique(), dtype=str)
    clashing = spellings[spellings.map(loose).duplicated(keep=False)]
    if len(clashing):
        raise InputError(
            f"'{column.name}' has values that differ only in letter case or zeros: "
            f"{listed(sorted(clashing))}. Spell each one way."
        )
