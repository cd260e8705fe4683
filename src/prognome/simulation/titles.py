"""What the parts of a simulation are called in a sentence, in a table or on an axis."""

from prognome.simulation.missingness import LATENT
from prognome.simulation.trial import FULL

TITLES = {
    "r2": "R²",
    "sqrt_r2": "√R²",
    "r2_paper": "R², scored by each imputer",
    "sqrt_r2_paper": "√R², scored by each imputer",
    "r2_hidden": "R² in people with hidden scores",
    "sqrt_r2_hidden": "√R² in people with hidden scores",
    "r2_minus_complete": "Difference in R² from 'complete'",
    "r2_hidden_minus_complete": "Difference in R², hidden scores",
    "nrmse": "Imputation error (SD)",
}
# Each follows "scores are".
MECHANISMS = {
    "mcar": "missing completely at random",
    "mar": "missing depending on another column",
    "mnar": "missing more often if they are low",
    "attrition": "missing because people drop out",
    "observed": "missing as they are in this cohort",
}


def imputer_label(imputer: str) -> str:
    """Name an imputer as a study file does, and the run without any hidden scores in words."""
    return "Nothing hidden" if imputer == FULL else imputer


def outcome_phrase(outcome: str) -> str:
    """Name an outcome in a sentence."""
    return "the latent score" if outcome == LATENT else outcome
