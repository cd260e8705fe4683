"""Read maps from NIfTI, Analyze, AFNI, CIFTI, GIFTI and FreeSurfer files."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from scipy.io.matlab import MatReadError

from prognome.errors import InputError, counted, listed, suggestion
from prognome.readers.files import reading, require_intact
from prognome.readers.id_order import by_id, require_order
from prognome.readers.images.volumes import Map, Overlay, Surface, Volume
from prognome.readers.limits import require_memory

_KINDS = "a NIfTI, Analyze, AFNI or CIFTI image, or a GIFTI or FreeSurfer file"
# nibabel's readers of FreeSurfer's files meet a short header with the last two.
_FAILURES = (MatReadError, ExpatError, MGHError, TypeError, LookupError)
_AFNI_LABELS = re.compile(rb'atr_name="BRICK_LABS"[^>]*>\s*"(.*?)"\s*</', re.S)
_CURV_START = b"\xff\xff\xff"
# The vertices of fsaverage3 to fsaverage, and of fs_LR 32k. Each count has a large prime factor,
# so no grid of a brain has as many voxels.
_MESHES = {642, 2562, 10242, 40962, 163842, 32492}
_LONGEST_AXIS = 1024
_MAP_AXES = (nib.cifti2.ScalarAxis, nib.cifti2.LabelAxis)
_SIDE = re.compile(r"(?<![^\W_])(?:([lr])h|hemi-([LR]))(?![^\W_])|\.([LR])\.")
_MESH = [nib.nifti1.intent_codes.code[name] for name in ("pointset", "triangle")]
_NO_MAPS = [nib.nifti1.intent_codes.code[name] for name in ("node index", "vector")]


class ImageFile:
    """An image's header. Its maps are read only when asked for."""

    def __init__(self, path: Path, *, is_stack: bool = False) -> None:
        self.path, self.is_stack = path, is_stack
        with reading_image(path, _KINDS, *_FAILURES):
            self.image = _load(path)
            with reading_image(Path(str(self.image.file_map["image"].filename)), "an image"):
                pass  # the other half of a pair may be a stub or a dangling link
            self._is_cifti = isinstance(self.image, nib.Cifti2Image)
            shape = tuple(map(int, self.image.shape))
            if self._is_cifti and not isinstance(self.image.header.get_axis(0), _MAP_AXES):
                raise InputError(
                    f"{path} holds connectivity or time series, not maps. Parcellate it, and name "
                    "it under 'connectomes' or 'timeseries'."
                )
        self.is_overlay = _is_overlay(shape)
        is_volume = not (self._is_cifti or self.is_overlay)
        if is_volume and (len(shape) < 3 or not _is_usable(self.image.affine)):
            raise InputError(
                f"{path} is not a volume with a usable affine. Save surface data as GIFTI or CIFTI."
            )
        self.count = int(shape[0] if self._is_cifti else np.prod(shape[3:]))
        require_memory(8 * np.prod(shape, dtype=float), path, "Split it into a file per person.")

    @property
    def labels(self) -> list[str]:
        """The names of AFNI's sub-bricks, or of CIFTI's or GIFTI's maps, if it has any."""
        if self._is_cifti:
            return list(map(str, self.image.header.get_axis(0).name))
        if isinstance(self.image, nib.brikhead.AFNIImage):
            return list(self.image.header.get_volume_labels() or [])
        # AFNI keeps them in an extension when it writes NIfTI.
        for extension in getattr(self.image.header, "extensions", ()):
            if found := _AFNI_LABELS.search(extension.content):
                return re.sub(r'"\s+"', "", found[1].decode(errors="replace")).strip("~").split("~")
        return list(self.image.extra.get("labels", []))

    @property
    def label_names(self) -> dict[int, str]:
        """The names of the regions in a CIFTI or GIFTI label file, or an annotation."""
        if not self._is_cifti:
            return dict(self.image.extra.get("regions", {}))
        tables = getattr(self.image.header.get_axis(0), "label", [{}])
        return {int(number): str(entry[0]) for number, entry in tables[0].items()}

    def position(self, choice: int | str | None) -> int:
        """Find the map that the user chose. The first is never assumed: in AFNI it is omnibus."""
        if choice is None and self.count == 1:
            return 0
        if isinstance(choice, int) and 0 <= choice < self.count:
            return choice
        if isinstance(choice, str):
            if self.labels.count(choice) == 1:
                return self.labels.index(choice)
            hint = suggestion(choice, self.labels) if self.labels else "It has no labels."
            raise InputError(f"{self.path} has no single map labelled '{choice}'. {hint}")
        labelled = f", or a label: {listed(self.labels, 12)}" if self.labels else ""
        raise InputError(
            f"{self.path} holds {self.count} maps. Choose one with 'volume' in its [brain] "
            f"section: a number from 0 to {self.count - 1}{labelled}."
        )

    def read(self, position: int) -> Map:
        """Read one map. A stack is read whole, once for everyone."""
        image, source = self._intact_image, str(self.path)
        with reading_image(self.path, "an image"), np.errstate(over="ignore"):
            data = image.get_fdata(dtype=np.float32) if self.is_stack else image.dataobj
            if self._is_cifti:
                index: tuple[Any, ...] = (position,)
            else:
                index = (..., *np.unravel_index(position, data.shape[3:] or 1)[: data.ndim - 3])
            values = np.array(data[index], dtype=np.float32)
        content = self._content(position)
        if self._is_cifti:
            return Surface(source, values, image.header.get_axis(1), content)
        if self.is_overlay:
            return Overlay(source, values.ravel("F"), self._hemisphere(), content)
        return Volume(source, values, image.affine, self._is_oriented(), content)

    def require_volumes(self) -> None:
        """Refuse a run of BOLD that is on a surface."""
        if self.is_overlay:
            raise InputError(
                f"{self.path} is on a surface, and 'bold' takes volumes. Average it within regions "
                "first, and name the result under 'timeseries'."
            )

    def read_run(self) -> Volume:
        """Read every volume of a run."""
        self.require_volumes()
        with reading_image(self.path, "an image"):
            values = self._intact_image.get_fdata(dtype=np.float32, caching="unchanged")
        return Volume(str(self.path), values, self.image.affine, self._is_oriented())

    @cached_property
    def _intact_image(self) -> Any:
        for part in self.image.file_map.values():
            if (path := Path(part.filename)).exists():  # Analyze's .mat is optional
                require_intact(path)
        return self.image

    def _hemisphere(self) -> str:
        """Return "left" or "right" as the header or else the name says, or "" if neither does."""
        stated = {"CortexLeft": "l", "CortexRight": "r"}.get(self.image.extra.get("structure"))
        named = {"".join(found).lower() for found in _SIDE.findall(self.path.name)}
        return {"l": "left", "r": "right"}.get(stated or "".join(named), "")

    def _is_oriented(self) -> bool:
        if isinstance(self.image, nib.Nifti1Pair):
            return bool(self.image.header["sform_code"] or self.image.header["qform_code"])
        is_analyze = isinstance(self.image, nib.AnalyzeImage)
        return not is_analyze or self.path.with_suffix(".mat").exists()

    def _content(self, position: int) -> str:
        """SPM numbers contrasts and regressors per person, but names them in the header."""
        description = ""
        if isinstance(self.image, nib.AnalyzeImage):
            description = self.image.header["descrip"].item().decode(errors="replace")
        parts = re.findall(r"(?:contrast|stat)-[A-Za-z0-9]+", self.path.name)
        parts += re.findall(r"SPM\{[TF]", description)
        if self.count > 1 and not self.is_stack:
            parts += self.labels[position : position + 1]
        contrasts = re.findall(r"contrast\D*\d+: *(.{1,45})", description, re.I)
        parts += (name.split(" - All Sessions")[0].strip() for name in contrasts)
        # As in "spm_spm:beta (0003) - Sn(1) faces*bf(1)"; smoothing adds " - conv(8,8,8)".
        regressors = re.findall(r"spm_spm:beta \(\d+\) - (?:Sn\(\d+\) )?(.{1,45})", description)
        parts += (name.split(" - conv")[0].strip() for name in regressors)
        return ", ".join(parts)


