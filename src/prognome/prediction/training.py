"""Fit an evaluation's main model on everyone."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from prognome.covariates.model import CovariateModel
from prognome.data.dataset import level_text, predictor_space
from prognome.data.lesions import shared_mask_values
from prognome.engine.calibration import final_chance_curves, fit_curves
from prognome.engine.fitting import (
    batches,
    expected_scores,
    fit_fold,
    fold_responses,
    has_room,
    seeded,
    seeded_imputers,
)
from prognome.engine.folds import Fold
from prognome.engine.pooling import Pooled
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN, SITE
from prognome.engine.runner import Runner
from prognome.engine.together import run_together
from prognome.errors import DataWarning, InputError
from prognome.models.formula import Formula
from prognome.prediction.arms import fit_trial
from prognome.prediction.margins import margins
from prognome.prediction.outputs import Output
from prognome.prediction.overlap import known_people
from prognome.prediction.predictor import Predictor
from prognome.prediction.ranges import Scatter, TrainingRange, scan_ranges
from prognome.prediction.record import Accuracy, Record
from prognome.prediction.regression import Regression
from prognome.prediction.sites import Sites, leave_sites_out
from prognome.prediction.spread import spreads
from prognome.prepare.step import MIN_SHARED
from prognome.results.evaluation import Evaluation, by_output
from prognome.results.outcomes import Outcomes
from prognome.seeds import draw_seed, stream
from prognome.targets.records import FoldOutcome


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
    if isinstance(evaluation, Outcomes):
        raise InputError("A model predicts one outcome. Choose it first, as in train(result[0]).")
    (model,) = train_each([evaluation], runner or Runner())
    return model


def train_each(evaluations: Sequence[Evaluation], runner: Runner) -> Iterator[Predictor]:
    """Yield the final model of each outcome."""
    problems, at_new_sites = list(map(_main, evaluations)), dict[Problem, Pooled]()
    stages = [leave_sites_out(each, partial(at_new_sites.__setitem__, each)) for each in problems]
    run_together(runner, [(p, each, []) for p, each in zip(problems, stages, strict=True) if each])
    for evaluation, problem in zip(evaluations, problems, strict=True):
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
            fitted = _fit(evaluation, problem)
        yield _for_new_sites(fitted, problem, at_new_sites.get(problem))


def why_no_model(evaluation: Evaluation) -> str | None:
    """Return the reason that an evaluation gives no final model, if there is one."""
    if evaluation.problem is None:
        return "A result from a folder holds no data. Its model is model.npz there."
    if not evaluation.is_fitted:
        name = evaluation.setup.models[0]
        return f"'{name}' could not be fitted in every fold, so there is no model."
    return None


def _main(evaluation: Evaluation) -> Problem:
    if (reason := why_no_model(evaluation)) or not evaluation.problem:
        raise InputError(reason)
    return evaluation.problem.main()


def _fit(evaluation: Evaluation, problem: Problem) -> Predictor:
    target, everyone, name = problem.target, np.arange(len(problem.battery)), problem.all_models[0]
    nobody, seed = everyone[:0], draw_seed(stream(problem.design.seed, "final model"))
    fold = Fold(0, nobody, everyone, nobody, seed)
    # The truths of these made-up people show the outcome as a weighted sum of its scores.
    probes = np.eye(problem.battery.shape[1] + 1)[:, 1:]
    (expected,) = expected_scores(problem, everyone, [problem.battery])
    responses = target.prepare(problem.battery, probes, seeded_imputers(problem, fold), expected)
    rows = np.flatnonzero(~np.isnan(responses[0].train))
    curves = _curves(problem, fold) if target.is_class else {}
    held_out = {each: _held_out(evaluation, each) for each in (name, MEAN)}
    observed, predicted = (values[0, 0] for values in held_out[name])
    read = [*problem.references.adjusted, target.baseline or ""]
    if predictors := predictor_space(problem.dataset.spaces):
        read += predictors.numbers
    numbers = problem.covariates.only(read)
    model = Predictor(
        record=_record(evaluation, len(rows)),
        outcome=target.saved(responses[0].truth),
        spaces={task: space.bare() for task, space in problem.dataset.spaces.items()},
        titles=list(problem.dataset.titles),
        outputs=[_output(problem, response, seed) for response in responses],
        covariate_model=problem.references.covariate_model,
        curves={each: curve for each, curve in curves.items() if each != SITE},
        chance_curves=final_chance_curves(problem, fold),
        margins={
            each: np.array([margins(errors) for errors in target.errors(*pair)])
            for each, pair in held_out.items()
        },
        new_site_margins={},
        sites=None,
        scatters=[],
        scan_ranges=[],
        mask_values=shared_mask_values(problem.dataset),
        column_ranges={
            column: TrainingRange.of(values[rows])
            for column, values in zip(numbers.number_names, numbers.numbers.T, strict=True)
        },
        # A model that has learned little predicts a narrow range, just outside which is no alarm.
        prediction_range=TrainingRange.of(predicted, observed.std(ddof=1) / 2),
    )
    known = known_people(evaluation.people, evaluation.predictions, model.record.imputer)
    model = replace(model, scales=problem.dataset.scales(), known_people=known)
    if not target.is_class:
        firsts = {each: [values[:, 0] for values in pair] for each, pair in held_out.items()}
        model = replace(model, spreads=spreads(firsts))
    if evaluation.trial:
        fit = partial(_output, problem, seed=seed)
        model = replace(model, trial=fit_trial(evaluation, problem, fold, fit))
    tasks = [(scans[rows], average) for _, scans, average in model.sampled(problem.features.values)]
    return replace(
        model,
        scatters=[Scatter.of(*task) for task in tasks],
        scan_ranges=[scan_ranges(*task) for task in tasks],
    )


def _curves(problem: Problem, fold: Fold) -> dict[str, list[float]]:
    """Calibrate as a fold does. One person stands in as its test set."""
    stand_in = replace(fold, test=fold.pool[:1])
    responses = fold_responses(problem, stand_in, problem.battery[None])
    curves = fit_curves(problem, responses, fit_fold(problem, stand_in, responses))
    return {name: curve[0].tolist() for name, curve in curves.items()}


def _output(problem: Problem, response: FoldOutcome, seed: int) -> Output:
    (batch,) = batches(np.arange(len(problem.battery)), [response])
    nobody, units, fits, references = batch.rows[:0], (response.offset, response.scale), {}, {}
    required = [*problem.design.all_confounds, problem.target.baseline]
    for name, columns in problem.references.columns.items():
        covariates = problem.covariates.only(columns)
        regression = CovariateModel(covariates, batch.rows, nobody, MIN_SHARED)
        ((_, terms, (fit,)),) = regression.fit(batch.Y, batch.measured)
        fits[name] = terms, fit
        if name not in (MEAN, SITE):  # site alone says nothing at a new site
            optional = [column for column in columns if column not in required]
            fitted = regression, terms, fit
            references[name] = Regression.of(problem.dataset, covariates, optional, fitted, units)
    (terms, fit), mean = fits[problem.references.covariate_model], fits[MEAN][1].intercept
    training = batch.training_set(problem, terms, nobody)
    residuals, formula = training.residuals(batch.Y), Formula(training.n_features, mean)
    if has_room(terms):
        (model,) = problem.models.values()
        (model,) = seeded(model, seed).fit_outcomes(training, residuals, batch.batteries)
        formula = model.formula().scaled(1, mean - residuals[batch.measured].mean())
    formula = formula.scaled(response.scale, response.offset).compact()
    steps = [
        s.shareable(training.cohort, batch.rows, formula.use) for s in training.preparation.steps
    ]
    mean = float(response.offset + response.scale * mean)
    output = Output(steps, formula, mean, references, terms.rotation, fit.covariance)
    if formula.logarithms and (logs := training.logarithms):
        use = Formula(logs.n_features, weights=formula.logarithms.weights).use
        output.log_steps.extend(
            s.shareable(logs.cohort, logs.rows, use) for s in logs.preparation.steps
        )
    return output


def _for_new_sites(model: Predictor, problem: Problem, pooled: Pooled | None) -> Predictor:
    if (codes := problem.sites) is None or pooled is None:
        return model
    column, wider = problem.references.sites[0], {}
    counts = problem.dataset.column(column)[problem.tested].value_counts().sort_index()
    sites = Sites(column, [level_text(site) for site in counts.index[counts >= MIN_SHARED]])
    for name, at_known_sites in model.margins.items():
        predicted = pooled.predicted[:, 0, :, problem.all_models.index(name)]
        if np.isfinite(predicted).any():
            errors = problem.target.errors(pooled.observed[:, 0], predicted)
            wider[name] = np.fmax(at_known_sites, [margins(each, codes) for each in errors])
    return replace(model, sites=sites, new_site_margins=wider if len(wider) == 2 else {})


def _held_out(evaluation: Evaluation, model: str) -> list[np.ndarray]:
    """Return the observed and the predicted values, each as repeats by outputs by people."""
    table, target = evaluation.predictions, evaluation.target
    rows = table[(table["model"] == model) & (table["imputer"] == table["imputer"].iloc[0])]
    names = (
        list(by_output(each, np.array(target.outputs), target))
        for each in ("observed", "predicted")
    )
    shape = (rows["repeat"].nunique(), -1, len(target.outputs))
    return [rows[columns].to_numpy().reshape(shape).swapaxes(1, 2) for columns in names]


def _record(evaluation: Evaluation, n_trained: int) -> Record:
    scores, setup = evaluation.scores, evaluation.setup
    model, imputer = setup.main_names
    main = scores[
        scores["model"].isin([model, *setup.references.columns]) & (scores["imputer"] == imputer)
    ]
    rows = (
        main.drop(columns=["imputer", "target"])
        .astype(object)
        .where(main.notna(), None)
        .to_dict("records")
    )
    verdict, n_tested = evaluation.verdict, setup.n_tested
    return Record(
        model,
        imputer,
        n_trained,
        n_tested,
        verdict.finding,
        verdict.headline,
        [Accuracy(**row) for row in rows],
        group=setup.design.group,
        metric=evaluation.tested_metric,
        qualifier=verdict.qualifier if verdict.finding == "supported" else None,
    )
