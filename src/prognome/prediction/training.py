"""Fit an evaluation's primary analysis on everyone."""

import warnings
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from prognome.data.dataset import level_text
from prognome.data.scan_filling import ScanFilling
from prognome.data.training_set import TrainingSet
from prognome.errors import DataWarning, InputError
from prognome.evaluation import probabilities
from prognome.evaluation.confounds import ConfoundModel
from prognome.evaluation.evaluate import Evaluation
from prognome.evaluation.fitting import battery_of, fit_each, is_ours, line, seeded, seeded_imputers
from prognome.evaluation.folds import Fold
from prognome.evaluation.problem import MEAN, Problem
from prognome.prediction.adjustment import learn_adjustment
from prognome.prediction.margins import margins
from prognome.prediction.outcome import Outcome
from prognome.prediction.predictor import Accuracy, Predictor, Record
from prognome.prediction.strangeness import Usual, usual_traits
from prognome.seeds import draw_seed, stream
from prognome.targets.base import FoldTarget
from prognome.targets.change import ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget

# An effect or a mean that rested on one person would be that person's own value.
MIN_PEOPLE = 2


def train(evaluation: Evaluation) -> Predictor:
    """Fit the first model, with the first imputer, on all the people of an evaluation.

    The evaluation's held-out errors give the model its intervals.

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
        return _fit(evaluation, problem)


def _fit(evaluation: Evaluation, problem: Problem) -> Predictor:
    ((name, model),), everyone = problem.models.items(), np.arange(len(problem.battery))
    nobody, seed = everyone[:0], draw_seed(stream(problem.design.seed, "final model"))
    fold = Fold(0, nobody, everyone, nobody, seed)
    # The truths of these made-up people show the outcome as a weighted sum of its scores.
    probes = np.eye(problem.battery.shape[1] + 1)[:, 1:]
    (target,) = problem.target.prepare(problem.battery, probes, seeded_imputers(problem, fold))
    rows = np.flatnonzero(~np.isnan(target.train))
    y, confounds = target.train[rows], ConfoundModel(problem.confounds, rows, nobody, MIN_PEOPLE)
    terms = confounds.terms(confounds.choose(y))[0]
    training = TrainingSet(problem.features, rows, groups=problem.groups[rows], confounds=terms)
    residuals, batteries = training.residuals(y[:, None]), [battery_of(target)[rows]]
    (fitted,) = fit_each(seeded(model, seed), training, residuals, batteries)
    formula, adjustment = fitted.formula().scaled(target.scale, target.offset).compact(), None
    if problem.confounds:
        adjustment = learn_adjustment(problem, confounds, training, formula, y, target.scale)
    outcome, filling = _outcome(problem, target), _shareable(training)
    numbers = [*problem.confounds.number_names, *outcome.columns[1:] * (outcome.kind == "change")]
    held_out = {each: _held_out(evaluation, each) for each in (name, MEAN)}
    observed, predicted = held_out[name]
    return Predictor(
        record=_record(evaluation, len(rows)),
        outcome=outcome,
        spaces={task: space.bare() for task, space in problem.dataset.spaces.items()},
        formula=formula,
        filling=filling,
        adjustment=adjustment,
        mean=float(target.offset + target.scale * y.mean()),
        baseline_line=_baseline_line(target),
        curves=_curves(problem, fold, target) if problem.has_classes else {},
        margins={each: margins(np.subtract(*own)) for each, own in held_out.items()},
        usual_scans=usual_traits(problem.features, rows, filling.means),
        usual_numbers={each: Usual.of(problem.dataset.scores([each])[rows, 0]) for each in numbers},
        # A model that has learned little predicts a narrow range, just outside which is no alarm.
        usual_prediction=Usual.of(predicted[0], observed[0].std(ddof=1) / 2),
    )


def _curves(problem: Problem, fold: Fold, target: FoldTarget) -> dict[str, tuple[float, float]]:
    curves = zip(problem.predictors, probabilities.curves(problem, fold, target), strict=True)
    return {name: tuple(curve.tolist()) for name, curve in curves if name != MEAN}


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
        scores["model"].isin([model, *problem.comparators]) & (scores["imputer"] == imputer)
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


def _baseline_line(target: FoldTarget) -> tuple[float, float] | None:
    if target.baselines is None:
        return None
    at_zero, at_one = target.offset + target.scale * line(
        target.train, target.baselines[0], np.array([0.0, 1.0])
    )
    return float(at_zero), float(at_one - at_zero)
