"""The claim that the features predict the outcome."""
