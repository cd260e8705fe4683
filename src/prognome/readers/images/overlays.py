"""Open the files that hold a value for each vertex of a mesh: GIFTI and FreeSurfer's."""

import math
import re
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.spatialimages import SpatialImage

from prognome.errors import InputError

_CURV_START = b"\xff\xff\xff"
# The vertices of fsaverage3 to fsaverage, and of fs_LR 32k. Each count has a large prime factor,
# so no grid of a brain has as many voxels.
_MESHES = {642, 2562, 10242, 40962, 163842, 32492}
_LONGEST_AXIS = 1024
_SIDE = re.compile(r"(?<![^\W_])(?:([lr])h|hemi-([LR]))(?![^\W_])|\.([LR])\.")
_MESH = [nib.nifti1.intent_codes.code[name] for name in ("pointset", "triangle")]
_NO_MAPS = [nib.nifti1.intent_codes.code[name] for name in ("node index", "vector")]


def load_image(path: Path) -> Any:
    """Open any image. GIFTI, curv and annot files are shaped as FreeSurfer's overlays are."""
    with path.open("rb") as file:
        if path.suffix.lower() == ".mgh":  # nib.load would leave it open
            header = nib.MGHImage.header_class.from_fileobj(file)
            values, files = ArrayProxy(str(path), header), _file_map(path)
            return nib.MGHImage(values, header.get_affine(), header, file_map=files)
        is_curv = file.read(len(_CURV_START)) == _CURV_START
    if is_curv:
        return _as_overlay(path, nib.freesurfer.read_morph_data(path)[:, None])
    if path.suffix == ".annot":
        labels, _, names = nib.freesurfer.read_annot(path)
        return _as_overlay(path, labels[:, None], regions=dict(enumerate(map(bytes.decode, names))))
    image = nib.load(path)
    return _from_gifti(path, image) if isinstance(image, nib.GiftiImage) else image


def is_overlay(shape: tuple[int, ...]) -> bool:
    """Tell a row of vertices from a volume. FreeSurfer folds a long row, as into 27307×1×6."""
    if len(shape := shape[:3]) < 3:
        return False
    is_folded = math.prod(shape) in _MESHES or (1 in shape and max(shape) > _LONGEST_AXIS)
    return shape.count(1) == 2 or is_folded


def hemisphere(path: Path, image: Any) -> str:
    """Return "left" or "right" as a file's header or else its name says, or "" if neither does."""
    stated = {"CortexLeft": "l", "CortexRight": "r"}.get(image.extra.get("structure"))
    named = {"".join(found).lower() for found in _SIDE.findall(path.name)}
    return {"l": "left", "r": "right"}.get(stated or "".join(named), "")


def either_hemisphere(pattern: str) -> str:
    """Take the side out of a name, so that the two hemispheres' names are equal."""
    return _SIDE.sub("?", pattern)


def _from_gifti(path: Path, image: nib.GiftiImage) -> SpatialImage:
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
    return _as_overlay(
        path,
        values,
        structure={**arrays[0].meta, **image.meta}.get("AnatomicalStructurePrimary"),
        labels=[array.meta["Name"] for array in arrays]
        if len(arrays) == values.shape[1] and all("Name" in array.meta for array in arrays)
        else [],
        regions=image.labeltable.get_labels_as_dict(),
    )


def _as_overlay(path: Path, columns: np.ndarray, **extra: Any) -> SpatialImage:
    return SpatialImage(columns[:, None, None], np.eye(4), extra=extra, file_map=_file_map(path))


def _file_map(path: Path) -> Any:
    return SpatialImage.make_file_map({"image": str(path)})
