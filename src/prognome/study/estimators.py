"""Turn the names and parameters in a study file into models and imputers."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from sklearn.base import BaseEstimator

from prognome.errors import InputError
from prognome.imputers.base import BatteryImputer
from prognome.models.base import Model
from prognome.study.estimator_names import Sections, base_of

Built = TypeVar("Built", bound=BaseEstimator | None)


def build(
    kind: str,
    catalogue: Mapping[str, Callable[[], Built]],
    names: Sequence[str],
    sections: Sections,
) -> dict[str, Built]:
    """Build estimators whose names have been checked, and check the values of their parameters."""
    built = {}
    for name in [*names, *sections]:
        base, settings = base_of(kind, name, sections)
        estimator = built[name] = catalogue[base]()
        try:
            if isinstance(estimator, Model) or (settings and isinstance(estimator, BatteryImputer)):
                estimator.set_params(**settings).check_parameters()
        except InputError as error:
            raise InputError(f"Under [{kind}s.{name}], {error}") from error
    return {name: built[name] for name in names}
