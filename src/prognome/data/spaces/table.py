"""Named columns, of regional measures or clinical predictors, and how to recognise them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from prognome.data.shapes import MIN_NODES, count_nodes
from prognome.data.spaces.base import OF_PREDICTORS, Reading, Space
from prognome.errors import InputError, counted, joined, listed
from prognome.text.notes import Note

_MOST_NAMED = 15
_KIND_OF_MEASURE = r"[\W_](thickness|area|volume)$"
# The task of a DataFrame that was taken for a table.
UNNAMED_TABLE = "measures"
# The SDs of columns in one unit stay within this factor. Among more columns than a table usually
# has, they need not: voxels at the edge of the brain hardly vary.
OTHER_UNIT, MOST_MEASURES = 10, 2000
# With more zeros than this, as in lesion loads, the columns are sparse.
SPARSE_SHARE = 0.2
# A tract's count varies between people by more than this share of its mean, and a volume by less.
_UNSTEADY = 0.3

Rows = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class TableSpace(Space):
    """Named measures, such as each region's thickness or lesion load. Their units may differ.

    Attributes
    ----------
    names : list of str
    is_sparse : bool
        Whether zeros are common, as in lesion loads. A person with only zeros then takes part.
    reading : Reading

    Examples
    --------
    >>> TableSpace(["lh_insula_thickness", "Left-Hippocampus"]).phrase
    '2 regional measures'
    """

    names: list[str]
    is_sparse: bool = False
    reading: Reading = field(default_factory=Reading)
    kind = "table"
    unit, called = "measure", "a table of measures"
    table_names = ("measures",)
    has_mixed_units = True

    def __post_init__(self) -> None:
        names = pd.Index(self.names).astype(str)
        if names.has_duplicates:
            repeated = listed(names[names.duplicated()].unique())
            raise InputError(f"These measures are named more than once: {repeated}.")
        object.__setattr__(self, "names", names.tolist())  # a DataFrame's columns will do

    @property
    def size(self) -> int:
        """The number of measures."""
        return len(self.names)

    @property
    def phrase(self) -> str:
        """The measures, as a methods section names them."""
        return counted(self.size, "regional measure")

    def methods(self) -> list[str]:
        """Name the measures or, if they are many, their kinds and a few examples."""
        if self.size <= _MOST_NAMED:
            return [Note("measures_named", names=self.names), *super().methods()]
        kinds = pd.Series(self.names).str.lower().str.extract(_KIND_OF_MEASURE, expand=False)
        counts = [counted(n, f"{kind} measure") for kind, n in kinds.value_counts().items()]
        if counts and (rest := kinds.isna().sum()):
            counts.append(counted(rest, "other"))
        examples = self.names[:: -(-self.size // 3)]
        code = "measures_by_kind" if counts else "measures_by_example"
        return [Note(code, counts=counts, examples=examples), *super().methods()]

    @property
    def may_be_constant(self) -> bool:
        """A lesion may miss every region."""
        return self.is_sparse

    def describe(self, column: int) -> str:
        """Name one measure for a message."""
        return f"the column '{self.names[column]}'"

    def _unlike(self, other: Self) -> str | None:
        ours, theirs = pd.Index(self.names), pd.Index(other.names)
        if len(lacking := ours.difference(theirs, sort=False)):
            return f"it lacks {listed(lacking)}"
        if len(extra := theirs.difference(ours, sort=False)):
            return f"it also has {listed(extra)}"
        return None if self.names == other.names else "its columns are in another order"

    def stored_like(self, other: Space) -> tuple["TableSpace", np.ndarray] | None:
        """Reorder it, if the other has the same measures in another order."""
        if not isinstance(other, TableSpace) or self.names == other.names:
            return None
        if set(self.names) != set(other.names):
            return None
        return replace(self, names=other.names), pd.Index(self.names).get_indexer(other.names)

    def tables(self, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the values by measure."""
        return {"measures": pd.DataFrame({"measure": self.names}).join(values)}


def measure_names(spaces: Mapping[str, Space]) -> list[str]:
    """Return the names of the columns of all the tasks that are tables."""
    return [n for space in spaces.values() if isinstance(space, TableSpace) for n in space.names]


