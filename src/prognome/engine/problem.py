"""Everything that a fold needs, checked once and then never changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from prognome.covariates.columns import Covariates
from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.data.layout import Layout
from prognome.engine import checks
from prognome.engine.comparators import NAMES, Comparators
from prognome.engine.design import Design
from prognome.engine.extremes import (
    refuse_gross_outcome,
    refuse_gross_scans,
    refuse_gross_values,
)
from prognome.errors import InputError, listed, suggestion
from prognome.imputers.catalogue import IMPUTERS, Imputer
from prognome.models.base import BatchRegressor
from prognome.models.linear.battery_ridge import BatteryRidge
from prognome.models.linear.summed_edges import CPM
from prognome.targets.base import Target
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget

MIN_TESTED = 6

Models = Mapping[str, BaseEstimator]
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
    comparators: Comparators
    models: Models
    imputers: Mapping[str, Imputer]
    design: Design

    @classmethod
    def of(
        cls,
        models: Models,
        dataset: Dataset,
        target: Target,
        imputers: Imputers,
        design: Design,
        leaving: Mapping[str, np.ndarray] | None = None,
    ) -> "Problem":
        """Leave out the unusable and those marked in ``leaving``, and run the checks."""
        # A filled-in confound would leave that person's true value for the brain to find.
        unadjustable = {
            f"no value for the confound '{name}'": dataset.column(name).isna().to_numpy()
            for name in design.all_confounds
        }
        dataset = dataset.without(
            {
                **checks.unusable_scans(dataset, design.missing_scans == "fill"),
                **(leaving or {}),
                **unadjustable,
            }
        )
        if not len(dataset.ids):
            raise InputError(f"Nobody is left: {listed(sorted(set(dataset.excluded.values())))}.")
        target = target.settled(dataset)
        comparators = Comparators.of(design, target, dataset)
        _check_models(models, bool(comparators.adjusted))
        battery = target.battery(dataset)
        covariates = comparators.read(dataset, design, target)
        target.check_scale(dataset, design.quantities)
        refuse_gross_scans(dataset, design.accept_extremes)
        outcome = _checked_outcome(target, battery)
        groups = dataset.codes(design.group) if design.group else np.arange(len(battery))
        features = FeatureMatrix(dataset.X, Layout.of(dataset.spaces, dataset.X.shape[1]))
        groups, notes = checks.settle_duplicates(dataset, features, groups)
        dataset = replace(dataset, notes=(*dataset.notes, *notes))
        checks.refuse_copied_target(covariates.only(comparators.adjusted), outcome, target.label)
        refuse_gross_outcome(dataset, target, design.accept_extremes)
        refuse_gross_values(dataset.table[list(covariates.number_names)], design.accept_extremes)
        named = _named_imputers([target.default_imputer] if imputers is None else imputers)
        oriented = target.oriented(battery)
        problem = cls(
            dataset,
            features,
            oriented,
            battery,
            groups,
            covariates,
            comparators,
            models,
            named,
            design,
        )
        if problem.has_classes and problem.imputes:
            raise InputError("A class is never imputed, so the only imputer is 'complete'.")
        return problem

    @property
    def adjusted(self) -> Covariates:
        """The covariates that every model holds constant."""
        return self.covariates.only(self.comparators.adjusted)

    @property
    def all_models(self) -> list[str]:
        """The models, then the comparators."""
        return [*self.models, *self.comparators.columns]

    @property
    def sites(self) -> np.ndarray | None:
        """Everyone's site as a code, if a column marks sites. No recorded site is one more."""
        if not self.comparators.sites:
            return None
        column = self.dataset.column(self.comparators.sites[0])
        return np.asarray(pd.factorize(column, sort=True, use_na_sentinel=False)[0])

    @property
    def has_classes(self) -> bool:
        """Whether predictions are probabilities."""
        return isinstance(self.target, ClassTarget)

    @property
    def main_metric(self) -> str:
        """The metric that the verdict rests on."""
        return "r2_added" if self.comparators.adjusted else "r2"

    @property
    def primary_names(self) -> tuple[str, str]:
        """The model and the imputer of the primary analysis."""
        return self.all_models[0], next(iter(self.imputers))

    @property
    def models_without_imputation(self) -> list[str]:
        """Those for which an imputer decides only who trains. A latent target is itself imputed."""
        if isinstance(self.target, LatentTarget) or not self.imputes:
            return []
        return [name for name, model in self.models.items() if isinstance(model, BatteryRidge)]

    @property
    def batch_size(self) -> int:
        """The permutations in a task. Stratified folds differ between them."""
        if self.has_classes and not isinstance(self.design.folds, str):
            return 1
        sizes = (
            m.batch_size if isinstance(m, BatchRegressor) else BatchRegressor.batch_size
            for m in self.models.values()
        )
        return min(sizes, default=1)

    @property
    def tested(self) -> np.ndarray:
        """Who is scored."""
        return self.target.testable(self.battery)

    @property
    def n_units(self) -> int:
        """The number of independent people, or groups, who are scored."""
        return len(np.unique(self.groups[self.tested]))

    @property
    def units(self) -> str:
        """What ``n_units`` counts, for a message."""
        return f"groups in '{self.design.group}'" if self.design.group else "people"

    @property
    def imputes(self) -> bool:
        """Whether any analysis keeps the people who lack the target."""
        return any(imputer is not None for imputer in self.imputers.values())

    def notes(self, most: int = 5, most_left_out: int = 0) -> list[str]:
        """Say what was left out, filled or assumed, naming at most so many people per note."""
        notes = [*self.dataset.notes, *self.dataset.exclusions(most_left_out)]
        gaps = self.features.gaps_by_person()
        for name, lacks in zip(self.dataset.spaces, self.features.absent().T, strict=False):
            if lacks.any():
                notes.append(
                    f"{lacks.sum()} people have no scan of '{name}', and were kept: "
                    f"{listed(self.dataset.ids[lacks], most)}. It was filled from any of their "
                    "tasks with the same features, and from each training fold's means."
                )
        if gaps.any():
            notes.append(
                f"{gaps.sum():,} missing brain values ({gaps.sum() / self.dataset.X.size:.2%}) in "
                f"{np.count_nonzero(gaps)} people were filled with each training fold's means."
            )
        return [*notes, *self._covariate_notes()]

    def _covariate_notes(self) -> Iterator[str]:
        adjusted, table = self.adjusted, self.dataset.table
        for name in adjusted.category_names:
            yield f"'{name}' was treated as {table[name].nunique()} categories."
        if adjusted.may_be_codes:
            yield (
                f"Whole numbers can be amounts or codes, so {listed(adjusted.may_be_codes)} got a "
                "line, and also an effect per value wherever the training people showed one. To "
                "settle it, list the column under 'quantities' or 'categories'."
            )
        gaps = table[list(self.design.predictors)].isna()
        if gaps.any(axis=None):
            yield (
                f"{gaps.any(axis=1).sum()} people lack a predictor, and were kept. Each gap in "
                f"{listed(gaps.columns[gaps.any()])} was filled from the person's other values, "
                "by what the training people of each fold show."
            )

    def primary(self) -> "Problem":
        """Keep only the first model and the first imputer."""
        models, imputers = list(self.models.items()), list(self.imputers.items())
        return replace(self, models=dict(models[:1]), imputers=dict(imputers[:1]))

    def without_covariates(self) -> "Problem":
        """Let the models see the brain as it is."""
        return replace(self, comparators=self.comparators.none())


