"""What a study file asks for, as the arguments of ``evaluate`` and ``simulate``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.problem import Estimators
from prognome.errors import InputError
from prognome.imputers.base import BatteryImputer
from prognome.imputers.catalogue import IMPUTERS, Imputer
from prognome.models.base import Model
from prognome.models.catalogue import MODELS, SIX_METHODS
from prognome.readers.connectomes.edge_masks import mask_of, read_mask
from prognome.simulation.missingness import Missingness
from prognome.study.estimator_names import Sections, base_of
from prognome.study.schema import StudyFile
from prognome.targets.base import Target
from prognome.targets.catalogue import target_for

# People times voxels, such as 30 by 10,000. Beyond it, forests take hours and gain nothing.
MOST_FOR_FORESTS = 300_000
_CATALOGUES: dict[str, Any] = {"model": MODELS, "imputer": IMPUTERS}


@dataclass(frozen=True, eq=False)
class Plan:
    """What a study file asks for, with the defaults filled in."""

    target: Target
    design: Design
    models: Estimators
    imputers: dict[str, Imputer]
    missingness: Missingness
    simulation_design: Design
    simulation_models: Estimators
    simulation_imputers: dict[str, Imputer]


def make_plans(file: StudyFile, dataset: Dataset | None = None) -> list[Plan]:
    """Return a plan for each outcome, as far as can be told without the data or with them."""
    n_values = dataset.X.size if dataset else 0
    return [
        _plan(file, target_for(keys, dataset), n_values, is_main=not place)
        for place, keys in enumerate(file.outcome_keys)
    ]


def _plan(file: StudyFile, target: Target, n_values: int, *, is_main: bool) -> Plan:
    """Fill in the defaults, and build the estimators. ``n_values`` is people times features."""
    analysis = file.analysis
    only_maps = bool(file.brain) and all(s.gives_maps or s.change for s in file.brain.values())
    suits_forests = only_maps and n_values <= MOST_FOR_FORESTS
    ridges = ["battery-ridge" if target.auxiliary_columns else "ridge"]
    ridges += ["ridge-cpm"] if file.brain else []
    usual = ["blend", *SIX_METHODS] if suits_forests else ridges
    models = analysis.models or (usual if is_main else usual[:1])
    imputers = analysis.imputers or [target.default_imputer]
    if target.codes and len(file.outcome_keys) > 1:
        imputers = [target.default_imputer]  # the named ones are for the other outcomes
    is_paper = file.simulation.preset == "paper"
    recipe = {"ridge-cpm": {"recipe": "paper", **file.models.get("ridge-cpm", {})}}
    sections = file.models | recipe if is_paper else file.models
    # Imputers are compared under a model that learns from imputed values.
    simulated = analysis.models or ["blend" if suits_forests and not is_paper else "ridge-cpm"]
    return Plan(
        target,
        file.design(),
        build("model", models, file.models),
        build("imputer", imputers, file.imputers),
        *file.simulation_settings(),
        build("model", simulated if file.brain else [], sections),
        build("imputer", analysis.imputers or list(IMPUTERS), file.imputers),
    )


def build(kind: str, names: Sequence[str], sections: Sections) -> dict[str, Any]:
    """Build estimators whose names have been checked, and check the values of their parameters."""
    built = {}
    for name in [*names, *sections]:
        base, settings = base_of(kind, name, sections)
        estimator = built[name] = _CATALOGUES[kind][base]()
        try:
            if isinstance(estimator, Model) or (settings and isinstance(estimator, BatteryImputer)):
                estimator.set_params(**settings).check_parameters()
        except InputError as error:
            raise InputError(f"Under [{kind}s.{name}], {error}") from error
    return {name: built[name] for name in names}


def with_masks(file: StudyFile, folder: Path) -> StudyFile:
    """Put each mask's edges in place of its path, so that a file is read once for all outcomes."""
    drops = any(task.drop for task in file.brain.values() if not task.table)
    doubt = "'drop' may have changed the nodes' numbers" if drops else ""
    models = {name: dict(keys) for name, keys in file.models.items()}
    for name, key, given in file.masks(folder):
        if isinstance(given, Path):
            edges = read_mask(given, key)
        else:
            edges = mask_of(given, f"'models.{name}.{key}'")
        models[name][key] = replace(edges, doubt=doubt)
    return file.model_copy(update={"models": models})
