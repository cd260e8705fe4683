"""Predict a new person's outcome under each arm of a trial."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.inference.trial.arms import Arms
from prognome.inference.trial.learner import Lesson, under_each_arm
from prognome.prediction.margins import margins
from prognome.prediction.outputs import Output, TrialModel
from prognome.prediction.predictor import Predictor
from prognome.prediction.record import Accuracy
from prognome.prediction.spread import spreads
from prognome.results.evaluation import Evaluation
from prognome.targets.records import Response

ARMS = ("control", "treatment")


def fit_trial(
    evaluation: Evaluation, problem: Problem, everyone: Fold, fit: Callable[[Response], Output]
) -> TrialModel:
    """Learn the benefit and the outcome from everyone, and each arm's errors from the folds."""
    arms, effects = Arms.of(problem), evaluation.effects
    # One person stands in as the test set that a fold needs.
    stand_in = replace(everyone, test=np.flatnonzero(problem.tested)[:1])
    lesson = Lesson.of(problem, stand_in, arms, {})
    figures = effects.astype(object).where(effects.notna(), None).itertuples(index=False)
    target, reaches, curves = problem.target, [], []
    for observed, predicted, before in (_held_out(evaluation, problem, arm) for arm in ARMS):
        errors = target.errors(observed[:, None], predicted[:, None])
        reaches.append(np.array([margins(each) for each in errors]))
        curves.append(
            [each.fit_curve(predicted, observed, before).mean(axis=0) for each in target.criteria]
        )
    return TrialModel(
        arms.names,
        arms.share,
        list(map(fit, lesson.responses)),
        reaches,
        curves,
        {row[0]: Accuracy(problem.all_models[0], *row) for row in figures},
        spreads(
            {arm: _held_out(evaluation, problem, arm)[:2] for arm in ARMS if not target.is_class}
        ),
    )


def _held_out(evaluation: Evaluation, problem: Problem, arm: str) -> list[np.ndarray]:
    """Return one arm's observed and predicted outcomes, and baselines, as repeats by people."""
    by_analysis = evaluation.predictions.groupby(["model", "imputer", "arm"])
    rows = by_analysis.get_group((*evaluation.setup.primary_names, arm))
    people = pd.Index(problem.dataset.ids).get_indexer(rows["participant_id"])
    before = problem.target.baselines_in(problem.battery)[people]
    columns = rows["observed"], rows[f"predicted_{arm}"], before
    return [np.asarray(each).reshape(rows["repeat"].nunique(), -1) for each in columns]


def arm_columns(model: Predictor, people: Dataset, place: int) -> dict[str, np.ndarray]:
    """Return the benefit, and each arm's outcome with its interval at one of the saved levels."""
    if not (trial := model.trial):
        return {}
    target, name, before = model.outcome, model.record.model, model.outcome.baselines(people)
    benefit, outcome = model.apply(trial.outputs, people)[:, 0]
    predicted = under_each_arm(outcome, benefit, trial.share, target, before)
    usual_benefit, usual_outcome = (np.array([each.mean]) for each in trial.outputs)
    means = under_each_arm(usual_outcome, usual_benefit, trial.share, target, np.full(1, np.nan))
    # What a new site adds to the errors of both arms together, it adds to each.
    at_known_sites = model.margins[name][:, [place]]
    of_site = np.nan_to_num(model.margins_for(name, people, place) ** 2 - at_known_sites**2)
    columns, later = {"benefit": predicted[1] - predicted[0]}, dict[str, np.ndarray]()
    for number, (arm, values) in enumerate(zip(ARMS, predicted, strict=True)):
        spread = trial.spreads.get(arm)
        own = spread.reach(values, place) if spread else trial.margins[number][:, [place]]
        reach = np.sqrt(own**2 + of_site)
        low, high = target.on_scale(
            np.array(target.limits(values[None], reach, means[number])), before
        )
        columns |= {f"predicted_{arm}": values, f"{arm}_low": low, f"{arm}_high": high}
        if target.baseline:
            ends = {"": values, "_low": low, "_high": high}
            later |= {f"{arm}_after{end}": before + each for end, each in ends.items()}
        for criterion, curve in zip(target.criteria, trial.chance_curves[number], strict=True):
            later[f"{arm}_{criterion.chance_column}"] = criterion.chance(curve, values, before)
    return columns | later
