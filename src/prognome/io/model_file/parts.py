"""The parts of a model that hold arrays, each written to JSON and named arrays and read back."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from prognome.data.reading import Reading
from prognome.data.spaces import EdgeSpace, Space, SurfaceSpace, VoxelSpace
from prognome.evaluation.confound_coding import Coding, Extra
from prognome.io.model_file.archive import Arrays, require
from prognome.models.formula import Forest, Formula
from prognome.models.tree_parts import Trees
from prognome.prediction.adjustment import Adjustment

Json = dict[str, Any]
Named = dict[str, np.ndarray]
_SLOPES = ("means", "of_target", "of_weighted_sum")


def checked(kind: Any, value: object) -> Any:
    """Read JSON as some type."""
    return TypeAdapter(kind).validate_python(value)


def write_formula(formula: Formula, arrays: Named) -> Json:
    """Write the weights and the forests. Nodes are in level order, which implies their children."""
    if formula.weights is not None:
        arrays["weights"] = formula.weights
    for number, forest in enumerate(formula.compact().forests):
        parts = forest.trees._asdict() | {"columns": np.asarray(forest.columns)}
        arrays |= {f"forest{number}_{name}": part for name, part in parts.items() if name != "left"}
    return {
        "n_features": formula.n_features,
        "intercept": formula.intercept,
        "has_weights": formula.weights is not None,
        "forests": [forest.factor for forest in formula.forests],
    }


def read_formula(header: Json, arrays: Arrays) -> Formula:
    """Read what :func:`write_formula` wrote."""
    n_features = checked(int, header["n_features"])
    weights = (
        arrays.take("weights", "f", n_features).astype(np.float64)
        if header["has_weights"]
        else None
    )
    forests = tuple(
        _read_forest(f"forest{number}_", arrays, n_features, factor)
        for number, factor in enumerate(checked(list[float], header["forests"]))
    )
    return Formula(n_features, checked(float, header["intercept"]), weights, forests)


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


def write_space(space: Space, number: int, arrays: Named) -> Json:
    """Write one task's nodes, or its mask."""
    common = {"unit": space.unit, "reading": asdict(space.reading)}
    if isinstance(space, EdgeSpace):
        nodes = (
            None
            if space.nodes is None
            else space.nodes.astype(object).where(space.nodes.notna(), None).to_dict("list")
        )
        return {
            "n_nodes": space.n_nodes,
            "nodes": nodes,
            **common,
        }
    arrays[f"task{number}_mask"] = space.mask
    where = (
        {"affine": space.affine.tolist()}
        if isinstance(space, VoxelSpace)
        else {"axis": space.axis_digest}
    )
    return {**where, **common}


def read_space(header: Json, number: int, arrays: Arrays) -> Space:
    """Read what :func:`write_space` wrote."""
    reading = checked(Reading, header["reading"])
    if header["unit"] == EdgeSpace.unit:
        n_nodes = checked(int, header["n_nodes"])
        nodes = header["nodes"] and pd.DataFrame(header["nodes"])
        require(nodes is None or len(nodes["node"]) == n_nodes, "nodes")
        require(reading.labels is None or len(reading.labels) == n_nodes, "labels")
        return EdgeSpace(n_nodes, nodes, reading)
    if header["unit"] == VoxelSpace.unit:
        return VoxelSpace(
            arrays.take(f"task{number}_mask", "b", None, None, None),
            np.array(header["affine"], float).reshape(4, 4),
            reading=reading,
        )
    return SurfaceSpace(
        arrays.take(f"task{number}_mask", "b", None), checked(str, header["axis"]), reading=reading
    )


def write_adjustment(adjustment: Adjustment, arrays: Named) -> Json:
    """Write the confounds' coding and slopes."""
    arrays |= {
        f"confounds_{name}": getattr(adjustment, name)
        for name in (*_SLOPES, "features", "of_features")
    }
    coding = adjustment.coding
    return {
        "numbers": adjustment.numbers,
        "categories": adjustment.categories,
        **{name: getattr(coding, name) for name in ("centres", "factors", "levels", "shares")},
        "extras": [[extra, coding.knots.get(extra, [])] for extra in adjustment.extras],
    }


def read_adjustment(header: Json, arrays: Arrays, n_features: int) -> Adjustment:
    """Read what :func:`write_adjustment` wrote."""
    knots = dict(checked(list[tuple[Extra, list[float]]], header["extras"]))
    coding = checked(Coding, header | {"knots": knots})
    numbers = checked(list[str], header["numbers"])
    categories = checked(dict[str, list[str]], header["categories"])
    width = coding.design(
        coding.plain(np.zeros((1, len(numbers))), np.zeros((1, len(categories)))), list(knots)
    ).shape[1]
    features = arrays.take("confounds_features", "i", None)
    require(((features >= 0) & (features < n_features)).all(), "confounds_features")
    means, of_target, of_sum = (arrays.take(f"confounds_{name}", "f", width) for name in _SLOPES)
    of_features = arrays.take("confounds_of_features", "f", width, len(features))
    return Adjustment(
        numbers, categories, coding, list(knots), means, of_target, of_sum, features, of_features
    )
