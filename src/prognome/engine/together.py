"""Run the stages of several outcomes as one, so that they share each fold's feature work."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from prognome.data.partition import alike
from prognome.engine.fit import Seen
from prognome.engine.fold_result import FoldResult
from prognome.engine.problem import Problem
from prognome.engine.runner import Runner, Stage, WorkItem
from prognome.errors import listed

# An outcome, its stages that may share work items with other outcomes', and those too large to.
Part = tuple[Problem, Sequence[Stage], Sequence[Stage]]


def run_together(runner: Runner, parts: Sequence[Part]) -> None:
    """Run every outcome's stages. Those with one name count as one stage."""
    for places in alike(id(problem.features) for problem, *_ in parts):
        stages = joined_stages([parts[place] for place in places])
        if len(places) < len(parts):  # the same names will come again, for other outcomes
            outcomes = listed((parts[place][0].target.label for place in places), 1)
            stages = [replace(stage, name=f"{stage.name} ({outcomes})") for stage in stages]
        runner.run(stages, parts[places[0]][0])


def joined_stages(parts: Sequence[Part]) -> list[Stage]:
    """Return one stage of each name, for outcomes that have the same features."""
    by_name = dict[str, list[Stage]]()
    for people in alike(problem.tested.tobytes() for problem, *_ in parts):
        stages = [stage for place in people for stage in parts[place][1]]
        for same in alike((stage.name, stage.count) for stage in stages):
            by_name.setdefault(stages[same[0]].name, []).append(_fused([stages[n] for n in same]))
    for stage in (stage for *_, apart in parts for stage in apart):
        by_name.setdefault(stage.name, []).append(stage)
    return [in_turn(stages) for stages in by_name.values()]


def in_turn(stages: Sequence[Stage]) -> Stage:
    """Make one stage of several, whose items follow each other.

    Three outcomes with 199 permutations each still count to 199. Unequal counts have no such total.
    """
    first, items = stages[0], chain.from_iterable(stage.items for stage in stages)
    asked = first.asked if all(stage.asked == first.asked for stage in stages) else None
    return replace(first, count=sum(stage.count for stage in stages), items=items, asked=asked)


def _fused(stages: Sequence[Stage]) -> Stage:
    """Make one item of each fold. On the same people, stages of one kind have the same folds."""
    if len(stages) == 1:
        return stages[0]

    def items() -> Iterator[WorkItem]:
        for each in zip(*(stage.items for stage in stages), strict=True):
            work = partial(_run_all, [item.work for item in each])
            yield WorkItem(partial(_key, each), work, partial(_collect, each))

    return replace(stages[0], items=items())


def _key(items: Sequence[WorkItem]) -> str:
    return hashlib.sha256(" ".join(item.key() for item in items).encode()).hexdigest()[:32]


def _run_all(works: Sequence[Any]) -> list[FoldResult]:
    seen: Seen = {}
    return [result for work in works for result in work(seen=seen)]


def _collect(items: Sequence[WorkItem], results: list[FoldResult]) -> None:
    count = len(results) // len(items)
    for number, item in enumerate(items):
        item.collect(results[number * count :][:count])
