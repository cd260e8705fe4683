"""The kinds of outcome. A study file gets the first that takes its keys."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prognome.data.dataset import Dataset
from prognome.errors import InputError
from prognome.targets.base import Keys, Target
from prognome.targets.change import ChangeTarget
from prognome.targets.classes import ClassTarget
from prognome.targets.latent import LatentTarget
from prognome.targets.measure import SCALE_KEYS, MeasureTarget
from prognome.targets.several_classes import MulticlassTarget
from prognome.targets.survival import SurvivalTarget

TARGETS: list[type[Target]] = [
    SurvivalTarget,
    LatentTarget,
    ChangeTarget,
    MulticlassTarget,
    ClassTarget,
    MeasureTarget,
]


def target_for(keys: Keys, dataset: Dataset | None = None) -> Target:
    """Return the target that a study file means, as far as can be told without the table."""
    target = next(filter(None, (kind.from_keys(keys, dataset) for kind in TARGETS)))
    stated = _stated(keys)
    for key in (each for each in stated if not hasattr(target, each)):
        raise InputError(
            f"'{key}' goes with a score or a change, and {target.label} is neither. Leave it out, "
            f"or say which outcomes it is for, as in {key} = {{ hamd = {stated[key]!r} }}."
        )
    try:
        return replace(target, **stated)
    except InputError as error:
        raise InputError(f"For {target.label}: {error}") from error


def refuse_other_scale(target: Target, keys: Keys) -> None:
    """Refuse new people's ``[target]`` if it defines the outcome otherwise than a model did."""
    for key, given in _stated(keys).items():
        if (trained := getattr(target, key, None)) != (tuple(given) if key == "range" else given):
            trained = list(trained) if isinstance(trained, tuple) else trained
            had = f"without '{key}'" if trained is None else f"with {key} = {trained!r}"
            raise InputError(
                f"The model was trained {had}, and {key} = {given!r} cannot change that. Leave the "
                "key out, or run the model's study again with it."
            )


def _stated(keys: Keys) -> dict[str, Any]:
    return {key: keys[key] for key in SCALE_KEYS if keys.get(key) is not None}


def target_of_column(
    name: str, dataset: Dataset, quantities: Sequence[str] = (), categories: Sequence[str] = ()
) -> Target:
    """Return the target that ``measure = name`` alone would mean in a study file."""
    keys = defaultdict[str, Any](lambda: None, measure=name, auxiliary=())
    keys |= {"quantities": quantities, "categories": categories}
    return target_for(keys, dataset)
