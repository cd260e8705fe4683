"""Fit the main analysis on subsets, a batch at a time, for all outcomes together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognome.data.partition import alike
from prognome.data.subsets import Subset
from prognome.engine.footprint import Footprint
from prognome.engine.problem import Problem
from prognome.engine.run import Run, stage_of
from prognome.engine.runner import Runner, Stage
from prognome.engine.together import in_turn, joined_stages
from prognome.errors import InputError
from prognome.models.lesioned import Lesioned

# A running fold holds the people-by-people matrices of every subset in its batch.
MOST_IN_BATCH = 10


def batched(problem: Problem, subsets: Iterable[Subset]) -> Iterator[Problem]:
    """Yield problems with a model per subset. None has more features in all than the study."""
    batches, room = list[list[Subset]](), 0
    for subset in dict.fromkeys(subsets):
        if subset.n_features > room or len(batches[-1]) == MOST_IN_BATCH:
            batches.append([])
            room = problem.features.values.shape[1]
        batches[-1].append(subset)
        room -= subset.n_features
    main = problem.main().without_idle_imputers()
    (model,) = main.models.values()
    for batch in batches:
        name = " ".join(subset.name for subset in batch)
        models = {each.name: Lesioned(model, each, problem.steps, name) for each in batch}
        yield replace(main, models=models)


class Job(NamedTuple):
    """One outcome's work on one batch."""

    problem: Problem
    stage: Stage

    @classmethod
    def of(cls, name: str, run: Run) -> "Job":
        """Make it of a batch's cross-validation."""
        return cls(run.problem, stage_of(name, run))


def by_subset(problem: Problem, values: np.ndarray) -> dict[str, np.ndarray]:
    """Name the subsets' values in an array that begins with imputers by models."""
    return dict(zip(problem.models, values[0], strict=False))


def run_jobs(runner: Runner, jobs: Sequence[Job]) -> None:
    """Finish a batch for every outcome before the next begins, so that its features are shared."""
    stages = []
    for places in alike(job.stage.name for job in jobs):
        named, steps = [jobs[place] for place in places], list[Stage]()
        for same in alike(tuple(job.problem.models) for job in named):
            steps += joined_stages([(named[n].problem, [named[n].stage], []) for n in same])
        stages.append(in_turn(steps))
    if stages:
        largest = max((job.problem for job in jobs), key=lambda each: Footprint.of(each).total(1))
        if runner.client is None:
            peak_memory(runner, largest)
        runner.run(stages, largest)


def peak_memory(runner: Runner, batch: Problem) -> float:
    """Return the bytes that a batch would take on this computer, or refuse it."""
    footprint = Footprint.of(batch)
    try:
        return footprint.total(runner.threads(footprint).most_callers)
    except InputError as error:
        advice = "It is the lesions that need so much; lesions = false leaves them out."
        raise InputError(f"{error} {advice}") from error
