"""What must be the same about two studies' files for a model of one to serve the other."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

# Tables of one atlas round their coordinates differently.
_SAME_PLACE_MM = 2

Settings = dict[str, str | float | list[str] | None]
EdgeKind = Literal["correlations", "counts", "other"]


@dataclass(frozen=True)
class Reading:
    """How a task's files became features. New people's are read likewise.

    Attributes
    ----------
    settings : dict
        The keys of the study's ``[brain]`` section that change the values.
    content : str
        The contrast and statistic that the maps say they hold.
    labels : list of str, optional
        The files' own label for each node.
    titles : list of str, optional
        A table's own title for each edge, if it has them. None in models from before version
        0.6.0, which took titled edges in order.
    is_ordered : bool
        Whether the nodes are in the atlas's order. A list of edges by name does not tell it.
    diagonal : {"ones", "other"}, optional
        Of matrices that did not state their scale themselves.
    taken_as : {"r", "z", "covariance", "counts"}, optional
        What those matrices were taken to hold. None: they were used as they are.
    is_fisher_z : bool, optional
        Whether the edges are known to be Fisher z.
    kind : {"correlations", "counts", "other"}, optional
        What the edges are. Counts include other weights that are never negative, as from
        tractography. "other" is signed and too large for Fisher z, as HCP's z statistics are.
        None for maps, and in models of version 0.2.0.
    methods : list of str
        Sentences for a methods section: where the nodes or the mask came from, and what was
        computed on the way in. They take no part in comparing two studies.
    """

    settings: Settings = field(default_factory=dict)
    content: str = ""
    labels: list[str] | None = None
    diagonal: str | None = None
    taken_as: str | None = None
    is_fisher_z: bool | None = None
    kind: EdgeKind | None = None
    methods: list[str] = field(default_factory=list, compare=False)
    titles: list[str] | None = None
    is_ordered: bool = True

    @property
    def sessions(self) -> list[str]:
        """The earlier and the later task, if the features are the change between them."""
        sessions = self.settings.get("change")
        return sessions if isinstance(sessions, list) else []


def unlike_nodes(nodes: pd.DataFrame, other: pd.DataFrame, *, by_name: bool) -> str | None:
    """Say how two node tables differ. Networks go by many names, so they only settle the order."""
    for column in ["node", "x", "y", "z"] if by_name else ["x", "y", "z", "network"]:
        if column in nodes and column in other:
            ours, theirs = nodes[column].to_numpy(), other[column].to_numpy()
            reordered = not _differs(column, ours, theirs, in_any_order=True).any()
            if (differs := _differs(column, ours, theirs)).any() and (
                reordered or column != "network"
            ):
                place, what = int(differs.argmax()), "name" if column == "node" else column
                return (
                    f"its nodes are {'in another order' if reordered else 'of another atlas'}: "
                    f"the {what} of node {place + 1} is '{theirs[place]}', not '{ours[place]}'"
                )
    return None


def _differs(column: str, *both: np.ndarray, in_any_order: bool = False) -> np.ndarray:
    is_place = column in ("x", "y", "z")
    first, second = (
        each.astype(float) if is_place else np.char.lower(each.astype(str)) for each in both
    )
    if in_any_order:
        first, second = np.sort(first), np.sort(second)
    return np.asarray(np.abs(first - second) > _SAME_PLACE_MM if is_place else first != second)
