"""Put every file's regions in one order."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from prognome.data.connectomes.triangles import FileLayout, Triangle
from prognome.data.labels import (
    are_positions,
    are_sorted_as_text,
    in_counting_order,
    numbers_in,
    respelled,
)
from prognome.data.spaces import EdgeSpace
from prognome.errors import InputError, listed
from prognome.text.notes import Note

# A new person's file may leave out a few regions. Some coarser atlases share a finer one's names.
_LEAST_SHARE = 0.75
# Atlases that are numbered in steps of one differ in size by more than this.
_MOST_ABSENT_AT_END = 2
# The first title that pandas, R and MATLAB give to columns that have none.
_DEFAULT_TITLE = re.compile(r"0|(v|x|var|col|column|unnamed: |\.\.\.)[01]", re.IGNORECASE)
_PARCEL = re.compile(
    r"[LR]H.(?:(?P<of_17>VisCent|VisPeri|TempPar|(?:SomMot|DorsAttn|SalVentAttn|Cont|Default)[ABC])"
    r"|Vis|SomMot|DorsAttn|SalVentAttn|Limbic[AB]?|Cont|Default)[\W_]"
)


class NodeOrder:
    """The study's regions, from the node table or else from the file that has most of them."""

    def __init__(
        self, nodes: pd.DataFrame | None, widest: Triangle, trained: EdgeSpace | None = None
    ) -> None:
        size, source = widest.n_nodes, widest.source
        labels = None if widest.labels is None else in_counting_order(widest.labels)
        self.notes: list[str] = []
        self._source, self.labels, self.nodes = source, labels, nodes
        self._is_of_model = self._is_by_position = False
        self.is_ordered = widest.is_ordered or nodes is not None
        if trained:
            self.is_ordered = trained.reading.is_ordered
            if not self.is_ordered and are_positions(labels):
                raise InputError(
                    f"{source} does not name its regions, and the model knows them only by name "
                    f"({listed(trained.names, 3)}), in no fixed order. Label the rows and columns "
                    "with these names, or train again with a node table in the atlas's order."
                )
        if trained and labels is not None and (known := _labels_to_match(trained, labels)):
            self._source, self.labels, self.nodes = "the model", known, trained.nodes
            self.size, self._is_of_model = len(known), True
            return
        if nodes is not None and labels is not None:
            columns = [nodes[name].tolist() for name in ("node", "label", "key") if name in nodes]
            best = max(columns, key=lambda names: _n_shared(labels, names))
            spelled = set(respelled(labels, best))
            if spelled == set(best) or (spelled < set(best) and not are_positions(labels)):
                self._source, self.labels, size = "the node table", best, len(nodes)
            elif not are_positions(labels):
                self._take_by_position(respelled(labels, best), best)
        is_ordered = widest.is_ordered and (trained or not are_sorted_as_text(labels or ()))
        if not is_ordered and self._source == source and (trained or nodes is not None):
            raise InputError(
                f"{source} names its regions ({listed(labels or (), 3)}) in no fixed order, and "
                f"{'the model' if nodes is None else 'the node table'} does not have these names. "
                "Give a node table that lists the regions by these names, in the atlas's order."
            )
        if nodes is not None and len(nodes) != size:
            advice = " Add a row of weight 0 for any node that has no edge in anyone's list."
            raise InputError(
                f"The node table lists {len(nodes)} nodes, but {source} has {size}."
                + (advice if widest.form == "list" and size < len(nodes) else "")
            )
        if nodes is not None and not trained:
            if self._source == source:
                _require_one_order(nodes, source)
            if self._source == source or numbers_in(labels or ()):
                require_same_networks(nodes, [source, *(labels or ())])
        is_default = labels is None or (
            are_positions(labels) and (labels[0] == "1" or _is_default(labels, widest))
        )
        if nodes is None and not is_default:
            self.nodes = pd.DataFrame({"node": labels})
        self.size = size

    def arranged(self, run: Triangle) -> Triangle:
        """Move a file's regions to where they belong."""
        labels, source = run.labels, run.source
        if labels is None or self.labels is None or self._only_count(run, self.labels):
            if run.n_nodes != self.size:
                raise InputError(
                    f"{source} has {run.n_nodes} regions and {self._source} has {self.size}, with "
                    "no labels to tell which are absent. Use one atlas, and keep empty regions as "
                    f"{'rows of weight 0' if run.form == 'list' else 'NaN'}."
                )
            if labels is None or list(labels) == in_counting_order(labels):
                return run
            return run.placed(np.argsort(np.argsort(numbers_in(labels))), self.size)
        if (labels := respelled(labels, self.labels)) == list(self.labels):
            return run
        require_same_parcels(labels, self.labels, source, self._source)
        place = {label: position for position, label in enumerate(self.labels)}
        if strangers := [label for label in labels if label not in place]:
            other_way = ", or give a 'nodes' table that lists every region by its label"
            raise InputError(
                f"{source} has regions that {self._source} lacks: {listed(strangers)}. Use one "
                f"atlas{'' if self._is_of_model else other_way}."
            )
        if self._is_of_model and len(labels) < _LEAST_SHARE * self.size:
            raise InputError(
                f"{source} has {len(labels)} of the model's {self.size} regions, so it is of "
                "another atlas."
            )
        if repeated := [label for label, count in Counter(labels).items() if count > 1]:
            raise InputError(
                f"{source} cannot be aligned: {listed(repeated)} label several regions."
            )
        is_moved = sorted(labels, key=place.__getitem__) != list(labels)
        if is_moved and self._is_by_position:
            raise InputError(
                f"{source} and {self._source} list their regions ({listed(labels, 3)}) in "
                "different orders, and the node table does not have these names. Give a node "
                "table that lists the regions by these names."
            )
        if is_moved and self._is_of_model and not self.notes:
            self.notes.append(Note("regions_in_model_order"))
        return run.placed(np.array([place[label] for label in labels]), self.size)

    def _only_count(self, run: Triangle, known: Sequence[str]) -> bool:
        """Tell whether consecutive numbers are positions, and not names of the known regions."""
        labels = in_counting_order(run.labels or ())
        if not are_positions(labels) or set(labels) == set(known):
            return False
        if _is_default(labels, run) or 2 * _n_shared(labels, known) <= len(labels):
            return True
        if not are_positions(known):
            return False
        is_near = len(known) - len(labels) <= _MOST_ABSENT_AT_END or run.form == "list"
        return not set(labels) < set(known) or (self._is_of_model and not is_near)

    def _take_by_position(self, labels: Sequence[str], known: Sequence[str]) -> None:
        require_same_parcels(labels, known, self._source, "'nodes'")
        place = {name: position for position, name in enumerate(known)}
        strangers = [label for label in labels if label not in place]
        is_moved = any(place.get(label, at) != at for at, label in enumerate(labels))
        if 2 * len(strangers) < len(labels) or (is_moved and not all(map(str.isdecimal, known))):
            raise InputError(
                f"The node table lacks these regions of {self._source}: {listed(strangers)}."
            )
        self._is_by_position = True
        self.notes.append(Note("node_table_by_position"))


