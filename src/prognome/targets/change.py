"""The change in a score over treatment as the target (Dvornek et al. 2016)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from prognome.data.dataset import Dataset
from prognome.imputers.catalogue import Imputer
from prognome.parameters import SWITCH
from prognome.stats.metrics import Metric, Metrics, Total, accuracy, centred, finite, mean_of
from prognome.stats.severity import looks_cut_off
from prognome.targets.base import Keys, names
from prognome.targets.filling import FoldOutcome
from prognome.targets.measure import ScaleTarget
from prognome.text.notes import Note

CHANGE, BEFORE = 0, 1
# The reference model that predicts from the baseline alone.
BASELINE = "baseline-score"
# The partial correlation of prediction and change, with a curve of the baseline held constant.
BEYOND_BASELINE = "r_beyond_baseline"
# That curve gets a term beyond its line for every so many people, up to a limit.
PEOPLE_PER_KNOT, MOST_KNOTS = 20, 5


@dataclass(frozen=True)
class ChangeTarget(ScaleTarget):
    """Predict after minus before. Models learn it standardised on the training people.

    Parameters
    ----------
    before, after : str
    auxiliary : sequence of str
        Other scores that, with the baseline, imputers and ``BatteryRidge`` learn from.
    adjust_baseline : bool, default=True
        Whether every model also predicts from the score before, so that the result is what the
        images add to it. False gives the images alone, as in Dvornek et al.
    entry_cut_off : bool, optional
        Whether people were enrolled by their score before, or by a screening score or related
        scale. By default, prognome allows for as much of that as the scores suggest.
    better : {"higher", "lower"}, optional
        Which way is good.
    range : pair of float, optional
        The scale's lowest and highest score. The predicted later score is kept within them.
    responder : str or float, optional
        The least improvement that is a response: a percentage of the baseline, such as "50%", or a
        number of points. A percentage is counted from the lowest score of any ``range``. Each
        person also gets their chance of response.
    remission : float, optional
        A cut-off. Each person also gets the chance of a later score at it, or on its good side.
    remission_name : str, optional
        What reports call such a score in place of "remission", such as "independent".
    """

    before: str
    after: str
    auxiliary: Sequence[str] = ()
    adjust_baseline: bool = field(default=True, metadata=SWITCH)
    entry_cut_off: bool | None = field(default=None, kw_only=True, metadata=SWITCH)
    kind = "change"
    further_metrics: ClassVar = {
        BEYOND_BASELINE: Metric("r beyond baseline", "correlation", models_only=True),
        "mse_normalised": Metric("Normalised MSE", "error"),
        "rae": Metric("RAE", "error", power=1),
        "mape": Metric("MAPE", "error", power=1),
    }
    shown_metrics = ("r", "rho", BEYOND_BASELINE, "mse", "mae", "rae", "mape")

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take ``before`` with ``after``."""
        if not keys["before"]:
            return None
        given = (keys[key] for key in ("before", "after", "auxiliary", "adjust_baseline"))
        return cls(*given, entry_cut_off=keys["entry_cut_off"])

    @property
    def baseline(self) -> str:
        """The score before."""
        return self.before

    @property
    def adjusts_for_baseline(self) -> bool:
        """Whether the baseline is part of every model."""
        return self.adjust_baseline

    def without_adjustment(self) -> Self:
        """Let models see only their features."""
        return replace(self, adjust_baseline=False)

    def has_cut_off(self, battery: np.ndarray) -> bool | None:
        """A cut-off on a screening score leaves no sharp stop, so only the user can deny one."""
        if self.entry_cut_off is not None:
            return self.entry_cut_off
        return looks_cut_off(self.baselines_in(battery), self.ends) or None

    @property
    def label(self) -> str:
        """The difference, spelt out."""
        return f"{self.after} − {self.before}"

    @property
    def phrase(self) -> str:
        """The change, in words."""
        return f"the change from {self.before} to {self.after}"

    @property
    def measures(self) -> tuple[str, ...]:
        """The later score, the baseline, then the auxiliaries."""
        return (self.after, self.before, *names(self.auxiliary))

    @property
    def battery_names(self) -> tuple[str, ...]:
        """The change takes the place of the later score."""
        return (self.label, *self.measures[1:])

    @property
    def outcome_columns(self) -> list[str]:
        """The later score, then the baseline."""
        return [self.after, self.before]

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return the change, the baseline and the auxiliaries."""
        battery = super().battery(dataset)
        battery[:, CHANGE] -= battery[:, BEFORE]
        return battery

    def baselines(self, people: Dataset) -> np.ndarray:
        """Return the score before, which new people may lack if the model does not use it."""
        if self.before not in people.table:
            return np.full(len(people.table), np.nan)
        return people.scores([self.before])[:, 0]

    def baselines_in(self, battery: np.ndarray) -> np.ndarray:
        """Return the score before."""
        return battery[..., BEFORE]

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldOutcome]:
        """Fill and standardise the training people's change."""
        prepared = []
        for raw in super().prepare(train, test, imputers, expected):
            known = raw.train[~np.isnan(raw.train)]
            offset, scale = (known.mean(), known.std(ddof=1) or 1.0) if len(known) > 1 else (0, 1)
            filled, measured = (np.array([raw.train, train[:, CHANGE]]) - offset) / scale
            scores = np.column_stack([measured, train[:, BEFORE:]])
            prepared.append(replace(raw, train=filled, scores=scores, offset=offset, scale=scale))
        return prepared

    def score_further(
        self, found: Metrics, pair: Sequence[np.ndarray], battery: np.ndarray, total: Total
    ) -> Metrics:
        """Add the metrics of Dvornek et al., of which RAE and MAPE are those of the later score."""
        change, predicted = pair
        before, scored = battery[..., BEFORE] + 0 * change, ~np.isnan(change)
        spread_after = mean_of(np.abs(centred(before + change, scored)), scored, total)
        shares = _percentage_errors(change, predicted, before)
        rest_of_change, rest_of_predicted = _beyond_curve(before, change, predicted)
        with np.errstate(divide="ignore", invalid="ignore"):
            further = {
                BEYOND_BASELINE: accuracy(rest_of_change, rest_of_predicted, total)["r"],
                "mse_normalised": (1 - found["r2"]) * (1 - 1 / total(1.0 * scored)),
                "rae": found["mae"] / spread_after,
                "mape": mean_of(shares, scored, total),
            }
        return finite(further)

    def error_table(
        self, observed: np.ndarray, predicted: np.ndarray, battery: np.ndarray
    ) -> dict[str, tuple[str, np.ndarray | None]]:
        """Normalise the MSE, and add RAE and MAPE."""
        return {
            "mse": ("mse_normalised", (observed - predicted) ** 2 / observed[0].var(ddof=1)),
            "r": ("r", None),
            "rae": ("rae", None),
            "mape": ("mape", _percentage_errors(observed, predicted, battery[:, BEFORE])),
        }

    def columns_in(self, keys: Keys) -> list[str | None]:
        """A new person may have no later score yet."""
        return [keys["after"] or self.after, keys["before"]]

    def observed(self, people: Dataset) -> np.ndarray:
        """Return the change."""
        return np.asarray(-np.diff(super().observed(people), axis=0))

    def new_battery(self, people: Dataset) -> np.ndarray:
        """Return the change and the baseline."""
        return np.column_stack([self.observed(people)[0], people.scores([self.before])])

    def prediction_columns(
        self, people: Dataset, found: Mapping[str, np.ndarray], margins: np.ndarray
    ) -> dict[str, Any]:
        """Give the prediction on the score's own scale too, beside the baseline's."""
        before = self.baselines(people)
        predicted, usual, *_ = found.values()
        limits = self.family.limits(predicted, margins, usual[:, 0])
        changes = {
            "predicted_after": predicted[0],
            "after_low": limits[0],
            "after_high": limits[1],
            "baseline_only_after": found[BASELINE][0],
        }
        later = {name: np.clip(before + change, *self.ends) for name, change in changes.items()}
        return {"before": before, **later}

    def caveats(self) -> list[str]:
        """Tell prognosis from benefit."""
        return [Note("no_control_arm")]


