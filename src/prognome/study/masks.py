"""Read the files that a study's ``mask`` models name."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sklearn.base import BaseEstimator

from prognome.readers.connectomes.edge_masks import EdgeList, mask_of, read_mask
from prognome.study.mask_paths import given_masks, mask_path
from prognome.study.schema import StudyFile


def with_masks(file: StudyFile, folder: Path) -> StudyFile:
    """Put each mask's edges in place of its path, so that a file is read once for all outcomes."""
    drops = any(task.drop for task in file.brain.values() if not task.table)
    doubt = "'drop' may have changed the nodes' numbers" if drops else ""
    models = {name: dict(keys) for name, keys in file.models.items()}
    for name, key, given in given_masks(file):
        if isinstance(given, str):
            edges = read_mask(mask_path(given, name, key, folder), key)
        else:
            edges = mask_of(given, f"'models.{name}.{key}'")
        models[name][key] = replace(edges, doubt=doubt)
    return file.model_copy(update={"models": models})


def mask_digests(models: Mapping[str, BaseEstimator]) -> dict[str, str]:
    """Identify every mask by its content."""
    return {
        f"{name}.{key}": value.digest
        for name, model in models.items()
        for key, value in model.get_params().items()
        if isinstance(value, EdgeList)
    }
