"""The sentences of a methods section on what was computed from BOLD."""

from collections.abc import Sequence

from prognome.errors import joined
from prognome.readers.images.bold import GLM_HIGH_PASS, Processing, Run
from prognome.readers.images.regressors import describe_confounds

_NILEARN = "nilearn (Abraham et al., 2014)"


def describe_series(runs: Sequence[Run], processing: Processing, atlas: str) -> list[str]:
    """Say how regions' time series were made. One person's runs stand for everyone's."""
    cutoffs = {"high-pass": processing.high_pass, "low-pass": processing.low_pass}
    filters = [f"{kind} filtered at {hertz:g} Hz" for kind, hertz in cutoffs.items() if hertz]
    cleaning = f"These time series were {joined(['linearly detrended', *filters])}"
    if path := runs[0].confounds:
        cleaning += (
            f", and we regressed out {describe_confounds(path, processing.confound_columns)}"
        )
    return [
        *_smoothing(processing),
        f"The BOLD signal was averaged within each region of {atlas} with {_NILEARN}.",
        f"{cleaning}.",
    ]


def describe_t_maps(runs: Sequence[Run], processing: Processing) -> list[str]:
    """Say how the first-level model was fitted."""
    sentences = [
        *_smoothing(processing),
        f"A t map of the contrast “{processing.contrast}” was computed for each participant with "
        f"{_NILEARN}, by a general linear model with the Glover haemodynamic response function, "
        "first-order autoregressive noise and a cosine high-pass filter at "
        f"{processing.high_pass or GLM_HIGH_PASS:g} Hz.",
    ]
    if path := runs[0].confounds:
        confounds = describe_confounds(path, processing.confound_columns)
        sentences.append(f"This model also adjusted for {confounds}.")
    if len(runs) > 1:
        sentences.append("Runs were combined as fixed effects.")
    return sentences


def _smoothing(processing: Processing) -> list[str]:
    if not (width := processing.smoothing):
        return []
    return [f"The BOLD images were smoothed with a Gaussian kernel of {width:g} mm FWHM."]
