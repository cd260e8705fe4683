"""Formulas as JSON and named arrays. Trees are checked, since compiled code checks nothing."""

from typing import Any

import numpy as np
from pydantic import TypeAdapter

from prognome.models.forests.tree_growth import Trees
from prognome.models.formula import Forest, Formula, Logarithms
from prognome.storage.archive import Arrays, require

Json = dict[str, Any]
Named = dict[str, np.ndarray]


def write_formula(formula: Formula, prefix: str, arrays: Named) -> Json:
    """Write the weights and the forests. Nodes are in level order, which implies their children."""
    if formula.weights is not None:
        arrays[f"{prefix}weights"] = formula.weights
    if logs := formula.logarithms:
        arrays[f"{prefix}log_weights"] = logs.weights
    for number, forest in enumerate(formula.compact().forests):
        parts = forest.trees._asdict() | {"columns": np.asarray(forest.columns)}
        arrays |= {
            f"{prefix}forest{number}_{name}": part for name, part in parts.items() if name != "left"
        }
    return {
        "n_features": formula.n_features,
        "intercept": formula.intercept,
        "has_weights": formula.weights is not None,
        "logarithms": logs and {"ends": logs.ends, "kinds": logs.kinds},
        "forests": [forest.factor for forest in formula.forests],
    }


def read_formula(header: Json, prefix: str, arrays: Arrays) -> Formula:
    """Read what :func:`write_formula` wrote."""
    n_features = TypeAdapter(int).validate_python(header["n_features"])
    weights = (
        arrays.take(f"{prefix}weights", "f", n_features).astype(np.float64)
        if header["has_weights"]
        else None
    )
    forests = tuple(
        _read_forest(f"{prefix}forest{number}_", arrays, n_features, factor)
        for number, factor in enumerate(map(float, header["forests"]))
    )
    if logs := header.get("logarithms"):
        log_weights = arrays.take(f"{prefix}log_weights", "f", None).astype(np.float64)
        logs = Logarithms(list(map(int, logs["ends"])), list(map(str, logs["kinds"])), log_weights)
        require(logs.ends[-1] == n_features, "logarithms")
        logs.compute(np.zeros((1, n_features)))
    return Formula(n_features, float(header["intercept"]), weights, forests, logs)


def _read_forest(prefix: str, arrays: Arrays, n_features: int, factor: float) -> Forest:
    roots, columns = (
        arrays.take(prefix + name, "i", None).astype(np.int64) for name in ("roots", "columns")
    )
    sizes = np.diff(roots)
    require(len(sizes) and roots[0] == 0 and (sizes > 0).all(), prefix + "roots")
    require(((columns >= 0) & (columns < n_features)).all(), prefix + "columns")
    feature = arrays.take(prefix + "feature", "i", roots[-1])
    value = arrays.take(prefix + "value", "f", roots[-1])
    splits = feature >= 0
    earlier = np.concatenate([[0], splits.cumsum()])
    left = 1 + 2 * (earlier[:-1] - earlier[roots[:-1]].repeat(sizes))
    is_reached = left > np.arange(len(left)) - roots[:-1].repeat(sizes)
    is_whole = sizes == 1 + 2 * np.diff(earlier[roots])
    require(
        is_reached.all()
        and is_whole.all()
        and feature.min() >= -1
        and feature.max() < len(columns),
        prefix + "feature",
    )
    trees = Trees(
        roots,
        feature.astype(np.int32),
        np.where(splits, left, -1).astype(np.int32),
        value.astype(np.float64),
    )
    return Forest(trees, columns, factor)
