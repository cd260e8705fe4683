"""The named columns of a table of regional measures."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from prognome.data.reading import Reading
from prognome.data.spaces.base import Space
from prognome.errors import InputError, counted, joined, listed

_MOST_NAMED = 15
_KIND_OF_MEASURE = r"[\W_](thickness|area|volume)$"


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
    unit = "measure"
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
            subject = "measures were" if self.size > 1 else "measure was"
            return [f"The {subject} {joined(self.names)}.", *super().methods()]
        kinds = pd.Series(self.names).str.lower().str.extract(_KIND_OF_MEASURE, expand=False)
        counts = [counted(n, f"{kind} measure") for kind, n in kinds.value_counts().items()]
        if counts and (rest := kinds.isna().sum()):
            counts.append(counted(rest, "other"))
        examples = joined(self.names[:: -(-self.size // 3)])
        among = f"comprised {joined(counts)}; examples are" if counts else "included"
        return [f"The measures {among} {examples}.", *super().methods()]

    @property
    def may_be_constant(self) -> bool:
        """A lesion may miss every region."""
        return self.is_sparse

    def describe(self, column: int) -> str:
        """Name one measure for a message."""
        return f"the column '{self.names[column]}'"

    def unlike(self, other: Space) -> str | None:
        """Say how another space differs, if it does."""
        if not isinstance(other, TableSpace):
            return f"it has {other.units}, not a table of measures"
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


def inverse_sds(values: np.ndarray) -> np.ndarray:
    """Return what puts each column in units of its SD; zero for one that does not vary."""
    columns = pd.DataFrame(values, dtype=float)
    return (1 / columns.std()).where(columns.max() > columns.min(), 0).to_numpy()
