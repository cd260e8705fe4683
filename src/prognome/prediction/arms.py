"""Predict a new person's outcome under each arm of a trial."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.engine.fitting import fit_fold
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.inference.trial.arms import Arms
from prognome.inference.trial.learner import BENEFIT, Lesson, arm_curves, under_each_arm
from prognome.prediction.margins import margins
from prognome.prediction.outputs import Output, TrialModel
from prognome.prediction.predictor import Predictor
from prognome.prediction.record import Accuracy
from prognome.prediction.spread import spreads
from prognome.results.evaluation import Evaluation
from prognome.targets.chances import chances
from prognome.targets.measure import MeasureTarget
from prognome.targets.records import FoldOutcome

ARMS = ("control", "treatment")
# A model of format 3 takes a class's score for its chance, and keeps it so far from 0 and 1.
LEAST_CHANCE = 0.001


def fit_trial(
    evaluation: Evaluation, problem: Problem, everyone: Fold, fit: Callable[[FoldOutcome], Output]
) -> TrialModel:
    """Learn the benefit and the outcome from everyone, and each arm's errors from the folds.

    Only a trial with a finding, after any correction for other outcomes, gives people a benefit of
    their own.
    """
    arms, effects = Arms.of(problem), evaluation.effects
    # One person stands in as the test set that a fold needs.
    stand_in = replace(everyone, test=np.flatnonzero(problem.tested)[:1])
    responses = Lesson.of(problem, stand_in, arms, {}).responses
    figures = effects.astype(object).where(effects.notna(), None).itertuples(index=False)
    known = {row[0]: Accuracy(problem.all_models[0], *row) for row in figures}
    target, is_personal = problem.target, evaluation.verdict.finding == "supported"
    reaches, curves = [], np.empty((0, len(ARMS)))
    held_out = {arm: _held_out(evaluation, arm, arms, is_personal) for arm in ARMS}
    for observed, predicted in held_out.values():
        errors = target.errors(observed[:, None], predicted[:, None])
        reaches.append(np.array([margins(each) for each in errors]))
    if target.is_calibrated:
        plain = replace(problem, target=MeasureTarget(""))
        leads = fit_fold(plain, stand_in, responses, with_leads=True).leads
        leads[BENEFIT] *= is_personal
        curves = np.array(arm_curves(problem, stand_in, arms, responses, leads))[:, 0]
    return TrialModel(
        arms.names,
        arms.share,
        list(map(fit, responses)),
        reaches,
        [list(each[: len(target.criteria)]) for each in curves.swapaxes(0, 1)],
        known,
        spreads({} if target.is_class else held_out),
        curves[0] if target.is_class else None,
        None if is_personal else known["average_effect"].value,
    )


def _held_out(evaluation: Evaluation, arm: str, arms: Arms, is_personal: bool) -> list[np.ndarray]:
    """Return one arm's observed and predicted outcomes, as repeats by people."""
    by_analysis = evaluation.predictions.groupby(["model", "imputer", "arm"])
    model, imputer = evaluation.setup.main_names
    rows, usual = (by_analysis.get_group((name, imputer, arm)) for name in (model, MEAN))
    predicted = rows[f"predicted_{arm}"].to_numpy()
    if not (is_personal or evaluation.target.is_class):
        own = rows["benefit"].to_numpy() - usual["benefit"].to_numpy()
        predicted = predicted - (ARMS.index(arm) - arms.share) * own
    shape = rows["repeat"].nunique(), -1
    return [np.reshape(each, shape) for each in (rows["observed"].to_numpy(), predicted)]


def arm_columns(model: Predictor, people: Dataset, place: int) -> dict[str, np.ndarray]:
    """Return the benefit, and each arm's outcome with its interval at one of the saved levels."""
    if not (trial := model.trial):
        return {}
    target, name, before = model.outcome, model.record.model, model.outcome.baselines(people)
    benefit, outcome = model.apply(trial.outputs, people)[:, 0]
    if trial.same_benefit is not None:
        benefit = np.full_like(benefit, trial.same_benefit)
    predicted = under_each_arm(outcome, benefit, trial.share, target, before)
    usual_benefit, usual_outcome = (np.array([each.mean]) for each in trial.outputs)
    means = under_each_arm(usual_outcome, usual_benefit, trial.share, target, np.full(1, np.nan))
    if trial.class_curves is not None:
        predicted, means = chances(trial.class_curves, predicted), trial.class_curves[:, [-2]]
    elif target.is_class:
        predicted, means = (p.clip(LEAST_CHANCE, 1 - LEAST_CHANCE) for p in (predicted, means))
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
