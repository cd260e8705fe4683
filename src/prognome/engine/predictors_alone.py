"""A study without brain data, whose clinical predictors take the place of the images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.covariates.model import holds_numbers, is_whole
from prognome.data.dataset import Dataset, level_codes, shared_levels, with_predictors
from prognome.data.features import FeatureMatrix, Layout
from prognome.data.spaces import PredictorSpace
from prognome.engine.design import Design
from prognome.engine.problem import Estimators, Imputers, Problem
from prognome.errors import InputError, counted, listed
from prognome.prepare.step import MIN_SHARED
from prognome.targets.base import Target
from prognome.targets.change import ChangeTarget


def problem_of_predictors(
    estimators: Estimators, dataset: Dataset, target: Target, imputers: Imputers, design: Design
) -> Problem:
    """Check the predictors as any study does, and then move them to the features."""
    if design.harmonise:
        raise InputError(
            "'harmonise' is for brain data, and this study has none. Remove it: 'site' alone "
            "already takes each site's mean out of the predictors."
        )
    if design.arm and isinstance(target, ChangeTarget) and {*design.predictors} == {target.before}:
        target = replace(target, adjust_baseline=False)  # whether benefit differs with it is asked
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
        dataset=replace(dataset, notes=(*dataset.notes, *_notes(dataset, space))),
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


def _notes(dataset: Dataset, space: PredictorSpace) -> Iterator[str]:
    for name, levels in space.categories.items():
        column = dataset.column(name)
        note = f"'{name}' was treated as {counted(len(levels), 'category')}."
        if rare := (column.notna() & (level_codes(column, levels) < 0)).sum():
            whom = counted(rare, "person")
            note += f" For {whom} with a level that nobody else has, it counted as missing."
        yield note
