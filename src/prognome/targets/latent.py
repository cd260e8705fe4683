"""A battery's first principal component as the target (Liang and Scheinost 2020, section 2.3.2)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np

from prognome.data.dataset import Dataset
from prognome.errors import DataWarning, InputError
from prognome.imputers.catalogue import IMPUTERS, Imputer
from prognome.stats.metrics import ACCURACY, Metrics, Total, accuracy
from prognome.targets.base import Keys, Target, names
from prognome.targets.codes import refuse_possible_codes
from prognome.targets.filling import Filling, FoldOutcome, fill
from prognome.text.notes import Note

MIN_WHOLE_BATTERIES = 10
WHOLE = "_whole"


@dataclass(frozen=True)
class Component:
    """The first component of a battery's correlation matrix."""

    means: np.ndarray
    scales: np.ndarray
    loadings: np.ndarray

    @classmethod
    def of(cls, battery: np.ndarray) -> "Component":
        """Fit it on the complete rows. A measure that is absent or constant gets no weight."""
        present = ~np.isnan(battery).all(axis=0)
        rows = np.nan_to_num(battery[~np.isnan(battery[:, present]).any(axis=1)])
        width = battery.shape[1]
        if len(rows) < 2 or not (varies := np.ptp(rows, axis=0) > 0).any():
            return cls(np.zeros(width), np.ones(width), np.full(width, np.nan))
        means, scales = rows.mean(axis=0), np.where(varies, rows.std(axis=0, ddof=1), 1)
        z = (rows - means) / scales * varies
        component = cls(means, scales, np.linalg.eigh(z.T @ z)[1][:, -1] * varies)
        return cls(means, scales, component.loadings * np.sign(component.loadings[component.lead]))

    @property
    def lead(self) -> int:
        """The first measure that loads substantially."""
        return int(np.argmax(np.abs(self.loadings) >= 0.7 * np.abs(self.loadings).max()))

    def score(self, battery: np.ndarray) -> np.ndarray:
        """Project each row; NaN if it lacks a measure that has weight."""
        z = np.where(self.loadings == 0, 0, (battery - self.means) / self.scales)
        return np.asarray(z @ self.loadings)


