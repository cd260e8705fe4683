"""Cross-validation: who trains in each fold, and the work of fitting there."""
