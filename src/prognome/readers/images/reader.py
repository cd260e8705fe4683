"""Read maps from NIfTI, Analyze, AFNI, CIFTI, GIFTI and FreeSurfer files."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from nibabel.freesurfer.mghformat import MGHError
from scipy.io.matlab import MatReadError

from prognome.errors import InputError, counted, listed, suggestion
from prognome.readers.files import require_intact
from prognome.readers.id_order import by_id, require_order
from prognome.readers.images.opening import reading_image
from prognome.readers.images.overlays import hemisphere, is_overlay, load_image
from prognome.readers.images.volumes import Map, Overlay, Surface, Volume
from prognome.readers.limits import require_memory

_KINDS = "a NIfTI, Analyze, AFNI or CIFTI image, or a GIFTI or FreeSurfer file"
# nibabel's readers of FreeSurfer's files meet a short header with the last two.
_FAILURES = (MatReadError, ExpatError, MGHError, TypeError, LookupError)


class ImageFile:
    """An image's header. Its maps are read only when asked for."""

    def __init__(self, path: Path, *, is_stack: bool = False) -> None:
        self.path, self.is_stack = path, is_stack
        self._is_checked = False
        with reading_image(path, _KINDS, *_FAILURES):
            self.image = load_image(path)
            with reading_image(Path(str(self.image.file_map["image"].filename)), "an image"):
                pass  # the other half of a pair may be a stub or a dangling link
            self._is_cifti = isinstance(self.image, nib.Cifti2Image)
            shape = tuple(map(int, self.image.shape))
            if self._is_cifti and not self._holds_scalars():
                raise InputError(
                    f"{path} holds connectivity or time series, not maps. Parcellate it, and name "
                    "it under 'connectomes' or 'timeseries'."
                )
        self.is_overlay = is_overlay(shape)
        if not (self._is_cifti or self.is_overlay) and (len(shape) < 3 or not self._is_placed()):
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
            if found := re.search(
                rb'atr_name="BRICK_LABS"[^>]*>\s*"(.*?)"\s*</', extension.content, re.S
            ):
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
        self._check()
        with reading_image(self.path, "an image"), np.errstate(over="ignore"):
            data = self.image.get_fdata(dtype=np.float32) if self.is_stack else self.image.dataobj
            index = (
                (position,)
                if self._is_cifti
                else (..., *np.unravel_index(position, data.shape[3:] or 1)[: data.ndim - 3])
            )
            values = np.array(data[index], dtype=np.float32)
        if self._is_cifti:
            return Surface(
                str(self.path), values, self.image.header.get_axis(1), True, self._content(position)
            )
        if self.is_overlay:
            side = hemisphere(self.path, self.image)
            return Overlay(str(self.path), values.ravel("F"), side, True, self._content(position))
        return Volume(
            str(self.path), values, self.image.affine, self._is_oriented(), self._content(position)
        )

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
        self._check()
        with reading_image(self.path, "an image"):
            values = self.image.get_fdata(dtype=np.float32, caching="unchanged")
        return Volume(str(self.path), values, self.image.affine, self._is_oriented())

    def _check(self) -> None:
        if not self._is_checked:
            for part in self.image.file_map.values():
                if (path := Path(part.filename)).exists():  # Analyze's .mat is optional
                    require_intact(path)
        self._is_checked = True

    def _holds_scalars(self) -> bool:
        return isinstance(
            self.image.header.get_axis(0), nib.cifti2.ScalarAxis | nib.cifti2.LabelAxis
        )

    def _is_placed(self) -> bool:
        affine = self.image.affine
        return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine) == 4)

    def _is_oriented(self) -> bool:
        if isinstance(self.image, nib.Nifti1Pair):
            return bool(self.image.header["sform_code"] or self.image.header["qform_code"])
        return (
            not isinstance(self.image, nib.AnalyzeImage) or self.path.with_suffix(".mat").exists()
        )

    def _content(self, position: int) -> str:
        """SPM numbers contrasts and regressors per person, but names them in the header."""
        is_spm_like = isinstance(self.image, nib.AnalyzeImage)
        description = (
            self.image.header["descrip"].item().decode(errors="replace") if is_spm_like else ""
        )
        contrast = re.findall(r"contrast\D*\d+: *(.{1,45})", description, re.I)
        entities = re.findall(r"(?:contrast|stat)-[A-Za-z0-9]+", self.path.name)
        entities += re.findall(r"SPM\{[TF]", description)
        entities += (
            self.labels[position : position + 1] if self.count > 1 and not self.is_stack else []
        )
        # As in "spm_spm:beta (0003) - Sn(1) faces*bf(1)"; smoothing adds " - conv(8,8,8)".
        regressor = re.findall(r"spm_spm:beta \(\d+\) - (?:Sn\(\d+\) )?(.{1,45})", description)
        return ", ".join(
            [
                *entities,
                *(name.split(" - All Sessions")[0].strip() for name in contrast),
                *(name.split(" - conv")[0].strip() for name in regressor),
            ]
        )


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
