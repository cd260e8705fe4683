"""Bring the header of a model or a result of format 2, 3 or 4 up to date."""

from typing import Any

Json = dict[str, Any]


def migrated(header: Json) -> Json:
    """Return a header as today's format has it. It may be changed in place."""
    if 1 < header["format_version"] < 5:
        if "predictor" in header:
            _predictor(header["predictor"])
        for part in [header, *header.get("other_outcomes", ())] if "rest" in header else []:
            _result(part["rest"])
    return header


def _result(rest: Json) -> None:
    if setup := rest.get("setup"):
        setup["references"] = setup.pop("comparators")
        setup["references"]["covariate_model"] = setup["references"].pop("rival")
    if model := rest.get("model"):
        _predictor(model)


def _predictor(model: Json) -> None:
    model["covariate_model"] = model.pop("rival")
    for output in [*model["outputs"], *(model.get("trial") or {}).get("outputs", ())]:
        output["references"] = output.pop("comparators")
