"""The contract of a kind of outcome: how it is read, filled in and described."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.errors import InputError, listed
from prognome.families.base import Family
from prognome.families.criteria import Criterion
from prognome.families.number import Number
from prognome.imputers.catalogue import Imputer
from prognome.parameters import check_fields, one_of
from prognome.stats.metrics import Metric, Metrics, Total
from prognome.targets.filling import FoldOutcome, first_column
from prognome.text.notes import Note

# The keys of a study file's [target], for one outcome, with 'quantities', 'categories' and
# 'is_alone'.
Keys = Mapping[str, Any]
_WAYS = one_of("higher", "lower")


@dataclass(frozen=True)
class Target(ABC):
    """An outcome. Each kind is a frozen dataclass, and is saved so.

    It turns columns into the values to learn, and its ``family`` does the rest. The defaults here
    are those of one score.
    """

    # Which way is good, if that is stated. For two classes, "higher" means the positive one.
    better: Literal["higher", "lower"] | None = field(default=None, kw_only=True, metadata=_WAYS)
    kind: ClassVar[str]
    # Metrics of its own, beside those of its family.
    further_metrics: ClassVar[Mapping[str, Metric]] = {}
    # Whether it is made of several scores, so that whoever lacks some of them is still tested.
    is_latent: ClassVar[bool] = False
    # Whether a simulation may hide it, and whether a plan needs the share of a positive class.
    can_be_imputed: ClassVar[bool] = True
    needs_prevalence: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_fields(self)

    # Reading

    @classmethod
    @abstractmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Return the target that a study file means, if it is of this kind.

        It is asked before the table is read, and again with it.
        """

    @property
    @abstractmethod
    def label(self) -> str:
        """A name for headings."""

    @property
    @abstractmethod
    def measures(self) -> tuple[str, ...]:
        """The columns of the table that it reads: its own, then any auxiliaries."""

    @property
    def amounts(self) -> tuple[str, ...]:
        """Those of the columns that hold amounts, and not codes."""
        return self.measures

    @property
    def codes(self) -> list[str]:
        """The others."""
        return [name for name in self.measures if name not in self.amounts]

    @property
    def family(self) -> Family:
        """How it is predicted, scored and permuted."""
        return Number((self.label,))

    @property
    def n_parts(self) -> int:
        """How many of the battery's first columns make up the target itself."""
        return 1

    @property
    def own_columns(self) -> list[str]:
        """The columns that make it, none of which can be a covariate."""
        return list(self.measures[: self.n_parts])

    @property
    def outcome_columns(self) -> list[str]:
        """The columns that give a new person's outcome."""
        return self.own_columns

    @property
    def auxiliary_columns(self) -> list[str]:
        """The other scores, which only help in training."""
        return list(self.measures[len(self.outcome_columns) :])

    @property
    def battery_names(self) -> tuple[str, ...]:
        """The names of the battery's columns."""
        return self.measures

    @property
    def baseline(self) -> str | None:
        """The column of scores before treatment, if there is one."""
        return None

    @property
    def adjusts_for_baseline(self) -> bool:
        """Whether the baseline is part of every model."""
        return False

    def without_adjustment(self) -> Self:
        """Take the baseline out of the models."""
        return self

    def has_cut_off(self, battery: np.ndarray) -> bool | None:
        """Tell whether people were enrolled by their baseline. None means that they may be."""
        return False

    def labelled(self, meanings: Callable[[str], Mapping[str, str]]) -> Self:
        """Make any choice that is decided by the labels which a file has for a column's values."""
        return self

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Make any choice that it leaves to the table, and refuse a table that does not suit it."""
        return self

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's scores, people by measures."""
        repeated = {name for name in self.measures if self.measures.count(name) > 1}
        if repeated:
            raise InputError(f"The target names {listed(sorted(repeated))} more than once.")
        scores = dataset.scores(self.measures)
        for name, column in zip(self.measures, scores.T, strict=True):
            if np.isnan(column).all():
                raise InputError(f"'{name}' is missing for all {len(column)} people.")
        return scores

    def lacked(self, lacks: pd.DataFrame) -> np.ndarray:
        """Return a battery that is NaN where the real one is, from its columns' gaps alone."""
        zeros = pd.DataFrame(np.where(lacks, np.nan, 0), lacks.index, lacks.columns)
        return self.battery(Dataset(np.empty((len(lacks), 0)), zeros))

    def half_known(self, lacks: pd.DataFrame) -> np.ndarray:
        """Mark the people whose gaps may be a mistake, which leaving them out would hide."""
        return np.zeros(len(lacks), bool)

    def testable(self, battery: np.ndarray) -> np.ndarray:
        """Mark the people who can be scored."""
        return np.asarray(~np.isnan(battery[:, 0]))

    @property
    def phrase(self) -> str:
        """The outcome as a sentence names it."""
        return self.label

    def values(self, battery: np.ndarray) -> np.ndarray:
        """Return the target over a whole cohort, for checks and descriptions, never for fitting."""
        return battery[:, 0]

    # The scale

    @property
    def unit_column(self) -> str:
        """The score in whose units it is predicted."""
        return self.measures[0]

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest score; infinite if they are not stated."""
        return -np.inf, np.inf

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """The thresholds, such as response, that each person gets a chance of reaching."""
        return ()

    def without_range(self) -> Self:
        """Let predictions leave the scale."""
        return self

    def without_criteria(self) -> Self:
        """Return it for an analysis that needs no chances."""
        return self

    def baselines(self, people: Dataset) -> np.ndarray:
        """Return what adds to each person's prediction to make a score on the scale."""
        return np.zeros(len(people.table))

    def baselines_in(self, battery: np.ndarray) -> np.ndarray:
        """Return the same from an array that ends in (people, measures)."""
        return np.zeros(battery.shape[:-1])

    def refuse_off_scale(self, people: Dataset) -> None:  # noqa: B027
        """Raise InputError if anyone has a score outside that range."""

    # Training

    @property
    def default_imputer(self) -> str:
        """Without auxiliaries any imputer could only fill in the mean, which harms."""
        return "pca" if self.auxiliary_columns else "complete"

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldOutcome]:
        """Learn from the training battery, once per imputer, and within that per output.

        ``expected`` is what the covariates predict of that battery. Imputers fill the rest.
        """
        return [first_column(train, test, self.battery_names, each, expected) for each in imputers]

    def prepare_each_way(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float,
    ) -> list[list[FoldOutcome]]:
        """Do so for each of its ways of scoring, which a simulation compares."""
        return [self.prepare(train, test, imputers, expected)]

    def check_fold(self, train: np.ndarray, n_test: int) -> None:  # noqa: B027
        """Raise InputError if a fold's training battery, or its test set, is too small."""

    # Scoring

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """All that it can have, by name."""
        return {**self.family.metrics, **self.family.part_metrics, **self.further_metrics}

    @cached_property
    def added(self) -> Mapping[str, str]:
        """The metrics of what the features add, each with the one that it is a gain in."""
        return {n: n.removesuffix("_added") for n in self.metrics if n.endswith("_added")}

    @property
    def shown_metrics(self) -> tuple[str, ...]:
        """Those that follow R² in a table."""
        return self.family.shown_metrics

    def score_further(
        self, found: Metrics, pair: Sequence[np.ndarray], battery: np.ndarray, total: Total
    ) -> Metrics:
        """Return its own metrics, from the first output's observed and predicted values."""
        return {}

    def scored_by(self, metric: str, battery: np.ndarray) -> np.ndarray:
        """Mark the people whom one metric scores."""
        return self.testable(battery)

    @property
    def truth_depends_on_imputer(self) -> bool:
        """Whether imputers are scored against different truths, and so cannot be compared."""
        return False

    def error_table(
        self, observed: np.ndarray, predicted: np.ndarray, battery: np.ndarray
    ) -> dict[str, tuple[str, np.ndarray | None]]:
        """Lay out the table of Dvornek et al.: each column's metric, and any per-person values."""
        if "mse" not in self.shown_metrics:
            return {}
        return {"mse": ("mse", (observed - predicted) ** 2), "r": ("r", None)}

    # New people

    def saved(self, truths: np.ndarray) -> Self:
        """Return a final model's target, given the truths of a row of zeros and of unit rows."""
        return self

    def columns_in(self, keys: Keys) -> list[str | None]:
        """Return what new people's study file calls each of the ``outcome_columns``."""
        return [keys["measure"]]

    def observed(self, people: Dataset) -> np.ndarray:
        """Return outputs by people, from a table that has the ``outcome_columns``."""
        return people.scores(self.outcome_columns).T

    def new_battery(self, people: Dataset) -> np.ndarray | None:
        """Return new people's battery, if their validation needs it."""
        return None

    def prediction_columns(
        self, people: Dataset, found: Mapping[str, np.ndarray], margins: np.ndarray
    ) -> dict[str, Any]:
        """Return further columns, from what the model and then each reference model predicts."""
        return {}

    # Words

    def describe(self, battery: np.ndarray) -> list[str]:
        """Define the outcome for a methods section."""
        return [Note("outcome_was", outcome=self.phrase)]

    def explain_scores(self) -> list[str]:
        """Say what a reader of the table of scores needs to know."""
        return self.family.explain_scores()

    def summarise(self, battery: np.ndarray) -> list[str]:
        """Say what a reader of the headline must know of these people's outcomes."""
        return []

    def tally(self, battery: np.ndarray) -> list[str]:
        """Say how its codes were read, for the user to check before a run."""
        return []

    def caveats(self) -> list[str]:
        """Say what no study of this outcome can show."""
        return []


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Take one column name or several."""
    return (given,) if isinstance(given, str) else tuple(given)
