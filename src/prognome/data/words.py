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
    source : str
        Whose a gain over the confounds is.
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
    source: str
    heading: str
    obtained: str
    checked: str


OF_IMAGES = Words(
    features="images",
    feature="image",
    record="scan",
    values="brain values",
    source="the brain's",
    heading="The brain",
    obtained="acquired and preprocessed",
    checked="duplicates and constant values",
)
OF_PREDICTORS = Words(
    features="clinical predictors",
    feature="clinical predictor",
    record="predictor",
    values="predictor values",
    source="the predictors'",
    heading="The predictors",
    obtained="measured",
    checked="extreme values and copies of the outcome",
)
