"""Regression whose slopes are shrunk as far as the training people leave them in doubt."""

import numpy as np

# Each covariate's effect has a prior variance of its own, drawn toward one that they all share as
# if by this many observations. So many weak predictors are shrunk alike, as by a ridge, and a
# single strong one keeps its slope.
POOLING = 4
# A fixed count, and no stopping rule, keeps the result a smooth function of the data.
ROUNDS = 20
_VARIANCE_LIMITS = (1e-7, 1e6)


def shrunk_slopes(
    design: np.ndarray, parts: np.ndarray, Y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each column of ``Y`` by empirical Bayes, with the updates of MacKay (1992).

    Parameters
    ----------
    design : ndarray of shape (n_people, n_columns)
        Centred.
    parts : ndarray of int, shape (n_columns,)
        Columns with the same number, such as the levels of a site, share a prior variance.
    Y : ndarray of shape (n_people, n_targets)
        Centred.

    Returns
    -------
    slopes : ndarray of shape (n_targets, n_columns)
    covariances : ndarray of shape (n_targets, n_columns, n_columns)
        Of the slopes, in units of the noise variance.
    """
    members = np.equal.outer(parts, np.unique(parts)).astype(float)
    gram, products, totals = design.T @ design, Y.T @ design, np.square(Y).sum(axis=0)
    variances = np.full((Y.shape[1], members.shape[1]), 1 / members.shape[1])
    for _ in range(ROUNDS):
        penalties = (1 / variances) @ members.T
        covariances = np.linalg.inv(gram + penalties[:, :, None] * np.eye(len(gram)))
        slopes = (covariances @ products[:, :, None])[:, :, 0]
        left = np.maximum(totals - (slopes * products).sum(axis=1), 1e-12 * totals + 1e-300)
        sizes = np.square(slopes) @ members * ((len(Y) - 1) / left)[:, None]
        used = np.maximum(1 - penalties * covariances.diagonal(axis1=1, axis2=2), 1e-12) @ members
        shared = (sizes / variances).sum(axis=1) / (used / variances).sum(axis=1)
        variances = (sizes + POOLING * shared[:, None]) / (used + POOLING)
        variances = np.clip(variances, *_VARIANCE_LIMITS)
    return slopes, covariances
