"""Refit the main analysis on subsets of the features: a study's parts, and random nodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prognome.data.partition import alike
from prognome.data.shapes import count_nodes
from prognome.data.subsets import Piece, Subset
from prognome.engine.folds import make_folds
from prognome.engine.footprint import Footprint
from prognome.engine.problem import Problem
from prognome.engine.run import Run, stage_of
from prognome.engine.runner import Runner, Stage
from prognome.engine.together import in_turn, joined_stages
from prognome.errors import InputError
from prognome.inference.scoring import mean_scores
from prognome.inference.significance import TIE
from prognome.models.lesioned import Lesioned
from prognome.seeds import stream
from prognome.stats.nulls import p_values

# A running fold holds the people-by-people matrices of every subset in its batch.
MOST_IN_BATCH = 10
# Every network meets the first number of sets. It goes on to the second only if it predicts and has
# beaten them all. To stop early can only withhold a small p, so p stays valid.
FIRST_SETS, ALL_SETS = 9, 49
# For estimates of time: one network in five goes on.
FURTHER_SETS = (ALL_SETS - FIRST_SETS) / 5
# Random sets would otherwise cost more than all the rest of a large study.
MOST_FOLDS, MOST_FOLDS_IF_MANY, MANY_PEOPLE = 5, 3, 300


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


class SizeTest:
    """Sets each network alone against random sets of as many nodes, since size alone helps.

    It scores both alike, by one short cross-validation.
    """

    def __init__(self, problem: Problem, networks: Sequence[Subset]) -> None:
        design = problem.design
        if not design.left_out:
            most = MOST_FOLDS if problem.n_units < MANY_PEOPLE else MOST_FOLDS_IF_MANY
            folds = design.folds if isinstance(design.folds, int) else most
            design = replace(design, folds=min(folds, most))
        self._problem = replace(problem, design=design)
        self.folds = make_folds(self._problem, "folds", 0) if networks else []
        self._counts = dict.fromkeys(networks, FIRST_SETS)
        self._refits: list[Run] = []
        self._scores: dict[str, np.ndarray] = {}

    def first_jobs(self) -> list[Job]:
        """Return those of the networks and their first random sets."""
        return self._jobs("Lesions, random networks")

    def further_jobs(self) -> list[Job]:
        """Return those of the networks that are still unbeaten."""
        for network in self._counts:
            scores = self._contest(network)
            if scores[0] > 0 and (scores[0] > scores[1:] + TIE).all():
                self._counts[network] = ALL_SETS
        return self._jobs("Lesions, more random networks")

    def p(self, subset: Subset) -> float:
        """Return the share of sets, the network included, that did at least as well as it."""
        if subset not in self._counts:
            return np.nan
        return float(p_values(self._contest(subset)[:, None], TIE)[0][0])

    def _jobs(self, name: str) -> list[Job]:
        subsets = (each for network in self._counts for each in self._entrants(network))
        batches = batched(self._problem, (s for s in subsets if s.name not in self._scores))
        self._refits = [Run(batch, [self.folds]) for batch in batches]
        return [Job.of(name, refit) for refit in self._refits]

    def _entrants(self, network: Subset) -> list[Subset]:
        """Return a network and its random sets, which all networks of its size share."""
        ((task, _, nodes),) = network.pieces
        columns, size = self._problem.features.layout.tasks[task], len(nodes or ())
        n_nodes, seed = count_nodes(columns.stop - columns.start), self._problem.design.seed
        generator = stream(seed, "random nodes", task, size)
        drawn = (generator.permutation(n_nodes)[:size] for _ in range(self._counts[network]))
        return [network, *(Subset((Piece.among(task, each),)) for each in drawn)]

    def _contest(self, network: Subset) -> np.ndarray:
        while self._refits:
            refit = self._refits.pop()
            scores = mean_scores(refit.problem, refit.held_out)[
                self._problem.references.main_metric
            ]
            self._scores |= zip(refit.problem.models, scores[0], strict=False)
        return np.array([self._scores[each.name] for each in self._entrants(network)])
