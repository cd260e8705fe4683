"""Predict a new person's outcome under each arm of a trial."""

from functools import partial

import numpy as np

from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.learner import Taught, arm_curves, under_each_arm
from prognome.data.dataset import Dataset
from prognome.engine.fit import Fitted, fit
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.prediction.outputs import Output
from prognome.prediction.predictor import Accuracy, Predictor, TrialModel
from prognome.results.evaluation import Evaluation
from prognome.stats.conformal import margins

ARMS = ("control", "treatment")


def fit_trial(evaluation: Evaluation, problem: Problem, everyone: Fold) -> TrialModel | None:
    """Learn any trial's benefit and outcome from everyone, and each arm's errors from the folds.

    Only a trial with a finding, after any correction for other outcomes, gives people a benefit of
    their own.
    """
    if not evaluation.trial:
        return None
    arms, family = Arms.of(problem), problem.target.family
    outcomes, is_personal = (
        Taught.of(problem, everyone, arms, {}).outcomes,
        evaluation.verdict.finding == "supported",
    )
    effects = evaluation.effects.rename(columns={"quantity": "metric"})
    known = {each.metric: each for each in Accuracy.of(effects.assign(model=problem.all_models[0]))}
    held_out = {arm: _held_out(evaluation, arm, arms, is_personal) for arm in ARMS}
    fitted = (partial(fit, holds_out=True) if family.events else Fitted)(
        problem, everyone, outcomes
    )
    curves = arm_curves(fitted, arms, family, is_personal=is_personal)[0]
    return TrialModel(
        arms.names,
        arms.share,
        [Output.of(problem, everyone, each) for each in outcomes],
        [np.array(list(map(margins, family.errors(*pair)))) for pair in held_out.values()],
        curves,
        known,
        {arm: found for arm, pair in held_out.items() if (found := family.spread(*pair))},
        None if is_personal else known["average_effect"].value,
    )


def _held_out(evaluation: Evaluation, arm: str, arms: Arms, is_personal: bool) -> list[np.ndarray]:
    """Return one arm's observed and predicted outcomes, as repeats by one output by people."""
    by_analysis = evaluation.predictions.groupby(["model", "imputer", "arm"])
    model, imputer = evaluation.setup.main_names
    rows, usual = (by_analysis.get_group((name, imputer, arm)) for name in (model, MEAN))
    predicted = rows[f"predicted_{arm}"].to_numpy()
    if not is_personal and evaluation.target.family.is_additive:
        own = rows["benefit"].to_numpy() - usual["benefit"].to_numpy()
        predicted = predicted - (ARMS.index(arm) - arms.share) * own
    shape = rows["repeat"].nunique(), 1, -1
    return [np.reshape(each, shape) for each in (rows["observed"].to_numpy(), predicted)]


def arm_columns(model: Predictor, people: Dataset, place: int) -> dict[str, np.ndarray]:
    """Return the benefit, and each arm's outcome with its interval at one of the saved levels."""
    if not (trial := model.trial):
        return {}
    target, name, before = model.outcome, model.record.model, model.outcome.baselines(people)
    benefit, outcome = model.apply(trial.outputs, people)[:, 0]
    if trial.same_benefit is not None:
        benefit = np.full_like(benefit, trial.same_benefit)
    family, usual = target.family, [[each.mean] for each in trial.outputs]
    predicted = family.predict(
        trial.curves, under_each_arm([benefit, outcome], trial.share), before
    )
    # Each curve holds its arm's usual rate. A model of format 3 may have none.
    means = trial.curves[..., -2] if trial.curves.size else under_each_arm(usual, trial.share)[:, 0]
    # What a new site adds to the errors of both arms together, it adds to each.
    at_known_sites = model.margins[name][:, [place]]
    of_site = np.nan_to_num(model.margins_for(name, people, place) ** 2 - at_known_sites**2)
    columns, later = {"benefit": predicted[1, 0] - predicted[0, 0]}, dict[str, np.ndarray]()
    for number, (arm, (values, *chances)) in enumerate(zip(ARMS, predicted, strict=True)):
        spread = trial.spreads.get(arm)
        own = spread.reach(values, place) if spread else trial.margins[number][:, [place]]
        reach = np.sqrt(own**2 + of_site)
        low, high = family.on_scale(
            np.array(family.limits(values[None], reach, means[number])), before
        )
        columns |= {f"predicted_{arm}": values, f"{arm}_low": low, f"{arm}_high": high}
        if target.baseline:
            ends = {"": values, "_low": low, "_high": high}
            later |= {f"{arm}_after{end}": before + each for end, each in ends.items()}
        for column, chance in zip(family.columns[1:], chances, strict=True):
            later[f"{arm}_{column.predicted}"] = chance
    return columns | later
