"""What a result folder keeps of each person, so that they and their relatives can be recognised."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_text
from prognome.data.features import evenly_spaced
from prognome.data.people import is_person_title, shared_labels

MARKS = GROUP, PERSON, CHECKSUMS, SIGNS = "group", "person", "scan_checksums", "scan_signs"
# Among fewer features, strangers are too often alike.
_FEWEST_FEATURES, _MOST_FEATURES = 40, 1024
# Two people can share fewer values by chance, as with a short table or an empty lesion map.
_FEWEST_VALUES = 10


def marks(people: Dataset, group: str | None) -> dict[str, list[str | None]]:
    """Return each person's group and other id, and the checksums and the outline of their scans."""
    groups = people.column(group) if group else [None] * len(people.X)
    return {
        GROUP: _texts(groups),
        PERSON: _other_ids(people),
        CHECKSUMS: scan_checksums(people),
        SIGNS: _signs(people),
    }


def _texts(levels: Iterable[Any]) -> list[str | None]:
    return [None if pd.isna(level) else level_text(level) for level in levels]


def _other_ids(people: Dataset) -> list[str | None]:
    """Read the column that numbers the people. Names and hospital numbers stay out of results."""
    columns = [
        column
        for title in people.table
        if is_person_title(str(title))
        and not re.search("name|mrn", str(title), re.I)
        and (
            (column := people.table[title]).nunique() == column.count() > 0
            or shared_labels(column) is not None
        )
        and _texts(column) != _texts(people.ids)
    ]
    return _texts(min(columns, key=pd.Series.nunique) if columns else [None] * len(people.X))


def _signs(people: Dataset) -> list[str | None]:
    """Say, in hexadecimal, which of each person's features lie above the cohort's median."""
    width = people.X.shape[1]
    if width < _FEWEST_FEATURES:
        return [None] * len(people.X)
    sample = pd.DataFrame(people.X[:, evenly_spaced(slice(0, width), _MOST_FEATURES)])
    return [row.tobytes().hex() for row in np.packbits(sample > sample.median(), axis=1)]


def likeness(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Correlate the signs of each person of one cohort with those of each person of another."""
    return np.asarray(_departures(first) @ _departures(second).T)


def _departures(signs: pd.Series) -> np.ndarray:
    packed = np.array([np.frombuffer(bytes.fromhex(text), np.uint8) for text in signs])
    bits = np.unpackbits(packed, axis=1).astype(np.float32)
    bits -= bits.mean(axis=0)
    return np.asarray(bits / np.maximum(np.linalg.norm(bits, axis=1, keepdims=True), 1e-6))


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
