"""Test a significant result again, where something simpler than the claim could explain it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognome.covariates.model import Covariates
from prognome.engine.pooling import cross_validated_now
from prognome.engine.problem import Problem
from prognome.engine.runner import Stage
from prognome.errors import joined
from prognome.inference.observed import Observed
from prognome.inference.raw_change import RawChange
from prognome.inference.scored import around
from prognome.inference.significance import PermutationTest
from prognome.inference.subgroups import is_category
from prognome.targets.metrics import accuracy, sum_without_each


class Explanation(NamedTuple):
    """A subgroup column that predicts as well as the model, and the model's p given that column."""

    column: str
    r2: float
    p: float


class SecondLooks:
    """The raw change, and each subgroup column that the model does not clearly beat."""

    def __init__(self, observed: Observed) -> None:
        self._observed, problem = observed, observed.problem
        self.raw = None
        if problem.target.baseline in problem.references.adjusted:
            self.raw = RawChange(observed)
        self._given: dict[str, tuple[float, PermutationTest]] = {}
        held = {*problem.references.adjusted, *problem.references.sites}
        held |= {*problem.target.outcome_columns}
        telling = {n: self._try([n]) for n in problem.design.subgroups if n not in held}
        # A column's gaps cost power, which only one that predicts is worth.
        joint = [n for n in telling if telling[n] or problem.dataset.column(n).notna().all()]
        if len(joint) > 1 and any(telling.values()):
            self._try(joint)

    @property
    def stages(self) -> list[Stage]:
        """Their work."""
        of_raw = self.raw.stages if self.raw else []
        return [*of_raw, *(test.stage for _, test in self._given.values())]

    def explanations(self) -> list[Explanation]:
        """Return the single columns, and then any that were tried together."""
        metric = self._observed.problem.tested_metric
        return [
            Explanation(column, r2, float(result.p[metric][0, 0]))
            for column, (r2, test) in self._given.items()
            if (result := test.result_of(self._observed))
        ]

    def describe(self) -> list[str]:
        """Say what was tested, for a methods section."""
        sentences = self.raw.describe() if self.raw else []
        if self._given:
            sentences.append(
                f"Because the model was not clearly more accurate than {joined(self._given)}, the "
                "test was repeated with permutations that preserved the outcome's relation to "
                f"{'each of them' if len(self._given) > 1 else 'that variable'}."
            )
        return sentences

    def _try(self, columns: list[str]) -> bool:
        """Tell whether some columns predict, and plan their test if the model is no better."""
        observed, given = self._observed, _holding(self._observed.problem, columns)
        found = [cross_validated_now(given, folds) for folds in observed.repeats]
        covariate_model = observed.problem.all_models.index(
            observed.problem.references.covariate_model
        )
        truth = np.array([each.observed[0, 0, :1] for each in found])
        predicted = np.array(
            [
                [*ours.predicted[0, 0, 0, [0, covariate_model]], theirs.predicted[0, 0, 0, -1]]
                for ours, theirs in zip(observed.pooled, found, strict=True)
            ]
        )
        model, without, column = accuracy(truth, predicted)["r2"].mean(axis=0)
        parts = accuracy(truth, predicted, sum_without_each(given.groups))["r2"].mean(axis=0)
        least_lead, _ = around(model - column, parts[0] - parts[2])
        if (predicts := bool(column > max(without, 0))) and not least_lead > 0:
            name, main = joined(columns), observed.problem.main().without_chances()
            test = PermutationTest(main, observed.repeats, f"Permutations, given {name}", given)
            self._given[name] = float(column), test
        return predicts


def _holding(problem: Problem, columns: list[str]) -> Problem:
    """Return the reference models alone, with more columns among the covariates."""
    design, dataset, known = problem.design, problem.dataset, problem.covariates
    names = [*problem.references.adjusted, *columns]
    codes = {
        n for n in columns if n in design.categories or is_category(dataset.column(n).dropna())
    }
    codes = {*known.category_names, *codes} - {*design.quantities}
    amounts = {*known.number_names, *columns} - {*known.may_be_codes} - codes
    return replace(
        problem.main().without_chances(),
        models={},
        covariates=Covariates.read(dataset, names, codes, amounts),
        references=problem.references.only(names),
    )
