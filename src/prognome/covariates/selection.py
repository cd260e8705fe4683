"""Choose the curves, interactions and effects per value that a target shows."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.special import fdtrc

from prognome.covariates.coding import INTERACTION, LEVELS, Extra
from prognome.data.algebra import orthonormal

# Further terms may take up to one in so many of the people that the plain terms leave.
PEOPLE_PER_TERM = 4
# Each column of a curve or an interaction must earn this much log likelihood.
TERM_COST = 1.5
# Missing the effect of numbered sites would credit the brain with it, so the bar for an effect per
# value is low: this share of studies whose whole numbers are plain scores get one all the same.
LEVELS_CHANCE = 0.1

_Chosen = tuple[Extra, ...]


def choose(
    plain: np.ndarray, candidates: Mapping[Extra, np.ndarray], Y: np.ndarray
) -> list[_Chosen]:
    """Return, for each column of ``Y``, the further terms that it needs, the strongest first."""
    extras, basis = list(candidates), orthonormal(plain)
    room = basis.shape[1] + (len(Y) - basis.shape[1]) // PEOPLE_PER_TERM
    is_levels = np.array([size == LEVELS for _, size in extras])
    # The more covariates or pairs there are to try, the likelier one is to fit by chance.
    tried = Counter(map(len, {involved for involved, _ in extras}))
    luck = np.log([tried[len(involved)] for involved, _ in extras])
    chosen: list[_Chosen] = [()] * Y.shape[1]
    waiting = [(basis, np.arange(Y.shape[1]))]
    while waiting:
        basis, targets = waiting.pop()
        shares, ranks = _explained_shares(basis, list(candidates.values()), Y[:, targets])
        added, free = ranks[:, None], len(Y) - 1 - basis.shape[1] - ranks[:, None]
        gains = -free / 2 * np.log1p(-shares) - TERM_COST * added - luck[:, None]
        gains[is_levels | (ranks == 0) | (basis.shape[1] + ranks > room)] = 0
        # An effect per value would mimic a curve badly, so it is tried when no curve is left.
        late = np.ix_(is_levels & (ranks > 0) & (ranks < free[:, 0]), gains.max(axis=0) <= 0)
        ratios = shares / (1 - shares) * free / np.maximum(added, 1)
        gains[late] = LEVELS_CHANCE / max(is_levels.sum(), 1) - fdtrc(added, free, ratios)[late]
        best = np.where(gains.max(axis=0) > 0, gains.argmax(axis=0), -1)
        for number in np.unique(best[best >= 0]):
            for target in (takers := targets[best == number]):
                chosen[target] += (extras[number],)
            waiting.append((orthonormal(np.hstack([basis, candidates[extras[number]]])), takers))
    return chosen


def is_curve(extra: Extra) -> bool:
    """Tell a curve from an interaction and from an effect per value."""
    return extra[1] not in (INTERACTION, LEVELS)


def _explained_shares(
    basis: np.ndarray, candidates: list[np.ndarray], Y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what each candidate explains of what the basis leaves, and the terms that it adds."""

    def beyond_basis(columns: np.ndarray) -> np.ndarray:
        return np.asarray(columns - columns.mean(axis=0) - basis @ (basis.T @ columns))

    residuals, widths = beyond_basis(Y), np.array([columns.shape[1] for columns in candidates])
    totals = np.square(residuals).sum(axis=0) + 1e-12 * np.square(Y).sum(axis=0) + 1e-300
    shares, ranks = np.zeros((len(candidates), Y.shape[1])), np.zeros(len(candidates), int)
    for width in np.unique(widths[widths > 0]):
        alike = np.flatnonzero(widths == width)
        columns = beyond_basis(np.hstack([candidates[number] for number in alike]))
        stack = columns.T.reshape(len(alike), width, len(Y))
        sizes, turns = np.linalg.eigh(stack @ stack.mT)
        kept = sizes > 1e-9 * np.maximum(sizes[:, -1:], 1)
        along = np.square(turns.mT @ (stack @ residuals)) / np.where(kept, sizes, np.inf)[..., None]
        shares[alike], ranks[alike] = along.sum(axis=1) / totals, kept.sum(axis=1)
    return np.minimum(shares, 1 - 1e-12), ranks
