"""What the metrics of a simulation are called in a heading or on an axis."""

TITLES = {
    "r2": "R²",
    "sqrt_r2": "√R²",
    "r2_paper": "R², the paper's scoring",
    "sqrt_r2_paper": "√R², the paper's scoring",
    "r2_hidden": "R², people with gaps",
    "sqrt_r2_hidden": "√R², people with gaps",
    "r2_minus_complete": "R² less complete cases",
    "r2_hidden_minus_complete": "R² less complete cases, people with gaps",
    "nrmse": "nrmse",
}
