"""Fit the main analysis on everyone, and use it on new people."""