def read_map(path: Path, choice: int | str | None = None) -> Map:
    """Read the only map in a file, or the chosen one."""
    file = ImageFile(path)
    return file.read(file.position(choice))


def read_map_stack(path: Path, ids: Sequence[str] | None) -> dict[str, Callable[[], Map]]:
    """Return a reader per person of a file that holds everyone's maps."""
    file, order = ImageFile(path, is_stack=True), require_order(ids, path)
    if file.count != len(order):
        raise InputError(
            f"{path} holds {counted(file.count, 'map')}, but {counted(len(order), 'id', 'is')} "
            "given for it."
        )
    return by_id(order, path, file.read)


def reading_image(
    path: Path, kind: str, *failures: type[Exception]
) -> AbstractContextManager[None]:
    """Turn nibabel's failure to read a file into a message that names the file."""
    return reading(path, kind, ImageFileError, HeaderDataError, *failures)


def _load(path: Path) -> Any:
    """Open any image. GIFTI, curv and annot files are shaped as FreeSurfer's overlays are."""
    files = SpatialImage.make_file_map({"image": str(path)})
    with path.open("rb") as file:
        if path.suffix.lower() == ".mgh":  # nib.load would leave it open
            header = nib.MGHImage.header_class.from_fileobj(file)
            values = ArrayProxy(str(path), header)
            return nib.MGHImage(values, header.get_affine(), header, file_map=files)
        is_curv = file.read(len(_CURV_START)) == _CURV_START
    if is_curv:
        columns, extra = nib.freesurfer.read_morph_data(path)[:, None], {}
    elif path.suffix == ".annot":
        labels, _, names = nib.freesurfer.read_annot(path)
        columns, extra = labels[:, None], {"regions": dict(enumerate(map(bytes.decode, names)))}
    elif isinstance(image := nib.load(path), nib.GiftiImage):
        columns, extra = _from_gifti(path, image)
    else:
        return image
    return SpatialImage(columns[:, None, None], np.eye(4), extra=extra, file_map=files)


