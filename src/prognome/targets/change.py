"""The change in a score over treatment as the target (Dvornek et al. 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognome.data.dataset import Dataset
from prognome.imputers.catalogue import Imputer
from prognome.parameters import require_switches
from prognome.targets.base import FoldTarget, Target, names
from prognome.targets.measure import first_column

CHANGE, BEFORE = 0, 1


@dataclass(frozen=True)
class ChangeTarget(Target):
    """Predict after minus before. Models learn it standardised on the training people.

    Parameters
    ----------
    before, after : str
    auxiliary : sequence of str
        Other scores that, with the baseline, imputers and ``BatteryRidge`` learn from.
    adjust_baseline : bool, default=True
        Whether every model also predicts from the score before, so that the result is what the
        images add to it. False gives the images alone, as in Dvornek et al.
    """

    before: str
    after: str
    auxiliary: Sequence[str] = ()
    adjust_baseline: bool = True

    def __post_init__(self) -> None:
        require_switches(self, "adjust_baseline")

    @property
    def baseline(self) -> str:
        """The score before."""
        return self.before

    @property
    def adjusts_for_baseline(self) -> bool:
        """Whether the baseline is part of every model."""
        return self.adjust_baseline

    @property
    def label(self) -> str:
        """The difference, spelt out."""
        return f"{self.after} − {self.before}"

    @property
    def measures(self) -> tuple[str, ...]:
        """The later score, the baseline, then the auxiliaries."""
        return (self.after, self.before, *names(self.auxiliary))

    @property
    def battery_names(self) -> tuple[str, ...]:
        """The change takes the place of the later score."""
        return (self.label, *self.measures[1:])

    @property
    def default_imputer(self) -> str:
        """Impute only when the user has named scores to impute from."""
        return "pca" if self.auxiliary else "complete"

    def battery(self, dataset: Dataset) -> np.ndarray:
        """Return the change, the baseline and the auxiliaries."""
        battery = super().battery(dataset)
        battery[:, CHANGE] -= battery[:, BEFORE]
        return battery

    def prepare(
        self,
        train: np.ndarray,
        test: np.ndarray,
        imputers: Sequence[Imputer],
        expected: np.ndarray | float = 0.0,
    ) -> list[FoldTarget]:
        """Fill and standardise the training people's change."""
        prepared = []
        for imputer in imputers:
            raw = first_column(train, test, self.battery_names, imputer, expected)
            known = raw.train[~np.isnan(raw.train)]
            offset, scale = (known.mean(), known.std(ddof=1) or 1.0) if len(known) > 1 else (0, 1)
            prepared.append(
                replace(
                    raw,
                    train=(raw.train - offset) / scale,
                    scores=np.column_stack(
                        [(train[:, CHANGE] - offset) / scale, train[:, BEFORE:]]
                    ),
                    offset=offset,
                    scale=scale,
                )
            )
        return prepared
