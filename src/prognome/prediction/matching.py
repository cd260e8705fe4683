"""Check that new people's features are the model's, and put them in its order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.spaces import EdgeSpace, Space
from prognome.errors import InputError, listed


def require_tasks(given: list[str], wanted: list[str]) -> None:
    """Refuse another set of tasks."""
    if set(given) != set(wanted):
        raise InputError(
            f"The model was trained on the task{'s' * (len(wanted) > 1)} {listed(wanted)}, but "
            f"these people have {listed(given) or 'none'}. Give one [brain.NAME] section for each, "
            "by the same name."
        )


def matched(people: Dataset, spaces: Mapping[str, Space], n_features: int) -> Dataset:
    """Return the people with the model's columns, or refuse with the cause."""
    if not (people.spaces and spaces):
        if people.X.shape[1] != n_features:
            raise InputError(
                f"The model takes {n_features:,} features; these people have {people.X.shape[1]:,}."
            )
        return replace(people, spaces=spaces)
    require_tasks(list(people.spaces), list(spaces))
    parts = {name: people.X[:, columns] for name, _, columns in people.tasks()}
    as_given = list(people.spaces) == list(spaces)
    for name, space in spaces.items():
        if (places := _places_of_fewer_nodes(people.spaces[name], space)) is not None:
            whole = np.full((len(people.X), space.size), np.nan, people.X.dtype, order="F")
            whole[:, places], parts[name], as_given = parts[name], whole, False
        elif cause := space.unlike(people.spaces[name]):
            raise InputError(f"The model cannot be used on this '{name}': {cause}.")
    X = people.X if as_given else np.hstack([parts[name] for name in spaces])
    return replace(people, X=X, spaces=spaces)


def _places_of_fewer_nodes(given: Space, wanted: Space) -> np.ndarray | None:
    """Find the edges of labelled files that leave out a few regions, as some pipelines' do."""
    if not (isinstance(given, EdgeSpace) and isinstance(wanted, EdgeSpace) and given.is_named):
        return None
    present = np.isin(wanted.names, given.names)
    if (
        present.all()
        or present.mean() < 0.75
        or not np.array_equal(wanted.names[present], given.names)
    ):
        return None
    first, second = wanted.ends
    return np.flatnonzero(present[first] & present[second])
