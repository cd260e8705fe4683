"""Estimate a run's time and memory from its shape, without fitting anything.

The constants were measured on one 2 GHz core. Times leave out the compiling of a first run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from prognome.claims.prognosis.claim import Prognosis
from prognome.engine.fit import INNER_FOLDS, Detail
from prognome.engine.folds import make_folds
from prognome.engine.footprint import Footprint, shape_of
from prognome.engine.problem import Problem
from prognome.engine.run import Run
from prognome.engine.runner import Runner, Stage
from prognome.imputers.base import BatteryImputer
from prognome.inference.significance import PermutationTest
from prognome.models.base import Shape
from prognome.tables.lesions.refits import FURTHER_SETS, batched, peak_memory

# The share of a fit that a further outcome on the same people must repeat.
_NOT_SHARED = 0.4
# Writing the tables and drawing the report, and what each further outcome adds to that.
_REPORT_SECONDS, _PER_OUTCOME = 3.0, 0.5


@dataclass(frozen=True)
class Cost:
    """What a command will need."""

    seconds: float
    n_bytes: float
    n_jobs: int


def estimate(claims: Sequence[Prognosis], runner: Runner, preparing: float = 0.0) -> Cost:
    """Add each outcome's cross-validations and the report to the seconds of ``preparing``."""
    problems = [each.problem for each in claims]
    footprint, shape = Footprint.of(problems[0]), shape_of(problems[0])
    models = problems[0].models.values()
    shared = max((model.shared_seconds(shape) for model in models), default=0)
    threads = runner.threads(footprint)
    seconds, seen = 0.0, set()
    for problem, (observed, permuted) in zip(problems, map(_seconds, claims), strict=True):
        people = problem.tested.tobytes()
        seconds += permuted + observed * (_NOT_SHARED if people in seen else 1)
        seen.add(people)
    peaks = [footprint.total(threads.most_callers)]
    subsets = (lesion.subset for lesion in claims[0].lesions.plan.lesions)
    for batch in batched(problems[0], subsets):
        shared += sum(model.shared_seconds(shape) for model in batch.models.values())
        peaks.append(peak_memory(runner, batch))
    alone = preparing + shared + _REPORT_SECONDS + _PER_OUTCOME * (len(problems) - 1)
    return Cost(alone + seconds / threads.count(), max(peaks), threads.most_callers)


def estimate_simulation(
    stages: Sequence[Stage], problem: Problem, runner: Runner, preparing: float = 0.0
) -> Cost:
    """Do the same for a simulation, each of whose work items is a fold under every imputer."""
    footprint, n = Footprint.of(problem), len(problem.battery)
    threads = runner.threads(footprint)
    n_train = n - n / len(make_folds(problem, "folds", 0))
    # With nothing hidden is one more fit, and a latent outcome is scored in two ways.
    ways = 2 if problem.target.n_parts > 1 else 1
    fits = ways * (1 + len(problem.imputers)) * _fit_seconds(problem, n_train)
    each = fits + _imputing_seconds(problem, n_train)
    seconds = sum(stage.count for stage in stages) * each / threads.count()
    memory = footprint.total(threads.most_callers)
    return Cost(preparing + _REPORT_SECONDS + seconds, memory, threads.most_callers)


def _seconds(claim: Prognosis) -> tuple[float, float]:
    """Return the time of the work that outcomes with the same people share, and of the rest."""
    problem, lesions = claim.problem, claim.lesions
    n, n_features = problem.features.values.shape
    stages = [*claim.observed_stages, *claim.permuted_stages]
    runs = [run for stage in stages for run in stage.runs]
    runs += [run for job in lesions.first_jobs() for run in job.stage.runs]
    shared = sum(_run_seconds(run) for run in runs if run.size <= 1)
    own = sum(_run_seconds(run) for run in runs if run.size > 1)
    further = batched(problem, lesions.plan.networks_alone if lesions.size.folds else ())
    shared += FURTHER_SETS * sum(_run_seconds(Run(each, [lesions.size.folds])) for each in further)
    if problem.target.baseline in problem.references.adjusted:  # a finding gets a second test
        second = PermutationTest(problem.main(), claim.observed.repeats)
        own += sum(map(_run_seconds, second.stage.runs))
    # The test of patterns is one product of the permuted outcomes with the features.
    return shared, own + problem.design.n_permutations * (6e-11 * n + 2e-8) * n_features


def _run_seconds(run: Run) -> float:
    if not (folds := [fold for repeat in run.repeats for fold in repeat]):
        return 0.0
    is_rough = run.detail(0, folds[0]) <= Detail.ROUGH
    problem = run.problem.without_chances() if is_rough else run.problem
    n_train = fmean(len(fold.train(problem.groups)) for fold in run.repeats[0][:10])
    return len(folds) * run.size * _fold_seconds(problem, n_train, run.size)


def _fold_seconds(problem: Problem, n: float, batch: int = 1) -> float:
    """Return one fold's time for each of the ``batch`` permutations that share it."""
    models = _fit_seconds(problem, n, batch)
    if problem.tested.all() and problem.target.n_parts == 1:
        return models  # nothing to impute, so one fit serves all
    return len(problem.imputers) * models + _imputing_seconds(problem, n)


def _fit_seconds(problem: Problem, n: float, batch: int = 1) -> float:
    shape = shape_of(problem)._replace(n_people=n, n_targets=batch)
    parts: dict[str, float] = {}
    for model in problem.models.values():
        needs_inner_folds = problem.target.family.has_curves and not model.gives_held_out
        fits = INNER_FOLDS if needs_inner_folds else 1
        parts |= {name: fits * seconds for name, seconds in model.seconds(shape).items()}
    models = sum(parts.values()) + _covariate_seconds(problem, n, shape)
    return models * len(problem.target.family.outputs) + _harmonising_seconds(problem, n, shape)


def _imputing_seconds(problem: Problem, n: float) -> float:
    imputers = [each for each in problem.imputers.values() if isinstance(each, BatteryImputer)]
    return sum(imputer.seconds(n, problem.battery.shape[1]) for imputer in imputers)


def _harmonising_seconds(problem: Problem, n: float, shape: Shape) -> float:
    """Allow for ComBat, and for the inner products that folds then cannot share."""
    width = shape.n_features + shape.n_logarithms if problem.design.harmonise else 0
    return (1.2e-8 + 2.5e-11 * n) * n * width / shape.n_targets


def _covariate_seconds(problem: Problem, n: float, shape: Shape) -> float:
    """Allow for the reference models, and for freeing the features of the covariates."""
    adjusted = problem.adjusted
    terms = adjusted.numbers.shape[1] + int(adjusted.categories.max(axis=0, initial=0).sum())
    per_batch = (0.001 + 3e-9 * n * shape.n_features) / shape.n_targets
    each = per_batch + 1e-4 + 4e-4 * adjusted.numbers.shape[1] + 2e-7 * n * terms
    return each if len(problem.references.columns) > 1 else 0
