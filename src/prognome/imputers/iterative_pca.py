"""Imputation by regularised iterative PCA (Liang and Scheinost 2020, section 2.2.3)."""

import numpy as np

from prognome.errors import counted
from prognome.imputers import pca_iteration
from prognome.imputers.base import BatteryImputer
from prognome.parameters import (
    is_count,
    is_positive,
    require,
    require_counts,
    require_switches,
)


class IterativePCAImputer(BatteryImputer):
    """Fill in missing values by regularised PCA, as ``imputePCA`` of the R package missMDA does.

    ``fit_transform`` equals missMDA's ``completeObs``. ``transform`` gives each row the point at
    which that iteration would settle under the fitted model; on training rows the two differ by
    the stopping tolerance, about a thousandth of an SD. A constant column is filled with its
    constant and left out of the model.

    Parameters
    ----------
    n_components : int, optional
        By default chosen by generalised cross-validation on standardised scores, up to 5.
        Two columns always get one.
    min_components : int, default=0
        The least that it may choose. With none, missing values get the means.
    scale : bool, default=True
        Whether columns are scaled to unit variance.
    ridge : float, default=1.0
        Multiplies the shrinkage; 0 is missMDA's method "EM".
    tol : float, default=1e-6
        Stop when the error on observed cells changes by less than this share.
    max_iter : int, default=1000
    clip : bool, default=False
        Keep imputed values within each column's observed range.
    round : bool, default=False
        Round imputed values in columns that hold whole numbers.

    Attributes
    ----------
    n_components_ : int
    n_iter_ : int

    Examples
    --------
    >>> scores = np.arange(12.0)[:, None] * [1, 2, 3]
    >>> imputer = IterativePCAImputer(n_components=1).fit(scores)
    >>> imputer.transform([[2.0, np.nan, 6.0]]).round(6).tolist()
    [[2.0, 4.0, 6.0]]
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        min_components: int = 0,
        scale: bool = True,
        ridge: float = 1.0,
        tol: float = 1e-6,
        max_iter: int = 1000,
        clip: bool = False,
        round: bool = False,
    ) -> None:
        self.n_components = n_components
        self.min_components = min_components
        self.scale = scale
        self.ridge = ridge
        self.tol = tol
        self.max_iter = max_iter
        self.clip = clip
        self.round = round

    def check_parameters(self) -> None:
        """Raise InputError if a parameter is out of range."""
        super().check_parameters()
        is_rank = self.n_components is None or is_count(self.n_components, 0)
        require(self, "n_components", is_rank, "a whole number, 0 or more")
        require(self, "min_components", is_count(self.min_components, 0), "0 or more")
        for name in ("ridge", "tol"):
            given = getattr(self, name)
            require(self, name, given == 0 or is_positive(given), "a number, 0 or more")
        require_counts(self, "max_iter")
        require_switches(self, "scale")

    def describe(self) -> str:
        """Say how the scores were scaled and the rank was chosen."""
        rank = "the number of components chosen by generalised cross-validation"
        rank += f", with a minimum of {self.min_components}" if self.min_components else ""
        rank = rank if self.n_components is None else counted(self.n_components, "component")
        return (
            f"{'regularised ' if self.ridge else ''}iterative PCA imputation of the "
            f"{'standardised' if self.scale else 'raw'} scores ({rank}{self._tidying}; Josse and "
            "Husson, 2016)"
        )

    def _learn(self, table: np.ndarray) -> np.ndarray:
        self.varying_ = self.lowest_ < self.highest_
        filled = np.where(np.isnan(table), self.lowest_, table)
        self.n_components_, self.n_iter_ = 0, 1
        if not self.varying_.any():
            return filled
        modelled = table[:, self.varying_]
        self.n_components_ = self._rank(modelled)
        fit = pca_iteration.iterate(
            modelled,
            self.n_components_,
            scale=self.scale,
            ridge=self.ridge,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        self.means_, self.scales_, self.n_iter_ = fit.means, fit.scales, fit.passes
        self.components_, self.shrinkage_ = fit.components, fit.shrinkage
        if not fit.converged and self.tol > 0 and np.isnan(modelled).any():
            self.notes_.append(f"the PCA imputation had not settled after {fit.passes} passes")
        filled[:, self.varying_] = fit.completed
        return filled

    def _rank(self, table: np.ndarray) -> int:
        most = pca_iteration.most_components(table)
        if self.n_components is None:
            if table.shape[1] <= 2:
                return most
            # In raw units the widest column alone would decide.
            return pca_iteration.gcv_rank(table / np.nanstd(table, axis=0), self.min_components)
        if self.n_components > most and np.isnan(table).any():
            self.notes_.append(f"the table allows {most} of the {self.n_components} components")
        return min(self.n_components, most)

    def _fill(self, table: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(table), self.lowest_, table)
        if not self.varying_.any():
            return filled
        z = (table[:, self.varying_] - self.means_) / self.scales_
        useful = self.shrinkage_ > 1e-12
        components, penalties = self.components_[useful], 1 / self.shrinkage_[useful] - 1
        patterns, pattern_of_row = np.unique(np.isnan(z), axis=0, return_inverse=True)
        for number, gaps in enumerate(patterns):
            rows, seen = np.flatnonzero(pattern_of_row == number), components[:, ~gaps]
            system = np.linalg.pinv(seen @ seen.T + np.diag(penalties), 1e-12, hermitian=True)
            weights = components[:, gaps].T @ system @ seen
            # Summed column by column, not by BLAS, so that the batch cannot change a last digit.
            guess = np.zeros((len(rows), gaps.sum()))
            for values, weight in zip(z[rows][:, ~gaps].T, weights.T, strict=True):
                guess += values[:, None] * weight
            z[np.ix_(rows, gaps)] = guess
        filled[:, self.varying_] = self.means_ + self.scales_ * z
        return filled
