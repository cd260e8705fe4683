"""Columns of the participants' table, as the features of a study that has no brain data."""

from dataclasses import dataclass, field

from prognome.data.spaces.base import Space
from prognome.data.spaces.table import TableSpace
from prognome.data.words import OF_PREDICTORS
from prognome.errors import counted, joined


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
    unit = "predictor"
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
        if not self.categories:
            return []
        return [f"We coded {joined(self.categories)} with indicator variables."]

    @property
    def may_be_constant(self) -> bool:
        """A person may answer no to every question."""
        return True

    def unlike(self, other: Space) -> str | None:
        """Say how another space differs, if it does."""
        if not isinstance(other, PredictorSpace):
            return f"it has {other.units}, not predictors"
        return super().unlike(other)


def indicated(levels: list[str]) -> range:
    """Return the codes of the levels that have a column."""
    return range(1, 2) if len(levels) == 2 else range(len(levels))
