"""A pilot's people, and cohorts of any size that are like them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.features import FeatureMatrix
from prognome.engine.design import LEAVE_ONE_OUT, Design
from prognome.engine.folds import check_folds
from prognome.engine.problem import Problem, problem_of_predictors
from prognome.errors import InputError
from prognome.models.linear.stacked_ridge import StackedRidge
from prognome.planning.scans import ScanModel
from prognome.planning.studies import OUTCOME, Planting, fixed_terms
from prognome.readers.limits import require_room_for
from prognome.seeds import draw_seed, stream

# As far as benchmarks/planning.py has checked the model of the scans.
FEWEST_TO_MODEL, MOST_GROWTH = 16, 10


@dataclass(frozen=True, eq=False)
class Pilot:
    """Unrelated people with usable scans, and the analysis that a study of such people would run.

    The outcome of ``problem`` is a placeholder. No real outcome is ever read.
    """

    problem: Problem
    design: Design
    group: str | None

    @classmethod
    def of(cls, dataset: Dataset, design: Design, model: StackedRidge) -> Self:
        """Make the checks of a run, and keep the first person of each group."""
        _refuse_design(dataset, design)
        named = filter(None, [*_covariates(design), *design.strata, design.group])
        generator = stream(design.seed, "placeholder")
        placeholder = Planting().columns(np.zeros(len(dataset.ids)), generator)
        table = pd.DataFrame({name: dataset.column(name) for name in named}, dataset.table.index)
        dataset = replace(dataset, table=table.assign(**{OUTCOME: placeholder[OUTCOME]}))
        design = _describing_only(design)
        set_up = Problem.of if dataset.X.shape[1] else problem_of_predictors
        checked = set_up({"ridge": model}, dataset, Planting().target, None, design)
        if not dataset.X.shape[1]:  # the predictors have become the features
            design = _describing_only(replace(design, predictors=()))
        repeats = pd.Series(checked.groups).duplicated().to_numpy()
        kept = checked.dataset.without({"another person of their group was used": repeats})
        folds = LEAVE_ONE_OUT if isinstance(design.folds, str) else design.folds
        unrelated = replace(design, group=None, folds=folds, permutations=None)
        problem = _problem(checked, kept, Planting(), unrelated)
        return cls(problem, unrelated, design.group)

    @property
    def size(self) -> int:
        """The number of people."""
        return len(self.problem.groups)

    @cached_property
    def model(self) -> ScanModel:
        """That of the scans."""
        return ScanModel.of(self.problem.features, fixed_terms(self.problem))

    def require_reach(self, n: int) -> None:
        """Refuse to analyse more people than this pilot can stand for."""
        if n <= self.size:
            return
        if _is_counts_or_lesions(self.problem.features):
            raise InputError(
                "The pilot's scans are counts, or mostly zeros as lesions are, and our model of "
                "further people failed its check on such data. Plan for at most the pilot's own "
                f"{self.size} people, or add scans to it; they need no outcome."
            )
        n_terms = fixed_terms(self.problem).shape[1] - 1
        worth, has = self.size - n_terms, f"The pilot has {self.size} usable people"
        has += f", who count as {worth} once their covariates are fitted" if n_terms else ""
        if worth < FEWEST_TO_MODEL:
            raise InputError(
                f"{has}. A plan beyond the pilot's own size needs at least {FEWEST_TO_MODEL}. Add "
                "scans, which need no outcome, or use a public cohort with the same kind of scan."
            )
        if n > (most := max(MOST_GROWTH * worth, self.size)):
            raise InputError(
                f"{has}. Plans have been checked up to {MOST_GROWTH} times that number, which is "
                f"{most:,} people after dropout, and this one asks for {n:,}. Lower 'n', or add "
                "scans to the pilot; they need no outcome."
            )
        require_room_for(2 * n, self.problem.features.values.shape[1])

    def cohort(self, n: int, number: int, planting: Planting) -> Problem:
        """Draw some of the pilot's own people or, if it has too few, modelled people only."""
        generator, dataset = stream(self.design.seed, "cohort", n, number), self.problem.dataset
        like = np.resize(generator.permutation(self.size), n)
        X = dataset.X[like] if n <= self.size else self.model.draw(like, generator)
        table = dataset.table.iloc[like].reset_index(drop=True)
        sites = np.zeros(n) if self.problem.sites is None else self.problem.sites[like]
        people = Dataset(X, table.assign(**planting.columns(sites, generator)), dataset.spaces)
        design = planting.design(replace(self.design, seed=draw_seed(generator)))
        try:
            cohort = _problem(self.problem, people, planting, design)
            check_folds(cohort)
        except InputError as error:
            raise InputError(f"A study of {n} people is too small. {error}") from error
        return cohort


def _problem(checked: Problem, people: Dataset, planting: Planting, design: Design) -> Problem:
    """Set up the analysis of people who need no checks, since those of ``checked`` passed them."""
    features = FeatureMatrix(np.asfortranarray(people.X), checked.features.layout)
    shared = replace(checked, dataset=people, features=features, groups=np.arange(len(people.X)))
    design = replace(design, accept_extremes=list(people.table))
    return Problem.of(checked.models, people, planting.target, None, design, cohort_of=shared)


def _is_counts_or_lesions(features: FeatureMatrix) -> bool:
    layout = features.layout
    return not layout.holds_predictors and any(
        kind == "counts" or np.mean(features.values[:, task] == 0) > 0.5
        for task, kind in zip(layout.tasks, layout.kinds, strict=True)
    )


def _covariates(design: Design) -> list[str]:
    return [*design.all_confounds, *design.predictors, *design.subgroups]


def _describing_only(design: Design) -> Design:
    """Drop what a design says of other columns, such as its outcome."""
    return replace(
        design,
        categories=[name for name in design.categories if name in _covariates(design)],
        quantities=[name for name in design.quantities if name in _covariates(design)],
    )


def _refuse_design(dataset: Dataset, design: Design) -> None:
    if not (dataset.X.shape[1] or design.predictors):
        raise InputError(
            "A plan needs the pilot's scans in a [brain.NAME] section, or 'predictors'."
        )
    if design.left_out:
        raise InputError(
            f"A plan cannot be made for folds = {design.folds!r}, because a pilot cannot show how "
            f"much a new level of '{design.left_out}' will differ. Plan with a number of folds."
        )
    within, most = design.permute_within, len(dataset.ids) / 2
    if within and (within in design.quantities or dataset.column(within).nunique() > most):
        raise InputError(
            f"A plan takes the levels of 'permute_within' for sites, but '{within}' is a quantity "
            "or has fewer than two people per level. Plan without it."
        )
