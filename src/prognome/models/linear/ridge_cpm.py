"""Ridge connectome-based predictive modelling (Liang and Scheinost 2020, section 2.1)."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from prognome.data.features import Layout
from prognome.data.partition import deal
from prognome.errors import counted, joined
from prognome.models.base import Shape
from prognome.models.linear import edge_selection, nested_recipe, paper_recipe
from prognome.models.linear.dual_ridge import Split
from prognome.models.linear.weights import LinearRegressor
from prognome.parameters import is_count, is_positive, require, require_seed
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import RandomState, as_seed, stream

TUNED_THRESHOLDS = (0.001, 0.01, 0.05, 1.0)
PAPER_THRESHOLD = 0.01
INNER_FOLDS = {"nested": 5, "paper": 10}


class _Shared(NamedTuple):
    tiers: np.ndarray
    splits: list[Split]
    is_common: np.ndarray
    common: Callable[[], paper_recipe.Standardised]


class RidgeCPM(LinearRegressor):
    """Ridge regression on the edges that correlate with the outcome.

    Parameters
    ----------
    threshold : float, optional
        Keep edges whose two-sided Pearson p-value is at most this; 1.0 keeps all. By default it is
        tuned among .001, .01, .05 and 1.0, or is .01 with ``recipe="paper"``. If no edge passes,
        the training mean is predicted.
    sparsity : float, optional
        In place of a threshold, keep this share of all edges: those that correlate most strongly.
    recipe : {"nested", "paper"}, default="nested"
        "nested" tunes in inner folds that each select edges, and leaves edges in their own units.
        Only a table in mixed units is standardised.
        "paper" follows Liang and Scheinost: it selects once, standardises the edges, and takes
        glmnet's one-standard-error penalty.
    alphas : sequence of float, optional
        With "paper", penalties to choose from by leave-one-out error, as in scikit-learn's
        ``RidgeCV``. With groups, the inner folds choose.
    cv : int or scikit-learn splitter, optional
        The inner folds: by default 5, or 10 with "paper".
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        In the features' own units; zero for edges that were not selected.
    intercept_ : float
    support_ : ndarray of bool, shape (n_features,)
    threshold_ : float
        NaN if edges were selected by sparsity.
    alpha_ : float
        The penalty, as in scikit-learn's ``Ridge``; on standardised edges with "paper".
    block_weights_ : ndarray of shape (n_blocks,)
        The weight of each set of features in the same units (a block): all functional connectomes
        are one set, and each other task is another. The nested recipe tunes a ridge for each, and
        weighs them by their predictions in the inner folds. The threshold and penalty above are
        then those of the set that counts most.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 300))
    >>> y = X[:, :3].sum(axis=1)
    >>> RidgeCPM().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9
    True
    """

    finds_gaps = True

    def __init__(
        self,
        threshold: float | None = None,
        *,
        sparsity: float | None = None,
        recipe: str = "nested",
        alphas: Sequence[float] | None = None,
        cv: Any = None,
        random_state: RandomState = 0,
    ) -> None:
        self.threshold = threshold
        self.sparsity = sparsity
        self.recipe = recipe
        self.alphas = alphas
        self.cv = cv
        self.random_state = random_state

    @property
    def gives_held_out(self) -> bool:  # type: ignore[override]
        """The nested recipe predicts every training person in its inner folds."""
        return self.recipe == "nested"

    @property
    def needs_one_unit(self) -> bool:  # type: ignore[override]
        """The paper's recipe standardises in any case."""
        return self.recipe == "nested"

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        edge_selection.check_rule(self)
        require(self, "recipe", self.recipe in tuple(INNER_FOLDS), '"nested" or "paper"')
        if self.alphas is not None:
            is_grid = (
                np.ndim(self.alphas) == 1
                and len(self.alphas) > 0
                and all(map(is_positive, self.alphas))
            )
            require(self, "alphas", is_grid, "a list of numbers above 0")
            require(self, "recipe", self.recipe == "paper", '"paper" when there are alphas')
        is_splitter = hasattr(self.cv, "get_n_splits")
        require(self, "cv", self.cv is None or is_count(self.cv, 2) or is_splitter, "2 or more")
        require_seed(self)

    def selections(self) -> dict[str, np.ndarray]:
        """Return the selected edges."""
        return {"selected": np.flatnonzero(self.support_)}

    def choices(self) -> dict[str, float]:
        """Return the threshold or the share of edges, and the penalty."""
        rule = {"sparsity": self.sparsity} if self.sparsity else {"threshold": self.threshold_}
        return {name: float(value) for name, value in rule.items()} | {"penalty": self.alpha_}

    def describe(self, *, adjusted: bool) -> str:
        """Say how the edges and the penalty were chosen."""
        count = INNER_FOLDS[self.recipe] if self.cv is None else self.cv
        inner = f"{f'{count}-fold ' if isinstance(count, int) else ''}cross-validation"
        inner += " within the training set"
        if self.recipe == "paper":
            penalty = f"by the one-standard-error rule in {inner}"
            if self.alphas is not None:
                given = counted(len(self.alphas), "given value")
                penalty = f"from {given} by cross-validation within the training set"
            return (
                f"a ridge regression on {self.selection}; these were standardised, and the penalty "
                f"was chosen {penalty} (Gao et al., 2019; Liang and Scheinost, 2020)"
            )
        thresholds, tuned = self._thresholds(), "the penalty"
        if len(thresholds) > 1:
            below = joined((f"{each:g}" for each in thresholds if each < 1), " or ")
            tuned = f"the selection threshold (p ≤ {below}, or no selection) and the penalty"
        again = "" if thresholds == (1,) else ", which repeated the selection in each of its folds"
        return (
            f"a ridge regression on {self.selection} (adapted from Gao et al., 2019), with {tuned} "
            f"chosen by {inner}{again}"
        )

    def describe_further(self, layout: Layout) -> list[str]:
        """Say how tasks in different units were combined."""
        if self.recipe == "paper" or len(layout.distinct_feature_sets) < 2:
            return super().describe_further(layout)
        return [
            *super().describe_further(layout),
            f"That model fitted {layout.separate_fits}, and weighted them by their cross-validated "
            "predictions.",
        ]

    @property
    def selection(self) -> str:
        """The features that it keeps, for a sentence."""
        if (thresholds := self._thresholds()) == (1,):
            return "all features"
        if self.sparsity:
            return f"the {100 * self.sparsity:g}% of features that correlated most with the outcome"
        at = f" at p ≤ {thresholds[0]:g}" if len(thresholds) == 1 else ""
        return f"the features that correlated with the outcome{at}"

    def seconds(self, shape: Shape) -> dict[str, float]:
        """On permuted scores, each inner fold's Gram matrices take in a twentieth of the edges."""
        products = 5e-12 * shape.n_people**2 * shape.n_features
        products += 6e-8 * shape.n_features if self.sparsity else 0
        return {name: seconds + products for name, seconds in super().seconds(shape).items()}

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Selection by sparsity holds every inner fold's correlations at once."""
        held = {"correlations": (0.0, 36.0 * shape.n_targets * shape.n_features)}
        return super().memory(shape) | (held if self.sparsity else {})

    def _thresholds(self) -> tuple[float, ...]:
        """Return the tiers of selection. The recipes ask only whether one is 1, for all edges."""
        if given := self.threshold or self.sparsity:
            return (float(given),)
        return (PAPER_THRESHOLD,) if self.recipe == "paper" else TUNED_THRESHOLDS

    def _splits(self, training: TrainingSet) -> list[Split]:
        if self.cv is None or is_count(self.cv):
            generator = stream(as_seed(self.random_state), "inner folds")
            folds = deal(training.groups, self.cv or INNER_FOLDS[self.recipe], generator)
            parts = [
                (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
                for fold in range(folds.max() + 1)
            ]
        else:
            takes_groups = "groups" in check_cv(self.cv).get_metadata_routing().split.requests
            groups = training.groups if takes_groups else None
            parts = list(self.cv.split(training.rows, groups=groups))
        return [Split.of(train, test, training.covariates) for train, test in parts if len(train)]

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[Any]:
        splits = self._splits(training)
        selecting = splits if self.recipe == "nested" else []
        if self.sparsity:
            tiers = edge_selection.sparse_tiers(training, Y, self.sparsity, selecting)
        else:
            tiers = edge_selection.tiers(training, Y, self._thresholds(), selecting)
        # Targets that differ only in their imputed values select mostly the same edges.
        is_common = (tiers[:, 0] == 0).all(axis=0)
        common = cache(lambda: paper_recipe.Standardised(training, np.flatnonzero(is_common)))
        return [_Shared(each, splits, is_common, common) for each in tiers]

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: _Shared) -> None:
        tiers, splits, thresholds = shared.tiers, shared.splits, self._thresholds()
        if self.recipe == "paper":
            passes = tiers[0] == 0
            chosen = paper_recipe.Standardised(
                training, np.flatnonzero(passes & ~shared.is_common), shared.common()
            )
            alphas = None if self.alphas is None else np.array(self.alphas, dtype=float)
            ridge = paper_recipe.fit_paper(
                training, y, thresholds[0], np.flatnonzero(passes), chosen, splits, alphas
            )
        else:
            ridge = nested_recipe.fit_nested(training, y, thresholds, tiers, splits)
        self.coef_, self.intercept_ = ridge.weights, float(ridge.intercept)
        self.threshold_ = np.nan if self.sparsity else ridge.threshold
        self.alpha_ = float(ridge.penalty)
        self.block_weights_ = np.array(ridge.shares)
        self.held_out_ = np.zeros(len(y)) if ridge.held_out is None else ridge.held_out
        self.support_ = np.zeros(training.n_features, dtype=bool)
        self.support_[ridge.edges] = True
        if not len(ridge.edges):
            self.notes_.append(edge_selection.NONE_PASSED)
