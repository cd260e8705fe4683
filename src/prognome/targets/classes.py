"""One of two classes as the target, such as responder or diagnosis."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prognome.covariates.model import holds_numbers
from prognome.data.dataset import Dataset, level_codes, level_text
from prognome.data.faults import keeping
from prognome.errors import InputError, listed
from prognome.families.base import Family
from prognome.families.binary import Binary
from prognome.stats.calibration import METHOD
from prognome.targets.base import Keys
from prognome.targets.codes import CodedTarget
from prognome.text.notes import Note

_NEGATIVE = re.compile(
    r"no|n|false|absent|neg.*|non.*|not.*|un.*|controls?|ctl|ctrl|healthy.*|normal.*|.*typical.*"
    r"|cn|hc|nc|nt|tc|td|tdc",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ClassTarget(CodedTarget):
    """Predict the probability of one of two classes.

    Models learn the class as 0 or 1, and a logistic curve fitted to held-out training people turns
    their scores into probabilities. People whose class is missing are not used.

    Parameters
    ----------
    column : str
        Has two distinct values, numbers or text.
    positive : str or number, optional
        The class that counts as 1. By default it is the one that does not read like "no" or
        "control", or else the greater.
    """

    column: str
    positive: str | float | None = None
    classes: Sequence[str] = field(default=(), repr=False)  # once settled: negative, then positive
    kind = "classes"

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take a ``measure`` that holds text or just two values."""
        if dataset is None or not (name := keys["measure"]) or name in keys["quantities"]:
            return None
        column = dataset.column(name)
        is_text = column.notna().any() and not pd.api.types.is_numeric_dtype(column)
        if not (is_text or column.nunique() == 2 or keys["positive"] is not None):
            return None
        cls.refuse_auxiliaries(keys)
        return cls(name, keys["positive"]).settled(dataset)

    @property
    def label(self) -> str:
        """The column, and the class once it is settled."""
        return self.column + ("" if self.positive is None else f" = {level_text(self.positive)}")

    @property
    def family(self) -> Family:
        """Two classes."""
        return Binary((self.label,), self.classes)

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Name both classes as the table spells them."""
        column = dataset.column(self.column)
        levels = list(map(level_text, sorted(column.dropna().unique())))
        if len(levels) > 2 and self.positive is not None and holds_numbers(column):
            raise InputError(
                f"'{self.column}' holds {len(levels)} different numbers, and not two classes. If "
                "it is a score, remove 'positive'. If a value means \"not measured\", list it "
                f"under 'missing'. {_more_than_two(column, dataset)}"
            )
        if len(levels) != 2:
            raise InputError(
                f"'{self.column}' must hold numbers or two classes; it holds {listed(levels)}. "
                "List any value that means \"not measured\" under 'missing'."
                + (f" {_more_than_two(column, dataset)}" if levels[2:] else "")
            )
        positive = min(levels[::-1], key=lambda level: bool(_NEGATIVE.fullmatch(level)))
        if self.positive is not None:
            if (code := level_codes(pd.Series([self.positive]), levels)[0]) < 0:
                raise InputError(
                    f"'positive' is {self.positive!r}, but '{self.column}' holds {listed(levels)}."
                )
            positive = levels[code]
        return replace(self, positive=positive, classes=sorted(levels, key=positive.__eq__))

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's class as 0, 1 or NaN."""
        return self.settled(dataset).observed(dataset).T

    def columns_in(self, keys: Keys) -> list[str | None]:
        """Refuse another positive class."""
        given = keys["positive"]
        if given is not None and level_codes(pd.Series([given]), self.classes)[0] != 1:
            raise InputError(f"The model predicts {self.label}; 'positive' cannot change that.")
        return super().columns_in(keys)

    def observed(self, people: Dataset) -> np.ndarray:
        """Return everyone's class."""
        return self.class_numbers(people)[None]

    def prediction_columns(
        self, people: Dataset, found: Mapping[str, np.ndarray], margins: np.ndarray
    ) -> dict[str, Any]:
        """Name the class that each person is called, and those that are possible."""
        (predicted,), (usual,), *_ = found.values()
        limits = self.family.limits(predicted[None], margins, usual[:1])
        classes, allowed = np.array(self.classes), np.column_stack([limits[0] <= 0, limits[1] >= 1])
        return {
            "called": pd.Series(classes.take(predicted > usual)).where(~np.isnan(predicted)),
            "possible": [" or ".join(classes[each]) or None for each in allowed],
        }

    def describe(self, battery: np.ndarray) -> list[str]:
        """Count the positive class, and say where probabilities came from."""
        counts = np.sum(battery == 0), np.sum(battery == 1)
        return [
            Note("outcome_binary", column=self.column, classes=self.classes, counts=counts),
            Note("class_probabilities", method=METHOD),
            Note("class_threshold"),
        ]


def _more_than_two(column: pd.Series, dataset: Dataset) -> str:
    two = [level_text(level) for level in column.value_counts(sort=True).index[:2]]
    return (
        "To predict every class, leave 'positive' out and list the column under 'categories' (in "
        "Python, use MulticlassTarget). Or choose two under [participants] (in Python, keep only "
        f"their rows):\n  {keeping(str(column.name), two, dataset.include)}"
    )
