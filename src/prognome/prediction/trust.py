"""What a saved model claims to predict, and how far its checks have earned it trust."""

from functools import cached_property
from typing import NamedTuple

import pandas as pd

from prognome.claims.prognosis.verdict import SMALL_SAMPLE
from prognome.engine.references import TITLES
from prognome.families.base import Work
from prognome.prediction.class_outlook import ClassOutlook
from prognome.prediction.outlook import Outlook
from prognome.prediction.predictor import Predictor
from prognome.prediction.time_outlook import TimeOutlook
from prognome.text.notes import Note
from prognome.text.numbers import UNSEEN, in_sentence

_PLAIN_NAMES = {"mae": "average error"}
# By the key that a family gives for its figures.
OUTLOOKS: dict[str, type[Outlook]] = {"classes": ClassOutlook, "times": TimeOutlook}


class Checked(NamedTuple):
    """A model's figures in some people, and its error beside that of its best reference model."""

    where: Note
    figures: pd.Series
    reference: str
    ours: float
    theirs: float


class Trust:
    """The claim that a model predicts an outcome. ``validations`` has any new people's scores."""

    # Codes: what to say if its study did not support it, and after its errors or a validation.
    refusal = "do_not_rely"
    on_errors: tuple[str, ...] = ()
    on_validation: tuple[str, ...] = ()

    def __init__(self, model: Predictor, validations: dict[Note, pd.DataFrame]) -> None:
        self.model, self.record, self._validations = model, model.record, validations
        self.family, self.is_supported = model.outcome.family, model.record.finding == "supported"

    @property
    def outlook(self) -> type[Outlook]:
        """What reads one person's prediction."""
        return OUTLOOKS.get(self.family.figures, Outlook)

    @property
    def claim(self) -> str:
        """What it is said to predict."""
        return self.model.outcome.phrase

    @property
    def p(self) -> float | None:
        """That of its study's test of the claim."""
        record = self.record
        tests = {each.metric: each.p for each in record.accuracy if each.model == record.model}
        return tests.get(record.metric or "r2_added", tests.get("r2"))

    @property
    def error_name(self) -> str:
        """The error of its predictions, for a sentence."""
        metric = self.family.error_metric
        return _PLAIN_NAMES.get(metric, self.family.metrics[metric].title)

    @cached_property
    def checks(self) -> list[Checked]:
        """Its study, then any recalibration, then any validation."""
        record, error, found = self.record, self.family.error_metric, []
        tables = {Note("in_own_study", count=record.n_tested): pd.DataFrame(record.accuracy)}
        if local := self.model.recalibration:
            tables[Note("in_recalibration", count=local.n_people)] = pd.DataFrame(record.local)
        for where, table in (tables | self._validations).items():
            rows = table.pivot(index="model", columns="metric", values="value").astype(float)
            errors = rows.loc[rows.index.isin(TITLES), error].fillna(float("inf"))
            best, own = errors.idxmin(), rows.loc[record.model]
            found.append(Checked(where, own, best, own[error], rows.loc[best, error]))
        return found

    @property
    def telling_checks(self) -> list[Checked]:
        """Those whose errors tell most of the predictions that people are given."""
        return self.checks[-1:]

    def error(self, check: Checked, where: str = "") -> Note:
        """Give the error in one check, beside its best reference model's."""
        if pd.isna(check.ours):
            return Note("error_unknown", where=where, name=self.error_name)
        name, other = self.error_name + self.family.reading.error_meaning, TITLES[check.reference]
        return Note("error_against", where=where, name=name, of=check, other=other)

    def finding(self) -> Note:
        """Say what the model's study showed, without the figures of its own headline."""
        if not self.is_supported:
            return Note("study_showed_nothing", claim=self.claim, finding=self.record.finding)
        if self.record.qualifier == "in part":
            return Note("study_showed_part", headline=self.record.headline)
        code = (
            "study_showed_forecast"
            if self.record.qualifier == "forecast only"
            else "study_showed_claim"
        )
        return Note(code, claim=self.claim, p=self.p, unseen=UNSEEN)

    def objections(self) -> list[Note]:
        """Return the reasons not to rely on any of its predictions."""
        found, last = [] if self.is_supported else [Note(self.refusal)], self.checks[-1]
        if self.record.qualifier == "in part":
            found.append(Note("only_some_classes", claim=self.claim))
        if self.checks[1:] and last.ours >= last.theirs:
            found.append(Note("no_better_there", where=last.where, other=TITLES[last.reference]))
        return found

    def history(self) -> list[Note]:
        """Give its errors, wherever it has been checked."""
        found, metrics = [], self.family.metrics
        for check in self.checks:
            found.append(self.error(check, check.where))
            for metric in self.family.leading_metrics[:1]:
                if pd.notna(value := check.figures.get(metric)):
                    title = in_sentence(metrics[metric].title)
                    found.append(
                        Note("leading_figure", title=title, of=metrics[metric], value=value)
                    )
        return [*found, *map(Note, self.on_errors)]

    def limits(self) -> list[Note]:
        """Say what limits even a model that its study supported."""
        found = [Note("trained_on_simulated")] if self.record.simulated else []
        found += self._limits_of_claim()
        if self.record.n_tested < SMALL_SAMPLE:
            found.append(Note("own_study_small"))
        if self.model.recalibration:
            found.append(Note("only_like_local"))
        elif not self._validations:
            found.append(Note("may_not_travel", has_scans=not self.model.predictors))
        return found

    def _limits_of_claim(self) -> list[Note]:
        return []

    def summary(self, scale: str, count: int) -> Note:
        """Say what was predicted for people who do not test it, and what that is worth."""
        worth = self.error(self.checks[-1], self.checks[-1].where)
        return Note("people_predicted", scale=scale, count=count, worth=worth)


def can_recalibrate(model: Predictor) -> bool:
    """Tell whether recalibration is a remedy that its kind of outcome has."""
    return Work.RECALIBRATION not in model.outcome.family.refused
