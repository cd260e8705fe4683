"""Test whether the images' part of a saved model's prediction goes with a measure of new people."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import stats

from prognome.data.algebra import orthonormal
from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.problem import Problem
from prognome.errors import InputError, listed
from prognome.families.base import Work
from prognome.inference.shuffling import Shuffler, stratifying
from prognome.inference.significance import FEW_PERMUTATIONS, TIE
from prognome.prediction.predictor import Predictor
from prognome.results.records import ALPHA
from prognome.stats.estimates import MIN_JACKKNIFED, scale_of
from prognome.stats.metrics import ACCURACY, accuracy, sum_without_each
from prognome.stats.nulls import p_values
from prognome.targets.catalogue import target_of_column
from prognome.text.notes import Note

OUTCOME, RELATED = "outcome", "related"
DEFAULT_PERMUTATIONS = 999
# The people who must be left over once each covariate's terms have taken one.
MIN_SPARE = 5
_FISHER = scale_of(ACCURACY["r"])


@dataclass(frozen=True)
class Correlations:
    """A row per measure; the values that were correlated, by measure and person; and any notes.

    ``restrictions`` says what the permutations respected, in phrases for the methods.
    """

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    adjusted: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    restrictions: tuple[str, ...] = ()


def with_outcome(
    model: Predictor, people: Dataset, observed: np.ndarray, design: Design
) -> Correlations:
    """Test for a correlation with the model's outcome. A validation stands without it."""
    label = model.outcome.label
    if Work.CORRELATION in model.outcome.family.refused:
        return Correlations()
    people = replace(people, table=people.table.assign(**{label: observed}))
    # The validation has looked for gross outcomes, and flags the people with gross covariates.
    quantities = [*design.quantities, label] if model.outcome.amounts else design.quantities
    design = replace(design, quantities=quantities, accept_extremes=list(people.table))
    try:
        found = with_measures(model, people, [label], design, OUTCOME)
    except InputError as error:
        return Correlations(notes=(Note("correlation_untested", error=error),))
    return replace(found, table=found.table.assign(measure=label))


def with_measures(
    model: Predictor, people: Dataset, names: Sequence[str], design: Design, role: str = RELATED
) -> Correlations:
    """Test for a correlation of either sign with each of some measures."""
    model.outcome.family.require(Work.RELATED, model.outcome.label)
    names = list(dict.fromkeys(names))
    part = pd.Series(_part_from_features(model, people), people.table.index)
    has_any = pd.concat(map(people.column, names), axis=1).notna().any(axis=1)
    # One cohort for all the measures, so that their permutations move together.
    kept = (part.notna() & has_any).to_numpy()
    if not kept.any():
        raise InputError(f"Nobody has both a prediction and {listed(names)}.")
    cohort = Dataset(people.X[kept, :0], people.table[kept])
    tests = [_Test(model, _problem(model, cohort, name, design), part) for name in names]
    count = DEFAULT_PERMUTATIONS if design.permutations is None else design.permutations
    statistics = np.column_stack([test.statistics(count) for test in tests])
    p, familywise = p_values(statistics, TIE)
    rows = [test.row(each[1:]) for test, each in zip(tests, statistics.T, strict=True)]
    table = pd.DataFrame(rows).assign(
        p=p if count else np.nan, p_familywise=familywise if count else np.nan, permutations=count
    )
    table.insert(1, "role", role)
    notes = (note for test in tests for note in test.notes(count))
    adjusted = pd.concat([test.adjusted() for test in tests], ignore_index=True)
    return Correlations(table, adjusted, tuple(dict.fromkeys(notes)), tests[0].restrictions())


def _part_from_features(model: Predictor, people: Dataset) -> np.ndarray:
    """Return what the features add to the covariates' prediction, before any curve or limit."""
    whole, mean, *_ = model.apply(model.outputs[:1], people)[0]
    return np.asarray(whole - (model.covariates.predict(people) if model.covariates else mean))


def _problem(model: Predictor, cohort: Dataset, name: str, design: Design) -> Problem:
    """Pose the measure as a study's outcome, given the new study's covariates and the model's."""
    confounds, predictors = [*design.confounds], [*design.predictors]
    categories, quantities = {*design.categories}, {*design.quantities}
    if covariates := model.covariates:
        confounds += covariates.required
        predictors += covariates.optional
        categories |= set(covariates.categories) - quantities
        # A confound of whole numbers may still be codes, but a baseline is a score.
        quantities |= {model.outcome.baseline or ""} - categories
    if model.predictors:  # they are what is tested
        predictors = [each for each in predictors if each not in model.predictors.predictors]
    trained_at = model.sites.column if model.sites and model.sites.column in cohort.table else None
    site = design.site or trained_at
    if trained_at and trained_at != site:  # one column under two titles
        confounds = [each for each in confounds if each != trained_at]
    used = {*confounds, *predictors}
    held = Design(
        group=design.group,
        site=site,
        lesion_size=False,  # the model's covariates already hold it
        permute_within=design.permute_within,
        confounds=list(dict.fromkeys(confounds)),
        predictors=[each for each in dict.fromkeys(predictors) if each not in confounds],
        categories=sorted(categories & used),
        quantities=sorted(quantities & {*used, name} - {site}),
        accept_extremes=design.accept_extremes,
        seed=design.seed,
    )
    measure = target_of_column(name, cohort, held.quantities)
    measure.family.require(Work.CORRELATION, name)
    return Problem.of({}, cohort, measure, None, held)


