"""Say which new people, or whether all of them, lie outside what a model has seen."""

from collections.abc import Iterator

import numpy as np

from prognome.data.dataset import Dataset, level_codes, level_text, words_for
from prognome.data.lesions import map_columns
from prognome.data.spaces.base import tasks_of
from prognome.errors import joined, listed
from prognome.prediction.predictor import Predictor
from prognome.prediction.ranges import COHORT_SIZE, TRAITS, TrainingRange, traits

# A cohort is shifted if its median on some trait lies this many SDs from the training people's.
COHORT_SHIFT = 2
# In SDs. A table has many measures, and some are very skewed.
FAR_MEASURE = 10
# Interpolation can overshoot a mask's value, but not by this factor.
BEYOND_MASK = 1.5
SHIFTED = "As a group these people differ from the training people"
_CHECK = "Check the model on some of them whose outcome is known, and recalibrate it if needed."
_RECALIBRATED = "The recalibration corrects this only for people like the local ones."
_WIDENED = "Their prediction intervals were widened to allow for a change of site."
_NOT_WIDENED = "Their prediction intervals do not allow for that, and may be too narrow."


def flags(
    model: Predictor, people: Dataset, predicted: np.ndarray
) -> tuple[list[str | None], list[str]]:
    """Return what is unusual about each person, and any warnings about them as a cohort."""
    marks, shifted = [], []
    for name, usual, values in _quantities(model, people, predicted):
        z = usual.z(values)
        texts = [f"{name} is {distance:+.0f} SD from training" for distance in z]
        marks.append(np.where(usual.is_far(values), texts, ""))
        if np.isfinite(z).sum() >= COHORT_SIZE and abs(shift := np.nanmedian(z)) > COHORT_SHIFT:
            shifted.append(f"{name} ({shift:+.1f} SD)")
    tasks = list(model.sampled(people.X))
    marks += [*_far_measures(model, people), *_beyond_masks(model, people)]
    for task, scans, _ in tasks:
        missing = np.isnan(scans).mean(axis=1)
        marks.append(np.where((missing > 0.5) & (missing < 1), f"most of '{task}' is missing", ""))
    # A few strange scans are no shift of the cohort.
    ordinary = np.all(np.equal(marks, ""), axis=0)
    ordinary |= ordinary.mean() < 0.5
    for (task, scans, average), scatter in zip(tasks, model.scatters, strict=False):
        if z2 := scatter.shift(scans[ordinary], average):
            shifted.append(
                f"the average scan of '{task}' (a mean z² of {z2:.1f}, where chance gives at most "
                f"{scatter.limit:.1f})"
            )
    marks += _unknown_levels(model, people)
    by_person = ["; ".join(filter(None, each)) or None for each in zip(*marks, strict=True)]
    return by_person, _cohort_warning(model, people, shifted)


def _far_measures(model: Predictor, people: Dataset) -> Iterator[np.ndarray]:
    """Name a person's furthest measure. In lesion loads, any lesion of a rare region is far."""
    for task, space, columns in tasks_of(model.spaces):
        if task in model.scales and not space.may_be_constant:
            z = (
                np.nan_to_num(people.X[:, columns] - model.average_scan[columns])
                * model.scales[task]
            )
            texts = [
                f"{space.describe(column)} of '{task}' is {row[column]:+.0f} SD from training"
                for row, column in zip(z, np.abs(z).argmax(axis=1), strict=True)
            ]
            yield np.where(np.abs(z).max(axis=1) > FAR_MEASURE, texts, "")


def _beyond_masks(model: Predictor, people: Dataset) -> Iterator[np.ndarray]:
    """A mask of 255 with a blurred rim is not recoded, and a small one has a usual spread."""
    for task, columns in map_columns(people):
        if value := model.mask_values.get(task):
            peaks = np.fmax.reduce(people.X[:, columns], axis=1)
            texts = [
                f"'{task}' reaches {peak:g}, where the model's masks hold {value:g}"
                for peak in peaks
            ]
            yield np.where(peaks > BEYOND_MASK * abs(value), texts, "")


def _unknown_levels(model: Predictor, people: Dataset) -> Iterator[np.ndarray]:
    """A new site is no fault of one person's, and is left to the warning on the cohort."""
    for name, levels in model.categories.items():
        if not (model.sites and name == model.sites.column):
            column, known = people.column(name), listed(filter(None, levels), 3)
            texts = [
                f"'{name}' is {level_text(level)}, and the model knows only {known}"
                for level in column
            ]
            yield np.where((level_codes(column, levels) < 0) & column.notna(), texts, "")


def _cohort_warning(model: Predictor, people: Dataset, shifted: list[str]) -> list[str]:
    sentences, words = [], words_for(model.spaces)
    if (sites := model.sites) and (new := sites.are_new(people)).any():
        done = "was not recalibrated at" if model.recalibration else "has not seen"
        who = f"The table has no column '{sites.column}', so everyone counts as from a new site."
        if sites.column in people.table:
            names = map(
                level_text, people.column(sites.column)[new].fillna("not recorded").unique()
            )
            whose = f"{new.sum():,} of these {len(new):,} people" if new[1:].size else "this person"
            who = f"The model {done} the site of {whose} ({listed(names, 5)})."
        sentences += [who, _WIDENED if model.new_site_margins else _NOT_WIDENED]
    if shifted:
        sentences.append(
            f"{SHIFTED} in {joined(shifted)}. "
            f"They may have been recruited differently, or their {words.record}s {words.obtained} "
            "differently, so their predictions may all be off in the same direction. "
            f"{_RECALIBRATED if model.recalibration else _CHECK}"
        )
    return [" ".join(sentences)] if sentences else []


def _quantities(
    model: Predictor, people: Dataset, predicted: np.ndarray
) -> Iterator[tuple[str, TrainingRange, np.ndarray]]:
    tasks = zip(model.sampled(people.X), model.scan_ranges, strict=True)
    for (task, scans, average), ranges in tasks:
        found = np.transpose([traits(scan, average) for scan in scans])
        yield from zip((f"the {trait} of '{task}'" for trait in TRAITS), ranges, found, strict=True)
    for name, usual in model.column_ranges.items():
        if name in people.table:
            yield f"'{name}'", usual, people.scores([name])[:, 0]
    if model.recalibration:  # the range is that of the training people's predictions
        predicted = model.recalibration.lines[model.record.model].inverse.apply(predicted)
    yield "the prediction", model.prediction_range, predicted
