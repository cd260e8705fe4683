"""Classic connectome-based predictive modelling (Finn et al. 2015; Shen et al. 2017)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length

from prognome.data.algebra import orthonormal
from prognome.errors import InputError
from prognome.models.base import Shape
from prognome.models.linear import edge_selection
from prognome.models.linear.rank_selection import rank_correlations
from prognome.models.linear.weights import LinearRegressor
from prognome.parameters import require
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet

NETWORKS = ("both", "positive", "negative")
USUAL_THRESHOLD = 0.01


def network_sums(training: TrainingSet, signs: np.ndarray) -> np.ndarray:
    """Return the training people's positive and negative strengths, shaped (n_people, 2)."""
    return np.column_stack([training.weigh(signs == sign, training.rows) for sign in (1, -1)])


class SummedEdges(LinearRegressor):
    """A line on the sums of a positive and a negative network, however they were chosen."""

    signs_: np.ndarray

    def selections(self) -> dict[str, np.ndarray]:
        """Return the edges of the networks, together and apart."""
        signs = {"positive": 1, "negative": -1}
        apart = {name: np.flatnonzero(self.signs_ == sign) for name, sign in signs.items()}
        return apart | {"selected": np.flatnonzero(self.signs_)}

    def _slopes(self, sums: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.lstsq(sums, y)[0])

    def _fit_line(self, y: np.ndarray, signs: np.ndarray, sums: np.ndarray) -> None:
        self.signs_, edges = signs, np.flatnonzero(signs != 0)
        means = sums.mean(axis=0)
        slopes = self._slopes(sums - means, y - y.mean())
        self.coef_ = np.zeros(len(signs))
        self.coef_[edges] = np.where(signs[edges] > 0, *slopes)
        self.intercept_ = float(y.mean() - means @ slopes)
        if not len(edges):
            self.notes_.append(edge_selection.NONE_PASSED)


class CPM(SummedEdges):
    """Sum the edges that rise with the outcome, and those that fall, and fit a line to both.

    Parameters
    ----------
    threshold : float, optional
        Keep edges whose two-sided p-value is at most this, by default .01. If none passes, the mean
        is predicted.
    sparsity : float, optional
        In place of a threshold, keep this share of all edges: those with the strongest
        correlations of either sign or, for one network, of its sign.
    network : {"both", "positive", "negative"}, default="both"
        With both, each sum gets its own slope.
    correlation : {"pearson", "spearman", "partial"}, default="pearson"
        Given a study's confounds, or covariates, each is taken between what those leave
        unexplained. "partial" is Pearson's, and insists on them.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    signs_ : ndarray of shape (n_features,)
        1 or -1 for the edges of each network, and otherwise 0.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> CPM(0.001).fit(X, X[:, 0] - X[:, 1]).signs_[:3].tolist()
    [1, -1, 0]
    """

    def __init__(
        self,
        threshold: float | None = None,
        *,
        sparsity: float | None = None,
        network: str = "both",
        correlation: str = "pearson",
    ) -> None:
        self.threshold = threshold
        self.sparsity = sparsity
        self.network = network
        self.correlation = correlation

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        """A fit costs far less than the pass over the features, or ranking, that a batch shares."""
        return 256 if self.correlation == "spearman" else 128

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_people, n_features)
        y : array-like of shape (n_people,)
        groups : ignored
        covariates : array-like of shape (n_people, n_covariates), optional
            Held constant while edges are selected. As in the original, the line ignores them.
        """
        self.check_covariates(covariates is not None)
        if covariates is None:
            return super().fit(X, y, groups)
        training, target = self._read(X, y, groups)
        self._refuse_gaps(training)
        check_consistent_length(target, covariates)
        terms = check_array(np.reshape(covariates, (len(target), -1)), dtype=float)
        adjusted = TrainingSet(Cohort(training.features, orthonormal(terms)))
        self._learn(training, target, self._share(adjusted, adjusted.residuals(target[:, None]))[0])
        return self

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        edge_selection.check_rule(self)
        require(self, "network", self.network in NETWORKS, '"both", "positive" or "negative"')
        kinds = ("pearson", "spearman", "partial")
        require(
            self, "correlation", self.correlation in kinds, '"pearson", "spearman" or "partial"'
        )

    def check_covariates(self, has_any: bool) -> None:
        """Raise InputError if a partial correlation would have nothing to hold constant."""
        if self.correlation == "partial" and not has_any:
            raise InputError('correlation = "partial" needs confounds to hold constant.')

    def describe(self, *, adjusted: bool) -> str:
        """Name the networks and how their edges were selected."""
        correlation = "Spearman" if self.correlation == "spearman" else "Pearson"
        sign = "" if self.network == "both" else f"{self.network} "
        related = (
            f"{sign}{'partial ' if adjusted else ''}{correlation} correlation with the outcome"
        )
        chosen = f"features with a {related} at p ≤ {self.threshold or USUAL_THRESHOLD:g}"
        if self.sparsity:
            chosen = f"{100 * self.sparsity:g}% of features with the strongest {related}"
        sums = "that sum" if sign else "the two sums"
        return (
            f"a connectome-based predictive model (Shen et al., 2017): the {chosen} were summed"
            f"{'' if sign else ' separately for each sign'}, and the outcome was regressed on "
            f"{sums}"
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for one pass over the features, and for the ranking that a batch shares."""
        each = 2e-10 + (1.2e-8 / shape.n_targets if self.correlation == "spearman" else 0)
        ordering = 1e-8 * shape.n_features if self.sparsity else 0
        return {repr(self): 0.001 + each * shape.n_people * shape.n_features + ordering}

    def choices(self) -> dict[str, float]:
        """Return the threshold, or the share of edges."""
        if self.sparsity:
            return {"sparsity": float(self.sparsity)}
        return {"threshold": float(self.threshold or USUAL_THRESHOLD)}

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[np.ndarray]:
        correlate = (
            rank_correlations if self.correlation == "spearman" else edge_selection.correlations
        )
        if self.sparsity:
            (whole,) = edge_selection.gathered(correlate(training, Y), training.n_features)
            return [self._strongest(r, self.sparsity) for r in whole]
        bar = edge_selection.critical_r(
            self.threshold or USUAL_THRESHOLD, training.n_people - 2 - training.covariates.shape[1]
        )
        signs = np.zeros((Y.shape[1], training.n_features), np.int8)
        for columns, (r,) in correlate(training, Y):
            part = signs[:, columns[0] : columns[-1] + 1]
            if self.network != "negative":
                part += r > bar
            if self.network != "positive":
                part -= r < -bar
        return list(signs)

    def _strongest(self, r: np.ndarray, share: float) -> np.ndarray:
        sizes = np.abs(r) if self.network == "both" else r if self.network == "positive" else -r
        return np.where(edge_selection.strongest(sizes, share), np.sign(r), 0).astype(np.int8)

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: np.ndarray) -> None:
        self._fit_line(y, shared, network_sums(training, shared))
