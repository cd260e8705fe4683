"""A stacked ridge that learns from a whole battery of scores, gaps and all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length

from prognome.errors import InputError
from prognome.models.base import Shape
from prognome.models.linear.stack_members import Targets
from prognome.models.linear.stacked_ridge import Stack, StackedRidge
from prognome.models.stacking import shares
from prognome.prepare.training_set import TrainingSet

MIN_OBSERVED = 3
# Scores that correlate with the target usually share its brain signal too.
PRIOR_SHARE = 0.8
# If no score correlates with the target this well, none counts as much as the target itself.
FULL_WEIGHT_CORRELATION = 0.3


class BatteryRidge(StackedRidge):
    """Predict one score from the brain alone, having also learned from the other scores.

    Two :class:`StackedRidge` models are blended. One learns the outcome, from those who have it.
    The other learns a composite of all observed scores, from everyone; it is less noisy, but
    misleads if the other scores have other causes. Held-out predictions of the observed outcome
    set the blend.

    Parameters
    ----------
    threshold, edges, random_state
        As in :class:`StackedRidge`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    loadings_ : ndarray of shape (1 + n_auxiliary,)
        Each standardised score's weight in the composite; the outcome's is 1.
    share_ : float
        The composite model's part in the blend.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 50))
    >>> scores = X[:, :1] + rng.normal(size=(80, 5))
    >>> scores[:30, 0] = np.nan
    >>> int(BatteryRidge().fit(X, scores[:, 0], auxiliary=scores[:, 1:]).coef_.argmax())
    0
    """

    learns_from_battery = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        auxiliary: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_people, n_features)
        y : array-like of shape (n_people,)
            May have NaN if there are auxiliary scores.
        groups : array-like of shape (n_people,), optional
        auxiliary : array-like of shape (n_people, n_scores), optional
            Other scores, with NaN where missing. Without any, this is :class:`StackedRidge`.
        """
        if auxiliary is None:
            return super().fit(X, y, groups)
        check_consistent_length(X, y, auxiliary)
        battery = check_array(
            np.column_stack([y, auxiliary]), dtype=float, ensure_all_finite="allow-nan"
        )
        if np.isfinite(battery[:, 0]).sum() < MIN_OBSERVED:
            raise InputError(f"At least {MIN_OBSERVED} people must have the outcome.")
        training, target = self._read(X, np.nan_to_num(battery[:, 0]), groups)
        self._refuse_gaps(training)
        self._learn(training, target, self._parts(training, target[:, None], [battery])[0])
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the people who have the outcome."""
        known = ~np.isnan(truth := np.ravel(y).astype(float))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(truth[known], self.predict(X)[known], sample_weight=weights))

    def describe(self, *, adjusted: bool) -> str:
        """Name both models of the blend."""
        return (
            "a weighted average of two stacked ridge regressions, one of the outcome and one of a "
            "composite of each training participant's observed scores, with the weight chosen by "
            "cross-validation within the training set"
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for two stacks."""
        return {name: 2 * seconds + 1e-3 for name, seconds in super().seconds(shape).items()}

    def _solve(
        self,
        training: TrainingSet,
        Y: np.ndarray,
        batteries: Sequence[np.ndarray],
        others: np.ndarray,
    ) -> tuple[Stack, np.ndarray]:
        """Learn from batteries that have the target, their first column, in the same people.

        Those alone set the intercept. The others may be of another kind: adults among children.
        """
        known = ~np.isnan(batteries[0][:, 0])
        adjusted = [_without_confounds(battery, training.covariates) for battery in batteries]
        observed = Targets(
            training, known, np.transpose([each[known, 0] for each in adjusted]), others
        )
        composites, loadings = zip(*map(composite, adjusted), strict=True)
        direct, share = self._stack(observed), np.zeros(len(batteries))
        if len(loadings[0]) > 1:
            scaled = np.transpose(composites) * observed.Y.std(axis=0)
            whole = self._stack(Targets(training, known | True, scaled, others))
            lead = whole.held_out[known] - direct.held_out
            errors = observed.unexplained - direct.held_out
            (share,) = shares((lead - lead.mean(axis=0))[None], errors, PRIOR_SHARE)
            parts = np.vstack([direct.shares * (1 - share), whole.shares * share])
            direct = Stack([*direct.members, *whole.members], parts, direct.held_out + share * lead)
        return replace(direct, about={"loadings_": loadings, "share_": share}), known


def composite(battery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's expected common factor, in SDs of the first score, and the loadings.

    A score loads by its correlation with the first, less what chance would give. People with fewer
    scores are drawn toward the mean.
    """
    observed = ~np.isnan(battery)
    centred = np.where(
        observed, battery - np.nansum(battery, axis=0) / np.maximum(observed.sum(axis=0), 1), 0
    )
    spread = np.sqrt(np.square(centred).sum(axis=0) / np.maximum(observed.sum(axis=0), 1))
    varies = spread > 1e-12 * np.abs(np.nan_to_num(battery)).max(axis=0)
    z = centred / np.where(varies, spread, np.inf)
    pairs = np.maximum(observed[observed[:, 0]].sum(axis=0), 1)
    r = np.clip(z[:, 0] @ z / pairs, -0.99, 0.99)
    r = np.sign(r) * np.sqrt(np.maximum(r**2 - 2 / pairs, 0))
    shared = max(np.abs(r[1:]).max(initial=0), FULL_WEIGHT_CORRELATION)
    loadings = np.concatenate([[1], r[1:] / shared])
    noise, whole = (1 - shared) / shared, loadings @ loadings
    return z @ loadings / (observed @ loadings**2 + noise) * (1 + noise / whole), loadings


def _without_confounds(battery: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """Centre and adjust each score on the people who have it."""
    design, adjusted = np.column_stack([np.ones(len(battery)), confounds]), battery.copy()
    for scores in adjusted.T:
        if (known := ~np.isnan(scores)).any():
            left = (
                scores[known]
                - design[known] @ np.linalg.lstsq(design[known], scores[known], 1e-7)[0]
            )
            # What remains of a score that is constant, or is a confound, is rounding error.
            scores[known] = left * (np.abs(left).max() > 1e-9 * np.abs(scores[known]).max())
    return adjusted
