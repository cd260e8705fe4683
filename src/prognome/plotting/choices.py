"""Find the part of a result that a figure was asked for."""

from collections.abc import Iterable
from typing import TypeVar

from prognome.data.spaces import Space
from prognome.data.spaces.base import tasks_of
from prognome.errors import InputError, suggestion
from prognome.results.evaluation import Evaluation
from prognome.results.records import Importance

Kind = TypeVar("Kind", bound=Space)


def choose(what: str, given: str | None, among: Iterable[str]) -> str:
    """Return the given name, or by default the first."""
    names = list(dict.fromkeys(among))
    if not names:
        raise InputError(f"This result has no {what} to draw.")
    if given is not None and given not in names:
        raise InputError(f"This result has no {what} '{given}'. {suggestion(given, names)}")
    return names[0] if given is None else given


def features(
    result: Evaluation, kind: type[Kind], task: str | None, model: str | None
) -> tuple[Kind, Importance]:
    """Return one task's space, and what one model made of its features."""
    importance = result.importance[choose("model", model, result.importance)]
    tasks = {
        name: (space, importance.of(columns))
        for name, space, columns in tasks_of(result.setup.spaces)
        if isinstance(space, kind)
    }
    return tasks[choose(f"task of {kind.unit}s", task, tasks)]
