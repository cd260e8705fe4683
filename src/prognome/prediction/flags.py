"""Say which new people, or whether all of them, lie outside what a model has seen."""

from collections.abc import Iterator

import numpy as np

from prognome.data.dataset import Dataset, level_text
from prognome.errors import listed
from prognome.prediction.predictor import Predictor
from prognome.prediction.strangeness import TRAITS, Usual, sample, traits

# A shift that no one scan shows can be plain in the median of this many, at this many SDs.
COHORT_SIZE, COHORT_SHIFT = 10, 2


def flags(
    model: Predictor, people: Dataset, predicted: np.ndarray
) -> tuple[list[str | None], list[str]]:
    """Return what is unusual about each person, and any warnings about them as a cohort."""
    marks, shifted = [], []
    for name, usual, values in _quantities(model, people, predicted):
        z = usual.z(values)
        marks.append(
            np.where(
                usual.is_far(values), [f"{name} is {own:+.0f} SD from training" for own in z], ""
            )
        )
        if np.isfinite(z).sum() >= COHORT_SIZE and abs(shift := np.nanmedian(z)) > COHORT_SHIFT:
            shifted.append(f"{name} ({shift:+.1f} SD)")
    for task, columns in zip(model.spaces or ["X"], model.filling.layout.tasks, strict=True):
        missing = np.isnan(people.X[:, sample(columns)]).mean(axis=1)
        marks.append(np.where((missing > 0.5) & (missing < 1), f"most of '{task}' is missing", ""))
    if adjustment := model.adjustment:
        for name, codes in zip(adjustment.categories, adjustment.codes(people).T, strict=True):
            known = listed(filter(None, adjustment.categories[name]), 3)
            texts = [
                f"'{name}' is {level_text(level)}, and the model knows only {known}"
                for level in people.column(name)
            ]
            marks.append(np.where(codes < 0, texts, ""))
    warning = (
        f"As a group these people differ from the training people in {', '.join(shifted)}. If "
        "their scans were acquired or preprocessed differently, the predictions and their "
        "intervals do not hold."
    )
    return ["; ".join(filter(None, own)) or None for own in zip(*marks, strict=True)], [
        warning
    ] * bool(shifted)


def _quantities(
    model: Predictor, people: Dataset, predicted: np.ndarray
) -> Iterator[tuple[str, Usual, np.ndarray]]:
    tasks = zip(
        model.spaces or ["X"],
        map(sample, model.filling.layout.tasks),
        model.usual_scans,
        strict=True,
    )
    for task, columns, usuals in tasks:
        found = np.transpose(
            [traits(scan, model.filling.means[columns]) for scan in people.X[:, columns]]
        )
        yield from zip((f"the {trait} of '{task}'" for trait in TRAITS), usuals, found, strict=True)
    for name, usual in model.usual_numbers.items():
        if name in people.table:
            yield f"'{name}'", usual, people.scores([name])[:, 0]
    yield "the prediction", model.usual_prediction, predicted
