"""Response and remission: who met them, each person's chance of doing so, and its accuracy.

Values are in the units of the prediction, so ``before + value`` is a score on the scale. An outcome
without a baseline has a ``before`` of zero. People lie along the last axis.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from prognome.stats.calibration import chances, fit_chances

# Scores this close, for their size, are equal. Stata and SPSS may store only seven digits.
TIE = 2e-7
# With normal errors, the log odds rise by this much as a prediction gains one SD of its errors.
NORMAL_SLOPE = 1.7


@dataclass(frozen=True)
class Criterion(ABC):
    """A threshold that a person's outcome meets or misses.

    Attributes
    ----------
    amount : float
    sign : int
        1 if higher scores are better, and -1 if lower ones are.
    ends : pair of float
        The scale's lowest and highest score, which may be infinite.
    """

    amount: float
    sign: int
    ends: tuple[float, float]
    # Its usual name, which is safe in the names of files and columns.
    noun: ClassVar[str] = "response"
    # Its key in a study file, its column in the predictions, and the ending of its metrics' names.
    key: ClassVar[str] = "responder"
    column: ClassVar[str] = "responder"
    suffix: ClassVar[str] = ""

    @abstractmethod
    def threshold(self, before: np.ndarray) -> np.ndarray:
        """Return the value that each person must reach; NaN where there is none."""

    @property
    @abstractmethod
    def definition(self) -> str:
        """What it takes, as a phrase."""

    @property
    def name(self) -> str:
        """What a sentence calls it, as after "the chance of"."""
        return self.noun

    @property
    def title(self) -> str:
        """The same at the start of a sentence."""
        return self.noun.capitalize()

    @property
    def classes(self) -> tuple[str, str]:
        """The names of the people who missed it, and of those who met it."""
        return f"no {self.noun}", self.noun

    @property
    def chance_column(self) -> str:
        """The column of the predicted chances."""
        return f"chance_of_{self.noun}"

    @property
    def metrics(self) -> tuple[str, str]:
        """The names of its AUC and of its Brier score."""
        return f"auc{self.suffix}", f"brier{self.suffix}"

    def met(self, observed: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return 1, 0 or NaN. A value that is exactly at the threshold meets it."""
        threshold = self.threshold(before)
        beyond = self.sign * (observed - threshold) + TIE * (np.abs(before) + np.abs(threshold))
        return np.where(np.isnan(beyond), np.nan, beyond >= 0)

    def fit_curve(
        self,
        held_out: np.ndarray,
        observed: np.ndarray,
        before: np.ndarray,
        treated: np.ndarray | None = None,
    ) -> np.ndarray:
        """Calibrate on the prediction and on the threshold, as :func:`fit_chances` does.

        The slopes start from what normal errors of the held-out size would give, which is all that
        a few people can tell. With more people, they follow who really met the criterion.
        """
        met, threshold = self.met(observed, before), self.threshold(before)
        used = ~np.isnan(met + held_out) & ~self._is_out_of_reach(before)
        count = np.maximum(used.sum(axis=-1, keepdims=True), 1)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.asarray(np.where(used, values, 0).sum(axis=-1, keepdims=True) / count)

        least = 1e-4 * mean((observed - mean(observed)) ** 2) + 1e-100
        error = np.sqrt(np.maximum(mean((observed - held_out) ** 2), least))
        per_unit = self.sign * NORMAL_SLOPE / error
        terms = np.stack([per_unit * (held_out - threshold), per_unit * threshold], axis=-1)
        # Small errors show what a model knows even where hardly anyone met the criterion.
        # Their log likelihood ratio is halved, since it is the more swayed by a tuned model.
        past = observed - threshold
        for arm in () if treated is None else (treated, ~treated):
            past = past - arm * mean(past * arm) / np.maximum(mean(1.0 * arm), 1e-100)
        evidence = count / 4 * np.log(np.maximum(mean((past - mean(past)) ** 2) / error**2, 1))
        curve = fit_chances(terms, np.where(used, met, np.nan), treated, evidence[..., 0])
        curve[..., 2] -= curve[..., 1]
        curve[..., 1:3] *= per_unit if treated is None else per_unit[..., None]
        return curve

    def chance(self, curve: np.ndarray, predicted: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Turn predictions into chances. A threshold that lies off the scale has none."""
        chance, b = chances(curve, predicted, self.threshold(before)), curve[..., 1, None]
        # A flat curve knows nothing of the person, not even that.
        return np.asarray(np.where(self._is_out_of_reach(before) & (b != 0), 0 * chance, chance))

    def _is_out_of_reach(self, before: np.ndarray) -> np.ndarray:
        return np.asarray(self.met(self.ends[self.sign > 0] - before, before) == 0)


@dataclass(frozen=True)
class PointsGained(Criterion):
    """Response as an improvement by at least so many points."""

    def threshold(self, before: np.ndarray) -> np.ndarray:
        """Return the same change for everyone."""
        return np.full(np.shape(before), self.sign * self.amount)

    @property
    def definition(self) -> str:
        """The points."""
        points = f"{self.amount:g} point{'' if self.amount == 1 else 's'}"
        return f"a {'rise' if self.sign > 0 else 'fall'} of at least {points} from the baseline"


@dataclass(frozen=True)
class PercentGained(Criterion):
    """Response as an improvement by a percentage of the baseline, counted from the lowest score.

    Otherwise nobody with a PANSS total of 55 could improve by half, since that scale starts at 30.
    """

    @property
    def origin(self) -> float:
        """The score that counts as nothing."""
        return self.ends[0] if np.isfinite(self.ends[0]) else 0.0

    def threshold(self, before: np.ndarray) -> np.ndarray:
        """Return each person's change. A percentage of nothing is not defined."""
        above = before - self.origin
        # Permutations rebuild the baseline from a regression, with its rounding error.
        is_defined = above > TIE * abs(self.origin) + 1e-10
        return np.where(is_defined, self.sign * self.amount / 100 * above, np.nan)

    @property
    def definition(self) -> str:
        """The percentage, and where it is counted from."""
        counted = f", after subtracting the scale's lowest score of {self.origin:g}"
        return (
            f"a {'rise' if self.sign > 0 else 'fall'} of at least {self.amount:g}% from the "
            f"baseline{counted if self.origin else ''}"
        )


@dataclass(frozen=True)
class Remission(Criterion):
    """A score at a cut-off, or on its good side."""

    own_name: str | None = None
    noun = key = "remission"
    column, suffix = "remitted", "_remission"

    @property
    def name(self) -> str:
        """In quotation marks, an adjective fits wherever a noun does."""
        return f"“{self.own_name.strip()}”" if self.own_name else self.noun

    @property
    def title(self) -> str:
        """A user's name keeps its letters, as "mRS 0-2" must."""
        return self.name if self.own_name else super().title

    @property
    def classes(self) -> tuple[str, str]:
        """Deny an adjective or a noun alike."""
        return (f"not {self.name}", self.name) if self.own_name else super().classes

    def threshold(self, before: np.ndarray) -> np.ndarray:
        """Return how far each person is from the cut-off."""
        return np.asarray(self.amount - before)

    @property
    def definition(self) -> str:
        """The cut-off."""
        return f"a score of {self.amount:g} or {'more' if self.sign > 0 else 'less'}"
