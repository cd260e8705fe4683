"""One of three or more classes as the target, such as a diagnosis."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from prognome.covariates.model import holds_numbers
from prognome.data.dataset import Dataset, level_text
from prognome.data.faults import keeping
from prognome.errors import InputError, counted, joined, listed
from prognome.families.categorical import Categorical
from prognome.imputers.catalogue import Imputer
from prognome.stats.calibration import METHOD
from prognome.targets.base import Keys
from prognome.targets.codes import CodedTarget
from prognome.targets.filling import FoldOutcome
from prognome.text.notes import Note

# With fewer people in one of two classes, no order of them is significant after correction.
MIN_TO_TEST = 5
MOST_CLASSES = 12
_NO_CLASS = re.compile(
    r"[?_\-\u2013\u2014]+|unknown|unk|missing|pending|tbd|refused"
    r"|not (known|done|measured|assessed|available|recorded)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class MulticlassTarget(CodedTarget):
    """Predict the probability of each of three to twelve classes.

    Models learn each class against the rest, and a multinomial curve fitted to held-out training
    people turns their scores into probabilities. People whose class is missing are not used.

    Parameters
    ----------
    column : str
        Numbers or text. Their order plays no part.
    """

    column: str
    classes: Sequence[str] = field(default=(), repr=False)  # once settled: the largest first
    kind = "several classes"

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take a ``measure`` with over two values that are text, or are listed as categories."""
        if dataset is None or not (name := keys["measure"]) or keys["positive"] is not None:
            return None
        column = dataset.column(name)
        are_codes = name in keys["categories"] or not holds_numbers(column)
        if not are_codes or name in keys["quantities"] or column.nunique() < 3:
            return None
        cls.refuse_auxiliaries(keys)
        return cls(name).settled(dataset)

    @property
    def label(self) -> str:
        """The column."""
        return self.column

    @property
    def family(self) -> Categorical:
        """Several classes."""
        return Categorical(tuple(self.classes))

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Put the classes in an order that their names do not decide, and refuse small ones."""
        column = dataset.column(self.column).dropna().astype(object).map(level_text)
        counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        if not 3 <= len(counts) <= MOST_CLASSES:
            raise InputError(
                f"'{self.column}' holds {counted(len(counts), 'value')}: {listed(counts.index)}. "
                f"Several classes means from 3 to {MOST_CLASSES}. If it is a score, write it as "
                "numbers, and do not list it under 'categories'. Otherwise join some classes."
            )
        if len(alike := counts.index[counts.index.str.casefold().duplicated(keep=False)]):
            raise InputError(
                f"'{self.column}' holds {listed(alike)}, which differ only in their capitals. "
                "Spell each class in one way."
            )
        if unknown := list(filter(_NO_CLASS.fullmatch, counts.index)):
            raise InputError(
                f"'{self.column}' holds {listed(unknown)}. If that means \"not measured\", list it "
                "under 'missing'. If it is a class to predict, give it another name."
            )
        if len(small := counts[counts < MIN_TO_TEST]):
            sizes = joined(f"'{name}' ({counted(n, 'person')})" for name, n in small.items())
            kept = keeping(self.column, counts.index[counts >= MIN_TO_TEST], dataset.include)
            raise InputError(
                f"A class needs at least {MIN_TO_TEST} people to be tested, and '{self.column}' "
                f'has {sizes}. Correct any misspelling, and list any value that means "not '
                "measured\" under 'missing'. Then join the small classes to others in the table"
                + (
                    ", or leave them out under [participants] (in Python, drop their rows):\n  "
                    + kept
                    if len(counts) - len(small) > 1
                    else "."
                )
            )
        return replace(self, classes=tuple(counts.index))

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return the place of everyone's class."""
        return self.settled(dataset).class_numbers(dataset)[:, None]

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldOutcome]:
        """Give each class an outcome of its own."""
        learned, truth = (self.family.as_outputs(each[:, 0]).T for each in (train, test))
        return [FoldOutcome(*pair, train) for pair in zip(learned, truth, strict=True)] * len(
            imputers
        )

    def columns_in(self, keys: Keys) -> list[str | None]:
        """Refuse a positive class."""
        if keys["positive"] is not None:
            raise InputError(
                f"The model gives a probability for each of {listed(self.classes, MOST_CLASSES)}, "
                "so 'positive' has no meaning. Leave it out."
            )
        return super().columns_in(keys)

    def observed(self, people: Dataset) -> np.ndarray:
        """Return a row for each class."""
        return self.family.as_outputs(self.class_numbers(people)).T

    def prediction_columns(
        self, people: Dataset, found: Mapping[str, np.ndarray], margins: np.ndarray
    ) -> dict[str, Any]:
        """Name the class that each person is called, and those that are possible."""
        (predicted, usual, *_), family = found.values(), self.family
        allowed = family.possible(predicted, margins, usual).T
        return {
            "predicted": family.named(family.called(predicted, usual) > 0),
            "possible": pd.array(
                [" or ".join(np.array(self.classes)[a]) or None for a in allowed], "str"
            ),
        }

    def tally(self, battery: np.ndarray) -> list[str]:
        """Count each class."""
        sizes = [f"'{name}' ({np.sum(battery == n):,})" for n, name in enumerate(self.classes)]
        return [Note("classes_counted", column=self.column, sizes=sizes)]

    def describe(self, battery: np.ndarray) -> list[str]:
        """Count the classes, and say where probabilities came from."""
        sizes = [f"{name} (n = {np.sum(battery == n):,})" for n, name in enumerate(self.classes)]
        return [
            Note("outcome_classes", column=self.column, sizes=sizes),
            Note("probabilities_of_classes", method=METHOD),
            Note("class_by_share"),
        ]
