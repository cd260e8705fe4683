"""One outcome's lesions as a table, and their running and correction over all outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.engine.run import HeldOut, Run
from prognome.engine.runner import Runner
from prognome.inference.intervals import why_not
from prognome.inference.observed import Observed
from prognome.inference.scoring import mean_scores, score
from prognome.inference.significance import TIE, PermutationTest, correct_together
from prognome.models.lesioned import free_subsets
from prognome.results.records import ALPHA, ONLY, WITHOUT, Significance
from prognome.stats.estimates import Jackknifed, Uncertainty
from prognome.stats.metrics import sum_without_each
from prognome.stats.nulls import holm
from prognome.tables.lesions.plan import LesionPlan
from prognome.tables.lesions.refits import ALL_SETS, FIRST_SETS, Job, SizeTest, batched, run_jobs
from prognome.text.notes import Note


class Lesions:
    """Refits the main analysis, on its own folds, with only each part and without it.

    Attributes
    ----------
    table : DataFrame
        Empty until :func:`run_lesions` has run.
    """

    def __init__(self, observed: Observed) -> None:
        self._observed, self.problem = observed, observed.problem
        self.plan = plan = LesionPlan.of(self.problem)
        self._alone, self._further = (
            [Run(batch, observed.repeats) for batch in batched(self.problem, subsets)]
            for subsets in (plan.subsets(ONLY), plan.further_subsets)
        )
        self._tests = {
            refit: PermutationTest(_permuting(refit.problem, plan), observed.repeats)
            for refit in self._alone
            if plan.n_permutations
        }
        self.size = SizeTest(self.problem, plan.networks_alone if plan.n_permutations else [])
        self.table = pd.DataFrame()

    @property
    def notes(self) -> Iterator[Note]:
        """What was passed over, and why some figures are n/a."""
        yield from self.plan.notes
        if self.plan.lesions and (reason := _why_unjudged(self.problem)):
            yield Note("lesions_unjudged", reason=reason)
        elif 0 < self.plan.n_permutations < (needed := round(2 / ALPHA) - 1):
            yield Note("few_lesion_permutations", needed=needed)

    def describe(self, n_outcomes: int) -> Iterator[Note]:
        """Say what was refitted and tested, if anything was, for a methods section."""
        table, design, plan = self.table, self.problem.design, self.plan
        if table.empty:
            return
        if len(self.problem.dataset.spaces) > 1:
            yield Note("tasks_lesioned")
        if isinstance(design.lesions, str):
            yield Note("networks_lesioned", column=design.lesions)
        tests_losses = table.loc[table["kind"] == WITHOUT, "p"].notna().any()
        if tests_losses or table["low"].notna().any():
            yield Note("lesion_intervals", group=design.group)
        if plan.n_permutations:
            yield Note("parts_tested", count=plan.n_permutations, outcomes=n_outcomes)
        if tests_losses:
            yield Note("losses_tested")
        if n_folds := len(self.size.folds):
            yield Note("random_networks", folds=n_folds, first=FIRST_SETS, most=ALL_SETS)

    def first_jobs(self) -> list[Job]:
        """Return all the work that waits for no result."""
        permuted = [
            Job(refit.problem, replace(test.stage, name="Lesions, significance", asked=None))
            for refit, test in self._tests.items()
        ]
        alone = (Job.of("Lesions, each part alone", run) for run in self._alone)
        without = (Job.of("Lesions, each part left out", run) for run in self._further)
        return [*alone, *without, *permuted, *self.size.first_jobs()]

    def permuted(self) -> dict[Problem, Significance]:
        """Return each batch's permutation test."""
        metric, found = self.problem.references.main_metric, {}
        for refit, test in self._tests.items():
            reported = mean_scores(refit.problem, refit.held_out)
            if result := test.result({metric: reported[metric]}):
                found[refit.problem] = result
        return found

    def summarise(self, permuted: dict[Problem, Significance]) -> pd.DataFrame:
        """Return a row per lesion. Only the permutation tests have been corrected so far."""
        problem, observed = self.problem, self._observed
        metric = problem.references.main_metric
        whole, is_judged = observed.metrics[metric][0, 0], _why_unjudged(problem) is None
        whole_without_each = _without_each(problem, observed.held_out)[0, 0]
        worth = problem.target.family.worth("r2", observed.held_out[0].observed[0, 0, 0])
        people, figures = min(worth, problem.tested.sum()), dict[str, dict[str, float]]()
        for refit in (*self._alone, *self._further):
            metrics = mean_scores(refit.problem, refit.held_out)
            changes = _without_each(refit.problem, refit.held_out)[0] - whole_without_each
            for place, name in enumerate(refit.problem.models):
                change = metrics[metric][0, place] - whole
                scores = {each: metrics[each][0, place] for each in ("r2", metric)}
                r2 = scores["r2"], observed.metrics["r2"][0, 0]
                figures[name] = scores | {"change": change}
                if is_judged:
                    figures[name] |= _judged(Jackknifed(change, changes[place]), r2, people)
        tests = {
            name: {"p": test.p[metric][0, n], "p_familywise": test.familywise[metric][0, n]}
            for batch, test in permuted.items()
            for n, name in enumerate(batch.models)
        }
        rows = []
        for task, part, kind, n_nodes, subset in self.plan.lesions:
            row = {"task": task, "part": part, "kind": kind, **figures[subset.name]}
            if kind == ONLY:
                row |= tests.get(subset.name, {}) | {"p_size": self.size.p(subset)}
            rows.append(row | {"n_nodes": float(n_nodes), "n_features": subset.n_features})
        columns = ["task", "part", "kind", "r2", "change", "low", "high", "p", "p_familywise"]
        columns += ["p_size", metric, "n_nodes", "n_features"]
        table = pd.DataFrame(rows).reindex(columns=list(dict.fromkeys(columns)))
        if not self.plan.n_permutations:
            table["p"] = np.nan
        return table.assign(target=problem.target.label)


