"""From preprocessed BOLD, through nilearn: regions' time series, or a contrast's t map."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any
from warnings import catch_warnings
from zipfile import BadZipFile

import nibabel as nib
import numpy as np
import pandas as pd

from prognome.atomic import replacing
from prognome.data.connectomes.triangles import Numbers
from prognome.errors import InputError, joined, listed, suggestion
from prognome.readers.connectomes.text import read_grid
from prognome.readers.files import read_text, reading, record, sha256, sidecar
from prognome.readers.images.masks import Atlas
from prognome.readers.images.reader import ImageFile, reading_image
from prognome.readers.images.volumes import Volume
from prognome.readers.tables.reader import read_table
from prognome.text.notes import Note
from prognome.version import __version__

GLM_HIGH_PASS = 0.01  # Hz
# fMRIPrep writes hundreds of columns; using them all would leave no signal.
FMRIPREP_DEFAULT = {
    "trans_?": "head translations",
    "rot_?": "head rotations",
    "csf": "the mean cerebrospinal fluid signal",
    "white_matter": "the mean white matter signal",
    "cosine*": "cosine drift terms",
    "non_steady_state_outlier*": "indicators of non-steady-state volumes",
}
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class BoldRun:
    """The files of one run."""

    bold: Path
    confounds: Path | None = None
    events: Path | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that a result depends on."""
        files = [self.bold, self.confounds, self.events, sidecar(self.bold, ".json")]
        return list(filter(None, files))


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


def region_series(run: BoldRun, atlas: Atlas, processing: Processing, cache: Path) -> Numbers:
    """Return each atlas region's mean signal, detrended and cleaned. An absent region is NaN."""
    files = [*run.files, atlas.path]
    arrays = cached(cache, files, asdict(processing), lambda: _extract(run, atlas, processing))
    return Numbers(str(run.bold), arrays["series"], arrays["labels"].tolist(), time_in_rows=True)


def t_map(runs: Sequence[BoldRun], processing: Processing, cache: Path) -> Volume:
    """Return the t map of a contrast, with fixed effects over a person's runs."""
    files = [file for run in runs for file in run.files]
    arrays = cached(cache, files, asdict(processing), lambda: _fit_contrast(runs, processing))
    return Volume(str(runs[0].bold), arrays["t"], arrays["affine"])


