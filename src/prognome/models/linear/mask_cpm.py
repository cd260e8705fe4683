"""Summed-edge CPM with networks that were fixed beforehand, such as published ones."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from prognome.data.choices import MASK_KEYS
from prognome.data.dataset import Dataset
from prognome.data.shapes import count_nodes, likely_order
from prognome.data.spaces import EdgeSpace, Space
from prognome.data.spaces.base import tasks_of
from prognome.errors import InputError, counted, joined, listed
from prognome.models.base import Shape
from prognome.models.linear.summed_edges import SummedEdges, network_sums
from prognome.parameters import is_count, require
from prognome.prepare.training_set import TrainingSet
from prognome.readers.connectomes.edge_masks import (
    NUMBERINGS,
    EdgeList,
    mask_of,
    node_places,
    read_mask,
)

REVERSED = (
    "people with stronger positive and weaker negative edges had lower outcomes, which is the "
    "opposite of the mask's signs"
)
OTHER_PEOPLE = (
    "The test of a mask is valid only if none of these people helped to choose its edges."
)
_SAY_ORDER = 'For nilearn\'s vectors, give a Dataset with an EdgeSpace and edge_order="tril".'
ASSUMED_ORDER = (
    "The mask was applied to edges in the order of numpy.triu_indices, which their values could "
    f"not confirm. {_SAY_ORDER}"
)
Mask = str | PathLike[str] | ArrayLike | EdgeList | None


class MaskCPM(SummedEdges):
    """Sum the edges of given positive and negative networks, and fit a line to the two sums.

    Each slope has its network's sign, or is zero. No edge is selected, so the test is of the
    networks themselves. It is valid only if they were found in other people. ``fit`` takes edges in
    the order of ``numpy.triu_indices``.

    Parameters
    ----------
    positive, negative : path or array-like, optional
        A square matrix of 0 and 1, or a row for each edge with its two nodes. One may be left out.
    signed : path or array-like, optional
        Both networks at once: a matrix of 1, 0 and -1, rows of ``node_a, node_b, sign``, or a
        vector with a sign for each column of ``X``.
    numbering : {"from 1", "from 0", "names"}, optional
        What the nodes of a list are. Files count from 1; for an array of numbers, say which.
    n_nodes : int, optional
        The size of the mask's atlas, which a list does not show.
    task : str, optional
        The connectomes to use, if a study has several.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    signs_ : ndarray of shape (n_features,)
        1 or -1 for the edges of each network, and otherwise 0.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 10))  # the edges between five nodes
    >>> model = MaskCPM(positive=[[1, 2]], negative=[[1, 4]], numbering="from 1")
    >>> model.fit(X, X[:, 0] - X[:, 2]).signs_[:4].tolist()
    [1, 0, -1, 0]
    """

    batch_size, default_permutations = 1000, 999
    names_features = True

    def __init__(
        self,
        positive: Mask = None,
        negative: Mask = None,
        *,
        signed: Mask = None,
        numbering: str | None = None,
        n_nodes: int | None = None,
        task: str | None = None,
    ) -> None:
        self.positive = positive
        self.negative = negative
        self.signed = signed
        self.numbering = numbering
        self.n_nodes = n_nodes
        self.task = task

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if (signs := self.fixed_weights) is None:
            return str(super().__repr__(N_CHAR_MAX))
        # Finished work is known by its models' text, in which NumPy would shorten the vector.
        digest = hashlib.sha256(signs.tobytes()).hexdigest()[:16]
        return f"{type(self).__name__}(signed=<{np.count_nonzero(signs)} edges, {digest}>)"

    def check_parameters(self) -> None:
        """Raise InputError if there is no mask, or a parameter is out of range."""
        if (self.signed is None) == (self.positive is None and self.negative is None):
            raise InputError(
                "a mask needs 'positive' and 'negative', a file for each network, or else "
                "'signed', one file for both."
            )
        is_known = self.numbering in (None, *NUMBERINGS)
        require(self, "numbering", is_known, '"from 1", "from 0" or "names"')
        require(self, "n_nodes", self.n_nodes is None or is_count(self.n_nodes, 2), "2 or more")

    def settled(self, dataset: Dataset, notes: list[str]) -> Self:
        """Find the mask's edges among the study's features."""
        notes.append(OTHER_PEOPLE)
        if not dataset.spaces and self.fixed_weights is None and count_nodes(dataset.X.shape[1]):
            if (order := likely_order(dataset.X)) == "tril":
                raise InputError(
                    "The features look like the lower triangles of matrices, as nilearn lists "
                    f"them, so the mask would sum the wrong edges. {_SAY_ORDER}"
                )
            if order is None:
                notes.append(ASSUMED_ORDER)
        return type(self)(signed=self._signs(dataset.spaces, dataset.X.shape[1], notes))

    def describe(self, *, adjusted: bool) -> str:
        """Count the edges of each network."""
        sizes = "positive and negative edges"
        if (signs := self.fixed_weights) is not None:
            counts = {"positive edge": np.sum(signs > 0), "negative edge": np.sum(signs < 0)}
            sizes = joined(counted(n, kind) for kind, n in counts.items() if n)
        return (
            f"a linear regression on the summed strengths of a predefined set of {sizes} "
            "(Shen et al., 2017), in which only the intercept and the slopes were fitted, each "
            "slope being restricted to its network's sign"
        )

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for a mask of a twentieth of the edges."""
        return {repr(self): 2e-4 + (3e-9 + 3e-11 * shape.n_people) * shape.n_features}

    def memory(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """Allow for the weights of one fit at a time."""
        return {"mask": (0, 40 * shape.n_features + 32 * shape.n_people * shape.n_targets)}

    @property
    def fixed_weights(self) -> np.ndarray | None:
        """The sign of every feature, if the mask is given so, as it is once it is settled."""
        signed = self.signed
        is_flat = isinstance(signed, list) and all(map(np.isscalar, signed))
        is_flat |= isinstance(signed, np.ndarray) and signed.ndim == 1
        return np.asarray(signed) if is_flat else None

    def _signs(self, spaces: Mapping[str, Space], n_features: int, notes: list[str]) -> np.ndarray:
        self.check_parameters()
        if (signs := self.fixed_weights) is None:
            (space, columns), signs = self._task(spaces, n_features), np.zeros(n_features, np.int8)
            signs[columns] = self._matrix(space, notes)[space.ends]
        if len(signs) != n_features or not np.isin(signs, (-1, 0, 1)).all():
            raise InputError(f"'signed' must hold 1, 0 or -1 for each of {n_features} features.")
        if not signs.any():
            raise InputError("The mask has no edges. Check that its files are the ones you meant.")
        return signs.astype(np.int8)

    def _task(self, spaces: Mapping[str, Space], n_features: int) -> tuple[EdgeSpace, slice]:
        if not spaces and n_features and (n_nodes := count_nodes(n_features)):
            return EdgeSpace(n_nodes), slice(None)
        tasks = {name: (s, at) for name, s, at in tasks_of(spaces) if isinstance(s, EdgeSpace)}
        if not tasks:
            raise InputError("A mask of edges needs connectomes, and these features are not.")
        if self.task is None and len(tasks) == 1:
            return next(iter(tasks.values()))
        if self.task not in list(tasks):
            raise InputError(
                f'Say which connectomes the mask applies to, as in task = "{next(iter(tasks))}". '
                f"The study has {listed(tasks)}."
            )
        return tasks[str(self.task)]

    def _matrix(self, space: EdgeSpace, notes: list[str]) -> np.ndarray:
        """Return the signs, nodes by nodes, above the diagonal."""
        matrix = np.zeros((space.n_nodes, space.n_nodes), np.int8)
        for key in (key for key in MASK_KEYS if getattr(self, key) is not None):
            mask = _as_list(getattr(self, key), key)
            signs = _signs_under(key, mask)
            ends = np.sort(node_places(mask, space, self.numbering, self.n_nodes, notes), axis=1)
            for sign in (1, -1):
                cells = tuple(ends[signs == sign].T)
                if len(both := mask.pairs[signs == sign][matrix[cells] == -sign]):
                    raise InputError(
                        f"The edge between nodes {both[0, 0]} and {both[0, 1]} of {mask.source} "
                        "is in both the positive and the negative network. Keep it in one."
                    )
                matrix[cells] = sign
        return matrix

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[Any]:
        signs = self._signs({}, training.n_features, [])
        return [(signs, network_sums(training, signs))] * Y.shape[1]

    def _slopes(self, sums: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(nnls(sums * [1, -1], y)[0] * [1, -1])

    def _learn(
        self, training: TrainingSet, y: np.ndarray, shared: tuple[np.ndarray, np.ndarray]
    ) -> None:
        signs, sums = shared
        self._fit_line(y, signs, sums)
        if (y - y.mean()) @ (sums[:, 0] - sums[:, 1]) < 0:
            self.notes_.append(REVERSED)


def _as_list(given: Any, key: str) -> EdgeList:
    if isinstance(given, EdgeList):
        return given
    if isinstance(given, str | PathLike):
        return read_mask(Path(given), key)
    return replace(mask_of(given, f"'{key}'"), doubt="Python counts from 0 and papers from 1")


def _signs_under(key: str, mask: EdgeList) -> np.ndarray:
    """Return each edge's sign. A negative network on its own may be marked with 1 or with -1."""
    if key == "signed":
        if mask.signs is None:
            raise InputError(
                f"{mask.source} has no column 'sign'. Add one, or give the networks apart, as "
                "'positive' and 'negative'."
            )
        return mask.signs
    found = set() if mask.signs is None else set(mask.signs.tolist())
    if -1 in found and (key == "positive" or 1 in found):
        raise InputError(
            f"{mask.source} gives signs of its own, so name it as 'signed' and not as '{key}'."
        )
    return np.full(len(mask.pairs), 1 if key == "positive" else -1)
