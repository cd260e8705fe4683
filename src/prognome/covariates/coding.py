"""Turn covariates into the columns of a regression, and choose those that a target needs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from scipy.special import fdtrc

from prognome.data.algebra import orthonormal

# Terms of a curve beyond its straight line: a parabola, then quadratic splines.
CURVE_SIZES = (1, 3, 6, 10)
# The sizes that stand for a product of two covariates, for an effect per value of a number, and
# for the square root of a number with a long tail, which splines follow badly.
INTERACTION, LEVELS, ROOT = 0, -1, -2
# A curve's last slope rests on few people, so it is followed for only this share of their range.
CURVE_REACH = 0.1
# Tukey's rule: a value is far out if it lies so many interquartile ranges beyond a quartile.
FAR_OUT = 3

# Further terms: the covariates that they involve, and a size.
Extra = tuple[tuple[int, ...], int]


@dataclass(frozen=True)
class Coding:
    """What the training people teach about the covariates alone.

    Attributes
    ----------
    centres, factors : list of float
        Standardise each number.
    precision : list of list of float
        The inverse of the numbers' correlations, which predicts a missing one from the others.
    levels, shares : list of list
        For each category, the codes that occur and how common each is.
    knots : dict
        For a curve: its knots, starting at the lowest value, and then the highest value. For an
        effect per value: the values. For a root: where it starts, and where the tail ends.
    reaches : list of list of float
        Where each number's line stops: at values that are both far out and beyond the training
        people. Without them, as in models of formats 1 to 3, every term runs on for ever.
    cores : list of list of float
        Where its interactions stop: at values that are either.
    """

    centres: list[float]
    factors: list[float]
    precision: list[list[float]]
    levels: list[list[int]]
    shares: list[list[float]]
    knots: dict[Extra, list[float]]
    reaches: list[list[float]] = field(default_factory=list)
    cores: list[list[float]] = field(default_factory=list)

    @classmethod
    def learn(
        cls,
        numbers: np.ndarray,
        categories: np.ndarray,
        may_be_codes: Sequence[int] = (),
        fewest: int = 1,
    ) -> "Coding":
        """Learn from the training people. A level with fewer than ``fewest`` stays unknown."""
        known = [values[~np.isnan(values)] for values in numbers.T]
        known = [values if len(values) else np.zeros(1) for values in known]
        centres = [float(values.mean()) for values in known]
        factors = [float(1 / values.std()) if np.ptp(values) else 0.0 for values in known]
        knots: dict[Extra, list[float]] = {}
        reaches, cores = [], []
        for number, values in enumerate(known):
            z = np.sort((values - centres[number]) * factors[number])
            low, high = _fences(z)
            # Rounded outward to half an SD, so that a model file holds nobody's own value.
            below, above = (np.floor(2 * np.abs(z[[0, -1]])) / 2 + 0.5).tolist()
            reaches.append([min(low, -below), max(high, above)])
            cores.append([max(low, -below), min(high, above)])
            for size in CURVE_SIZES:
                places = np.linspace(0, len(z) - 1, size + 1)
                knots[(number,), size] = np.interp(places, np.arange(len(z)), z).tolist()
            if z[0] < low or z[-1] > high:
                ends = z[[0, -1]] if z[-1] - high > low - z[0] else z[[-1, 0]]
                knots[(number,), ROOT] = ends.tolist()
            if number in may_be_codes:
                knots[(number,), LEVELS] = _common(z, fewest)[0]
        counted = [_common(codes[codes >= 0], fewest) for codes in categories.T]
        return cls(
            centres,
            factors,
            _precision((numbers - centres) * factors).tolist(),
            [levels for levels, _ in counted],
            [shares for _, shares in counted],
            knots,
            reaches,
            cores,
        )

    def only(self, extras: Sequence[Extra]) -> "Coding":
        """Forget the knots of the terms that are not used."""
        return replace(
            self, knots={extra: at for extra, at in self.knots.items() if extra in extras}
        )

    def plain(self, numbers: np.ndarray, categories: np.ndarray) -> list[np.ndarray]:
        """Return each covariate's own columns. An unknown level is the average of the others."""
        z = (numbers - self.centres) * self.factors
        if self.reaches:
            z = np.clip(z, *np.transpose(self.reaches))
        columns = list(self._filled(z).T[:, :, None])
        for codes, levels, shares in zip(categories.T, self.levels, self.shares, strict=True):
            columns.append(_indicators(codes[:, None], levels, shares))
        return columns

    def further(self, plain: Sequence[np.ndarray], extra: Extra) -> np.ndarray:
        """Return an interaction, an effect per value, or a curve's departure from a line."""
        involved, size = extra
        if size == INTERACTION:
            first, second = (
                plain[at].clip(*np.array(self.cores[at])) if at < len(self.cores) else plain[at]
                for at in involved
            )
            return np.asarray((first[:, :, None] * second[:, None, :]).reshape(len(first), -1))
        z, knots = plain[involved[0]], self.knots[extra]
        if size == LEVELS:
            return _indicators(z, knots, [1 / len(knots) for _ in knots])
        length = knots[-1] - knots[0]
        if size == ROOT:
            along = np.clip((z - knots[0]) / length, 0, 1)
            return np.asarray(abs(length) * (np.sqrt(along) - along))
        inside = np.clip(z, knots[0], knots[-1])
        past = np.maximum(inside - knots[:-1], 0)
        if not self.reaches:
            return np.asarray(past**2 + 2 * past * (z - inside))
        beyond = np.clip(z - inside, -CURVE_REACH * length, CURVE_REACH * length)
        # Less the line through its ends, so that further out the number's own line takes over.
        slopes = np.subtract(knots[-1], knots[:-1]) ** 2 / (length or 1)
        return np.asarray(past**2 + 2 * past * beyond - slopes * (inside + beyond - knots[0]))

    def parts(self, plain: Sequence[np.ndarray], extras: Sequence[Extra]) -> list[np.ndarray]:
        """Return the plain and then the further columns."""
        return [*plain, *(self.further(plain, extra) for extra in sorted(extras))]

    def possible(self, plain: Sequence[np.ndarray], n_people: int) -> Iterator[Extra]:
        """Yield the further terms that are worth trying with so many training people."""
        n_numbers, most = len(self.centres), n_people // PEOPLE_PER_TERM
        for number in range(n_numbers):
            n_values = len(self.knots.get(((number,), LEVELS), ()))
            if may_be_codes := 0 < 2 * n_values <= n_people:
                yield (number,), LEVELS
            roots = [ROOT] if ((number,), ROOT) in self.knots else []
            for size in (*roots, *CURVE_SIZES) if number < FLEXIBLE_NUMBERS else ():
                # A curve that can pass through most values would mimic an effect per value badly.
                if not may_be_codes or 3 * size <= n_values:
                    yield (number,), size
        positions = range(len(plain))
        flexible = [
            *positions[:n_numbers][:FLEXIBLE_NUMBERS],
            *positions[n_numbers:][:FLEXIBLE_CATEGORIES],
        ]
        for pair in combinations(flexible, 2):
            if plain[pair[0]].shape[1] * plain[pair[1]].shape[1] <= most:
                yield pair, INTERACTION

    def _filled(self, z: np.ndarray) -> np.ndarray:
        """Give each missing number its expected value, given the person's other numbers."""
        precision = np.array(self.precision)
        for row in np.flatnonzero(np.isnan(z).any(axis=1)):
            missing = np.isnan(z[row])
            pull = precision[np.ix_(missing, ~missing)] @ z[row, ~missing]
            z[row, missing] = -np.linalg.solve(precision[np.ix_(missing, missing)], pull)
        return z


