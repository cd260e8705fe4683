"""From preprocessed BOLD, through nilearn: regions' time series, or a contrast's t map."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from prognome.data.connectomes.triangles import Numbers
from prognome.errors import InputError, listed
from prognome.readers.files import read_text, reading
from prognome.readers.images.cache import Arrays, cached
from prognome.readers.images.opening import reading_image
from prognome.readers.images.reader import ImageFile, read_map
from prognome.readers.images.regressors import read_confounds, read_events
from prognome.readers.images.volumes import Volume

GLM_HIGH_PASS = 0.01  # Hz


@dataclass(frozen=True)
class Run:
    """The files of one run."""

    bold: Path
    confounds: Path | None = None
    events: Path | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that a result depends on."""
        return [*filter(None, [self.bold, self.confounds, self.events]), _sidecar(self.bold)]


@dataclass(frozen=True, kw_only=True)
class Processing:
    """The keys of a ``[brain]`` section that concern BOLD; see docs/formats.md."""

    tr: float | None = None
    start_time: float | None = None
    confound_columns: Sequence[str] | None = None
    high_pass: float | None = None
    low_pass: float | None = None
    smoothing: float | None = None
    contrast: str | None = None


def region_series(run: Run, atlas: Path, processing: Processing, cache: Path) -> Numbers:
    """Return each atlas region's mean signal, detrended and cleaned. An absent region is NaN."""
    arrays = cached(
        cache, [*run.files, atlas], asdict(processing), lambda: _extract(run, atlas, processing)
    )
    return Numbers(str(run.bold), arrays["series"], arrays["labels"].tolist(), time_in_rows=True)


def t_map(runs: Sequence[Run], processing: Processing, cache: Path) -> Volume:
    """Return the t map of a contrast, with fixed effects over a person's runs."""
    files = [file for run in runs for file in run.files]
    arrays = cached(cache, files, asdict(processing), lambda: _fit_contrast(runs, processing))
    return Volume(str(runs[0].bold), arrays["t"], arrays["affine"])


def _extract(run: Run, atlas: Path, processing: Processing) -> Arrays:
    from nilearn.maskers import NiftiLabelsMasker  # takes seconds, and a kept result needs none

    image, covered = _load(run.bold)
    labelled = read_map(atlas)
    labels = np.unique(np.round(np.nan_to_num(labelled.values)))
    labels = labels[labels > 0].astype(int)
    on_grid = (
        np.round(np.nan_to_num(labelled.on_grid_of(covered))).astype(np.int32) * covered.values
    )
    if len(np.unique(on_grid)) < 3:
        raise InputError(
            f"The atlas {atlas} barely overlaps {run.bold}. Are they in the same space?"
        )
    filtered = processing.high_pass or processing.low_pass
    masker = NiftiLabelsMasker(
        nib.Nifti1Image(on_grid, image.affine),
        smoothing_fwhm=processing.smoothing,
        detrend=True,
        standardize=None,
        high_pass=processing.high_pass,
        low_pass=processing.low_pass,
        t_r=_repetition_time(run.bold, image, processing) if filtered else None,
        reports=False,
    )
    confounds = read_confounds(run.confounds, processing.confound_columns, image.shape[3])
    with (
        reading_image(run.bold, "BOLD with these settings"),
        warnings.catch_warnings(action="ignore"),
    ):
        signals = masker.fit_transform(image, confounds=confounds)
    series = np.full((len(signals), len(labels)), np.nan)
    series[:, np.isin(labels, on_grid)] = signals
    return {"series": series, "labels": labels.astype(str)}