def inverse_sds(values: np.ndarray) -> np.ndarray:
    """Return what puts each column in units of its SD; zero for one that does not vary."""
    columns = pd.DataFrame(values, dtype=float)
    return (1 / columns.std()).where(columns.max() > columns.min(), 0).to_numpy()


@dataclass(frozen=True, eq=False)
class PredictorSpace(TableSpace):
    """A column for each number, and then indicators of each category's levels.

    Attributes
    ----------
    numbers : list of str
    categories : dict of list of str
        Each one's levels. Of two levels, only the second has a column.

    Examples
    --------
    >>> PredictorSpace.of(["age"], {"sex": ["F", "M"]}).names
    ['age', 'sex = M']
    """

    numbers: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    kind = "predictors"
    unit, called = "predictor", "predictors"
    words = OF_PREDICTORS

    @classmethod
    def of(cls, numbers: list[str], categories: dict[str, list[str]]) -> "PredictorSpace":
        """Name the columns."""
        indicators = [
            f"{name} = {levels[code]}"
            for name, levels in categories.items()
            for code in indicated(levels)
        ]
        return cls([*numbers, *indicators], numbers=numbers, categories=categories)

    @property
    def predictors(self) -> list[str]:
        """The columns of the table that it is made from."""
        return [*self.numbers, *self.categories]

    @property
    def phrase(self) -> str:
        """The predictors, as a methods section names them."""
        coded = f" ({counted(self.size, 'variable')} after coding)" if self.categories else ""
        return joined(self.predictors) + coded

    def methods(self) -> list[str]:
        """Say which predictors were categories."""
        return [Note("indicator_variables", names=self.categories)] if self.categories else []

    @property
    def may_be_constant(self) -> bool:
        """A person may answer no to every question."""
        return True


def indicated(levels: list[str]) -> range:
    """Return the codes of the levels that have a column."""
    return range(1, 2) if len(levels) == 2 else range(len(levels))


def has_mixed_units(values: np.ndarray, rows: Rows = slice(None)) -> bool:
    """Tell from some people's values whether the columns differ in units. NaN is missing.

    Counts and loads differ widely in size too, but by degrees. There only a jump counts.
    """
    sds, means, zeros = _summaries(values, rows)
    if len(sds) < 2:
        return False
    ordered = np.sort(sds)
    upper = ordered[(len(sds) - 1) // 2 :]
    if (upper[1:] > OTHER_UNIT * upper[:-1]).any():
        return True
    if zeros.mean() > SPARSE_SHARE:
        return False
    if _is_connectome_wide(values) and (means > 0).all() and np.median(sds / means) > _UNSTEADY:
        return False
    if values.shape[1] > MOST_MEASURES:
        return bool(upper[-1] > OTHER_UNIT**2 * upper[0])
    return bool(ordered[-1] > OTHER_UNIT * ordered[0])


def as_table(titles: pd.Index, values: np.ndarray) -> TableSpace | None:
    """Return the space of a DataFrame, unless its columns may be edges or voxels."""
    if titles.has_duplicates or not all(isinstance(title, str) for title in titles):
        return None
    are_numbered = len({re.sub(r"-?\d+", "", title) for title in titles}) < 2
    may_be_image = are_numbered or _is_connectome_wide(values) or len(titles) > MOST_MEASURES
    if may_be_image and not has_mixed_units(values):
        return None
    zeros = _summaries(values)[2]
    return TableSpace(list(titles), bool(zeros.sum() > SPARSE_SHARE * len(zeros)))


def _is_connectome_wide(values: np.ndarray) -> bool:
    return count_nodes(values.shape[1]) >= MIN_NODES


def _summaries(values: np.ndarray, rows: Rows = slice(None)) -> np.ndarray:
    """Return the SD, the mean and the share of zeros of each column that varies."""
    found = [np.empty((3, 0))]
    for start in range(0, values.shape[1] if len(values) else 0, MOST_MEASURES):
        part = values[:, start : start + MOST_MEASURES][rows].astype(float)
        part[np.isinf(part)] = np.nan
        part = part[:, np.fmax.reduce(part) > np.fmin.reduce(part)]
        zeros = np.mean(part == 0, axis=0)
        found.append(np.array([np.nanstd(part, 0), np.nanmean(part, 0), zeros]))
    return np.hstack(found)