@dataclass(frozen=True)
class LatentTarget(Target):
    """Predict the first principal component of a battery, fitted on the training people.

    The factor is reported in the units of the first measure that loads substantially on it: as the
    part of that measure which the factor explains. Folds can be pooled on that scale, where scores
    centred on each fold's own mean would flatter the model.

    Parameters
    ----------
    latent : sequence of str
        The battery: the scores that make up the factor.
    auxiliary : sequence of str
        Other scores that help in training but are no part of the factor.
    scoring : {"common", "paper"}, default="common"
        "common" defines one factor and one test truth for all imputers, through the PCA imputer
        fitted on the training people. In "paper" each imputer defines its own factor and fills
        the test fold on its own, so their scores are not comparable.
    lead : int, optional
        The position of the measure that gives the factor its units. By default it is chosen.
    formula : sequence of float, optional
        In a saved model, the factor's constant and then its weight for each measure.
    """

    latent: Sequence[str]
    auxiliary: Sequence[str] = ()
    scoring: Literal["common", "paper"] = "common"
    lead: int | None = field(default=None, repr=False)
    formula: Sequence[float] = field(default=(), repr=False)
    kind = "latent"
    is_latent = True
    further_metrics: ClassVar = {
        name + WHOLE: replace(metric, title=f"{metric.title}, people with all scores", among=WHOLE)
        for name, metric in ACCURACY.items()
    }

    @classmethod
    def from_keys(cls, keys: Keys, dataset: Dataset | None) -> Self | None:
        """Take ``latent``."""
        if not keys["latent"]:
            return None
        return cls(keys["latent"], keys["auxiliary"], keys["scoring"] or "common")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(names(self.latent)) < 2:
            raise InputError("'latent' needs at least two measures; for one, use 'measure'.")
        if self.scoring not in ("common", "paper"):
            raise InputError(f'\'scoring\' must be "common" or "paper"; it is {self.scoring!r}.')

    @property
    def label(self) -> str:
        """The battery, spelt out."""
        return f"the first component of {', '.join(self.latent)}"

    @property
    def measures(self) -> tuple[str, ...]:
        """The battery, then the auxiliaries."""
        return (*self.latent, *names(self.auxiliary))

    @property
    def unit_column(self) -> str:
        """The measure that gives the factor its units."""
        return self.latent[self.lead or 0]

    @property
    def default_imputer(self) -> str:
        """The best in Liang and Scheinost."""
        return "pca"

    @property
    def n_parts(self) -> int:
        """The size of the battery without its auxiliaries."""
        return len(self.latent)

    def testable(self, battery: np.ndarray) -> np.ndarray:
        """Mark the people who have any of the factor's scores."""
        return np.asarray(~np.isnan(self._parts(battery)).all(axis=1))

    def whole(self, battery: np.ndarray) -> np.ndarray:
        """Mark the people who have all of them."""
        return np.asarray(~np.isnan(self._parts(battery)).any(axis=1))

    def values(self, battery: np.ndarray) -> np.ndarray:
        """Return the factor over a whole cohort."""
        filled = self._cohort_filled(battery)
        return np.where(self.testable(battery), Component.of(filled).score(filled), np.nan)

    def settled(self, dataset: Dataset, quantities: Sequence[str] = ()) -> Self:
        """Choose the one measure in whose units every fold reports. No fit depends on it."""
        refuse_possible_codes([self], dataset, quantities)
        return replace(self, lead=Component.of(self._cohort_filled(self.battery(dataset))).lead)

    def check_fold(self, train: np.ndarray, n_test: int) -> None:
        """Refuse test folds that are too small to be imputed on their own."""
        if self.scoring == "paper" and n_test < 4:
            raise InputError(
                'scoring = "paper" imputes each test fold on its own, so every fold needs at least '
                "4 people. Use fewer folds."
            )

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldOutcome]:
        """Fit the factor and project the training and the test people."""
        fillings = self._fill(train, imputers, expected)
        if self.scoring == "paper":
            return self._separately(train, fillings, test, imputers)
        return self._in_common(train, fillings, test)

    def prepare_each_way(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float,
    ) -> list[list[FoldOutcome]]:
        """Give the common scoring and then the paper's, whichever was chosen."""
        fillings = self._fill(train, imputers, expected)
        common = self._in_common(train, fillings, test)
        return [common, self._separately(train, fillings, test, imputers)]

    def _fill(
        self, train: np.ndarray, imputers: Sequence[Imputer], expected: np.ndarray | float
    ) -> list[Filling]:
        if self.whole(train).all():
            return [Filling(train)] * len(imputers)
        return [fill(train, self.measures, each, expected) for each in imputers]

    def _in_common(
        self, train: np.ndarray, fillings: Sequence[Filling], test: np.ndarray
    ) -> list[FoldOutcome]:
        """Put every imputer's training people, and the test people, on one factor."""
        # The factor and its truth rest on the factor's own scores, never on an auxiliary.
        reference = Filling(self._parts(train))
        if not (self.whole(train).all() and self.whole(test).all()):
            reference = fill(self._parts(train), self.latent, IMPUTERS["pca"]())
        component = Component.of(reference.filled)
        truth = component.score(reference.apply(self._parts(test)))
        truth[~self.testable(test)] = np.nan
        return [self._outcome(component, train, filling, truth) for filling in fillings]

    def _separately(
        self,
        train: np.ndarray,
        fillings: Sequence[Filling],
        test: np.ndarray,
        imputers: Sequence[Imputer],
    ) -> list[FoldOutcome]:
        """Give each imputer its own factor, and let it fill the test fold as a table by itself."""
        prepared, is_whole = [], self.whole(test).all()
        for filling, imputer in zip(fillings, imputers, strict=True):
            component = Component.of(self._parts(filling.filled)[self.testable(train)])
            filled = fill(self._parts(test), self.latent, None if is_whole else imputer).filled
            if imputer is not None:  # a measure that nobody in the fold has
                filled = np.where(np.isnan(filled), component.means, filled)
            truth = np.where(self.testable(test), component.score(filled), np.nan)
            prepared.append(self._outcome(component, train, filling, truth))
        return prepared

    def score_further(
        self, found: Metrics, pair: Sequence[np.ndarray], battery: np.ndarray, total: Total
    ) -> Metrics:
        """Score the people whose truth rests on no imputed value."""
        is_whole = ~np.isnan(battery[..., : self.n_parts]).any(axis=-1)
        on_whole = accuracy(np.where(is_whole, pair[0], np.nan), pair[1], total)
        return {name + WHOLE: value for name, value in on_whole.items()}

    def scored_by(self, metric: str, battery: np.ndarray) -> np.ndarray:
        """Mark the people who have every score, for the metrics that score only them."""
        return self.whole(battery) if metric.endswith(WHOLE) else self.testable(battery)

    @property
    def truth_depends_on_imputer(self) -> bool:
        """It does in the scoring of Liang and Scheinost."""
        return self.scoring == "paper"

    def saved(self, truths: np.ndarray) -> Self:
        """Fix the factor as a weighted sum of its scores."""
        weights = truths[1 : 1 + self.n_parts] - truths[0]
        return replace(self, formula=(float(truths[0]), *weights.tolist()))

    def columns_in(self, keys: Keys) -> list[str | None]:
        """The same scores may be listed in any order."""
        given = keys["latent"] or ()
        return list(self.latent if set(given) == set(self.latent) else given)

    def observed(self, people: Dataset) -> np.ndarray:
        """Return the factor of those whose battery is whole."""
        weighted = super().observed(people) * np.array(self.formula[1:])[:, None]
        return np.asarray(self.formula[0] + weighted.sum(axis=0, keepdims=True))

    def describe(self, battery: np.ndarray) -> list[str]:
        """Say how the factor and its truth were made."""
        factor = Note("outcome_latent", scores=self.latent, column=self.unit_column)
        if self.whole(battery)[self.testable(battery)].all():
            return [factor]
        return [factor, Note("test_scores_imputed", by_fold=self.scoring == "paper")]

    def explain_scores(self) -> list[str]:
        """Give the factor's units."""
        return [Note("factor_units", column=self.unit_column)]

    def _outcome(
        self, component: Component, train: np.ndarray, filling: Filling, truth: np.ndarray
    ) -> FoldOutcome:
        values, notes = component.score(self._parts(filling.filled)), filling.notes
        usable = np.count_nonzero(~np.isnan(values))
        if usable < min(MIN_WHOLE_BATTERIES, self.testable(filling.filled).sum()):
            values = np.full(len(values), np.nan)
            notes += (Note("few_whole_batteries", fewest=MIN_WHOLE_BATTERIES),)
        lead = component.lead if self.lead is None else self.lead
        offset, scale = component.means[lead], component.scales[lead] * component.loadings[lead]
        if scale < 0:  # a positive network must rise with the factor as it is reported
            values, truth, scale = -values, -truth, -scale
        measured = np.where(self.testable(train), values, np.nan)
        scores = np.column_stack([measured, train[:, self.n_parts :]])
        return FoldOutcome(
            values, offset + scale * truth, filling.filled, offset, scale, scores, notes
        )

    def _cohort_filled(self, battery: np.ndarray) -> np.ndarray:
        # The folds report any warnings.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return fill(self._parts(battery), self.latent, IMPUTERS["pca"]()).filled

    def _parts(self, battery: np.ndarray) -> np.ndarray:
        return battery[:, : self.n_parts]
