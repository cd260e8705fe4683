"""The result of applying a model to new people, and the verdict that its tables support."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace

import pandas as pd

from prognome.claims.prognosis.verdict import SMALL_SAMPLE
from prognome.data.dataset import words_for
from prognome.data.overview import Overview, Summarised
from prognome.engine.references import MEAN, TITLES
from prognome.errors import InputError, counted, suggestion
from prognome.prediction.arms import trust_in
from prognome.prediction.correlation import RELATED
from prognome.prediction.outlook import Outlook
from prognome.prediction.predictor import Predictor
from prognome.prediction.trust import Trust, can_recalibrate
from prognome.results.origin import Origin
from prognome.results.records import ALPHA, Verdict
from prognome.targets.base import Target
from prognome.text.notes import Note, codes
from prognome.text.numbers import in_sentence, rounded, stated

# In the scores of a recalibration, the model as it was.
ORIGINAL = "before-recalibration"
MOST_IN_HEADLINE = 3


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Summarised):
    """The results of :func:`predict`. Each table is also a file of ``prognome predict``.

    Attributes
    ----------
    verdict : Verdict
    predictions : DataFrame
    scores, subgroups, decision_curve : DataFrame
        The external validation; empty without outcomes, or if it is ``withheld``.
    withheld : str or None
        Why nothing was scored or tested: it could not be checked that the people are new.
    roc, confusion, classification : DataFrame
        Its further tables for classes.
    warnings, notes : tuple of str
        Reasons to distrust the predictions; and what was left out, filled or assumed.
    level : float
    model : Predictor
    correlations, adjusted : DataFrame
        The tests of the outcome and of related measures; and for those, each person's values.
    remarks : dict of list of str
        What a person's page says beside their flag, with the ids that it applies to.
    origin : Origin
        The title, the input files and the versions of the software, for the report.
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    subgroups: pd.DataFrame
    warnings: tuple[Note | str, ...]
    notes: tuple[Note | str, ...]
    level: float
    model: Predictor
    _: KW_ONLY
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    classification: pd.DataFrame = field(default_factory=pd.DataFrame)
    correlations: pd.DataFrame = field(default_factory=pd.DataFrame)
    adjusted: pd.DataFrame = field(default_factory=pd.DataFrame)
    remarks: dict[str, list[str]] = field(default_factory=dict)
    decision_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    stand_ins: tuple[str, ...] = ()
    restrictions: tuple[Note | str, ...] = ()
    withheld: Note | str | None = None
    # How many are flagged for more than not being new, and how many are not new, by the code of the
    # warning on them. Before format 5, a warning on everyone gave no count.
    n_unusual: int = 0
    not_new: dict[str, int | None] = field(default_factory=dict)
    # The metric that a verdict rests on. Folders of format 3 and before have none: their verdict
    # rests on R², and the p of their outcome's correlation is one-sided.
    tested: str | None = None
    origin: Origin = field(default_factory=Origin)

    def overview(self) -> Overview:
        """Show any warnings, and the validation or else the predictions."""
        people = counted(len(self.predictions), "person")
        heading = f"Predictions of {self.target.label} for {people}"
        table = self.predictions.dropna(axis=1, how="all")
        if len(self.scores):
            table = self.scores.filter(["model", "metric", "value", "low", "high"])
        return Overview(heading, list(self.warnings), table, ["predictions", "scores", "notes"])

    @property
    def verdict(self) -> Verdict:
        """What these people show of the model. It is "untested" unless they validate it."""
        unchecked = (note for note in self.notes if "assumed_independent" in codes([note]))
        verdict = Verdict("untested", Note.of(*conclusions(self)), (*unchecked, *_remarks(self)))
        if not _is_validation(self):
            return verdict
        if not is_confirmed(self):
            return replace(verdict, finding="not supported")
        is_whole = pairs_confirmed(self) == self.target.family.contrasts
        return replace(verdict, finding="supported", qualifier=None if is_whole else "in part")

    @property
    def n_predicted(self) -> int:
        """The number of people with a prediction."""
        return int(self.target.family.as_numbers(self.predictions)["predicted"].count())

    @property
    def n_scored(self) -> int:
        """The number of people with both a prediction and an outcome that may test it."""
        table = self.target.family.as_numbers(self.predictions)
        both = table.reindex(columns=["predicted", "observed"]).dropna()
        return 0 if self.withheld else len(both)

    @property
    def is_recalibration(self) -> bool:
        """Whether the model was recalibrated on these very people."""
        return bool(len(self.scores) and (self.scores["model"] == ORIGINAL).any())

    @property
    def repeats_training(self) -> bool:
        """Whether the people who were scored seem to be those who trained the model."""
        return "same_means_as_training" in codes(self.warnings)

    @property
    def target(self) -> Target:
        """What was predicted."""
        return self.model.outcome


def trust_of(result: Prediction) -> Trust:
    """Return the model's claim, with any check of it in this result."""
    where = Note("in_new_people", count=result.n_scored)
    return trust_in(result.model, {where: result.scores} if _is_validation(result) else {})


