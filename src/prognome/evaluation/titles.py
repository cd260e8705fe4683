"""What metrics and comparators are called in a sentence, a heading or on an axis."""

from prognome.evaluation.problem import BASELINE, CONFOUNDS, MEAN

COMPARATORS = {
    MEAN: "the training mean",
    BASELINE: "the baseline score alone",
    CONFOUNDS: "the confounds alone",
}

TITLES = {
    "r2": "R²",
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "brier": "Brier score",
    "sqrt_r2": "√R²",
    "r": "r",
    "mse": "MSE",
    "mae": "MAE",
    "rae": "RAE",
    "mape": "MAPE",
    "mse_normalised": "MSE, normalised",
    "r_beyond_baseline": "r beyond baseline",
    "r2_added": "R² added",
    "r2_brain_alone": "R², brain alone",
    "r2_whole": "R², whole batteries",
    "r2_paper": "R², the paper's scoring",
    "sqrt_r2_paper": "√R², the paper's scoring",
    "r2_hidden": "R², people with gaps",
    "sqrt_r2_hidden": "√R², people with gaps",
    "r2_minus_complete": "R² less complete cases",
    "r2_hidden_minus_complete": "R² less complete cases, people with gaps",
    "calibration_slope": "Calibration slope",
    "calibration_offset": "Calibration offset",
    "coverage": "Interval coverage",
    "interval_width": "Interval width",
    "r2_lead": "The model's lead in R²",
    "nrmse": "nrmse",
}