def _is_default(labels: Sequence[str], run: Triangle) -> bool:
    return run.form == "grid" and bool(_DEFAULT_TITLE.fullmatch(labels[0]))


def _n_shared(labels: Sequence[str], known: Sequence[str]) -> int:
    return len(set(respelled(labels, known)).intersection(known))


def nodes_for(layout: FileLayout, widest: Triangle) -> pd.DataFrame | None:
    """Return the node table. Unlike a table, an atlas still has the regions that were dropped."""
    if (nodes := layout.nodes) is None or layout.atlas is None:
        return nodes
    size, labels, source = widest.n_nodes, widest.labels, widest.source
    stays = ~nodes["position"].isin([name for name in layout.drop if isinstance(name, int)])
    if stays.sum() == size:
        return nodes[stays].reset_index(drop=True)
    if len(nodes) == size or not are_positions(labels):
        return nodes
    codes = set(map(int, nodes["key"]))
    advice = "Check that it is the atlas, and the version, that the files were made with."
    if size == max(codes):
        unused = sorted(set(range(1, size + 1)) - codes)
        advice = f"If the files have a row for every unused label too, add drop = {unused}."
    elif size == len(nodes) + 1:
        advice += " If their first region is the background, add drop = [1]."
    raise InputError(f"{layout.atlas} has {len(nodes)} regions, but {source} has {size}. {advice}")


