"""Turn the names and parameters in a study file into models and imputers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sklearn.base import BaseEstimator

from prognome.errors import InputError, suggestion
from prognome.imputers.base import BatteryImputer
from prognome.models.base import Model

Built = TypeVar("Built", bound=BaseEstimator | None)


def build(
    kind: str,
    catalogue: Mapping[str, Callable[[], Built]],
    names: Sequence[str],
    parameters: Mapping[str, Mapping[str, Any]],
) -> dict[str, Built]:
    """Build the named estimators. Parameters are checked even for those that will not run."""
    built = {}
    for name in [*names, *parameters]:
        if name not in catalogue:
            raise InputError(f"There is no {kind} '{name}'. {suggestion(name, catalogue)}")
        if names.count(name) > 1:
            raise InputError(f"'analysis.{kind}s' lists '{name}' more than once.")
        built[name] = catalogue[name]()
        try:
            _configure(built[name], parameters.get(name, {}))
        except InputError as error:
            raise InputError(f"Under [{kind}s.{name}], {error}") from error
    return {name: built[name] for name in names}


def _configure(estimator: BaseEstimator | None, parameters: Mapping[str, Any]) -> None:
    if not parameters:
        return
    if not isinstance(estimator, Model | BatteryImputer):
        raise InputError("there is nothing to set.")
    for key in parameters:
        if key not in (known := estimator.get_params()):
            raise InputError(f"there is no parameter '{key}'. {suggestion(key, known)}")
    estimator.set_params(**parameters).check_parameters()
