"""Fit an evaluation's primary analysis on everyone."""

import warnings
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from prognome.covariates.model import CovariateModel, Fit, Terms
from prognome.data.dataset import level_text
from prognome.engine import calibration as probabilities
from prognome.engine.comparators import MEAN, SITE
from prognome.engine.fitting import (
    expected_scores,
    fit_each,
    has_room,
    is_ours,
    seeded,
    seeded_imputers,
)
from prognome.engine.folds import Fold
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner
from prognome.errors import DataWarning, InputError
from prognome.inference.evaluate import Evaluation
from prognome.models.formula import Formula
from prognome.prediction.adjustment import Adjustment
from prognome.prediction.margins import Margins
from prognome.prediction.outcome import Outcome
from prognome.prediction.predictor import Accuracy, Predictor, Record
from prognome.prediction.regression import Regression
from prognome.prediction.sites import Sites, leave_sites_out
from prognome.prediction.strangeness import Scatter, Usual, sample, usual_traits
from prognome.prepare.gaps import ScanFilling
from prognome.prepare.training_set import TrainingSet
from prognome.seeds import draw_seed, stream
from prognome.targets.base import FoldTarget
from prognome.targets.change import ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget

# An effect or a mean that rested on one person would be that person's own value.
MIN_PEOPLE = 2


def train(evaluation: Evaluation, runner: Runner | None = None) -> Predictor:
    """Fit the first model, with the first imputer, on all the people of an evaluation.

    The evaluation's held-out errors give the model its intervals. If a column marks sites, one more
    cross-validation, which ``runner`` runs, leaves whole sites out to give intervals for new ones.

    Examples
    --------
    >>> import pandas as pd
    >>> from prognome import Dataset, Design, MeasureTarget, RidgeCPM, evaluate
    >>> X = np.random.default_rng(0).normal(size=(60, 45))
    >>> cohort = Dataset(X, pd.DataFrame({"iq": 100 + 15 * X[:, 0]}))
    >>> design = Design(repeats=1, permutations=0, intervals=False)
    >>> model = train(evaluate(RidgeCPM(), cohort, MeasureTarget("iq"), design=design))
    >>> model.predict(np.eye(45)[:2]).round().tolist()
    [115.0, 100.0]
    """
    problem = evaluation.problem.primary()
    ((name, model),) = problem.models.items()
    if not is_ours(model):
        raise InputError(
            f"'{name}' is not one of prognome's models, so it cannot be saved without a pickle."
        )
    if not evaluation.is_fitted:
        raise InputError(f"'{name}' could not be fitted in every fold, so there is no model.")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
        fitted = _fit(evaluation, problem)
    return _for_new_sites(fitted, problem, runner or Runner())


def _fit(evaluation: Evaluation, problem: Problem) -> Predictor:
    ((name, model),), everyone = problem.models.items(), np.arange(len(problem.battery))
    nobody, seed = everyone[:0], draw_seed(stream(problem.design.seed, "final model"))
    fold = Fold(0, nobody, everyone, nobody, seed)
    # The truths of these made-up people show the outcome as a weighted sum of its scores.
    probes = np.eye(problem.battery.shape[1] + 1)[:, 1:]
    (expected,) = expected_scores(problem, everyone, [problem.battery])
    imputers = seeded_imputers(problem, fold)
    (target,) = problem.target.prepare(problem.battery, probes, imputers, expected)
    rows = np.flatnonzero(~np.isnan(target.train))
    y, measured, rival = target.train[rows], target.measured[rows], problem.comparators.rival
    fits = {each: _regress(problem, each, rows, y, measured) for each in _kept(problem)}
    _, terms, fit = fits[rival]
    training = TrainingSet(
        problem.features, rows, groups=problem.groups[rows], confounds=terms.train
    )
    residuals, formula = training.residuals(y[:, None]), Formula(training.n_features, y.mean())
    if has_room(terms):
        (fitted,) = fit_each(seeded(model, seed), training, residuals, [target.battery[rows]])
        formula = fitted.formula().scaled(1, y[measured].mean() - residuals[measured].mean())
    formula = formula.scaled(target.scale, target.offset).compact()
    outcome, filling = _outcome(problem, target), _shareable(training)
    numbers = problem.covariates.only(
        [*problem.comparators.adjusted, problem.target.baseline or ""]
    )
    held_out = {each: _held_out(evaluation, each) for each in (name, MEAN)}
    observed, predicted = held_out[name]
    return Predictor(
        record=_record(evaluation, len(rows)),
        outcome=outcome,
        spaces={task: space.bare() for task, space in problem.dataset.spaces.items()},
        formula=formula,
        filling=filling,
        adjustment=None if rival == MEAN else Adjustment.of(rival, terms, fit, training, formula),
        mean=float(target.offset + target.scale * y[measured].mean()),
        comparators={
            each: _saved(problem, each, fitted, target)
            for each, fitted in fits.items()
            if each != MEAN
        },
        curves=_curves(problem, fold, target) if problem.has_classes else {},
        margins={
            each: Margins.of(*pair, by_class=problem.has_classes) for each, pair in held_out.items()
        },
        new_site_margins={},
        sites=None,
        scatters=[
            Scatter.of(problem.features.take(rows, task), filling.means[task])
            for task in map(sample, problem.features.layout.tasks)
        ],
        usual_scans=usual_traits(problem.features, rows, filling.means),
        usual_numbers=dict(
            zip(numbers.number_names, map(Usual.of, numbers.numbers[rows].T), strict=True)
        ),
        # A model that has learned little predicts a narrow range, just outside which is no alarm.
        usual_prediction=Usual.of(predicted[0], observed[0].std(ddof=1) / 2),
    )


