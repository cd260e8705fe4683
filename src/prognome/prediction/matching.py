"""Check that new people's features are the model's, and put them in its order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset, predictor_space, with_predictors
from prognome.data.new_arrays import named_as_trained
from prognome.data.spaces import Space
from prognome.errors import InputError, listed
from prognome.text.notes import Note


def require_tasks(given: list[str], wanted: list[str]) -> None:
    """Refuse another set of tasks."""
    if set(given) != set(wanted):
        raise InputError(
            f"The model was trained on the task{'s' if wanted[1:] else ''} {listed(wanted)}, but "
            f"these people have {listed(given) or 'none'}. Give one [brain.NAME] section for each, "
            "by the same name."
        )


def matched(
    people: Dataset, spaces: Mapping[str, Space], n_features: int, titles: Sequence[str]
) -> Dataset:
    """Return the people with the model's columns, or refuse with the cause."""
    if predictors := predictor_space(spaces):
        return with_predictors(people, predictors)
    people = named_as_trained(people, spaces, titles)
    if not (people.spaces and spaces):
        if people.X.shape[1] != n_features:
            raise InputError(
                f"The model takes {n_features:,} features; these people have {people.X.shape[1]:,}."
            )
        return replace(people, spaces=spaces)
    require_tasks(list(people.spaces), list(spaces))
    _require_own_titles(people, spaces)
    parts = {name: people.X[:, columns] for name, _, columns in people.tasks()}
    in_order, notes = {name: people.spaces[name] for name in spaces}, []
    for name, space in spaces.items():
        # The files may hold the same features in another order.
        if reordered := in_order[name].stored_like(space):
            in_order[name], order = reordered
            parts[name] = parts[name][:, order]
            notes.append(Note("features_in_model_order", unit=space.unit, task=name))
        if cause := _unlike(space, in_order[name]):
            raise InputError(f"The model cannot be used on this '{name}': {cause}.")
    if list(people.spaces) == list(spaces) and not notes:
        return people
    X = np.hstack([parts[name] for name in spaces])
    return replace(people, X=X, spaces=in_order, notes=(*people.notes, *notes))


def _require_own_titles(people: Dataset, spaces: Mapping[str, Space]) -> None:
    """Refuse a task whose titles are those of another, since both may pair the same nodes."""
    trained = {name: set(space.reading.titles or ()) for name, space in spaces.items()}
    for name, space in people.spaces.items():
        given = set(space.reading.titles or ())
        for other in (o for o, titles in trained.items() if given and given == titles):
            if trained[name] and given != trained[name]:
                raise InputError(
                    f"The columns given for '{name}' have the titles of the model's '{other}'. "
                    "Give each task its own columns."
                )


def _unlike(trained: Space, given: Space) -> str | None:
    """Say why a task is not the model's. Maps that just say less of what they hold will do."""
    if (sessions := trained.reading.sessions) != given.reading.sessions:
        return "it was trained with " + (f"change = {sessions}" if sessions else "no 'change'")
    if cause := trained.unlike(given):
        return cause
    contents = trained.reading.content, given.reading.content
    ours, theirs = (set(filter(None, content.casefold().split(", "))) for content in contents)
    if ours - theirs and theirs - ours:
        return f"its maps hold '{given.reading.content}', not '{trained.reading.content}'"
    return None


def unchecked(people: Dataset, spaces: Mapping[str, Space]) -> tuple[list[str], list[str]]:
    """Return notes on what could not be compared, and warnings where a scale may differ."""
    doubts = [space.doubts(task, people.spaces[task]) for task, space in spaces.items()]
    notes = [note for each, _ in doubts for note in each]
    return notes, [warning for _, each in doubts for warning in each]
