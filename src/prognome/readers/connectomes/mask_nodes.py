"""Match a mask's nodes to a study's, and refuse a mask that may mean other nodes."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from prognome.data.labels import are_positions
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, listed
from prognome.readers.connectomes.edge_masks import EdgeList

NUMBERINGS = ("from 1", "from 0", "names")
# A list does not state its atlas. One that names this many nodes, and leaves the study's last ones
# out by a smaller chance than this, is taken to be of a smaller atlas.
_MANY_NODES, _UNLIKELY = 50, 0.001
_SAME_ATLAS = "A mask can only be applied to connectomes of the atlas that it was made on."


def node_places(
    mask: EdgeList, space: EdgeSpace, numbering: str | None, n_nodes: int | None, notes: list[str]
) -> np.ndarray:
    """Return the position, from 0, of both ends of each of the mask's edges."""
    for size in (mask.n_nodes, n_nodes):
        if size not in (None, space.n_nodes):
            raise InputError(
                f"{mask.source} is a mask of {size} nodes, but the connectomes have "
                f"{space.n_nodes}. {_SAME_ATLAS}"
            )
    if mask.n_nodes:
        places = _rows(mask, space, numbering)[mask.pairs.astype(int) - 1]
    elif numbering == "names" or not any(map(str.isdecimal, mask.pairs.ravel())):
        places = _by_name(mask.pairs.ravel().tolist(), space, mask.source).reshape(-1, 2)
    else:
        _require_order(mask, space)
        places = _by_number(mask, space, numbering)
        if n_nodes is None:
            _refuse_smaller_atlas(places, space, mask.source)
        if None in (numbering, n_nodes):
            notes.append(
                f"The mask {mask.source} lists node numbers, which do not show its atlas. They "
                f"were taken to count this study's {space.n_nodes} nodes {numbering or 'from 1'}."
            )
    if len(loops := mask.pairs[places[:, 0] == places[:, 1], 0]):
        raise InputError(f"{mask.source} joins node {loops[0]} to itself. Remove that row.")
    return places


def _rows(mask: EdgeList, space: EdgeSpace, numbering: str | None) -> np.ndarray:
    """Place the rows of a matrix: by their labels, if both it and the study name their nodes."""
    is_known = any(set(mask.labels or ()) == set(names) for names in _namings(space))
    has_names = is_known or (space.is_named and not are_positions(mask.labels))
    if mask.labels and (numbering == "names" or (has_names and not numbering)):
        advice = (
            ' If only the spelling differs and the order is the same, add numbering = "from 1".'
        )
        return _by_name(mask.labels, space, mask.source, advice)
    _require_order(mask, space)
    return np.arange(space.n_nodes)


def _require_order(mask: EdgeList, space: EdgeSpace) -> None:
    if not space.reading.is_ordered:
        raise InputError(
            f"{mask.source} gives nodes by position, but the connectomes name theirs in no fixed "
            "order. Give a node table that lists these names in the atlas's order."
        )


def _namings(space: EdgeSpace) -> list[list[str]]:
    """Return each list of names or codes that the study has for its nodes."""
    columns = (
        [] if space.nodes is None else space.nodes.filter(["key", "label", "position"]).T.values
    )
    namings = (space.names, *columns, *filter(None, [space.reading.labels]))
    return [list(map(str, names)) for names in namings]


def _by_name(names: Sequence[str], space: EdgeSpace, source: str, advice: str = "") -> np.ndarray:
    wanted = set(names)
    known = max(_namings(space), key=lambda each: len(wanted.intersection(each)))
    if strangers := sorted(wanted.difference(known)):
        raise InputError(
            f"{source} has nodes that the connectomes lack: {listed(strangers, 5)}. Theirs are "
            f"called {listed(known, 3)}. {_SAME_ATLAS}{advice}"
        )
    if repeated := sorted(name for name in wanted if known.count(name) > 1):
        raise InputError(
            f"Several nodes are called {listed(repeated)}, so {source} must give their numbers."
        )
    place = {name: position for position, name in enumerate(known)}
    return np.array([place[name] for name in names], dtype=int)


def _by_number(mask: EdgeList, space: EdgeSpace, numbering: str | None) -> np.ndarray:
    if odd := [node for node in mask.pairs.ravel() if not node.isdecimal() or len(node) > 9]:
        raise InputError(
            f"{mask.source} has '{odd[0]}' among its node numbers. Give every node as a whole "
            "number, or every node by its name."
        )
    numbers, first = mask.pairs.astype(int), 0 if numbering == "from 0" else 1
    if not numbering and (doubt := mask.doubt or _other_numbers(space)):
        raise InputError(
            f"It is not clear which nodes the numbers in {mask.source} mean, because {doubt}. Add "
            'numbering = "from 1" or "from 0" if they count the nodes as the analysis has them, '
            'or "names" if they are the nodes\' own codes.'
        )
    if numbers.min() < first:
        raise InputError(
            f"{mask.source} has a node 0, but nodes are counted from 1. If it counts from 0, as "
            'Python does, add numbering = "from 0".'
        )
    if numbers.max() - first >= space.n_nodes:
        raise InputError(
            f"{mask.source} has a node {numbers.max()}, but the connectomes have {space.n_nodes} "
            f"nodes, counted from {first}. {_SAME_ATLAS}"
        )
    return numbers - first


def _other_numbers(space: EdgeSpace) -> str:
    """Say so if the study knows its nodes by numbers that do not count them from 1."""
    for names in _namings(space):
        if all(map(str.isdecimal, names)):
            for position, name in enumerate(names, start=1):
                if int(name) != position:
                    return f"the study's node {position} has the code {name}"
    return ""


def _refuse_smaller_atlas(places: np.ndarray, space: EdgeSpace, source: str) -> None:
    used, reach = len(np.unique(places)), places.max() + 1
    if used >= _MANY_NODES and stats.hypergeom.pmf(used, space.n_nodes, reach, used) < _UNLIKELY:
        raise InputError(
            f"{source} seems to be a mask of a smaller atlas: it uses {used} of the first {reach} "
            f"nodes, and none of the other {space.n_nodes - reach} that the connectomes have. "
            f"{_SAME_ATLAS} If it was made on this atlas, add n_nodes = {space.n_nodes}."
        )
