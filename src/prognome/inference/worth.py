"""Say in plain words how useful a model is, in the terms of a trial."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.data.spaces import Space
from prognome.engine.problem import Problem
from prognome.errors import joined
from prognome.inference.clusters import CLUSTERS
from prognome.results.evaluation import main_leads
from prognome.results.records import Verdict
from prognome.targets.criteria import Criterion
from prognome.text.numbers import rounded, rounded_alike, stated_p


def with_worth(
    verdict: Verdict,
    problem: Problem,
    scores: pd.DataFrame,
    differences: pd.DataFrame,
    subgroups: pd.DataFrame,
) -> Verdict:
    """Add the accuracy in any clusters, the average error, each criterion's, and any later scan."""
    model, imputer = problem.main_names
    rows = scores[scores["imputer"] == imputer].set_index(["metric", "model"]).sort_index()
    if np.isnan(rows.loc[("r2", model), "value"]):
        return verdict
    within = _within_clusters(problem, subgroups) if verdict.finding != "not supported" else ()
    headline, remarks = " ".join([verdict.headline, *within, *_average_error(problem, rows)]), []
    for criterion in problem.target.criteria:
        remarks.append(" ".join(_of_criterion(problem, rows, differences, criterion)))
    if later := describe_later_scans(problem.dataset.spaces):
        headline += " This is not prediction from baseline, because it uses a later scan."
        remarks.append(" ".join(later))
    return replace(verdict, headline=headline, remarks=(*remarks, *verdict.remarks))


def describe_later_scans(spaces: Mapping[str, Space]) -> list[str]:
    """Say what follows if any task is a change between two sessions."""
    changes = [f"'{name}'" for name, space in spaces.items() if space.reading.sessions]
    if not changes:
        return []
    return [
        f"The change in the brain in {joined(changes)} needs the later scan, so this is no longer "
        "prediction from baseline.",
        "It cannot guide a choice that is made before that scan, and the change in the brain may "
        "be a result of the outcome as well as a cause.",
    ]


def _within_clusters(problem: Problem, subgroups: pd.DataFrame) -> Iterator[str]:
    metric = problem.references.main_metric
    ours = subgroups[(subgroups["column"] == CLUSTERS) & (subgroups["metric"] == metric)]
    if len(ours):
        title = problem.target.metrics[metric].title.replace("Added", "added")
        parts = (f"{row.value:.2f} in the {row.people:,} {row.level}" for row in ours.itertuples())
        yield (
            f"People fall into separate clusters of {problem.target.phrase}, and a model "
            f"can do well just by telling them apart. Within them, {title} is {joined(parts)}."
        )


def _average_error(problem: Problem, rows: pd.DataFrame) -> Iterator[str]:
    if "mae" not in rows.index:
        return
    errors, references = rows.loc["mae", "value"], problem.references
    best, ours = errors[list(references.columns)].idxmin(), errors[problem.main_names[0]]
    target, ours, theirs = problem.target, rounded(ours, errors[best]), rounded(errors[best])
    size = f"{ours} on average, in the units of {target.unit_column}"
    if target.baseline or target.better:
        size = f"{ours} points of {target.unit_column} on average"
    yield f"Predictions were off by {size}, against {theirs} for {references.title(best)}."


def _of_criterion(
    problem: Problem, rows: pd.DataFrame, differences: pd.DataFrame, criterion: Criterion
) -> Iterator[str]:
    battery, references = problem.battery[problem.tested], problem.references
    met = criterion.met(battery[:, 0], problem.target.baselines_in(battery))
    yield (
        f"{criterion.name.capitalize()} is {criterion.definition}, and {np.sum(met == 1):,} of "
        f"{np.isfinite(met).sum():,} people reached it."
    )
    if undefined := np.isnan(met).sum():
        yield (
            f"It is not defined for another {undefined:,}, whose baseline is the lowest score "
            "possible."
        )
    aucs = rows.loc[criterion.metrics[0]]
    ours = aucs.loc[problem.main_names[0]]
    # Every reference model is given the thresholds, so one without the baseline would be misnamed.
    baseline, columns = problem.target.baseline, references.columns
    rivals = [name for name, used in columns.items() if used and baseline in (None, *used)]
    others = aucs.loc[rivals, "value"].dropna()
    against = "where guessing gives 0.50" + ("" if np.isnan(ours.p) else f" ({stated_p(ours.p)})")
    if len(others):
        against = f"against {others.max():.2f} for {references.title(others.idxmax())}"
        leads = main_leads(problem.main_names, differences, criterion.metrics[0])
        lead = leads[leads["other_model"] == others.idxmax()].iloc[0]
        if not np.isnan(lead.p):
            value, low, high = rounded_alike(lead.value, lead.low, lead.high)
            against += f" (a difference of {value}, 95% CI {low} to {high}, {stated_p(lead.p)})"
    yield f"The model tells who will reach it with an AUC of {ours.value:.2f}, {against}."
