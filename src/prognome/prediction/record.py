"""What a saved model remembers of the study that made it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Accuracy:
    """One cross-validated figure; None stands for n/a."""

    model: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    p: float | None


@dataclass(frozen=True)
class Record:
    """Where a model came from, and how well it did there.

    ``local`` is for a recalibration. ``group`` is the title of the study's column of groups.
    ``metric`` is the one whose test the finding rests on, and ``qualifier`` is the verdict's.
    """

    model: str
    imputer: str
    n_trained: int
    n_tested: int
    finding: str
    headline: str
    accuracy: list[Accuracy]
    simulated: bool = False
    local: list[Accuracy] = field(default_factory=list)
    group: str | None = None
    metric: str | None = None
    qualifier: str | None = None
