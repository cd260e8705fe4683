"""What a saved model predicts, and how to read the same thing from new people's table."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from prognome.data.dataset import Dataset, level_text
from prognome.errors import InputError, listed


@dataclass(frozen=True)
class Outcome:
    """``offset`` plus a weighted sum of some columns, or one of two classes.

    Attributes
    ----------
    kind : {"measure", "latent", "change", "classes"}
    label : str
    columns : list of str
        For a change: after, then before.
    weights : list of float
    offset : float
    classes : list of str
        The negative one, then the positive.
    """

    kind: Literal["measure", "latent", "change", "classes"]
    label: str
    columns: list[str]
    weights: list[float]
    offset: float
    classes: list[str]

    def observed(self, dataset: Dataset) -> np.ndarray:
        """Return everyone's outcome; NaN for anyone who lacks any of its scores."""
        if not set(self.columns) <= set(dataset.table):
            return np.full(len(dataset.table), np.nan)
        if self.kind != "classes":
            return np.asarray(
                self.offset + (dataset.scores(self.columns) * self.weights).sum(axis=1)
            )
        texts = dataset.column(self.columns[0]).astype(object).map(level_text, na_action="ignore")
        codes = {level.casefold(): code for code, level in enumerate(self.classes)}
        if strangers := [text for text in texts.dropna().unique() if text.casefold() not in codes]:
            raise InputError(
                f"'{self.columns[0]}' holds {listed(strangers)}; the model knows "
                f"{listed(self.classes)}."
            )
        return np.asarray(
            texts.map(lambda text: codes[text.casefold()], na_action="ignore").to_numpy(float)
        )

    def before(self, dataset: Dataset) -> np.ndarray | None:
        """Return the scores before treatment, if the outcome is a change."""
        if self.kind != "change":
            return None
        name = self.columns[1]
        return (
            dataset.scores([name])[:, 0]
            if name in dataset.table
            else np.full(len(dataset.table), np.nan)
        )
