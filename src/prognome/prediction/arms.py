"""A trial's model: what it predicts under each arm, what it claims, and how that reads."""

from functools import partial

import numpy as np
import pandas as pd

from prognome.claims.benefit.arms import Arms
from prognome.claims.benefit.learner import Taught, arm_curves, under_each_arm
from prognome.data.dataset import Dataset
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.run import curves_of
from prognome.prediction.outlook import Detail, Outlook
from prognome.prediction.outputs import FittedOutput
from prognome.prediction.predictor import Accuracy, Predictor, TrialModel
from prognome.prediction.trust import Checked, Trust
from prognome.results.evaluation import Evaluation
from prognome.results.records import ALPHA, BALANCE, BENEFIT_SLOPE, UNLIKE_ARMS
from prognome.stats.conformal import margins
from prognome.text.notes import Note
from prognome.text.numbers import ci

ARMS = ("control", "treatment")


def fit_trial(evaluation: Evaluation, problem: Problem, everyone: Fold) -> TrialModel | None:
    """Learn any trial's benefit and outcome from everyone, and each arm's errors from the folds.

    Only a trial with a finding, after any correction for other outcomes, gives people a benefit of
    their own.
    """
    if not evaluation.trial:
        return None
    arms, family = Arms.of(problem), problem.target.family
    outcomes = Taught.of(problem, everyone, arms, {}).outcomes
    is_personal = evaluation.verdict.finding == "supported"
    effects = evaluation.effects.rename(columns={"quantity": "metric"})
    known = {each.metric: each for each in Accuracy.of(effects.assign(model=problem.all_models[0]))}
    held_out = {arm: _held_out(evaluation, arm, arms, is_personal) for arm in ARMS}
    calibrate = partial(arm_curves, arms=arms, family=family, is_personal=is_personal)
    return TrialModel(
        arms.names,
        arms.share,
        [FittedOutput.of(problem, everyone, each) for each in outcomes],
        [np.array(list(map(margins, family.errors(*pair)))) for pair in held_out.values()],
        curves_of(problem, everyone, outcomes, calibrate)[0],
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


def count_outputs(model: Predictor) -> int:
    """Count the numbers that a model predicts for each person, under any arms."""
    return len((model.trial or model).outputs)


def has_spreads(model: Predictor) -> bool:
    """Whether the width of its intervals, or of any arm's, varies between people."""
    return model.record.model in model.spreads or bool(model.trial and model.trial.spreads)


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


def trust_in(model: Predictor, validations: dict[Note, pd.DataFrame] | None = None) -> Trust:
    """Return the claim that a model makes."""
    return (TrialTrust if model.trial else Trust)(model, validations or {})


def _trial(model: Predictor) -> TrialModel:
    assert model.trial
    return model.trial


class TrialOutlook(Outlook):
    """A person's outcome under each arm. What ignores the arm is left out."""

    def __init__(self, model: Predictor, level: float, row: pd.Series) -> None:
        super().__init__(model, level, row)
        self.trial, self.usual, self.possible = _trial(model), np.nan, None
        columns = ["{}_after", "{}_after_low", "{}_after_high"]
        if pd.isna(self.now):
            columns = ["predicted_{}", "{}_low", "{}_high"]
        self.estimates = [
            self._expected(name, [each.format(arm) for each in columns], f"{arm}_")
            for name, arm in zip(self.trial.names, ARMS, strict=True)
        ]

    def details(self) -> list[Detail]:
        """Give the benefit."""
        form = partial(self.reading.difference, size=self.size)
        return [(f"Predicted benefit{self.reading.unit_in_title}", "benefit", form)]

    def explain_details(self) -> list[Note]:
        """Define the benefit."""
        return [Note("benefit_column", arms=self.trial.names)]

    def on_treatment(self) -> list[Note]:
        """Give the person's own difference only if the trial showed that people differ in it."""
        trial, unit = self.trial, self.reading.unit
        if BALANCE in trial.effects and (trial.effects[BALANCE].p or 1) <= UNLIKE_ARMS:
            return [Note("arms_not_comparable")]
        rounded = partial(self.reading.difference, size=self.size)
        exact = partial(rounded, more_decimals=1)  # or a limit near zero could be rounded to it
        effect, limits, notes = trial.effects["average_effect"], "", []
        if effect.low is not None and effect.high is not None:
            limits = ci(effect.low, effect.high, exact)
        if effect.value is not None:
            value = f"{exact(effect.value)} {unit}"
            notes.append(Note("trial_average", arms=trial.names, value=value, limits=limits))
        if effect.p is None or effect.p > ALPHA:
            notes.append(Note("neither_arm_shown_better"))
        if trial.same_benefit is not None:
            return [*notes, Note("same_benefit_given"), *map(Note, self.reading.on_same_benefit)]
        if self.model.record.finding != "supported":  # a model of format 3
            return [*notes, Note("go_by_average")]
        return [*notes, Note("own_benefit", value=rounded(self.row["benefit"]), unit=unit)]


class TrialTrust(Trust):
    """The claim that a model tells who gains more from which arm. Its errors ignore the arm."""

    outlook, refusal, claim = TrialOutlook, "do_not_choose", "who gains more from which arm"
    on_errors, on_validation = ("error_ignores_arm",), ("validates_prognosis_only",)

    @property
    def p(self) -> float | None:
        """That of the benefit slope."""
        return _trial(self.model).effects[BENEFIT_SLOPE].p

    @property
    def telling_checks(self) -> list[Checked]:
        """None."""
        return []

    def _limits_of_claim(self) -> list[Note]:
        is_unproven = self.is_supported and not (_trial(self.model).effects["gain"].low or 0) > 0
        return [Note("choosing_not_shown_better")] if is_unproven else []

    def summary(self, scale: str, count: int) -> Note:
        """Give the trial's finding in place of an error."""
        scale = f"{scale} under each arm"
        return Note("people_predicted", scale=scale, count=count, worth=self.finding())
