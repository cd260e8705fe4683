"""Check the names of a study file's models, imputers and parameters, without scikit-learn.

The catalogues hold scikit-learn classes, which take seconds to import. So their names are listed
again here, and a test holds the two lists equal.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from prognome.data.choices import MASK_KEYS
from prognome.errors import InputError, suggestion

_RIDGE = ("edges", "threshold", "random_state")
_CPM = ("correlation", "network", "sparsity", "threshold")
_TREES = ("n_estimators", "min_samples_leaf", "random_state")
_BAGGING = (*_TREES, "n_selection_trees", "max_features", "stepwise", "bias_correction")
_ITERATIVE = ("max_iter", "clip", "round")
PARAMETERS: dict[str, dict[str, tuple[str, ...]]] = {
    "model": {
        "ridge": _RIDGE,
        "ridge-cpm": ("alphas", "cv", "recipe", "sparsity", "threshold", "random_state"),
        "battery-ridge": _RIDGE,
        "cpm": _CPM,
        "cpm-positive": _CPM,
        "cpm-negative": _CPM,
        "mask": (*MASK_KEYS, "n_nodes", "numbering", "task"),
        "blend": (*_TREES, "n_selection_trees"),
        "rf": (*_TREES, "max_features", "importance"),
        "svm": ("C",),
        "rf-rf": _BAGGING,
        "rf-b": _BAGGING,
        "rf-bs": _BAGGING,
        "rf-bs-bc": _BAGGING,
    },
    "imputer": {
        "complete": (),
        "mean": (),
        "pca": (*_ITERATIVE, "n_components", "min_components", "ridge", "scale", "tol"),
        "missforest": (*_ITERATIVE, *_TREES, "categorical"),
    },
}
# A variant's name becomes part of the names of files.
_SAFE_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
Sections = Mapping[str, Mapping[str, Any]]


def base_of(kind: str, name: str, sections: Sections) -> tuple[Any, dict[str, Any]]:
    """Return the entry of the catalogue that a name stands for, and the parameters to set."""
    settings = dict(sections.get(name, {}))
    return settings.pop("model", name) if kind == "model" else name, settings


def check_names(kind: str, names: Sequence[str], sections: Sections) -> None:
    """Refuse an unknown model or imputer, or an unknown parameter even of one that will not run."""
    known = PARAMETERS[kind]
    for name in [*names, *sections]:
        base, settings = base_of(kind, name, sections)
        if base != name:
            _check_variant(name, base, list(known), list(sections))
        elif name not in known:
            raise InputError(_unknown(kind, name, list(known), sections))
        if names.count(name) > 1:
            raise InputError(f"'analysis.{kind}s' lists '{name}' more than once.")
        for key in (each for each in settings if each not in known[base]):
            cause = f"there is no parameter '{key}'. {suggestion(key, known[base])}"
            cause = cause if known[base] else "there is nothing to set."
            raise InputError(f"Under [{kind}s.{name}], {cause}")


def _unknown(kind: str, name: str, known: list[str], sections: Sections) -> str:
    variants = [each for each, keys in sections.items() if keys.get("model", each) != each]
    message = f"There is no {kind} '{name}'. {suggestion(name, [*variants, *known])}"
    if kind == "model":
        message += f' For a variant, put a line like model = "cpm" under [models.{name}].'
    return message


def _check_variant(name: str, base: object, known: list[str], named: list[str]) -> None:
    """Refuse a variant of no model, or one whose name could mislead or be unsafe for a file."""
    if base not in known:
        hint = suggestion(str(base), known)
        raise InputError(f"Under [models.{name}], there is no model '{base}'. {hint}")
    if not re.fullmatch(_SAFE_NAME, name):
        raise InputError(
            f"The model name {name!r} will be part of file names, so it may have up to 40 letters "
            "from A to Z, digits, '-' and '_', and must start with a letter or a digit."
        )
    for other in [*known, *(each for each in named if each != name)]:
        if other.lower() == name.lower():
            raise InputError(
                f"The variant '{name}' could be taken for the model '{other}'. Rename it."
            )
