"""Connectomes, from matrices or time series, in a file per person or one stack."""
