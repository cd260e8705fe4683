"""Rewrite the header and the arrays of an earlier format, so that it predicts as it did."""

from typing import Any

import numpy as np

from prognome.engine.comparators import BASELINE, CONFOUNDS, is_site_title


def from_version_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Version 1 had one margin for both sides, a line for the baseline, and unshrunk confounds."""
    if (study := header["study"]) is None:
        return
    arrays["margins"] = np.stack([arrays["margins"]] * 2, axis=1)
    study |= {"comparators": {}, "adjusted_by": None, "sites": None, "scatters": []}
    study |= {"margins_by_class": False, "has_new_site_margins": False}
    if line := study["baseline_line"]:
        coding: dict[str, Any] = {"centres": [0], "factors": [1], "levels": [], "shares": []}
        named: dict[str, Any] = coding | {
            "numbers": study["outcome"]["columns"][1:],
            "categories": {},
            "extras": [],
        }
        study["comparators"][BASELINE] = _regression(named, [0], [line[1]], line[0])
    if confounds := study["confounds"]:
        means, slopes = (arrays[f"confounds_{name}"].tolist() for name in ("means", "of_target"))
        study["comparators"][CONFOUNDS] = _regression(confounds, means, slopes, study["mean"])
        study["adjusted_by"] = CONFOUNDS
        for name in ("of_weighted_sum", "features", "of_features"):
            arrays[f"adjustment_{name}"] = arrays[f"confounds_{name}"]
        # These give the images a weight of 1 for everyone.
        arrays["adjustment_rotation"] = np.zeros((len(means), 0))
        arrays["adjustment_covariance"] = np.zeros((len(means), len(means)))
        for name, levels in confounds["categories"].items():
            if is_site_title(name):
                study["sites"] = {"column": name, "known": levels}


def _regression(
    coded: dict[str, Any], means: list[float], slopes: list[float], intercept: float
) -> dict[str, Any]:
    precision = np.eye(len(coded["numbers"])).tolist()
    fit = {"means": means, "slopes": slopes, "intercept": intercept}
    return coded | fit | {"optional": [], "limits": None, "precision": precision}
