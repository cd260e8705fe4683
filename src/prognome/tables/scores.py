"""An evaluation's numbers as tidy tables. The main analysis always comes first."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.run import HeldOut
from prognome.inference.intervals import Cell
from prognome.inference.observed import Observed
from prognome.inference.scoring import score
from prognome.results.records import Significance
from prognome.stats.estimates import root_with_interval
from prognome.stats.metrics import MASK_R


def cells(problem: Problem) -> Iterator[tuple[str, str, Cell]]:
    """Yield each model and imputer, with their place in an array of metrics."""
    for column, model in enumerate(problem.all_models):
        for row, imputer in enumerate(problem.imputers):
            yield model, imputer, (row, column)


def scores_table(
    observed: Observed, brain_alone: Observed | None, significance: Significance | None
) -> pd.DataFrame:
    """Return a row per model, imputer and metric."""
    problem = observed.problem
    rows: list[tuple[object, ...]] = []
    for model, imputer, cell in cells(problem):
        for metric, values in observed.metrics.items():
            kind = problem.target.metrics[metric]
            if kind.models_only and model not in problem.models:
                continue
            value = np.nan if model == MEAN and kind.ranks else values[cell]
            low, high = observed.interval(metric, cell) if not np.isnan(value) else (value, value)
            p = _p(significance, metric, cell)
            rows.append((model, imputer, metric, value, low, high, p))
            if metric == "r2" and "sqrt_r2" in problem.target.metrics:
                roots = root_with_interval(value, low, high)
                rows.append((model, imputer, "sqrt_r2", *roots, p if value >= 0 else np.nan))
        if significance and MASK_R in significance.p and cell == (0, 0):
            r, p = significance.statistics[MASK_R][0, 0, 0], _p(significance, MASK_R, cell)
            rows.append((model, imputer, MASK_R, r, np.nan, np.nan, p))
        if brain_alone and model in problem.models:
            value = brain_alone.metrics["r2"][cell]
            low, high = brain_alone.interval("r2", cell)
            rows.append((model, imputer, "r2_brain_alone", value, low, high, np.nan))
    return pd.DataFrame(rows, columns=["model", "imputer", "metric", "value", "low", "high", "p"])


def repeats_table(observed: Observed) -> pd.DataFrame:
    """Return each repeat's scores, whose means are those of the table of scores."""
    problem, rows = observed.problem, []
    by_repeat = [score(problem, held_out) for held_out in observed.held_out]
    for model, imputer, cell in cells(problem):
        for metric in observed.metrics:
            kind = problem.target.metrics[metric]
            if model in problem.models or not (kind.models_only or (model == MEAN and kind.ranks)):
                for repeat, scores in enumerate(by_repeat, start=1):
                    rows.append((model, imputer, repeat, metric, scores[metric][0][cell]))
    return pd.DataFrame(rows, columns=["model", "imputer", "repeat", "metric", "value"])


def differences_table(observed: Observed) -> pd.DataFrame:
    """Return paired differences: between models per imputer, and between imputers per model."""
    problem, metrics, rows = observed.problem, observed.metrics, []
    comparable = not problem.target.truth_depends_on_imputer
    kinds = problem.target.metrics
    for (model, imputer, cell), (other_model, other_imputer, other) in combinations(
        cells(problem), 2
    ):
        paired = imputer == other_imputer or (model == other_model and comparable)
        if paired and model in problem.models:
            for metric in (name for name in metrics if not kinds[name].models_only):
                if not (other_model == MEAN and kinds[metric].ranks):
                    lead = observed.lead(metric, cell, other)
                    rows.append((model, imputer, other_model, other_imputer, metric, *lead))
    names = ["model", "imputer", "other_model", "other_imputer", "metric", "value", "low", "high"]
    return pd.DataFrame(rows, columns=[*names, "p"])


def predictions_table(problem: Problem, repeats: list[HeldOut]) -> pd.DataFrame:
    """Return every held-out prediction. Repeats and folds count from 1."""
    parts, family, mean = [], problem.target.family, problem.all_models.index(MEAN)
    for model, imputer, cell in cells(problem):
        for repeat, each in enumerate(repeats, start=1):
            observed, predicted = each.observed[0, cell[0], 0], each.predicted[0][cell]
            columns = {"model": model, "imputer": imputer, "repeat": repeat}
            columns |= {"fold": each.folds + 1, "participant_id": problem.dataset.ids}
            columns |= family.labels(observed, predicted, each.predicted[0, cell[0], mean])
            for names, *pair in zip(family.columns, observed, predicted, strict=True):
                columns |= zip(names, pair, strict=True)
            parts.append(pd.DataFrame(columns)[~np.isnan(observed[0])])
    return pd.concat(parts, ignore_index=True)


def significance_table(problem: Problem, test: Significance | None) -> pd.DataFrame:
    """Return each tested statistic with its p, and its p corrected over all the analyses."""
    rows, test = [], test or Significance()
    for model, imputer, cell in cells(problem):
        for metric, values in test.statistics.items():
            if not np.isnan(p := _p(test, metric, cell)):
                corrected = test.familywise[metric][cell], test.fdr[metric][cell]
                rows.append(
                    (model, imputer, metric, values[0][cell], len(values) - 1, p, *corrected)
                )
    names = ["model", "imputer", "metric", "statistic", "permutations", "p"]
    return pd.DataFrame(rows, columns=[*names, "p_familywise", "p_fdr"])


def accuracy_table(problem: Problem, repeats: list[HeldOut], scores: pd.DataFrame) -> pd.DataFrame:
    """Return the table of Dvornek et al. SDs are across people; a change's MSE is normalised."""
    rows, tested = [], problem.tested
    observed = np.array([held_out.observed[0, :, 0, 0] for held_out in repeats])[..., tested]
    predicted = np.array([held_out.predicted[0, :, :, 0] for held_out in repeats])[..., tested]
    lookup = scores.set_index(["model", "imputer", "metric"]).sort_index()
    for model, imputer, (row, column) in cells(problem):
        figures, scored = lookup.loc[model, imputer], ~np.isnan(observed[:, row]).any(axis=0)
        people = observed[:, row, scored], predicted[:, row, column][:, scored]
        layout = problem.target.error_table(*people, problem.battery[tested][scored])
        line: dict[str, object] = {"model": model, "imputer": imputer}
        for name, (metric, by_person) in layout.items() if scored.sum() > 1 else ():
            line[name] = figures.value[metric]
            if by_person is not None:
                line[f"{name}_sd"] = float(by_person.std(axis=1, ddof=1).mean())
            line[f"p_{name}"] = figures.p[metric]
        rows.append(line)
    return pd.DataFrame([line for line in rows if len(line) > 2])


def _p(significance: Significance | None, metric: str, cell: Cell) -> float:
    if not significance or metric not in significance.p:
        return np.nan
    if not np.less(cell, significance.p[metric].shape).all():
        return np.nan
    return float(significance.p[metric][cell])
