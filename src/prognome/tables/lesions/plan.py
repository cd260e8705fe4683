"""Which parts of a study are lesioned, and which features each refit keeps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from prognome.data.connectomes.anatomy import in_atlas_order
from prognome.data.dataset import level_text, natural_order
from prognome.data.partition import alike
from prognome.data.spaces import EdgeSpace, Space
from prognome.data.subsets import Piece, Subset
from prognome.engine.problem import Problem
from prognome.errors import InputError, listed, suggestion
from prognome.models.adapter import Adapter
from prognome.results.records import ONLY, WHOLE_TASK, WITHOUT
from prognome.text.notes import Note

MIN_NODES, MOST_NETWORKS = 3, 40
# Lesions take a fifth of the study's permutations, but no fewer than these. The second is for the
# slower models, if nobody asked for lesions.
SHARE_OF_PERMUTATIONS, FEWEST_PERMUTATIONS, FEWEST_UNASKED = 5, 199, 49
_NO_NETWORK = ("", "n/a")


class Lesion(NamedTuple):
    """One row of the table. ``n_nodes`` is that of the part, and NaN if it is no connectome."""

    task: str
    part: str
    kind: str
    n_nodes: float
    subset: Subset


@dataclass(frozen=True)
class LesionPlan:
    """A study's lesions, the permutations that test them, and notes on what was passed over."""

    lesions: tuple[Lesion, ...] = ()
    n_permutations: int = 0
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, problem: Problem) -> "LesionPlan":
        """Work it out from the design and the node tables, and refuse what cannot be done."""
        asked, spaces = problem.design.lesions, problem.dataset.spaces
        if asked is False or (asked is None and len(spaces) < 2):
            return cls()
        if asked is True and len(spaces) < 2:
            raise InputError(
                "lesions = true compares tasks or tables, and this study does not have several. "
                'To compare networks, name a column of the node table: lesions = "network".'
            )
        if reason := _why_not_refitted(problem):
            return cls(notes=(Note("tasks_not_tried", reason=reason),))
        networks = _networks_by_task(dict(spaces), asked) if isinstance(asked, str) else {}
        whole = [Piece(task, space.size) for task, space in enumerate(spaces.values())]
        lesions, notes = list[Lesion](), list[Note]()
        for task, (name, space) in enumerate(spaces.items()):
            before, after = whole[:task], whole[task + 1 :]
            n_nodes = space.n_nodes if isinstance(space, EdgeSpace) else np.nan
            if len(spaces) > 1:
                kept = {ONLY: Subset((whole[task],)), WITHOUT: Subset((*before, *after))}
                lesions += [Lesion(name, WHOLE_TASK, kind, n_nodes, kept[kind]) for kind in kept]
            if name in networks:
                order = in_atlas_order(networks[name], getattr(space, "nodes", None))
                found = _of_networks(name, networks[name], before, after)
                lesions += sorted(found, key=lambda lesion: order.index(lesion.part))
                notes += _passed_over(name, networks[name])
            elif networks and isinstance(space, EdgeSpace):
                notes.append(Note("lesioned_whole", task=name, column=asked))
        return cls(tuple(lesions), _count_permutations(problem), tuple(notes))

    def subsets(self, kind: str) -> list[Subset]:
        """Return those of one kind of row."""
        return [lesion.subset for lesion in self.lesions if lesion.kind == kind]

    @property
    def further_subsets(self) -> list[Subset]:
        """Those that lack a part. Of two tasks, each alone is the study without the other."""
        return [each for each in self.subsets(WITHOUT) if each not in self.subsets(ONLY)]

    @property
    def networks_alone(self) -> list[Subset]:
        """Those that are set against random nodes."""
        return [each for each in self.subsets(ONLY) if each.pieces[0].nodes is not None]


def _why_not_refitted(problem: Problem) -> Note | None:
    """Spare a model that needs its columns where they are, or refuse it if lesions were asked."""
    (name, model), is_asked = next(iter(problem.models.items())), problem.design.lesions is not None
    if model.names_features:
        reason = Note("fixed_features", model=name)
        if is_asked:
            raise InputError(
                f"'lesions' cannot be used, because {reason}. List another model first."
            )
        return reason
    parameters = model.estimator.get_params() if isinstance(model, Adapter) else {}
    is_pipeline = any("__" in each for each in parameters)
    return Note("needs_all_columns", model=name) if is_pipeline and not is_asked else None


