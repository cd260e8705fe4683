"""Simulated studies of several classes and of times to an event, with and without a true effect."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from prognome import Dataset, Design, EdgeSpace, MulticlassTarget, SurvivalTarget
from prognome.targets.base import Target

SPACE, N_NETWORKS = EdgeSpace(12), 6
COVARIATES = {"age": "confounds", "site": "site", "family": "group"}


class Causes(NamedTuple):
    """What decides people's outcomes."""

    luck: np.ndarray
    networks: np.ndarray
    age: np.ndarray
    site: np.ndarray
    signal: float


@dataclass(frozen=True, kw_only=True)
class Case:
    """The scans show six networks. The first carries any ``signal``, and the second confounds."""

    n: int = 150
    signal: float
    # What the study declares: any of "age", "site" and "family".
    declared: tuple[str, ...] = ()
    # How much noisier the scans are with the outcome, or with follow-up.
    spread: float = 0

    def draw(
        self, generator: np.random.Generator, has_signal: bool, n: int = 0, count: int = 1
    ) -> tuple[Dataset, list[pd.DataFrame]]:
        """Return a cohort, by default of its own size, and so many outcomes for its scans."""
        n = n or self.n
        family, kinship = np.arange(n) // 2, 0.6 * ("family" in self.declared)

        def normal(columns: int) -> np.ndarray:
            own, shared = generator.normal(size=(2, n, columns))
            return np.sqrt(1 - kinship) * own + np.sqrt(kinship) * shared[family]

        networks, noise = normal(N_NETWORKS), normal(SPACE.size)
        age = np.expm1(0.5 * generator.normal(size=n)) / 0.6 * ("age" in self.declared)
        site = np.arange(n) % 4 * ("site" in self.declared)
        networks[:, 1] += age + (site - site.mean())
        causes = networks, age, site, self.signal * has_signal
        drawn = [self.outcomes(Causes(normal(8), *causes)) for _ in range(count)]
        X = 0.6 * networks[:, np.arange(SPACE.size) % N_NETWORKS] + 0.8 * noise
        X *= np.exp(self.spread * drawn[0][1])[:, None]
        table = drawn[0][0].assign(age=age, site=site, family=family)
        return Dataset(0.15 * X, table, {"rest": SPACE}), [each for each, _ in drawn]

    def design(self, **keys: object) -> Design:
        """Return a design with its roles."""
        roles = {COVARIATES[name]: [name] if name == "age" else name for name in self.declared}
        return Design(**roles, accept_extremes=["rest", "age", "time"], **keys)

    def outcomes(self, causes: Causes) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the outcome's columns, and whose scans any ``spread`` makes noisier."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Times(Case):
    """``signal`` is the log hazard ratio per SD of the first network."""

    signal: float = 0.35
    rate: float = 1
    # The log of the ratio of follow-up per SD of the second network, or of its size.
    follow_up: float = 0
    by_size: bool = False
    is_yearly: bool = False
    target: ClassVar[Target] = SurvivalTarget("time", "event", positive=1)

    def outcomes(self, causes: Causes) -> tuple[pd.DataFrame, np.ndarray]:
        """Draw them."""
        luck, networks, age, site, signal = causes
        wait, stay = -np.log(stats.norm.cdf(luck[:, :2].T))
        risk = signal * networks[:, 0] + 0.7 * np.minimum(age, 3) + 0.4 * (site - site.mean())
        driver = np.abs(networks[:, 1]) - 0.8 if self.by_size else networks[:, 1]
        end = (0.3 + stay) * np.exp(-self.follow_up * driver)
        wait = wait / (self.rate * np.exp(risk))
        if self.is_yearly:
            wait, end = np.ceil(2 * wait), np.clip(np.floor(2 * end), 1, 5)
        return pd.DataFrame({"time": np.minimum(wait, end), "event": 1 * (wait <= end)}), -driver


@dataclass(frozen=True, kw_only=True)
class Classes(Case):
    """``signal`` sets the second class apart, and ``easy`` does so for the first."""

    signal: float = 0.75
    shares: tuple[float, ...] = (1, 1, 1)
    easy: float = 0
    target: ClassVar[Target] = MulticlassTarget("kind")

    def outcomes(self, causes: Causes) -> tuple[pd.DataFrame, np.ndarray]:
        """Draw them."""
        luck, networks, age, site, signal = causes
        count = len(self.shares)
        odds = np.log(self.shares) + np.outer(0.8 * age + 0.4 * site, np.linspace(-1, 1, count))
        odds[:, 1] += signal * networks[:, 0]
        odds[:, 0] += self.easy * networks[:, 2]
        kind = (odds - np.log(-np.log(stats.norm.cdf(luck[:, :count])))).argmax(axis=1)
        return pd.DataFrame({"kind": np.take(list("abcdefgh"), kind)}), 1.0 * (kind == count - 1)


TIMES = {
    "Random censoring": Times(),
    "40 people": Times(n=40, signal=0.9),
    "The scans predict follow-up": Times(follow_up=1.5),
    "Unusual scans are followed longest": Times(follow_up=-2, by_size=True),
    "Those followed longest have noisier scans": Times(follow_up=1.5, spread=0.25),
    "Age drives the scans, the hazard and follow-up": Times(
        follow_up=0.7, declared=("age",), signal=0.45
    ),
    "Sites differ in scans, hazard and follow-up": Times(
        follow_up=0.7, declared=("site",), signal=0.45
    ),
    "Five yearly visits, so heavy ties": Times(is_yearly=True, follow_up=1),
    "5% have the event": Times(n=400, rate=0.04, signal=0.75),
    "Twins": Times(declared=("family",), signal=0.45),
}
CLASSES = {
    "Three equal classes": Classes(),
    "45 people": Classes(n=45, signal=1.6),
    "Six unequal classes": Classes(n=250, shares=(8, 4, 3, 2, 2, 2), signal=1),
    "A class of 5%": Classes(n=300, shares=(12, 1, 7), signal=1.3),
    "A small class has noisier scans": Classes(shares=(4, 3, 1), spread=0.5),
    "A skewed confound explains all": Classes(declared=("age",), signal=0.9),
    "Sites differ in scans and classes": Classes(declared=("site",), signal=0.9),
    "Twins of several classes": Classes(declared=("family",), signal=0.9),
    "One easy class": Classes(easy=3, signal=1.2),
    "One large easy class of four": Classes(n=200, shares=(6, 2, 2, 1), easy=3, signal=1.3),
    "One easy class, and a confound": Classes(easy=3, declared=("age",), signal=1.3),
}
