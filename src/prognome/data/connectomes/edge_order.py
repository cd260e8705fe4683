"""Tell from the values which triangle of a matrix some vectors list.

Three edges that close a triangle vary together: if A goes with B and B with C, then A goes with C.
Read in the wrong order, most such triples have no node in common, and the pattern fades.
"""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from prognome.data.forms import MIN_NODES, count_nodes

# So many people and nodes settle it, whatever the size of the study.
_MOST_PEOPLE, _MOST_NODES = 128, 64
_FEWEST_PEOPLE = 8
# One order must lead the other by so many standard errors, and by this factor.
_CLEAR_T, _CLEAR_RATIO = 5, 1.5
# The mean connectome is one case, so it must show the same at most of many nodes.
_MANY_NODES, _CLEAR_SHARE = 30, 0.9

ORDERS = (
    'edge_order = "triu" (NumPy\'s triu_indices, MATLAB\'s lower triangle) or "tril" (nilearn, '
    "MATLAB's upper triangle)"
)


def likely_order(X: np.ndarray) -> str | None:
    """Return "triu" or "tril" if the people's vectors clearly show one of them."""
    n_nodes, some = count_nodes(X.shape[1]), X[:: -(-len(X) // _MOST_PEOPLE) or 1]
    if n_nodes < MIN_NODES or len(some) < _FEWEST_PEOPLE:
        return None
    if all(holds_diagonal(row, n_nodes - 1, "tril") and (row != row[0]).any() for row in some):
        return "tril"
    nodes = np.linspace(0, n_nodes - 2, min(n_nodes - 1, _MOST_NODES)).round().astype(int)
    first, second = (nodes[ends] for ends in np.triu_indices(len(nodes), k=1))
    readings = [
        np.ma.masked_invalid(some[:, columns].astype(float))
        for columns in (
            first * (2 * n_nodes - first - 3) // 2 + second - 1,  # triu
            second * (second - 1) // 2 + first,  # tril
            second * (second + 1) // 2 + first,  # tril with the diagonal
        )
    ]
    for order, ahead, behind in _rivals(list(map(_by_person, readings))):
        if np.mean(ahead - behind) > _CLEAR_T * np.std(ahead - behind, ddof=1) / len(some) ** 0.5:
            return order
    if len(nodes) >= _MANY_NODES:
        for order, ahead, behind in _rivals(list(map(_by_node, readings))):
            if np.mean(ahead > behind) >= _CLEAR_SHARE:
                return order
    return None


def holds_diagonal(vector: np.ndarray, n_nodes: int, order: str) -> bool:
    """With its diagonal, a matrix has as many values as the next larger one has without."""
    ends = np.cumsum(np.arange(1, n_nodes + 1))
    diagonal = vector[ends - 1 if order == "tril" else len(vector) - ends]
    return bool(n_nodes > 2 and diagonal[0] != 0 and np.allclose(diagonal, diagonal[0], 1e-6, 0))


def _rivals(closures: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the order that leads on average, if one does, with its figures and the other's."""
    # For partial correlations and in the tangent space, the products are negative.
    upper, *others = (each * np.sign(each.mean()) for each in closures)
    lower = max(others, key=np.mean)
    for order, ahead, behind in (("triu", upper, lower), ("tril", lower, upper)):
        if ahead.mean() > _CLEAR_RATIO * behind.mean():
            yield order, ahead, behind


def _by_person(edges: np.ma.MaskedArray) -> np.ndarray:
    """Judge how people differ. The median keeps an effect in a few nodes from deciding."""
    # Each person first, or people in other units would all differ from the rest in one way.
    for axis in (1, 0, 1):
        edges = (edges - edges.mean(axis, keepdims=True)) / edges.std(axis, keepdims=True)
    return np.asarray(np.median(_closure(edges.filled(0).clip(-3, 3)), axis=1))


def _by_node(edges: np.ma.MaskedArray) -> np.ndarray:
    """Judge what people share, which serves where lesions or tracts make them differ otherwise."""
    ranks = rankdata(edges.mean(axis=0).filled(0))
    return np.asarray(_closure((ranks - ranks.mean())[None] / len(ranks))[0])


def _closure(edges: np.ndarray) -> np.ndarray:
    """Sum the products of edges around each node's triangles, for each row."""
    n_nodes = count_nodes(edges.shape[1])
    matrices = np.zeros((len(edges), n_nodes, n_nodes), np.float32)
    matrices[:, *np.triu_indices(n_nodes, k=1)] = edges
    matrices += matrices.mT
    return np.asarray((matrices @ matrices * matrices).sum(axis=2))
