"""Estimate a run's time and memory from its shape, without fitting anything.

The constants were measured on one 2 GHz core. Times leave out the compiling of a first run.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prognome.engine.fit import INNER_FOLDS
from prognome.engine.folds import make_folds
from prognome.engine.footprint import Footprint, shape_of
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner, Stage
from prognome.imputers.base import BatteryImputer
from prognome.inference import intervals
from prognome.models.base import Shape
from prognome.results.records import ONLY
from prognome.tables import learning_curve
from prognome.tables.lesions.plan import LesionPlan
from prognome.tables.lesions.refits import SETS_ON_AVERAGE, SizeTest, batched, peak_memory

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


def estimate(problems: Sequence[Problem], runner: Runner, preparing: float = 0.0) -> Cost:
    """Add each outcome's cross-validations and the report to the seconds of ``preparing``."""
    footprint, shape = Footprint.of(problems[0]), shape_of(problems[0])
    models = problems[0].models.values()
    shared = max((model.shared_seconds(shape) for model in models), default=0)
    threads, seconds, seen = runner.threads(footprint), 0.0, set()
    for problem in problems:
        observed, permuted = map(sum, zip(_seconds(problem), _lesion_seconds(problem), strict=True))
        seconds += permuted + observed * (_NOT_SHARED if problem.tested.tobytes() in seen else 1)
        seen.add(problem.tested.tobytes())
    plan, peaks = LesionPlan.of(problems[0]), [footprint.total(threads.most_callers)]
    for batch in batched(problems[0], (lesion.subset for lesion in plan.lesions)):
        shared += sum(model.shared_seconds(shape) for model in batch.models.values())
        peaks.append(peak_memory(runner, batch))
    alone = preparing + shared + _REPORT_SECONDS + _PER_OUTCOME * (len(problems) - 1)
    return Cost(alone + seconds / threads.count(), max(peaks), threads.most_callers)


def estimate_simulation(
    stages: Sequence[Stage], problem: Problem, runner: Runner, preparing: float = 0.0
) -> Cost:
    """Do the same for a simulation, each of whose work items is a fold under every imputer."""
    footprint, n = Footprint.of(problem), len(problem.battery)
    threads, n_train = runner.threads(footprint), n - n / len(make_folds(problem, "folds", 0))
    # With nothing hidden is one more fit, and a latent outcome is scored in two ways.
    ways = 2 if problem.target.n_parts > 1 else 1
    fits = ways * (1 + len(problem.imputers)) * _fit_seconds(problem, n_train)
    each = fits + _imputing_seconds(problem, n_train)
    seconds = sum(stage.count for stage in stages) * each / threads.count()
    memory = footprint.total(threads.most_callers)
    return Cost(preparing + _REPORT_SECONDS + seconds, memory, threads.most_callers)


def _seconds(problem: Problem) -> tuple[float, float]:
    """Return the time for the real scores, and for the permuted ones."""
    design, n = problem.design, len(problem.battery)
    n_folds = len(make_folds(problem, "folds", 0))
    n_train = n * (1 - 1 / n_folds)
    once = design.n_repeats * n_folds * _fold_seconds(problem, n_train)
    if intervals.why_not(problem) is None:
        in_halves = 2 * intervals.count_halvings(problem) * intervals.folds_per_half(problem)
        once += in_halves * _fold_seconds(problem, n_train / 2)
    seconds = once * (2 if problem.references.adjusted else 1)
    # The test of patterns is one product of the permuted outcomes with the features.
    permuting = design.n_permutations * (6e-11 * n + 2e-8) * problem.features.values.shape[1]
    problem = problem.without_chances()  # what follows runs no inner folds for them
    baseline, permuted = (
        problem.target.baseline,
        [problem if design.permutes_all else problem.main()],
    )
    if baseline:  # the test given the baseline score, or the one without it
        permuted.append(problem.main())
    if design.arm:  # the sign flips, and the outcome model and the benefit that they start from
        permuted.append(problem.main())
        seconds += 3 * design.n_repeats * n_folds * _fold_seconds(problem, n_train)
    for tested in map(Problem.without_idle_imputers, permuted):
        batch = max(min(tested.batch_size, design.n_permutations), 1)
        n_fits = design.n_permutations * design.n_repeats * n_folds
        permuting += n_fits * _fold_seconds(tested, n_train, batch)
    for share in learning_curve.SHARES if design.learning_curve else ():
        seconds += learning_curve.DRAWS * n_folds * _fold_seconds(problem.main(), share * n_train)
    return seconds, permuting


def _lesion_seconds(problem: Problem) -> tuple[float, float]:
    """Return the same for its lesions."""
    plan, n = LesionPlan.of(problem), len(problem.battery)

    def once(batches: Iterable[Problem], n_folds: int, together: int = 1) -> float:
        return sum(n_folds * _fold_seconds(each, n - n / n_folds, together) for each in batches)

    n_folds, subsets = len(make_folds(problem, "folds", 0)), [each.subset for each in plan.lesions]
    seconds = problem.design.n_repeats * once(batched(problem, subsets), n_folds)
    if not plan.n_permutations:
        return seconds, 0
    size = SizeTest(problem, plan.networks_alone)
    seconds += SETS_ON_AVERAGE * once(batched(problem, plan.networks_alone), len(size.folds))
    together = min(problem.main().batch_size, plan.n_permutations)
    alone = batched(problem, plan.subsets(ONLY))
    return seconds, plan.n_permutations * problem.design.n_repeats * once(alone, n_folds, together)


def _fold_seconds(problem: Problem, n: float, batch: int = 1) -> float:
    """Return one fold's time for each of the ``batch`` permutations that share it."""
    models = _fit_seconds(problem, n, batch)
    if problem.tested.all() and problem.target.n_parts == 1:
        return models  # nothing to impute, so one fit serves all
    return len(problem.imputers) * models + _imputing_seconds(problem, n)


def _fit_seconds(problem: Problem, n: float, batch: int = 1) -> float:
    shape, parts = shape_of(problem)._replace(n_people=n, n_targets=batch), dict[str, float]()
    for model in problem.models.values():
        needs_inner_folds = problem.target.family.events and not model.gives_held_out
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
