"""Ridge CPM that learns from a whole battery of scores, gaps and all."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length

from prognome.errors import InputError
from prognome.models.base import Shape
from prognome.models.linear.ridge_cpm import RidgeCPM
from prognome.models.linear.weights import LinearRegressor, intercept
from prognome.models.stacking import shares
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState

MIN_OBSERVED = 3
# Scores that correlate with the target usually share its brain signal too.
PRIOR_SHARE = 0.8
# If no score correlates with the target this well, none counts as much as the target itself.
FULL_WEIGHT_CORRELATION = 0.3
_TOO_FEW = "too few training people had the target itself, so the mean was predicted"


class _Blend(NamedTuple):
    known: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray
    share: float
    notes: list[str]


class BatteryRidge(LinearRegressor):
    """Predict one score from the brain alone, having learned from its whole battery.

    Two :class:`RidgeCPM` models are blended. One learns the target, from the people who have it.
    The other learns a composite of all observed scores, from everyone; it is less noisy, but
    misleads if the other scores have other causes. Held-out predictions of the observed target
    set the blend.

    Parameters
    ----------
    threshold : float, optional
        As in :class:`RidgeCPM`.
    random_state : int, RandomState or None, default=0
        Deals the inner folds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    loadings_ : ndarray of shape (1 + n_auxiliary,)
        Each standardised score's weight in the composite; the target's is 1.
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

    def __init__(self, threshold: float | None = None, *, random_state: RandomState = 0) -> None:
        self.threshold = threshold
        self.random_state = random_state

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
            Other scores, with NaN for gaps. Without any, this is :class:`RidgeCPM`.
        """
        if auxiliary is None:
            return super().fit(X, y, groups)
        check_consistent_length(X, y, auxiliary)
        battery = check_array(
            np.column_stack([y, auxiliary]), dtype=float, ensure_all_finite="allow-nan"
        )
        if np.isfinite(battery[:, 0]).sum() < MIN_OBSERVED:
            raise InputError(f"At least {MIN_OBSERVED} people must have the target.")
        training, target = self._read(X, np.nan_to_num(battery[:, 0]), groups)
        self._refuse_gaps(training)
        self._learn(training, target, next(self._blends(training, [battery])))
        return self

    def fit_responses(
        self, training: TrainingSet, Y: np.ndarray, batteries: Sequence[np.ndarray]
    ) -> Iterator[Self]:
        """Yield a model per battery, whose first column is the target as it was observed.

        The matching column of ``Y``, where the target was observed, sets only the intercept.
        """
        self.check_parameters()
        return self._learn_each(training, Y, self._blends(training, batteries))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the people who have the target."""
        known = ~np.isnan(truth := np.ravel(y).astype(float))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(truth[known], self.predict(X)[known], sample_weight=weights))

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        self._ridge().check_parameters()

    def selections(self) -> dict[str, np.ndarray]:
        """Return the edges that either model in the blend selected."""
        return {"selected": np.flatnonzero(self.coef_)}

    def describe(self, *, adjusted: bool) -> str:
        """Name both models of the blend."""
        return (
            "a blend of two ridge regressions, one on the target and one on a composite of all of "
            f"a training person's observed scores, each using {self._ridge().selection}, with the "
            "penalties and the blend chosen in inner folds"
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for two ridges."""
        return {repr(self): 2 * sum(self._ridge().seconds(shape).values())}

    def _ridge(self) -> RidgeCPM:
        return RidgeCPM(self.threshold, random_state=self.random_state)

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[_Blend]:
        return list(self._blends(training, list(Y.T[:, :, None])))

    def _blends(self, training: TrainingSet, batteries: Sequence[np.ndarray]) -> Iterator[_Blend]:
        adjusted = [_without_confounds(battery, training.covariates) for battery in batteries]
        # Permuted batteries have their targets in the same people, and so are fitted together.
        for _, run in groupby(adjusted, lambda battery: np.isnan(battery[:, 0]).tobytes()):
            yield from self._alike_blends(training, list(run))

    def _alike_blends(self, training: TrainingSet, batteries: list[np.ndarray]) -> Iterator[_Blend]:
        known = ~np.isnan(batteries[0][:, 0])
        if known.sum() < MIN_OBSERVED + training.covariates.shape[1]:
            nothing = _Blend(
                known | True, np.zeros(training.n_features), np.ones(1), 0.0, [_TOO_FEW]
            )
            yield from [nothing] * len(batteries)
            return
        Y = np.column_stack([battery[known, 0] for battery in batteries])
        composites, loadings = zip(*map(composite, batteries), strict=True)
        directs = self._ridge().fit_each(training.subset(known), Y)
        wholes = self._ridge().fit_each(
            training, training.residuals(np.transpose(composites)) * Y.std(axis=0)
        )
        for y, direct, weights in zip(Y.T, directs, loadings, strict=True):
            if len(weights) == 1:
                yield _Blend(known, direct.coef_, weights, 0.0, direct.notes_)
                continue
            whole = next(wholes)
            lead = whole.held_out_[known] - direct.held_out_
            (share,) = shares(lead[:, None] - lead.mean(), y - direct.held_out_, PRIOR_SHARE)
            notes = [note for note in direct.notes_ if note in whole.notes_]
            yield _Blend(
                known, (1 - share) * direct.coef_ + share * whole.coef_, weights, share, notes
            )

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: _Blend) -> None:
        known, self.coef_, self.loadings_, self.share_, notes = shared
        # People who lack the target may be of another kind, such as adults among children.
        self.intercept_ = intercept(training, self.coef_, y, known)
        self.notes_ += notes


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
