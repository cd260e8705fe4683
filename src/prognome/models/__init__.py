"""Regressors that follow scikit-learn and can also share work across a batch of targets."""
