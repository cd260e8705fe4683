"""What verdicts, notes and reports call a study's features."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Words:
    """The words for one kind of study.

    Attributes
    ----------
    features, feature : str
        As in "the images predict", and "it uses no image".
    record : str
        What was taken of each person, as in "scores were shuffled against scans".
    values : str
        As in "12 missing brain values".
    heading : str
        That of the report's section on the patterns.
    obtained : str
        What a paper must say was done to the records.
    checked : str
        What they were checked for before a run.
    """

    features: str
    feature: str
    record: str
    values: str
    heading: str
    obtained: str
    checked: str


OF_IMAGES = Words(
    features="images",
    feature="image",
    record="scan",
    values="brain values",
    heading="Where in the brain",
    obtained="acquired and preprocessed",
    checked="duplicates and constant values",
)
OF_PREDICTORS = Words(
    features="clinical predictors",
    feature="clinical predictor",
    record="predictor",
    values="predictor values",
    heading="Which predictors matter",
    obtained="measured",
    checked="extreme values and copies of the outcome",
)
