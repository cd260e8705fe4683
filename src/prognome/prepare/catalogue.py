"""The steps that prepare features, in their order."""

from typing import Any

from prognome.prepare.basic_steps import FillMissing, RemoveCovariates
from prognome.prepare.harmonisation import Harmonise
from prognome.prepare.step import PlannedStep, Step

# Missing values are always filled first, and covariates removed last. No other step may read the
# covariates, which can differ between the outcomes and permutations that share its fit.
STEPS: tuple[type[Step], ...] = (FillMissing, Harmonise, RemoveCovariates)
BASIC_STEPS = (PlannedStep(FillMissing), PlannedStep(RemoveCovariates))


def steps_for(design: Any) -> tuple[PlannedStep, ...]:
    """Return the steps that take part in a study."""
    planned = ((kind, kind.columns_for(design)) for kind in STEPS)
    return tuple(PlannedStep(kind, names) for kind, names in planned if names is not None)
