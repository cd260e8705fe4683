"""Everything that a fold needs, checked once and then never changed."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from prognome.checks.copies import refuse_copied_target, refuse_target_among_measures
from prognome.checks.extremes import (
    refuse_columns_on_two_scales,
    refuse_gross_outcome,
    refuse_gross_scans,
    refuse_gross_values,
    refuse_tasks_on_two_scales,
    unusable_scans,
)
from prognome.checks.repeats import refuse_paired_scans, settle_groups
from prognome.covariates.model import CovariateModel, Covariates, holds_numbers, is_whole
from prognome.data.dataset import Dataset, level_codes, shared_levels, with_predictors, words_for
from prognome.data.false_measures import refuse_row_numbers
from prognome.data.faults import Faults
from prognome.data.features import FeatureMatrix, Layout
from prognome.data.given import notes_on_order
from prognome.data.lesions import lesion_tasks, shared_mask_values, with_mask_values, with_sizes
from prognome.data.spaces import PredictorSpace
from prognome.data.spaces.base import Words
from prognome.engine.design import Design
from prognome.engine.references import NAMES, References
from prognome.errors import InputError, counted, listed, suggestion
from prognome.families.base import Work
from prognome.imputers.base import BatteryImputer
from prognome.imputers.catalogue import IMPUTERS, Imputer, Placeholder
from prognome.models.adapter import as_model, check_classifiers
from prognome.models.base import Model, as_called
from prognome.prepare.catalogue import BASIC_STEPS, steps_for
from prognome.prepare.step import MIN_SHARED, PlannedStep
from prognome.stats.metrics import MASK_R
from prognome.targets.base import Target
from prognome.text.notes import Note
from prognome.version import __version__

MIN_TESTED = 6

Estimators = Mapping[str, BaseEstimator]
Imputers = Mapping[str, Imputer] | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Problem:
    """A cohort with its target, models, imputers and design."""

    dataset: Dataset
    features: FeatureMatrix
    target: Target
    battery: np.ndarray
    groups: np.ndarray
    covariates: Covariates
    references: References
    steps: tuple[PlannedStep, ...]
    step_columns: pd.DataFrame
    models: Mapping[str, Model]
    imputers: Mapping[str, Imputer]
    design: Design

    @classmethod
    def of(
        cls,
        estimators: Estimators,
        dataset: Dataset,
        target: Target,
        imputers: Imputers,
        design: Design,
        leaving: Mapping[str, np.ndarray] | None = None,
        cohort_of: "Problem | None" = None,
    ) -> "Problem":
        """Leave out the unusable and those marked in ``leaving``, and run the checks.

        With ``cohort_of``, share the people and the features of another outcome's problem.
        """
        dataset = cohort_of.dataset if cohort_of else _cohort(dataset, design, leaving or {})
        accepted = design.accept_extremes
        references = References.of(design, target, dataset)
        models = _checked_models(estimators, bool(references.adjusted))
        assumed: list[str] = []
        models = {name: model.settled(dataset, assumed) for name, model in models.items()}
        if assumed := [note for note in dict.fromkeys(assumed) if note not in dataset.notes]:
            dataset = replace(dataset, notes=(*dataset.notes, *assumed))
        battery = target.battery(dataset)
        covariates = references.read(dataset, design, target)
        with Faults(dataset.excluded) as faults:
            if not cohort_of:
                faults.check(refuse_tasks_on_two_scales, dataset, accepted)
                faults.check(refuse_gross_scans, dataset, accepted)
            outcome = _checked_outcome(target, battery, bool(dataset.X.shape[1]))
            typed = [n for n in covariates.number_names if n not in references.sizes]
            amounts = dataset.table[[*target.amounts, *typed]]
            faults.check(refuse_columns_on_two_scales, amounts, accepted)
            faults.check(refuse_gross_values, dataset.table[typed], accepted)
            with faults.noting():
                target = target.settled(dataset, design.quantities)
                refuse_gross_outcome(dataset, target, accepted)
            named_columns = covariates.only({*references.adjusted} - {*references.sizes})
            faults.check(refuse_copied_target, named_columns, outcome, target)
            faults.check(refuse_target_among_measures, dataset, target, outcome)
            if cohort_of:
                features, groups = cohort_of.features, cohort_of.groups
            else:
                features = FeatureMatrix(dataset.X, Layout.of(dataset.spaces, dataset.X))
                groups, notes = settle_groups(dataset, features, design.group, references.sites)
                dataset = replace(dataset, notes=(*dataset.notes, *notes))
        lacks_scans = len(dataset.spaces) > 1 and bool(features.absent().any())
        check_classifiers(
            models, target.label, can_serve=target.family.takes_classifiers, lacks_scans=lacks_scans
        )
        if any(model.fixed_weights is not None for model in models.values()):
            target.family.require(Work.MASK, target.label)
        sites = references.sites
        refuse_paired_scans(dataset, features, groups, design.group, sites, target, outcome)
        named = _named_imputers([target.default_imputer] if imputers is None else imputers)
        target.family.check_imputers(named.values())
        n_units = len(np.unique(groups[target.testable(battery)]))
        has_battery = target.n_parts > 1 or bool(target.auxiliary_columns)
        first = next(iter(models.values()), Model())
        design = design.for_model(first, n_units, has_battery=has_battery)
        steps = steps_for(design)
        read = {name: dataset.column(name).to_numpy() for step in steps for name in step.names}
        data = dataset, features, target, battery, groups, covariates, references
        return cls(*data, steps, pd.DataFrame(read), models, named, design)

    @cached_property
    def digest(self) -> str:
        """A hash of all that a fit depends on, apart from what its run gives it."""
        estimators = {**self.models, **{f"imputer {name}": i for name, i in self.imputers.items()}}
        settings = [
            (name, as_called(each) if each is not None else None)
            for name, each in estimators.items()
        ]
        parts = (__version__, settings, self.target, self.references, self.steps)
        text = repr(parts) + self.features.digest() + self.step_columns.to_csv()
        found = hashlib.sha256(text.encode())
        covariates = self.covariates.numbers, self.covariates.categories
        for array in (self.groups, self.battery, *covariates):
            found.update(array.tobytes())
        return found.hexdigest()

    @property
    def adjusted(self) -> Covariates:
        """The covariates that every model holds constant."""
        return self.covariates.only(self.references.adjusted)

    @property
    def all_models(self) -> list[str]:
        """The models, then the reference models."""
        return [*self.models, *self.references.columns]

    def explained(self, model: str) -> list[str]:
        """Name what a model learned of each output, as ``Evaluation.importance`` does."""
        return [model + ending for ending in self.target.family.endings]

    def adjusting(self, people: np.ndarray) -> CovariateModel:
        """Return the regression on these people's covariates."""
        return CovariateModel(self.adjusted, people, people[:0])

    @property
    def sites(self) -> np.ndarray | None:
        """Everyone's site as a code, if a column marks sites. No recorded site is one more."""
        if not self.references.sites:
            return None
        column = self.dataset.column(self.references.sites[0])
        return np.asarray(pd.factorize(column, sort=True, use_na_sentinel=False)[0])

    @property
    def main_names(self) -> tuple[str, str]:
        """The model and the imputer of the main analysis."""
        return self.all_models[0], next(iter(self.imputers))

    @property
    def tested_metric(self) -> str:
        """The metric whose test the verdict rests on, and which its headline shows."""
        if any(model.fixed_weights is not None for model in self.main().models.values()):
            return MASK_R
        return self.accuracy_metric

    @property
    def accuracy_metric(self) -> str:
        """The figure of accuracy that comes first. Within sites there is only R²."""
        if self.references.adds_within_sites:
            return self.references.main_metric
        return self.target.family.first_metric + ("_added" if self.references.adjusted else "")

    @property
    def models_without_imputation(self) -> list[str]:
        """Those for which an imputer decides only who trains. A latent target is itself imputed."""
        if self.target.n_parts > 1 or not self.imputes:
            return []
        return [name for name, model in self.models.items() if model.learns_from_battery]

    def without_idle_imputers(self) -> "Problem":
        """Return the same analyses, spared any imputation that no model would learn from."""
        if self.models_without_imputation != list(self.models):
            return self
        imputers = {
            name: Placeholder() if isinstance(imputer, BatteryImputer) else imputer
            for name, imputer in self.imputers.items()
        }
        return replace(self, imputers=imputers)

    @property
    def batch_size(self) -> int:
        """The permutations in one work item."""
        return min((model.batch_size for model in self.models.values()), default=1)

    @property
    def tested(self) -> np.ndarray:
        """Who is scored."""
        return self.target.testable(self.battery)

    @cached_property
    def n_units(self) -> int:
        """The number of independent people, or groups, who are scored."""
        return len(np.unique(self.groups[self.tested]))

    @property
    def units(self) -> str:
        """What ``n_units`` counts, for a message."""
        return f"groups in '{self.design.group}'" if self.design.group else "people"

    @property
    def words(self) -> Words:
        """What to call the features."""
        return words_for(self.dataset.spaces)

    @property
    def imputes(self) -> bool:
        """Whether any analysis keeps the people who lack the target."""
        return any(imputer is not None for imputer in self.imputers.values())

    def notes(self, most: int = 5) -> list[str]:
        """Say what was left out, filled or assumed, naming at most so many people per note."""
        dataset, missing = self.dataset, self.features.missing_by_person()
        notes = [*dataset.notes, *dataset.exclusions()]
        for task, lacks in zip(dataset.spaces, self.features.absent().T, strict=False):
            if lacks.any():
                notes.append(Note("scans_filled", task=task, people=dataset.ids[lacks], most=most))
        if people := np.count_nonzero(missing):
            counts = {"count": missing.sum(), "percent": 100 * missing.sum() / dataset.X.size}
            notes.append(Note("features_filled", what=self.words.values, people=people, **counts))
        return [*notes, *self._covariate_notes(), *notes_on_order(dataset.X, dataset.spaces)]

    def _covariate_notes(self) -> Iterator[Note]:
        adjusted, table = self.adjusted, self.dataset.table
        if self.references.sizes:
            yield Note("lesion_size_adjusted")
        for name in adjusted.category_names:
            yield Note("treated_as_categories", name=name, count=table[name].nunique(), rare=0)
        if adjusted.may_be_codes:
            yield Note("amounts_or_codes", names=adjusted.may_be_codes)
        missing = table[[n for n in self.design.predictors if n in self.references.adjusted]].isna()
        if count := missing.any(axis=1).sum():
            yield Note("predictors_filled", count=count, names=missing.columns[missing.any()])

    def main(self) -> "Problem":
        """Keep only the first model and the first imputer."""
        models, imputers = list(self.models.items()), list(self.imputers.items())
        return replace(self, models=dict(models[:1]), imputers=dict(imputers[:1]))

    def without_chances(self) -> "Problem":
        """Spare an analysis that needs only R² the chances of response and remission."""
        return replace(self, target=self.target.without_criteria())

    def without_covariates(self) -> "Problem":
        """Let the models see the brain as it is."""
        return replace(
            self.without_chances(), references=self.references.only(()), steps=BASIC_STEPS
        )


