"""Turn a study file's keys into settings, which refuse wrong values and need no heavy library."""

from dataclasses import replace

from prognome.engine.design import Design
from prognome.simulation.missingness import PAPER_RATES, Missingness
from prognome.study.schema import StudyFile

_ROLES = {"group", "site", "confounds", "predictors", "categories", "quantities"}


def design_of(file: StudyFile) -> Design:
    """Return how to cross-validate and test."""
    return Design(
        **file.analysis.model_dump(exclude={"models", "imputers"}, exclude_none=True),
        **file.participants.model_dump(include=_ROLES),
        **(file.target.model_dump(include={"arm", "control", "treatment"}) if file.target else {}),
        accept_extremes=file.participants.real_extremes,
        seed=file.seed,
    )


def design_for_new_people(file: StudyFile) -> Design:
    """Return the settings that matter to a model which is not refitted."""
    return Design(
        **file.participants.model_dump(include=_ROLES),
        **file.analysis.model_dump(include={"permutations", "permute_within", "subgroups"}),
        accept_extremes=file.participants.real_extremes,
        seed=file.seed,
    )


def simulation_of(file: StudyFile) -> tuple[Missingness, Design]:
    """Return which scores a simulation hides, and how it cross-validates."""
    grid = file.analysis.model_dump(include={"folds", "repeats"}, exclude_none=True)
    if file.simulation.preset == "paper":
        grid |= {"rates": PAPER_RATES, "trials": 100, "folds": 10, "repeats": 10}
    grid |= file.simulation.model_dump(exclude={"preset"}, exclude_none=True)
    design = design_of(file)
    design = replace(design, folds=grid.pop("folds", design.folds))
    return Missingness(**grid), design
