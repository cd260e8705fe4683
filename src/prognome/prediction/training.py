"""Fit an evaluation's main model on everyone."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from prognome.data.dataset import predictor_space
from prognome.data.lesions import shared_mask_values
from prognome.engine.fit import fold_outcomes
from prognome.engine.folds import Fold, folds_of
from prognome.engine.problem import Problem
from prognome.engine.references import MEAN
from prognome.engine.run import Run, curves_of, stage_of
from prognome.engine.runner import Runner
from prognome.engine.together import run_together
from prognome.errors import DataWarning, InputError
from prognome.prediction.arms import fit_trial
from prognome.prediction.outputs import FittedOutput
from prognome.prediction.overlap import known_people
from prognome.prediction.predictor import Accuracy, Predictor, Record, Sites
from prognome.prediction.ranges import Scatter, TrainingRange, scan_ranges
from prognome.results.evaluation import Evaluation
from prognome.results.outcomes import Outcomes
from prognome.seeds import draw_seed, stream
from prognome.stats.conformal import margins

MOST_LOTS = 10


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
    problems = list(map(_main, evaluations))
    runs = {each: _leaving_sites_out(each, s) for each in problems if (s := each.sites) is not None}
    run_together(runner, [(p, [stage_of("Accuracy at new sites", r)], []) for p, r in runs.items()])
    for evaluation, problem in zip(evaluations, problems, strict=True):
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
            fitted = _fit(evaluation, problem)
        yield _for_new_sites(fitted, runs[problem]) if problem in runs else fitted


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
    outcomes = fold_outcomes(problem, fold, problem.battery[None], probes)
    rows = np.flatnonzero(~np.isnan(outcomes[0].train))
    family = target.family
    curves = curves_of(problem, fold, outcomes)
    held_out = {each: _held_out(evaluation, each) for each in (name, MEAN)}
    observed, predicted = family.amounts(held_out[name][0])[0, 0], held_out[name][1][0, 0]
    read = [*problem.references.adjusted, target.baseline or ""]
    if predictors := predictor_space(problem.dataset.spaces):
        read += predictors.numbers
    numbers = problem.covariates.only(read)
    model = Predictor(
        record=_record(evaluation, len(rows)),
        outcome=target.saved(outcomes[0].truth),
        spaces={task: space.bare() for task, space in problem.dataset.spaces.items()},
        titles=list(problem.dataset.titles),
        outputs=[FittedOutput.of(problem, fold, each) for each in outcomes],
        covariate_model=problem.references.covariate_model,
        curves=dict(zip(problem.all_models, curves[0, 0], strict=True)),
        spreads={each: found for each, pair in held_out.items() if (found := family.spread(*pair))},
        trial=fit_trial(evaluation, problem, fold),
        scales=problem.dataset.scales(),
        known_people=known_people(
            evaluation.people, family.as_numbers(evaluation.predictions), problem.main_names[1]
        ),
        margins={
            each: np.array([margins(errors) for errors in family.errors(*pair)])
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
    tasks = [(scans[rows], average) for _, scans, average in model.sampled(problem.features.values)]
    return replace(
        model,
        scatters=[Scatter.of(*task) for task in tasks],
        scan_ranges=[scan_ranges(*task) for task in tasks],
    )


def _leaving_sites_out(problem: Problem, sites: np.ndarray) -> Run:
    """Predict everyone from other sites only. More than ten sites are left out in ten lots."""
    lots, people = sites % MOST_LOTS, np.flatnonzero(problem.tested)
    generator = stream(problem.design.seed, "new sites")
    folds = folds_of(people, lots[people], np.arange(len(lots)), generator, lots)
    return Run(problem.without_chances(), [folds])


def _for_new_sites(model: Predictor, run: Run) -> Predictor:
    problem, (found,) = run.problem, run.held_out
    column, wider = problem.references.sites[0], {}
    for name, at_known_sites in model.margins.items():
        predicted = found.predicted[:, 0, problem.all_models.index(name)]
        if np.isfinite(predicted).any():
            errors = problem.target.family.errors(found.observed[:, 0, 0], predicted)
            wider[name] = np.fmax(at_known_sites, [margins(e, problem.sites) for e in errors])
    sites = Sites.of(problem.dataset, column, problem.tested)
    return replace(model, sites=sites, new_site_margins=wider if len(wider) == 2 else {})


def _held_out(evaluation: Evaluation, model: str) -> list[np.ndarray]:
    """Return the observed and the predicted values, each as repeats by columns by people."""
    table, columns = evaluation.predictions, evaluation.target.family.columns
    rows = table[(table["model"] == model) & (table["imputer"] == table["imputer"].iloc[0])]
    shape = rows["repeat"].nunique(), -1, len(columns)
    return [
        rows[list(titles)].to_numpy().reshape(shape).swapaxes(1, 2)
        for titles in zip(*columns, strict=True)
    ]


def _record(evaluation: Evaluation, n_trained: int) -> Record:
    scores, setup = evaluation.scores, evaluation.setup
    model, imputer = setup.main_names
    main = scores[
        scores["model"].isin([model, *setup.references.columns]) & (scores["imputer"] == imputer)
    ]
    verdict = evaluation.verdict
    return Record(
        model,
        imputer,
        n_trained,
        setup.n_tested,
        verdict.finding,
        verdict.headline,
        Accuracy.of(main),
        group=setup.design.group,
        metric=evaluation.tested_metric,
        qualifier=verdict.qualifier if verdict.finding == "supported" else None,
    )
