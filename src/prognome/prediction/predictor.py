"""A study's main model, fitted on everyone, with all that it needs to meet new people."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prognome.checks.extremes import unusable_scans
from prognome.data.dataset import (
    Dataset,
    describe_features,
    level_codes,
    level_text,
    predictor_space,
)
from prognome.data.features import FeatureMatrix, Layout
from prognome.data.lesions import size_columns, with_mask_values, with_sizes
from prognome.data.new_arrays import of_array
from prognome.data.overview import Overview, Summarised
from prognome.data.spaces import PredictorSpace, Space
from prognome.engine.references import LESION_SIZE, MEAN
from prognome.errors import InputError, listed
from prognome.models.formula import Formula
from prognome.prediction.matching import matched
from prognome.prediction.outputs import FittedOutput, Regression
from prognome.prediction.ranges import Scatter, TrainingRange, sample
from prognome.prepare.basic_steps import FillMissing
from prognome.prepare.step import MIN_SHARED
from prognome.stats.conformal import Spread
from prognome.stats.lines import Recalibration
from prognome.targets.base import Target
from prognome.text.notes import Note


@dataclass(frozen=True)
class Sites:
    """The column that marks sites, and the sites that gave the model several people."""

    column: str
    known: list[str]

    @classmethod
    def of(cls, people: Dataset, column: str, marked: np.ndarray) -> "Sites":
        """Know the sites of the people marked."""
        counts = people.column(column)[marked].value_counts().sort_index()
        return cls(column, [level_text(site) for site in counts.index[counts >= MIN_SHARED]])

    def are_new(self, people: Dataset) -> np.ndarray:
        """Mark the people who are not known to come from a training site."""
        if self.column not in people.table:
            return np.ones(len(people.table), dtype=bool)
        return np.asarray(level_codes(people.column(self.column), self.known) < 0)


@dataclass(frozen=True)
class Accuracy:
    """One cross-validated figure; None stands for n/a."""

    model: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    p: float | None

    @classmethod
    def of(cls, scores: pd.DataFrame) -> list["Accuracy"]:
        """Take the rows of a table of scores."""
        table = scores[[each.name for each in fields(cls)]]
        return [cls(*row) for row in table.astype(object).where(table.notna(), None).to_numpy()]


@dataclass(frozen=True)
class Record:
    """Where a model came from, and how well it did there.

    ``local`` is for a recalibration. ``group`` is the title of the study's column of groups.
    ``metric`` is the one whose test the finding rests on, and ``qualifier`` is the verdict's.
    ``warnings`` go with every prediction.
    """

    model: str
    imputer: str
    n_trained: int
    n_tested: int
    finding: str
    headline: str
    accuracy: list[Accuracy]
    simulated: bool = False
    local: list[Accuracy] = field(default_factory=list)
    group: str | None = None
    metric: str | None = None
    qualifier: str | None = None
    warnings: tuple[Note, ...] = ()


@dataclass(frozen=True, eq=False)
class TrialModel:
    """What a model needs to predict under each arm of a trial.

    Attributes
    ----------
    names : pair of str
        Of the control, and of the treatment.
    share : float
        Of the training people who were treated.
    outputs : list of Output
        For the benefit, and for the outcome with the arms in that proportion.
    margins : list of ndarray
        For each arm, as in ``Predictor.margins``.
    curves : ndarray
        For each arm, a curve for each of the outcome's events.
    effects : dict of Accuracy
        The rows of the study's ``effects.tsv``.
    spreads : dict of Spread
        For each arm whose errors were uneven or skewed.
    same_benefit : float or None
        The average effect, if the trial had no finding. It then stands in for everyone's benefit.
    """

    names: tuple[str, str]
    share: float
    outputs: list[FittedOutput]
    margins: list[np.ndarray]
    curves: np.ndarray
    effects: dict[str, Accuracy]
    spreads: dict[str, Spread] = field(default_factory=dict)
    same_benefit: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(Summarised):
    """What :func:`train` returns. Its file, ``model.npz``, has no ids, paths or training rows.

    Attributes
    ----------
    record : Record
    outcome : Target
    spaces : dict of str to space
    outputs : list of FittedOutput
    covariate_model : str
        The reference model that is part of the model.
    curves : dict of ndarray
        For the model and each reference model, what turns scores into the chance of each event.
    margins, new_site_margins : dict of ndarray
        For the model and for the mean: a row of half-widths for each of the outcome's sets of
        errors. The second is empty if no site could be left out.
    sites : Sites or None
    recalibration : Recalibration or None
        What :func:`recalibrate` did to it.
    scatters : list of Scatter
        By task.
    scan_ranges : list of list of TrainingRange
        By task and trait.
    column_ranges : dict of TrainingRange
        For the numbers that a prediction reads.
    prediction_range : TrainingRange
    scales : dict of ndarray
        For each task in mixed units, the inverse of its columns' SDs. ``scatters`` and
        ``scan_ranges`` describe its scans after multiplying by these.
    mask_values : dict of float
        For each task of binary masks, the value that marks a lesion.
    trial : TrialModel or None
    spreads : dict of Spread
        For the model and for the mean, if their errors were uneven or skewed.
    titles : list of str
        Those of the columns of features, if it learned from a DataFrame.
    known_people : DataFrame or None
        Who trained it, so that a validation can leave them out. This is never saved with the
        model. :func:`load_model` reads it from the results folder, if the file is still there.
    """

    record: Record
    outcome: Target
    spaces: dict[str, Space]
    outputs: list[FittedOutput]
    covariate_model: str
    curves: dict[str, np.ndarray]
    margins: dict[str, np.ndarray]
    new_site_margins: dict[str, np.ndarray]
    sites: Sites | None
    recalibration: Recalibration | None = field(default=None, kw_only=True)
    scatters: list[Scatter]
    scan_ranges: list[list[TrainingRange]]
    column_ranges: dict[str, TrainingRange]
    prediction_range: TrainingRange
    scales: dict[str, np.ndarray] = field(default_factory=dict)
    mask_values: dict[str, float] = field(default_factory=dict)
    trial: TrialModel | None = None
    spreads: dict[str, Spread] = field(default_factory=dict)
    titles: list[str] = field(default_factory=list)
    known_people: pd.DataFrame | None = None

    def overview(self) -> Overview:
        """Say what it predicts, from what, and how well it did."""
        record, features = self.record, describe_features(self.spaces, self.formula.n_features)
        sentences = [f"Trained on {record.n_trained:,} people, from {features}.", record.headline]
        if self.columns:
            sentences.append(f"It needs each person's {listed(self.columns)}.")
        return Overview(f"Model of {self.outcome.label}: {record.model}", sentences)

    @property
    def formula(self) -> Formula:
        """That of the first output."""
        return self.outputs[0].formula

    @property
    def means(self) -> np.ndarray:
        """The training mean of each output, or after a recalibration the local mean."""
        means = np.array([output.mean for output in self.outputs])
        return self.recalibration.lines[MEAN].apply(means) if self.recalibration else means

    @property
    def layout(self) -> Layout:
        """How the features divide into tasks."""
        return Layout.of(self.spaces, self.average_scan[None])

    @property
    def average_scan(self) -> np.ndarray:
        """The training mean of every feature."""
        return next(step.means for step in self.outputs[0].steps if isinstance(step, FillMissing))

    def sampled(self, X: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yield each task's name, enough of its columns in one unit, and their training means."""
        if self.predictors:  # they make up no scan, and each has a range of its own
            return
        for name, task in zip(self.spaces or ["X"], self.layout.tasks, strict=True):
            scans, average = X[:, sample(task)], self.average_scan[sample(task)]
            if name in self.scales:
                scales = self.scales[name][sample(slice(0, task.stop - task.start))]
                scans, average = scans * scales, average * scales
            yield name, scans, average

    @property
    def covariates(self) -> Regression | None:
        """The regression that is part of the model; all outputs read the same columns."""
        return self.outputs[0].references.get(self.covariate_model)

    @property
    def predictors(self) -> PredictorSpace | None:
        """The columns that are its features, if it uses no brain data."""
        return predictor_space(self.spaces)

    @property
    def numbers(self) -> list[str]:
        """The columns of a table that it reads as amounts."""
        parts = [each.numbers for each in (self.covariates, self.predictors) if each]
        return [name for part in parts for name in part if name not in self._sizes]

    @property
    def _sizes(self) -> list[str]:
        alone = self.outputs[0].references.get(LESION_SIZE)
        return alone.numbers if alone else []

    @property
    def categories(self) -> dict[str, list[str]]:
        """The columns that it reads as categories, with the levels that it knows."""
        parts = [each.categories for each in (self.covariates, self.predictors) if each]
        return {name: levels for part in parts for name, levels in part.items()}

    @property
    def columns(self) -> dict[str, bool]:
        """The columns that it needs of a new table, and whether each may have missing values."""
        needed = dict.fromkeys(
            [name for step in self.outputs[0].steps for name in step.reads], False
        )
        if self.predictors:
            needed = dict.fromkeys(self.predictors.predictors, True) | needed
        if covariates := self.covariates:
            names = [name for name in covariates.names if name not in self._sizes]
            return {name: name in covariates.optional for name in names} | needed
        return needed

    def predict(self, people: Dataset | ArrayLike) -> np.ndarray:
        """Predict for each person, with NaN for anyone who has no scan or lacks a confound.

        A plain array of features will do if the model reads no column. For intervals, flags and
        validation, use :func:`prognome.predict`.
        """
        if not isinstance(people, Dataset):
            people = of_array(people, self.spaces)
        found = self.predict_all(self.matched(people))[self.record.model]
        return found[0] if len(self.outputs) == 1 else found[: len(self.outputs)].T

    def matched(self, people: Dataset) -> Dataset:
        """Return people with the model's features, and with any column that it makes of them."""
        people = matched(people, self.spaces, self.formula.n_features, self.titles)
        return self.with_sizes(with_mask_values(people, self.mask_values))

    def with_sizes(self, people: Dataset) -> Dataset:
        """Add the total size of each lesion that the model was adjusted for."""
        tasks = [task for name, task in size_columns(people).items() if name in self._sizes]
        return with_sizes(people, tasks)

    def unusable(self, people: Dataset) -> dict[str, np.ndarray]:
        """Mark the people who cannot be given a prediction, under each reason."""
        reasons = unusable_scans(people, fill=True)
        for name, may_be_missing in self.columns.items():
            if name not in people.table:
                raise InputError(f"The model needs each person's '{name}', which the table lacks.")
            if not may_be_missing:
                reasons[f"no value for '{name}'"] = people.column(name).isna().to_numpy()
        return reasons

    def apply(self, outputs: list[FittedOutput], people: Dataset) -> np.ndarray:
        """Return outputs by models by people, before any curve, limit or recalibration."""
        usable = ~np.any([np.zeros(len(people.X), bool), *self.unusable(people).values()], axis=0)
        features = FeatureMatrix(people.X.astype(self.average_scan.dtype, copy=False), self.layout)
        return np.array(
            [each.predict(people, features, usable, self.covariate_model) for each in outputs]
        )

    def predict_all(self, people: Dataset) -> dict[str, np.ndarray]:
        """Return columns by people for the model, the mean and each other reference model."""
        names, found = [self.record.model, MEAN, *self.outputs[0].references], {}
        raw, before = self.apply(self.outputs, people), self.outcome.baselines(people)
        for name, scores in zip(names, raw.swapaxes(0, 1), strict=True):
            move = self.recalibration.lines[name].apply if self.recalibration else np.asarray
            found[name] = self.outcome.family.predict(self.curves[name], scores, before, move)
        return found

    def margins_for(self, name: str, people: Dataset, place: int) -> np.ndarray:
        """Return the model's or the mean's margins at one level: sets of errors by people."""
        margins = self.margins[name][:, [place]].repeat(len(people.table), axis=1)
        if self.sites and self.new_site_margins:
            wider = self.new_site_margins[name][:, [place]]
            margins = np.where(self.sites.are_new(people), wider, margins)
        return margins

    def reach(self, name: str, predicted: np.ndarray, people: Dataset, place: int) -> np.ndarray:
        """Return the same, or a row below and one above if they vary with the prediction."""
        margins = self.margins_for(name, people, place)
        if name not in self.spreads or self.recalibration:  # whose margins are the local errors
            return margins
        of_site = margins**2 - self.margins[name][0, place] ** 2
        return np.asarray(np.sqrt(self.spreads[name].reach(predicted, place) ** 2 + of_site))
