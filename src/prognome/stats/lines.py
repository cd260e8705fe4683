"""Fit the line that moves a model's predictions to a new clinic, and the margins around it."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats
from scipy.special import expit, logit

from prognome.stats.conformal import LEVELS

# With fewer people or groups, even the size of the errors is too uncertain to judge a slope by.
MIN_FOR_SLOPE = 10
# The slope has a normal prior around 1, so that it moves only as far as the people support.
SLOPE_SD = 0.5
# A model that points the wrong way is made not quite flat, so that it still ranks people.
LEAST_SLOPE = 0.05
_MOST_LOG_ODDS = 20
_SHARES = np.array(LEVELS) / 100


@dataclass(frozen=True)
class Line:
    """A prediction at ``centre`` moves by ``offset``; distances from it are times ``slope``."""

    centre: float
    offset: float
    slope: float
    on_log_odds: bool = False

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        """Return the recalibrated predictions."""
        values = _log_odds(predicted) if self.on_log_odds else predicted
        moved = self.centre + self.offset + self.slope * (values - self.centre)
        return np.asarray(expit(moved) if self.on_log_odds else moved)

    @property
    def inverse(self) -> "Line":
        """The line that undoes this one."""
        return Line(self.centre + self.offset, -self.offset, 1 / self.slope, self.on_log_odds)


def fit_numbers(
    predicted: np.ndarray, observed: np.ndarray, groups: np.ndarray, *, has_slope: bool
) -> tuple[Line, np.ndarray]:
    """Return the line, and a row with the half-width of its interval at each level.

    The intervals are Student's, from the spread of the local errors. Ranks would need 9 people for
    90%, and would store those people's errors.
    """
    count, x, errors = _effective(groups), predicted - predicted.mean(), observed - predicted
    rest, slope, n_terms = errors - errors.mean(), 1.0, 1.0
    if has_slope and np.ptp(predicted):
        noise = np.mean((rest - x * (x @ rest) / (x @ x)) ** 2) * count / max(count - 2, 1)
        weight = x @ x + noise / SLOPE_SD**2 * len(x) / count
        slope, n_terms = max(1 + x @ rest / weight, LEAST_SLOPE), 1 + x @ x / weight
    freedom = max(count - n_terms, 1)
    variance = np.mean((rest - (slope - 1) * x) ** 2) * (count + n_terms) / freedom
    margins = stats.t.ppf((1 + _SHARES) / 2, freedom) * np.sqrt(variance)
    return Line(float(predicted.mean()), float(errors.mean()), float(slope)), margins[None]


def fit_classes(
    predicted: np.ndarray, observed: np.ndarray, groups: np.ndarray, *, has_slope: bool
) -> tuple[Line, np.ndarray]:
    """Return the line on the log odds, and a row of margins for each class."""
    odds = _log_odds(predicted)
    centre, share = float(odds.mean()), _effective(groups) / len(odds)

    def loss(parameters: np.ndarray) -> tuple[float, list[float]]:
        offset, slope = parameters
        moved = centre + offset + slope * (odds - centre)
        errors, bend = share * (expit(moved) - observed), (slope - 1) / SLOPE_SD
        value = share * np.sum(np.logaddexp(0, moved) - observed * moved) + bend**2 / 2
        return value, [errors.sum(), errors @ (odds - centre) + bend / SLOPE_SD]

    bounds = [(-_MOST_LOG_ODDS, _MOST_LOG_ODDS), (LEAST_SLOPE, None) if has_slope else (1, 1)]
    offset, slope = optimize.minimize(loss, [0, 1], jac=True, bounds=bounds, tol=1e-12).x
    line = Line(centre, float(offset), float(slope), on_log_odds=True)
    moved = _log_odds(line.apply(predicted))
    margins = [
        expit(_upper_bounds(sign * moved[observed == code], groups[observed == code]))
        for code, sign in ((0, 1), (1, -1))
    ]
    return line, np.array(margins)


def _upper_bounds(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return what one more value stays below, at each level; NaN if these cannot tell."""
    if len(values) < 2 or (count := _effective(groups)) < 2 or not np.ptp(values):
        return np.full(len(LEVELS), np.nan)
    spread = values.std() * np.sqrt((count + 1) / (count - 1))
    return np.asarray(values.mean() + stats.t.ppf(_SHARES, count - 1) * spread)


def _effective(groups: np.ndarray) -> float:
    """Count the people as Kish does, as if the members of a group were copies of each other."""
    return float(len(groups) ** 2 / np.square(np.bincount(groups)).sum())


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(logit(np.clip(probabilities, 1e-12, 1 - 1e-12)))


@dataclass(frozen=True)
class Recalibration:
    """What was done to a model at a new clinic.

    Attributes
    ----------
    n_people, n_groups : int
        The local people who had the outcome.
    lines : dict of Line
        For the model and for each reference model, so that later comparisons stay fair.
    """

    n_people: int
    n_groups: int
    lines: dict[str, Line]

    @property
    def has_slope(self) -> bool:
        """Whether there were enough people to change more than the level."""
        return self.n_groups >= MIN_FOR_SLOPE
