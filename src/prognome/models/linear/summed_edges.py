"""Classic connectome-based predictive modelling, on networks that are selected or given."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from sklearn.utils import check_array, check_consistent_length

from prognome.data.algebra import orthonormal
from prognome.data.choices import MASK_KEYS
from prognome.data.dataset import Dataset
from prognome.data.shapes import count_nodes, likely_order
from prognome.data.spaces import EdgeSpace, Space
from prognome.data.spaces.base import tasks_of
from prognome.errors import InputError, counted, listed
from prognome.models.base import LinearRegressor, Shape
from prognome.models.linear import edge_selection
from prognome.models.linear.edge_selection import SelectsEdges, correlations, rank_correlations
from prognome.parameters import is_count, one_of
from prognome.prepare.step import Cohort
from prognome.prepare.training_set import TrainingSet
from prognome.readers.connectomes.edge_masks import (
    NUMBERINGS,
    EdgeList,
    mask_of,
    node_places,
    read_mask,
)
from prognome.text.notes import Note

USUAL_THRESHOLD = 0.01
REVERSED = Note("mask_reversed")
_SAY_ORDER = 'For nilearn\'s vectors, give a Dataset with an EdgeSpace and edge_order="tril".'
Mask = str | PathLike[str] | ArrayLike | EdgeList | None


def network_sums(training: TrainingSet, signs: np.ndarray) -> np.ndarray:
    """Return the training people's positive and negative strengths, shaped (n_people, 2)."""
    return np.column_stack([training.weigh(signs == sign, training.rows) for sign in (1, -1)])


class SummedEdges(LinearRegressor):
    """A line on the sums of a positive and a negative network, however they were chosen."""

    signs_: np.ndarray

    def selections(self) -> dict[str, np.ndarray]:
        """Return the edges of the networks, together and apart."""
        signs = {"positive": 1, "negative": -1}
        apart = {name: np.flatnonzero(self.signs_ == sign) for name, sign in signs.items()}
        return apart | {"selected": np.flatnonzero(self.signs_)}

    def _slopes(self, sums: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.lstsq(sums, y)[0])

    def _fit_line(self, y: np.ndarray, signs: np.ndarray, sums: np.ndarray) -> None:
        self.signs_, edges = signs, np.flatnonzero(signs != 0)
        means, level = sums.mean(axis=0), y.mean()
        slopes = self._slopes(sums - means, y - level)
        self.coef_ = np.zeros(len(signs))
        self.coef_[edges] = np.where(signs[edges] > 0, *slopes)
        self.intercept_ = float(level - means @ slopes)
        if not len(edges):
            self.notes_.append(edge_selection.NONE_PASSED)