def _count_permutations(problem: Problem) -> int:
    count, model = problem.design.n_permutations, next(iter(problem.models.values()))
    is_slow = model.default_permutations <= FEWEST_PERMUTATIONS
    fewest = FEWEST_UNASKED if is_slow and problem.design.lesions is None else FEWEST_PERMUTATIONS
    return max(count // SHARE_OF_PERMUTATIONS, min(count, fewest))


def _of_networks(
    name: str, labels: np.ndarray, before: list[Piece], after: list[Piece]
) -> Iterator[Lesion]:
    task = len(before)
    for network in _named(labels):
        inside, outside = np.flatnonzero(labels == network), np.flatnonzero(labels != network)
        if len(inside) >= MIN_NODES:
            yield Lesion(name, network, ONLY, len(inside), Subset((Piece.among(task, inside),)))
        if len(outside) >= MIN_NODES:
            rest = Subset((*before, Piece.among(task, outside), *after))
            yield Lesion(name, network, WITHOUT, len(inside), rest)


def _passed_over(name: str, labels: np.ndarray) -> Iterator[Note]:
    sizes = {network: np.count_nonzero(labels == network) for network in _named(labels)}
    if small := [network for network, size in sizes.items() if size < MIN_NODES]:
        yield Note("networks_too_small", task=name, fewest=MIN_NODES, networks=small)
    if large := [network for network, size in sizes.items() if len(labels) - size < MIN_NODES]:
        yield Note("networks_too_large", task=name, fewest=MIN_NODES, networks=large)
    if count := len(labels) - sum(sizes.values()):
        yield Note("nodes_in_no_network", task=name, count=count, total=len(labels))


def _named(labels: np.ndarray) -> list[str]:
    return sorted(set(labels.tolist()).difference(_NO_NETWORK), key=natural_order)


def _networks_by_task(spaces: dict[str, Space], column: str) -> dict[str, np.ndarray]:
    """Return every node's label, for each task whose node table has the column."""
    tables = {
        name: space.nodes
        for name, space in spaces.items()
        if isinstance(space, EdgeSpace) and space.nodes is not None
    }
    found = {
        name: _checked_labels(name, nodes[title], len(spaces) > 1)
        for name, nodes in tables.items()
        for title in nodes
        if str(title).casefold() == column.strip().casefold()
    }
    if found:
        return found
    if not tables:
        raise InputError(
            f"'lesions' names the column '{column}' of a node table, but this study has none. Give "
            "its connectomes a table under 'nodes', with a row per node and that column."
        )
    titles = [str(title) for nodes in tables.values() for title in nodes]
    raise InputError(
        f"'lesions' names '{column}', which is not a column of the node table. "
        f"{suggestion(column, [title for title in titles if title not in ('key', 'position')])}"
    )


def _checked_labels(task: str, column: pd.Series, has_other_tasks: bool) -> np.ndarray:
    labels = np.array(["" if pd.isna(label) else level_text(label) for label in column])
    networks, where = _named(labels), f"In the node table of '{task}', '{column.name}'"
    if len(networks) > MOST_NETWORKS:
        raise InputError(
            f"{where} has {len(networks)} different values; the limit for 'lesions' is "
            f"{MOST_NETWORKS}. Name a column that groups the nodes into networks."
        )
    if not any(MIN_NODES <= np.count_nonzero(labels == each) < len(labels) for each in networks):
        raise InputError(
            f"{where} does not divide the nodes into networks of {MIN_NODES} or more, so there is "
            "nothing to lesion. Name another column under 'lesions'."
        )
    for same in alike(network.casefold() for network in networks):
        if len(same) > 1:
            spellings = listed(networks[place] for place in same)
            raise InputError(f"{where} spells one network in several ways: {spellings}. Use one.")
    if has_other_tasks and WHOLE_TASK in networks:
        raise InputError(
            f"{where} has a network called '{WHOLE_TASK}', which in the results stands for the "
            "whole task. Give it another name."
        )
    return labels
