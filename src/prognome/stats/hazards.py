"""Cox's regression, with Efron's allowance for ties, and Kaplan and Meier's curve.

Times are signed as in ``concordance.py``. Arrays end in people, and NaN marks one who is not used.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from prognome.compiled import summing_kernel
from prognome.stats.calibration import LONGEST_STEP
from prognome.stats.concordance import in_order, rows_of

# Keeps a log hazard, however wild a model, from overflowing.
_FURTHEST = 30.0


class Hazards(NamedTuple):
    """What some log hazards imply, once the baseline is fitted to the same people.

    Attributes
    ----------
    expected : ndarray
        Each person's expected number of events, up to their own time.
    at_risk : ndarray
        For a person with an event, the summed hazards of those still at risk then; otherwise 1.
    information : ndarray
        That of the slopes of a design, if one was given.
    """

    expected: np.ndarray
    at_risk: np.ndarray
    information: np.ndarray


class RiskSets:
    """Rows of times, sorted once for all the fits to them."""

    def __init__(self, times: np.ndarray) -> None:
        self.times, self.events = times, 1.0 * (times > 0)
        self._sorted = in_order(times)

    def hazards(self, risks: np.ndarray | float = 0.0, design: np.ndarray | None = None) -> Hazards:
        """Fit the baseline under some log hazards. A design ends in people by terms."""
        shape = np.broadcast_shapes(self.times.shape, np.shape(risks))
        weights = np.exp(np.clip(np.broadcast_to(risks, shape), -_FURTHEST, _FURTHEST))
        design = np.empty((shape[-1], 0)) if design is None else design
        designs = np.ascontiguousarray(design).reshape(
            max(design[..., :1, :1].size, 1), *design.shape[-2:]
        )
        places = rows_of(self.times, shape), rows_of(np.empty(design.shape[:-1]), shape)
        found = _efron(*self._sorted, *places, weights.reshape(-1, shape[-1]), designs)
        return Hazards(*(each.reshape(*shape[:-1], *each.shape[1:]) for each in found))

    def regress(self, design: np.ndarray, prior: float, sd: float) -> np.ndarray:
        """Fit slopes by Newton's method, each under a normal prior."""
        shape = np.broadcast_shapes(self.times.shape[:-1], design.shape[:-2])
        slopes, precision = np.zeros((*shape, design.shape[-1])), np.eye(design.shape[-1]) / sd**2
        for _ in range(50 * bool(slopes.size)):
            found = self.hazards((design @ slopes[..., None])[..., 0], design)
            pull = ((self.events - found.expected)[..., None, :] @ design)[..., 0, :]
            pull += (prior - slopes) / sd**2
            step = np.linalg.solve(found.information + precision, pull[..., None])[..., 0]
            # No step changes anyone's log hazard by much, which would overshoot.
            longest = np.abs(design @ step[..., None]).max(axis=-2)
            slopes += step / np.maximum(longest / LONGEST_STEP, 1)
            if not (longest > 1e-4).any():  # what is left is about its square
                break
        return slopes

    def gains(self, risks: np.ndarray) -> np.ndarray:
        """Return each person's part in how far some log hazards raise the partial likelihood."""
        risks = np.clip(risks, -_FURTHEST, _FURTHEST)
        ours, flat = self.hazards(risks), self.hazards()
        own = np.where(self.events, risks - np.log(ours.at_risk / flat.at_risk), 0)
        # These sum to zero, and are what a person costs the others by being at risk.
        return np.asarray(own - ours.expected + flat.expected)


@summing_kernel
def _efron(
    times: np.ndarray,
    by_time: np.ndarray,
    which: np.ndarray,
    which_design: np.ndarray,
    weights: np.ndarray,
    designs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (rows, n), p = weights.shape, designs.shape[2]
    expected, at_risk, information = np.zeros((rows, n)), np.ones((rows, n)), np.zeros((rows, p, p))
    steps, sums, tied, mean = np.empty(n), np.empty(p), np.empty(p), np.empty(p)
    for row in range(rows):
        time, order, weight = times[which[row]], by_time[which[row]], weights[row]
        x, info, count = designs[which_design[row]], information[row], n - np.isnan(time).sum()
        steps[:], sums[:], tied[:], total, of_tied, end = 0.0, 0.0, 0.0, 0.0, 0.0, count
        for start in range(count - 1, -1, -1):
            person = order[start]
            of_tied += weight[person]
            for a in range(p):
                tied[a] += weight[person] * x[person, a]
            if start and time[order[start - 1]] == time[person]:
                continue
            # Tied events leave the risk set gradually, since their order is not known.
            own, logs = 0.0, 0.0
            for k in range(end - start if time[person] > 0 else 0):
                left = 1 - k / (end - start)
                size = total + left * of_tied
                steps[end - 1], own, logs = (
                    steps[end - 1] + 1 / size,
                    own + left / size,
                    logs + np.log(size),
                )
                for a in range(p):
                    mean[a] = (sums[a] + left * tied[a]) / size
                _add_square(info, mean, -1.0)
            for place in range(start, end if time[person] > 0 else start):
                expected[row, order[place]] = own
                at_risk[row, order[place]] = np.exp(logs / (end - start))
            for a in range(p):
                sums[a], tied[a] = sums[a] + tied[a], 0.0
            total, of_tied, end = total + of_tied, 0.0, start
        baseline = 0.0
        for place in range(count):
            person = order[place]
            expected[row, person] = (expected[row, person] + baseline) * weight[person]
            baseline += steps[place]
            _add_square(info, x[person], expected[row, person])
    return expected, at_risk, information


@summing_kernel
def _add_square(matrix: np.ndarray, vector: np.ndarray, factor: float) -> None:
    for a in range(len(vector)):
        scaled = factor * vector[a]
        for b in range(len(vector)):
            matrix[a, b] += scaled * vector[b]


def until(times: np.ndarray, horizon: float) -> np.ndarray:
    """Censor at the horizon everyone who was followed beyond it."""
    return np.where(np.abs(times) > horizon, -horizon, times)


def kaplan_meier(times: np.ndarray) -> pd.DataFrame:
    """Return, from time zero and after each time, the share with the event and its 95% limits."""
    data = stats.CensoredData.right_censored(np.abs(times), times < 0)
    curve = stats.ecdf(data).cdf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # at shares of 0 and 1
        low, high = curve.confidence_interval(method="log-log")
    at_risk = len(times) - np.searchsorted(np.sort(np.abs(times)), curve.quantiles)
    columns = curve.quantiles, at_risk, curve.probabilities, low.probabilities, high.probabilities
    table = np.vstack([[0, len(times), 0, np.nan, np.nan], np.transpose(columns)])
    return pd.DataFrame(table, columns=["time", "at_risk", "share", "low", "high"])


def censoring_weights(times: np.ndarray, horizon: float) -> np.ndarray:
    """Weigh those whose state at the horizon is known, to stand for all (Graf et al. 1999)."""
    rows, order = in_order(until(times, horizon))
    ordered = np.take_along_axis(rows, order, axis=1)
    left = (~np.isnan(ordered))[:, ::-1].cumsum(axis=1)[:, ::-1]
    is_lost = (ordered < 0) & (ordered > -horizon)
    # Whoever is lost hands their weight on, in equal parts, to those who are still followed.
    factors = np.where(is_lost, left / np.maximum(left - 1, 1), 1).cumprod(axis=1)
    weights = np.empty_like(rows)
    np.put_along_axis(weights, order, np.where(is_lost | np.isnan(ordered), 0, factors), axis=1)
    return weights.reshape(times.shape)