def _extract(run: BoldRun, atlas: Atlas, processing: Processing) -> Arrays:
    from nilearn.maskers import NiftiLabelsMasker  # takes seconds, and a kept result needs none

    image, covered = _load(run.bold)
    labels = atlas.regions.index.to_numpy()
    on_grid = np.round(np.nan_to_num(atlas.image.on_grid_of(covered))).astype(np.int32)
    on_grid *= covered.values
    if len(np.unique(on_grid)) < 3:
        raise InputError(
            f"The atlas {atlas.path} barely overlaps {run.bold}. Are they in the same space?"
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
    confounds = _read_confounds(run, processing, image.shape[3])
    with reading_image(run.bold, "BOLD with these settings"), catch_warnings(action="ignore"):
        signals = masker.fit_transform(image, confounds=confounds)
    series = np.full((len(signals), len(labels)), np.nan)
    series[:, np.isin(labels, on_grid)] = signals
    return {"series": series, "labels": labels.astype(str)}


def _fit_contrast(runs: Sequence[BoldRun], processing: Processing) -> Arrays:
    from nilearn.glm.first_level import FirstLevelModel

    first, covered = _load(runs[0].bold)
    others = [_load(run.bold, like=covered) for run in runs[1:]]
    images, coverage = zip((first, covered), *others, strict=True)
    loaded = list(zip(runs, images, strict=True))
    times = {_repetition_time(run.bold, image, processing) for run, image in loaded}
    if len(times) > 1:
        raise InputError(f"These runs differ in repetition time: {listed(r.bold for r in runs)}.")
    inside = np.all([volume.values for volume in coverage], axis=0)
    events = [_read_events(run.events, run.bold, processing) for run in runs if run.events]
    confounds = [_read_confounds(run, processing, image.shape[3]) for run, image in loaded]
    model = FirstLevelModel(
        t_r=times.pop(),
        high_pass=processing.high_pass or GLM_HIGH_PASS,
        smoothing_fwhm=processing.smoothing,
        mask_img=nib.Nifti1Image(inside.astype(np.uint8), images[0].affine),
        signal_scaling=False,  # a t value does not depend on it, and centred data would break it
    )
    with reading_image(runs[0].bold, "BOLD with these events"), catch_warnings(action="ignore"):
        model.fit(list(images), events, None if confounds[0] is None else confounds)
        weights = [
            _weights(str(processing.contrast), design, table, run)
            for design, table, run in zip(model.design_matrices_, events, runs, strict=True)
        ]
        t = model.compute_contrast(weights, stat_type="t", output_type="stat").get_fdata()
    return {"t": np.where(inside, t, np.nan).astype(np.float32), "affine": images[0].affine}


def _weights(contrast: str, design: pd.DataFrame, events: pd.DataFrame, run: BoldRun) -> np.ndarray:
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
    cleaned = np.where(covered[..., None], values, 0)
    return nib.Nifti1Image(cleaned, run.affine, file.image.header), replace(run, values=covered)


def _seconds_in_sidecar(bold: Path, key: str) -> float | None:
    path = sidecar(bold, ".json")
    if not (path.is_file() or path.is_symlink()):  # a link to nothing must be reported
        return None
    with reading(path, "a BIDS sidecar", AttributeError):
        given = json.loads(read_text(path)).get(key)
    if given is None:
        return None
    if not np.isfinite(seconds := pd.to_numeric(str(given), errors="coerce")):
        raise InputError(f"In {path}, {key} must be a number of seconds; it is {given!r}.")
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


def describe(runs: Sequence[BoldRun], processing: Processing, atlas: Atlas | None) -> Iterator[str]:
    """Say how an atlas's time series, or else t maps, were made. One person stands for all."""
    confounds = _describe_confounds(runs[0].confounds, processing.confound_columns)
    if processing.smoothing:
        yield Note("bold_smoothed", width=processing.smoothing)
    if atlas:
        cutoffs = {"high-pass": processing.high_pass, "low-pass": processing.low_pass}
        filters = [f"{kind} filtered at {hertz:g} Hz" for kind, hertz in cutoffs.items() if hertz]
        yield Note("bold_averaged", atlas=atlas.phrase)
        yield Note("series_cleaned", filters=filters, confounds=confounds)
        return
    high_pass = processing.high_pass or GLM_HIGH_PASS
    yield Note("t_map_fitted", contrast=processing.contrast, high_pass=high_pass)
    if confounds:
        yield Note("t_map_adjusted", confounds=confounds)
    if len(runs) > 1:
        yield Note("t_map_of_runs")


def _read_confounds(run: BoldRun, processing: Processing, n_volumes: int) -> pd.DataFrame | None:
    """Return the chosen columns. The default is fMRIPrep's usual few, or all of another file."""
    path, patterns = run.confounds, processing.confound_columns
    if path is None:
        return None
    grid = read_grid(path)
    names = list(grid.columns or map(str, range(1, grid.values.shape[1] + 1)))
    for pattern in patterns or ():
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(f"{path} has no column '{pattern}'. {suggestion(pattern, names)}")
    chosen = _mark_chosen(names, patterns)
    values = grid.values[:, chosen]
    if len(values) != n_volumes or 2 * values.shape[1] > n_volumes:
        raise InputError(
            f"{path} gives {values.shape[1]} confounds for {len(values)} volumes, and the run has "
            f"{n_volumes}. They must be equally many, and 'confound_columns' must leave at least "
            "two per confound."
        )
    values[0] = np.nan_to_num(values[0])  # a derivative has no first value
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        name = np.array(names)[chosen][column]
        raise InputError(f"{path}: '{name}' has no value at volume {row + 1}.")
    return pd.DataFrame(values).add_prefix("confound ")


def _describe_confounds(path: Path | None, patterns: Sequence[str] | None) -> str:
    """Name the confounds that are taken from one run's file, for a methods section."""
    if path is None:
        return ""
    if not (names := list(read_grid(path).columns or ())):
        return "the supplied nuisance time series"
    chosen = list(compress(names, _mark_chosen(names, patterns)))
    if not patterns and "trans_x" in names:
        found = (key for key in FMRIPREP_DEFAULT if any(fnmatchcase(name, key) for name in chosen))
        return joined(FMRIPREP_DEFAULT[key] for key in found)
    return joined(chosen, most=40)


def _mark_chosen(names: list[str], patterns: Sequence[str] | None) -> list[bool]:
    patterns = patterns or (list(FMRIPREP_DEFAULT) if "trans_x" in names else ["*"])
    return [any(fnmatchcase(name, pattern) for pattern in patterns) for name in names]


def _read_events(path: Path, bold: Path, processing: Processing) -> pd.DataFrame:
    """Return a BIDS events table's ``onset``, ``duration`` and ``trial_type``."""
    table = read_table(path, "onset")
    duration, condition = table.find("duration"), table.find("trial_type")
    if duration is None or condition is None:
        raise InputError(f"{path} needs the columns onset, duration and trial_type.")
    events = pd.DataFrame({"onset": table.numbers(table.rows, table.id_position)})
    events["duration"] = table.numbers(table.rows, duration)
    events["trial_type"] = table.labels(table.rows, condition)
    events = events.dropna(subset="trial_type")  # BIDS's way to mark a row as no condition
    for row in events.index[events.isna().any(axis=1)][:1]:
        line = table.rows[row].line
        raise InputError(f"{path}, line {line}: the event lacks its onset or duration.")
    # Count onsets from the moment of the first volume, which slice-timing correction delays.
    if (start := processing.start_time) is None:
        start = _seconds_in_sidecar(bold, "StartTime") or 0.0
    return events.assign(onset=events["onset"] - start).reset_index(drop=True)


def cached(
    folder: Path, inputs: Sequence[Path], settings: object, compute: Callable[[], Arrays]
) -> Arrays:
    """Return the arrays for some input files and settings; any change to those makes them anew."""
    present = [path for path in inputs if path.exists()]
    stats = ((path.resolve(), path.stat()) for path in present)
    states = [(str(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats]
    key = json.dumps([states, settings, __version__, version("nilearn")])
    entry = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    try:
        with entry.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            made = dict(arrays)
    except (OSError, ValueError, EOFError, BadZipFile):
        # Kept too, since hashing a cohort's BOLD would take longer than a second run does.
        made = compute() | {"sha256": np.array([sha256(path) for path in present])}
        _keep(made, entry)
    for path, checksum in zip(present, made.pop("sha256").tolist(), strict=True):
        record(path, checksum)
    return made


def _keep(made: Arrays, entry: Path) -> None:
    folder = entry.parent
    try:
        if not folder.is_dir():  # one that is there may be the user's
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
        with replacing(entry) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **made)
    except OSError as error:
        raise InputError(
            f'Nothing can be kept in {folder}: {error.strerror}. Add cache = "FOLDER" at the top '
            "of the study file."
        ) from error