def _checked_outcome(target: Target, battery: np.ndarray) -> np.ndarray:
    if (count := target.testable(battery).sum()) < MIN_TESTED:
        raise InputError(
            f"Only {count} people have both a scan and {target.label}; "
            f"at least {MIN_TESTED} are needed."
        )
    outcome = target.outcome(battery)
    known = outcome[~np.isnan(outcome)]
    if not len(known) or np.ptp(known) <= 1e-12 * np.abs(known).max():
        raise InputError(f"The target, {target.label}, is the same for everyone.")
    return outcome


def _check_models(models: Models, is_adjusted: bool) -> None:
    for name, model in models.items():
        if name in NAMES:
            raise InputError(f"'{name}' names a comparator; give the model another name.")
        if isinstance(model, CPM):
            model.check_adjustment(is_adjusted)
        if not hasattr(model, "predict") or is_classifier(model):
            raise InputError(f"The model '{name}' is not a scikit-learn regressor.")


def _named_imputers(imputers: Mapping[str, Imputer] | Sequence[str]) -> dict[str, Imputer]:
    if not imputers or isinstance(imputers, str):
        raise InputError("'imputers' must be a list of at least one imputer.")
    if isinstance(imputers, Mapping):
        return dict(imputers)
    for name in imputers:
        if name not in IMPUTERS:
            raise InputError(f"There is no imputer '{name}'. {suggestion(name, IMPUTERS)}")
    return {name: IMPUTERS[name]() for name in imputers}
