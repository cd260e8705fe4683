"""Draft a study file from what a folder holds: the work of ``prognome init``."""
