"""The small parts of a result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal

import numpy as np
import pandas as pd

from prognome.data.dataset import describe_features, words_for
from prognome.data.spaces import Space
from prognome.data.spaces.base import Words
from prognome.engine.design import Design
from prognome.engine.references import References
from prognome.stats.metrics import Metrics
from prognome.stats.nulls import evidence_of, p_values
from prognome.targets.base import Target
from prognome.text.notes import Note

# A p-value at or below this counts as significant.
ALPHA = 0.05
# The two kinds of lesion, and the part that stands for a whole task.
ONLY, WITHOUT, WHOLE_TASK = "only", "without", "all"
BENEFIT_SLOPE = "benefit_slope"
# A trial's test of balance, and the p at or below which its arms cannot be compared.
BALANCE, UNLIKE_ARMS = "balance", 0.01


class Participation(StrEnum):
    """What a person did in a study. The column ``role`` of its people says so in words."""

    TESTED, TRAINS, UNUSED, LEFT_OUT = "tested", "trains", "unused", "left_out"
    # Someone with no score at all trains only under the imputer "mean".
    UNDER_MEAN = "trains_under_mean"


@dataclass(frozen=True, eq=False)
class Setup:
    """What was analysed and how, without any of the data.

    Attributes
    ----------
    target : Target
    design : Design
    references : References
    models, imputers : list of str
    models_without_imputation : list of str
        Those for which an imputer decides only who trains.
    spaces : mapping of str to space
    n_features, n_included, n_tested : int
    tested_metric : str, optional
        The metric whose test the verdict on the outcome rests on; by default R² or added R².
    """

    target: Target
    design: Design
    references: References
    models: list[str]
    imputers: list[str]
    models_without_imputation: list[str]
    spaces: Mapping[str, Space]
    n_features: int
    n_included: int
    n_tested: int
    tested_metric: str | None = None

    @property
    def main_names(self) -> tuple[str, str]:
        """The model and the imputer of the main analysis."""
        return self.models[0], self.imputers[0]

    @property
    def words(self) -> Words:
        """What to call the features."""
        return words_for(self.spaces)

    @property
    def images(self) -> str:
        """Each task's features, for a sentence."""
        return describe_features(self.spaces, self.n_features)


@dataclass(frozen=True)
class Verdict:
    """The conclusion about the main model, with the limits that go with it.

    ``qualifier`` is "forecast only" if the images add to the forecast of a change but are not shown
    to tell who improves, and "related only" if they are related to an outcome but not shown to
    predict it. It is "in part" if only some of several classes are shown to be told apart.
    """

    finding: Literal["supported", "not supported", "untested"]
    headline: Note | str
    remarks: tuple[Note | str, ...]
    qualifier: Literal["forecast only", "related only", "in part"] | None = None


@dataclass(frozen=True)
class Significance:
    """The outcome of a test. Arrays are (n_imputers, n_models), for the analyses tested.

    Attributes
    ----------
    statistics : dict of ndarray
        By metric, with a first axis: the observed figure, then each permutation.
        With covariates, each is the difference from the reference model that has them.
    p : dict of ndarray
    familywise : dict of ndarray
        ``p`` corrected for having tested several outcomes, models and imputers.
    fdr : dict of ndarray
        The same by the false discovery rate.
    evidence : dict of ndarray
        ``statistics`` as they were ranked: higher is better, and near ties are exact.
    """

    statistics: Metrics = field(default_factory=dict)
    p: Metrics = field(default_factory=dict)
    familywise: Metrics = field(default_factory=dict)
    fdr: Metrics = field(default_factory=dict)
    evidence: Metrics = field(default_factory=dict, repr=False)

    def add(
        self, metric: str, statistics: np.ndarray, tolerance: np.ndarray | float, direction: int = 1
    ) -> None:
        """Test a metric by its statistics. Those within ``tolerance`` of the real one are ties."""
        self.statistics[metric], directed = statistics, direction * statistics
        self.p[metric], self.familywise[metric] = p_values(directed, tolerance)
        self.evidence[metric] = evidence_of(directed, tolerance)

    def take(self, metric: str, other: "Significance", source: str) -> None:
        """Test one metric by another test."""
        self.statistics[metric] = other.statistics[source]
        self.p[metric], self.familywise[metric] = other.p[source], other.familywise[source]
        self.evidence[metric] = other.evidence[source]
        if source in other.fdr:
            self.fdr[metric] = other.fdr[source]


@dataclass(frozen=True, eq=False)
class Importance:
    """Selection counts and Haufe patterns of one model, with the first imputer.

    Attributes
    ----------
    frequencies : dict of ndarray
        By stage, the share of all folds in which each feature was kept.
    pattern, pattern_sd : ndarray of shape (n_features,)
        How much a feature differs per SD of the prediction: the mean and SD over one repeat.
    sign_agreement : ndarray of shape (n_features,)
        The share of those folds with the commoner sign, less the share with the other.
    stability_across_folds : float
        The mean correlation of two folds' patterns. Folds share people, so noise scores high.
    stability_across_halves : float
        The mean correlation of the patterns of disjoint halves; about zero for noise.
    consensus : float
        The share of folds that must have selected a feature for it to be shown or exported.
    p_values : dict of ndarray
        For the main model, if it was tested: each feature's ``p`` and ``p_familywise``, and in
        ``set_p`` and ``set_p_familywise`` those of its pair of networks or its region.
    """

    frequencies: dict[str, np.ndarray]
    pattern: np.ndarray
    pattern_sd: np.ndarray
    sign_agreement: np.ndarray
    stability_across_folds: float
    stability_across_halves: float
    consensus: float = 0.5
    p_values: dict[str, np.ndarray] = field(default_factory=dict, kw_only=True)

    def of(self, columns: slice) -> "Importance":
        """Keep one task's features."""
        return replace(
            self,
            frequencies={stage: shares[columns] for stage, shares in self.frequencies.items()},
            p_values={name: p[columns] for name, p in self.p_values.items()},
            pattern=self.pattern[columns],
            pattern_sd=self.pattern_sd[columns],
            sign_agreement=self.sign_agreement[columns],
        )

    def table(self) -> pd.DataFrame:
        """Return a row per feature."""
        columns = {f"{stage}_frequency": shares for stage, shares in self.frequencies.items()}
        names = ("pattern", "pattern_sd", "sign_agreement")
        return pd.DataFrame(columns | {name: getattr(self, name) for name in names})
