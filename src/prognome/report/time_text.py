"""What a report says of a time to an event."""

from typing import ClassVar

from prognome.report.outcome_text import OutcomeText
from prognome.results.times import Timing


class TimeText(OutcomeText):
    """Its R² is no share of variance, and its calibration is that at one time."""

    r2_meaning = (
        "It is not a share of variance. At 0 or less, the risks do no better than giving everyone "
        "the same risk."
    )
    r2_of_new_people = (
        "Concordance is how often, of two people, the one who had the event sooner was given the "
        "higher risk: 0.5 is guessing, and 1 is perfect. R² is measured by how well the risks tell "
        f"who has each next event. {r2_meaning}"
    )
    in_groups = (
        "Concordance and R² compare people only with others in their group, and need events in "
        "it. The Brier score and the calibration offset are at the horizon, and need someone who "
        "was followed that long. A positive offset means that the group's chances are too low."
    )
    ranking_in_groups = "concordance is"
    meanings: ClassVar = {
        "concordance_within_site": "Concordance within sites compares only people at one site.",
        "r2_within_site": "R² within sites gives each site its own baseline hazard.",
    }
    on_confounds = (
        "Here the outcome is how much sooner than usual a person had the event, allowing for "
        "censoring (the martingale residual), and the prediction is the risk.",
    )
    on_patterns = ("A higher risk means that the event is expected sooner.",)
    on_sample = (
        "The mean time mixes times to the event with times at which people were last seen without "
        "it, so it is not the mean time to the event.",
    )

    def explain_error(self) -> list[str]:
        """Name the horizon."""
        chance = Timing.of(self.result.target).by_horizon
        return [
            f"The Brier score is the mean squared error of the chances of {chance} (the horizon), "
            "with weights that allow for censoring. Lower is better."
        ]

    def explain_calibration(self) -> list[str]:
        """Name the horizon."""
        chance = Timing.of(self.result.target).by_horizon
        return [f"Here that is checked at one time, the horizon, for the chance of {chance}."]