def _judged(change: Jackknifed, r2: tuple[float, float], people: float) -> dict[str, float]:
    """Return the limits of a change between two models' R², and the one-sided p of a loss."""
    error, value = Uncertainty.of(change, overlap=1), float(change.value)
    found = error.with_noise(people, 1 - np.mean(r2)).around(value)
    # A test needs only the variance of no loss, in which rounding must not pass for one.
    p = Uncertainty(max(error.variance, TIE**2), error.units).tested(value).p
    return {"low": found.low, "high": found.high, "p": p / 2 if value < 0 else 1 - p / 2}


def _without_each(problem: Problem, repeats: Sequence[HeldOut]) -> np.ndarray:
    """Return the main metric without each tested person or group, by imputer and model."""
    total, metric = sum_without_each(problem.groups), problem.references.main_metric
    values = np.mean([score(problem, held_out, total)[metric][0] for held_out in repeats], axis=0)
    return np.asarray(values[..., np.unique(problem.groups[problem.tested])])


def _why_unjudged(problem: Problem) -> str | None:
    """Say why changes get no interval and no test. They cost nothing, so no switch stops them."""
    return why_not(replace(problem, design=replace(problem.design, intervals=True)))


def _permuting(batch: Problem, plan: LesionPlan) -> Problem:
    """Have every subset of a batch tested."""
    design = replace(batch.design, permutations=plan.n_permutations, permute="all")
    return replace(batch, design=design)


def run_lesions(runner: Runner, outcomes: Sequence[Lesions]) -> None:
    """Fill in every outcome's table, once its own cross-validation has run.

    The family is every row of every outcome. Its two kinds of test get half of the error each.
    """
    if not (outcomes := [each for each in outcomes if each.plan.lesions]):
        return
    run_jobs(runner, [job for each in outcomes for job in each.first_jobs()])
    run_jobs(runner, [job for each in outcomes for job in each.size.further_jobs()])
    free_subsets(outcomes[0].problem.features)
    permuted = [each.permuted() for each in outcomes]
    found = [pair for tests in permuted for pair in tests.items()]
    correct_together([test for _, test in found], [p.references.main_metric for p, _ in found])
    tables = [each.summarise(tests) for each, tests in zip(outcomes, permuted, strict=True)]
    rows = pd.concat(tables, keys=range(len(tables))).dropna(subset="p")
    losses = rows["kind"] == WITHOUT
    rows.loc[losses, "p_familywise"] = holm(rows.loc[losses, "p"].to_numpy())
    corrected = np.minimum(rows["kind"].nunique() * rows["p_familywise"], 1)
    for number, (each, table) in enumerate(zip(outcomes, tables, strict=True)):
        each.table = table.assign(p_familywise=corrected.get(number, np.nan))
