"""Recognise a scan that has been seen before, whatever its file or its person is called."""

import hashlib

import numpy as np

from prognome.data.dataset import Dataset
from prognome.data.features import evenly_spaced

_MOST_FEATURES = 1024
# Two people can share fewer values by chance, as with a short table or an empty lesion map.
_FEWEST_VALUES = 10


def scan_checksums(people: Dataset) -> list[str | None]:
    """Return each person's checksums, one for each scan that could be nobody else's."""
    tasks = [columns for _, _, columns in people.tasks()] or [slice(0, people.X.shape[1])]
    samples = [people.X[:, evenly_spaced(task, _MOST_FEATURES)] for task in tasks]
    return [
        " ".join(filter(None, map(_checksum, scans))) or None
        for scans in zip(*samples, strict=True)
    ]


def _checksum(scan: np.ndarray) -> str:
    values = scan[np.isfinite(scan) & (scan != 0)].astype("<f4")
    if len(np.unique(values)) < _FEWEST_VALUES:
        return ""
    return hashlib.sha256(values.tobytes()).hexdigest()[:16]
