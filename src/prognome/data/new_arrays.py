"""Make sure that new people's arrays were read as those were that a model learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset
from prognome.data.given import BY_TITLES, UNNAMED, is_titled, require_upper
from prognome.data.labels import in_counting_order, order_by_title
from prognome.data.spaces import EdgeSpace, Space, TableSpace, tasks_of
from prognome.data.spaces.base import Reading
from prognome.data.spaces.table import UNNAMED_TABLE, measure_names
from prognome.errors import InputError


def of_array(X: Any, trained: Mapping[str, Space]) -> Dataset:
    """Return people who have only features. Matrices are read as the model's were."""
    table = pd.DataFrame(index=X.index if isinstance(X, pd.DataFrame) else range(len(X)))
    is_stack = not isinstance(X, pd.DataFrame) and len(X) > 0 and np.ndim(X[0]) == 2
    if isinstance(X, pd.DataFrame) and set(X.columns) & set(measure_names(trained)):
        return Dataset(X, table, {UNNAMED_TABLE: TableSpace(X.columns)})  # however few the rows
    return Dataset(X, table, trained if is_stack else None)


def named_as_trained(
    people: Dataset, trained: Mapping[str, Space], titles: Sequence[str]
) -> Dataset:
    """Give unnamed matrices the name of the model's task, and refuse what was read otherwise.

    ``titles`` are those of the DataFrame that the model learned from, if it did.
    """
    is_old = any(isinstance(s, EdgeSpace) and s.reading.titles is None for s in trained.values())
    if is_old or not trained or list(people.spaces) == [UNNAMED]:
        people = _as_given(people)
    if list(people.spaces) == [UNNAMED_TABLE]:
        people = _by_title(people, trained)
    if people.titles and not (people.spaces or is_old):
        people = _by_edge_titles(people, trained, titles)
    if not people.spaces:
        _check_plain(people, trained)
    elif list(people.spaces) == [UNNAMED] and len(trained) == 1:
        people = replace(people, spaces=dict.fromkeys(trained, people.spaces[UNNAMED]))
    for name, space in people.spaces.items():
        if "values" not in space.reading.settings:  # it was not read from arrays
            continue
        if not trained:
            raise InputError(
                "The model learned from plain numbers, not from connectomes. Give new people's "
                "features in the same form, without 'spaces' or 'edge_order'."
            )
        if name in trained:
            _check_scale(space.reading, trained[name].reading)
    return people


def _as_given(people: Dataset) -> Dataset:
    """Undo what was made of a DataFrame's titles alone, since the model knows better."""
    spaces = [s for s in people.spaces.values() if isinstance(s, EdgeSpace) and not s.reading.kind]
    present = pd.Index([title for space in spaces for title in space.reading.titles or ()])
    if not (spaces and present.is_unique and sorted(present) == sorted(people.titles)):
        return people
    if tuple(present) == people.titles and list(people.spaces) != [UNNAMED]:
        return people
    return replace(people, X=people.X[:, present.get_indexer(people.titles)], spaces={})


def _by_edge_titles(people: Dataset, trained: Mapping[str, Space], known: Sequence[str]) -> Dataset:
    """Put titled columns in the order of training, and read as edges those that are known so."""
    frame = pd.DataFrame(people.X, people.table.index, people.titles, copy=False)
    edges = [(space, at) for _, space, at in tasks_of(trained) if isinstance(space, EdgeSpace)]
    if len(trained) == len(edges) == 1 and is_titled(people.titles, edges[0][0]):
        return replace(people, X=frame, spaces=trained)
    if sorted(known) == sorted(names := measure_names(trained)):
        known = names  # a training DataFrame was put in the order of its spaces
    known = known or [
        title
        for space in trained.values()
        for title in (space.names if isinstance(space, TableSpace) else space.reading.titles or ())
    ]
    is_whole = len(known) == sum(space.size for space in trained.values()) or not trained
    if order := order_by_title(people.titles, known if is_whole else [], "X"):
        frame = frame.iloc[:, order]
    elif edges and frame.columns.is_unique:
        frame = frame[in_counting_order(people.titles)]
    if any(is_titled(list(frame.columns[at]), space) for space, at in edges):
        return replace(people, X=frame, spaces=trained)
    return replace(people, X=frame.to_numpy(), titles=tuple(frame.columns))


def _by_title(people: Dataset, trained: Mapping[str, Space]) -> Dataset:
    """Match a DataFrame's columns to a model's tables by title, and to the rest by position."""
    given, wanted = measure_names(people.spaces), measure_names(trained)
    if not given:
        return people
    name, first = next(iter(trained.items()), ("", None))
    if len(trained) == 1 and isinstance(first, TableSpace):
        return replace(people, spaces={name: replace(first, names=given)})
    if sorted(wanted) == sorted(given):
        order = pd.Index(given).get_indexer(wanted)
        return replace(people, X=people.X[:, order], spaces={}, titles=())
    return replace(people, spaces={})


def _check_plain(people: Dataset, trained: Mapping[str, Space]) -> None:
    for name, space, columns in tasks_of(trained):
        order = space.reading.settings.get("edge_order")
        if order == BY_TITLES:
            raise InputError(
                "The model's own edges were placed by their titles. Give new ones as a DataFrame "
                "with such titles, or as labelled matrices."
            )
        if order == "tril" or (order and space.reading.taken_as in ("r", "covariance")):
            raise InputError(
                "The model's own vectors were reordered or transformed, so it must be told how to "
                f'read new ones. Give Dataset(X, table, model.spaces, edge_order="{order}").'
            )
        if isinstance(space, EdgeSpace) and not order and columns.stop <= people.X.shape[1]:
            require_upper(people.X[:, columns], name)


def _check_scale(new: Reading, trained: Reading) -> None:
    """A few matrices of Fisher z can look like r, and the reverse."""
    differs = (new.taken_as == "r") != (trained.taken_as == "r")
    look_alike = new.diagonal == trained.diagonal or trained.is_fisher_z is None
    if differs and look_alike and not new.settings["values"]:
        raise InputError(
            f"The model's connectomes were {'' if trained.taken_as == 'r' else 'not '}taken for "
            'r, and these were read otherwise. Give Dataset values="r" to have them '
            'Fisher-transformed, or values="z" to use them as they are.'
        )
