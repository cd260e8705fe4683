"""The parts of a model that hold arrays, each written to JSON and named arrays and read back."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from prognome.covariates.coding import Coding, Extra
from prognome.data.reading import Reading
from prognome.data.spaces import EdgeSpace, Space, SurfaceSpace, VoxelSpace
from prognome.models.forests.tree_parts import Trees
from prognome.models.formula import Forest, Formula
from prognome.prediction.adjustment import Adjustment
from prognome.prediction.regression import Regression
from prognome.storage.model_file.archive import Arrays, require

Json = dict[str, Any]
Named = dict[str, np.ndarray]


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


def write_regression(regression: Regression) -> Json:
    """Write a comparator's coding and slopes."""
    coding = regression.coding
    flat = {**vars(coding), **vars(regression)}
    flat["extras"] = [[extra, coding.knots.get(extra, [])] for extra in regression.extras]
    return {name: value for name, value in flat.items() if name not in ("coding", "knots")}


def read_regression(header: Json) -> Regression:
    """Read what :func:`write_regression` wrote."""
    knots = dict(checked(list[tuple[Extra, list[float]]], header["extras"]))
    coding = checked(Coding, header | {"knots": knots})
    regression: Regression = checked(Regression, header | {"coding": coding, "extras": list(knots)})
    # A made-up person, with every number missing, meets each part of the coding.
    numbers = np.full((1, len(regression.numbers)), np.nan)
    columns = regression.columns(numbers, np.zeros((1, len(regression.categories))))
    require(columns.shape[1] == len(regression.means) == len(regression.slopes), "comparators")
    require(set(regression.optional) <= set(regression.names), "optional")
    return regression


def write_adjustment(adjustment: Adjustment, arrays: Named) -> str:
    """Write the features' slopes, and return the comparator on whose columns they are."""
    parts = {name: part for name, part in vars(adjustment).items() if name != "comparator"}
    arrays |= {f"adjustment_{name}": part for name, part in parts.items()}
    return adjustment.comparator


def read_adjustment(comparator: str, arrays: Arrays, width: int, n_features: int) -> Adjustment:
    """Read what :func:`write_adjustment` wrote, for a comparator with so many columns."""
    features = arrays.take("adjustment_features", "i", None)
    require(((features >= 0) & (features < n_features)).all(), "adjustment_features")
    return Adjustment(
        comparator,
        arrays.take("adjustment_of_weighted_sum", "f", width),
        features,
        arrays.take("adjustment_of_features", "f", width, len(features)),
        arrays.take("adjustment_rotation", "f", width, None),
        arrays.take("adjustment_covariance", "f", width, width),
    )