class _Test:
    """The partial correlation of one measure with the images' part of the prediction."""

    def __init__(self, model: Predictor, problem: Problem, part: pd.Series) -> None:
        self._problem, self._shuffler = problem, Shuffler(problem)
        self._rows = rows = np.flatnonzero(problem.tested)
        pair = np.column_stack([problem.battery[:, 0], part[problem.dataset.table.index]])[rows]
        # The model took its covariates out of the features, so its part depends on them too.
        terms = [model.covariates.design(problem.dataset)[rows]] if model.covariates else []
        if problem.adjusted:
            regression = problem.adjusting(rows)
            of_measure, of_part = regression.choose(pair, np.ones(len(rows), bool))
            extras = {*regression.finer(of_measure, len(rows)), *of_part}
            terms.append(regression.terms(sorted(extras)).train)
        self._basis = orthonormal(np.hstack(terms)) if terms else np.empty((len(rows), 0))
        self._spare = len(rows) - self._basis.shape[1]
        if self._spare < MIN_SPARE:
            raise InputError(
                f"{len(rows)} people with {problem.target.label} are too few to hold "
                f"{listed(problem.references.adjusted)} constant; at least "
                f"{self._basis.shape[1] + MIN_SPARE} are needed."
            )
        self._measure, self._part = map(self._beyond_covariates, pair.T)
        self._groups = np.unique(problem.groups[rows], return_inverse=True)[1]

    def statistics(self, count: int) -> np.ndarray:
        """Return the size of the real measure's correlation, and then of so many permuted ones.

        Each is in its own standard errors, so that unequal spread cannot pass for a correlation.
        """
        permuted = (self._shuffler.battery(number)[self._rows, 0] for number in range(count))
        r, errors = self._correlations([self._measure, *map(self._beyond_covariates, permuted)])
        return np.asarray(np.abs(_FISHER.forward(r)) / errors)

    def _correlations(self, measures: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return each r, and the jackknife's standard error of its Fisher z."""
        values, count = np.array(measures), self._groups.max() + 1
        r, usual = accuracy(values, self._part)["r"], 1 / np.sqrt(self._spare - 3)
        if count < MIN_JACKKNIFED:
            return r, np.full(len(r), usual)
        without_each = accuracy(values, self._part, sum_without_each(self._groups))["r"]
        # The jackknife does not refit the covariates, each of whose terms costs a person.
        widening = np.sqrt((len(self._rows) - 3) / (self._spare - 3))
        errors = widening * _FISHER.forward(without_each).std(axis=1) * np.sqrt(count - 1)
        return r, np.where(errors > TIE, errors, usual)

    def row(self, permuted: np.ndarray) -> dict[str, object]:
        """Give the correlation, with an interval that leaves out zero just if p is significant."""
        (r,), (error,) = self._correlations([self._measure])
        problem, count = self._problem, self._groups.max() + 1
        low, high, rank = np.nan, np.nan, int(ALPHA * (len(permuted) + 1))
        if count >= MIN_JACKKNIFED:
            reach = np.sort(permuted)[-rank] + TIE if rank else stats.t.ppf(0.975, count - 1)
            low, high = _FISHER.back(_FISHER.forward(r) + reach * error * np.array([-1, 1]))
        return {
            "measure": problem.target.label,
            "given": ", ".join(problem.references.adjusted) or None,
            "people": len(self._rows),
            "r": r,
            "low": low,
            "high": high,
        }

    def adjusted(self) -> pd.DataFrame:
        """Return what the covariates leave of each person's two values."""
        columns = {
            "measure": self._problem.target.label,
            "participant_id": self._problem.dataset.ids[self._rows],
            "value": self._measure,
            "prediction": self._part,
        }
        return pd.DataFrame(columns)

    def restrictions(self) -> tuple[str, ...]:
        """Say what the permutations respected."""
        group, strata = self._problem.design.group, stratifying(self._problem)
        together = [Note("kept_levels_together", group=group)] if group else []
        return (*together, *([Note("stayed_within_levels", strata=strata)] if strata else []))

    def notes(self, count: int) -> list[Note]:
        """Say who was left out of the test, and what limits it."""
        label, notes = self._problem.target.label, []
        if lacking := len(self._problem.dataset.excluded):
            notes.append(Note("left_out_of_correlations", count=lacking))
        if not self._part.any():
            notes.append(Note("nothing_to_correlate"))
        elif count and self._shuffler.log_count < np.log(FEW_PERMUTATIONS):
            distinct = round(float(np.exp(self._shuffler.log_count)))
            notes.append(Note("few_ways_to_permute", label=label, distinct=distinct))
        return notes

    def _beyond_covariates(self, values: np.ndarray) -> np.ndarray:
        rest = values - values.mean() - self._basis @ (self._basis.T @ values)
        # What remains of a value that the covariates decide is rounding error.
        is_real = np.linalg.norm(rest) > TIE * np.linalg.norm(values)
        return np.asarray(rest if is_real else np.zeros(len(rest)))
