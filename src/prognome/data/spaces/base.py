"""The contract of a kind of feature, such as edges or voxels, and how it was read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from prognome.errors import counted, plural

Settings = dict[str, str | float | list[str] | None]
EdgeKind = Literal["correlations", "counts", "other"]


@dataclass(frozen=True)
class Words:
    """What verdicts, notes and reports call a study's features. The defaults are for images.

    Attributes
    ----------
    features, feature : str
        As in "the images predict", and "it uses no image".
    record : str
        What was taken of each person, as in "scores were shuffled against scans".
    values : str
        As in "12 missing brain values".
    heading : str
        That of the report's section on the patterns.
    obtained : str
        What a paper must say was done to the records.
    checked : str
        What they were checked for before a run.
    """

    features: str = "images"
    feature: str = "image"
    record: str = "scan"
    values: str = "brain values"
    heading: str = "Where in the brain"
    obtained: str = "acquired and preprocessed"
    checked: str = "duplicates and constant values"


OF_IMAGES = Words()
OF_PREDICTORS = Words(
    features="clinical predictors",
    feature="clinical predictor",
    record="predictor",
    values="predictor values",
    heading="Which predictors matter",
    obtained="measured",
    checked="extreme values and copies of the outcome",
)


@dataclass(frozen=True)
class Reading:
    """How a task's files became features. New people's are read likewise.

    Attributes
    ----------
    settings : dict
        The keys of the study's ``[brain]`` section that change the values.
    content : str
        The contrast and statistic that the maps say they hold.
    labels : list of str, optional
        The files' own label for each node.
    titles : list of str, optional
        A table's own title for each edge, if it has them. None in models from before version
        0.6.0, which took titled edges in order.
    is_ordered : bool
        Whether the nodes are in the atlas's order. A list of edges by name does not tell it.
    diagonal : {"ones", "other"}, optional
        Of matrices that did not state their scale themselves.
    taken_as : {"r", "z", "covariance", "counts"}, optional
        What those matrices were taken to hold. None: they were used as they are.
    is_fisher_z : bool, optional
        Whether the edges are known to be Fisher z.
    kind : {"correlations", "counts", "other"}, optional
        What the edges are. Counts include other weights that are never negative, as from
        tractography. "other" is signed and too large for Fisher z, as HCP's z statistics are.
        None for maps, and in models of version 0.2.0.
    methods : list of str
        Sentences for a methods section: where the nodes or the mask came from, and what was
        computed on the way in. They take no part in comparing two studies.
    """

    settings: Settings = field(default_factory=dict)
    content: str = ""
    labels: list[str] | None = None
    diagonal: str | None = None
    taken_as: str | None = None
    is_fisher_z: bool | None = None
    kind: EdgeKind | None = None
    methods: list[str] = field(default_factory=list, compare=False)
    titles: list[str] | None = None
    is_ordered: bool = True

    @property
    def sessions(self) -> list[str]:
        """The earlier and the later task, if the features are the change between them."""
        sessions = self.settings.get("change")
        return sessions if isinstance(sessions, list) else []


class Space(ABC):
    """What the columns of one task stand for. Each kind is a frozen dataclass, and is saved so."""

    kind: ClassVar[str]
    # What one column is called in a sentence, and the result files that :meth:`tables` may give.
    unit: ClassVar[str]
    table_names: ClassVar[tuple[str, ...]]
    # What they are called together, if not by the plural of that.
    called: ClassVar[str] = ""
    # Whether columns may each be in other units, so that models should standardise them.
    has_mixed_units: ClassVar[bool] = False
    words: ClassVar[Words] = OF_IMAGES
    reading: Reading
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def describe(self, column: int) -> str:
        """Name one column for a message."""

    def unlike(self, other: "Space") -> str | None:
        """Say how another space differs, if it does."""
        if not isinstance(other, type(self)):
            return f"it has {other.units}, not {self.called or self.units}"
        return self._unlike(other)

    @abstractmethod
    def _unlike(self, other: Self) -> str | None:
        """Say how another space of the same kind differs."""

    @abstractmethod
    def tables(self, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Name the rows of a table that has one per column, and sum them up in larger parts."""

    @property
    def units(self) -> str:
        """What several columns are called."""
        return plural(self.unit)

    @property
    def phrase(self) -> str:
        """The columns, as a methods section names them."""
        return f"{counted(self.size, self.unit)}{self._in_atlas}"

    def methods(self) -> list[str]:
        """Return the sentences of a methods section that follow the phrase."""
        return list(self.reading.methods)

    @property
    def _in_atlas(self) -> str:
        atlas = self.reading.settings.get("atlas")
        return f" in {atlas}" if atlas else ""

    @property
    def may_be_constant(self) -> bool:
        """Whether a scan with one value throughout is data, and not a failed scan."""
        return False

    def bare(self) -> Self:
        """Keep only what tells this space from another."""
        return self

    def stored_like(self, other: "Space") -> "tuple[Space, np.ndarray] | None":
        """Return it in another's order with each column's present place, if only that differs."""
        return None

    def doubts(self, task: str, new: "Space") -> tuple[list[str], list[str]]:
        """Return notes on what cannot be compared with new people's space, and warnings."""
        return [], []


def tasks_of(spaces: Mapping[str, Space]) -> Iterator[tuple[str, Space, slice]]:
    """Yield each task's name, space and columns."""
    start = 0
    for name, space in spaces.items():
        yield name, space, slice(start, start + space.size)
        start += space.size


def averaged(values: pd.DataFrame, keys: dict[str, np.ndarray], count: str) -> pd.DataFrame:
    """Average over features. Opposite signs cancel in ``pattern`` but not in ``pattern_size``."""
    sized = values.drop(columns="pattern_sd").assign(pattern_size=values["pattern"].abs(), **keys)
    grouped = sized.groupby(list(keys))
    return grouped.size().rename(count).to_frame().join(grouped.mean()).reset_index()
