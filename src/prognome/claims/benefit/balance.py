"""Test whether the arms differed before treatment by more than random allocation explains."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.claims.benefit.arms import Arms, characteristics
from prognome.data.features import PRODUCT_WIDTH
from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.results.records import UNLIKE_ARMS
from prognome.seeds import stream
from prognome.stats.nulls import p_values

N_ALLOCATIONS = 999
# Relative to single precision, in which the arms are contrasted.
_ROUNDING = 1e-4


class Balance(NamedTuple):
    """The p of the test, and what the arms differ in if it fails."""

    p: float
    differences: str


def check_balance(problem: Problem, arms: Arms, prognosis: np.ndarray) -> Balance:
    """Set the real allocation against random ones, in the features, columns and ``prognosis``.

    Only differences that go with the outcome bias the effect. So the predicted outcome gets half
    of the chance of a false alarm, and the other three statistics share the rest.
    """
    rows = np.flatnonzero(problem.tested)
    sites, features = arms.sites[rows], problem.features
    drawn = allocations(arms.treated[rows], sites, problem.groups[rows], problem.design.seed)

    def of_features() -> np.ndarray:
        starts = range(0, features.values.shape[1], PRODUCT_WIDTH)
        chunks = (features.take(rows, slice(at, at + PRODUCT_WIDTH)) for at in starts)
        return _sum_and_largest((_gaps(drawn, each, sites) for each in chunks), len(drawn))

    # Outcomes that the same people have share this, which is nearly all of the work.
    key = ("balance", rows.tobytes(), sites.tobytes(), np.packbits(drawn > 0).tobytes())
    named = dict(characteristics(problem))
    gaps = _gaps(drawn, np.column_stack([prognosis, *named.values()])[rows], sites)
    largest = gaps[:, 1:].max(axis=1, initial=0)
    others = np.column_stack([*features.remember(key, of_features), largest])
    p = np.concatenate([p_values(each, _ROUNDING * each[0])[1] for each in (gaps[:, :1], others)])
    of_prognosis, *of_scans, of_columns = 2 * p <= UNLIKE_ARMS
    stand_out = of_columns & (gaps[0, 1:] >= np.quantile(largest, 1 - UNLIKE_ARMS, method="lower"))
    names = [name for name, differs in zip(named, stand_out, strict=True) if differs]
    if any(of_scans):
        names.append(f"their {problem.words.features}")
    if of_prognosis:
        names.append("their predicted outcome")
    return Balance(float(min(2 * p.min(), 1)), joined(names, most=5) if names else "")


def allocations(
    treated: np.ndarray, sites: np.ndarray, groups: np.ndarray, seed: int
) -> np.ndarray:
    """Return the real arms and then shuffled ones, as rows of 0 and 1.

    A group that is all in one arm moves whole, within its site. Any other is shuffled within
    itself. Where there are such, a small group is likelier than a large one to be in one arm, so
    groups change places only with those of their size.
    """
    by_group = pd.Series(treated).groupby(groups)
    is_split = by_group.transform("nunique").to_numpy() > 1
    sizes = by_group.transform("size").to_numpy() * is_split.any()
    units = np.where(is_split, -1 - np.arange(len(groups)), groups)
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    kinds = np.column_stack([sites, np.where(is_split, -1 - groups, sizes)])[first]
    strata = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    shuffled = (strata + stream(seed, "balance").random((N_ALLOCATIONS, len(first)))).argsort()
    drawn = treated[first][shuffled][:, strata.argsort().argsort()[unit_of]]
    return np.vstack([treated, drawn]).astype(np.float32)


def _gaps(drawn: np.ndarray, values: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Return each column's squared z between the arms, within sites, for each allocation."""
    known, centred = np.isfinite(values), np.zeros(values.shape)
    values = np.where(known, values, 0).astype(float)
    for members in sites == np.unique(sites)[:, None]:
        means = values[members].sum(axis=0) / np.maximum(known[members].sum(axis=0), 1)
        centred[members] = (values[members] - means) * known[members]
    sizes = np.linalg.norm(centred, axis=0)
    sizes[sizes <= 1e-12 * np.linalg.norm(values, axis=0)] = np.inf
    gaps = drawn @ (centred / sizes).astype(np.float32)
    squares = np.square(gaps - gaps.mean(axis=0))
    variances = squares.mean(axis=0)
    return np.asarray(squares / np.where(variances > _ROUNDING**2, variances, np.inf))


def _sum_and_largest(chunks: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Sum up the features' gaps, for a difference in many of them and for one in a few."""
    total, largest = np.zeros((2, count))
    for gaps in chunks:
        total, largest = total + gaps.sum(axis=1), np.maximum(largest, gaps.max(axis=1))
    return np.array([total, largest])