def _cohort(dataset: Dataset, design: Design, leaving: Mapping[str, np.ndarray]) -> Dataset:
    """Keep the usable people, with their masks in one coding and any lesions' sizes."""
    refuse_row_numbers(dataset, design.accept_extremes)
    unadjustable = {
        reason: dataset.column(name).isna().to_numpy() for reason, name in design.required.items()
    }
    with Faults(dataset.excluded):
        unusable = unusable_scans(dataset, design.missing_scans == "fill")
    dataset = dataset.without({**unusable, **leaving, **unadjustable})
    if not len(dataset.ids):
        raise InputError(f"Nobody is left: {listed(sorted(set(dataset.excluded.values())))}.")
    dataset = with_mask_values(dataset, shared_mask_values(dataset))
    return with_sizes(dataset, lesion_tasks(dataset)) if design.lesion_size else dataset


def _checked_outcome(target: Target, battery: np.ndarray, has_scans: bool) -> np.ndarray:
    if (count := target.testable(battery).sum()) < MIN_TESTED:
        raise InputError(
            f"Only {counted(count, 'person', 'has')} {'both a scan and ' if has_scans else ''}"
            f"{target.label}; at least {MIN_TESTED} are needed."
        )
    outcome = target.values(battery)
    known = outcome[~np.isnan(outcome)]
    if not len(known) or np.ptp(known) <= 1e-12 * np.abs(known).max():
        raise InputError(f"The outcome, {target.label}, is the same for everyone.")
    return outcome


