"""What every reader of brain data provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from prognome.data.spaces import Space
from prognome.data.spaces.base import Settings

# Given a person, returns sentences for a methods section on what was computed from their files.
Preprocessing = Callable[[str], list[str]]


class Scans(ABC):
    """One task's scans. Finding who has one is cheap; only the people in the study are read.

    Attributes
    ----------
    ids : list of str
    notes : list of str
        What was resampled, assumed or marked as missing.
    settings : dict
        Those that change the values, for a saved model to keep.
    """

    ids: list[str]
    notes: list[str]
    settings: Settings

    @abstractmethod
    def size(self, person: str) -> int:
        """Return about how many features there will be, from one person alone."""

    @abstractmethod
    def space(self, people: Sequence[str]) -> Space:
        """Return what the features of these people are."""

    @abstractmethod
    def read(self, person: str) -> np.ndarray:
        """Return one person's features, with NaN for gaps. Call :meth:`space` first."""

    def finish(self) -> None:  # noqa: B027
        """Sum up in ``notes`` what reading met."""