def outlook_of(result: Prediction, person: str | None = None) -> Outlook:
    """Find a person by their id, or take the first."""
    rows = result.predictions.set_index("participant_id")
    if person is not None and person not in rows.index:
        raise InputError(f"Nobody has the id '{person}'. {suggestion(person, rows.index)}")
    row = rows.iloc[0] if person is None else rows.loc[person]
    return trust_in(result.model).outlook(result.model, result.level, row)


def outlooks(result: Prediction, *, of_predicted: bool = True) -> Iterator[Outlook]:
    """Put all on one scale, which is the change if a predicted person lacks the baseline."""
    rows, read = result.predictions.set_index("participant_id"), trust_in(result.model).outlook
    if "before" in rows and (rows["before"].isna() & rows["predicted"].notna()).any():
        rows = rows.drop(columns="before")
    everyone = (read(result.model, result.level, row) for _, row in rows.iterrows())
    return (each for each in everyone if each.is_predicted or not of_predicted)


def own_scores(result: Prediction) -> pd.DataFrame:
    """Return the model's rows of the scores, by metric. Only the main ones may lack a value."""
    rows = result.scores[result.scores["model"] == result.model.record.model]
    is_main = rows["metric"].isin(["r2", *result.target.family.leading_metrics])
    return rows[rows["value"].notna() | is_main].set_index("metric", drop=False)


def deciding_metric(result: Prediction) -> str:
    """Name the metric that a verdict rests on. A recalibration leaves people's order as it was."""
    return result.tested if result.tested and not result.is_recalibration else "r2"


def recalibration_errors(result: Prediction) -> list[str]:
    """Give the held-out error, that of the original model and that of the local mean."""
    errors = result.scores[result.scores["metric"] == result.target.family.error_metric]
    values = errors.set_index("model")["value"]
    return [rounded(values[n], values[MEAN]) for n in (result.model.record.model, ORIGINAL, MEAN)]


def correlations_of(result: Prediction, role: str) -> list[pd.Series]:
    """Return the correlation with the outcome, or those with related measures, as figures."""
    rows = result.correlations.rename(columns={"r": "value"}).iterrows()
    return [row for _, row in rows if row["role"] == role]


def strongest_correlations(result: Prediction) -> list[pd.Series]:
    """Choose the related measures for a headline."""
    rows = sorted(correlations_of(result, RELATED), key=lambda row: -abs(row["value"]))
    return sorted(rows, key=lambda row: row["p"])[:MOST_IN_HEADLINE]


def conclusions(result: Prediction) -> list[Note]:
    """Say what was predicted and how well, in the paragraphs of the verdict's headline."""
    related = [_of_measure(result, row) for row in strongest_correlations(result)]
    trust, count = trust_of(result), result.n_predicted
    if result.is_recalibration and (local := result.model.recalibration):
        done = Note("recalibrated_here", phrase=result.target.phrase, local=local, count=count)
        errors = recalibration_errors(result)
        worth = Note("recalibrated_errors", name=trust.error_name, errors=errors)
        return [Note.of(done, worth), *related]
    if len(result.scores):
        return [_of_validation(result, trust), *related]
    withheld = [Note("no_verdict_on_people")] if result.withheld else []
    summary = trust.summary(next(outlooks(result)).scale, count)
    return related or [*withheld, *trust.objections(), summary]


def is_confirmed(result: Prediction) -> bool:
    """Whether new people show that the model beats every reference model."""
    if not _is_validation(result) or _unbeaten(result):
        return False
    return bool(deciding_metric(result) != "r2" or own_scores(result).loc["r2", "value"] > 0)


def pairs_confirmed(result: Prediction) -> list[str]:
    """Name the AUCs of the pairs of classes that a validation shows to be told apart."""
    names, kinds = result.target.family.contrasts, result.target.metrics
    lows = own_scores(result)["low"] if is_confirmed(result) else pd.Series()
    return [name for name in names if lows.get(name, 0) > kinds[name].chance]


def _is_validation(result: Prediction) -> bool:
    if result.scores.empty or result.is_recalibration or result.repeats_training:
        return False
    return not _lacks_contrast(result)


def _lacks_contrast(result: Prediction) -> bool:
    """Tell whether nobody can be ranked, since all are of one class or have no event."""
    metric = deciding_metric(result)
    return result.target.metrics[metric].ranks and pd.isna(own_scores(result)["value"].get(metric))


def _leads(result: Prediction, metric: str) -> pd.DataFrame:
    return result.scores[result.scores["metric"] == f"{metric}_lead"]


def _unbeaten(result: Prediction) -> list[str]:
    leads = _leads(result, deciding_metric(result))
    return [TITLES[name] for name in leads.loc[~(leads["low"] > 0), "model"]]


