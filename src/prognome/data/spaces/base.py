"""The contract of a kind of feature, such as edges or voxels."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from prognome.data.reading import Reading
from prognome.data.words import OF_IMAGES, Words
from prognome.errors import counted, plural


class Space(ABC):
    """What the columns of one task stand for. Each kind is a frozen dataclass, and is saved so."""

    kind: ClassVar[str]
    # What one column is called in a sentence, and the result files that :meth:`tables` may give.
    unit: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]]
    # Whether columns may each be in other units, so that models should standardise them.
    has_mixed_units: ClassVar[bool] = False
    words: ClassVar[Words] = OF_IMAGES
    reading: Reading
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def describe(self, column: int) -> str:
        """Name one column for a message."""

    @abstractmethod
    def unlike(self, other: "Space") -> str | None:
        """Say how another space differs, if it does."""

    @abstractmethod
    def tables(self, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Name the rows of a table that has one per column, and sum them up in larger parts."""

    @property
    def units(self) -> str:
        """What several columns are called."""
        return plural(self.unit)

    @property
    def phrase(self) -> str:
        """The columns, as a methods section names them."""
        return f"{counted(self.size, self.unit)}{self._in_atlas}"

    def methods(self) -> list[str]:
        """Return the sentences of a methods section that follow the phrase."""
        return list(self.reading.methods)

    @property
    def _in_atlas(self) -> str:
        atlas = self.reading.settings.get("atlas")
        return f" in {atlas}" if atlas else ""

    @property
    def may_be_constant(self) -> bool:
        """Whether a scan with one value throughout is data, and not a failed scan."""
        return False

    def bare(self) -> Self:
        """Keep only what tells this space from another."""
        return self

    def stored_like(self, other: "Space") -> "tuple[Space, np.ndarray] | None":
        """Return it in another's order with each column's present place, if only that differs."""
        return None

    def doubts(self, task: str, new: "Space") -> tuple[list[str], list[str]]:
        """Return notes on what cannot be compared with new people's space, and warnings."""
        return [], []


def tasks_of(spaces: Mapping[str, Space]) -> Iterator[tuple[str, Space, slice]]:
    """Yield each task's name, space and columns."""
    start = 0
    for name, space in spaces.items():
        yield name, space, slice(start, start + space.size)
        start += space.size


def averaged(values: pd.DataFrame, keys: dict[str, np.ndarray], count: str) -> pd.DataFrame:
    """Average over features. Opposite signs cancel in ``pattern`` but not in ``pattern_size``."""
    sized = values.drop(columns="pattern_sd").assign(pattern_size=values["pattern"].abs(), **keys)
    grouped = sized.groupby(list(keys))
    return grouped.size().rename(count).to_frame().join(grouped.mean()).reset_index()