def _kept(problem: Problem) -> list[str]:
    """Name the comparators to save. Site alone says nothing at a new site."""
    return [name for name in problem.comparators.columns if name != SITE]


_Fitted = tuple[CovariateModel, Terms, Fit]


def _regress(
    problem: Problem, comparator: str, rows: np.ndarray, y: np.ndarray, measured: np.ndarray
) -> _Fitted:
    covariates = problem.covariates.only(problem.comparators.columns[comparator])
    model = CovariateModel(covariates, rows, rows[:0], MIN_PEOPLE)
    ((_, terms, (fit,)),) = model.fit(y[:, None], measured)
    return model, terms, fit


def _saved(problem: Problem, comparator: str, fitted: _Fitted, target: FoldTarget) -> Regression:
    columns, design = problem.comparators.columns[comparator], problem.design
    required = [*design.all_confounds, problem.target.baseline]
    optional = [name for name in columns if name not in required]
    covariates, units = problem.covariates.only(columns), (target.offset, target.scale)
    return Regression.of(problem.dataset, covariates, optional, fitted, units)


def _for_new_sites(model: Predictor, problem: Problem, runner: Runner) -> Predictor:
    if (codes := problem.sites) is None:
        return model
    column, wider = problem.comparators.sites[0], {}
    counts = problem.dataset.column(column)[problem.tested].value_counts().sort_index()
    sites = Sites(column, [level_text(site) for site in counts.index[counts >= MIN_PEOPLE]])
    pooled = leave_sites_out(problem, codes, runner)
    for name, margins in model.margins.items():
        predicted = pooled.predicted[:, 0, problem.all_models.index(name)]
        if np.isfinite(predicted).any():
            elsewhere = Margins.of(
                pooled.observed[:, 0], predicted, by_class=problem.has_classes, sites=codes
            )
            wider[name] = margins.at_least(elsewhere)
    return replace(model, sites=sites, new_site_margins=wider if len(wider) == 2 else {})


def _curves(problem: Problem, fold: Fold, target: FoldTarget) -> dict[str, tuple[float, float]]:
    curves = zip(problem.all_models, probabilities.curves(problem, fold, target), strict=True)
    return {name: tuple(curve.tolist()) for name, curve in curves if name not in (MEAN, SITE)}


def _shareable(training: TrainingSet) -> ScanFilling:
    """Forget the means of the features that one person alone has. No model can have used those."""
    features, filling, rows = training.features, training.scan_filling, training.rows
    scanned = features.layout.by_column((~features.absent()[rows]).sum(axis=0))
    counts = scanned - features.gaps()[rows].sum(axis=0)
    return replace(filling, means=filling.means * (counts >= MIN_PEOPLE))


def _held_out(evaluation: Evaluation, model: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the observed and the predicted values, each as repeats by people."""
    table = evaluation.predictions
    own = table[(table["model"] == model) & (table["imputer"] == table["imputer"].iloc[0])]
    wide = own.pivot(index="repeat", columns="participant_id", values=["observed", "predicted"])
    return wide["observed"].to_numpy(), wide["predicted"].to_numpy()


def _record(evaluation: Evaluation, n_trained: int) -> Record:
    scores, problem = evaluation.scores, evaluation.problem
    model, imputer = problem.primary_names
    own = scores[
        scores["model"].isin([model, *problem.comparators.columns]) & (scores["imputer"] == imputer)
    ]
    rows = own.drop(columns="imputer").astype(object).where(own.notna(), None).to_dict("records")
    verdict, n_tested = evaluation.verdict, int(problem.tested.sum())
    return Record(
        model,
        imputer,
        n_trained,
        n_tested,
        verdict.finding,
        verdict.headline,
        [Accuracy(**row) for row in rows],
    )


def _outcome(problem: Problem, fitted: FoldTarget) -> Outcome:
    target = problem.target
    if isinstance(target, ChangeTarget):
        return Outcome("change", target.label, [target.after, target.before], [1, -1], 0, [])
    if isinstance(target, LatentTarget):
        weights = fitted.truth[1 : 1 + target.n_own] - fitted.truth[0]
        offset = float(fitted.truth[0])
        return Outcome("latent", target.label, list(target.latent), weights.tolist(), offset, [])
    if isinstance(target, ClassTarget):
        column, codes = problem.dataset.column(target.column), problem.battery[:, 0]
        classes = [level_text(column[codes == code].iloc[0]) for code in (0, 1)]
        return Outcome("classes", target.label, [target.column], [1], 0, classes)
    return Outcome("measure", target.label, [target.measures[0]], [1], 0, [])