def _require_one_order(nodes: pd.DataFrame, source: str) -> None:
    """Refuse to guess whether unlabelled regions follow a table's rows or its codes."""
    coded = [nodes[name] for name in nodes.filter(["key", "label"])]
    coded = [column for column in coded if column.str.isdecimal().all()]
    if "position" in nodes or not coded:
        return
    for before, after in (pair for pair in pairwise(map(int, coded[0])) if pair[0] > pair[1]):
        raise InputError(
            f"The node table is not in the order of its codes ({after} comes after {before}), and "
            f"{source} has no labels that say which order its regions are in. Most programs follow "
            "the codes; if yours did, sort the table by them. If the rows are in the files' order "
            "already, add a column 'index' that numbers them 1, 2, 3."
        )


def _labels_to_match(trained: EdgeSpace, labels: Sequence[str]) -> list[str] | None:
    """Return the labels that a new person's must be among, if the model has any of their kind."""
    model_labels = trained.reading.labels
    names = trained.names.tolist() if trained.is_named else []
    for known in (model_labels or [], names):
        if 2 * _n_shared(labels, known) > len(labels):
            return known
    return None if are_positions(model_labels) or are_positions(labels) else model_labels


def require_same_networks(nodes: pd.DataFrame, texts: Sequence[str]) -> None:
    """Schaefer's two versions have the same parcels in different orders."""
    ours, theirs = (
        set(re.findall(r"(?<!\d)(1?7)networks", " ".join(map(str, each)).lower()))
        for each in (nodes["node"], texts)
    )
    if ours and theirs and not ours & theirs:
        raise InputError(
            f"The nodes are Schaefer's in {min(ours)} networks, but {texts[0]} seems to have "
            f"{min(theirs)}, and the two versions list their parcels in different orders. For 7 "
            'networks write a name such as "schaefer400", and for 17 "schaefer400-17".'
        )


def require_same_parcels(
    labels: Sequence[str], known: Sequence[str], source: str, whose: str
) -> None:
    """Refuse Schaefer's parcels of another version than the known ones, and name the cause."""
    theirs, ours = (
        {name: found for name in names if (found := _PARCEL.search(name))}
        for names in (labels, known)
    )
    strangers = [name for name in theirs if name not in ours]
    # Every name of the 100 parcels is also among the 400, for a smaller place.
    n_left = sum(found[0].startswith("L") for found in theirs.values())
    is_coarser = 0 < 2 * n_left == len(theirs) < len(ours) and not len(theirs) % 100
    if not (is_coarser or (ours and strangers)):
        return
    their_networks, our_networks = (
        17 if any(found["of_17"] for found in each.values()) else 7 for each in (theirs, ours)
    )
    remedy = "Use the version that the files were made with"
    if their_networks != our_networks:
        cause = f"it has {their_networks} networks and not {our_networks}, in another order"
        if whose == "'nodes'":
            ending = "-17" if their_networks == 17 else ""
            remedy = f'Write nodes = "schaefer{max(round(len(theirs), -2), 100)}{ending}"'
    elif round(len(theirs), -2) != round(len(ours), -2):
        cause = f"it has {len(theirs)} parcels and not {len(ours)}"
    else:
        cause = (
            f"it has {listed(strangers, 3)}. The atlas has two versions of its names: its authors "
            "renamed and renumbered parcels in 2019, and TemplateFlow has the earlier names. So "
            "one name can mean two places"
        )
        if whose == "'nodes'":
            remedy = "Give 'nodes' the image and table that made the files, or leave it out"
    raise InputError(f"{source} is not of the same Schaefer atlas as {whose}: {cause}. {remedy}.")
