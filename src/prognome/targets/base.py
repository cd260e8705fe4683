"""The contract of a kind of outcome: how it is read, learned, scored, predicted and described."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np

from prognome.data.dataset import Dataset
from prognome.errors import InputError, listed
from prognome.imputers.catalogue import Imputer
from prognome.parameters import require
from prognome.targets.criteria import Criterion
from prognome.targets.metrics import COMMON, Metric, Metrics, accuracy, with_rho
from prognome.targets.records import FoldOutcome, Scoring

# The keys of a study file's [target], for one outcome, with 'quantities' and 'is_alone'.
Keys = Mapping[str, Any]


@dataclass(frozen=True)
class Target(ABC):
    """An outcome. Each kind is a frozen dataclass, and is saved so.

    The defaults here are those of one score. Tables and figures that have room for one number per
    person show the first of the ``outputs``.
    """

    # Which way is good, if that is stated. For two classes, "higher" means the positive one.
    better: Literal["higher", "lower"] | None = field(default=None, kw_only=True)
    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]] = COMMON
    # The metrics that stand before R² in a headline or a table, and those that follow it.
    leading_metrics: ClassVar[tuple[str, ...]] = ()
    shown_metrics: ClassVar[tuple[str, ...]] = ("r", "rho", "mse", "mae")
    error_metric: ClassVar[str] = "mae"
    # A class has no residual to permute and is never imputed, and its predictions are calibrated.
    is_class: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require(self, "better", self.better in (None, "higher", "lower"), '"higher" or "lower"')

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
    def n_parts(self) -> int:
        """How many of the battery's first columns make up the target itself."""
        return 1

    @property
    def outcome_columns(self) -> list[str]:
        """The columns that give a new person's outcome."""
        return list(self.measures[: self.n_parts])

    @property
    def auxiliary_columns(self) -> list[str]:
        """The other scores, which only help in training."""
        return list(self.measures[len(self.outcome_columns) :])

    @property
    def battery_names(self) -> tuple[str, ...]:
        """The names of the battery's columns."""
        return self.measures

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the numbers that are predicted for each person."""
        return (self.label,)

    @property
    def baseline(self) -> str | None:
        """The column of scores before treatment, if there is one."""
        return None

    @property
    def adjusts_for_baseline(self) -> bool:
        """Whether the baseline is part of every model."""
        return False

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

    def on_scale(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Keep predictions or limits within any range, for people with these baselines."""
        return values

    def refuse_off_scale(self, people: Dataset) -> None:  # noqa: B027
        """Raise InputError if anyone has a score outside that range."""

    # Training

    @property
    def is_calibrated(self) -> bool:
        """Whether it gives probabilities, which are learned from held-out training people."""
        return self.is_class or bool(self.criteria)

    @property
    def default_imputer(self) -> str:
        """Without auxiliaries any imputer could only fill in the mean, which harms."""
        return "pca" if self.auxiliary_columns else "complete"

    @abstractmethod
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

    def check_fold(self, train: np.ndarray, n_test: int) -> None:  # noqa: B027
        """Raise InputError if a fold's training battery, or its test set, is too small."""

    def fit_curve(self, leads: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """For classes: learn how held-out leads over the mean become probabilities.

        Both are batteries by outputs by people. It returns a row of parameters per battery.
        """
        raise NotImplementedError

    def apply_curve(self, curve: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """For classes: turn leads into probabilities, for one battery or for many."""
        raise NotImplementedError

    # Scoring

    def score(self, scoring: Scoring) -> Metrics:
        """Return its metrics by model. One must be "r2", the share of variance explained."""
        metrics = accuracy(*scoring.first, scoring.total)
        return metrics if self.is_class else with_rho(metrics, *scoring.first, scoring.total)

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
        if self.is_class:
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

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
        """Return the sets of held-out errors, repeats by people, that each get a margin."""
        return [observed[:, 0] - predicted[:, 0]]

    def limits(
        self, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the first output's interval, from everyone's margin, or one for each side."""
        return predicted[0] - margins[0], predicted[0] + margins[-1]

    def covers(
        self, observed: np.ndarray, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> np.ndarray:
        """Mark the people whose outcome lies in their interval, or in their set of classes."""
        low, high = self.limits(predicted, margins, means)
        return np.asarray((low <= observed[0]) & (observed[0] <= high))

    def covered_apart(self, observed: np.ndarray) -> dict[str, np.ndarray]:
        """Mark, by metric, any people whose coverage is also given on its own."""
        return {}

    def prediction_columns(
        self, people: Dataset, found: Mapping[str, np.ndarray], margins: np.ndarray
    ) -> dict[str, Any]:
        """Return further columns, from what the model and then each reference model predicts."""
        return {}

    # Words

    def describe(self, battery: np.ndarray) -> list[str]:
        """Define the outcome for a methods section."""
        return [f"The outcome was {self.label}."]

    def explain_scores(self) -> list[str]:
        """Say what a reader of the table of scores needs to know."""
        return []

    def caveats(self) -> list[str]:
        """Say what no study of this outcome can show."""
        return []


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Take one column name or several."""
    return (given,) if isinstance(given, str) else tuple(given)