@dataclass(eq=False, repr=False, kw_only=True)
class CPM(SummedEdges, SelectsEdges):
    """Sum the edges that rise with the outcome, and those that fall, and fit a line to both.

    Parameters
    ----------
    threshold : float, optional
        Keep edges whose two-sided p-value is at most this, by default .01. If none passes, the mean
        is predicted.
    sparsity : float, optional
        In place of a threshold, keep this share of all edges: those with the strongest
        correlations of either sign or, for one network, of its sign.
    network : {"both", "positive", "negative"}, default="both"
        With both, each sum gets its own slope.
    correlation : {"pearson", "spearman", "partial"}, default="pearson"
        Given a study's confounds, or covariates, each is taken between what those leave
        unexplained. "partial" is Pearson's, and insists on them.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    signs_ : ndarray of shape (n_features,)
        1 or -1 for the edges of each network, and otherwise 0.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> CPM(0.001).fit(X, X[:, 0] - X[:, 1]).signs_[:3].tolist()
    [1, -1, 0]
    """

    network: str = field(default="both", metadata=one_of("both", "positive", "negative"))
    correlation: str = field(default="pearson", metadata=one_of("pearson", "spearman", "partial"))

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        """A fit costs far less than the pass over the features, or ranking, that a batch shares."""
        return 256 if self.correlation == "spearman" else 128

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_people, n_features)
        y : array-like of shape (n_people,)
        groups : ignored
        covariates : array-like of shape (n_people, n_covariates), optional
            Held constant while edges are selected. As in the original, the line ignores them.
        """
        self.check_covariates(covariates is not None)
        if covariates is None:
            return super().fit(X, y, groups)
        training, target = self._read(X, y, groups)
        check_consistent_length(target, covariates)
        terms = check_array(np.reshape(covariates, (len(target), -1)), dtype=float)
        adjusted = TrainingSet(Cohort(training.features, orthonormal(terms)))
        (signs,) = self._share(adjusted, adjusted.residuals(target[:, None]))
        self._learn(training, target, signs)
        return self

    def check_covariates(self, has_any: bool) -> None:
        """Raise InputError if a partial correlation would have nothing to hold constant."""
        if self.correlation == "partial" and not has_any:
            raise InputError('correlation = "partial" needs confounds to hold constant.')

    def describe(self, *, adjusted: bool) -> str:
        """Name the networks and how their edges were selected."""
        both = self.network == "both"
        kind = [] if both else [self.network]
        kind += ["partial"] if adjusted else []
        kind += ["Spearman" if self.correlation == "spearman" else "Pearson"]
        rule = {"share": self.sparsity, "threshold": self.threshold or USUAL_THRESHOLD}
        return Note("model_cpm", kind=" ".join(kind), both=both, **rule)

    def seconds(self, shape: Shape) -> dict[str, float]:
        """Allow for one pass over the features, and for the ranking that a batch shares."""
        each = 2e-10 + (1.2e-8 / shape.n_targets if self.correlation == "spearman" else 0)
        ordering = 1e-8 * shape.n_features if self.sparsity else 0
        return {repr(self): 0.001 + each * shape.n_people * shape.n_features + ordering}

    def choices(self) -> dict[str, float]:
        """Return the threshold, or the share of edges."""
        if self.sparsity:
            return {"sparsity": float(self.sparsity)}
        return {"threshold": float(self.threshold or USUAL_THRESHOLD)}

    def _share(self, training: TrainingSet, Y: np.ndarray) -> Sequence[np.ndarray]:
        correlate = rank_correlations if self.correlation == "spearman" else correlations
        if self.sparsity:
            (whole,) = edge_selection.gathered(correlate(training, Y), training.n_features)
            return [self._strongest(r, self.sparsity) for r in whole]
        freedom = training.n_people - 2 - training.covariates.shape[1]
        bar = edge_selection.critical_r(self.threshold or USUAL_THRESHOLD, freedom)
        signs = np.zeros((Y.shape[1], training.n_features), np.int8)
        for columns, (r,) in correlate(training, Y):
            part = signs[:, columns[0] : columns[-1] + 1]
            if self.network != "negative":
                part += r > bar
            if self.network != "positive":
                part -= r < -bar
        return list(signs)

    def _strongest(self, r: np.ndarray, share: float) -> np.ndarray:
        sizes = np.abs(r) if self.network == "both" else r if self.network == "positive" else -r
        return np.where(edge_selection.strongest(sizes, share), np.sign(r), 0).astype(np.int8)

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: np.ndarray) -> None:
        self._fit_line(y, shared, network_sums(training, shared))


@dataclass(eq=False, repr=False)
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

    positive: Mask = None
    negative: Mask = None
    _: KW_ONLY
    signed: Mask = None
    numbering: str | None = field(default=None, metadata=one_of(*NUMBERINGS))
    n_nodes: int | None = field(default=None, metadata={"2 or more": partial(is_count, least=2)})
    task: str | None = None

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
        super().check_parameters()

    def settled(self, dataset: Dataset, notes: list[str]) -> Self:
        """Find the mask's edges among the study's features."""
        notes.append(Note("mask_from_other_people"))
        if not dataset.spaces and self.fixed_weights is None and count_nodes(dataset.X.shape[1]):
            if (order := likely_order(dataset.X)) == "tril":
                raise InputError(
                    "The features look like the lower triangles of matrices, as nilearn lists "
                    f"them, so the mask would sum the wrong edges. {_SAY_ORDER}"
                )
            if order is None:
                notes.append(Note("mask_order_assumed", remedy=_SAY_ORDER))
        return type(self)(signed=self._signs(dataset.spaces, dataset.X.shape[1], notes))

    def describe(self, *, adjusted: bool) -> str:
        """Count the edges of each network."""
        signs = np.empty(0) if self.fixed_weights is None else self.fixed_weights
        counts = {"positive edge": np.sum(signs > 0), "negative edge": np.sum(signs < 0)}
        return Note("model_mask", sizes=[counted(n, kind) for kind, n in counts.items() if n])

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
            space, columns = self._task(spaces, n_features)
            signs = np.zeros(n_features, np.int8)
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

    def _learn(self, training: TrainingSet, y: np.ndarray, shared: Sequence[np.ndarray]) -> None:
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
