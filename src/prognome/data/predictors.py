"""Turn columns of the participants' table into features. Nothing is filled or scaled here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_codes, level_text, natural_order
from prognome.data.spaces import PredictorSpace, Space
from prognome.data.spaces.predictors import indicated

TASK = "predictors"


def predictor_space(spaces: Mapping[str, Space]) -> PredictorSpace | None:
    """Return the space of a study that has only predictors."""
    return space if isinstance(space := spaces.get(TASK), PredictorSpace) else None


def shared_levels(column: pd.Series, fewest: int) -> list[str]:
    """Return the levels that so many people have, whatever their capitals."""
    texts = column.dropna().astype(object).map(level_text).astype(str)
    found = texts.groupby(texts.str.casefold()).agg(["min", "size"])
    return sorted(found.loc[found["size"] >= fewest, "min"], key=natural_order)


def with_predictors(dataset: Dataset, space: PredictorSpace) -> Dataset:
    """Make the predictors the features. A level that the space does not know is a gap."""
    indicators = [_indicators(dataset.column(name), at) for name, at in space.categories.items()]
    X = np.asfortranarray(np.hstack([dataset.scores(space.numbers), *indicators]))
    return replace(dataset, X=X, spaces={TASK: space})


def _indicators(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    codes = level_codes(column, levels)[:, None]
    return np.where(codes < 0, np.nan, codes == indicated(list(levels)))