def _fit_contrast(runs: Sequence[Run], processing: Processing) -> Arrays:
    from nilearn.glm.first_level import FirstLevelModel

    first, covered = _load(runs[0].bold)
    others = [_load(run.bold, like=covered) for run in runs[1:]]
    images, coverage = zip((first, covered), *others, strict=True)
    times = {
        _repetition_time(run.bold, image, processing)
        for run, image in zip(runs, images, strict=True)
    }
    if len(times) > 1:
        raise InputError(f"These runs differ in repetition time: {listed(r.bold for r in runs)}.")
    inside = np.all([volume.values for volume in coverage], axis=0)
    events = [_events(run.events, run.bold, processing) for run in runs if run.events]
    confounds = [
        read_confounds(run.confounds, processing.confound_columns, image.shape[3])
        for run, image in zip(runs, images, strict=True)
    ]
    model = FirstLevelModel(
        t_r=times.pop(),
        high_pass=processing.high_pass or GLM_HIGH_PASS,
        smoothing_fwhm=processing.smoothing,
        mask_img=nib.Nifti1Image(inside.astype(np.uint8), images[0].affine),
        signal_scaling=False,  # a t value does not depend on it, and centred data would break it
    )
    with (
        reading_image(runs[0].bold, "BOLD with these events"),
        warnings.catch_warnings(action="ignore"),
    ):
        model.fit(list(images), events, None if confounds[0] is None else confounds)
        weights = [
            _weights(str(processing.contrast), design, table, run)
            for design, table, run in zip(model.design_matrices_, events, runs, strict=True)
        ]
        t = model.compute_contrast(weights, stat_type="t", output_type="stat").get_fdata()
    return {"t": np.where(inside, t, np.nan).astype(np.float32), "affine": images[0].affine}


def _events(path: Path, bold: Path, processing: Processing) -> pd.DataFrame:
    """Count onsets from the moment of the first volume, which slice-timing correction delays."""
    events, start = read_events(path), processing.start_time
    if start is None:
        start = _seconds_in_sidecar(bold, "StartTime") or 0.0
    return events.assign(onset=events["onset"] - start)


def _weights(contrast: str, design: pd.DataFrame, events: pd.DataFrame, run: Run) -> np.ndarray:
    """Read a sum like ``face - 0.5 * house - 0.5 * chair``. It is parsed, never evaluated."""
    conditions = sorted(set(events["trial_type"]), key=len, reverse=True)
    names = "|".join(map(re.escape, conditions))
    term = re.compile(rf"\s*([+-]?)\s*(?:(\d*\.?\d+)\s*\*\s*)?({names})\s*(?=[+-]|$)")
    weights, position = pd.Series(0.0, design.columns), 0
    while position < len(contrast) and (found := term.match(contrast, position)):
        weights[found[3]] += float(f"{found[1]}{found[2] or 1}")
        position = found.end()
    if position < len(contrast) or not weights.any():
        raise InputError(
            f"The contrast '{contrast}' must add and subtract conditions of {run.events}, as in "
            f'"a - 0.5 * b - 0.5 * c". They are: {listed(sorted(conditions), 15)}.'
        )
    return np.asarray(weights)


def _load(path: Path, like: Volume | None = None) -> tuple[Any, Volume]:
    """Return a run with NaN as zero, and the voxels whose signal is finite and varies."""
    file = ImageFile(path)
    if len(shape := file.image.shape) != 4 or shape[3] < 10:
        raise InputError(f"{path} has shape {shape}, which is not a run of BOLD volumes.")
    run = file.read_run().stored_like(like) if like else file.read_run()
    values = run.values
    covered = np.isfinite(values).all(axis=3) & (values != values[..., :1]).any(axis=3)
    cleaned = nib.Nifti1Image(
        np.where(covered[..., None], values, 0), run.affine, file.image.header
    )
    return cleaned, replace(run, values=covered)


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix('.gz').rpartition('.')[0]}.json")


def _seconds_in_sidecar(bold: Path, key: str) -> float | None:
    sidecar = _sidecar(bold)
    if not (sidecar.is_file() or sidecar.is_symlink()):  # a link to nothing must be reported
        return None
    with reading(sidecar, "a BIDS sidecar", AttributeError):
        given = json.loads(read_text(sidecar)).get(key)
    if given is None:
        return None
    if not np.isfinite(seconds := pd.to_numeric(str(given), errors="coerce")):
        raise InputError(f"In {sidecar}, {key} must be a number of seconds; it is {given!r}.")
    return float(seconds)


def _repetition_time(path: Path, image: Any, processing: Processing) -> float:
    if seconds := processing.tr or _seconds_in_sidecar(path, "RepetitionTime"):
        return seconds
    step, unit = float(image.header.get_zooms()[3]), image.header.get_xyzt_units()[1]
    # Many programs write 1 where they do not know.
    if unit in ("sec", "msec") and step not in (0, 1):
        return step / (1000 if unit == "msec" else 1)
    raise InputError(
        f"{path} does not give its repetition time. Add tr = SECONDS to its [brain] section."
    )
