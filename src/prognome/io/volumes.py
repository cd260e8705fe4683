"""Read one 3-D image with its grid."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from prognome.errors import InputError
from prognome.io.files import reading


@dataclass(frozen=True)
class Volume:
    """An image. ``oriented`` is false if its header does not say which side is left."""

    path: Path
    values: np.ndarray
    affine: np.ndarray
    oriented: bool

    def shares_grid(self, other: "Volume") -> bool:
        """Tell whether the voxels of two images are in the same places."""
        same_shape = self.values.shape == other.values.shape
        return same_shape and np.allclose(self.affine, other.affine, rtol=0, atol=1e-3)

    def describe_grid(self) -> str:
        """Give the shape, voxel size and origin for a message."""
        sizes = "×".join(f"{size:g}" for size in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{value:g}" for value in self.affine[:3, 3])
        axes = "".join(map(str, nib.aff2axcodes(self.affine)))
        return (
            f"{'×'.join(map(str, self.values.shape))} voxels of {sizes} mm, {axes}, from ({origin})"
        )

    def on_grid_of(self, other: "Volume") -> np.ndarray:
        """Resample by nearest neighbour, with halves rounded up and zero outside."""
        mapping = np.linalg.solve(self.affine, other.affine)
        voxels = np.indices(other.values.shape).reshape(3, -1)
        nearest = np.floor(mapping[:3, :3] @ voxels + mapping[:3, 3:] + 0.5 + 1e-6).astype(int)
        inside = ((nearest >= 0) & (nearest < np.array(self.values.shape)[:, None])).all(axis=0)
        values = np.zeros(voxels.shape[1], self.values.dtype)
        values[inside] = self.values[tuple(nearest[:, inside])]
        return values.reshape(other.values.shape)


def read_volume(path: Path) -> Volume:
    """Read an image that holds a single volume."""
    with reading(path, "a NIfTI image"):
        image: Any = nib.load(path)
        shape = tuple(getattr(image, "shape", ()))
        if not hasattr(image, "affine") or len(shape) < 3 or np.prod(shape[3:]) != 1:
            raise InputError(f"{path} has shape {shape}; one 3-D volume was expected.")
        if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine) < 4:
            raise InputError(f"{path} has no usable affine, so its voxels cannot be placed.")
        values = image.get_fdata(dtype=np.float32).reshape(shape[:3])
    is_nifti = isinstance(image, nib.Nifti1Pair)
    coded = is_nifti and bool(image.header["sform_code"] or image.header["qform_code"])
    return Volume(path, values, image.affine, coded or not isinstance(image, nib.AnalyzeImage))
