"""What a study file asks for, as the arguments of ``evaluate`` and ``simulate``."""

from dataclasses import dataclass

from prognome.data.dataset import Dataset
from prognome.engine.design import Design
from prognome.engine.problem import Estimators
from prognome.imputers.catalogue import IMPUTERS, Imputer
from prognome.models.catalogue import MODELS, SIX_METHODS
from prognome.simulation.missingness import Missingness
from prognome.study.estimators import build
from prognome.study.schema import StudyFile
from prognome.study.settings import design_of, simulation_of
from prognome.targets.base import Target
from prognome.targets.catalogue import target_for

# People times voxels, such as 30 by 10,000. Beyond it, forests take hours and gain nothing.
MOST_FOR_FORESTS = 300_000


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

    @property
    def labels(self) -> list[str]:
        """The columns that say who belongs together."""
        return list(filter(None, [self.design.group, self.design.arm, *self.design.strata]))

    def fitted_columns(self, *, simulating: bool) -> list[str]:
        """Return the columns that any fit depends on."""
        by = self.missingness.by if simulating else None
        names = [
            *self.target.measures,
            *self.labels,
            *self.design.confounds,
            *self.design.predictors,
            by,
        ]
        return list(dict.fromkeys(filter(None, names)))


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
    missingness, simulation_design = simulation_of(file)
    recipe = (
        {"ridge-cpm": {"recipe": "paper", **file.models.get("ridge-cpm", {})}} if is_paper else {}
    )
    # Imputers are compared under a model that learns from imputed values.
    simulated = analysis.models or ["blend" if suits_forests and not is_paper else "ridge-cpm"]
    return Plan(
        target,
        design_of(file),
        build("model", MODELS, models, file.models),
        build("imputer", IMPUTERS, imputers, file.imputers),
        missingness,
        simulation_design,
        build("model", MODELS, simulated if file.brain else [], file.models | recipe),
        build("imputer", IMPUTERS, analysis.imputers or list(IMPUTERS), file.imputers),
    )