def _is_overlay(shape: tuple[int, ...]) -> bool:
    """Tell a row of vertices from a volume. FreeSurfer folds a long row, as into 27307×1×6."""
    if len(shape := shape[:3]) < 3:
        return False
    is_folded = math.prod(shape) in _MESHES or (1 in shape and max(shape) > _LONGEST_AXIS)
    return shape.count(1) == 2 or is_folded


def either_hemisphere(pattern: str) -> str:
    """Take the side out of a name, so that the two hemispheres' names are equal."""
    return _SIDE.sub("?", pattern)


def _from_gifti(path: Path, image: nib.GiftiImage) -> tuple[np.ndarray, dict[str, Any]]:
    arrays = [array for array in image.darrays if array.intent not in _MESH]  # CAT12 adds its mesh
    if not arrays or any(array.intent in _NO_MAPS for array in arrays):
        raise InputError(
            f"{path} does not hold a value for every vertex; it may be the mesh itself. Name a "
            ".func.gii or .shape.gii file."
        )
    values = np.column_stack([array.data for array in arrays])
    if values.shape[0] <= values.shape[1]:
        raise InputError(
            f"{path} holds a matrix of {values.shape[0]:,} by {values.shape[1]:,}, not a map with "
            "a row for each vertex."
        )
    names = [array.meta["Name"] for array in arrays if "Name" in array.meta]
    return values, {
        "structure": {**arrays[0].meta, **image.meta}.get("AnatomicalStructurePrimary"),
        "labels": names if len(names) == len(arrays) == values.shape[1] else [],
        "regions": image.labeltable.get_labels_as_dict(),
    }


def _is_usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine) == 4)
