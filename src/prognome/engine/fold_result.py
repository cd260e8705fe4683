"""What a work item returns, and its form on disk: arrays and JSON, never a pickle."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from prognome.text.notes import Note, codes


@dataclass(frozen=True)
class Explanation:
    """What one fitted model used.

    ``contrast`` has a weight per person, whose product with a feature is the feature's covariance
    with the standardised prediction over the training people: its Haufe pattern. ``choices`` are
    settings such as the threshold. ``strengths`` are the test people's sums over each network.
    """

    selections: dict[str, np.ndarray]
    contrast: np.ndarray | None
    choices: dict[str, float] = field(default_factory=dict)
    strengths: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass
class FoldResult:
    """What was learned in one fold. The arrays end in its test people, but for ``totals``.

    Attributes
    ----------
    observed, predicted : ndarray
    means : ndarray
        The training mean of each output, before it was put on any scale.
    notes : list of (str, str)
        Who took a fallback, which is blank if it concerns every model, and which it was.
    explanations : dict of Explanation
        By model and output, for the first battery and imputer.
    totals : ndarray
        Anything that is to be summed over the folds.
    """

    observed: np.ndarray
    predicted: np.ndarray
    means: np.ndarray = field(default_factory=lambda: np.zeros(1))
    notes: Sequence[tuple[str, str]] = ()
    explanations: dict[str, Explanation] = field(default_factory=dict)
    totals: np.ndarray = field(default_factory=lambda: np.zeros(1))


def to_bytes(results: Sequence[FoldResult]) -> bytes:
    """Write a line of JSON, and then the arrays in the order that it names them."""
    file = io.BytesIO()

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            np.save(file, value, allow_pickle=False)
            return {"$": "array"}
        parts = {"$": type(value).__name__, **vars(value)}
        if isinstance(value, FoldResult):
            parts["notes"] = [(who, note, codes([note])) for who, note in value.notes]
        return parts

    return json.dumps(results, default=plain).encode() + b"\n" + file.getvalue()


def from_bytes(content: bytes) -> list[FoldResult]:
    """Read what :func:`to_bytes` wrote."""
    file = io.BytesIO(content)

    def made(parts: dict[str, Any]) -> Any:
        match parts.pop("$", None):
            case "array":
                return np.load(file)
            case "Explanation":
                return Explanation(**parts)
            case "FoldResult":
                notes = [(who, Note.stored(*note)) for who, *note in parts.pop("notes")]
                return FoldResult(**parts, notes=notes)
        return parts

    return list(json.loads(file.readline(), object_hook=made))
