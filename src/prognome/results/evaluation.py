"""The result of an evaluation."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields

import numpy as np
import pandas as pd

from prognome.data.overview import Overview, Summarised
from prognome.engine.problem import Problem
from prognome.results.feature_tables import feature_tables
from prognome.results.origin import Origin
from prognome.results.records import Importance, Setup, Significance, Verdict
from prognome.results.trial import OneArm, Trial, claim_of
from prognome.stats.metrics import ASSOCIATION
from prognome.targets.base import Target
from prognome.text.notes import Note


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Summarised):
    """The results of :func:`evaluate`. Each table is also a result file of ``prognome run``.

    Attributes
    ----------
    verdict : Verdict
    scores, predictions, differences, significance, accuracy, learning_curve : DataFrame
    people, gaps, subgroups, calibration, decision_curve : DataFrame
    repeats, selection, strengths : DataFrame
    sample, confounds : DataFrame
    roc, confusion, classification : DataFrame
        Empty unless the outcome is a class, or defines response or remission.
    lesions : DataFrame
        The main model with only each network or task, and without it; empty if there is none.
    effects, benefit_bands, balance : DataFrame
        Empty unless the study has two arms.
    trial : Trial or None
        With two arms, ``verdict`` is about benefit, and this holds the one about prognosis.
    importance : mapping of str to Importance
        By model, with the first imputer. Several classes have a key each, such as "ridge (AD)".
    permuted : Significance or None
        The permutation distributions.
    notes : tuple of str
        Everything that was left out, filled or fallen back on.
    missing : DataFrame
        Marks, people by scores and scans, what is missing.
    methods : list of list of str
        The sentences of a methods section, by paragraph.
    setup : Setup
    problem : Problem or None
        The data as they were used, for :func:`train`. No report or figure needs it, and a result
        from :func:`load_results` has none.
    origin : Origin
        The title, the input files and the versions of the software, for the report.
    """

    verdict: Verdict
    scores: pd.DataFrame
    predictions: pd.DataFrame
    differences: pd.DataFrame
    significance: pd.DataFrame
    accuracy: pd.DataFrame
    learning_curve: pd.DataFrame
    people: pd.DataFrame
    gaps: pd.DataFrame
    subgroups: pd.DataFrame
    calibration: pd.DataFrame
    importance: Mapping[str, Importance]
    permuted: Significance | None
    notes: tuple[Note | str, ...]
    missing: pd.DataFrame
    methods: list[list[Note | str]]
    setup: Setup
    problem: Problem | None = field(default=None, repr=False)
    _: KW_ONLY
    lesions: pd.DataFrame = field(default_factory=pd.DataFrame)
    repeats: pd.DataFrame = field(default_factory=pd.DataFrame)
    selection: pd.DataFrame = field(default_factory=pd.DataFrame)
    strengths: pd.DataFrame = field(default_factory=pd.DataFrame)
    sample: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounds: pd.DataFrame = field(default_factory=pd.DataFrame)
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    classification: pd.DataFrame = field(default_factory=pd.DataFrame)
    decision_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    origin: Origin = field(default_factory=Origin, repr=False)
    trial: Trial | None = None
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    benefit_bands: pd.DataFrame = field(default_factory=pd.DataFrame)
    balance: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def table_names(cls) -> list[str]:
        """Name the attributes that are also result files."""
        return [f.name for f in fields(cls) if f.type is pd.DataFrame and f.name != "missing"]

    @property
    def target(self) -> Target:
        """What was predicted."""
        return self.setup.target

    @property
    def main_title(self) -> str:
        """The name of the main metric of accuracy."""
        return self.target.metrics[self.setup.references.main_metric].title

    @property
    def claim(self) -> OneArm | Trial:
        """What the verdict is about."""
        return claim_of(self.trial, self.verdict)

    @property
    def claimed_metric(self) -> str:
        """The metric that the verdict rests on."""
        return self.claim.metric or self.tested_metric

    @property
    def tested_metric(self) -> str:
        """The metric that the verdict on predicting the outcome rests on."""
        return self.setup.tested_metric or self.setup.references.main_metric

    @property
    def tested_title(self) -> str:
        """Its name."""
        return self.target.metrics[self.tested_metric].title

    @property
    def prognosis(self) -> Verdict:
        """The verdict on predicting the outcome. In a trial, ``verdict`` is on benefit instead."""
        return self.claim.prognosis

    @property
    def is_fitted(self) -> bool:
        """Whether the main model could be fitted in every fold."""
        return not np.isnan(self.scores["value"].iloc[0])

    @property
    def test_statistics(self) -> np.ndarray | None:
        """The main model's tested metric on real and then permuted scores, if it was tested."""
        metric = self.tested_metric
        if self.permuted is None or np.isnan(self.permuted.p[metric][0, 0]):
            return None
        return self.permuted.statistics[metric][:, 0, 0]

    @property
    def association_p(self) -> float | None:
        """The p of any test of whether the features are related to the outcome at all."""
        tests = self.significance[self.significance["metric"] == ASSOCIATION]
        return next(iter(tests["p"]), None)

    @property
    def has_learning_curve(self) -> bool:
        """Whether it has enough points to show."""
        return bool(self.learning_curve["value"].count() > 1)

    @property
    def more_people_would_help(self) -> bool:
        """Whether the images predict, and do so clearly better than with half of the people."""
        halfway = self.learning_curve.tail(3).head(1)
        return self.prognosis.finding == "supported" and bool((halfway["gain_low"] > 0).any())

    @property
    def importance_keys(self) -> dict[str, tuple[str, str]]:
        """For each key of ``importance``, its model, and its class or else ""."""
        family, models = self.target.family, self.setup.models
        ends = [pair for pair in zip(family.endings, family.outputs, strict=False) if pair[0]]
        known = {model + end: (model, output) for model in models for end, output in ends}
        return {key: known.get(key, (key, "")) for key in self.importance}

    def overview(self) -> Overview:
        """Show the verdict, and each analysis's main figures."""
        shown = {"r2", self.setup.references.main_metric, self.tested_metric}
        shown |= {*self.target.family.leading_metrics[:1]}
        rows = self.scores[self.scores["metric"].isin(shown) & self.scores["value"].notna()]
        return Overview(
            f"Evaluation of {self.target.label} in {self.setup.n_tested:,} people",
            [self.verdict.headline, *self.verdict.remarks],
            rows.drop(columns="target", errors="ignore"),
            ["notes", *(name for name in self.table_names() if len(getattr(self, name)))],
        )

    def feature_tables(self) -> dict[str, pd.DataFrame]:
        """Return importance by edge, node, network, voxel, cluster or region, as each applies."""
        return feature_tables(self.setup.spaces, self.importance, self.importance_keys)

    def of_main(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of one of its tables that are about the main model and imputer."""
        return table[(table[["model", "imputer"]] == list(self.setup.main_names)).all(axis=1)]

    def leads(self, metric: str = "r2") -> pd.DataFrame:
        """Return the rows of ``differences`` that compare the main model with another."""
        return main_leads(self.setup.main_names, self.differences, metric)


def main_leads(main: tuple[str, str], differences: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the differences that set a model and its imputer against another."""
    return differences[(differences[["model", "imputer", "metric"]] == [*main, metric]).all(axis=1)]
