"""The one engine: cross-validation, permutation tests and intervals for any regressor."""
