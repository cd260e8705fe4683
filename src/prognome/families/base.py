"""The contract of a family: all that a study does differently for numbers, classes and times.

Models always learn plain numbers, the family's *outputs*. The family turns their scores into the
*columns* that are reported: first the outputs, and then any further chances. Arrays end in
(outputs, people) or (columns, people). ``before`` holds any baseline scores, and ends in people.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from prognome.covariates.model import CovariateModel
from prognome.errors import InputError
from prognome.families.readings import AmountReading
from prognome.imputers.catalogue import Imputer
from prognome.stats.calibration import slopes_without_each
from prognome.stats.conformal import Spread
from prognome.stats.lines import Line
from prognome.stats.metrics import (
    COMMON,
    Metric,
    Metrics,
    Total,
    called_positive,
    pooled_accuracy,
    within_sites,
)
from prognome.text.notes import Note

# Changes a prediction at a new clinic.
Move = Callable[[np.ndarray], np.ndarray]
# Makes the regression on some people's covariates, if a family needs it.
Adjusted = Callable[[], CovariateModel] | None


class Work(StrEnum):
    """What not every family can do, as a message names it."""

    TRIAL = "A comparison of two arms ('arm')"
    PLAN = "A plan of power"
    RECALIBRATION = "Recalibration"
    CORRELATION = "A correlation with a saved model's predictions"
    RELATED = "A test of 'related' measures"
    MASK = "The test of a mask"


class Column(NamedTuple):
    """The titles, in a table of predictions, of what was observed and of what was predicted."""

    observed: str
    predicted: str


class Event(NamedTuple):
    """A column that holds a chance, and the names of the people without and with the event."""

    name: str
    column: int
    classes: Sequence[str]


class Null(NamedTuple):
    """What permutations keep of the scores' relation to the covariates.

    Attributes
    ----------
    explained : ndarray
        The part of the battery that stays with each person.
    bases : list of ndarray
        For each score that has one, the terms that the part which moves must stay free of.
    numbers : ndarray
        Only people who are close in these columns swap.
    is_curved : bool
        Whether they must be very close.
    """

    explained: np.ndarray
    bases: list[np.ndarray]
    numbers: np.ndarray
    is_curved: bool


@dataclass(frozen=True)
class Family(ABC):
    """The defaults here suit any outcome, so a new family needs few methods of its own."""

    outputs: tuple[str, ...]

    metrics: ClassVar[dict[str, Metric]] = COMMON
    # The metrics that stand before R² in a headline or a table, and those that follow it.
    leading_metrics: ClassVar[tuple[str, ...]] = ()
    shown_metrics: ClassVar[tuple[str, ...]] = ()
    error_metric: ClassVar[str]
    # Those that each of several outputs has.
    by_output: ClassVar[tuple[str, ...]] = ("calibration_slope", "calibration_offset")
    # Whether a prediction is the covariates' part plus the features'. A probability is not.
    is_additive: ClassVar[bool] = False
    takes_classifiers: ClassVar[bool] = False
    # Whether a new person's prediction has a lower and an upper limit.
    has_limits: ClassVar[bool] = True
    reading: ClassVar[AmountReading] = AmountReading()
    # What such an outcome is called, and the work that it cannot do, each with what to do instead.
    noun: ClassVar[str] = "this kind of outcome"
    refused: ClassVar[Mapping[Work, str]] = {}
    # The code of the remark on a model that ranks people, but whose R² is not above zero.
    on_ranking: ClassVar[str] = "ranks_only"

    def require(self, work: Work, label: str) -> None:
        """Raise InputError if it cannot do some work."""
        if work in self.refused:
            message = f"{work} is not available for {self.noun}, such as {label}."
            raise InputError(f"{message} {self.refused[work]}".strip())

    @property
    def part_metrics(self) -> Mapping[str, Metric]:
        """Further metrics, whose names depend on its outputs."""
        return {
            name + ending: replace(kind, title=kind.title + ending)
            for name, kind in self.metrics.items()
            for ending in filter(None, self.endings)
            if name in self.by_output
        }

    @property
    def contrasts(self) -> list[str]:
        """Those of them that must all be significant for the whole outcome to be predicted."""
        return []

    def outputs_of(self, metric: str) -> Sequence[int]:
        """Return the outputs that a metric is about, or none if it is about them all."""
        return [n for n, ending in enumerate(self.endings) if ending and metric.endswith(ending)]

    @property
    def endings(self) -> list[str]:
        """For each output, the ending of the names of figures that concern it alone."""
        return [f" ({name})" for name in self.outputs] if self.outputs[1:] else [""]

    @property
    def columns(self) -> list[Column]:
        """The first output's titles are plain, and any other's hold its name."""
        ends = ["", *(f"_{name}" for name in self.outputs[1:])]
        return [Column(f"observed{end}", f"predicted{end}") for end in ends]

    @property
    def events(self) -> list[Event]:
        """The columns that are chances. Each needs a curve, and gets a ROC and a decision curve."""
        return []

    @property
    def has_curves(self) -> bool:
        """Whether any column is a chance, which held-out training people must calibrate."""
        return bool(self.events)

    @property
    def first_metric(self) -> str:
        """The metric that a headline shows and a verdict tests."""
        return (*self.leading_metrics, "r2")[0]

    # Learning

    def check_imputers(self, imputers: Iterable[Imputer]) -> None:  # noqa: B027
        """Raise InputError if it cannot be imputed, and one of these would do so."""

    def as_outputs(self, values: np.ndarray) -> np.ndarray:
        """Turn everyone's outcome into people by outputs, with NaN where it is missing."""
        return values[:, None]

    def learned(self, truth: np.ndarray, adjusted: Adjusted) -> np.ndarray | None:
        """Return the numbers that models learn of some outcomes, if not the truth itself."""
        return None

    def amounts(self, observed: np.ndarray, adjusted: Adjusted = None) -> np.ndarray:
        """Turn the observed columns into a number per output, for correlating with others."""
        return observed[..., : len(self.outputs), :]

    def observe(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Turn the outputs' true values into the observed columns."""
        return truth

    def calibrate(
        self,
        held_out: np.ndarray,
        truth: np.ndarray,
        before: np.ndarray,
        treated: np.ndarray | None = None,
    ) -> np.ndarray:
        """Learn curves from held-out scores. They end in any arms, then events, then parts."""
        raise NotImplementedError

    def flat_curves(self, truth: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return the curves of a model that knows nothing of anyone."""
        raise NotImplementedError

    @abstractmethod
    def predict(
        self, curves: np.ndarray, scores: np.ndarray, before: np.ndarray, move: Move = np.asarray
    ) -> np.ndarray:
        """Turn the outputs' scores into the predicted columns."""

    def on_scale(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Keep one output's predictions or limits within any range."""
        return values

    def called(self, predicted: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """By column, give 1 to those who are said to have an event, and share it in a tie."""
        return called_positive(predicted, usual)

    @property
    def rated_events(self) -> list[Event]:
        """Those that get a ROC curve, and the rates of right calls."""
        return self.events[:1]

    def by_class(self, marks: np.ndarray) -> dict[str, np.ndarray]:
        """Name the rows of a confusion table, given the observed columns or the calls."""
        _, column, (negative, positive) = self.events[0]
        return {positive: marks[..., column, :], negative: 1 - marks[..., column, :]}

    def labels(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray
    ) -> dict[str, Any]:
        """Return "observed" and "predicted" for a table of people, if no column is so titled."""
        return {}

    def as_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the first column under those two titles in a table of people."""
        pair = zip(Column._fields, self.columns[0], strict=True)
        return table.assign(**{plain: table[title] for plain, title in pair if title in table})

    # Testing

    @abstractmethod
    def score(
        self, observed: np.ndarray, predicted: np.ndarray, usual: np.ndarray, total: Total
    ) -> Metrics:
        """Return its metrics. ``usual`` is what the mean alone predicts.

        One must be "r2": one minus its loss over that of the mean.
        """

    def score_beyond(
        self, observed: np.ndarray, predicted: np.ndarray, simpler: np.ndarray, total: Total
    ) -> Metrics:
        """Score what some predictions add to simpler ones, at least by the metrics that rank."""
        return self.score(observed, predicted, simpler, total)

    def score_within(
        self, observed: np.ndarray, predicted: np.ndarray, sites: np.ndarray, total: Total
    ) -> tuple[Metrics, np.ndarray | float]:
        """Compare people only with others at their site. Also give that share of the variance."""
        pair = [each[..., : len(self.outputs), :] for each in (observed, predicted)]
        within = pooled_accuracy(*within_sites(pair[0], pair[1], sites), total)
        overall = pooled_accuracy(pair[0], pair[1], total)
        share = within["variance"] / overall["variance"]
        return {name: within[name] for name in ("r2", "r")}, share

    def worth(self, metric: str, observed: np.ndarray) -> float:
        """Return the most people that the observed columns are worth to a metric.

        For a share, that is the number in whom it would have the variance that it has by chance.
        """
        return np.inf

    def null(
        self, battery: np.ndarray, n_parts: int, model: CovariateModel, *, is_stratified: bool
    ) -> Null:
        """Move outcomes whole, and only between people of whom the covariates predict the same.

        ``is_stratified`` says that people never swap across the levels of any category.
        """
        numbers = model.numbers
        if numbers.shape[1] > 2 or not is_stratified:
            numbers = model.expected(self.as_outputs(battery[:, 0]))
        return Null(np.zeros_like(battery), [], numbers, is_curved=bool(numbers.size))

    def calibration_slopes(
        self, observed: np.ndarray, predicted: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Return each output's slope on its prediction, and then that without each group."""
        pairs = zip(observed[: len(self.outputs)], predicted, strict=False)
        return np.array([self._slopes(*pair, groups) for pair in pairs])

    def _slopes(self, y: np.ndarray, x: np.ndarray, groups: np.ndarray) -> np.ndarray:
        if not (np.ptp(x) > 1e-9 * np.abs(x).max() and np.ptp(y)):
            return np.full(groups.max() + 2, np.nan)
        design = np.column_stack([np.ones(len(y)), x - x.mean()])
        line, fitted, weights = self._regress(design, y)
        return np.asarray(
            line[1] + np.r_[0, slopes_without_each(design, y, fitted, weights, groups)]
        )

    def _regress(self, design: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        line = np.linalg.lstsq(design, y)[0]
        return line, design @ line, np.ones(len(y))

    def residuals(self, observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return outputs by people, whose means say how far the predictions are too low."""
        return np.asarray(observed - predicted)[: len(self.outputs)]

    def least_error(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        """Return a floor for the standard error of a difference between two arms."""
        return 0.0

    # New people

    def effective_groups(self, observed: np.ndarray, groups: np.ndarray) -> int:
        """Count the groups from which the variance of its first metric is mostly estimated."""
        return len(set(groups))

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
        """Return the sets of held-out errors, repeats by people, that each get a margin."""
        return [observed[:, 0] - predicted[:, 0]]

    def spread(self, observed: np.ndarray, predicted: np.ndarray) -> Spread | None:
        """Learn from the same arrays how the errors' size varies, if it does."""
        return None

    def limits(
        self, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the first output's interval, from everyone's margin, or one for each side."""
        margins = margins if self.has_limits else np.full((1, 1), np.nan)
        return predicted[0] - margins[0], predicted[0] + margins[-1]

    def covered(
        self, observed: np.ndarray, predicted: np.ndarray, margins: np.ndarray, means: np.ndarray
    ) -> dict[str, np.ndarray]:
        """By metric, give 1 where the outcome is in its interval, and NaN to those not counted."""
        low, high = self.limits(predicted, margins, means)
        inside = (low <= observed[0]) & (observed[0] <= high)
        return {"coverage": np.where(np.isfinite([low, high]).all(), inside, np.nan)}

    def fit_line(
        self, predicted: np.ndarray, observed: np.ndarray, groups: np.ndarray, *, has_slope: bool
    ) -> tuple[Line, np.ndarray]:
        """Recalibrate a single output on some local people. Return the line and the margins."""
        raise NotImplementedError

    def local_curves(self, curves: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return a model's curves after a recalibration that gave it these margins."""
        return curves

    def check_local(self, observed: np.ndarray, groups: np.ndarray, units: str) -> None:
        """Raise InputError if these people's outcomes cannot recalibrate a model."""
        if not np.ptp(observed):
            raise InputError(
                f"{self.outputs[0]} is the same for all these people, so it shows no errors."
            )

    # Words and pictures

    @property
    def figures(self) -> str:
        """The key, in ``plotting.predictions.FIGURES``, of those that suit its first column."""
        return "chances" if any(event.column == 0 for event in self.events) else "amounts"

    def qualify(self, shown: Collection[str]) -> list[str]:
        """Say what is predicted and what is not, given the ``contrasts`` that were shown."""
        return []

    def name_outcome(self, phrase: str, column: str) -> str:
        """Name an outcome in a list of several."""
        return phrase

    def expected(self, phrase: str) -> str:
        """Name what is predicted of an outcome."""
        return phrase

    @abstractmethod
    def name_metrics(self) -> list[str]:
        """Name its main metrics for a methods section."""

    def describe_intervals(self) -> list[str]:
        """Say how any intervals of its own were made."""
        return []

    def describe_tests(self) -> list[str]:
        """Describe any tests of its own."""
        return []

    def describe_adjustment(self, names: Sequence[str], feature: str) -> Note:
        """Say how covariates were allowed for."""
        return Note("adjustment", names=names, feature=feature)

    def describe_null(self) -> list[str]:
        """Say what permutations do about covariates, if more than keep like people together."""
        return []

    def explain_scores(self) -> list[str]:
        """Say what a reader of the table of scores needs to know."""
        return []

    def answer_checklist(self, *, is_training: bool) -> dict[str, str]:
        """Answer the TRIPOD+AI items on its output (15) and on any class imbalance (13)."""
        return {}