def _checked_models(estimators: Estimators, is_adjusted: bool) -> dict[str, Model]:
    for name, estimator in estimators.items():
        if name in NAMES:
            raise InputError(f"'{name}' names a reference model; give the model another name.")
        if not hasattr(estimator, "predict"):
            raise InputError(f"The model '{name}' is not a scikit-learn regressor or classifier.")
        as_model(estimator).check_covariates(is_adjusted)
    return {name: as_model(estimator) for name, estimator in estimators.items()}


def _named_imputers(imputers: Mapping[str, Imputer] | Sequence[str]) -> dict[str, Imputer]:
    if not imputers or isinstance(imputers, str):
        raise InputError("'imputers' must be a list of at least one imputer.")
    if isinstance(imputers, Mapping):
        return dict(imputers)
    for name in imputers:
        if name not in IMPUTERS:
            raise InputError(f"There is no imputer '{name}'. {suggestion(name, IMPUTERS)}")
    return {name: IMPUTERS[name]() for name in imputers}


def problem_of_predictors(
    estimators: Estimators, dataset: Dataset, target: Target, imputers: Imputers, design: Design
) -> Problem:
    """Check the predictors of a study without brain data, and then make them its features."""
    if design.harmonise:
        raise InputError(
            "'harmonise' is for brain data, and this study has none. Remove it: 'site' alone "
            "already takes each site's mean out of the predictors."
        )
    held = {*design.all_confounds, target.baseline if target.adjusts_for_baseline else None}
    if not (names := [name for name in dict.fromkeys(design.predictors) if name not in held]):
        raise InputError(
            f"Every model already adjusts for {listed(design.predictors)}, as a confound or as the "
            "baseline, so there is nothing to test. List some other column under 'predictors'."
        )
    has_any = np.any([_is_usable(dataset, name, design) for name in names], axis=0)
    leaving = {"no value for any predictor": ~has_any}
    problem = Problem.of(estimators, dataset, target, imputers, design, leaving)
    references, covariates = problem.references.without_predictors(target), problem.covariates
    for model in problem.models.values():
        model.check_covariates(bool(references.adjusted))
    numbers = [
        name
        for name in covariates.only(names).number_names
        if name in design.quantities or not _is_yes_or_no(problem.dataset.column(name))
    ]
    categories = {name: _levels(problem.dataset, name) for name in names if name not in numbers}
    space = PredictorSpace.of(numbers, categories)
    dataset = with_predictors(problem.dataset, space)
    return replace(
        problem,
        dataset=replace(dataset, notes=(*dataset.notes, *_category_notes(dataset, space))),
        features=FeatureMatrix(dataset.X, Layout.of(dataset.spaces, dataset.X)),
        references=references,
    )


def _is_usable(dataset: Dataset, name: str, design: Design) -> np.ndarray:
    column = dataset.column(name)
    if name in design.categories or not holds_numbers(column):
        return level_codes(column, _levels(dataset, name)) >= 0
    return np.asarray(column.notna())


def _is_yes_or_no(column: pd.Series) -> bool:
    """As a category, a rare yes is no outlier, and new people in another coding are noticed."""
    return is_whole(column) and column.nunique() == 2


def _levels(dataset: Dataset, name: str) -> list[str]:
    """A level that one person alone has teaches nothing, and would name them in the model file."""
    if not (levels := shared_levels(dataset.column(name), MIN_SHARED)):
        raise InputError(
            f"'{name}' was read as categories, but no {MIN_SHARED} people share one, so nothing "
            "can be learned from it. Take it out of 'predictors'."
        )
    return levels


def _category_notes(dataset: Dataset, space: PredictorSpace) -> Iterator[Note]:
    for name, levels in space.categories.items():
        column = dataset.column(name)
        rare = (column.notna() & (level_codes(column, levels) < 0)).sum()
        yield Note("treated_as_categories", name=name, count=len(levels), rare=rare)
