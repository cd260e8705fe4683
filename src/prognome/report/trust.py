"""Say, for a reader of new people's predictions, how far a model has earned trust."""

from dataclasses import dataclass

import pandas as pd

from prognome.claims.prognosis.verdict import SMALL_SAMPLE
from prognome.engine.references import TITLES, row_label
from prognome.prediction.predict import Prediction
from prognome.report.page import KeyFigure, Section
from prognome.text.numbers import UNSEEN, rounded, stated_p

_ERRORS = {"mae": "average error", "brier": "Brier score"}


@dataclass(frozen=True)
class _Check:
    """How a model and its best reference model did in some people."""

    where: str
    model: pd.Series
    reference: pd.Series
    error: str

    @property
    def is_ahead(self) -> bool:
        return bool(self.model[self.error] < self.reference[self.error])

    @property
    def errors(self) -> list[str]:
        theirs = self.reference[self.error]
        return [rounded(self.model[self.error], theirs), rounded(theirs)]

    def sentence(self, *, says_where: bool = True) -> str:
        (ours, theirs), start = self.errors, f"In {self.where}, the" if says_where else "The"
        meaning = " (the error of its chances)" if self.error == "brier" else ""
        return (
            f"{start} model's {_ERRORS[self.error]}{meaning} was {ours}, against {theirs} for "
            f"{TITLES[self.reference.name]}."
        )


def objections(result: Prediction) -> list[str]:
    """Return the reasons not to rely on any of a result's predictions."""
    record, (_, *later), found = result.model.record, _checks(result), []
    if record.finding != "supported":
        found.append(
            "Do not choose a treatment with this model: its trial did not show that it can tell "
            "who gains more from which."
            if result.model.trial
            else "Do not rely on this model: its own study did not show that it predicts."
        )
    if later and not later[-1].is_ahead:
        other = TITLES[later[-1].reference.name]
        found.append(f"In {later[-1].where}, the model did no better than {other}.")
    return found


def latest_error(result: Prediction, *, says_where: bool = True) -> str:
    """Give the error from the model's latest check, beside its best reference model's."""
    return _checks(result)[-1].sentence(says_where=says_where)


def key_figure(result: Prediction, *, says_where: bool = True) -> KeyFigure:
    """Show the error from the model's latest check."""
    check = _checks(result)[-1]
    ours, theirs = check.errors
    context = [f"in {check.where}"] if says_where else []
    name = "Average error (MAE)" if check.error == "mae" else _ERRORS[check.error]
    return KeyFigure(name, ours, [*context, f"{row_label(check.reference.name)}: {theirs}"])


def error_name(result: Prediction) -> str:
    """Name the error of a model's predictions, for a sentence."""
    return _ERRORS[result.target.family.error_metric]


def section(result: Prediction) -> Section:
    """Give the model's finding and its errors, wherever it has been checked."""
    sentences = [finding(result)]
    for check in _checks(result):
        sentences.append(check.sentence())
        if result.target.is_class and pd.notna(auc := check.model.get("auc")):
            sentences.append(f"Its AUC was {auc:.2f}, where 0.5 is guessing and 1 is perfect.")
    if result.model.trial:
        sentences.append("That error is for predictions that ignore the arm.")
    return Section("How far to trust the model", "", [" ".join([*sentences, *limits(result)])])


def limits(result: Prediction) -> list[str]:
    """Say what limits even a model that its study supported."""
    record, trial = result.model.record, result.model.trial
    sentences = ["The model was trained on simulated people."] if record.simulated else []
    if trial and record.finding == "supported" and not (trial.effects["gain"].low or 0) > 0:
        sentences.append(
            "The trial did not show that choosing by the model beats giving everyone the better "
            "arm."
        )
    if record.n_tested < SMALL_SAMPLE:
        sentences.append("The model's study was small, so its accuracy is uncertain.")
    if result.model.recalibration:
        sentences.append("The recalibrated model holds only for people like the local ones.")
    elif len(_checks(result)) == 1:
        scanner = "" if result.model.predictors else ", or with another scanner"
        sentences.append(f"The model may do worse at another clinic{scanner}.")
    return sentences


def finding(result: Prediction) -> str:
    """Say what the model's study showed, without the figures and the error of its own headline."""
    record, claim = result.model.record, result.target.phrase
    tests = {each.metric: each.p for each in record.accuracy if each.model == record.model}
    p = tests.get(record.metric or "r2_added", tests.get("r2"))
    if trial := result.model.trial:
        claim, p = "who gains more from which arm", trial.effects["benefit_slope"].p
    if record.finding != "supported":
        untested = ", because it had no adequate test" if record.finding == "untested" else ""
        return f"The model's study did not show that it predicts {claim}{untested}."
    test = "" if p is None else f" ({stated_p(p)})"
    if record.qualifier:
        return (
            f"The model's study showed that, {UNSEEN}, it sharpens the forecast of {claim}{test}. "
            "It did not show that it tells who responds to treatment."
        )
    return f"The model's study showed that, {UNSEEN}, it predicts {claim}{test}."


def _checks(result: Prediction) -> list[_Check]:
    """Return the model's study, then any recalibration, then any validation in this result."""
    model, record, error = result.model, result.model.record, result.target.family.error_metric
    tables = {f"its own study of {record.n_tested:,} people": pd.DataFrame(record.accuracy)}
    if local := model.recalibration:
        tables[f"its recalibration on {local.n_people:,} local people"] = pd.DataFrame(record.local)
    if len(result.scores) and not (result.is_recalibration or result.repeats_training):
        tables[f"a check on {result.n_scored:,} new people"] = result.scores
    checks = []
    for where, table in tables.items():
        rows = table.pivot(index="model", columns="metric", values="value").astype(float)
        best = rows.loc[rows.index.isin(TITLES), error].idxmin()
        checks.append(_Check(where, rows.loc[record.model], rows.loc[best], error))
    return checks
