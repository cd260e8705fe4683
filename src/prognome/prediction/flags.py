"""Say what is unusual or missing in new people's data, of each person and of them all."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from prognome.data.dataset import Dataset, level_codes, level_text, words_for
from prognome.data.features import FeatureMatrix
from prognome.data.lesions import map_columns
from prognome.data.spaces.base import tasks_of
from prognome.errors import listed
from prognome.prediction.arms import trust_in
from prognome.prediction.predictor import Predictor
from prognome.prediction.ranges import COHORT_SIZE, TRAITS, TrainingRange, traits
from prognome.prediction.trust import can_recalibrate
from prognome.text.notes import Note, codes

# A cohort is shifted if its median on some trait lies this many SDs from the training people's.
COHORT_SHIFT = 2
# In SDs. A table has many measures, and some are very skewed.
FAR_MEASURE = 10
# Interpolation can overshoot a mask's value, but not by this factor.
BEYOND_MASK = 1.5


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
    notes, local = [], model.recalibration
    if (sites := model.sites) and (new := sites.are_new(people)).any():
        if sites.column in people.table:
            levels = people.column(sites.column)[new].fillna("not recorded").unique()
            notes.append(Note("unseen_sites", new=new, names=map(level_text, levels), local=local))
        else:
            notes.append(Note("no_site_column", column=sites.column))
        code = "widened_for_site" if model.new_site_margins else "narrow_for_site"
        notes.append(Note(code if model.outcome.family.has_limits else "chances_at_new_site"))
    if shifted:
        notes.append(Note("cohort_shifted", traits=shifted, words=words_for(model.spaces)))
        code = "shift_recalibrated" if local else "shift_to_check"
        notes.append(Note(code, can_recalibrate=can_recalibrate(model)))
    return [Note.of(*notes)] if notes else []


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


def doubts(model: Predictor, table: pd.DataFrame) -> list[Note]:
    """Return the reasons to distrust the model, or some people's predictions."""
    trust, ids = trust_in(model), table["participant_id"]
    found = [] if trust.is_supported else [Note("model_unsupported", claim=trust.claim)]
    for criterion in model.outcome.criteria:
        if (lacks := table[criterion.chance_column].isna() & table["predicted"].notna()).any():
            found.append(Note("no_chance_given", name=criterion.name, people=ids[lacks]))
    if len(flagged := ids[table["flag"].notna()]):
        found.append(Note("people_flagged", people=flagged))
    return [*found, *model.record.warnings]


def fillings(model: Predictor, people: Dataset) -> list[Note]:
    """Say which missing scans and values were filled in."""
    scans, columns, values = _missing(model, people)
    has_limits = model.outcome.family.has_limits
    notes = [
        Note("new_scans_filled", task=task, people=people.ids[lacks], has_limits=has_limits)
        for task, lacks in scans.items()
        if lacks.any() and len(scans) > 1
    ]
    if (lacking := columns.any(axis=1)).any():
        notes.append(Note("new_predictors_filled", people=people.ids[lacking]))
    if values.any():
        notes.append(Note("new_values_filled", words=words_for(model.spaces), counts=values))
    return notes


def remarks(
    model: Predictor, people: Dataset, of_scale: Sequence[str], of_cohort: Sequence[str]
) -> dict[str, list[str]]:
    """Return what people's pages must say beside their flags, with the ids that each applies to.

    The words name nobody. Warnings of scale apply to everyone.
    """
    (scans, columns, values), everyone = _missing(model, people), np.ones(len(people.X), bool)
    marked = dict.fromkeys(of_scale, everyone)
    if "cohort_shifted" in codes(of_cohort) and not model.recalibration:
        marked[Note("person_in_shifted_cohort")] = everyone
    has_limits = model.outcome.family.has_limits
    if sites := model.sites:
        note = Note("person_at_new_site", widened=model.new_site_margins, has_limits=has_limits)
        marked[note] = sites.are_new(people)
    for task, who in scans.items():
        marked[Note("person_scan_filled", task=task, has_limits=has_limits)] = who
    marked |= {Note("person_column_filled", name=name): who for name, who in columns.items()}
    marked[Note("person_values_filled", words=words_for(model.spaces))] = values > 0
    return {text: people.ids[who].tolist() for text, who in marked.items() if who.any()}


def _missing(
    model: Predictor, people: Dataset
) -> tuple[dict[str, np.ndarray], pd.DataFrame, np.ndarray]:
    """Mark who lacks each scan and each optional column, and count their other missing features."""
    features = FeatureMatrix(people.X, model.layout)
    scans = dict(zip(model.spaces, features.absent().T, strict=False))
    optional = model.covariates.optional if model.covariates else []
    return scans, people.table[optional].isna(), features.missing_by_person()
