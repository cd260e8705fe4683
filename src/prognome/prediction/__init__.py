"""Fit the primary analysis on everyone, and use it on new people."""
