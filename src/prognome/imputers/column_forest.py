"""A forest that predicts one column of a mixed table from the others."""

from dataclasses import dataclass

import numpy as np

from prognome.models.forests import trees
from prognome.models.forests.tree_parts import Trees


@dataclass(frozen=True)
class _Output:
    """A regression forest, with the place of each categorical predictor's levels on a line."""

    trees: Trees
    places: dict[int, np.ndarray]


@dataclass(frozen=True)
class ColumnForest:
    """Predicts a number, or a category as the level whose indicator has the highest prediction.

    Categories are coded 0, 1, ...; -1 is a level that training never saw.
    """

    column: int
    is_category: bool
    outputs: list[_Output]
    oob_error: float

    def predict(self, table: np.ndarray) -> np.ndarray:
        """Predict the column for each row of a table without gaps."""
        predicted = [
            trees.predict(output.trees, _predictors(table, self.column, output.places))
            for output in self.outputs
        ]
        return np.argmax(predicted, axis=0) if self.is_category else predicted[0]


def grow_column_forest(
    table: np.ndarray,
    column: int,
    n_levels: dict[int, int],
    generator: np.random.Generator,
    *,
    n_trees: int,
    min_leaf: int,
) -> ColumnForest:
    """Grow the forest for one column, on rows where it is observed and the others are filled."""
    truth, is_category = table[:, column], column in n_levels
    targets = [1.0 * (truth == level) for level in range(n_levels.get(column, 0))] or [truth]
    outputs, out_of_bag = [], []
    for y in targets:
        places = {
            other: _level_means(table[:, other].astype(int), y, count)
            for other, count in n_levels.items()
            if other != column
        }
        grown = trees.grow(
            trees.sort_features(_predictors(table, column, places)),
            y,
            np.arange(len(y)),
            generator,
            n_trees=n_trees,
            tries=min(int(np.sqrt(table.shape[1])), table.shape[1] - 1),
            min_leaf=min_leaf,
        )
        outputs.append(_Output(grown.trees, places))
        out_of_bag.append(grown.oob_prediction())
    errors = np.argmax(out_of_bag, axis=0) != truth if is_category else (out_of_bag[0] - truth) ** 2
    return ColumnForest(column, is_category, outputs, float(errors.mean()))


def _level_means(codes: np.ndarray, y: np.ndarray, n_levels: int) -> np.ndarray:
    """Order levels by their mean target. The last entry, for code -1, is the overall mean."""
    counts = np.bincount(codes, minlength=n_levels + 1)
    return np.bincount(codes, y - y.mean(), minlength=n_levels + 1) / np.maximum(counts, 1)


def _predictors(table: np.ndarray, column: int, places: dict[int, np.ndarray]) -> np.ndarray:
    predictors = table.copy()
    for other, place in places.items():
        predictors[:, other] = place[table[:, other].astype(int)]
    return np.delete(predictors, column, axis=1)
