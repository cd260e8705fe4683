"""What a node table says of each node: its side, lobe and region, and its network's colour."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.data.dataset import natural_order
from prognome.data.spaces import EdgeSpace

LEFT, RIGHT, UNKNOWN = "L", "R", "n/a"
_SIDES = dict.fromkeys(["l", "lh", "left"], LEFT) | dict.fromkeys(["r", "rh", "right"], RIGHT)
# An atlas may have a few regions on the midline, such as the vermis.
_LEAST_SIDED = 0.75
# The centres of regions that span both hemispheres lie within this many millimetres of x = 0.
_MIDLINE = 10
# From the front of the cortex to the brainstem, as BioImage Suite's ring has them.
_LOBES = ("front", "motor", "insul", "pariet", "tempor", "occip", "limb", "cerebel", "subc", "stem")
_LOBE = "lobes?(name|label)?"
_PLACE = "(region|area|structure|anatomy|anatomical|gyrus|brodmann|aal|description)(name|label)?"


def hemispheres(space: EdgeSpace) -> np.ndarray | None:
    """Return "L", "R" or "" for each node: from a column, or else from the names, or from x."""
    for texts in (_column(space.nodes, "hemi(sphere)?|side"), space.names):
        sides = np.array([_side(text) for text in ([] if texts is None else texts)], str)
        if {LEFT, RIGHT} <= set(sides) and np.mean(sides != "") >= _LEAST_SIDED:
            return sides
    if space.coordinates is None:
        return None
    x = space.coordinates[:, 0]
    if not x.min() < 0 < x.max() or np.median(np.abs(x)) < _MIDLINE:
        return None
    return np.select([x < 0, x > 0], [LEFT, RIGHT], "")


def lobes(space: EdgeSpace) -> pd.Categorical | None:
    """Return each node's lobe, with the lobes from front to back."""
    if (labels := _column(space.nodes, _LOBE)) is None:
        return None

    def place(lobe: str) -> int:
        known = (at for at, pattern in enumerate(_LOBES) if re.search(pattern, lobe.casefold()))
        return next(known, len(_LOBES))

    return pd.Categorical(labels, sorted(in_atlas_order(labels, space.nodes), key=place))


def networks(space: EdgeSpace) -> pd.Categorical:
    """Return each node's network, with the networks in the atlas's order."""
    labels = [] if space.networks is None else space.networks.tolist()
    return pd.Categorical(labels, in_atlas_order(labels, space.nodes))


def in_atlas_order(labels: Iterable[str], nodes: pd.DataFrame | None) -> list[str]:
    """Order the values of a column of the node table.

    They follow a column that numbers them, such as ``network_id``, or else numbers in the values
    themselves, or else the table's rows.
    """
    values = pd.Series(list(labels), dtype=str)
    names = values.unique().tolist()
    if len({re.sub(r"\d+", "", name) for name in names if name != UNKNOWN}) == 1:
        names.sort(key=natural_order)
    for codes in _columns(nodes, ".+(id|index|no|nr|num|number|code|order)") if names else ():
        if code_of := _one_each(values, codes, r"\d+"):
            names.sort(key=lambda name: int(code_of[name]))
            break
    return sorted(names, key=lambda name: name == UNKNOWN)


def network_colours(space: EdgeSpace) -> dict[str, str]:
    """Return the colours that the table gives to the networks, if it gives one to each."""
    if space.networks is None:
        return {}
    found = _columns(space.nodes, "(network)?(colou?r|hex)(code|hex)?")
    channels = [_column(space.nodes, title) for title in ("r|red", "g|green", "b|blue")]
    if all(each is not None and np.char.isdecimal(each).all() for each in channels):
        rgb = np.array(channels).astype(int).T
        found.append(np.array([f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in rgb]))
    given = (_one_each(space.networks, each, "#?[0-9a-fA-F]{6}|[a-zA-Z]{3,}") for each in found)
    colours = next(filter(None, given), {})
    return {name: re.sub("^(?=[0-9a-fA-F]{6}$)", "#", text) for name, text in colours.items()}


def with_region_names(space: EdgeSpace) -> EdgeSpace:
    """Name the nodes for a reader. One that has only a number gets its side and its place."""
    if space.nodes is None:
        return space
    if not np.char.isdecimal(space.names).all():
        names = [re.sub(r"^1?7Networks_", "", name) for name in space.names]
        return replace(space, nodes=space.nodes.assign(node=names))
    places = [
        each
        for title in ("label", _PLACE, _LOBE, "network")
        for each in _columns(space.nodes, title)
        if not np.char.isdecimal(each).all()
    ]
    if not places:
        return space
    sides, names = hemispheres(space), []
    for node, number in enumerate(space.names):
        place = next((each[node] for each in places if each[node] != UNKNOWN), "")
        side = "" if sides is None or _side(place) else sides[node]
        names.append(f"{side} {place}, node {number}".strip() if place else f"Node {number}")
    return replace(space, nodes=space.nodes.assign(node=names))


def _columns(nodes: pd.DataFrame | None, pattern: str) -> list[np.ndarray]:
    """Return, as text, the columns whose titles match without their spaces and punctuation."""
    return [
        column.astype(object).fillna(UNKNOWN).to_numpy(dtype=str)
        for title, column in ([] if nodes is None else nodes.items())
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", str(title).casefold()))
    ]


def _column(nodes: pd.DataFrame | None, pattern: str) -> np.ndarray | None:
    return next(iter(_columns(nodes, pattern)), None)


def _side(text: str) -> str:
    found = {_SIDES[word] for word in re.split(r"[\W_]+", text.casefold()) if word in _SIDES}
    return found.pop() if len(found) == 1 else ""


def _one_each(labels: Iterable[str], values: np.ndarray, pattern: str) -> dict[str, str]:
    """Return each label's value, if they pair one to one and all values are of the right form."""
    pairs = set(zip(labels, values.tolist(), strict=True))
    found = dict(pairs)
    is_paired = len(pairs) == len(found) == len(set(found.values()))
    return found if is_paired and all(re.fullmatch(pattern, v) for v in found.values()) else {}