def _fences(z: np.ndarray) -> tuple[float, float]:
    """Return the z-scores beyond which a person is far out. An SD stands in for equal quartiles."""
    low, high = np.quantile(z, [0.25, 0.75]).tolist()
    room = FAR_OUT * (high - low or 1)
    return low - room, high + room


def _common(values: np.ndarray, fewest: int) -> tuple[list, list[float]]:
    """Return the values that enough people have, and the share of each."""
    levels, counts = np.unique(values, return_counts=True)
    kept = counts >= fewest
    return levels[kept].tolist(), (counts[kept] / counts[kept].sum()).tolist()


def _indicators(
    column: np.ndarray, levels: Sequence[float], unknown: Sequence[float]
) -> np.ndarray:
    matches = column == np.array(levels)
    return np.where(matches.any(axis=1, keepdims=True), matches, unknown)


def _precision(z: np.ndarray) -> np.ndarray:
    """Invert the correlations, drawn toward zero as far as the people are few for the columns."""
    n_people, n_numbers = z.shape
    filled = np.nan_to_num(z)
    lengths = np.maximum(np.linalg.norm(filled, axis=0), 1)
    trust = n_people / (n_people + n_numbers + 1)
    correlations = trust * (filled.T @ filled) / np.outer(lengths, lengths)
    np.fill_diagonal(correlations, 1)
    return np.linalg.inv(correlations)


# Only so many numbers, and so many categories, are tried for curves and interactions.
FLEXIBLE_NUMBERS, FLEXIBLE_CATEGORIES = 30, 10
# Further terms may take up to one in so many of the people that the plain terms leave.
PEOPLE_PER_TERM = 4
# Each column of a curve or an interaction must earn this much log likelihood.
TERM_COST = 1.5
# Missing the effect of numbered sites would credit the brain with it, so the bar for an effect per
# value is low: this share of studies whose whole numbers are plain scores get one all the same.
LEVELS_CHANCE = 0.1


def choose_extras(
    plain: np.ndarray, candidates: Mapping[Extra, np.ndarray], Y: np.ndarray
) -> list[tuple[Extra, ...]]:
    """Return, for each column of ``Y``, the further terms that it needs, the strongest first."""
    extras, basis = list(candidates), orthonormal(plain)
    room = basis.shape[1] + (len(Y) - basis.shape[1]) // PEOPLE_PER_TERM
    is_levels = np.array([size == LEVELS for _, size in extras])
    # The more covariates or pairs there are to try, the likelier one is to fit by chance.
    tried = Counter(map(len, {involved for involved, _ in extras}))
    luck = np.log([tried[len(involved)] for involved, _ in extras])
    chosen: list[tuple[Extra, ...]] = [()] * Y.shape[1]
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


def with_finest_curve(extras: Sequence[Extra]) -> list[Extra]:
    """Add the most flexible size of the first curve among some terms."""
    curves = [(at, CURVE_SIZES[-1]) for at, size in extras if size not in (INTERACTION, LEVELS)]
    return list(dict.fromkeys([*extras, *curves[:1]]))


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
