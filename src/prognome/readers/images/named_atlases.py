"""The atlases that a study file can name. nilearn downloads each once, and keeps it."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prognome.errors import InputError, joined

_SCHAEFER = (
    "https://github.com/ThomasYeoLab/CBIG/tree/v0.14.3-Update_Yeo2011_Schaefer2018_labelname/"
    "stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations/MNI"
)
_HARVARD_OXFORD = "https://www.nitrc.org/frs/download.php/9902/HarvardOxford.tgz"
_AAL = "https://www.gin.cnrs.fr/en/tools/aal/"


@dataclass(frozen=True)
class NamedAtlas:
    """One of nilearn's atlases.

    Attributes
    ----------
    title : str
        For a methods section.
    fetcher, arguments
        The function of ``nilearn.datasets``, and what to call it with.
    folder, files, source
        Where nilearn keeps the image and its labels, and where they come from.
    """

    title: str
    fetcher: str
    arguments: Mapping[str, Any]
    folder: str
    files: tuple[str, str]
    source: str

    def fetch(self, name: str) -> tuple[Path, dict[int, str]]:
        """Return the image, and the name of each label."""
        from nilearn import datasets  # takes seconds

        try:
            with warnings.catch_warnings(action="ignore"):
                found = getattr(datasets, self.fetcher)(**self.arguments, verbose=0)
        except Exception as error:  # the network's, or that of any parser that meets a bad file
            places = [Path(each, self.folder) for each in datasets.get_data_dirs()]
            place = next(filter(Path.is_dir, places), places[0])
            raise InputError(
                f"The atlas '{name}' could not be downloaded, or its files cannot be read "
                f"({type(error).__name__}). Get it from {self.source} on a computer with internet "
                f"access, and save its files here as {joined(str(place / f) for f in self.files)}. "
                "The environment variable NILEARN_DATA chooses another folder."
            ) from error
        codes = map(int, found.get("indices", found.lut["index"]))
        return Path(found.get("filename", found.maps)), dict(zip(codes, found.labels, strict=True))


def is_name(given: str, folder: Path) -> bool:
    """Tell the name of an atlas from that of a file. A file that exists always wins."""
    path = folder / given
    return not (re.search(r"[./]", given) or path.is_file() or path.is_symlink())


def atlas_named(given: str, folder: Path) -> NamedAtlas:
    """Look a name up, whatever its capitals, spaces and hyphens, or else list the names."""
    name = re.sub(r"[-_ ]", "", given.casefold()).removesuffix("networks")
    if name not in _BY_NAME:
        raise InputError(
            f"'{given}' is neither a file in {folder} nor the name of an atlas. The names are "
            '"schaefer100" to "schaefer1000" (add "-17" for 17 networks), "aal", "aal3", '
            '"harvard-oxford", "harvard-oxford-lateral" and "harvard-oxford-subcortical".'
        )
    return _BY_NAME[name]


def _schaefer(parcels: int, networks: int) -> NamedAtlas:
    stem = f"Schaefer2018_{parcels}Parcels_{networks}Networks_order"
    return NamedAtlas(
        f"the Schaefer atlas of {parcels} parcels and {networks} networks (Schaefer et al., 2018)",
        "fetch_atlas_schaefer_2018",
        {"n_rois": parcels, "yeo_networks": networks, "resolution_mm": 1},
        "schaefer_2018",
        (f"{stem}_FSLMNI152_1mm.nii.gz", f"{stem}.txt"),
        _SCHAEFER,
    )


def _aal(title: str, version: str, stem: str) -> NamedAtlas:
    files = (f"{stem}.nii", f"{stem}.xml")
    return NamedAtlas(title, "fetch_atlas_aal", {"version": version}, f"aal_{version}", files, _AAL)


def _harvard_oxford(kind: str, part: str, labels: str) -> NamedAtlas:
    name, atlases = f"{part}-maxprob-thr25-2mm", "data/atlases/HarvardOxford"
    return NamedAtlas(
        f"the Harvard-Oxford {kind} atlas at 25% probability (Desikan et al., 2006)",
        "fetch_atlas_harvard_oxford",
        {"atlas_name": name},
        "fsl",
        (f"{atlases}/HarvardOxford-{name}.nii.gz", f"{atlases}-{labels}.xml"),
        _HARVARD_OXFORD,
    )


_BY_NAME = {
    **{
        f"schaefer{parcels}{ending}": _schaefer(parcels, networks)
        for parcels in range(100, 1001, 100)
        for ending, networks in (("", 7), ("7", 7), ("17", 17))
    },
    "aal": _aal("the AAL atlas (Tzourio-Mazoyer et al., 2002)", "SPM12", "aal/atlas/AAL"),
    "aal3": _aal("the AAL3 atlas (Rolls et al., 2020)", "3v2", "AAL3/AAL3v1"),
    "harvardoxford": _harvard_oxford("cortical", "cort", "Cortical"),
    "harvardoxfordlateral": _harvard_oxford(
        "lateralised cortical", "cortl", "Cortical-Lateralized"
    ),
    "harvardoxfordsubcortical": _harvard_oxford("subcortical", "sub", "Subcortical"),
}