def _of_validation(result: Prediction, trust: Trust) -> Note:
    """Give the finding, its figures and the average error."""
    target, r2 = result.target, own_scores(result).loc["r2", "value"]
    if result.stand_ins and r2 < 0 and deciding_metric(result) == "r2":
        return Note("stand_in_unlike", label=target.label, titles=result.stand_ins)
    if result.repeats_training:
        return Note("validates_nothing")
    if _lacks_contrast(result):
        return Note("nobody_to_compare", count=result.n_scored)
    confirmed, unbeaten = is_confirmed(result), _unbeaten(result)
    beaten = TITLES[MEAN] if result.scores["model"].nunique() == 2 else "every reference model"
    family, shown = target.family, pairs_confirmed(result)
    finding = Note(
        "validated" if confirmed else "not_validated" if unbeaten else "validated_no_variance",
        count=result.n_scored,
        what=Note("outcome_given_as", phrase=target.phrase, titles=result.stand_ins),
        partly=shown != family.contrasts,
        others=unbeaten or [beaten],
        figures="; ".join(f"{title} = {stated(row)}" for title, row in _figures(result)),
    )
    notes: list[str] = [finding]
    if confirmed and family.contrasts:
        notes += [*family.qualify(shown), Note("pairs_by_intervals")]
    notes.append(trust.error(trust.checks[-1]))
    if confirmed and min(r2, *_leads(result, "r2")["value"]) <= 0:
        notes.append(Note("ranks_but_miscalibrated", can_recalibrate=can_recalibrate(result.model)))
    return Note.of(*notes, *map(Note, trust.on_validation))


def _figures(result: Prediction) -> Iterator[tuple[str, pd.Series]]:
    """Give the model's figures, and its least certain lead unless they already tell the verdict."""
    rows, metrics, metric = own_scores(result), result.target.metrics, deciding_metric(result)
    for each in [*result.target.family.leading_metrics[:1], "r2"] if metric == "r2" else [metric]:
        yield in_sentence(metrics[each].title), rows.loc[each]
    if result.tested and len(leads := _leads(result, metric).dropna(subset="low")):
        least = leads.loc[leads["low"].idxmin()]
        is_above = rows.loc[metric, "low"] > metrics[metric].chance
        if len(leads) > 1 or is_above != (least["low"] > 0):
            yield f"lead over {TITLES[least['model']]}", least


def _of_measure(result: Prediction, row: pd.Series) -> Note:
    """Say whether the prediction is shown to go with a related measure."""
    code = "measure_related" if row["p_familywise"] <= ALPHA else "measure_not_related"
    if result.repeats_training:
        code = "measure_of_training_people"
    elif pd.isna(row["p"]):
        code = "measure_untested"
    return Note(
        "measure_and_prediction",
        claim=Note(code, row=row),
        phrase=result.target.phrase,
        features=words_for(result.model.spaces).features,
        row=row.dropna(),
        figure=stated(row),
        is_corrected=len(correlations_of(result, RELATED)) > 1,
    )


def _remarks(result: Prediction) -> list[Note]:
    """Say whether the predictions are at the right level, and what limits the finding."""
    if result.scores.empty:
        return [] if len(result.adjusted) else trust_of(result).limits()
    if result.repeats_training:
        return []
    rows, found, remedy = own_scores(result), [], can_recalibrate(result.model)
    first = result.target.family.first_metric
    kind = result.target.metrics[first]
    ranks_people = kind.ranks and rows["low"].get(first, 0) > kind.chance
    if _is_validation(result) and not is_confirmed(result) and ranks_people:
        title, by_r2 = in_sentence(kind.title), deciding_metric(result) == "r2"
        found.append(Note("ranks_above_chance_only", title=title, by_r2=by_r2))
    if "calibration_offset" in rows.index:
        offset = rows.loc["calibration_offset"]
        if offset["low"] > 0 or offset["high"] < 0:
            size = result.target.family.reading.shown(abs(offset["value"]))
            by = rounded(size) if pd.notna(size) else ""
            found.append(Note("predictions_shifted", offset=offset["value"], by=by, remedy=remedy))
    found += _shifted_classes(result, rows)
    if "coverage" in rows.index and (coverage := rows.loc["coverage"])["high"] < result.level:
        code = "intervals_too_narrow" if result.target.family.has_limits else "possible_too_few"
        found.append(Note(code, level=result.level, share=coverage["value"]))
    if result.n_scored < SMALL_SAMPLE:
        found.append(Note("validation_small", count=result.n_scored))
    return found


def _shifted_classes(result: Prediction, scores: pd.DataFrame) -> list[Note]:
    """Name any of several classes whose chances are off on average."""
    family = result.target.family
    names = {
        f"calibration_offset{e}": n
        for n, e in zip(family.outputs, family.endings, strict=False)
        if e
    }
    rows = scores.reindex(names).rename(names)
    sides = {"low": rows.index[rows["low"] > 0], "high": rows.index[rows["high"] < 0]}
    return [Note("chances_shifted", side=side, names=of) for side, of in sides.items() if len(of)]