def _percentage_errors(change: np.ndarray, predicted: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Divide errors by the size of the later score; NaN where that is zero."""
    after = np.abs(before + change)
    size = np.where(after > 1e-12 * np.abs(before), after, np.nan)
    return np.asarray(np.abs(change - predicted) / size)


def _beyond_curve(before: np.ndarray, *values: np.ndarray) -> Iterator[np.ndarray]:
    """Remove a curve of the baseline. Change often bends with it, as at the floor of a scale."""
    scored = ~np.isnan(before)
    count = np.maximum(scored.sum(axis=-1, keepdims=True), 1)
    x = np.where(scored, before - np.nansum(before, axis=-1, keepdims=True) / count, 0)
    x = x / np.maximum(np.abs(x).max(axis=-1, keepdims=True), 1e-300)
    n_knots = min(int(count.max()) // PEOPLE_PER_KNOT, MOST_KNOTS)
    places = (count - 1) * np.arange(n_knots) // max(n_knots, 1)
    knots = np.take_along_axis(np.sort(np.where(scored, x, 1)), places, axis=-1)
    bends = np.maximum(x[..., None] - knots[..., None, :], 0) ** 2
    basis = np.concatenate([np.stack([1 + 0 * x, x], axis=-1), bends], axis=-1) * scored[..., None]
    inverse = np.linalg.pinv(basis, 1e-9)
    for value in values:
        known = np.where(scored, value, 0)
        rest = known - (basis @ (inverse @ known[..., None]))[..., 0]
        # What remains of a value that the baseline decides is rounding error.
        varies = np.abs(rest).max(axis=-1) > 1e-9 * np.abs(known).max(axis=-1)
        yield np.where(scored, rest * varies[..., None], np.nan)
